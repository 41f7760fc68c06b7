"""The first error of a job, told from those that follow it."""

import json

import pytest

OOM = "[rank3]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
XID_79 = "[ 9000.000001] NVRM: Xid (PCI:0000:21:00): 79, pid=9, name=python, GPU has fallen off the bus."
DIED = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:"


def nccl(message, level="WARN", host="alpha"):
    return f"{host}:10:11 [0] {'misc/a.cc:1 ' if level != 'INFO' else ''}NCCL {level} {message}"


def stuck(rank, number, operation="ALLREDUCE", group="0(default_pg)", elements=64, time="03:04:05"):
    tag = f"[rank{rank}]:[E102 {time}.000000000 ProcessGroupNCCL.cpp:600]"
    return (
        f"{tag} [Rank {rank}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={number}, "
        f"OpType={operation}, NumelIn={elements}, NumelOut=64, Timeout(ms)=600000) ran for 600001 milliseconds\n"
        f"{tag} [PG ID 0 PG GUID {group} Rank {rank}] failure detected by watchdog at work sequence id: {number} "
        f"PG status: last enqueued work: {number}, last completed work: {number - 1}"
    )


@pytest.fixture
def logs(gpupath, tmp_path):
    """Explains lists of lines, each as a file of that name."""

    def run(*options, **files):
        for name, lines in files.items():
            (tmp_path / name).write_text("\n".join(lines) + "\n")
        return gpupath("explain", *files, "--format", "json", *options, cwd=tmp_path)

    return run


def only_fault(result):
    (fault,) = [finding for finding in result.report["findings"] if finding["severity"] == "fault"]
    assert result.status == 1
    return fault


def test_one_cause_on_many_hosts_is_one_finding(logs):
    line = "Call to ibv_create_cq failed with error Cannot allocate memory"
    fault = only_fault(logs(job=["start", *(nccl(line, host=host) for host in ("beta", "alpha", "beta")), DIED]))
    assert (fault["id"], fault["subjects"]) == ("memlock-too-low", ["alpha", "beta"])
    assert f"job:2 (alpha, beta; 3 lines): {line}" in fault["evidence"]


def test_a_rank_that_died_explains_those_that_waited(logs):
    for files in ({"job": [OOM, stuck(0, 9), DIED]}, {"a": [stuck(0, 9), DIED], "b": [OOM]}):
        fault = only_fault(logs(**files))
        assert (fault["id"], fault["subjects"]) == ("out-of-memory", ["rank3"])


def test_time_stamps_order_the_files(logs):
    error = ["2025-01-02 {} ERROR [rank1] RuntimeError: CUDA error: unspecified launch failure"]
    assert only_fault(logs(a=[error[0].format("03:00:00")], b=[stuck(0, 9)]))["id"] == "job-failed"
    assert only_fault(logs(a=[error[0].format("03:09:00")], b=[stuck(0, 9)]))["id"] == "collective-timeout"


def test_an_xid_explains_the_job_and_the_switches(logs):
    sxid = "[ 9009.000001] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 3 LTSSM Fault Up"
    fault = only_fault(logs(job=[nccl("Cuda failure 'unspecified launch failure'"), stuck(0, 9)], dmesg=[XID_79, sxid]))
    assert fault["id"] == "gpu-xid"
    assert all(words in fault["evidence"] for words in ("dmesg:1", "SXids follow", "job:1"))


def test_a_boot_or_a_repair_ends_a_fault(logs):
    boot = "[    0.000000] Linux version 6.8.0"
    assert logs(dmesg=[XID_79, boot]).findings()["gpu-xid"]["severity"] == "warn"
    assert only_fault(logs(dmesg=[XID_79, boot, XID_79]))["id"] == "gpu-xid"
    failed, mended = "Failed to start NVIDIA fabric manager service.", "Started NVIDIA fabric manager service."
    assert not logs(journal=[failed, mended]).findings("fault", "warn")
    assert only_fault(logs(journal=[mended, failed]))["id"] == "fabric-not-ready"


