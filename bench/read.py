"""Reads one file into a GPU with gpupath and with KvikIO, in the same run, and prints each target.

    python3 bench/read.py build/gpupath --folder /data [--kvikio FOLDER_THAT_HOLDS_KVIKIO] [--python build/python]

It needs a GPU and CuPy. Every contender runs in a process of its own, and its bytes are checked.
"""

import argparse
import importlib.util
import json
import mmap
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

MIB = 1 << 20
BLOCK = 64 * MIB


class Rates(NamedTuple):
    """In GB/s."""

    first: float
    median: float


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def timed(size: int, passes: int, prepare: Callable[[], object], work: Callable[[], object]) -> Rates:
    rates = []
    for _ in range(passes):
        prepare()
        start = time.perf_counter()
        work()
        rates.append(size / (time.perf_counter() - start) / 1e9)
    return Rates(rates[0], statistics.median(rates))


def contend(who: str, path: Path, passes: int) -> Rates:
    """Runs in a child: a Python library's reads, or a plain pinned copy."""
    import cupy
    import cupyx
    import numpy

    size = path.stat().st_size
    target = cupy.zeros(size, "uint8")
    wait = cupy.cuda.Device().synchronize
    if who == "copy":
        pinned = cupyx.zeros_pinned(1024 * MIB, "uint8")
        return timed(pinned.size, passes, wait, lambda: (target[: pinned.size].set(pinned), wait()))

    def prepare() -> None:
        target.fill(0)
        wait()

    library = __import__(who)
    files: list[Any] = []

    def work() -> None:
        files.append(library.CuFile(path, "r"))
        files[-1].read(target)

    rates = timed(size, passes, prepare, work)
    for offset in range(0, size, 8 * BLOCK):
        assert numpy.array_equal(target[offset:][:BLOCK].get(), numpy.fromfile(path, "uint8", BLOCK, offset=offset))
    return rates


def drive_rate(path: Path, threads: int, request: int) -> float:
    """O_DIRECT reads into host memory, with nothing else to do."""
    size = path.stat().st_size
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECT)
    buffers = [mmap.mmap(-1, request, flags=mmap.MAP_PRIVATE) for _ in range(threads)]
    for buffer in buffers:
        buffer.madvise(mmap.MADV_HUGEPAGE)

    def share(index: int) -> None:
        for offset in range(index * request, size, threads * request):
            os.preadv(descriptor, [buffers[index]], offset)

    with ThreadPoolExecutor(threads) as pool:
        rate = timed(size, 1, lambda: None, lambda: list(pool.map(share, range(threads)))).median
    os.close(descriptor)
    return rate


class Bench:
    def __init__(self, options: argparse.Namespace, path: Path) -> None:
        self.options, self.path = options, path

    def _run(self, command: list[Any], cores: int | None, variables: dict[str, str]) -> Any:
        allowed = sorted(os.sched_getaffinity(0))[:cores]
        search = os.pathsep.join(filter(None, [self.options.kvikio, self.options.python, os.getenv("PYTHONPATH")]))
        output = subprocess.check_output(
            ["taskset", "-c", ",".join(map(str, allowed)), *map(str, command)],
            env={**os.environ, "PYTHONPATH": search, **variables},
        )
        return json.loads(output)

    def gpupath(self, *arguments: Any, cores: int | None = None, passes: int = 7) -> Rates:
        command = [self.options.gpupath, "read", self.path, "--repeat", passes, "--format", "json", *arguments]
        (read,) = self._run(command, cores, {})["measurements"]
        assert read["verified"]
        return Rates(read["bytes"] / read["seconds"]["first"] / 1e9, read["bytes_per_second"] / 1e9)

    def python(self, who: str, cores: int | None = None, passes: int = 5, **kvikio: Any) -> Rates:
        variables = {f"KVIKIO_{name.upper()}": str(value) for name, value in kvikio.items()}
        return Rates(*self._run([sys.executable, __file__, "--child", who, self.path, passes], cores, variables))

    def kvikio(self, threads: list[int], cores: int | None = None) -> Rates | None:
        """Its best first read and its best median, over the thread counts. POSIX is its fastest for a cached file."""
        if not self.options.kvikio and not importlib.util.find_spec("kvikio"):
            print("  KvikIO is not installed, so it is left out", flush=True)
            return None
        tried = {count: self.python("kvikio", cores, compat_mode="on", nthreads=count) for count in threads}
        for count, rates in tried.items():
            print(f"  KvikIO, {count} threads: first {rates.first:.1f}, median {rates.median:.1f} GB/s", flush=True)
        return Rates(max(r.first for r in tried.values()), max(r.median for r in tried.values()))


