"""Times a KvikIO program's reads with and without `gpupath trace`, in turns. It needs a GPU, CuPy and KvikIO.

KVIKIO_COMPAT_MODE=off python3 bench/trace_cost.py build/gpupath FILE
"""

import os
import statistics
import subprocess
import sys
import time

ROUNDS = 2
READS = 3


def read_times(path: str) -> list[float]:
    import cupy
    import kvikio

    buffer = cupy.empty(os.path.getsize(path), "uint8")
    times = []
    with kvikio.CuFile(path) as file:
        for _ in range(1 + READS):
            start = time.perf_counter()
            file.read(buffer)
            times.append(time.perf_counter() - start)
    return times[1:]


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    program, path = sys.argv[1:]
    if program == "--child":
        print(*read_times(path))
        return
    prefixes = {"plain": [], "traced": [program, "trace", "--output", os.devnull, "--"]}
    times: dict[str, list[float]] = {name: [] for name in prefixes}
    for _ in range(ROUNDS):
        for name, prefix in prefixes.items():
            output = subprocess.check_output([*prefix, sys.executable, __file__, "--child", path])
            times[name] += map(float, output.split())
    for name, seconds in times.items():
        print(f"{name}: median {statistics.median(seconds):.4f} s, from {min(seconds):.4f} to {max(seconds):.4f}")
    print(f"cost: {statistics.median(times['traced']) / statistics.median(times['plain']) - 1:+.1%}; the target is 3%")


if __name__ == "__main__":
    main()
