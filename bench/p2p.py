"""Holds `gpupath p2p`, `topo` and `check` to their targets on one GPU, beside nvbandwidth in the same run.

usage: python3 bench/p2p.py build/gpupath --nvbandwidth PATH
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from typing import Any

RUNS = 5
NVBANDWIDTH_TESTS = {
    ("host", "gpu0"): "host_to_device_memcpy_ce",
    ("gpu0", "host"): "device_to_host_memcpy_ce",
    ("gpu0", "gpu0"): "device_local_copy",
}


def timed_json(*command: str, must_pass: bool = True) -> tuple[Any, float]:
    start = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, check=must_pass).stdout
    return json.loads(output), time.perf_counter() - start


def matching(report: Any, method: str, ends: tuple[str, str]) -> list[Any]:
    return [
        m
        for m in report["measurements"]
        if m["method"] == method and (m["from"], m["to"]) == ends and not m.get("bidirectional")
    ]


def latency(report: Any, method: str, ends: tuple[str, str], figure: str = "median") -> float:
    return float(min(m["seconds"][figure] for m in matching(report, method, ends))) * 1e6


def rate(report: Any, method: str, ends: tuple[str, str]) -> float:
    return float(max(m["bytes_per_second"] for m in matching(report, method, ends))) / 1e9


def peer_rates(program: str) -> dict[str, float]:
    report, _ = timed_json(program, "--json", "-t", *NVBANDWIDTH_TESTS.values())
    return {test["name"]: float(test["bandwidth_matrix"][0][0]) for test in report["nvbandwidth"]["testcases"]}


def peak_gpu_mebibytes(*command: str) -> int:
    """The CUDA context included."""
    query = ["nvidia-smi", "-i", "0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    before = int(subprocess.check_output(query))
    with subprocess.Popen([*query, "-lms", "10"], stdout=subprocess.PIPE) as watcher:
        timed_json(*command)
        watcher.terminate()
        return max(int(word) for word in watcher.communicate()[0].split()) - before


class Table:
    def __init__(self) -> None:
        self.missed = 0

    def row(self, what: str, value: float, unit: str, target: float, *, at_least: bool = False, note: str = "") -> None:
        met = value >= target if at_least else value <= target
        self.missed += not met
        bound = f"{'>=' if at_least else '<='} {target:g}"
        print(f"{what:44} {value:9.3f} {unit:4} {bound:9} {'met' if met else 'MISSED':7} {note}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpupath")
    parser.add_argument("--nvbandwidth", help="the peer's program; without it, bandwidth is not compared")
    parser.add_argument("--checks", type=int, default=100, help="how many whole checks to run in a row")
    arguments = parser.parse_args()

    p2p = (arguments.gpupath, "p2p", "--gpus", "0", "--format", "json")
    reports, seconds, peer_runs = [], [], []
    # The two take turns, since a host's memory and links are shared and drift.
    for _ in range(RUNS):
        report, elapsed = timed_json(*p2p)
        reports.append(report)
        seconds.append(elapsed)
        if arguments.nvbandwidth:
            peer_runs.append(peer_rates(arguments.nvbandwidth))
    machine = reports[0]["machine"]
    print(f"{machine['gpus'][0]['name']}, driver {machine['driver']}, medians of {RUNS} runs")

    table = Table()
    for ends, target in ((("gpu0", "gpu0"), 0.7), (("gpu0", "host"), 3.2), (("host", "gpu0"), 3.2)):
        medians = [latency(report, "ping-pong", ends) for report in reports]
        copy = statistics.median(latency(report, "copy", ends, "min") for report in reports)
        name = "ping-pong {} -> {}".format(*ends)
        table.row(name, statistics.median(medians), "us", target, note=f"copy method {copy:.1f} us")
        table.row(f"{name}, spread", (max(medians) / min(medians) - 1) * 100, "%", 5)
    if arguments.nvbandwidth:
        peer = {test: statistics.median(run[test] for run in peer_runs) for test in peer_runs[0]}
        for ends, test in NVBANDWIDTH_TESTS.items():
            ours = {m: statistics.median(rate(r, m, ends) for r in reports) for m in ("copy-engine", "kernel")}
            note = f"{ours['copy-engine']:.1f} (kernel {ours['kernel']:.1f}) against {peer[test]:.1f} GB/s"
            name = "bandwidth {} -> {} over nvbandwidth".format(*ends)
            table.row(name, ours["copy-engine"] / peer[test], "", 0.98, at_least=True, note=note)
    # A small copy can end in the CPU's cache, which must not pass for a slow link.
    sizes = ("256K", "1M", "2M", "8M")
    small = [timed_json(*p2p, "--iterations", "10", "--transfer-size", size, must_pass=False)[0] for size in sizes]
    table.row("small transfers that raise a finding", sum(run["verdict"] != "pass" for run in small), "", 0)
    table.row("p2p, whole command", statistics.median(seconds), "s", 3)
    topo = statistics.median(timed_json(arguments.gpupath, "topo", "--format", "json")[1] for _ in range(RUNS))
    table.row("topo, whole command", topo, "s", 1)
    table.row("peak GPU memory", peak_gpu_mebibytes(*p2p), "MiB", 1024)
    check = (arguments.gpupath, "check", "--format", "json")
    if checks := [timed_json(*check, must_pass=False) for _ in range(arguments.checks)]:
        times = [elapsed for _, elapsed in checks]
        median = f"median {statistics.median(times):.1f} s"
        table.row(f"slowest of {len(checks)} checks", max(times), "s", 5, note=median)
        failed = sum(report["verdict"] not in ("pass", "warn") for report, _ in checks)
        table.row("checks that end in fault or unknown", failed, "", 0)
    return 1 if table.missed else 0


if __name__ == "__main__":
    sys.exit(main())
