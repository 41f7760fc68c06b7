"""A load's line of progress, and its receipt."""

import sys
import threading
import time
from collections import Counter
from dataclasses import asdict, dataclass

from . import _native
from ._receipt import Requests, byte_count

_QUIET_SECONDS = 0.5
_latest = threading.local()


@dataclass(frozen=True)
class LoadReceipt:
    bytes: int
    seconds: float
    files: int
    requests: Requests
    method: str
    """What moved most of the bytes: "mmap", "buffered", "direct" or "cufile"."""
    reason: str
    """Why not every request is known to be direct; empty if all are."""


def last_load() -> LoadReceipt | None:
    """The receipt of the load that this thread finished last."""
    receipt: LoadReceipt | None = getattr(_latest, "receipt", None)
    return receipt


class Progress:
    """By default, it shows on a terminal, for a load that takes a while."""

    def __init__(self, size: int, files: int, shown: bool | None) -> None:
        self.size, self.files = size, files
        self._start = time.monotonic()
        self._next_line = self._start + (0 if shown else _QUIET_SECONDS)
        self._shown = sys.stderr is not None and (sys.stderr.isatty() if shown is None else shown)
        self._has_line = False
        self._moved_before = _native.bytes_moved()
        self._methods: Counter[str] = Counter()
        self._requests: Counter[str] = Counter()
        self._reason = ""

    def __call__(self, raw: _native.Receipt | None) -> None:
        if raw is not None:
            receipt = byte_count(raw).receipt
            self._methods[receipt.method] += receipt.bytes
            self._requests.update(asdict(receipt.requests))
            self._reason = self._reason or receipt.reason
        if self._shown and time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + 0.1
            done = min(_native.bytes_moved() - self._moved_before, self.size)
            self._show(f"{done / 1e9:.2f} of {self.size / 1e9:.2f} GB", done, "")

    def finish(self) -> None:
        size = sum(self._methods.values())
        method = max(self._methods, key=self._methods.__getitem__, default="buffered")
        seconds = time.monotonic() - self._start
        _latest.receipt = LoadReceipt(size, seconds, self.files, Requests(**self._requests), method, self._reason)
        if self._has_line:
            self._show(f"{size / 1e9:.2f} GB in {seconds:.2f} s", size, f", {method}\n")

    def _show(self, what: str, done: int, ending: str) -> None:
        self._has_line = True
        rate = done / max(time.monotonic() - self._start, 1e-6) / 1e9
        print(f"\rgpupath: {what}, {rate:.2f} GB/s\033[K", end=ending, file=sys.stderr, flush=True)
