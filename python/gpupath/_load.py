"""Loads safetensors checkpoints, whole or as a stream."""

import operator
import os
import warnings
from collections.abc import Generator, Iterable
from typing import Any

from . import _native
from ._frameworks import Framework, framework_named
from ._progress import Progress

Path = str | os.PathLike[str]
USUAL_BUFFER = 512 << 20


def open_checkpoint(
    path: Path | Iterable[Path],
    names: Iterable[str] | None = None,
    variant: str | None = None,
    plain_files: bool = False,
) -> _native.Checkpoint:
    """Checks every header, before anything is allocated."""
    paths = [os.fsencode(one) for one in ([path] if isinstance(path, str | bytes | os.PathLike) else path)]
    if not paths:
        raise ValueError("the list of files is empty")
    chosen = None if names is None else [names] if isinstance(names, str) else list(names)
    checkpoint = _native.Checkpoint(paths, variant, chosen, plain_files)
    for shard, stray_bytes in checkpoint.shards():
        if stray_bytes:
            warnings.warn(f"{shard}: {stray_bytes} bytes belong to no tensor; the file may be damaged", stacklevel=3)
    return checkpoint


def _reader(
    checkpoint: _native.Checkpoint,
    framework: Framework,
    budget: int | None,
    page_cache: bool | None,
    shown: bool | None,
) -> tuple[_native.Reader, Progress]:
    size = checkpoint.bytes()
    settings = _native.settings_for(size, not framework.on_gpu and budget is None, page_cache)
    progress = Progress(size, len(checkpoint.shards()), shown)
    return _native.Reader(checkpoint, None, framework, budget, settings, progress), progress


def load_safetensors(
    path: Path | Iterable[Path],
    device: Any = "cuda",
    *,
    names: Iterable[str] | None = None,
    framework: str = "torch",
    variant: str | None = None,
    page_cache: bool | None = None,
    progress: bool | None = None,
) -> dict[str, Any]:
    """Loads a .safetensors file, a sharded checkpoint's index, a model's folder, or a list of those.

    `device` is "cuda", "cuda:N", N or "cpu". `names` picks some of the tensors, and `variant` such files as
    model.fp16.safetensors. `framework` is "torch", "cupy" or "numpy", whose arrays are always in host memory. The files
    are left in the page cache if they fit, unless `page_cache` says otherwise. By default, `progress` shows on a
    terminal.

    Each tensor has its own storage, from the framework's allocator, and is ready for any stream. Raises
    SafetensorsError for a malformed checkpoint, and KeyError for a missing name.
    """
    allocator = framework_named(framework, device)
    reader, shown = _reader(open_checkpoint(path, names, variant), allocator, None, page_cache, progress)
    try:
        tensors = reader.take_all()
    finally:
        reader.close()
    shown.finish()
    return tensors


def iter_safetensors(
    path: Path | Iterable[Path],
    device: Any = "cuda",
    *,
    names: Iterable[str] | None = None,
    framework: str = "torch",
    buffer_size: int = USUAL_BUFFER,
    variant: str | None = None,
    page_cache: bool | None = None,
    progress: bool | None = None,
) -> Generator[tuple[str, Any], None, None]:
    """Yields what load_safetensors would give, as (name, tensor), in the order of the files.

    It reads ahead by at most `buffer_size` bytes, or one tensor if that is larger. The caller may keep them all.
    """
    if not 0 < operator.index(buffer_size) < 2**63:
        raise ValueError(f"buffer_size is {buffer_size}, and must be a number of bytes above 0")
    allocator = framework_named(framework, device)
    reader, shown = _reader(open_checkpoint(path, names, variant), allocator, buffer_size, page_cache, progress)

    def tensors() -> Generator[tuple[str, Any], None, None]:
        try:
            yield from map(reader.take, range(len(reader)))
        finally:
            reader.close()
        shown.finish()

    return tensors()
