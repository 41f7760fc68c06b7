"""Traces real PyTorch programs on this machine's GPU, and skips without either."""

import json
import shutil
import signal
import subprocess
import sys
import textwrap

import pytest

START = """import os, signal, sys, time, torch
batch = torch.ones(1 << 22)
def send(times):
    for _ in range(times):
        batch.cuda()
"""


@pytest.fixture(scope="module")
def python():
    """The one on the path, which need not be the tests' own."""
    found = shutil.which("python3") or sys.executable
    probe = subprocess.run([found, "-c", "import torch; assert torch.cuda.is_available()"], capture_output=True)
    if probe.returncode != 0:
        pytest.skip("needs PyTorch and a real GPU")
    return found


@pytest.fixture
def trace(gpupath, python, tmp_path):
    def run(program, *options, env=None):
        (tmp_path / "program.py").write_text(START + textwrap.dedent(program))
        command = ["trace", "--format", "json", "--output", "report.json", *options, python, "program.py"]
        result = gpupath(*command, cwd=tmp_path, env=env, timeout=90)
        return result, json.loads((tmp_path / "report.json").read_text())

    return run


def batches_in(report):
    rows = [row for row in report["traces"][0]["copies"] if row["from"] == "host" and not row["small"]]
    return sum(row["count"] for row in rows)


def gaps(report):
    return {gap["what"]: gap["why"] for gap in report["not_checked"]}


def test_copies_are_counted_with_their_line_and_route(trace):
    result, report = trace("send(20); batch.pin_memory().cuda().cpu()")
    rows = {(row["from"][:3], row["memory"]): row for row in report["traces"][0]["copies"]}
    assert result.status == 0
    assert {key: row["count"] for key, row in rows.items()} == {
        ("hos", "pageable"): 20,
        ("hos", "pinned"): 1,
        ("gpu", "pageable"): 1,
    }
    sent = rows["hos", "pageable"]
    assert (sent["bytes"], sent["sites"][0]["place"]) == (20 << 24, "program.py:5") and sent["expected"]["low"] > 0


def test_a_forked_child_exits_normally(trace):
    result, report = trace("""
        send(3)
        for _ in range(3):
            if (child := os.fork()) == 0:
                sys.exit(5)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        send(2)""")
    assert (result.status, result.out, batches_in(report)) == (0, "5\n5\n5\n", 5)


@pytest.mark.parametrize(("ending", "status"), [("os._exit(0)", 0), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)])
def test_a_sudden_end_loses_less_than_a_second(trace, ending, status):
    result, report = trace(f"""
        matrix = torch.ones(8192, 8192, device="cuda")
        matrix @ matrix
        send(7)
        until = time.time() + 1
        while time.time() < until:
            matrix @ matrix
            time.sleep(0.01)
        {ending}""")
    assert (result.status, batches_in(report)) == (status, 7)
    assert (report["verdict"] == "fault") == (status != 0)


@pytest.mark.parametrize("before", ["send(2); time.sleep(0.3)", ""])
def test_torchs_profiler_gets_all_its_events(trace, before):
    result, report = trace(f"""
        {before}
        with torch.profiler.profile() as profile:
            send(3)
            on_gpu = batch.cuda()
            for _ in range(5):
                on_gpu.mul_(2)
            torch.cuda.synchronize()
        events = [event for event in profile.events() if event.device_type.name == "CUDA"]
        print(sum("Memcpy" in event.name for event in events), sum("elementwise" in event.name for event in events))""")
    assert (result.status, result.out) == (0, "4 5\n")
    assert "stood aside" in gaps(report)["copies and idle GPUs"] and batches_in(report) == (2 if before else 0)


def test_graphs_replay_and_count_as_work(trace):
    result, report = trace("""
        matrix, count = torch.ones(4096, 4096, device="cuda"), torch.zeros((), device="cuda")
        matrix @ matrix
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(10):
                matrix @ matrix
                count += 1
        for _ in range(60):
            graph.replay()
        print(count.item())""")
    (seen,) = report["traces"]
    busy = sum(part["kernels"] for part in seen["timeline"]) / len(seen["timeline"]) * seen["seconds"]
    assert (result.out, report["verdict"]) == ("600.0\n", "pass") and busy > 0.2


def test_a_window_is_reported_while_the_program_runs_on(trace):
    program = """
        while not os.path.exists("report.json") or not os.path.getsize("report.json"):
            send(1)
        send(100)
        print("done")"""
    result, report = trace(program, "--delay", "15s", "--duration", "1s")
    assert (result.status, result.out, report["traces"][0]["ran_on"]) == (0, "done\n", True) and batches_in(report) > 0
