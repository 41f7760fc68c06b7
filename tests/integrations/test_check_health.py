"""check-health, which is node-problem-detector's plug-in, and the prolog and the NHC check that call it."""

import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from sim import machines, troubles


def busy():
    machine = troubles.healthy()
    for gpu in machine.gpus:
        gpu.settings.update(processes=1, load=100, used=15 << 30)
    return machine


def lent_to_a_vm():
    machine = troubles.no_driver()
    for gpu in machine.gpus:
        gpu.device.driver = "vfio-pci"
    return machine


def with_a_display_card():
    machine = machines.on_root_ports("NVIDIA L40S", 2)
    machine.add("gpu", machine.add("root")).driver = "nouveau"
    return machine


# A node, its settings, and the status and line that it gets.
NODES = {
    "8 GPUs": (machines.nvswitch, {}, 0, "PASS no fault found"),
    "4 GPUs": (troubles.healthy, {}, 0, "PASS no fault found"),
    "busy": (busy, {}, 0, "PASS no fault found"),
    "display card": (with_a_display_card, {}, 0, "PASS no fault found"),
    "no GPU": (troubles.without_gpus, {"GPUPATH": "/absent"}, 0, "SKIP no NVIDIA GPU"),
    "lent to a VM": (lent_to_a_vm, {}, 0, "SKIP no NVIDIA GPU"),
    "lost GPU": (troubles.lost_gpu, {}, 1, "FAULT gpu-missing gpu1"),
    "ignored": (troubles.lost_gpu, {"GPUPATH_OPTIONS": "--ignore gpu-missing"}, 0, "PASS"),
    "GPUs off the bus": (troubles.without_gpus, {"GPUPATH_GPUS": 4}, 1, "FAULT gpu-missing (0 of 4 found)"),
    "no driver": (troubles.no_driver, {}, 1, "FAULT gpu-missing"),
    "hung driver": (troubles.hung_driver, {"GPUPATH_SECONDS": 1}, 2, "UNKNOWN deadline-reached"),
    "no program": (troubles.healthy, {"GPUPATH": "/absent"}, 2, "UNKNOWN not checked: cannot run /absent"),
    "mute program": (troubles.healthy, {"GPUPATH": "true"}, 2, "UNKNOWN not checked (status 0)"),
    "bad option": (troubles.healthy, {"GPUPATH_OPTIONS": "--nope"}, 2, "UNKNOWN not checked (status 64): gpupath: h"),
    "bad count": (troubles.healthy, {"GPUPATH_GPUS": "four"}, 2, "UNKNOWN no number of GPUs: four"),
    "bad time": (troubles.healthy, {"GPUPATH_SECONDS": "4s"}, 2, "UNKNOWN GPUPATH_SECONDS is no number"),
    "no sysfs": (troubles.healthy, {"HWLOC_FSROOT": "/absent"}, 2, "UNKNOWN no PCI bus"),
}
# What the callers must pass on, or let pass.
SOME = ["4 GPUs", "no GPU", "lost GPU", "hung driver", "no program", "bad option"]


@pytest.mark.parametrize("node", NODES)
def test_a_node_gets_its_status_and_one_short_line(shipped, settings, run, node):
    make, more, status, line = NODES[node]
    done = run(shipped / "common/check-health", env=settings(make(), **more))
    assert (done.returncode, done.stderr) == (status, "") and done.stdout.startswith(line), done.stdout
    assert len(done.stdout) <= 80 and done.stdout.count("\n") == 1


def test_a_program_that_hangs_and_leaves_a_stuck_worker_is_not_waited_for(shipped, settings, run, script, tmp_path):
    stuck = script(f"setsid sleep 60 & echo $! > {tmp_path}/worker; exec sleep 60")
    started = time.monotonic()
    done = run(shipped / "common/check-health", env=settings(troubles.healthy(), GPUPATH=stuck, GPUPATH_SECONDS=1))
    os.kill(int((tmp_path / "worker").read_text()), signal.SIGKILL)
    assert time.monotonic() - started < 45
    assert done.returncode == 2 and "took over 6 s" in done.stdout


def test_installed_scripts_find_their_program_through_a_link(build_dir, simulate, run, tmp_path):
    prefix = tmp_path / "a prefix"
    assert run("cmake", "--install", build_dir / "integrations", "--prefix", prefix).returncode == 0
    (prefix / "bin").mkdir()
    (prefix / "bin/gpupath").symlink_to(build_dir / "gpupath")
    (tmp_path / "link").symlink_to(prefix / "share/gpupath/integrations/common/check-health")
    done = run(tmp_path / "link", env={**simulate(troubles.healthy()), "GPUPATH_SETTINGS": "/absent"})
    assert (done.returncode, done.stdout) == (0, "PASS no fault found\n")


def test_shellcheck_has_no_complaint(shipped, run):
    if not shutil.which("shellcheck"):
        pytest.skip("needs shellcheck")
    scripts = [file for file in shipped.glob("*/*") if file.suffix not in (".json", ".yaml")]
    assert all(os.access(file, os.X_OK) == file.read_text().startswith("#!") for file in scripts)
    done = run("shellcheck", "--external-sources", *scripts)
    assert done.returncode == 0, done.stdout