def show(what: str, ours: float, whose: str, theirs: float, target: float) -> None:
    verdict = "met" if ours >= target * theirs else "MISSED"
    print(
        f"{what}: {ours:.2f} GB/s, {ours / theirs:.2f} of {whose} ({theirs:.2f}); target {target}: {verdict}",
        flush=True,
    )


def cached(bench: Bench) -> None:
    ours = [bench.gpupath() for _ in range(3)]
    first, median = statistics.median(r.first for r in ours), statistics.median(r.median for r in ours)
    theirs = bench.kvikio(bench.options.kvikio_threads)
    show("cached", median, "a pinned copy", bench.python("copy").median, 0.9)
    if theirs:
        show("cached", median, "KvikIO", theirs.median, 1.1)
        show("first read", first, "KvikIO", theirs.first, 1.3)
    if bench.options.python:
        show("from Python", bench.python("gpupath", passes=7).median, "C++", median, 0.97)


def confined(bench: Bench) -> None:
    if theirs := bench.kvikio([2, 4], cores=2):
        show("2 cores", bench.gpupath(cores=2, passes=5).median, "KvikIO", theirs.median, 2)


def cold(bench: Bench) -> None:
    """A drive's speed drifts, so the contenders take turns, and each stands with its median."""
    evict(bench.path)
    drive: dict[tuple[int, int], list[float]] = {(4, 16): [], (16, 4): [], (64, 1): []}
    ours = []
    for _ in range(3):
        for (threads, request), rates in drive.items():
            rates.append(drive_rate(bench.path, threads, request * MIB))
        ours.append(bench.gpupath("--cold", passes=1).median)
    for (threads, request), rates in drive.items():
        print(f"  the drive, {threads} threads of {request} MiB:", *(f"{rate:.2f}" for rate in rates))
    print("  gpupath:", *(f"{rate:.2f}" for rate in ours))
    best = max(map(statistics.median, drive.values()))
    show("cold", statistics.median(ours), "the drive's best direct read", best, 0.95)


PARTS = {"cached": cached, "confined": confined, "cold": cold}


def main() -> None:
    if sys.argv[1:2] == ["--child"]:
        who, path, passes = sys.argv[2:]
        print(json.dumps(contend(who, Path(path), int(passes))))
        return
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("gpupath", help="the program")
    parser.add_argument("--folder", default=".", help="where the file goes")
    parser.add_argument("--gibibytes", type=int, default=4)
    parser.add_argument("--kvikio", help="a folder to import KvikIO from")
    parser.add_argument("--python", help="a folder to import gpupath from")
    parser.add_argument("--kvikio-threads", type=int, nargs="+", default=[1, 8, 16, 32])
    parser.add_argument("--only", nargs="+", choices=PARTS)
    options = parser.parse_args()
    with tempfile.NamedTemporaryFile(dir=options.folder) as file:
        block = os.urandom(BLOCK + 4096)
        for index in range(options.gibibytes * 1024 * MIB // BLOCK):
            file.write(block[index % 4096 :][:BLOCK])
        file.flush()
        os.fsync(file.fileno())
        for name, part in PARTS.items():
            if not options.only or name in options.only:
                part(Bench(options, Path(file.name)))


if __name__ == "__main__":
    main()
