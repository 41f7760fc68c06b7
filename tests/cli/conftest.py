import pytest

# Small transfers and few round trips keep a simulated run short.
QUICK = ("--iterations", 4, "--transfer-size", "512K")


@pytest.fixture(scope="session")
def on(gpupath, simulate):
    """Runs a command on a simulated machine, for JSON unless told otherwise."""

    def run(machine, command, *arguments, env=None, form="json"):
        quick = QUICK if command in ("check", "p2p") else ()
        return gpupath(command, *quick, "--format", form, *arguments, env={**simulate(machine), **(env or {})})

    return run
