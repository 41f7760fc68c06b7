#!/usr/bin/env python3
"""All-reduce on one GPU against its targets. The copy that sets the bar needs CuPy; the NCCL rows need nccl-tests."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

MIB = 1 << 20
RANKS = 8
SWEEP = ("1M", "16M")
COLLECTIVES = ["all_reduce", "all_gather", "reduce_scatter", "alltoall", "broadcast", "reduce", "sendrecv"]
# What gpupath sets for ranks that share a GPU; the peer needs the same.
LOOPBACK = [
    "NCCL_SOCKET_IFNAME=lo",
    "NCCL_SOCKET_FAMILY=AF_INET",
    "NCCL_NET=Socket",
    "NCCL_IB_DISABLE=1",
    "NCCL_NET_PLUGIN=none",
    "NCCL_NVLS_ENABLE=0",
    "NCCL_RAS_ENABLE=0",
]


def ours(gpupath: Path, algorithm: str, ranks: int, sizes: str) -> list[dict[str, Any]]:
    """`algorithm` may also be the name of one of NCCL's collectives."""
    what = ["collective", algorithm] if algorithm in COLLECTIVES else ["allreduce", "--algorithm", algorithm]
    command = [str(gpupath), *what, "--gpus", ",".join("0" * ranks), "--force", "--format", "json"]
    done = subprocess.run([*command, "--size", sizes], stdout=subprocess.PIPE, check=True)
    measurements: list[dict[str, Any]] = json.loads(done.stdout)["measurements"]
    if not all(measurement["verified"] for measurement in measurements):
        sys.exit(f"{algorithm} gave wrong sums")
    return measurements


def local_copy_rate() -> float:
    """Bytes read plus bytes written, each second."""
    import cupy  # type: ignore[import-not-found, unused-ignore]

    size, copies = 1024 * MIB, 20
    source, target = cupy.random.randint(256, size=size // 4, dtype="int32"), cupy.empty(size // 4, "int32")
    seconds = []
    for _ in range(5):
        cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        for _ in range(copies):
            target.data.copy_from_device_async(source.data, size)
        cupy.cuda.Device().synchronize()
        seconds.append(time.perf_counter() - start)
    return 2 * size * copies / statistics.median(seconds)


def nccl_tests_seconds(program: Path) -> list[float]:
    """Out of place, with two processes on GPU 0, as gpupath runs it."""
    command = ["mpirun", "--allow-run-as-root", "--bind-to", "none", "--mca", "btl", "self,vader"]
    for rank in range(2):
        command += [":"] * rank + ["-n", "1", "env", *LOOPBACK, f"NCCL_HOSTID=rank{rank}", "NCCL_TESTS_DEVICE=0"]
        command += [str(program), "-b", SWEEP[0], "-e", SWEEP[1], "-f", "2", "-c", "0"]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [float(line.split()[5]) / 1e6 for line in output.splitlines() if line.lstrip()[:1].isdigit()]


def agrees_with_nccl_tests(gpupath: Path, folder: Path, name: str, repeats: int) -> bool:
    """Ranks that share a GPU take turns on it, so single times scatter, and the median ratio is what counts."""
    mine, theirs = [], []
    for _ in range(repeats):
        mine.append([m["seconds"]["median"] for m in ours(gpupath, name, 2, ":".join(SWEEP))])
        theirs.append(nccl_tests_seconds(folder / f"{name}_perf"))
    ratios = [a / b for run in zip(mine, theirs, strict=True) for a, b in zip(*run, strict=True)]
    scatter = max(max(size) / min(size) for size in zip(*theirs, strict=True)) - 1
    ratio = statistics.median(ratios)
    what = f"{name}: {ratio:.3f} of nccl-tests' time ({min(ratios):.2f} to {max(ratios):.2f})"
    return report(f"{what}, whose own repeats differ by up to {scatter:.0%}", abs(ratio - 1) <= 0.03)


def report(what: str, met: bool) -> bool:
    print(f"{what}: {'met' if met else 'MISSED'}", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpupath", type=Path)
    parser.add_argument("--nccl-tests", type=Path, help="the folder of nccl-tests' programs, built with MPI=1")
    parser.add_argument("--repeats", type=int, default=3, help="of each NCCL run, in turn")
    options = parser.parse_args()
    gpupath = options.gpupath.resolve()

    [large] = ours(gpupath, "ring", RANKS, "256M")
    small = ours(gpupath, "ring", RANKS, "1K")[0]["seconds"]["median"]
    met = [report(f"ring, 1 KiB: {small * 1e6:.1f} us against 25", small <= 25e-6)]
    if options.nccl_tests:
        met += [agrees_with_nccl_tests(gpupath, options.nccl_tests, name, options.repeats) for name in COLLECTIVES]

    seconds, copy = large["seconds"]["median"], local_copy_rate()
    rate = 5 * (RANKS - 1) * large["bytes"] / seconds
    every_step = large["bytes_sent"] == [2 * (RANKS - 1) * large["bytes"] // RANKS] * RANKS
    what = (
        f"ring, 256 MiB: {seconds * 1e3:.2f} ms, {rate / 1e9:.0f} GB/s, {rate / copy:.2f} of a copy's {copy / 1e9:.0f}"
    )
    met.append(report(what + " against 0.8", every_step and rate >= 0.8 * copy))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