@pytest.mark.parametrize(
    ("state", "verdict"), [("failed (Result: exit-code)", "fault"), ("active (running)", "unknown")]
)
def test_the_fabric_managers_status(logs, state, verdict):
    status = ["nvidia-fabricmanager.service - NVIDIA fabric manager service", "Loaded: loaded", f"Active: {state}"]
    assert logs(status=status).report["verdict"] == verdict
    assert logs(status=[*status, "failed with error:WARNING Nothing to do [NV_WARN_NOTHING_TO_DO]"]).status != 1


def test_a_devices_error_is_a_fault_only_on_a_gpu(logs):
    denied = "[ 20.000001] DMAR: [DMA Write] Request device [21:00.0] fault addr 0xd0139000 [fault reason 0x05]"
    assert logs(dmesg=[denied]).report["verdict"] == "warn"
    assert (
        only_fault(logs(dmesg=["[ 9.000001] nvidia 0000:21:00.0: enabling device", denied]))["id"]
        == "iommu-translating"
    )
    corrected = "[ 20.000001] pcieport 0000:20:01.0: PCIe Bus Error: severity=Corrected, type=Physical Layer"
    assert [logs(dmesg=[corrected] * n).findings()["pcie-errors"]["severity"] for n in (1, 9)] == ["info", "warn"]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([stuck(0, 90), stuck(1, 7, "BROADCAST"), stuck(2, 90)], "rank 1, stuck in collective 7 (BROADCAST)"),
        ([stuck(0, 9), stuck(1, 9), stuck(3, 9)], "No time-out comes from rank 2"),
        ([nccl("comm 0x1 rank 0 nranks 3 cudaDev 0", "INFO"), stuck(0, 9), stuck(1, 9)], "comes from rank 2"),
        (
            [stuck(0, 9), stuck(1, 9, "BROADCAST")],
            "rank 0 called ALLREDUCE on 64 elements, and rank 1 called BROADCAST",
        ),
        ([stuck(0, 9), stuck(1, 9, elements=32)], "different code"),
        ([stuck(0, 1), stuck(1, 1)], "transport may never have worked"),
        ([stuck(0, 90, group="3"), stuck(1, 7, group="4")], "Waiting in collective 90 (ALLREDUCE): rank 0."),
        ([stuck(0, 9), "   [1, 2] finished collective #8, but didn't join collective #9"], "ranks 1-2 never joined"),
        (
            [
                stuck(0, 9),
                "[rank1]:[E] [PG ID 0 PG GUID 0(default_pg) Rank 1] Last enqueued NCCL work: 8, last completed",
            ],
            "rank 1, which started nothing after collective 8",
        ),
    ],
    ids=range(9),
)
def test_a_time_out_names_the_rank_behind(logs, lines, words):
    fault = only_fault(logs(job=lines))
    assert fault["id"] == "collective-timeout" and words in fault["evidence"]


def torchrun_summary(ranks, host_size=8):
    """The last rank had to be ended."""
    lines = [DIED, "Failures:"]
    for rank in ranks:
        lines += [f"[{rank}]:", "  host      : alpha", f"  rank      : {rank} (local_rank: {rank % host_size})"]
        lines += [f"  exitcode  : {-15 if rank == ranks[-1] else -6} (pid: {700 + rank})", "  error_file: <N/A>"]
    return lines


WAITING = [stuck(rank, 9) for rank in range(11)]
WARNED = "[rank11]:[W102 03:00:00.000000000 reducer.cpp:1400] Warning: find_unused_parameters=True was specified"


@pytest.mark.parametrize(
    "files",
    [
        {"job": WAITING + torchrun_summary(range(8, 12))},
        {"job": WAITING + [f"1: {line}" for line in torchrun_summary(range(8, 12))]},
        {"job": [WARNED, *WAITING]},
        {"a": [WARNED], "b": WAITING},
        {"a": WAITING[:8] + torchrun_summary(range(8)), "b": WAITING[8:] + torchrun_summary(range(8, 12))},
    ],
    ids=["summary", "labelled", "tag", "its own log", "two hosts"],
)
def test_a_silent_last_rank_is_named_if_any_line_shows_that_it_exists(logs, files):
    fault = only_fault(logs(**files))
    assert "No time-out comes from rank 11," in fault["evidence"] and "py-spy" in fault["fix"]


