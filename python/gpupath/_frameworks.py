"""Allocates a checkpoint's tensors in PyTorch, CuPy or NumPy. Each is imported only when it is asked for."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any, Protocol

from ._safetensors import Entry

_MIB = 1 << 20

# PyTorch, NumPy and ml_dtypes agree on these names.
_TYPE_NAMES = {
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
    def type_of(self, entry: Entry) -> Any:
        """None if the framework cannot hold the tensor."""

    def allocate(self, entries: list[Entry]) -> list[tuple[Any, int]]:
        """Uninitialised tensors, each with its address."""

    def stream(self) -> int:
        """The stream whose queued work may still use memory that the allocator has just handed out."""


def _groups(entries: list[Entry]) -> Iterator[list[Entry]]:
    """A large shard's middle-sized tensors, 256 MiB at a time. A cudaMalloc for each would cost a fifth of the load.

    Those of 1 MiB or less come from another of PyTorch's pools.
    """
    if sum(entry.size for entry in entries) < 1024 * _MIB:
        return
    group: list[Entry] = []
    size = 0
    for entry in entries:
        if _MIB < entry.size < 64 * _MIB:
            group.append(entry)
            size += entry.size
        if size >= 256 * _MIB:
            yield group
            group, size = [], 0


class Torch:
    def __init__(self, device: Any) -> None:
        self._torch = importlib.import_module("torch")
        self._device = self._torch.device(f"cuda:{device}" if isinstance(device, int) else device)
        if self._device.type not in ("cpu", "cuda"):
            raise ValueError(f"the device must be a CUDA GPU or the CPU, not {device!r}")

    def type_of(self, entry: Entry) -> Any:
        if entry.dtype == "F4" and (not entry.shape or entry.shape[-1] % 2 != 0):
            return None
        return getattr(self._torch, _TYPE_NAMES.get(entry.dtype, ""), None)

    def allocate(self, entries: list[Entry]) -> list[tuple[Any, int]]:
        tensors = {}
        for group in _groups(entries) if self._device.type == "cuda" else []:
            # A block that is freed at once stays in PyTorch's cache, which then cuts the group's tensors from it.
            with contextlib.suppress(self._torch.cuda.OutOfMemoryError):
                size = sum(-(-entry.size // 512) * 512 for entry in group)
                self._torch.empty(size, dtype=self._torch.uint8, device=self._device)
            tensors.update({entry.name: self._empty(entry) for entry in group})
        ordered = [tensors[entry.name] if entry.name in tensors else self._empty(entry) for entry in entries]
        return [(tensor, tensor.data_ptr()) for tensor in ordered]

    def _empty(self, entry: Entry) -> Any:
        # PyTorch packs two 4-bit values into one element.
        shape = (*entry.shape[:-1], entry.shape[-1] // 2) if entry.dtype == "F4" else entry.shape
        return self._torch.empty(shape, dtype=self.type_of(entry), device=self._device)

    def stream(self) -> int:
        return int(self._torch.cuda.current_stream(self._device).cuda_stream) if self._device.type == "cuda" else 0


class NumPy:
    def __init__(self, device: Any = "cpu") -> None:
        if device not in ("cpu", "cuda"):  # "cuda" is only the default
            raise ValueError(f"NumPy's arrays are in host memory, not on {device!r}")
        self._numpy = importlib.import_module("numpy")

    def type_of(self, entry: Entry) -> Any:
        name = _TYPE_NAMES.get(entry.dtype, "")
        try:
            if name.startswith(("bfloat", "float8")):
                importlib.import_module("ml_dtypes")
            return self._numpy.dtype(name)
        except (ImportError, TypeError):
            return None

    def allocate(self, entries: list[Entry]) -> list[tuple[Any, int]]:
        arrays = [self._numpy.empty(entry.shape, self.type_of(entry)) for entry in entries]
        return [(array, array.ctypes.data) for array in arrays]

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

    def allocate(self, entries: list[Entry]) -> list[tuple[Any, int]]:
        with self._device:
            arrays = [self._cupy.empty(entry.shape, self.type_of(entry)) for entry in entries]
        return [(array, array.data.ptr) for array in arrays]

    def stream(self) -> int:
        with self._device:
            return int(self._cupy.cuda.get_current_stream().ptr)


def framework_named(name: str, device: Any) -> Framework:
    if name in ("torch", "pt"):
        return Torch(device)
    if name in ("numpy", "np"):
        return NumPy(device)
    if name == "cupy":
        return CuPy(device)
    raise ValueError(f"the framework is {name!r}, not 'torch', 'cupy' or 'numpy'")
