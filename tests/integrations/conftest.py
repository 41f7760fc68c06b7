import os
import subprocess
from pathlib import Path

import pytest
from sim.troubles import exports


@pytest.fixture(scope="session")
def shipped():
    return Path(__file__).resolve().parents[2] / "integrations"


@pytest.fixture(scope="session")
def settings(build_dir, simulate, tmp_path_factory):
    """Writes a node's /etc/default/gpupath, and gives the whole environment of a script there, which has no PATH."""

    def write(machine, **more):
        file = tmp_path_factory.mktemp("node") / "settings"
        file.write_text(exports({**simulate(machine), "GPUPATH": build_dir / "gpupath", **more}))
        return {"GPUPATH_SETTINGS": str(file)}

    return write


@pytest.fixture(scope="session")
def script(tmp_path_factory):
    """Makes a program of some lines of shell."""

    def write(lines, name="program"):
        file = tmp_path_factory.mktemp("bin") / name
        file.write_text(f"#!/bin/sh\n{lines}\n")
        file.chmod(0o755)
        return file

    return write


@pytest.fixture(scope="session")
def run():
    def call(*command, env=os.environ, **how):
        return subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True, timeout=300, **how)

    return call
