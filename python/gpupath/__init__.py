"""Read files into GPU memory at the link's limit, with a receipt for the path that every request took."""

from . import _native
from ._errors import SafetensorsError
from ._fast_loading import fast_loading
from ._file import File, IOFuture
from ._load import iter_safetensors, load_safetensors
from ._progress import LoadReceipt, last_load
from ._receipt import ByteCount, Receipt, Requests, Totals, stats
from ._safe_open import safe_open
from ._save import save_safetensors, save_safetensors_async

CuFile = File
"""KvikIO's name, so that its users need only change their import."""

__version__ = _native.version
__all__ = [
    "ByteCount",
    "CuFile",
    "File",
    "IOFuture",
    "LoadReceipt",
    "Receipt",
    "Requests",
    "SafetensorsError",
    "Totals",
    "fast_loading",
    "iter_safetensors",
    "last_load",
    "load_safetensors",
    "safe_open",
    "save_safetensors",
    "save_safetensors_async",
    "stats",
]
