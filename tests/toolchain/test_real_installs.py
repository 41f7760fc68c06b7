"""Builds against the CUDA toolkit and the OpenCV of this machine."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def env(gpupath, build_dir):
    """Names the toolkit that gpupath itself was built with."""
    if os.environ.get("GPUPATH_SANITIZE"):
        pytest.skip("slow, and the compilers do nearly all the work")
    if gpupath("flags", "opencv").status == 66:
        pytest.skip("OpenCV is not installed; scripts/setup.sh ci installs it")
    cache = (build_dir / "CMakeCache.txt").read_text().splitlines()
    nvcc = next(line.split("=", 1)[1] for line in cache if line.startswith("GPUPATH_NVCC:"))
    return {**os.environ, "CUDA_HOME": "", "CUDACXX": nvcc, "LIBRARY_PATH": ""}


def test_the_example_builds_from_the_fragment(build_dir, tmp_path, env):
    for name in ["Makefile", "edges.cu"]:
        shutil.copy(ROOT / "examples/edges" / name, tmp_path)
    subprocess.run(["make", f"GPUPATH={build_dir / 'gpupath'}"], cwd=tmp_path, env=env, check=True)
    (tmp_path / "in.pgm").write_bytes(b"P5 16 8 255\n" + bytes(range(128)))
    done = subprocess.run(["./edges", "in.pgm", "out.png"], cwd=tmp_path, capture_output=True, text=True)
    assert "loaded 16 x 8 pixels" in done.stdout
    assert "\n0 pixels differ" in done.stdout or done.stderr.startswith("CUDA: ")


def test_verify_builds_and_leaves_nothing(gpupath, tmp_path, env):
    result = gpupath("flags", "cuda", "opencv", "--verify", "--format", "json", env={**env, "TMPDIR": str(tmp_path)})
    assert result.report["verification"]["built"] and result.status == 0
    assert not list(tmp_path.iterdir())


def test_thrust_compiles_without_nvcc(gpupath, env):
    flags = gpupath("flags", "--cflags", "cuda", env=env).out.split()
    source = "#include <thrust/host_vector.h>\n"
    done = subprocess.run(
        ["c++", "-M", "-std=c++17", "-xc++", "-", *flags], input=source, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert any(f"{flag[2:]}/thrust/host_vector.h" in done.stdout for flag in flags)


def test_a_cmake_project_links_with_no_stubs_in_its_rpath(gpupath, tmp_path, env):
    packages = ["cuda", "driver"] if gpupath("flags", "driver", env=env).status == 0 else ["cuda"]
    gpupath("flags", *packages, "--format", "cmake", "--output", tmp_path / "flags.cmake", env=env)
    (tmp_path / "main.c").write_text("#include <cuda_runtime_api.h>\nint main() { return cudaGetLastError(); }\n")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\ninclude(flags.cmake)\nproject(p C)\n"
        "add_executable(main main.c)\ntarget_link_libraries(main gpupath::flags)\n"
    )
    for command in (["cmake", "-B", "build"], ["cmake", "--build", "build"]):
        subprocess.run(command, cwd=tmp_path, env=env, check=True)
    dynamic = subprocess.run(["readelf", "-d", tmp_path / "build/main"], capture_output=True, text=True).stdout
    assert "libcudart" in dynamic and "stubs" not in dynamic
