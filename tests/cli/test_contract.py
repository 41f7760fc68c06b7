"""Options, exit codes, files and signals."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import jsonschema
import pytest
from sim import machines
from sim.hardware import Machine

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize(
    "arguments",
    [
        ["frobnicate"],
        ["--frobnicate"],
        ["p2p", "--size", "0"],
        ["p2p", "--size", "-4"],
        ["p2p", "--size", "2G"],
        ["p2p", "--size", "big"],
        ["p2p", "--iterations", "0"],
        ["p2p", "--method", "guess"],
        ["p2p", "--gpus", "7"],
        ["p2p", "--gpus", "0,,1"],
        ["p2p", "--gpus", "a\nb"],
        ["p2p", "--gpus", "GPU-ffff"],
        ["p2p", "--gpus", "GPU-0"],
        ["p2p", "--gpus"],
        ["topo", "--gpus", "2"],
        ["topo", "--format", "yaml"],
        ["topo", "extra"],
        ["check", "--expect-gpus", "many"],
    ],
)
def test_bad_usage_is_one_line_and_64(gpupath, simulate, arguments):
    result = gpupath(*arguments, env=simulate(machines.geforce()))
    assert (result.status, result.out, result.err.count("\n")) == (64, "", 1)


def test_a_slip_is_answered_with_the_next_step(gpupath):
    assert "check, collective, compare" in gpupath("chek").err
    assert "gpupath explain FILE" in gpupath(ROOT / "README.md").err
    assert "'--gpu 0'" in gpupath("--gpu", "0").err
    assert gpupath("version").out == gpupath("--version").out


def test_the_version_names_the_commit(gpupath):
    found = re.fullmatch(r"gpupath [0-9.]+ \(commit ([0-9a-f]{7,}|unknown)(-dirty)?\)\n", gpupath("--version").out)
    if (ROOT / ".git").exists():
        subprocess.run(["git", "-C", ROOT, "cat-file", "-e", found[1] + "^{commit}"], check=True)
    assert found


def test_the_manual_page_is_sound_and_has_all_the_help(gpupath):
    if not shutil.which("groff"):
        pytest.skip("needs groff")
    groff = ["groff", "-k", "-man", "-ww", "-Tutf8", "-rLL=400n", "-P-cbou"]
    page = subprocess.run(groff, input=gpupath("man").out, capture_output=True, text=True, check=True)
    assert page.stderr == ""
    commands = re.findall(r"^  (\w+) ", gpupath("--help").out, re.MULTILINE)
    assert len(commands) > 10
    for command in commands:
        section = re.search(rf"^ {{3}}gpupath {command}\b.*?(?=^ {{0,3}}\S)", page.stdout, re.MULTILINE | re.DOTALL)[0]
        options, _, examples = gpupath(command, "--help").out.partition("Examples:")
        for words in [*re.findall(r"--[a-z-]+", options), *map(str.strip, examples.splitlines())]:
            assert words in section or words == "--help"


@pytest.mark.parametrize("error", [200, 209, 222])
def test_kernels_that_cannot_load_say_why_and_blame_no_hardware(on, error):
    machine = machines.one_gpu()
    machine.settings["module_error"] = error
    result = on(machine, "check")
    finding = result.findings()["probe-failed"]
    assert (result.status, finding["severity"], result.findings("fault")) == (2, "unknown", {})
    assert re.search(r"built by CUDA \d+\.\d for sm_\d+.*driver is for CUDA 13.0, .* sm_90", finding["evidence"])
    assert "wheel" in finding["fix"]


def test_gpus_are_nvidia_smis_and_must_be_visible_to_cuda(on):
    machine = machines.cuda_order_differs()
    only_first_ordinal = {"CUDA_VISIBLE_DEVICES": "0"}
    assert on(machine, "p2p", env=only_first_ordinal).report["run"]["gpus"] == [1]
    assert on(machine, "p2p", "--gpus", machine.uuid(3)[:8]).report["run"]["gpus"] == [3]
    hidden = on(machine, "p2p", "--gpus", "0", env=only_first_ordinal)
    assert hidden.status == 64
    assert "CUDA_VISIBLE_DEVICES" in hidden.err
    assert on(machine, "p2p", env={"CUDA_VISIBLE_DEVICES": ""}).status == 2


def test_without_a_gpu_the_host_is_measured_and_the_status_is_2(on):
    machine = Machine()
    machine.root_bus()
    machine.add("nic")
    result = on(machine, "check")
    assert (result.status, result.report["verdict"]) == (2, "unknown")
    assert "gpu-missing" in result.findings("unknown")
    assert any(m["method"] == "memcpy" and m["verified"] for m in result.report["measurements"])


def test_a_saved_report_is_judged_again(on, gpupath, tmp_path):
    machine = machines.one_gpu()
    machine.gpus[0].device.width = 4
    saved = tmp_path / "report.json"
    assert on(machine, "check", "--output", saved).out == ""
    again = gpupath("explain", saved, "--format", "json")
    assert (again.status, again.report) == (1, json.loads(saved.read_text()))

    edited = again.report
    edited["machine"]["gpus"][0]["pcie"]["width"] = 16
    saved.write_text(json.dumps(edited))
    assert set(gpupath("explain", saved, "--format", "json").findings("fault")) == {"bandwidth-low"}


def test_a_whole_number_may_be_written_with_a_point(on, gpupath):
    saved = on(machines.geforce(), "p2p")
    report = json.loads(saved.out, parse_int=float)
    assert gpupath("explain", "-", "--format", "json", stdin=json.dumps(report)).report == saved.report
    for wrong in (64.5, -64.0, 1e300):
        report["measurements"][0]["bytes"] = wrong
        assert "/measurements/0/bytes should be a whole" in gpupath("explain", "-", stdin=json.dumps(report)).err


def test_a_file_name_in_brackets_is_a_file_name(on, gpupath, tmp_path):
    (tmp_path / "[a,b]").write_text(on(machines.one_gpu(), "topo").out)
    assert gpupath("explain", "[a,b]", cwd=tmp_path).status == 0


def nulls(value, pointer=""):
    if value is None:
        yield pointer
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from nulls(item, f"{pointer}/{key}")


def test_a_report_fits_the_schema_and_explains_each_null(on, gpupath):
    machine = machines.flat_vm(2)
    machine.ways[0, 1] = {"fault": "corrupt"}
    report = on(machine, "check").report
    jsonschema.validate(report, gpupath("schema").report)
    assert sorted(nulls(report)) == sorted(entry["pointer"] for entry in report["unknowns"])


def leaves(value, pointer=""):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{pointer}/{key}")
    else:
        yield pointer, value


@pytest.mark.parametrize("saved", sorted(ROOT.glob("examples/reports/*.json")), ids=lambda path: path.name)
def test_released_reports_open_whole(gpupath, saved):
    before = json.loads(saved.read_text())
    after = gpupath("explain", saved, "--format", "json").report
    jsonschema.validate(before, gpupath("schema").report)
    for key in before.keys() - {"verdict", "findings", "analysis", "unknowns"}:
        facts = {leaf for leaf in leaves(before[key]) if "/expected" not in leaf[0]}
        assert facts <= set(leaves(after[key]))


def test_output_is_whole_or_absent(on, tmp_path):
    assert on(machines.one_gpu(), "topo", "--output", tmp_path / "%h.json").status == 0
    assert [path.name for path in tmp_path.iterdir()] == [f"{os.uname().nodename}.json"]
    for bad in (tmp_path, tmp_path / "absent" / "report.json", "/dev/full"):
        result = on(machines.one_gpu(), "topo", "--output", bad)
        assert result.status == 74
        assert str(bad) in result.err


def test_every_command_has_help_with_an_example(gpupath):
    listing = gpupath("--help").out.split("Commands:\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in listing.splitlines()]
    assert {"check", "topo", "p2p", "explain"} <= set(names)
    for name in names:
        assert f"gpupath {name}" in gpupath(name, "--help").out.split("Examples:")[1]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def children_of(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(stat.parent.name)
        except OSError:
            continue
    return found


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interruption_leaves_no_process_and_no_file(build_dir, simulate, tmp_path, number):
    machine = machines.one_gpu()
    machine.gpus[0].settings["local"] = {"rate": 1e9, "fault": "hang"}
    command = [build_dir / "gpupath", "p2p", "--transfer-size", "64K", "--output", tmp_path / "report.txt"]
    with subprocess.Popen(
        command,
        env={**os.environ, **simulate(machine)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        (worker,) = wait_until(lambda: children_of(parent.pid))
        wait_until(lambda: "libcuda" in Path(f"/proc/{worker}/maps").read_text())
        assert "libcuda" not in Path(f"/proc/{parent.pid}/maps").read_text()
        parent.send_signal(number)
        assert parent.wait(30) == -number
    if number == signal.SIGKILL:
        wait_until(lambda: not is_running(worker))
    assert not is_running(worker)
    assert not list(tmp_path.iterdir())
