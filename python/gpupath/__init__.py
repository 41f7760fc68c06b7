"""Read files into GPU memory at the link's limit, with a receipt for the path that every request took."""

from . import _native
from ._file import File, IOFuture
from ._load import load_safetensors
from ._receipt import ByteCount, Receipt, Requests, Totals, stats
from ._safetensors import SafetensorsError

CuFile = File
"""KvikIO's name, so that its users need only change their import."""

__version__ = _native.version
__all__ = [
    "ByteCount",
    "CuFile",
    "File",
    "IOFuture",
    "Receipt",
    "Requests",
    "SafetensorsError",
    "Totals",
    "load_safetensors",
    "stats",
]
