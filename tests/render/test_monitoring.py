"""Prometheus, one line, --anonymize and completion."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from sim import fleets, machines

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def promtool():
    program = shutil.which("promtool", path=f"{os.environ['PATH']}:{ROOT}/.deps/prometheus/usr/bin")
    if not program:
        pytest.skip("needs promtool")

    def complaints(metrics):
        done = subprocess.run([program, "check", "metrics"], input=metrics, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return complaints


def test_metrics_carry_the_verdict_and_each_series_once(render, faulty):
    lines = render(faulty, "prometheus").out.splitlines()
    series = [line.rpartition(" ")[0] for line in lines if not line.startswith("#")]
    assert len(series) == len(set(series))
    assert 'gpupath_verdict{verdict="fault"} 1' in lines
    assert 'gpupath_pcie_lanes{gpu="gpu2"} 4' in lines
    assert 'gpupath_finding{id="p2p-corrupt",severity="fault",subject="gpu4"} 1' in lines
    assert not any(
        s.startswith('gpupath_bandwidth_bytes_per_second{from="gpu4",to="gpu6",method="copy') for s in series
    )


def test_promtool_accepts_nodes_fleets_and_odd_names(promtool, gpupath, render, faulty, hostile, tmp_path):
    fleets.write_fleet(tmp_path, hostile, 3, lambda chance: 1, {"node0001": ("gpu0", "gpu1")})
    assert promtool(gpupath("compare", tmp_path, "--format", "prometheus").out) == (0, "")
    for report in (faulty, hostile, *(json.loads(path.read_text()) for path in ROOT.glob("examples/reports/*.json"))):
        assert promtool(render(report, "prometheus").out) == (0, "")


def series_of(metrics):
    return {line.rpartition(" ")[0] for line in metrics.splitlines() if not line.startswith("#")}


def test_a_command_label_keeps_two_files_apart_and_is_no_default(on):
    def both(*options):
        runs = (on(machines.one_gpu(), command, *options, form="prometheus") for command in ("topo", "check"))
        return [series_of(run.out) for run in runs]

    topo, check = both()
    assert "gpupath_gpus" in topo & check and not any("command=" in series for series in topo | check)
    labelled_topo, labelled_check = both("--label-command")
    assert not labelled_topo & labelled_check and len(labelled_check) == len(check)
    assert all(series.endswith('command="check"}') for series in labelled_check)


def test_only_the_figures_of_pairs_can_be_left_out(render, faulty):
    whole, brief = (series_of(render(faulty, "prometheus", *option).out) for option in ([], ["--no-pair-series"]))
    assert whole - brief == {
        series for series in whole if re.match(r"gpupath_(expected_)?(latency|bandwidth)_", series)
    }
    assert brief < whole and len(brief) < len(whole) / 20
    slow = sum(path["status"] == "fault" for path in faulty["analysis"]["paths"])
    assert (
        slow > 0 and f'gpupath_paths{{status="fault"}} {slow}\n' in render(faulty, "prometheus", "--no-pair-series").out
    )


def test_one_line_counts_gpus_that_have_no_name(on):
    assert on(machines.geforce(), "health", "--expect-gpus", 3, form="line").out == "FAULT gpu-missing (2 of 3 found)\n"


@pytest.mark.parametrize("command", ["check", "health", "topo"])
def test_a_node_takes_the_name_that_it_is_given(on, command):
    assert on(machines.one_gpu(), command, "--node-name", "a-1.b").report["machine"]["hostname"] == "a-1.b"
    refused = on(machines.one_gpu(), command, "--node-name", "")
    assert refused.status == 64 and "--node-name" in refused.err


def test_a_saved_comparison_gives_its_hosts_and_a_nodes_report_is_refused(gpupath, render, faulty, tmp_path):
    saved = gpupath("compare", tmp_path, "--expect-nodes", "a[1-2]", "--format", "json").report
    assert render(saved, "hosts").out == "a[1-2]\n"
    refused = render(faulty, "hosts")
    assert (refused.status, refused.out) == (64, "") and "compare" in refused.err


def test_one_line_fits_80_characters(gpupath, simulate, render, faulty, hostile):
    assert render(faulty, "line").out.startswith("FAULT p2p-corrupt gpu4,gpu6; pcie-link-degraded gpu2")
    healthy = gpupath("topo", "--format", "line", env=simulate(machines.one_gpu())).out
    assert healthy == "PASS no fault found\n"
    for report in (faulty, hostile, fleets.rack_report(faulty, 72)):
        line = render(report, "line").out
        assert line.isascii() and len(line) <= 80 and line[:-1].isprintable()


@pytest.mark.parametrize("form", ["text", "json", "html", "prometheus", "line"])
def test_anonymize_leaves_no_host_uuid_or_path(gpupath, faulty, tmp_path, form):
    folder = tmp_path / "secret folder"
    folder.mkdir()
    report = fleets.node_report(faulty, "secret-7.example", lambda m: 1)
    read = {
        "kind": "read",
        "from": "/mnt/secret/my secret.bin",
        "to": "gpu0",
        "method": "direct",
        "bytes_per_second": 1e9,
    }
    report["measurements"].append({**read, "reason": "no udev record for /dev/mapper/secret-data"})
    report["storage"] = {"volume": {"path": "secret", "device": "secret:/export", "mount_options": "rw,addr=10.9.8.7"}}
    for number in range(3):
        (folder / f"secret{number}.json").write_text(json.dumps(report))
    (folder / "secret-broken.json").write_text("{")
    for command in (("explain", folder / "secret0.json"), ("compare", folder)):
        result = gpupath(*command, "--format", form, "--verbose", "--anonymize")
        assert result.status == 1
        for secret in ("secret", "c0ffee", "10.9.8.7", str(tmp_path)):
            assert secret not in result.out


def test_anonymize_covers_other_tools_output(gpupath, tmp_path):
    log = tmp_path / "secret.log"
    log.write_text(
        "secret-3:71:71 [0] NCCL INFO NCCL_COMM_ID set by environment to secret.example:4000\n"
        "secret-3:71:71 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[0] [send] via NET/Socket/0\n"
        "secret-3:71:71 [0] misc/socket.cc:49 NCCL WARN connect to 10.9.8.7<4000> failed\n"
    )
    assert "10.9.8.7" in gpupath("explain", log, "--format", "json").out
    anonymous = gpupath("explain", log, "--format", "json", "--anonymize").out
    assert "secret" not in anonymous and "10.9.8.7" not in anonymous


def test_anonymize_changes_no_advice_and_no_verdict(gpupath):
    for path in sorted((ROOT / "tests/import/fixtures").glob("*.[jltx]*")):
        plain, anonymous = (
            gpupath("explain", path.name, "--format", "json", *option, cwd=path.parent).report
            for option in ([], ["--anonymize"])
        )
        advice = [[(f["id"], f["cost"], f["fix"]) for f in report["findings"]] for report in (plain, anonymous)]
        assert advice[0] == advice[1], path
        again = gpupath("explain", "-", "--format", "json", stdin=json.dumps(anonymous)).report
        assert [f["id"] for f in again["findings"]] == [f["id"] for f in plain["findings"]], path


def test_an_anonymous_report_is_judged_the_same(render, faulty):
    anonymous = render(faulty, "json", "--anonymize").report
    assert anonymous["machine"]["hostname"] is None
    assert render(anonymous, "json").findings("fault") == render(faulty, "json").findings("fault")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ex", "explain"), ("p2p --it", "--iterations"), ("check --format h", "html"), ("--expect-g", "--expect-gpus")],
)
def test_bash_completes(gpupath, typed, offered):
    ask = f'COMP_WORDS=(gpupath {typed}); COMP_CWORD={len(typed.split())}; _gpupath; echo "${{COMPREPLY[*]}}"'
    assert (
        subprocess.check_output(["bash", "-c", gpupath("completion", "bash").out + ask], text=True).strip() == offered
    )


@pytest.mark.parametrize(
    ("shell", "before", "after", "offered"),
    [
        ("fish", "", "complete -C 'gpupath p2p --method p'", "ping-pong"),
        ("zsh", "autoload -U compinit; compinit -u -D\n", "echo $_comps[gpupath]", "_gpupath"),
    ],
)
def test_other_shells_take_their_scripts(gpupath, tmp_path, shell, before, after, offered):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    script = before + gpupath("completion", shell).out + after
    assert offered in subprocess.check_output(
        [shell, "-c", script], text=True, env={**os.environ, "HOME": str(tmp_path)}
    )
