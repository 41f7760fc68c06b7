"""A model's folder, and file systems that do not tell what they have cached."""

import json
import os
import subprocess

import pytest


@pytest.fixture
def model(tmp_path):
    header = json.dumps({"NAME": {"dtype": "U8", "shape": [70000], "data_offsets": [0, 70000]}}).encode()
    for number in (1, 2):
        content = len(header).to_bytes(8, "little") + header.replace(b"NAME", b"w_%02d" % number) + os.urandom(70000)
        (tmp_path / f"model-0000{number}-of-00002.safetensors").write_bytes(content)
    return tmp_path


def test_a_folders_shards_are_each_read(gpupath, gpu, model):
    result = gpupath("read", model, "--format", "json", env=gpu)
    reads = [(os.path.basename(read["from"])[:11], read["verified"]) for read in result.report["measurements"]]
    assert reads == [("model-00001", True), ("model-00002", True)]
    text = gpupath("read", model, env=gpu).out
    assert "model-00001" in text and "model-00002" in text


def test_a_truncated_or_missing_shard_is_named(gpupath, gpu, model):
    shard = model / "model-00002-of-00002.safetensors"
    os.truncate(shard, 5000)
    result = gpupath("read", model, env=gpu)
    assert result.status == 65 and shard.name in result.err and "truncated" in result.err
    shard.unlink()
    assert f"{shard.name} is missing" in gpupath("read", model, env=gpu).err


@pytest.mark.parametrize("cold", [False, True])
def test_another_users_file_on_an_overlay_is_known_to_be_cold_or_warm(build_dir, tmp_path, keep_cached, cold):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
    with open(tmp_path / "one/data", "wb") as file:
        file.write(os.urandom(32 << 20))
        os.fsync(file.fileno())
        if cold:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        else:
            keep_cached(file.name)
    mount = "mount -t overlay none -o lowerdir=one:two /mnt"
    if subprocess.run(["unshare", "-m", "sh", "-c", mount], cwd=tmp_path, capture_output=True).returncode != 0:
        pytest.skip("needs the right to mount an overlay")
    script = f"{mount} && exec setpriv --reuid 65534 /proc/self/fd/0 read /mnt/data --to host --format json"
    with open(build_dir / "gpupath", "rb") as program:
        output = subprocess.check_output(["unshare", "-m", "sh", "-c", script], cwd=tmp_path, stdin=program)
    assert json.loads(output)["measurements"][0]["method"] == ("direct" if cold else "buffered")
