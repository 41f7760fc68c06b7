import subprocess
from pathlib import Path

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
    assert "12345 bytes by buffered: 0 direct, 1 POSIX" in output and "cufile-bypassed" in output


def test_the_library_exports_only_its_interface(build_dir):
    symbols = run("nm", "-DC", "--defined-only", build_dir / "libgpupath.so").splitlines()
    ours = [line for line in symbols if " T " in line]
    assert ours and all("gpupath::v1::" in line for line in ours)
