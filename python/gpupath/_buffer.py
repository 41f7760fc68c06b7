"""Finds the memory behind an array of any framework, and the stream that may still be working on it."""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _native

_DEFAULT_STREAM = 0
_LEGACY_STREAM = 1  # the same stream, as DLPack and the CUDA array interface name it
_DLPACK_HOST = (1, 3)  # plain and pinned
_DLPACK_GPU = (2, 13)  # plain and managed


class Buffer(NamedTuple):
    address: int
    size: int
    read_only: bool
    stream: int
    owner: object
    """Keeps the memory alive, and in place."""


def _require_contiguous(contiguous: bool) -> None:
    if not contiguous:
        raise ValueError("the buffer is not contiguous in C order; pass a contiguous copy")


def _is_contiguous(shape: Sequence[int], strides: Sequence[int] | None, step: int) -> bool:
    if strides is None or 0 in shape:
        return True
    for length, stride in zip(reversed(shape), reversed(strides), strict=True):
        if length != 1 and stride != step:
            return False
        step *= length
    return True


def _from_torch(torch: Any, tensor: Any) -> Buffer:
    """PyTorch's array interface names no stream, and its DLPack export refuses parameters."""
    if tensor.device.type not in ("cpu", "cuda"):
        raise TypeError(f"a tensor on the device '{tensor.device}' has no memory that a file can reach")
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) and tensor.numel() > 0 and tensor.data_ptr() == 0:
        raise TypeError(f"a {type(tensor).__name__} has no memory of its own")
    _require_contiguous(tensor.layout == torch.strided and tensor.is_contiguous())
    if tensor.is_conj() or tensor.is_neg():
        raise ValueError("the tensor is a lazily conjugated or negated view; resolve it first")
    on_gpu = tensor.is_cuda or (torch.cuda.is_initialized() and tensor.is_pinned())
    stream = _DEFAULT_STREAM
    if on_gpu:
        stream = torch.cuda.current_stream(tensor.device if tensor.is_cuda else None).cuda_stream or _LEGACY_STREAM
    owner = (tensor, tensor.untyped_storage())
    return Buffer(tensor.data_ptr(), tensor.numel() * tensor.element_size(), False, stream, owner)


def _from_interface(array: Any, interface: dict[str, Any]) -> Buffer:
    kind, digits = interface["typestr"][1], interface["typestr"][2:].partition("[")[0]
    if kind == "O" or getattr(getattr(array, "dtype", None), "hasobject", False):
        raise TypeError("an array of Python objects holds no raw data")
    if interface.get("mask") is not None:
        raise TypeError("a masked array cannot be read or written")
    item_size = int(digits) * (4 if kind == "U" else 1)
    _require_contiguous(_is_contiguous(interface["shape"], interface.get("strides"), item_size))
    address, read_only = interface["data"]
    size = math.prod(interface["shape"]) * item_size
    return Buffer(address or 0, size, read_only, interface.get("stream") or _DEFAULT_STREAM, array)


def _from_view(view: memoryview) -> Buffer:
    if view.format.lstrip("@=<>!") == "O":
        raise TypeError("an array of Python objects holds no raw data")
    _require_contiguous(view.c_contiguous)
    return Buffer(_native.address_of(view), view.nbytes, view.readonly, _DEFAULT_STREAM, view)


def _from_dlpack(array: Any, filled: bool) -> Buffer:
    kind = array.__dlpack_device__()[0]
    if kind not in _DLPACK_HOST + _DLPACK_GPU:
        raise TypeError(f"DLPack's device type {int(kind)} is neither host nor CUDA memory")
    # The producer makes the stream that we name wait for its own work.
    request = {"stream": _LEGACY_STREAM} if kind in _DLPACK_GPU else {}
    try:
        # What is read into a copy is lost.
        capsule = array.__dlpack__(max_version=(1, 0), **request, **({"copy": False} if filled else {}))
    except TypeError:
        capsule = array.__dlpack__(**request)
    tensor = _native.Tensor(capsule)
    _require_contiguous(_is_contiguous(tensor.shape, tensor.strides, 1))
    return Buffer(tensor.address, tensor.size, tensor.read_only, _DEFAULT_STREAM, (array, tensor))


def buffer_of(array: Any, filled: bool = False) -> Buffer:
    """`filled` says that it is to be read into."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        return _from_torch(torch, array)
    interface = getattr(array, "__cuda_array_interface__", None)
    if interface is not None:
        return _from_interface(array, interface)
    # NumPy's buffer protocol leaves out some of its types, such as bfloat16 and dates.
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(array, numpy.ndarray):
        return _from_interface(array, array.__array_interface__)
    try:
        view = memoryview(array)
    except TypeError:
        if hasattr(array, "__dlpack__"):
            return _from_dlpack(array, filled)
        raise TypeError(
            f"a {type(array).__name__} is no buffer: it has neither DLPack, __cuda_array_interface__ "
            "nor the buffer protocol"
        ) from None
    return _from_view(view)
