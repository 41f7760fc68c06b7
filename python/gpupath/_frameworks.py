"""Allocates a checkpoint's tensors in PyTorch, CuPy or NumPy. Each is imported only when it is asked for."""

import contextlib
import functools
import importlib
import operator
from collections.abc import Callable
from typing import Any, Protocol

from . import _native

# PyTorch, NumPy and ml_dtypes agree on these names.
TYPE_NAMES = {
    "BOOL": "bool",
    "U8": "uint8",
    "I8": "int8",
    "U16": "uint16",
    "I16": "int16",
    "U32": "uint32",
    "I32": "int32",
    "U64": "uint64",
    "I64": "int64",
    "F16": "float16",
    "BF16": "bfloat16",
    "F32": "float32",
    "F64": "float64",
    "C64": "complex64",
    "F8_E5M2": "float8_e5m2",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E8M0": "float8_e8m0fnu",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F4": "float4_e2m1fn_x2",
}


class Framework(Protocol):
    """The engine calls `empty` and `address` for each tensor, so they are the framework's own functions."""

    on_gpu: bool
    empty: Callable[..., Any]
    """Takes a shape and `dtype=`."""
    address: Callable[[Any], int]
    block: Callable[[int], Any] | None
    """Gives a storage of so many bytes, for small tensors to be cut from."""

    def type_of(self, dtype: str) -> Any:
        """None if the framework lacks it."""

    def reserve(self, size: int) -> None:
        """Has the allocator fetch that much from the driver at once."""

    def stream(self) -> int:
        """The stream whose queued work may still use memory that the allocator has just handed out."""


class Torch:
    def __init__(self, device: Any) -> None:
        self._torch = torch = importlib.import_module("torch")
        self._device = torch.device(f"cuda:{device}" if isinstance(device, int) else device)
        if self._device.type not in ("cpu", "cuda"):
            raise ValueError(f"the device must be a CUDA GPU or the CPU, not {device!r}")
        self.on_gpu: bool = self._device.type == "cuda"
        if self.on_gpu and self._device.index is None and torch.cuda.is_available():
            self._device = torch.device("cuda", torch.cuda.current_device())
        self.empty: Callable[..., Any] = functools.partial(torch.empty, device=self._device)
        self.address: Callable[[Any], int] = torch.Tensor.data_ptr
        self.block: Callable[[int], Any] | None = self._storage if self.on_gpu else None

    def _storage(self, size: int) -> Any:
        return self.empty(size, dtype=self._torch.uint8).untyped_storage()

    def type_of(self, dtype: str) -> Any:
        return getattr(self._torch, TYPE_NAMES.get(dtype, ""), None)

    def reserve(self, size: int) -> None:
        # A block that is freed at once stays in PyTorch's cache, which then cuts the next tensors from it.
        with contextlib.suppress(self._torch.cuda.OutOfMemoryError):
            self._storage(size)

    def stream(self) -> int:
        return int(self._torch.cuda.current_stream(self._device).cuda_stream) if self.on_gpu else 0


class NumPy:
    def __init__(self, device: Any = "cpu") -> None:
        if device not in ("cpu", "cuda"):  # "cuda" is only the default
            raise ValueError(f"NumPy's arrays are in host memory, not on {device!r}")
        self._numpy = importlib.import_module("numpy")
        self.on_gpu = False
        self.empty: Callable[..., Any] = self._numpy.empty
        self.address: Callable[[Any], int] = _native.address_of
        self.block: Callable[[int], Any] | None = None

    def type_of(self, dtype: str) -> Any:
        name = TYPE_NAMES.get(dtype, "")
        try:
            if name.startswith(("bfloat", "float8")):
                importlib.import_module("ml_dtypes")
            return None if dtype == "F4" else self._numpy.dtype(name)
        except (ImportError, TypeError):
            return None

    def reserve(self, size: int) -> None:
        """Its allocator gains nothing by that."""

    def stream(self) -> int:
        return 0


class CuPy(NumPy):
    def __init__(self, device: Any) -> None:
        super().__init__()
        self._cupy = importlib.import_module("cupy")
        kind, _, index = (f"cuda:{device}" if isinstance(device, int) else str(device)).partition(":")
        if kind != "cuda" or not (index == "" or index.isdigit()):
            raise ValueError(f"CuPy's arrays are on a CUDA GPU, not on {device!r}")
        self._device = self._cupy.cuda.Device(int(index) if index else None)
        self.on_gpu = True
        self.empty = self._empty
        self.address = operator.attrgetter("data.ptr")

    def _empty(self, shape: tuple[int, ...], dtype: Any) -> Any:
        with self._device:
            return self._cupy.empty(shape, dtype)

    def stream(self) -> int:
        with self._device:
            return int(self._cupy.cuda.get_current_stream().ptr)


def framework_named(name: str, device: Any) -> Framework:
    if name in ("torch", "pt", "pytorch"):
        return Torch(device)
    if name in ("numpy", "np"):
        return NumPy(device)
    if name == "cupy":
        return CuPy(device)
    raise ValueError(f"the framework is {name!r}, not 'torch', 'cupy' or 'numpy'")
