"""NVIDIA's own libcufile, over the simulated driver, in namespaces that have what it insists on."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
# A udev record for the data's drive, and a /proc with a list of modules.
SETUP = """set -e
mount -t tmpfs none /run && mkdir -p /run/udev/data /run/proc
printf 'E:ID_FS_USAGE=filesystem\\nE:ID_FS_TYPE=ext4\\nE:ID_FS_UUID_ENC=0\\nE:ID_FS_UUID=0\\n' >/run/udev/data/b$0
if ! test -e /proc/modules; then
  mount --rbind /proc /run/proc && mount -t tmpfs none /proc
  ln -s -t /proc /run/proc/[a-z]* $(seq -f /run/proc/%g 300) && touch /proc/modules
fi
"$@"
"""


@pytest.fixture
def run(build_dir, gpu, data, tmp_path):
    folders = [ROOT / ".deps/nvidia/nvidia/cu13/lib", Path("/usr/local/cuda/lib64")]
    library = next((folder / "libcufile.so.0" for folder in folders if (folder / "libcufile.so.0").exists()), None)
    # cuFile keeps its counters in System V shared memory under the process's id, which is the same in every run here.
    unshare = ["unshare", "--mount", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
    kind = subprocess.check_output(["findmnt", "-no", "FSTYPE", "-T", data], text=True).split()[-1]
    if library is None or os.environ.get("GPUPATH_SANITIZE") or kind != "ext4":
        pytest.skip("needs libcufile, a build without sanitizers, and ext4")
    if subprocess.run([*unshare, "mount", "-t", "tmpfs", "none", "/run"], capture_output=True).returncode != 0:
        pytest.skip("needs the right to make namespaces")
    (tmp_path / "real").mkdir()
    (tmp_path / "real/libcufile.so.0").symlink_to(library)
    environment = {**os.environ, **gpu, "LD_LIBRARY_PATH": f"{tmp_path / 'real'}:{gpu['LD_LIBRARY_PATH']}"}
    device = f"{os.major(data.stat().st_dev)}:{os.minor(data.stat().st_dev)}"

    def run(*arguments):
        command = [*unshare, "bash", "-c", SETUP, device, build_dir / "gpupath", *arguments]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        # As it closes, cuFile makes one call without a context, to which the simulated driver objects.
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    return run


def test_its_fallback_delivers_every_byte_and_is_counted(run, data):
    report = run("read", data, "--compat-mode", "off", "--task-size", "256K", "--format", "json")
    (read,) = report["measurements"]
    assert (read["method"], read["verified"], read["bytes"]) == ("cufile", True, data.stat().st_size)
    assert {path for path, count in read["requests"].items() if count} == {"cufile_posix"}, read["reason"]


def test_without_a_list_of_modules_it_is_not_opened(gpupath, gpu, data):
    environment = {**gpu, "GPUPATH_SIM_CUFILE": "open=hang"}
    modules = Path(gpu["HWLOC_FSROOT"], "proc/modules")
    modules.unlink()
    try:
        result = gpupath("read", data, "--compat-mode", "off", "--format", "json", env=environment)
    finally:
        modules.touch()
    assert "/proc/modules" in result.findings()["storage-not-measured"]["evidence"]
