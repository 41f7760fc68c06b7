"""An ordinary KvikIO program, which knows nothing of gpupath: it reads a file into a GPU."""

import os
import sys
import time

import cupy
import kvikio

path = sys.argv[1]
buffer = cupy.empty(os.path.getsize(path), "uint8")
with kvikio.CuFile(path, "r") as file:
    start = time.perf_counter()
    size = file.read(buffer)
    print(f"read {size} bytes in {time.perf_counter() - start:.4f} s")
