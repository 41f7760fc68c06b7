import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sim import machines

FETCHED = Path(__file__).resolve().parents[2] / ".deps"


@pytest.fixture(params=["own", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15", "3.15t"])
def python(request):
    """Each build of CPython that the tracer knows, and the machine has."""
    if request.param == "own":
        return sys.executable
    path = f"{FETCHED}/python-{request.param}/bin:{os.environ['PATH']}"
    program = shutil.which(f"python{request.param}", path=path)
    if not program or subprocess.run([program, "-c", ""], capture_output=True).returncode != 0:
        pytest.skip(f"there is no python{request.param}")
    return program


@pytest.fixture
def machine():
    return machines.one_gpu()


@pytest.fixture
def trace(gpupath, simulate, machine, tmp_path):
    """Gives the command's result, and the report."""
    (tmp_path / "data").write_bytes(os.urandom(1 << 20))
    (tmp_path / "tmp").mkdir()
    settings = {**simulate(machine), "TMPDIR": str(tmp_path / "tmp")}

    def run(*command, stdin=None, options=(), **variables):
        options = ["trace", "--format", "json", "--output", "report.json", *options, "--"]
        result = gpupath(*options, *command, env={**settings, **variables}, cwd=tmp_path, stdin=stdin)
        assert not list((tmp_path / "tmp").iterdir())
        return result, json.loads((tmp_path / "report.json").read_text())

    run.library_path = settings["LD_LIBRARY_PATH"]
    return run
