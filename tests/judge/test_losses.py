"""The pricing of made-up traces, and how it is shown."""

import json
from pathlib import Path

import pytest
from judge.cases import node
from judge.cases.trace import GB, copies, idle, reads, series, traced


@pytest.fixture
def explain(gpupath, tmp_path):
    def run(*reports, command="explain", options=("--format", "json")):
        for number, report in enumerate(reports):
            (tmp_path / f"{number}.json").write_text(json.dumps(report))
        return gpupath(command, *(tmp_path / f"{number}.json" for number in range(len(reports))), *options)

    return run


def losses(result):
    return result.report["analysis"]["losses"]


def test_losses_and_findings_are_ordered_by_what_they_lose(explain):
    other = [{"place": "load.py:3", "share": 1}]
    result = explain(traced(copies=[copies(2.8)], reads=[reads(3.4, sites=other)], idle=[idle(1)]))
    ranked = [(loss["kind"], round(loss["seconds_lost"]), loss["at_most"]) for loss in losses(result)]
    assert ranked == [("file_read", 3, False), ("pageable_copies", 2, False), ("idle_gpu", 1, True)]
    assert [f["id"] for f in result.report["findings"][:3]] == ["file-read-slow", "pageable-copies", "gpu-starved"]
    assert "/models/big/model.safetensors" in result.findings()["file-read-slow"]["evidence"]


@pytest.mark.parametrize(("way", "memory", "seconds"), [("calls", "pageable", 4), ("mapping", "file", 3)])
def test_a_loads_copies_are_part_of_it(explain, way, memory, seconds):
    (load,) = losses(explain(traced(reads=[reads(3, way=way)], copies=[copies(1, memory=memory, size=8 * GB)])))
    assert (load["kind"], load["seconds"]) == ("file_read", seconds)


@pytest.mark.parametrize("more", [{"into_gpu": False}, {"waited_seconds": 4}, {"bytes": GB}])
def test_computing_on_a_cached_mapping_is_no_slow_read(explain, more):
    result = explain(traced(reads=[reads(9, way="mapping", **more)]))
    assert (losses(result)[0]["seconds_lost"], result.report["verdict"]) == (0, "pass")


@pytest.mark.parametrize(("drive", "lost", "words"), [(2.1e9, 0, "at its limit"), (2.5e9, 0.8, "near its limit")])
def test_a_cold_load_that_the_drive_holds_up_ranks_first_and_is_no_warning(explain, drive, lost, words):
    result = explain(traced(reads=[reads(4, drive, cold=True)], copies=[copies(0.002, size=800, small=True)]))
    first = losses(result)[0]
    assert words in first["what"] and first["seconds_lost"] == pytest.approx(lost)
    assert (first["at_most"], result.report["verdict"]) == (lost > 0, "pass")


@pytest.mark.parametrize(("drive", "at_most"), [(4e9, True), (8e9, False)])
def test_a_cold_loads_saving_is_claimed_only_if_a_slower_drive_would_leave_it(explain, drive, at_most):
    result = explain(traced(reads=[reads(4, drive, cold=True)]))
    assert (losses(result)[0]["at_most"], result.report["verdict"]) == (at_most, "warn")


def test_many_threads_with_large_requests_near_the_drives_rate_get_no_advice(explain):
    (loss,) = losses(explain(traced(reads=[reads(4, 2.5e9, cold=True, threads=15)])))
    assert (loss["seconds_lost"], loss.get("fix")) == (0, None)


def test_fetching_values_loses_only_what_it_takes_more_than_a_kernel_for_each(explain):
    row = {**copies(0.9, size=400_000, small=True, count=100_000), "from": "gpu0", "to": "host"}
    assert losses(explain(traced(copies=[row])))[0]["seconds_lost"] == pytest.approx(0.4)


