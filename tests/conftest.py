"""What the tests that run the built program share."""

import contextlib
import json
import mmap
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from sim.install import install

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GPUPATH_BUILD_DIR", ROOT / "build")).resolve()
# Small transfers and few round trips keep a simulated run short.
QUICK = ("--iterations", 4, "--transfer-size", "512K")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def report(self):
        return json.loads(self.out)

    def findings(self, *severities):
        """The report's findings by id, the worst of each, optionally of some severities only."""
        return {f["id"]: f for f in reversed(self.report["findings"]) if not severities or f["severity"] in severities}


@pytest.fixture(scope="session")
def build_dir():
    return BUILD


@pytest.fixture(scope="session")
def gpupath():
    """Runs the program, and fails the test if a sanitizer or a simulated driver objects."""

    def run(*arguments, env=None, stdin=None, cwd=None, timeout=300):
        done = subprocess.run(
            [BUILD / "gpupath", *map(str, arguments)],
            env={**os.environ, **(env or {})},
            input=stdin.encode() if isinstance(stdin, str) else stdin or b"",
            capture_output=True,
            cwd=cwd,
            timeout=timeout,
        )
        result = Result(done.returncode, done.stdout.decode(), done.stderr.decode(errors="replace"))
        for complaint in ("Sanitizer", "runtime error:", "simulated driver:"):
            assert complaint not in result.err, result.err
        return result

    return run


@pytest.fixture(scope="session")
def simulate(tmp_path_factory):
    """Takes a machine from sim/machines.py, and gives the environment under which the program sees it."""
    return lambda machine: install(machine, BUILD, tmp_path_factory.mktemp("machine"))


@pytest.fixture
def keep_cached():
    """Locks a file in the page cache until the test ends.

    Some kernels drop clean pages at any time, even with memory to spare. Without the right to lock, nothing is done.
    """
    map_locked = 0x2000
    with contextlib.ExitStack() as held:

        def keep(path):
            with open(path, "rb") as file, contextlib.suppress(BlockingIOError, PermissionError):
                held.enter_context(mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED | map_locked, mmap.PROT_READ))

        yield keep


@pytest.fixture(scope="session")
def captures():
    folder = Path(os.environ.get("GPUPATH_CAPTURES_DIR", ROOT.parent / "shared" / "captures"))
    if not folder.is_dir():
        pytest.skip(f"no captures at {folder}")
    return folder


@pytest.fixture(scope="session")
def on(gpupath, simulate):
    """Runs a command on a simulated machine, for JSON unless told otherwise."""

    def run(machine, command, *arguments, env=None, form="json"):
        quick = QUICK if command in ("check", "p2p") else ()
        return gpupath(command, *quick, "--format", form, *arguments, env={**simulate(machine), **(env or {})})

    return run
