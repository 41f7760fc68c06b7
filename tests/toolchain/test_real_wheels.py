"""Holds the verdict against a real build, with NVIDIA's wheels of two releases."""

import os
import shlex
import subprocess
import sys

import pytest

KERNEL = "#include <cuda/std/array>\n__global__ void k(int* p) { *p = cuda::std::array<int, 1>{}[0]; }\nint main() {}\n"


def pip(*arguments):
    patience = ["--quiet", "--disable-pip-version-check", "--retries", "1", "--timeout", "10"]
    done = subprocess.run([sys.executable, "-m", "pip", *arguments, *patience], capture_output=True, text=True)
    return done.returncode == 0, done.stderr


@pytest.mark.skipif(bool(os.environ.get("GPUPATH_SANITIZE")), reason="pip and nvcc do nearly all the work")
def test_the_printed_command_mends_a_mix(gpupath, tmp_path):
    site = tmp_path / "site"
    compiler = [f"nvidia-{name}==13.0.88" for name in ["cuda-nvcc", "nvvm", "cuda-crt"]]
    fetched, errors = pip("install", "--target", site, *compiler, "nvidia-cuda-runtime==13.1.80")
    if not fetched:
        pytest.skip(f"pip cannot fetch NVIDIA's wheels: {errors.strip()[-200:]}")
    (tmp_path / "kernel.cu").write_text(KERNEL)

    def judge():
        report = gpupath("flags", "cuda", "--prefix", site, "--format", "json").report
        command = [report["nvcc"], *report["nvccflags"], "kernel.cu", *report["libs"]]
        return report, subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0

    report, builds = judge()
    assert (report["verdict"], builds) == ("fault", False)
    [finding] = report["findings"]
    assert "nvcc 13.0" in finding["evidence"] and "runtime 13.1" in finding["evidence"]

    mended, errors = pip(*shlex.split(finding["fix"].split("`")[1])[1:])
    assert mended, errors
    report, builds = judge()
    assert (report["verdict"], builds) == ("pass", True)
