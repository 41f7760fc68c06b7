import json
import os

import pytest
from sim import machines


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
