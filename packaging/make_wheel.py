"""Packs what dist.sh has staged as a wheel: make_wheel.py STAGE PLATFORM FOLDER

The archive's tree becomes the wheel's data, so pip puts the program itself on the path, with no launcher before it.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scikit_build_core.build import prepare_metadata_for_build_wheel

# The C++ library is no use in a Python environment.
LEFT_OUT = shutil.ignore_patterns("include", "cmake", "libgpupath.so*", "__pycache__")


def main(stage: Path, platform: str, folder: str) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        wheel = Path(temporary)
        info = wheel / prepare_metadata_for_build_wheel(temporary)
        lines = ["Wheel-Version: 1.0", "Generator: gpupath", "Root-Is-Purelib: false", f"Tag: cp310-abi3-{platform}"]
        (info / "WHEEL").write_text("\n".join(lines) + "\n")
        shutil.copytree("python/gpupath", wheel / "gpupath", ignore=LEFT_OUT)
        shutil.copytree(stage / "modules", wheel / "gpupath", dirs_exist_ok=True)
        shutil.copytree(stage / "tree", info.with_suffix(".data") / "data", ignore=LEFT_OUT)
        subprocess.run(
            [sys.executable, "-m", "wheel", "pack", "--dest-dir", folder, wheel], check=True, stdout=subprocess.DEVNULL
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
