import builtins
from collections.abc import Sequence

version: str

class PathCounts:
    nvfs: int
    p2pdma: int
    cufile_posix: int
    own_posix: int
    unknown: int

class Receipt:
    bytes: int
    calls: int
    requests: PathCounts
    method: str
    registered: bool
    bounced: bool
    reason: builtins.bytes

class Totals:
    bytes_read: int
    bytes_written: int
    reads: PathCounts
    writes: PathCounts

class Settings:
    task_size: int
    gds_threshold: int
    threads: int
    bounce_buffer_size: int
    def set_compat_mode(self, text: str, /) -> None: ...

class Tensor:
    read_only: bool
    address: int
    size: int
    shape: list[int]
    strides: list[int]
    def __init__(self, capsule: object, /) -> None: ...

class Pending:
    def done(self) -> bool: ...
    def get(self) -> Receipt: ...

class File:
    def __init__(self, path: bytes, mode: str, settings: Settings, /) -> None: ...
    def transfer(
        self, writing: bool, ranges: Sequence[tuple[int, int, int]], stream: int, task_size: int, /
    ) -> Receipt: ...
    def start(
        self, writing: bool, ranges: Sequence[tuple[int, int, int]], stream: int, task_size: int, owners: object, /
    ) -> Pending: ...
    def size(self) -> int: ...
    def fileno(self) -> int: ...
    def sync(self) -> None: ...
    def close(self) -> None: ...
    def closed(self) -> bool: ...

def address_of(view: memoryview, /) -> int: ...
def stats() -> Totals: ...
