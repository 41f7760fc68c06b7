"""The manifests against Kubernetes' schema, and the commands of their pods on simulated nodes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import QUICK
from sim import troubles

yaml = pytest.importorskip("yaml")
kubernetes_validate = pytest.importorskip("kubernetes_validate")


def validate(manifest):
    for version in ("1.28", "1.37"):
        assert kubernetes_validate.validate(manifest, version, strict=True) == version


@pytest.fixture
def accept(shipped, build_dir, settings, script, run, tmp_path):
    """Takes each node's machine, or None where no pod starts, and its allocatable GPUs, capacity and label."""

    def start(nodes, *more, **variables):
        described = {
            name: {"facts": facts, "environment": machine and settings(troubles.numbered(machine, number))}
            for number, (name, (machine, facts)) in enumerate(nodes.items())
        }
        (tmp_path / "nodes.json").write_text(json.dumps(described))
        kubectl = script(f'exec {sys.executable} {Path(__file__).parent}/kubectl.py "$@"', "kubectl")
        environment = {"PATH": f"{kubectl.parent}:{build_dir}:/usr/bin:/bin", "CLUSTER": str(tmp_path), **variables}
        done = run(shipped / "kubernetes/accept", *nodes, *more, "--", *QUICK, env=environment, cwd=tmp_path)
        done.bad = [file.read_text().strip() for file in tmp_path.glob("gpupath-*/bad-hosts")]
        done.jobs = {file.stem: json.loads(file.read_text()) for file in tmp_path.glob("*.job")}
        return done

    return start


def test_healthy_nodes_of_any_size_are_accepted(accept):
    nodes = {
        "10.0.0.1": (troubles.healthy(2), "2,2,"),
        "shared": (troubles.healthy(2), "8,8,2"),
        "true": (troubles.healthy(4), "4,4,4"),
        "cpu": (troubles.without_gpus(), ",,"),
    }
    done = accept(nodes, "node/cpu", GPUPATH_RUNTIME_CLASS="nvidia")
    assert (done.returncode, done.bad) == (0, [""]), done.stdout + done.stderr
    assert "3 of 3 measured" in done.stdout and "SKIP cpu" in done.stdout
    classes = {node: job["spec"]["template"]["spec"]["runtimeClassName"] for node, job in done.jobs.items()}
    assert classes == {"10.0.0.1": "nvidia", "shared": "nvidia", "true": "nvidia", "cpu": None}
    for job in done.jobs.values():
        validate(job)


def test_no_node_passes_unseen(accept):
    nodes = {
        "good": (troubles.healthy(2), "2,2,2"),
        "lost": (troubles.lost_gpu(2), "1,2,"),
        "no-driver": (troubles.no_driver(), ",,"),
        "pending": (None, "2,2,2"),
        "pending-cpu": (None, ",,"),
    }
    done = accept(nodes, "typo", GPUPATH_WAIT_SECONDS="1")
    assert (done.returncode, done.bad) == (1, ["lost,no-driver,pending,pending-cpu,typo"]), done.stdout + done.stderr
    assert (
        done.jobs["lost"]["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "1"
    )


@pytest.mark.parametrize(
    ("names", "variables", "status"),
    [([], {}, 64), (['a"]'], {}, 64), (["a"], {"GPUPATH_SECONDS": "5m"}, 64), (["a"], {"GPUPATH": "absent"}, 2)],
)
def test_bad_input_makes_no_job(accept, names, variables, status):
    done = accept({}, *names, **variables)
    assert (done.returncode, done.jobs) == (status, {}) and "accept: " in done.stderr


def test_the_daemonsets_are_valid_and_their_command_writes_metrics(shipped, settings, tmp_path):
    daemonsets = yaml.safe_load((shipped / "kubernetes/daemonset.yaml").read_text())["items"]
    for daemonset in daemonsets:
        validate(daemonset)
    with pytest.raises(kubernetes_validate.ValidationError):
        validate({**daemonsets[0], "spec": {**daemonsets[0]["spec"], "misspelt": 1}})

    (container,) = daemonsets[0]["spec"]["template"]["spec"]["containers"]
    command = [word.replace("/usr/share/gpupath/integrations", str(shipped)) for word in container["command"]]
    command[-1] = command[-1].replace(f" {container['volumeMounts'][0]['mountPath']} ", f" {tmp_path} ")
    machine = troubles.healthy()
    vars(machine.software).update(container=True, verbs=False, shm_kilobytes=65536, memlock=(65536, 65536))
    pod = subprocess.Popen(command, env={"PATH": "/usr/bin:/bin", **settings(machine)}, start_new_session=True)
    try:
        deadline = time.monotonic() + 60
        while not (tmp_path / "gpupath-health.prom").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
    finally:
        os.killpg(pod.pid, signal.SIGKILL)
        pod.wait()
    assert 'gpupath_verdict{verdict="pass",command="health"} 1' in (tmp_path / "gpupath-health.prom").read_text()
