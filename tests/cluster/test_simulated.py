"""`gpupath network` through the simulated NCCL."""

import json
import signal
import subprocess
import time

import pytest
from sim import clusters
from sim.jobs import RATE, SMALL, node, nodes


def blamed(result):
    return {f["id"]: f["subjects"] for f in result.report["findings"] if f["severity"] != "info"}


@pytest.mark.parametrize("each", [1, 2])
def test_a_healthy_cluster_passes_card_by_card(network, each):
    result = network(nodes(4), each=each)
    assert (result.status, result.report["verdict"], blamed(result)) == (0, "pass", {})
    tests = result.report["pair_tests"]
    assert (tests["rounds"], len(tests["results"])) == (3, 3 * 2 * 2)
    assert [rail["cards"] for rail in tests["tested_nodes"][3]["rails"]] == [["mlx5_0"], ["mlx5_1"]]
    (whole,) = result.report["measurements"]
    assert (whole["ranks"], whole["nodes"], whole["verified"]) == (8, 4, True) and whole["expected"]


def test_all_pairs_meet(network):
    results = network(nodes(5), "--all-pairs", "--gpus", "0").report["pair_tests"]["results"]
    assert len({tuple(pair["hosts"]) for pair in results}) == len(results) == 10


@pytest.mark.parametrize(
    ("odd", "answer"),
    [
        (node((RATE / 2, RATE / 2)), {"node-outlier": ["n2"]}),
        (node((RATE, RATE * 0.8)), {"nic-degraded": ["n2", "mlx5_1"]}),
        (node((RATE / 3, RATE / 3), partner=3), {"pair-slow": ["n2", "n3"]}),
        (node(fault="corrupt"), {"node-outlier": ["n2"]}),
        (node(fault="crash"), {"node-outlier": ["n2"]}),
        (node(fault="hang"), {"node-outlier": ["n2"]}),
    ],
    ids=["slow node", "slow card", "slow pair", "wrong bytes", "crash", "hang"],
)
def test_a_planted_fault_is_named_alone(network, odd, answer):
    result = network(nodes(5, n2=odd), "--timeout", "3s")
    assert (result.status, blamed(result)) == (1, answer)
    assert result.report["measurements"][0]["verified"]


def test_the_nodes_own_health_gives_the_cause(network):
    slow = node((RATE, RATE / 4))
    clusters.cards(slow)[1].width = 4
    result = network(nodes(4, n1=slow))
    assert blamed(result) == {"nic-degraded": ["n1", "mlx5_1"]}
    assert "×4" in result.findings()["nic-degraded"]["evidence"]


def test_a_port_that_is_down_is_named_and_the_other_rail_is_tested(network):
    broken = node()
    clusters.cards(broken)[0].port.go_down("Disabled")
    result = network(nodes(4, n3=broken))
    assert (result.status, blamed(result)) == (1, {"node-outlier": ["n3"]})
    assert {pair["rail"] for pair in result.report["pair_tests"]["results"] if "n3" in pair["hosts"]} == {1}


@pytest.mark.parametrize(
    ("transport", "finding"),
    [("IB/0/GDRDMA", "allreduce-slow"), ("Socket/0", "nccl-socket-fallback"), ("IB/0", "nccl-no-gdr")],
)
def test_nodes_that_are_slow_alike_are_held_against_their_cards(network, transport, finding):
    cluster = [node((RATE / 4, RATE / 4)) for _ in range(3)]
    for machine in cluster:
        machine.settings["transport"] = transport
    result = network(cluster)
    assert result.status == 1 and list(blamed(result)) == [finding]


def test_a_node_that_never_joins_is_named(network):
    result = network(nodes(4), "--timeout", "2s", absent=[2])
    assert (result.status, blamed(result)) == (1, {"node-missing": ["n2"]})
    assert result.report["measurements"][0]["nodes"] == 3


def test_a_leader_that_wakes_after_its_deputy_took_over_writes_no_second_report(srun):
    job = srun(nodes(4), "network", *SMALL, "--all-pairs", "--timeout", "3s", "--format", "json")
    leader, *others = job.processes.values()
    # A process starts its first worker for the order that also names the deputy. Other children come earlier.
    find_worker = ["pgrep", "-f", " --internal-worker$", "-P"]
    for process in others:
        while process.poll() is None and subprocess.call([*find_worker, str(process.pid)]) != 0:
            time.sleep(0.01)
    leader.send_signal(signal.SIGSTOP)
    others[-1].wait(timeout=200)
    # As a launcher ends what is left of a job.
    leader.terminate()
    leader.send_signal(signal.SIGCONT)
    result = job.result()
    assert (result.status, blamed(result)) == (1, {"node-missing": ["n0"]})
    assert "so another took over" in result.err


def test_a_busy_node_is_no_pass(network):
    busy = node()
    for gpu in busy.gpus:
        gpu.settings["processes"] = 1
    result = network(nodes(4, n1=busy))
    assert result.status == 2 and result.findings()["node-unmeasured"]["subjects"] == ["n1"]


def test_a_saved_report_gives_hosts_a_page_and_no_names(network, gpupath, tmp_path):
    cluster = nodes(5, n1=node((RATE / 2, RATE / 2)), n3=node((RATE, RATE / 2)))
    assert network(cluster, form="hosts").out == "n[1,3]\n"
    saved = tmp_path / "network.json"
    saved.write_text(network(cluster).out)
    assert json.loads(gpupath("explain", saved, "--format", "json").out) == json.loads(saved.read_text())
    assert "Pairs of nodes" in gpupath("explain", saved, "--format", "html").out
    assert '"n1"' not in gpupath("explain", saved, "--format", "json", "--anonymize").out


@pytest.mark.parametrize("words", [("allreduce", "--algorithm", "nccl"), ("collective", "alltoall")])
def test_nccl_runs_across_nodes_without_mpi(srun, words):
    (m,) = srun(nodes(2), *words, "--size", "64K", "--format", "json", each=2).result().report["measurements"]
    assert (m["ranks"], m["nodes"], m["verified"], m["loopback"]) == (4, 2, True, False)


def test_a_job_that_runs_far_below_its_cards_is_a_fault(srun):
    result = srun(
        nodes(2), "allreduce", "--algorithm", "nccl", "--size", "16M:32M", "--format", "json", each=2
    ).result()
    assert (result.status, list(blamed(result))) == (1, ["allreduce-slow"])