def test_node_problem_detector_waits_for_its_plugin_and_assumes_nothing(shipped):
    config = json.loads((shipped / "node-problem-detector/gpupath.json").read_text())
    (rule,), (condition,), plugin = config["rules"], config["conditions"], config["pluginConfig"]
    assert os.access(shipped / Path(rule["path"]).relative_to("/usr/share/gpupath/integrations"), os.X_OK)
    assert (rule["type"], rule["condition"]) == ("permanent", condition["type"])
    deadline = int(re.search(r"GPUPATH_SECONDS:-(\d+)", (shipped / "common/node.sh").read_text())[1])
    assert int(plugin["timeout"].removesuffix("s")) > deadline + 5
    # Else it would call the node healthy until the first answer.
    assert plugin["skip_initial_status"]


@pytest.mark.parametrize(
    ("gres", "reason"),
    [
        ("gpu:4", None),
        ("gpu:h100:2(S:0,1),gpu:h100b:2(S:1),shard:64", None),
        ("gpu:1g.10gb:28", None),
        ("(null)", None),
        (None, None),
        ("nic:2,gpu:h100:4(S:0),gpu:a100:4", "FAULT gpu-missing (4 of 8 found)"),
    ],
)
def test_the_prolog_expects_the_gpus_that_slurm_counts(shipped, settings, run, script, tmp_path, gres, reason):
    sinfo = script(f"echo '{gres}'; echo '{gres}'" if gres else "exit 1", "sinfo")
    scontrol = script(f'echo "$@" > {tmp_path}/drained', "scontrol")
    environment = settings(troubles.healthy(), PATH=f"{sinfo.parent}:{scontrol.parent}")
    done = run(shipped / "slurm/prolog", env=environment | {"SLURMD_NODENAME": "n1"})
    assert done.returncode == bool(reason)
    drained = [file.read_text() for file in tmp_path.glob("drained")]
    assert drained == ([f"update NodeName=n1 State=DRAIN Reason=gpupath: {reason}\n"] if reason else [])


def test_a_copy_of_the_prolog_or_of_the_nhc_check_fails(shipped, run, script, tmp_path):
    environment = {"PATH": f"{script('', 'scontrol').parent}:/usr/bin:/bin"}
    prolog = run(shutil.copy(shipped / "slurm/prolog", tmp_path), env=environment)
    assert prolog.returncode == 2 and "common is missing" in prolog.stdout
    check = run("bash", "-c", f"{LIKE_NHC} check_gpupath", shutil.copy(shipped / "nhc/gpupath.nhc", tmp_path))
    assert check.returncode == 1 and "cannot run" in check.stdout


LIKE_NHC = """set -f; dbg() { :; }; die() { eval "echo '$2'"; }; . "$0";"""


@pytest.fixture(params=["like NHC", "NHC"])
def nhc(request, shipped, run, script, tmp_path):
    """Runs a line of nhc.conf, and gives the status and the reason for which the node was taken offline."""
    (tmp_path / "scripts").mkdir()
    (check := tmp_path / "scripts/gpupath.nhc").symlink_to(shipped / "nhc/gpupath.nhc")
    source = os.environ.get("GPUPATH_NHC")
    if request.param == "NHC" and not source:
        pytest.skip("set GPUPATH_NHC to a checkout of mej/nhc")

    def alike(line, environment):
        done = run("bash", "-c", LIKE_NHC + line, check, env=environment)
        return done.returncode, done.stdout

    def real(line, environment):
        shutil.copy(f"{source}/scripts/common.nhc", tmp_path / "scripts")
        (tmp_path / "scripts/no_syslog.nhc").write_text("logger() { :; }\n")
        (tmp_path / "nhc.conf").write_text(f"* || {line}\n")
        (reason := tmp_path / "reason").touch()
        offline = script(f'echo "$2" > {reason}')
        words = ["-D", tmp_path, "-l", tmp_path / "log", "NHC_RM=slurm", f"OFFLINE_NODE={offline}", "ONLINE_NODE=:"]
        return run(f"{source}/nhc", *words, env=environment, start_new_session=True).returncode, reason.read_text()

    return real if request.param == "NHC" else alike


@pytest.mark.parametrize("node", SOME)
def test_nhc_takes_a_node_offline_unless_it_is_healthy(nhc, settings, node):
    make, more, status, line = NODES[node]
    result, reason = nhc("check_gpupath", settings(make(), **more))
    assert result == min(status, 1)
    assert reason.startswith(f"check_gpupath:  {line}") if status else not reason


def test_nhc_passes_on_the_count_and_the_options(nhc, settings):
    status, reason = nhc("check_gpupath 8 --expect-nics 8", settings(troubles.healthy()))
    assert status == 1 and "(4 of 8 found)" in reason and "nic-down" in reason


def test_a_message_stays_text_in_nhc(nhc, settings, script):
    program = script("""echo "it's \\$((1 + 1)) o'clock"; exit 70""")
    assert "its $((1 + 1)) oclock" in nhc("check_gpupath", settings(troubles.healthy(), GPUPATH=program))[1]
