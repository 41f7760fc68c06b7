"""Python programs whose GPU work the simulated CUPTI makes up."""

import os
import shutil
import signal
import sys
import textwrap

import pytest
from sim import machines

if os.environ.get("GPUPATH_SANITIZE"):
    pytest.skip("Python cannot load sanitized drivers", allow_module_level=True)

START = """import ctypes, mmap, os, sys, time
ctypes.CDLL("libcuda.so.1").cuInit(0); gpu = ctypes.CDLL("libcupti.so.13")
batch = ctypes.create_string_buffer(b"x" * 4096); MIB = 1 << 20
"""


@pytest.fixture
def run(trace, tmp_path):
    def run(program, python=sys.executable, **more):
        (tmp_path / "train.py").write_text(START + textwrap.dedent(program).lstrip("\n"))
        return trace(python, "train.py", **more)

    return run


def copies(report):
    return {(row["from"], row["to"], row["memory"]): row["count"] for row in report["traces"][0]["copies"]}


def gaps(report):
    return {gap["what"]: gap["why"] for gap in report["not_checked"]}


def first_loss(report):
    return report["analysis"]["losses"][0]


def test_pageable_copies_rank_first_with_their_line(run):
    _, report = run("""
        for _ in range(40):
            gpu.pretend_copy(batch, 16 * MIB, 1, 0, 20000)
            gpu.pretend_kernel(b"step", 2000)
        gpu.pretend_copy(batch, 4, 0, 1, 5)""")
    assert copies(report) == {("host", "gpu0", "pageable"): 40, ("gpu0", "host", "pinned"): 1}
    assert (first_loss(report)["kind"], first_loss(report)["site"]) == ("pageable_copies", "train.py:5")
    assert report["findings"][0]["id"] == "pageable-copies" and report["findings"][0]["seconds_lost"] > 0.25


def test_a_copy_from_shared_memory_claims_no_saving(run):
    _, report = run("""
        import tempfile
        file = tempfile.NamedTemporaryFile(dir="/dev/shm")
        os.write(file.fileno(), bytes(MIB))
        shared = (ctypes.c_char * MIB).from_buffer(mmap.mmap(file.fileno(), MIB))
        gpu.pretend_copy(shared, MIB, 1, 0, 50000)""")
    assert copies(report) == {("host", "gpu0", "shared"): 1} and first_loss(report)["at_most"]


class TestOnTwoSockets:
    @pytest.fixture
    def machine(self):
        return machines.on_root_ports("NVIDIA A100 80GB PCIe", 2, numa_nodes=2)

    def test_gpus_get_nvidia_smis_numbers_and_pinned_memory_its_node(self, run):
        program = """
            time.sleep(0.5)
            gpu.pretend_peer_copy(MIB, 0, 1, 100)
            gpu.pretend_copy(batch, MIB, 1, 1, 100)
            time.sleep(0.5)"""
        _, report = run(program, CUDA_VISIBLE_DEVICES="1,0")
        assert copies(report) == {("gpu1", "gpu0", "none"): 1, ("host", "gpu1", "pinned"): 1}
        assert all(row["expected"]["low"] > 0 for row in report["traces"][0]["copies"])


def test_a_starved_gpu_is_named_with_the_line_that_it_waits_for(run, python):
    program = """
        for _ in range(40):
            time.sleep(0.04)
            gpu.pretend_kernel(b"step", 2000)"""
    _, report = run(program, python)
    assert (first_loss(report)["kind"], first_loss(report)["site"]) == ("idle_gpu", "train.py:5")
    assert "slept at train.py:5" in report["findings"][0]["evidence"]


@pytest.mark.parametrize(("ending", "status"), [("os._exit(0)", 0), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)])
def test_a_sudden_end_keeps_all_but_the_last_second(run, ending, status):
    result, report = run(f"gpu.pretend_copy(batch, MIB, 1, 0, 10); time.sleep(1); {ending}")
    assert (result.status, copies(report)) == (status, {("host", "gpu0", "pageable"): 1})
    assert (report["verdict"] == "fault") == (status != 0)


def test_a_forked_child_leaves_cupti_alone(run):
    result, report = run("""
        gpu.pretend_copy(batch, MIB, 1, 0, 10)
        if os.fork() == 0:
            sys.exit(5)
        print(os.waitstatus_to_exitcode(os.wait()[1]))""")
    assert (result.out, copies(report)) == ("5\n", {("host", "gpu0", "pageable"): 1})