@pytest.mark.parametrize(
    "more", [[], torchrun_summary(range(8, 11)), ["LoRA rank : 16", "rank : 16"], [WARNED.replace("11", "63", 1)]]
)
def test_no_rank_is_blamed_where_all_waited_or_most_logs_are_missing(logs, more):
    evidence = only_fault(logs(job=WAITING + more))["evidence"]
    assert "No time-out comes" not in evidence and "If the job has other ranks" in evidence


@pytest.mark.parametrize("space", ["\xa0", "  ", "\t"])
def test_odd_spaces_in_one_ranks_tags_do_not_put_it_in_another_group(logs, space):
    lines = [stuck(0, 9), stuck(1, 9), stuck(3, 9)]
    assert only_fault(logs(job=[lines[0].replace(" ", space), *lines[1:]])) == only_fault(logs(job=lines))


def test_an_unknown_death_gives_its_first_error(logs):
    fault = only_fault(logs(job=["step 1", "Traceback (most recent call last):", "KeyError: 'labels'", DIED]))
    assert fault["id"] == "job-failed" and "job:3: KeyError: 'labels'" in fault["evidence"]
    fault = only_fault(logs(job=["ncclInternalError: Internal check failed.", "Last error:", "something new", DIED]))
    assert "job:3: something new" in fault["evidence"] and "NCCL_DEBUG" in fault["fix"]
    assert logs(job=[nccl("something new")]).findings("unknown").keys() >= {"job-failed"}


def test_what_a_job_outlives_is_no_fault(logs):
    steps = [f"step {n}" for n in range(400)]
    assert not logs(job=["ImportError: no module named fused", *steps]).findings("fault", "warn")
    assert "ValueError" in only_fault(logs(job=["ImportError: no fused", *steps, "ValueError: bad"]))["evidence"]
    retry = nccl("Call to ibv_modify_qp failed with 110 Connection timed out", "INFO")
    channel = nccl("Channel 00 : 0[0] -> 1[1] via P2P/IPC", "INFO")
    lines = [
        retry,
        nccl("Failed to open libibverbs.so[.1]", "INFO"),
        nccl("new"),
        channel,
        nccl("comm - Init COMPLETE", "INFO"),
    ]
    assert logs(job=lines).report["verdict"] == "pass"


def test_a_missing_verbs_library_counts_on_infiniband(logs):
    lines = [nccl("Failed to open libibverbs.so[.1]", "INFO"), nccl("NET/Socket : Using [0]ib0:10.1.1.1<0>", "INFO")]
    assert logs(job=lines).findings("warn").keys() == {"rdma-unavailable"}


def test_attn_is_a_warning(logs):
    assert (
        "NET plugin IB"
        in logs(job=[nccl("Failed to initialize NET plugin IB", "ATTN")]).findings()["nccl-warning"]["evidence"]
    )


def test_a_saved_report_keeps_its_causes_and_can_be_anonymized(logs, explain):
    line = nccl("Error: failed to extend /dev/shm/nccl-AbCdEf to 9 bytes", host="secret7")
    result = logs(private_log=[line, stuck(0, 9)])
    assert explain(result.out).report["findings"] == result.report["findings"]
    hidden = logs("--anonymize", private_log=[line])
    assert "secret7" not in hidden.out and "private_log" not in hidden.out
    assert only_fault(explain(hidden.out))["id"] == "shm-too-small"


def test_real_reports(gpupath, captures):
    labels = [
        path
        for kind in ("node", "nccl", "smi", "storage")
        for path in captures.parent.glob(f"trouble/{kind}/*/case.json")
    ]
    if not labels:
        pytest.skip("no reports of trouble beside the captures")
    for label in labels:
        expect = json.loads(label.read_text())["expect"]
        result = gpupath("explain", "--format", "json", *(path for path in label.parent.iterdir() if path != label))
        assert result.report["verdict"] in expect["verdicts"], label
        assert result.findings().keys() & expect.get("any_of", result.findings()) or "any_of" not in expect, label
        assert not result.findings("fault", "warn").keys() & expect.get("none_of", []), label
