"""Runs on this machine's real GPUs, which must be idle, and skips without them."""

import itertools
import json
import re
import shutil
import subprocess

import pytest


@pytest.fixture(scope="module")
def machine(gpupath):
    found = gpupath("topo", "--format", "json").report["machine"]
    if not found["gpus"] or found["simulated"]:
        pytest.skip("needs a real GPU")
    return found


@pytest.fixture(scope="module")
def several(machine):
    if len(machine["gpus"]) < 2:
        pytest.skip("needs two or more real GPUs")
    return machine


def test_gpus_are_nvidia_smis(machine):
    listing = subprocess.check_output(["nvidia-smi", "--query-gpu=index,uuid", "--format=csv,noheader"], text=True)
    assert listing.splitlines() == [f"{gpu['index']}, {gpu['uuid']}" for gpu in machine["gpus"]]


@pytest.mark.parametrize("size", [8, 64, 1000, 65536])
def test_every_kernel_delivers_its_bytes_on_one_gpu(gpupath, machine, size):
    index = machine["gpus"][0]["index"]
    report = gpupath(
        "p2p", "--gpus", f"{index},{index}", "--size", size, "--iterations", 200, "--format", "json"
    ).report
    assert report["failed_probes"] == []
    assert all(m["verified"] for m in report["measurements"])
    looped = {m["method"] for m in report["measurements"] if m["loopback"]}
    assert looped == {"ping-pong", "copy", "copy-engine", "kernel", "staged"}


def test_link_types_are_nvidia_smis(several):
    table = re.sub(r"\033\[\d*m", "", subprocess.check_output(["nvidia-smi", "topo", "-m"], text=True))
    rows = [line.split()[1:] for line in table.splitlines() if re.match(r"GPU\d+\s", line)]
    indices = [gpu["index"] for gpu in several["gpus"]]
    for pair in several["pairs"]:
        assert pair["link"] == rows[indices.index(pair["a"])][indices.index(pair["b"])]


def test_every_pair_delivers_its_bytes(gpupath, several):
    report = gpupath("p2p", "--format", "json").report
    assert report["failed_probes"] == []
    assert all(m["verified"] for m in report["measurements"])
    measured = {(m["from"], m["to"], m["method"]) for m in report["measurements"]}
    for pair in report["machine"]["pairs"]:
        methods = ["staged", *(["ping-pong", "copy", "copy-engine", "kernel"] if pair["peer_access"] else [])]
        for (a, b), method in itertools.product(itertools.permutations((pair["a"], pair["b"])), methods):
            assert (f"gpu{a}", f"gpu{b}", method) in measured


def test_a_soak_checks_every_path_and_finds_it_steady(gpupath, machine):
    indices = [str(gpu["index"]) for gpu in machine["gpus"]]
    gpus = ",".join([indices[0], *indices])
    result = gpupath("check", "--no-storage", "--gpus", gpus, "--soak", "20s", "--format", "json")
    assert result.report["failed_probes"] == []
    assert not {"rate-falling", "p2p-corrupt", "copy-corrupt"} & set(result.findings())
    soak = result.report["soak"]
    assert soak["seconds"] >= 20 and len(soak["paths"]) == (len(indices) + 1) ** 2
    assert all(len(path["rates"]) == len(soak["times"]) >= 8 and min(path["rates"]) > 0 for path in soak["paths"])


@pytest.fixture(scope="module")
def torchrun(build_dir, machine):
    """Gives the report of three processes, which share GPUs if they must."""
    if not shutil.which("torchrun"):
        pytest.skip("needs torchrun")

    def run(*arguments):
        command = ["torchrun", "--standalone", "--nproc-per-node", "3", "--no-python", build_dir / "gpupath"]
        done = subprocess.run(
            [*command, *arguments, "--format", "json"], stdout=subprocess.PIPE, timeout=300, check=False
        )
        report = json.loads(done.stdout)
        assert report["measurements"], report["findings"]
        return report

    return run


def test_processes_that_pose_as_nodes_meet_through_nccl(torchrun):
    report = torchrun("network")
    assert report["failed_probes"] == [] and report["verdict"] == "unknown"
    pairs = report["pair_tests"]["results"]
    assert len({tuple(pair["hosts"]) for pair in pairs}) == 3 and all(pair["bus_bytes_per_second"] for pair in pairs)
    (whole,) = report["measurements"]
    assert (whole["ranks"], whole["verified"], whole["loopback"]) == (3, True, True)


@pytest.mark.parametrize("what", [("allreduce", "--algorithm", "nccl"), ("collective", "all_gather")])
def test_a_launched_collective_runs_through_nccl(torchrun, what):
    report = torchrun(*what, "--size", "3M")
    (whole,) = report["measurements"]
    assert (report["failed_probes"], whole["method"], whole["ranks"], whole["verified"]) == ([], "nccl", 3, True)
