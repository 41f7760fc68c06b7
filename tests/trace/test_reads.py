"""Reads and mappings of real files, by a real Python."""

import os
import sys
import textwrap

import pytest

SIZE = 32 << 20


@pytest.fixture
def run(trace, tmp_path, keep_cached):
    """Gives the command's result, the report, and its rows of reads. The program may evict a file that is not kept."""
    with open(tmp_path / "weights.bin", "wb") as file:
        file.write(os.urandom(SIZE))
        os.fsync(file.fileno())

    def run(program, name="load.py", python=sys.executable, kept=True, **more):
        if kept:
            keep_cached(tmp_path / "weights.bin")
        (tmp_path / name).write_text("import mmap, os, time\n" + textwrap.dedent(program).lstrip("\n"))
        result, report = trace(python, name, **more)
        assert result.status == 0, result.err
        return result, report, report["traces"][0]["reads"]

    return run


@pytest.mark.parametrize("name", ["load.py", "données.py", "读取.py", "🙂 load.py"])
def test_a_read_is_named_by_the_users_line_and_not_a_librarys(run, name, python):
    filler = "    x = [n for n in range(2)\n         if n]\n" * 300
    program = f"import pathlib\ndef load():\n{filler}    return pathlib.Path('weights.bin').read_bytes()\nload()\n"
    _, _, (row,) = run(program, name, python)
    assert (row["bytes"], row["drive_bytes"], row["sites"][0]["place"]) == (SIZE, 0, f"{name}:604")


def test_a_threads_line_is_its_own(run, python):
    """Without the interpreter's lock, each thread runs its own copy of the instructions."""
    program = """
        import threading
        def load():
            sum(n for n in range(1000))
            open("weights.bin", "rb").read()
            time.sleep(0)
        thread = threading.Thread(target=load)
        thread.start()
        thread.join()"""
    _, report, (row,) = run(program, python=python)
    assert row["sites"][0]["place"] == "load.py:5"
    assert "Python's lines" not in [gap["what"] for gap in report["not_checked"]]


def test_of_a_partly_cached_file_the_kernels_count_came_from_the_drive(run):
    program = """
        import resource
        file = os.open("weights.bin", os.O_RDONLY)
        os.posix_fadvise(file, 8 << 20, 8 << 20, os.POSIX_FADV_DONTNEED)
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_inblock
        os.read(file, 32 << 20)
        print((resource.getrusage(resource.RUSAGE_THREAD).ru_inblock - before) * 512)"""
    result, _, (row,) = run(program, kept=False)
    if int(result.out) < 8 << 20:
        pytest.skip("the temporary folder is not on a drive")
    # The kernel's count also holds whatever code Python paged in meanwhile.
    assert row["bytes"] == SIZE and 8 << 20 <= row["drive_bytes"] <= int(result.out)


def test_shards_share_a_row_and_small_files_pipes_and_devices_have_none(run, tmp_path):
    (tmp_path / "other.bin").write_bytes(bytes(2 << 20))
    (tmp_path / "small.bin").write_bytes(bytes(1000))
    _, _, (row,) = run("""
        for name in ("other.bin", "weights.bin", "small.bin", "other.bin"):
            open(name, "rb").read()
        open("/dev/zero", "rb").read(4 << 20)
        os.popen("head -c 2000000 /dev/zero").read()""")
    assert (row["file"], row["files"], row["bytes"]) == (str(tmp_path / "weights.bin"), 2, SIZE + (4 << 20))


def test_results_and_errors_pass_through(run):
    result, _, _ = run("""
        file = os.open("weights.bin", os.O_RDONLY)
        print(len(os.pread(file, 100, (32 << 20) - 7)), os.pread(file, 100, 1 << 40))
        for call in (lambda: os.read(99, 1), lambda: os.read(os.open(".", 0), 1), lambda: mmap.mmap(file, 1 << 20)):
            try:
                call()
            except OSError as error:
                print(error.errno)""")
    assert result.out == "7 b''\n9\n21\n13\n"


def test_only_the_touched_part_of_a_mapping_counts(run):
    _, report, (row,) = run("""
        pages = mmap.mmap(os.open("weights.bin", os.O_RDONLY), 0, prot=mmap.PROT_READ)
        time.sleep(0.3)
        sum(pages[: 16 << 20 : 4096])
        time.sleep(1)""")
    assert (row["way"], row["sites"][0]["place"], report["verdict"]) == ("mapping", "load.py:2", "pass")
    assert row["bytes"] == pytest.approx(SIZE / 2, rel=0.15)


def test_a_populated_mapping_is_a_read(run):
    _, _, (row,) = run("mmap.mmap(os.open('weights.bin', 0), 0, mmap.MAP_PRIVATE | mmap.MAP_POPULATE, mmap.PROT_READ)")
    assert (row["bytes"], row["requests"]) == (SIZE, 1)


def test_a_cold_mapping_without_read_ahead_shows_its_faults_and_the_drives_rate(run):
    program = """
        import resource
        file = os.open("weights.bin", os.O_RDONLY)
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        pages = mmap.mmap(file, 0, prot=mmap.PROT_READ)
        pages.madvise(mmap.MADV_RANDOM)
        time.sleep(0.3)
        sum(pages[::4096])
        time.sleep(1)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_majflt)"""
    result, _, (row,) = run(program, kept=False)
    if int(result.out) < SIZE // 4096:
        pytest.skip("the temporary folder is not on a drive")
    assert row["requests"] > SIZE // 8192 and row["drive_bytes"] > SIZE / 2
    assert row["waited_seconds"] < 0.1 or row["drive_bytes_per_second"] > 0


def test_a_window_counts_its_own_time_and_the_program_runs_on(run):
    program = """
        open("data", "rb").read()
        while not os.path.exists("report.json") or not os.path.getsize("report.json"):
            open("weights.bin", "rb").read(1 << 20)
            time.sleep(0.01)
        print("ran on")"""
    result, report, rows = run(program, options=["--delay", "3s", "--duration", "500ms"])
    (seen,) = report["traces"]
    assert (result.out, seen["ran_on"], seen["delay_seconds"]) == ("ran on\n", True, 3) and seen["seconds"] >= 0.5
    assert [os.path.basename(row["file"]) for row in rows] == ["weights.bin"]
    assert "the rest of the run" in [gap["what"] for gap in report["not_checked"]]


def test_a_program_that_ends_before_the_delay_is_no_pass(run):
    _, report, rows = run("open('weights.bin', 'rb').read()", options=["--delay", "1min"])
    assert (rows, report["verdict"], report["findings"][0]["id"]) == ([], "unknown", "trace-blind")
