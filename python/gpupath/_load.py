"""Loads safetensors checkpoints, reading each tensor straight into memory of its own."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import _native
from ._frameworks import Framework, framework_named
from ._safetensors import Entry, SafetensorsError, find_shards, read_header


def _open(path: Path) -> _native.File:
    return _native.File(os.fsencode(path), "r", _native.Settings())


def _plan(path: Path, names: list[str] | None, framework: Framework) -> dict[Path, list[Entry]]:
    """Checks every header before anything is allocated."""
    wanted = None if names is None else set(names)
    plan: dict[Path, list[Entry]] = {}
    homes: dict[str, Path] = {}
    for shard, listed in find_shards(path, names).items():
        file = _open(shard)
        chosen = wanted if listed is None else listed
        plan[shard] = [entry for entry in read_header(shard, file.fileno()) if chosen is None or entry.name in chosen]
        file.close()
        for entry in plan[shard]:
            if homes.setdefault(entry.name, shard) != shard:
                raise SafetensorsError(f"tensor {entry.name!r} is in both {homes[entry.name]} and {shard}")
            if framework.type_of(entry) is None:
                raise SafetensorsError(
                    f"{shard}: tensor {entry.name!r} has the dtype {entry.dtype}, which this framework lacks "
                    "(ml_dtypes adds BF16 and the F8 types to NumPy and CuPy)"
                )
        if missing := sorted(name for name in listed or () if name not in homes):
            raise SafetensorsError(f"{shard}: the index puts tensor {missing[0]!r} here, and it is not")
    if missing := [name for name in names or () if name not in homes]:
        raise KeyError(f"{path} has no tensor {missing[0]!r}")
    return plan


def _load_shard(path: Path, entries: list[Entry], framework: Framework) -> dict[str, Any]:
    """Allocating comes first, since cudaMalloc stalls the copies that are under way."""
    pairs = list(zip(entries, framework.allocate(entries), strict=True))
    ranges = [(address, entry.size, entry.offset) for entry, (_, address) in pairs]
    if _open(path).transfer(False, ranges, framework.stream(), 0).bytes != sum(entry.size for entry in entries):
        raise SafetensorsError(f"{path}: the file was truncated during the load")
    return {entry.name: tensor for entry, (tensor, _) in pairs}


def load_safetensors(
    path: str | os.PathLike[str],
    device: Any = "cuda",
    *,
    names: Iterable[str] | None = None,
    framework: str = "torch",
) -> dict[str, Any]:
    """Loads a .safetensors file, a sharded checkpoint's index, or a model's folder.

    `device` is "cuda", "cuda:N", N or "cpu". `names` picks some of the tensors. `framework` is "torch", "cupy" or
    "numpy", whose arrays are always in host memory. Each tensor has its own memory, from the framework's allocator,
    and is ready for any stream. Raises SafetensorsError for a malformed checkpoint, and KeyError for a missing name.
    """
    allocator = framework_named(framework, device)
    plan = _plan(Path(path), None if names is None else [names] if isinstance(names, str) else list(names), allocator)
    tensors: dict[str, Any] = {}
    for shard, entries in plan.items():
        tensors.update(_load_shard(shard, entries, allocator))
    return tensors
