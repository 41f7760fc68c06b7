"""What a transfer did."""

import os
from dataclasses import dataclass

from . import _native


@dataclass(frozen=True)
class Requests:
    """Requests by the path that they took. The first three are cuFile's own counts."""

    nvfs: int = 0
    p2pdma: int = 0
    cufile_posix: int = 0
    own_posix: int = 0
    unknown: int = 0


@dataclass(frozen=True)
class Receipt:
    bytes: int
    calls: int
    requests: Requests
    method: str
    """What moved most of the bytes: "mmap", "buffered", "direct" or "cufile"."""
    registered: bool
    bounced: bool
    """By inference, direct requests passed through a GPU buffer of cuFile's."""
    reason: str
    """Why not every request is known to be direct; empty if all are."""


@dataclass(frozen=True)
class Totals:
    bytes_read: int
    bytes_written: int
    reads: Requests
    writes: Requests


class ByteCount(int):
    """The number of bytes that a transfer moved, which also carries its receipt."""

    receipt: Receipt


def _requests(counts: _native.PathCounts) -> Requests:
    return Requests(counts.nvfs, counts.p2pdma, counts.cufile_posix, counts.own_posix, counts.unknown)


def byte_count(raw: _native.Receipt) -> ByteCount:
    count = ByteCount(raw.bytes)
    count.receipt = Receipt(
        raw.bytes, raw.calls, _requests(raw.requests), raw.method, raw.registered, raw.bounced, os.fsdecode(raw.reason)
    )
    return count


def stats() -> Totals:
    """The sums of all receipts in this process."""
    totals = _native.stats()
    return Totals(totals.bytes_read, totals.bytes_written, _requests(totals.reads), _requests(totals.writes))
