import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_installed_tree_serves_find_package_and_trace_after_a_move(build_dir, tmp_path):
    run("cmake", "--install", build_dir, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved here")
    run("cmake", "-S", ROOT / "examples/read_file", "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    (tmp_path / "data").write_bytes(bytes(12345))
    output = run(prefix / "bin/gpupath", "trace", "--", tmp_path / "build/read_file", tmp_path / "data")
    assert "12345 bytes by buffered: 0 direct, 1 POSIX" in output and "traced" in output


def test_the_library_exports_only_its_interface(build_dir):
    symbols = run("nm", "-DC", "--defined-only", build_dir / "libgpupath.so").splitlines()
    ours = [line for line in symbols if " T " in line]
    assert ours and all("gpupath::v1::" in line for line in ours)


@pytest.mark.parametrize("pattern", ["libgpupath.so", "python/gpupath/_native*.so", "libgpupath-trace.so"])
def test_what_goes_into_other_programs_needs_few_libraries(build_dir, pattern):
    library = next(build_dir.glob(pattern), None)
    if library is None:
        pytest.skip(f"{pattern} was not built")
    needed = set(re.findall(r"^\s*lib([^.\s]+)\.so", run("ldd", library), re.MULTILINE))
    of_cpp = set() if "trace" in pattern else {"stdc++", "gcc_s", "m", "fmt"}
    assert "c" in needed and needed <= {"c", "dl", "pthread"} | of_cpp
