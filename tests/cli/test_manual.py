"""The README's and the walk-throughs' commands run, their output is today's, and the manual's links lead somewhere."""

import json
import re
import shlex
import shutil
import struct
import sys
from pathlib import Path

import pytest
from sim import machines

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/import/fixtures"
TEXT = (ROOT / "README.md").read_text() + (ROOT / "docs/walkthroughs.md").read_text()
# A command's name alone is only mentioned.
COMMANDS = sorted(
    {*re.findall(r"^\$ (gpupath .+)", TEXT, re.MULTILINE), *re.findall(r"`(gpupath \w+ [^`]+|gpupath health)`", TEXT)}
)
SHOWN = re.findall(r"<!-- (\S+) -->\n```console\n\$ .*\n((?s:.*?))```", TEXT)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# The simulated machine has four GPUs and is sound; the logs tell of trouble.
FAULTY = ("--expect-gpus 8", "slurm-4711.out", "job.log")


@pytest.fixture(scope="module")
def machine(simulate):
    return simulate(machines.nvswitch(4))


@pytest.fixture
def folder(tmp_path):
    """With the files that the commands name."""
    for name, fixture in (("nccl-tests.log", "nccl-tests.txt"), ("dmesg.txt",) * 2, ("topo.txt",) * 2):
        shutil.copy(FIXTURES / fixture, tmp_path / name)
    for name in ("slurm-4711.out", "job.log"):
        (tmp_path / name).write_text("[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=6,\n")
    (tmp_path / "reports").mkdir()
    for node in ("a", "b"):
        shutil.copy(ROOT / "examples/reports/h100-wheel.json", tmp_path / f"reports/{node}.json")
    header = json.dumps({"weight": {"dtype": "U8", "shape": [1 << 20], "data_offsets": [0, 1 << 20]}}).encode()
    (tmp_path / "models/llama").mkdir(parents=True)
    (tmp_path / "models/llama/model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + bytes(1 << 20))
    (tmp_path / "trace_programs.py").write_text("open('models/llama/model.safetensors', 'rb').read()")
    return tmp_path


def test_the_patterns_find_the_commands_and_the_output():
    assert len(COMMANDS) >= 15 and len(SHOWN) == TEXT.count("<!--") >= 4


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_does_what_it_is_shown_for(gpupath, machine, folder, command):
    words = shlex.split(re.sub(r"--soak \S+", "--soak 1s", command))[1:]
    words = [sys.executable if word == "python" else word for word in words]
    if words[0] == "check":
        words += ["--iterations", "4", "--transfer-size", "512K"]
    if words[0] == "flags" and not shutil.which("nvcc"):
        pytest.skip("needs a CUDA toolkit")
    result = gpupath(*words, env=machine, cwd=folder)
    expected = {1} if any(part in command for part in FAULTY) else {0, 2} if "--soak" in words else {0}
    assert result.status in expected, result.out + result.err


@pytest.mark.parametrize("command", re.findall(r"srun [^`\n]*?gpupath ([^`\n]+)", TEXT))
def test_a_launched_command_takes_its_options(gpupath, command):
    assert gpupath(*shlex.split(command), "--help").status == 0


@pytest.mark.parametrize(("report", "shown"), SHOWN, ids=[report for report, _ in SHOWN])
def test_the_output_shown_is_what_its_report_gives(gpupath, report, shown):
    given = iter(gpupath("explain", ROOT / report).out.splitlines())
    for line in shown.splitlines():
        assert line == "..." or line in given, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}, path
