"""Builds the project again, as its users would. These take minutes, and pip needs its package index."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def run(*command, cwd=None):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_a_wheel_gives_the_module_and_the_command(tmp_path):
    # The quickest build: no optimisation, one GPU architecture, and none of .deps.
    settings = [
        "cmake.build-type=None",
        "cmake.define.GPUPATH_CUDA_ARCHITECTURES=90",
        "cmake.define.GPUPATH_DEPS_DIR=/none",
    ]
    run(sys.executable, "-m", "pip", "wheel", ROOT, "-w", tmp_path, *(f"--config-settings={s}" for s in settings))
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    run(programs / "pip", "install", "--no-index", *tmp_path.glob("gpupath-*.whl"))
    (tmp_path / "data").write_bytes(b"hello")
    program = "import gpupath; b = bytearray(9); print(gpupath.File('data').read(b), b[:5].decode())"
    output = run(programs / "gpupath", "trace", "--", programs / "python", "-c", program, cwd=tmp_path)
    assert "5 hello" in output and "traced" in output
    assert {"py.typed", "_native.pyi"} <= {path.name for path in tmp_path.glob("venv/lib/*/site-packages/gpupath/*")}


def test_fetch_content_gives_the_library_from_a_git_url(tmp_path):
    # Like any clone, it has none of what set-up puts into .deps.
    repository = tmp_path / "repository"
    shutil.copytree(ROOT, repository, ignore=shutil.ignore_patterns(".*", "build", "dist"))
    git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost")
    for step in (("init", "-b", "main"), ("add", "."), ("commit", "--no-gpg-sign", "-m", "test")):
        run(*git, *step)
    (tmp_path / "CMakeLists.txt").write_text(
        f"""
        cmake_minimum_required(VERSION 3.22)
        project(user LANGUAGES CXX)
        include(FetchContent)
        FetchContent_Declare(gpupath GIT_REPOSITORY "{repository.as_uri()}" GIT_TAG main)
        FetchContent_MakeAvailable(gpupath)
        add_executable(user "{ROOT}/examples/read_file/main.cpp")
        target_link_libraries(user PRIVATE gpupath::gpupath)
        """
    )
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja")
    run("cmake", "--build", tmp_path / "build", "--target", "user", "-j", "2")
    assert "bytes by" in run(tmp_path / "build/user", tmp_path / "CMakeLists.txt")
