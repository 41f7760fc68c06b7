"""A file that is read into, and written from, the memory of any array."""

import fcntl
import operator
import os
import threading
from collections import deque
from typing import Any, NamedTuple

from . import _native
from ._buffer import buffer_of
from ._receipt import ByteCount, Receipt, byte_count


def _natural(name: str, value: int, least: int = 0, most: int = 2**63 - 1) -> int:
    value = operator.index(value)
    if not least <= value <= most:
        raise ValueError(f"{name} is {value}, and must be from {least} to {most}")
    return value


class IOFuture:
    """A transfer under way. It keeps its buffer alive."""

    def __init__(self, pending: _native.Pending) -> None:
        self._pending = pending

    def get(self) -> ByteCount:
        """Waits, and gives the number of bytes moved."""
        return byte_count(self._pending.get())

    def done(self) -> bool:
        return self._pending.done()

    @property
    def receipt(self) -> Receipt:
        """Waits, as get() does."""
        return self.get().receipt


class _Request(NamedTuple):
    ranges: list[tuple[int, int, int]]
    stream: int
    task_size: int
    """0 for the file's own."""
    owner: object


class File:
    """A regular file, with the methods of KvikIO's CuFile. Any number of threads may use it at once.

    `mode`, which KvikIO calls `flags`, is "r", "r+", "w" or "w+". A setting that is not given comes from its KVIKIO_*
    variable, or is the default.

    A transfer starts after the work that the buffer's framework has queued on its current stream, and is complete for
    every stream when the call returns or its future is done.
    """

    def __init__(
        self,
        file: str | bytes | os.PathLike[str] | os.PathLike[bytes],
        mode: str = "r",
        *,
        flags: str | None = None,
        compat_mode: str | bool | None = None,
        task_size: int | None = None,
        gds_threshold: int | None = None,
        threads: int | None = None,
        bounce_buffer_size: int | None = None,
    ) -> None:
        settings = _native.Settings()
        if compat_mode is not None:
            settings.set_compat_mode(str(compat_mode))
        if task_size is not None:
            settings.task_size = _natural("task_size", task_size, 1)
        if gds_threshold is not None:
            settings.gds_threshold = _natural("gds_threshold", gds_threshold)
        if threads is not None:
            settings.threads = _natural("threads", threads, 1, 1024)
        if bounce_buffer_size is not None:
            settings.bounce_buffer_size = _natural("bounce_buffer_size", bounce_buffer_size, 1)
        # A future that its caller drops would wait for its transfer, so the file holds on to each until it is done.
        self._unfinished: deque[_native.Pending] = deque()
        self._lock = threading.Lock()
        self._file = _native.File(os.fsencode(file), mode if flags is None else flags, settings)

    def read(self, buf: Any, size: int | None = None, file_offset: int = 0, task_size: int | None = None) -> ByteCount:
        """Reads `size` bytes, or enough to fill `buf`, and gives their number, which is less at the end of the file."""
        return self._transfer(False, self._request(False, buf, size, file_offset, task_size))

    def write(self, buf: Any, size: int | None = None, file_offset: int = 0, task_size: int | None = None) -> ByteCount:
        """Writes `size` bytes of `buf`, or all of it."""
        return self._transfer(True, self._request(True, buf, size, file_offset, task_size))

    def pread(self, buf: Any, size: int | None = None, file_offset: int = 0, task_size: int | None = None) -> IOFuture:
        """Starts read(), and returns at once."""
        return self._start(False, self._request(False, buf, size, file_offset, task_size))

    def pwrite(self, buf: Any, size: int | None = None, file_offset: int = 0, task_size: int | None = None) -> IOFuture:
        """Starts write(), and returns at once."""
        return self._start(True, self._request(True, buf, size, file_offset, task_size))

    def raw_read(self, buf: Any, size: int | None = None, file_offset: int = 0, dev_offset: int = 0) -> ByteCount:
        """As read(), starting `dev_offset` bytes into `buf`."""
        return self._transfer(False, self._request(False, buf, size, file_offset, None, dev_offset))

    def raw_write(self, buf: Any, size: int | None = None, file_offset: int = 0, dev_offset: int = 0) -> ByteCount:
        """As write(), starting `dev_offset` bytes into `buf`."""
        return self._transfer(True, self._request(True, buf, size, file_offset, None, dev_offset))

    def fileno(self) -> int:
        return self._file.fileno()

    def open_flags(self) -> int:
        """Those of the descriptor, such as os.O_RDONLY."""
        return fcntl.fcntl(self.fileno(), fcntl.F_GETFL)

    def sync(self) -> None:
        """Waits for the transfers that are under way, and until what was written is on the drive.

        Raises the error of a failed pwrite() that nobody has collected with get().
        """
        self._file.sync()

    def close(self) -> None:
        """Waits for the transfers that are under way, and closes the file.

        Raises the error of a failed pwrite() that nobody has collected, or of a write that fails only now, as on NFS or
        over a quota. The file is closed even then.
        """
        try:
            self._file.close()
        finally:
            self._forget_finished()

    @property
    def closed(self) -> bool:
        return self._file.closed()

    def __enter__(self) -> "File":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _request(
        self, writing: bool, buf: Any, size: int | None, offset: int, task_size: int | None, skip: int = 0
    ) -> _Request:
        buffer = buffer_of(buf, filled=not writing)
        if buffer.read_only and not writing:
            raise ValueError("the buffer is read-only")
        skip = _natural("dev_offset", skip, 0, buffer.size)
        size = buffer.size - skip if size is None else _natural("size", size)
        if size > buffer.size - skip:
            raise ValueError(f"the buffer is too small: it has room for {buffer.size - skip} bytes, not {size}")
        ranges = [(buffer.address + skip, size, _natural("file_offset", offset))]
        return _Request(
            ranges, buffer.stream, 0 if task_size is None else _natural("task_size", task_size, 1), buffer.owner
        )

    def _transfer(self, writing: bool, request: _Request) -> ByteCount:
        return byte_count(self._file.transfer(writing, request.ranges, request.stream, request.task_size))

    def _start(self, writing: bool, request: _Request) -> IOFuture:
        self._forget_finished()
        pending = self._file.start(writing, *request)
        self._unfinished.append(pending)
        return IOFuture(pending)

    def _forget_finished(self) -> None:
        # It never waits for the lock, which a forked child may have inherited held.
        if self._lock.acquire(blocking=False):
            try:
                while self._unfinished and self._unfinished[0].done():
                    self._unfinished.popleft()
            finally:
                self._lock.release()
