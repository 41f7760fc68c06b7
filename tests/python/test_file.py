import errno
import gc
import os
import resource
import subprocess
import sys
import threading
import weakref

import pytest

numpy = pytest.importorskip("numpy")
pytest.importorskip("gpupath._native", reason="the Python package was not built", exc_type=ImportError)

import gpupath  # noqa: E402

CONTENT = os.urandom(300_000)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data").write_bytes(CONTENT)
    return tmp_path / "data"


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_kvikios_calls_work_unchanged(tmp_path):
    source, copy = numpy.arange(100), numpy.zeros(100, int)
    with gpupath.CuFile(file=tmp_path / "new", flags="w") as file:
        assert file.write(source) == source.nbytes
    assert file.closed
    with gpupath.CuFile(str(tmp_path / "new"), "r") as file:
        futures = [file.pread(copy[:50]), file.pread(buf=copy[50:], size=400, file_offset=400, task_size=64)]
        assert [future.get() for future in futures] == [400, 400] and futures[0].done()
    assert (source == copy).all()
    assert futures[1].receipt.requests == gpupath.Requests(own_posix=7)


def test_a_count_carries_its_receipt_and_adds_to_the_totals(path):
    before = gpupath.stats()
    count = gpupath.File(path, task_size=100_000).read(bytearray(400_000), file_offset=1)
    assert count == count.receipt.bytes == len(CONTENT) - 1
    assert "host memory" in count.receipt.reason
    assert gpupath.stats().reads.own_posix - before.reads.own_posix == 3
    assert gpupath.stats().bytes_read - before.bytes_read == count


@pytest.mark.parametrize("wrap", [lambda array: array, memoryview, OnlyDLPack])
def test_each_protocol_fills_just_its_own_bytes(path, wrap):
    whole = numpy.zeros(1002, "uint16")
    assert gpupath.File(path).read(wrap(whole[1:-1].reshape(10, 100)), file_offset=3) == 2000
    assert whole.tobytes() == bytes(2) + CONTENT[3:2003] + bytes(2)


@pytest.mark.parametrize("wrap", [lambda array: array, memoryview, OnlyDLPack])
def test_unfit_buffers_are_refused_untouched(path, wrap):
    file = gpupath.File(path, "r+")
    array = numpy.zeros((10, 10))
    for view in (array[::2], array.T):
        with pytest.raises(ValueError, match="not contiguous"):
            file.read(wrap(view))
    with pytest.raises(ValueError, match="too small"):
        file.pread(wrap(array), 801)
    array.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        file.read(wrap(array))
    assert not array.any()
    assert file.write(wrap(array)) == 800


def test_other_mistakes_are_named(path):
    file = gpupath.File(path)
    for error, words, action in [
        (TypeError, "no buffer", lambda: file.read([0])),
        (TypeError, "Python objects", lambda: file.read(numpy.array([None]))),
        (ValueError, "file_offset", lambda: file.read(bytearray(1), file_offset=-1)),
        (ValueError, "not open for writing", lambda: file.write(b"x")),
        (ValueError, "compat_mode", lambda: gpupath.File(path, compat_mode="maybe")),
        (FileNotFoundError, "missing", lambda: gpupath.File("missing")),
        (IsADirectoryError, "directory", lambda: gpupath.File(path.parent)),
        (ValueError, "closed", lambda: (file.close(), file.read(bytearray(1)))),
    ]:
        with pytest.raises(error, match=words):
            action()


@pytest.fixture
def small_quota():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_failed_write_is_raised_once_whoever_collects_it(tmp_path, small_quota):
    with pytest.raises(OSError, match="new") as failure, gpupath.File(tmp_path / "new", "w") as file:
        file.pwrite(CONTENT)
    assert failure.value.errno == errno.EFBIG and file.closed
    with gpupath.File(tmp_path / "new", "w") as file:
        file.pwrite(CONTENT)
        with pytest.raises(OSError, match="too large"):
            file.sync()
        with pytest.raises(OSError, match="too large"):
            file.pwrite(CONTENT).get()
        file.sync()


def test_sync_waits_for_writes_under_way(tmp_path):
    with gpupath.File(tmp_path / "new", "w", task_size=16) as file:
        future = file.pwrite(CONTENT)
        file.sync()
        assert future.done() and (tmp_path / "new").read_bytes() == CONTENT


def test_a_buffer_lives_exactly_until_its_future_is_done(path):
    file = gpupath.File(path)
    array = numpy.empty(len(CONTENT), "uint8")
    alive = weakref.ref(array)
    future = file.pread(array, task_size=16)
    del array
    gc.collect()
    assert alive() is not None
    assert future.get() == len(CONTENT) and alive() is None


def test_other_threads_run_during_a_read(path):
    os.truncate(path, 32 << 20)
    array = numpy.full(32 << 20, 255, "uint8")
    reading = threading.Thread(target=gpupath.File(path, threads=1, task_size=1024).read, args=(array,))
    reading.start()
    seen_half_done = False
    while reading.is_alive():
        seen_half_done |= bool(array[len(CONTENT)] == 0 and array[-1] == 255)
    assert seen_half_done


def test_it_imports_alone_survives_fork_and_exits_with_a_read_under_way(path):
    program = """if True:
        import os, sys, time, gpupath
        assert not {"numpy", "torch", "cupy"} & set(sys.modules) and "libcuda" not in open("/proc/self/maps").read()
        file = gpupath.File(sys.argv[1], task_size=8)
        future = file.pread(bytearray(300_000))
        if os.environ.get("GPUPATH_SANITIZE"):  # whose own locks a child inherits from busy threads
            future.get(), time.sleep(0.5)
        if os.fork() == 0:
            sys.exit(file.pread(bytearray(1000)).get() != 1000)
        assert os.wait()[1] == 0
        file.pread(bytearray(300_000))
    """
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program, path], env=environment, check=True, timeout=60)


def test_a_producer_that_would_copy_is_not_read_into(tmp_path):
    class Copying:
        array = numpy.zeros(8, "uint8")

        def __dlpack_device__(self):
            return (1, 0)

        def __dlpack__(self, copy=None, **options):
            if copy is False:
                raise BufferError("only a copy can be exported")
            return self.array.copy().__dlpack__(**options)

    with gpupath.File(tmp_path / "a", "w+") as file:
        assert file.write(Copying()) == 8 and file.open_flags() & os.O_ACCMODE == os.O_RDWR
        with pytest.raises(BufferError):
            file.read(Copying())


def test_opening_waits_for_another_processs_lease(tmp_path):
    (tmp_path / "a").write_bytes(b"leased")
    holder = """if True:
        import fcntl, signal, sys
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
        fcntl.fcntl(file := open(sys.argv[1], "r+"), fcntl.F_SETLEASE, fcntl.F_WRLCK)
        print(flush=True)
        signal.sigtimedwait([signal.SIGIO], 30)"""
    with subprocess.Popen([sys.executable, "-c", holder, tmp_path / "a"], stdout=subprocess.PIPE) as process:
        if not process.stdout.readline():
            pytest.skip("this file system has no leases")
        assert gpupath.File(tmp_path / "a").read(bytearray(9)) == 6
