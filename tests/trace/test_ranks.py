"""Made-up jobs, whose collectives reach the tracer through NCCL's profiler interface."""

import json
import os
import random
import statistics
import sys

import pytest
from sim import machines

if os.environ.get("GPUPATH_SANITIZE"):
    pytest.skip("Python cannot load a sanitized NCCL", allow_module_level=True)

PROGRAM = """import ctypes, json, sys
nccl = ctypes.CDLL(sys.argv[1])
ranks = json.load(open("times.json"))
for rank, times in enumerate(ranks):
    nccl.run_timed(5, rank, len(ranks), len(times), (ctypes.c_int * len(times))(*times))"""
HEALTHY = 100
"""Microseconds for an all-gather of 16 MiB over NVLink."""


@pytest.fixture
def machine():
    return machines.nvswitch()


@pytest.fixture
def job(trace, build_dir, tmp_path):
    """Takes, for each collective, when each rank comes to it and how long it then runs, in microseconds."""

    def run(arrivals, running=lambda number: HEALTHY):
        times = [[max(row) - own + running(number) for own in row] for number, row in enumerate(arrivals)]
        (tmp_path / "times.json").write_text(json.dumps(list(zip(*times, strict=True))))
        return trace(sys.executable, "-c", PROGRAM, build_dir / "tests/trace/libnccl.so.2")[1]

    return run


def warnings(report):
    return [finding for finding in report["findings"] if finding["severity"] != "info"]


def uneven(count, ranks=8, seed=1, most=40_000):
    generator = random.Random(seed)
    return [[generator.randrange(most) for _ in range(ranks)] for _ in range(count)]


def waited(arrivals):
    return sum(max(row) - statistics.median_low(row) for row in arrivals[1:]) / 1e6


@pytest.mark.parametrize(("ranks", "count", "seed"), [(8, 600, 1), (8, 30, 2), (8, 30, 3), (2, 200, 4), (3, 200, 5)])
def test_ranks_that_take_turns_at_being_late_blame_no_link_and_no_rank(job, ranks, count, seed):
    arrivals = uneven(count, ranks, seed)
    (late,) = warnings(job(arrivals))
    assert (late["id"], late["subjects"]) == ("rank-late", []) and "take turns" in late["evidence"]
    assert late["seconds_lost"] == pytest.approx(waited(arrivals), rel=0.15)


@pytest.mark.parametrize("calls", [2, 8, 13, 21, 30])
def test_a_wait_in_one_of_a_steps_calls_is_found(job, calls):
    arrivals = [row for first in uneven(40, most=100_000) for row in (first, *[[0] * 8] * (calls - 1))]
    (late,) = warnings(job(arrivals))
    assert late["id"] == "rank-late" and late["seconds_lost"] == pytest.approx(waited(arrivals), rel=0.3)


def test_a_rank_that_is_always_behind_is_named_among_uneven_ones(job):
    arrivals = [[row[0] + 6_000, *row[1:]] for row in uneven(800)]
    found = warnings(job(arrivals))
    assert any("for rank 0 of 8" in finding["evidence"] for finding in found)
    assert sum(finding["seconds_lost"] for finding in found) == pytest.approx(waited(arrivals), rel=0.15)


def test_a_slow_link_is_told_from_waiting(job):
    assert [f["id"] for f in warnings(job([[0] * 8] * 400, lambda _: 5_000))] == ["collective-slow"]
    found = {f["id"]: f["seconds_lost"] for f in warnings(job(uneven(400), lambda _: 5_000))}
    assert found == {
        "rank-late": pytest.approx(waited(uneven(400)), rel=0.15),
        "collective-slow": pytest.approx(2, rel=0.1),
    }


def test_a_stall_of_all_ranks_and_the_jitter_of_launches_are_no_lateness(job):
    assert warnings(job([[0] * 8] * 300, lambda number: 50_000 if number % 3 == 0 else HEALTHY)) == []
    assert warnings(job(uneven(1500, most=900))) == []
