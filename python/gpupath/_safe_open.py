"""The safetensors library's way to read single tensors, and parts of them."""

import contextlib
import functools
import math
import numbers
import os
import sys
from collections.abc import Iterator
from typing import Any

from . import _native
from ._errors import SafetensorsError
from ._frameworks import Framework, framework_named
from ._load import Path, open_checkpoint

_SHORTEST_RUN = 256
"""In bytes. A slice in shorter runs is read with what lies between them, and cut afterwards."""
_LARGEST_TASK = 1 << 20
"""One tensor is read at a time, so it must give all the threads work."""


@functools.cache
def _error_type(*more: type) -> type[Exception]:
    return type("SafetensorsError", (SafetensorsError, *more), {}) if more else SafetensorsError


def _error(message: str) -> Exception:
    """A program that catches the library's error catches this one too."""
    theirs = getattr(sys.modules.get("safetensors"), "SafetensorError", SafetensorsError)
    return (_error_type() if theirs is SafetensorsError else _error_type(theirs))(message)


@contextlib.contextmanager
def _as_the_library() -> Iterator[None]:
    try:
        yield
    except (SafetensorsError, KeyError) as error:
        raise _error(error.args[0]) from None


def _is_number(item: Any) -> bool:
    return isinstance(item, numbers.Integral) and not isinstance(item, bool)


def _compact(part: Any) -> Any:
    """A copy, which does not keep the whole alive."""
    return part.clone(memory_format=sys.modules["torch"].contiguous_format) if hasattr(part, "clone") else part.copy()


class safe_open:
    """A .safetensors file, whose tensors are read when they are asked for. Any number of threads may use it at once.

    `framework` is "pt", "np" or "cupy". `backend` is accepted, and has no effect.
    """

    def __init__(self, filename: Path, framework: str, device: Any = "cpu", *, backend: str | None = None) -> None:
        if framework == "cupy" and device == "cpu":
            device = "cuda"
        self.framework = framework_named(framework, "cpu" if device is None else device)
        self.path = os.fspath(filename)
        with _as_the_library():
            self.checkpoint = open_checkpoint(filename, plain_files=True)
        self._settings = _native.settings_for(self.checkpoint.bytes(), False, None)
        singly = _native.settings_for(self.checkpoint.bytes(), False, None)
        singly.task_size = min(singly.task_size, _LARGEST_TASK)
        self._file: _native.File | None = self.checkpoint.open(0, singly)

    def __enter__(self) -> "safe_open":
        return self

    def __exit__(self, *exception: object) -> None:
        self._file = None

    def keys(self) -> list[str]:
        return sorted(self.offset_keys())

    def offset_keys(self) -> list[str]:
        """In the order of their bytes."""
        self._opened()
        return self.checkpoint.names()

    def metadata(self) -> dict[str, str] | None:
        self._opened()
        return self.checkpoint.metadata()

    def get_tensor(self, name: str) -> Any:
        with _as_the_library():
            return self.checkpoint.read_slice(self._opened(), name, None, self.framework)

    def get_tensors(self) -> dict[str, Any]:
        self._opened()
        with _as_the_library():
            return _native.Reader(
                self.checkpoint, None, self.framework, None, self._settings, lambda _: None
            ).take_all()

    def get_slice(self, name: str) -> "Slice":
        try:
            return Slice(self, self._opened(), name)
        except KeyError as error:
            raise _error(error.args[0]) from None

    def _opened(self) -> _native.File:
        if self._file is None:
            raise _error(f"{self.path} is closed")
        return self._file


class Slice:
    """A tensor that is yet to be read. Indexing it reads, and holds, only that part. It keeps the file open."""

    def __init__(self, source: safe_open, file: _native.File, name: str) -> None:
        self.source, self._file, self.name = source, file, name
        self.framework: Framework = source.framework
        self._dtype, self._shape, self.size = source.checkpoint.describe(name)

    def get_shape(self) -> list[int]:
        return list(self._shape)

    def get_dtype(self) -> str:
        return self._dtype

    def __getitem__(self, index: Any) -> Any:
        items = index if isinstance(index, tuple) else (index,)
        is_basic = all(item is None or item is ... or type(item) is slice or _is_number(item) for item in items)
        if not is_basic or self._dtype == "F4" or any(type(item) is slice and (item.step or 1) < 0 for item in items):
            return _compact(self._read(None)[index])
        chosen = self._ranges(items)
        read = self._widened([item for item in chosen if item is not None])
        tensor = self._read([(axis.start, len(axis), axis.step) for axis in read])
        wanted = [range(item, item + 1) if isinstance(item, int) else item for item in chosen if item is not None]
        if read != wanted:
            cuts = (
                slice(None) if a == b else slice(b.start, b.stop, b.step) for a, b in zip(read, wanted, strict=True)
            )
            tensor = _compact(tensor[tuple(cuts)])
        shape = tuple(1 if item is None else len(item) for item in chosen if not isinstance(item, int))
        return tensor if tuple(tensor.shape) == shape else tensor.reshape(shape)

    def _ranges(self, items: tuple[Any, ...]) -> list[range | int | None]:
        """One for each dimension, and None for a new one."""
        spare = len(self._shape) - sum(item is not None and item is not ... for item in items)
        if spare < 0 or sum(item is ... for item in items) > 1:
            raise _error(f"tensor {self.name!r} of shape {self._shape} has no part {list(items)}")
        chosen: list[range | int | None] = []
        lengths = iter(self._shape)
        for item in items if any(item is ... for item in items) else (*items, ...):
            try:
                if item is ...:
                    chosen += [range(next(lengths)) for _ in range(spare)]
                else:
                    chosen.append(None if item is None else range(next(lengths))[item])
            except IndexError:
                raise _error(f"index {item} lies outside tensor {self.name!r} of shape {self._shape}") from None
        return chosen

    def _widened(self, chosen: list[range | int]) -> list[range]:
        axes = [range(item, item + 1) if isinstance(item, int) else item for item in chosen]
        if not all(axes):
            return axes
        run = self.size // math.prod(self._shape)
        for place in reversed(range(len(axes))):
            axis, length = axes[place], self._shape[place]
            if len(axis) < length:
                runs = math.prod(map(len, axes[:place])) * (1 if axis.step == 1 else len(axis))
                if runs <= 64 or run * (len(axis) if axis.step == 1 else 1) >= _SHORTEST_RUN:
                    break
                axes[place] = range(length)
            run *= length
        return axes

    def _read(self, axes: list[tuple[int, int, int]] | None) -> Any:
        with _as_the_library():
            return self.source.checkpoint.read_slice(self._file, self.name, axes, self.framework)
