import os
import subprocess
import sys

import pytest
from sim import machines

pytest.importorskip("gpupath._native", reason="the Python package was not built", exc_type=ImportError)

PROGRAM = """
import ctypes, sys, gpupath
cuda, context, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxSetCurrent(context)
cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(1 << 20))

class Array:
    __cuda_array_interface__ = {"shape": (1 << 18,), "typestr": "<f4", "data": (address.value, False), "stream": 1}

count = gpupath.File(sys.argv[1], compat_mode="off").read(Array(), task_size=1 << 16)
assert count.receipt.requests == gpupath.stats().reads == gpupath.Requests(nvfs=16), count.receipt
assert ctypes.string_at(address, 1 << 20) == open(sys.argv[1], "rb").read()
"""


def test_a_cuda_array_is_read_directly_and_the_exit_is_clean(simulate, tmp_path):
    (tmp_path / "data").write_bytes(os.urandom(1 << 20))
    environment = {**os.environ, **simulate(machines.one_gpu()), "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", PROGRAM, "data"], env=environment, cwd=tmp_path, check=True, timeout=60)
    assert os.listdir(tmp_path) == ["data"]
