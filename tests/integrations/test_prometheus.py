"""The alerts and the dashboard's queries under promtool, on the metrics that simulated nodes really give."""

import json
import os
import re
import shutil

import pytest
from sim import troubles

yaml = pytest.importorskip("yaml")
MINUTES = 45


@pytest.fixture(scope="module")
def promtool(shipped, run, tmp_path_factory):
    """Runs one test of the rules."""
    program = shutil.which("promtool", path=f"{os.environ['PATH']}:{shipped.parent}/.deps/prometheus/usr/bin")
    if not program:
        pytest.skip("needs promtool")

    def check(series, expected):
        test = {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [
                {
                    "expr": query,
                    "eval_time": f"{minute}m",
                    "exp_samples": [{"labels": labels, "value": value} for labels, value in samples.items()],
                }
                for query, minute, samples in expected
            ],
        }
        file = tmp_path_factory.mktemp("rules") / "test.json"
        file.write_text(json.dumps({"rule_files": [str(shipped / "prometheus/alerts.yaml")], "tests": [test]}))
        done = run(program, "test", "rules", file)
        assert done.returncode == 0, done.stdout + done.stderr

    check.program = program
    return check


@pytest.fixture(scope="module")
def written(shipped, settings, run, on, tmp_path_factory):
    """What lies in each node's folder."""

    def write(machine, status=0, **more):
        folder = tmp_path_factory.mktemp("metrics")
        (file := folder / "gpupath-health.prom").write_text('gpupath_verdict{verdict="pass",command="health"} 1\n')
        assert run(shipped / "prometheus/write-metrics", folder, env=settings(machine, **more)).returncode == status
        assert list(folder.iterdir()) == [file] and file.stat().st_mode & 0o777 == 0o644
        return file.read_text()

    narrow = troubles.healthy(2)
    narrow.gpus[0].device.width = 4
    check = on(troubles.healthy(2), "check", "--label-command", "--no-pair-series", form="prometheus").out
    return {
        "good": write(troubles.healthy(2)) + check,
        "four": write(troubles.healthy(4)),
        "cpu": write(troubles.without_gpus()),
        "narrow": write(narrow),
        "lost": write(troubles.lost_gpu()),
        "hung": write(troubles.hung_driver(), GPUPATH_SECONDS=1),
        "no-program": write(troubles.healthy(), 2, GPUPATH="/absent"),
    }


def scraped(instance, metrics, minutes=MINUTES, clock="0+60"):
    """The series that Prometheus would store."""
    series = {}
    for line in f"up 1\n{metrics}".splitlines():
        if match := re.fullmatch(r"(\w+)(?:\{(.*)\})? (\S+)", line):
            name, labels, value = match.groups()
            values = clock if name == "gpupath_export_timestamp_seconds" else f"{float(value):f}+0"
            series[f'{name}{{job="node",instance="{instance}",{labels or ""}}}'] = f"{values}x{minutes}"
    return series


@pytest.fixture(scope="module")
def fleet(written):
    series = {'up{job="database",instance="other"}': f"1+0x{MINUTES}"}
    for instance, metrics in written.items():
        series |= scraped(instance, metrics)
    series |= scraped("stale", written["four"], clock="0+0") | scraped("ahead", written["four"], clock="9000+60")
    series |= scraped("never-ran", "") | scraped("down", written["four"], minutes=5)
    series['up{job="node",instance="down",}'] = f"1+0x5 0+0x{MINUTES}"
    series |= scraped("off-the-bus", written["cpu"])
    series['gpupath_export_gpus{job="node",instance="off-the-bus",}'] = f"4+0x5 0+0x{MINUTES}"
    errors = next(name for name in series if name.startswith("gpupath_port_errors") and '"four"' in name)
    return series | {errors: f"0+1x{MINUTES}"}


def firing(minute, *alerts):
    samples = {f'{{alertname="Gpupath{name}",instance="{instance}"}}': 1 for name, instance in alerts}
    query = 'group by (alertname, instance) (ALERTS{alertstate="firing"})'
    return query, minute, {labels.replace(',instance=""', ""): 1 for labels in samples}


