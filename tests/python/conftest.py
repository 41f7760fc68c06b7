"""Most of these tests need no GPU. Those for PyTorch, CuPy and a real GPU skip where that is missing."""

import os
import sys
from pathlib import Path

BUILD = Path(os.environ.get("GPUPATH_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
sys.path.insert(0, str(BUILD / "python"))

# They add no code of ours for a sanitizer to see, and take minutes to import under it.
if os.environ.get("GPUPATH_SANITIZE"):
    sys.modules.update(transformers=None, diffusers=None)
