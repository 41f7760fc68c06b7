"""The acceptance job and the prolog under Debian's Slurm, on simulated nodes in network namespaces."""

import os
import shutil
import signal
import time
from contextlib import contextmanager

import pytest
from conftest import QUICK
from sim import clusters, jobs, namespaces, troubles
from sim.slurm import slurm


@pytest.fixture
def cluster(build_dir, simulate, script):
    """Starts Slurm on the machines. `gpupath` on its PATH sees the machine of the node that it runs on."""
    if not namespaces.available() or not shutil.which("slurmd"):
        pytest.skip("needs root, iproute2 and Slurm")

    @contextmanager
    def start(machines, gpus=None, settings=()):
        with namespaces.hosts(len(machines)) as hosts:
            nodes = dict(zip(hosts.nodes, machines, strict=True))
            for number, (node, machine) in enumerate(nodes.items()):
                (hosts.folder / f"{node}.env").write_text(
                    troubles.exports(simulate(troubles.numbered(machine, number)))
                )
            # As under Slurm's control groups, a step sees no GPU that it was not given.
            own = f". {hosts.folder}/$(uname -n).env; export CUDA_VISIBLE_DEVICES=$CUDA_VISIBLE_DEVICES"
            program = script(f'{own}; exec {build_dir}/gpupath "$@"', "gpupath")
            counts = {node: len(machine.gpus) for node, machine in nodes.items()} | (gpus or {})
            with slurm(hosts, counts, [*settings, "SchedulerParameters=batch_sched_delay=0"]) as started:
                started.path = f"{program.parent}:{os.environ['PATH']}"
                yield started

    return start


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return result


@pytest.fixture
def accept(shipped, tmp_path):
    """Gives the job's status, its bad hosts, and its whole output."""

    def submit(started, nodes, gpus=2, **variables):
        environment = {**os.environ, "PATH": started.path, "GPUPATH_NETWORK_OPTIONS": " ".join(jobs.SMALL), **variables}
        words = ["--parsable", f"--nodelist={nodes}", f"--chdir={tmp_path}", shipped / "slurm/accept.sbatch", *QUICK]
        job = started.run(
            "sbatch", *([f"--gpus-per-node={gpus}"] if gpus else []), *words, env=environment, check=True
        ).stdout.strip()
        state = lambda: started.run("scontrol", "show", "job", job).stdout  # noqa: E731
        wait_for(lambda: any(f"JobState={end}" in state() for end in ("COMPLETING", "COMPLETED", "FAILED")))
        output = (tmp_path / f"slurm-{job}.out").read_text()
        status = int(state().split(" ExitCode=")[1].split(":")[0])
        bad = (tmp_path / f"gpupath-{job}/bad-hosts").read_text().strip()
        return status, sorted(started.run("scontrol", "show", "hostnames", bad).stdout.split() if bad else []), output

    return submit


def test_the_job_accepts_healthy_nodes_of_any_size_and_none_that_it_did_not_check(cluster, accept):
    with cluster([jobs.node(), jobs.node(), clusters.infiniband(4)]) as started:
        for nodes, gpus, variables, status, bad, words in [
            ("n[1-2]", 2, {}, 0, [], "no pair of 2 nodes stands out"),
            ("n3", 4, {}, 0, [], "1 of 1 measured"),
            ("n[2-3]", 2, {}, 2, ["n2", "n3"], "n3 has 4 GPUs"),
            ("n1", None, {}, 2, ["n1"], "--gpus-per-node"),
            ("n[1-2]", 2, {"GPUPATH": "absent"}, 2, ["n1", "n2"], "cannot run absent"),
            ("n[1-2]", 2, {"GPUPATH_NETWORK_OPTIONS": "--nope"}, 2, ["n1", "n2"], "--nope"),
            ("n1", 2, {"GPUPATH_NODES": "n[1-2]"}, 1, ["n2"], "node-missing"),
        ]:
            result = accept(started, nodes, gpus, **variables)
            assert result[:2] == (status, bad) and words in result[2], result[2]


def test_the_job_lists_a_broken_a_silent_and_a_slow_node(cluster, accept):
    machines = [jobs.node() for _ in range(5)] + [jobs.node((jobs.RATE / 2, jobs.RATE / 2))]
    machines[1].gpus[1].device.width = 4
    with cluster(machines, settings=["MessageTimeout=5"]) as started:
        started.hosts.signal("n4", signal.SIGSTOP)
        status, bad, output = accept(started, "n[1-6]", GPUPATH_SECONDS="120")
    assert (status, bad) == (1, ["n2", "n4", "n6"]), output
    for finding in ("pcie-link-degraded", "node-missing", "node-outlier"):
        assert finding in output


def test_the_prolog_drains_with_its_reason_and_only_where_it_must(cluster, shipped, build_dir, script, tmp_path):
    nodes = {
        "n1": (troubles.healthy(8), None),
        "n2": (troubles.healthy(4), None),
        "n3": (troubles.without_gpus(), None),
        "n4": (troubles.lost_gpu(), "FAULT gpu-missing gpu1"),
        "n5": (troubles.hung_driver(), "UNKNOWN deadline-reached"),
        "n6": (troubles.healthy(), "UNKNOWN not checked: cannot run /absent"),
        "n7": (troubles.without_gpus(), "FAULT gpu-missing (0 of 4 found)"),
    }
    prolog = script(f"GPUPATH_SETTINGS={tmp_path}/$SLURMD_NODENAME exec {shipped}/slurm/prolog")
    with cluster([machine for machine, _ in nodes.values()], {"n7": 4}, [f"Prolog={prolog}"]) as started:
        for node in nodes:
            more = {"n5": "GPUPATH_SECONDS=1", "n6": "GPUPATH=/absent"}.get(node, "")
            (tmp_path / node).write_text(f". {started.hosts.folder}/{node}.env; GPUPATH={build_dir}/gpupath; {more}\n")
            started.run("sbatch", "-w", node, "-J", node, f"--chdir={tmp_path}", f"--wrap=touch {node}.ran", check=True)

        refused = {node: f"gpupath: {reason}" for node, (_, reason) in nodes.items() if reason}
        held = [f"{node} PENDING 0" for node in refused]
        wait_for(lambda: sorted(started.run("squeue", "-h", "-o", "%j %T %Q").stdout.splitlines()) == held)
        drained = started.run("sinfo", "-h", "-N", "--states=drain", "-o", "%N=%E").stdout.splitlines()
    assert dict(line.split("=") for line in drained) == refused
    assert sorted(file.stem for file in tmp_path.glob("*.ran")) == ["n1", "n2", "n3"]
