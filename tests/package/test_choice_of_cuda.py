"""Which compiler `make` takes, for a made-up driver, GPUs and nvcc."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def choose(folder, gpus, release):
    for name, said in (("nvidia-smi", gpus), ("nvcc", f"Cuda compilation tools, release {release}, V{release}.1")):
        (folder / name).write_text(f"#!/bin/sh\necho '{said}'\n")
        (folder / name).chmod(0o755)
    environment = {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}
    command = [ROOT / "scripts/choose_cuda.sh", folder / "nvcc" if release else ""]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


@pytest.mark.parametrize(
    ("gpus", "release", "fetched"),
    [
        ("580.65.06, 9.0", None, "cuda"),
        ("580.65.06, 9.0", "13.0", ""),
        ("580.65.06, 9.0", "12.4", ""),
        ("580.65.06, 10.0", "11.8", "cuda"),
        ("570.86.15, 9.0", None, "cuda12"),
        ("535.54.03, 8.0", "13.1", "cuda12"),
        ("535.54.03, 8.0", "12.10", ""),
        ("535.54.03, 8.0", "11.8", "cuda12"),
        ("580.65.06, 7.0", "13.0", "cuda12"),
        ("580.65.06, 7.5", "13.0", ""),
        ("580.65.06, 7.0\n580.65.06, 9.0", None, "cuda12"),
        ("No devices were found", None, "cuda"),
        ("Failed to initialize NVML: Driver/library version mismatch", "13.0", ""),
        ("550.54.14, [N/A]", "13.0", "cuda12"),
    ],
)
def test_the_kernels_suit_the_driver_and_the_oldest_gpu(tmp_path, gpus, release, fetched):
    done = choose(tmp_path, gpus, release)
    assert (done.stdout.strip(), done.stderr) == (fetched, "")


@pytest.mark.parametrize("gpus", ["520.61.05, 8.0", "535.54.03, 6.0"])
def test_a_machine_that_no_kernel_suits_is_told_before_the_build(tmp_path, gpus):
    assert "need driver 525 and a Volta" in choose(tmp_path, gpus, "12.9").stderr
