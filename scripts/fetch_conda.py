"""The part of fetch_conda.sh that solves and installs: fetch_conda.py CACHE PREFIX PACKAGE..."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(cache: Path, prefix: Path, packages: list[str]) -> None:
    # The machine's driver must not decide which build of a package is taken.
    machine = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides(cuda=rattler.Override.string("")))
    wanted = [package for package in packages if not package.startswith("-")]
    barred = [f"{package[1:]} <0.0a0" for package in packages if package.startswith("-")]
    records = await rattler.solve(["conda-forge"], wanted, constraints=barred, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=cache, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    # rattler's threads outlive the call, and can crash an interpreter that is shutting down.
    os._exit(0)
