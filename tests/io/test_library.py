import os
import subprocess

import pytest
from sim import machines


def test_the_library_on_two_simulated_gpus(build_dir, simulate, tmp_path):
    done = subprocess.run(
        [build_dir / "tests/io/test_io", "--gtest_brief=1"],
        env={**os.environ, **simulate(machines.geforce(2)), "TSAN_OPTIONS": "die_after_fork=0"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert not list(tmp_path.iterdir()), "a file, such as cufile.log, was left behind"


def test_copies_go_one_by_one_where_a_batch_would_fault(build_dir, simulate, tmp_path):
    command = [build_dir / "tests/io/test_io", "--gtest_filter=ManyThreads.*"]
    output = subprocess.check_output(command, env={**os.environ, **simulate(machines.wsl2())}, cwd=tmp_path, text=True)
    assert "[  PASSED  ] 2 tests" in output


@pytest.mark.skipif(bool(os.environ.get("GPUPATH_SANITIZE")), reason="a sanitized library holds more than it uses")
def test_no_static_is_initialised_under_a_lock_that_a_forked_child_could_inherit(build_dir):
    symbols = subprocess.check_output(["readelf", "-WsC", build_dir / "libgpupath.so"], text=True).splitlines()
    assert any("usable_cores" in line for line in symbols)
    assert [line for line in symbols if "guard variable for gpupath::" in line and " TLS " not in line] == []
