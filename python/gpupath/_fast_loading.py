"""Has from_pretrained of transformers and diffusers read through gpupath.

Neither has a hook for that, so a few of their private functions are replaced, and only in the versions that are known.
"""

import contextlib
import copy
import functools
import importlib
import importlib.util
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from . import _native
from ._frameworks import TYPE_NAMES, Torch
from ._load import USUAL_BUFFER, open_checkpoint
from ._progress import Progress
from ._safe_open import Slice, safe_open

Patches = list[tuple[Any, str, Any]]


def _allocator(device: Any) -> Torch:
    """What is bound for a device of another kind is read into host memory."""
    is_cuda = isinstance(device, int) or str(device).startswith("cuda")
    return Torch(device if is_cuda else "cpu")


def _in_order_of_use(names: list[str]) -> list[str]:
    """A layer's experts are fused one matrix at a time. Read in that order, their blocks are freed in it too."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(re.sub(r"experts\.\d+", "experts", name), []).append(name)
    return [name for group in groups.values() for name in group]


class _Load:
    """The tensors that a model has asked for. Those of one file and one device are read ahead of their use together."""

    def __init__(self) -> None:
        self._names: dict[tuple[_native.Checkpoint, Any], list[str]] = {}
        self._readers: dict[tuple[_native.Checkpoint, Any], _native.Reader] = {}
        self._places: dict[tuple[_native.Checkpoint, Any], dict[str, list[int]]] = {}
        self._size = 0
        self._converts = False
        self._progress: Progress | None = None

    def ask(self, checkpoint: _native.Checkpoint, name: str, device: Any, dtype: Any) -> Callable[[], Any]:
        """Ask for all before calling any."""
        self._names.setdefault((checkpoint, device), []).append(name)
        stored, _, size = checkpoint.describe(name)
        self._size += size
        self._converts |= dtype is not None and str(dtype) != f"torch.{TYPE_NAMES.get(stored)}"
        return functools.partial(self._take, (checkpoint, device), name)

    def _take(self, key: tuple[_native.Checkpoint, Any], name: str) -> Any:
        if key not in self._readers:
            checkpoint, device = key
            allocator = _allocator(device)
            self._progress = self._progress or Progress(self._size, len({file for file, _ in self._names}), False)
            # What is read ahead becomes the model, unless it is converted: then it comes on top.
            budget = min(USUAL_BUFFER, max(self._size // (64 if self._converts else 8), 8 << 20))
            settings = _native.settings_for(self._size, not allocator.on_gpu, None)
            order = _in_order_of_use(self._names[key])
            self._readers[key] = _native.Reader(checkpoint, order, allocator, budget, settings, self._progress)
            # A tensor may be asked for twice.
            self._places[key] = {}
            for place, each in enumerate(order):
                self._places[key].setdefault(each, []).append(place)
        return self._readers[key].take(self._places[key][name].pop(0))[1]

    def __enter__(self) -> "_Load":
        return self

    def __exit__(self, *exception: object) -> None:
        for reader in self._readers.values():
            reader.close()
        if self._progress is not None:
            self._progress.finish()


def _for_transformers() -> Patches:
    modeling = importlib.import_module("transformers.modeling_utils")
    loading = importlib.import_module("transformers.core_model_loading")
    stock_open, stock_convert = modeling.safe_open, modeling.convert_and_load_state_dict_in_model
    stock_spawn = loading.spawn_materialize
    current = threading.local()

    def open_file(path: Any, framework: str, device: Any = "cpu", **more: Any) -> Any:
        return (safe_open if device == "cpu" else stock_open)(path, framework, device, **more)

    def convert(*arguments: Any, **more: Any) -> Any:
        with _Load() as current.load:
            try:
                return stock_convert(*arguments, **more)
            finally:
                current.load = None

    def spawn(
        pool: Any, tensor: Any, device: Any = None, dtype: Any = None, sharding_op: Any = None, **more: Any
    ) -> Any:
        load = getattr(current, "load", None)
        if not isinstance(tensor, Slice) or load is None:
            return stock_spawn(pool, tensor, device, dtype, sharding_op=sharding_op, **more)
        if sharding_op is not None:
            part = copy.copy(tensor)
            part.framework = _allocator(device)
            return stock_spawn(None, part, device, dtype, sharding_op=sharding_op, **more)
        take = load.ask(tensor.source.checkpoint, tensor.name, device, dtype)
        return lambda: take().to(device=device, dtype=dtype)

    return [
        (modeling, "safe_open", open_file),
        (modeling, "convert_and_load_state_dict_in_model", convert),
        (loading, "spawn_materialize", spawn),
    ]


class _StateDict(dict[str, Any]):
    """Unlike a plain dict, it takes attributes."""


class _Origins:
    """Where the tensors come from that diffusers has mapped, and not read yet. It may rename them."""

    def __init__(self, tensors: dict[str, Any], path: Any) -> None:
        self.path = path
        # Holding a tensor keeps its id from being reused.
        self.by_id = {id(tensor): (name, tensor) for name, tensor in tensors.items()}


class _Streamed(dict[str, Any]):
    """Mapped tensors, where going through the items reads them."""

    takers: dict[str, Callable[[], Any]]

    def items(self) -> Any:
        return ((name, self.takers.pop(name)() if name in self.takers else self[name]) for name in self)


def _for_diffusers() -> Patches:
    modeling = importlib.import_module("diffusers.models.modeling_utils")
    loading = importlib.import_module("diffusers.models.model_loading_utils")
    stock_read, stock_fill, device_of = (
        loading.load_state_dict,
        loading.load_model_dict_into_meta,
        loading._determine_param_device,
    )

    def read(file: Any, disable_mmap: bool = False, map_location: Any = "cpu") -> Any:
        tensors = stock_read(file, disable_mmap=disable_mmap, map_location=map_location)
        is_mapped = not isinstance(file, dict) and str(file).endswith(".safetensors") and not disable_mmap
        if not is_mapped or map_location != "cpu":
            return tensors
        # From 0.44 on the dict is of diffusers' own class, without which a LoRA loses its alpha.
        marked: Any = _StateDict(tensors) if type(tensors) is dict else tensors
        marked.gpupath_origins = _Origins(tensors, file)
        return marked

    def fill(model: Any, tensors: Any, **more: Any) -> Any:
        origins = getattr(tensors, "gpupath_origins", None)
        if origins is None or more.get("hf_quantizer") is not None:
            return stock_fill(model, tensors, **more)
        checkpoint, wanted = open_checkpoint(origins.path, plain_files=True), model.state_dict()
        with _Load() as load:
            streamed = _Streamed(tensors)
            streamed.takers = {
                name: load.ask(
                    checkpoint,
                    origins.by_id[id(tensor)][0],
                    device_of(name, more.get("device_map")),
                    more.get("dtype") or wanted[name].dtype,
                )
                for name, tensor in tensors.items()
                if name in wanted and id(tensor) in origins.by_id
            }
            return stock_fill(model, streamed, **more)

    return [
        (modeling, "load_state_dict", read),
        (loading, "load_state_dict", read),
        (loading, "load_model_dict_into_meta", fill),
    ]


# The first and the last version that are known.
_LIBRARIES: dict[str, tuple[tuple[int, int], tuple[int, int], Callable[[], Patches]]] = {
    "transformers": ((5, 17), (5, 27), _for_transformers),
    "diffusers": ((0, 43), (0, 44), _for_diffusers),
}
_lock = threading.Lock()
_users = 0
_replaced: Patches = []
_warned: set[str] = set()


def _patches_for(library: str) -> Patches:
    first, last, patches = _LIBRARIES[library]
    version = importlib.import_module(library).__version__
    if first <= tuple(map(int, re.findall(r"\d+", version)[:2])) <= last:
        return patches()
    if library not in _warned:
        _warned.add(library)
        known = " to ".join(dict.fromkeys(f"{major}.{minor}" for major, minor in (first, last)))
        warnings.warn(f"gpupath knows {library} {known}, so {version} loads by its own path", stacklevel=4)
    return []


@contextlib.contextmanager
def fast_loading() -> Iterator[None]:
    """Within it, on any thread, from_pretrained of transformers and diffusers reads safetensors through gpupath.

    It serves those of the two that have been imported; if neither has, it imports those that are installed.
    """
    global _users
    with _lock:
        imported = [library for library in _LIBRARIES if sys.modules.get(library)]
        for library in imported or filter(importlib.util.find_spec, _LIBRARIES):
            if any(module.__name__.startswith(library) for module, _, _ in _replaced):
                continue
            for module, name, function in _patches_for(library):
                _replaced.append((module, name, getattr(module, name)))
                setattr(module, name, function)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            while _users == 0 and _replaced:
                setattr(*_replaced.pop())