PROFILER = """
    gpu.pretend_copy(batch, MIB, 1, 0, 10)
    callback = ctypes.CFUNCTYPE(None)(lambda: None)
    print(gpu.cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), callback, None))
    time.sleep(0.3)
    gpu.pretend_copy(batch, MIB, 1, 0, 10)
    print(gpu.pretend_records_made())"""


def test_a_profiler_gets_cupti_at_its_first_try(run):
    result, report = run(PROFILER)
    assert (result.out, list(copies(report).values())) == ("0\n0\n", [1])
    assert "stood aside" in gaps(report)["copies and idle GPUs"]


@pytest.mark.parametrize(
    ("more", "why"),
    [
        ({"options": ["--no-cupti"]}, "--no-cupti"),
        ({"CUDA_INJECTION64_PATH": "/opt/nsight/injection.so"}, "stood aside"),
        ({"NV_NSIGHT_INJECTION_TRANSPORT_TYPE": "uds"}, "stood aside"),
        ({"GPUPATH_SIM_CUPTI": "refuse"}, "error 15"),
    ],
)
def test_without_cupti_the_rest_works_and_the_report_says_what_is_missing(run, more, why):
    program = (
        "gpu.pretend_copy(batch, MIB, 1, 0, 10); open('data', 'rb').read(); print(os.getenv('CUDA_INJECTION64_PATH'))"
    )
    result, report = run(program, **more)
    assert copies(report) == {} and report["traces"][0]["reads"][0]["bytes"] == 1 << 20
    assert why in gaps(report)["copies and idle GPUs"]
    assert more.get("CUDA_INJECTION64_PATH", "") in result.out


@pytest.mark.parametrize("tool", ["ncu", "nsys", "compute-sanitizer"])
def test_a_tool_that_the_command_starts_finds_the_injection_free(trace, tmp_path, tool):
    (tmp_path / tool).symlink_to(shutil.which("printenv"))
    result, report = trace("sh", "-c", f"./{tool} CUDA_INJECTION64_PATH || echo free")
    assert result.out == "free\n" and "stood aside" in gaps(report)["copies and idle GPUs"]


def test_an_unknown_tool_that_takes_the_injection_is_noticed(trace):
    _, report = trace("env", "CUDA_INJECTION64_PATH=/opt/tool.so", "true")
    assert "stood aside" in gaps(report)["copies and idle GPUs"]


def test_after_a_window_cupti_is_let_go(run):
    program = """
        while not os.path.exists("report.json") or not os.path.getsize("report.json"):
            gpu.pretend_copy(batch, MIB, 1, 0, 5000)
        print(gpu.cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), ctypes.CFUNCTYPE(None)(lambda: None), None))"""
    result, report = run(program, options=["--delay", "1s", "--duration", "2s"])
    assert result.out == "0\n" and copies(report)["host", "gpu0", "pageable"] > 0


@pytest.fixture
def ranks(trace, build_dir):
    """Rank 0 spends 20 ms in each collective, and rank 1 only one."""
    program = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).run_collectives(*map(int, sys.argv[2:]))"
    script = '"$0" -c "$1" "$2" $3 0 100 20000; "$0" -c "$1" "$2" $3 1 100 1000'
    library = build_dir / "tests/trace/libnccl.so.2"
    return lambda version, **more: trace("sh", "-c", script, sys.executable, program, library, version, **more)[1]


@pytest.mark.parametrize("version", [4, 5])
def test_the_rank_that_waits_least_is_the_late_one(ranks, version):
    (late,) = [finding for finding in ranks(version)["findings"] if finding["id"] == "rank-late"]
    assert "for rank 1 of 2 in all-gather" in late["evidence"] and late["seconds_lost"] == pytest.approx(99 * 0.019)


def test_an_old_nccl_and_the_users_own_profiler_are_said_to_be_unchecked(ranks):
    assert "2.27" in gaps(ranks(3))["collectives' times"]
    report = ranks(5, NCCL_PROFILER_PLUGIN="inspector")
    assert "stood aside" in gaps(report)["collectives' times"] and report["traces"][0]["series"] == []