def test_each_trouble_fires_its_alert_and_a_healthy_node_none(promtool, fleet):
    alerts = [("Fault", "lost"), ("Warning", "narrow"), ("NotChecked", "hung"), ("NotChecked", "no-program")]
    alerts += [("Stale", "stale"), ("Stale", "ahead"), ("Silent", "never-ran"), ("Silent", "down")]
    alerts += [("GpusGone", "off-the-bus")]
    promtool(fleet, [firing(2), firing(MINUTES, *alerts)])


def test_a_fleet_without_any_metrics_is_noticed(promtool):
    promtool(scraped("never-ran", ""), [firing(MINUTES, ("Absent", ""))])


@pytest.fixture(scope="module")
def dashboard(shipped):
    return json.loads((shipped / "grafana/dashboard.json").read_text())


def test_each_panel_shows_the_nodes_that_it_should(promtool, fleet, dashboard):
    queries = {
        panel["title"]: re.sub(r"\$(job|instance)", ".*", target["expr"])
        for panel in dashboard["panels"]
        for target in panel["targets"]
    }
    counts = {"Healthy nodes": 3, "Faulty nodes": 1, "Nodes not checked": 6, "Nodes without GPUs": 2}
    with_gpus = ["good", "four", "narrow", "lost", "stale", "ahead"]
    nodes = {
        "Findings": ["narrow", "lost", "hung"],
        "Not checked": ["hung", "no-program", "stale", "ahead", "never-ran", "down"],
        "GPUs missing": [*with_gpus, "hung"],
        "Fewest NVLinks up": with_gpus,
        "Narrowest PCIe link": with_gpus,
        "Active RDMA ports": with_gpus,
        "New port errors": ["four"],
        "Slow or broken paths": ["good"],
    }
    assert queries.keys() == counts.keys() | nodes.keys()
    expected = [(queries[title], MINUTES, {"{}": count}) for title, count in counts.items()]
    # Whether its ports were read before the deadline depends on this machine's speed.
    queries["Active RDMA ports"] += ' unless on (instance) up{instance="hung"}'
    for title, names in nodes.items():
        expected.append((f"group by (instance) ({queries[title]})", MINUTES, {f'{{instance="{n}"}}': 1 for n in names}))
    promtool(fleet, expected)


def test_every_metric_and_label_in_use_is_one_that_is_printed(shipped, written, dashboard):
    printed = {"up": set()}
    for name, labels in re.findall(r"^(gpupath_\w+)(\{.*\})? ", "".join(written.values()), re.MULTILINE):
        printed.setdefault(name, set()).update(re.findall(r'(\w+)="', labels))
    (group,) = yaml.safe_load((shipped / "prometheus/alerts.yaml").read_text())["groups"]
    uses = [(rule["expr"], " ".join(rule["annotations"].values())) for rule in group["rules"]]
    uses += [(t["expr"], t.get("legendFormat", "")) for panel in dashboard["panels"] for t in panel["targets"]]
    uses += [(variable["query"], "") for variable in dashboard["templating"]["list"] if variable["type"] == "query"]
    for query, text in uses:
        metrics = re.findall(r"\b(gpupath_\w+|up\b)", query)
        assert metrics and set(metrics) <= printed.keys(), query
        used = re.findall(r'(\w+)(?:=|!=|=~)"', query) + re.findall(r"\{\{ ?(?:\$labels\.)?(\w+)", text)
        used += re.findall(r"\w+", " ".join(re.findall(r"\b(?:by|on|ignoring) \((.*?)\)", query)))
        assert set(used) <= {"job", "instance"}.union(*(printed[name] for name in metrics)), query


def test_promtool_accepts_what_write_metrics_writes(promtool, run, written):
    for node in ("four", "cpu", "no-program"):
        done = run(promtool.program, "check", "metrics", input=written[node])
        assert (done.returncode, done.stdout + done.stderr) == (0, "")
