"""Native programs, in which a sanitized build also checks the preloaded library."""

import os

import pytest


@pytest.fixture
def native(trace, build_dir):
    def run(program, *arguments):
        command = ["env", f"LD_LIBRARY_PATH={build_dir}/tests/trace:{trace.library_path}"]
        if os.environ.get("GPUPATH_SANITIZE"):
            library = build_dir / "sanitized/libgpupath-trace.so"
            # These programs leave CUDA open.
            options = "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0"
            command += [f"LD_PRELOAD={library}", f"CUDA_INJECTION64_PATH={library}", options]
        return trace(*command, build_dir / f"tests/trace/traced_{program}", *arguments)

    return run


def test_copies_reads_and_collectives_are_counted_and_named_by_symbol(native, tmp_path):
    (tmp_path / "shard").write_bytes(bytes(3 << 20))
    result, report = native("native", "shard")
    assert (result.status, result.out) == (0, f"{4 << 20}\n")
    (seen,) = report["traces"]
    (copies,) = seen["copies"]
    assert (copies["from"], copies["memory"], copies["count"], copies["bytes"]) == ("host", "pageable", 80, 80 << 20)
    assert copies["sites"][0]["place"] == "training::send_batches (traced_native)"
    (reads,) = seen["reads"]
    assert (reads["file"], reads["bytes"], reads["requests"]) == (str(tmp_path / "shard"), 4 << 20, 4)
    # A read is named by its direct caller alone, and a sanitizer's interceptor is not worth naming.
    places = set() if os.environ.get("GPUPATH_SANITIZE") else {"training::read_shard (traced_native)"}
    assert {site["place"] for site in reads["sites"]} == places
    sizes = [(series["rank"], size["count"], size["bytes"]) for series in seen["series"] for size in series["sizes"]]
    assert sizes == [(rank, 50, 50 * (4 << 20)) for rank in (0, 1)]
    assert all(series["sizes"][0]["seconds"] == pytest.approx(50e-4) for series in seen["series"])


def test_cufiles_reads_are_timed_once_with_their_file(native, tmp_path):
    result, report = native("reader", "data")
    (reads,) = report["traces"][0]["reads"]
    assert (result.status, reads["file"], reads["way"], reads["bytes"]) == (
        0,
        str(tmp_path / "data"),
        "cufile",
        1 << 20,
    )


@pytest.mark.parametrize("way", ["batch", "vector", "stream"])
def test_cufiles_other_requests_pass(native, way):
    result, report = native("requests", "data", way, "read")
    assert (result.out, sum(report["storage"]["traffic"][0]["reads"].values())) == ("0 failed\n", 4)