def test_a_load_by_single_page_faults_is_named(explain):
    row = reads(9, 2e9, cold=True, way="mapping", into_gpu=False, bytes=GB, drive_bytes=GB, requests=GB // 4096)
    finding = explain(traced(reads=[row])).findings()["file-read-slow"]
    assert "read-ahead" in finding["evidence"] and "--compare" in finding["fix"]


@pytest.mark.parametrize(
    ("facts", "advice"),
    [
        ({"data_loader_share": 1, "children": 2, "children_load": 1}, "num_workers"),
        ({"data_loader_share": 1, "children": 16, "children_load": 0.9}, "all cores are busy"),
        ({"data_loader_share": 1, "children": 8, "busiest_thread_load": 0.95}, "fewer bytes"),
        ({"drive_share": 0.8}, "read ahead"),
        ({"running_share": 1}, "on the GPU"),
    ],
)
def test_a_starved_gpus_advice_follows_what_the_host_did(explain, facts, advice):
    finding = explain(traced(idle=[idle(4, **facts)])).findings()["gpu-starved"]
    assert advice in finding["fix"] and finding["cost"].startswith("at most")


@pytest.mark.parametrize(
    ("file", "way", "advice"),
    [
        ("/m/model.safetensors", "calls", "fast_loading"),
        ("/hub/models--a--b/blobs/5f3a", "mapping", "fast_loading"),
        ("/m/pytorch_model.bin", "calls", "convert it"),
        ("/data/tokens.bin", "mapping", "several threads"),
    ],
)
def test_a_slow_reads_advice_suits_the_file(explain, file, way, advice):
    assert advice in explain(traced(reads=[reads(3, file=file, way=way)])).findings()["file-read-slow"]["fix"]


def test_the_same_loss_on_several_gpus_is_one(explain):
    (loss,) = losses(explain(traced(copies=[copies(5), {**copies(4), "to": "gpu1"}])))
    assert loss["seconds"] == 5 and "1 like it" in loss["what"]


@pytest.mark.parametrize("command", ["explain", "compare"])
def test_hosts_are_joined_by_sequence_number_though_their_windows_differ(explain, command):
    early = traced(series=[series(rank, 0.06, ranks=4, nodes=2) for rank in (0, 1)])
    rows = [series(rank, seconds, 4, first=16, stretch=4, nodes=2) for rank, seconds in ((2, 0.06), (3, 0.01))]
    late = traced(host="node-b", series=rows, idle=[idle(3, process="python3[10]")])
    assert "the ranks on other hosts" in [gap["what"] for gap in explain(early).report["not_checked"]]
    result = explain(early, late, command=command)
    (finding,) = result.findings("warn").values()
    assert (finding["id"], finding["subjects"][0], losses(result)[0]["site"]) == ("rank-late", "node-b", "train.py:12")
    assert finding["seconds_lost"] == pytest.approx(64 * 0.05) and "rank 3" in finding["evidence"]
    assert "the ranks on other hosts" not in [gap["what"] for gap in result.report["not_checked"]]


def in_turns(rank, **more):
    """Each of two ranks waits 40 ms in every second call."""
    times = [0.054 if number % 2 == rank else 0.014 for number in range(64)]
    return series(rank, 0.034, sampled=list(range(64)), sampled_seconds=times, **more)


@pytest.mark.parametrize(
    ("paused", "found", "site"),
    [(0.1, ["rank-late"], None), (2.5, ["rank-late"], "train.py:12"), (6, ["gpu-starved", "rank-late"], None)],
)
def test_pauses_explain_ranks_in_turn_only_if_they_come_to_about_the_waits(explain, paused, found, site):
    pauses = [idle(paused, process=f"python3[{7 + rank}]") for rank in (0, 1)]
    result = explain(traced(series=[in_turns(0), in_turns(1)], idle=pauses))
    (late,) = [loss for loss in losses(result) if loss["kind"] == "late_rank"]
    assert (sorted(result.findings("warn")), late.get("site")) == (found, site)
    assert late["seconds_lost"] == pytest.approx(128 * 0.04)


def test_real_ranks_that_sleep_in_turn_have_one_finding_with_the_line(gpupath):
    """They slept 30 ms in each of 60 steps."""
    saved = Path(__file__).resolve().parents[2] / "examples/reports/h100-ranks.json"
    result = gpupath("explain", saved, "--format", "json")
    (late,) = [finding for finding in result.report["findings"] if "seconds_lost" in finding]
    assert "take turns" in late["evidence"] and late["seconds_lost"] == pytest.approx(1.8, rel=0.1)
    assert losses(result)[0]["site"] and "on every rank" in late["fix"]


def grid(late, world=False):
    """Four hosts of four ranks, with a communicator within each host, and others across them.

    Those of `late` lose 30 ms in each step, and hold up their host's other ranks, which are then late across hosts.
    """
    slow_hosts = {host for host, _ in late}

    def rows(host, local):
        own = {"process": f"python3[{local}]"}
        within = 0.044 if host in slow_hosts and (host, local) not in late else 0.014
        across = 0.014 if host in slow_hosts else 0.044
        if world:
            outer = series(4 * host + local, across, 16, communicator="0x1", nodes=4, **own)
        else:
            outer = series(host, across, 4, communicator=f"0x1{local}", nodes=4, **own)
        return [series(local, within, 4, communicator=f"0x2{host}", **own), outer]

    machine = node(gpus=[{"index": n} for n in range(4)], pairs=[])
    return [
        traced(
            machine,
            f"node-{host}",
            series=[row for local in range(4) for row in rows(host, local)],
            idle=[idle(3.8, process=f"python3[{local}]") for own, local in late if own == host],
        )
        for host in range(4)
    ]


@pytest.mark.parametrize("world", [False, True])
@pytest.mark.parametrize("late", [[(2, 3)], [(0, 0)], [(1, 2), (3, 1)]])
def test_ranks_that_a_late_one_holds_up_are_not_blamed_and_its_loss_counts_once(explain, late, world):
    result = explain(*grid(late, world), command="compare")
    (finding,) = [finding for finding in result.report["findings"] if "seconds_lost" in finding]
    assert finding["subjects"][: len(late)] == [f"node-{host}" for host, _ in late]
    assert finding["subjects"][-1] in [f"python3[{local}]" for _, local in late]
    assert finding["seconds_lost"] == pytest.approx(128 * 0.03)
    assert sum(loss["kind"] == "late_rank" for loss in losses(result)) == 1


def test_waits_of_the_same_ranks_add_up_and_two_that_wait_for_each_other_are_both_named(explain):
    first = [series(0, 0.05), series(1, 0.02)]
    same, swapped = ([series(n, 0.05 if n == waits else 0.02, communicator="0x2") for n in (0, 1)] for waits in (0, 1))
    assert losses(explain(traced(series=first + same)))[0]["seconds_lost"] == pytest.approx(2 * 128 * 0.03)
    assert "1 like it" in losses(explain(traced(series=first + swapped)))[0]["what"]


def test_ranks_in_turn_blame_no_host(explain):
    hosts = [traced(host=f"node-{rank}", series=[in_turns(rank, nodes=2)]) for rank in (0, 1)]
    finding = explain(*hosts, command="compare").findings()["rank-late"]
    assert finding["subjects"] == [] and "node-" not in finding["evidence"]


@pytest.mark.parametrize(("rate", "found"), [(5e9, ["allreduce-slow"]), (60e9, [])])
def test_among_many_nodes_a_rings_latency_is_no_excuse_and_no_host_is_blamed(explain, rate, found):
    machine = node(gpus=[{"index": n, "name": "NVIDIA H100 80GB HBM3"} for n in range(8)], pairs=[])
    rows = [series(rank, (1 << 28) / rate, 2048, stretches=4, rate=rate, nodes=256) for rank in range(2048)]
    hosts = [traced(machine, f"node-{n}", series=rows[8 * n : 8 * n + 8]) for n in range(256)]
    warnings = explain(*hosts, options=("--format", "json", "--network", "3200Gb/s")).findings("warn")
    assert list(warnings) == found
    assert all(finding["subjects"] == [] and "gpupath network" in finding["fix"] for finding in warnings.values())


def test_one_hosts_failure_fails_the_job(explain):
    failed = traced(host="node-b")
    failed["storage"]["traced"]["exit_status"] = 137
    assert "job-failed" in explain(traced(), failed, command="compare").findings("fault")


def test_waiting_beside_other_kernels_costs_nothing(explain):
    result = explain(traced(series=[series(0, 0.05, exposed_share=0.01), series(1, 0.014, exposed_share=0.01)]))
    assert result.report["verdict"] == "pass"


def test_the_table_fits_a_screen_and_each_row_has_its_site_and_fix(explain):
    rows = [reads(1 + n / 10, file=f"/models/{n}/weights.bin") for n in range(20)]
    table = explain(traced(reads=rows), options=()).out.split("\n\n")[1].splitlines()
    assert len(table) <= 20 and max(map(len, table)) <= 110 and table[-1] == "--verbose shows 12 more."
    assert all("train.py:12" in row and "fix: " in fix for row, fix in zip(table[2:-1:2], table[3::2], strict=True))


def test_users_names_stay_text_and_can_be_hidden(explain):
    name = "/home/ada/<script>\x1b[2J"
    sites = [{"place": name + ".py:3", "share": 1}]
    report = traced(reads=[reads(3, file=name, sites=sites)], timeline=[{"reads": 1}, {"kernels": 0.5}])
    page = explain(report, options=("--format", "html")).out
    assert "<script>" not in page and "Where the time went" in page and "GPU computes" in page
    assert "\x1b" not in explain(report, options=()).out
    assert 'gpupath_lost_seconds{kind="file_read"' in explain(report, options=("--format", "prometheus")).out
    hidden = explain(report, options=("--format", "json", "--anonymize")).out
    assert not any(word in hidden for word in ("/ada", "script", "node-a"))
