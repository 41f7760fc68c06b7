"""`gpupath trace` against its targets, on the programs of trace_programs.py, traced and plain in turns.

    python3 bench/trace_losses.py build/gpupath --folder /data [--only NAME...] [--keep FOLDER]

It needs a GPU, PyTorch, transformers, accelerate, the gpupath module, and 10 GB in the folder.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROGRAMS = Path(__file__).with_name("trace_programs.py")
MIB = 1 << 20
# The program with its options, and the most that tracing may cost it.
COSTS = {
    "copy-bound": ("batches", 0.03),
    "pinned": ("batches --fixed", 0.03),
    "compute": ("compute", 0.03),
    "launches": ("launches", 0.1),
}
# The program, and the kind of loss that must rank first.
CAUSES = {
    "pageable": ("batches", "pageable_copies"),
    "item": ("item", "small_copies"),
    "warm": ("from_pretrained", "file_read"),
    "cold": ("from_pretrained", "file_read"),
    "torch.load": ("torch_load", "file_read"),
    "loader": ("slow_loader", "idle_gpu"),
    "late": ("late_rank", "late_rank"),
    "turns": ("late_in_turns", "late_rank"),
}


@dataclass
class Run:
    seconds: float
    memory: int
    report: dict[str, Any]


def say(what: str, met: bool) -> bool:
    print(f"{what}: {'met' if met else 'MISSED'}", flush=True)
    return met


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder

    def run(self, program: str, traced_as: str | None = None, cold: bool = False) -> Run:
        for file in (self.folder / "model").glob("*.safetensors") if program.startswith("from_pretrained") else ():
            with file.open("rb", buffering=0) as opened:
                if cold:
                    os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                while not cold and opened.read(16 * MIB):
                    pass
        launcher = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"] * program.startswith("late")
        command = [sys.executable, *launcher, str(PROGRAMS), *program.split(), "--folder", str(self.folder)]
        path = (self.options.keep or self.folder) / f"{traced_as}.json"
        tracer = [str(self.options.gpupath), "trace", "--format", "json", "--output", str(path)] if traced_as else []
        done = subprocess.run(tracer + command, capture_output=True, text=True, check=False, timeout=300)
        if done.returncode != 0:
            sys.exit(f"{program} failed:\n{done.stderr}")
        return Run(**json.loads(done.stdout.splitlines()[-1]), report=json.loads(path.read_text()) if traced_as else {})

    def cost(self, name: str) -> bool:
        program, most = COSTS[name]
        pairs = [(self.run(program), self.run(program, name)) for _ in range(self.options.rounds)]
        costs = [traced.seconds / plain.seconds - 1 for plain, traced in pairs]
        times = ", ".join(f"{plain.seconds:.2f}/{traced.seconds:.2f}" for plain, traced in pairs)
        cost = statistics.median(costs)
        met = say(f"{name}: costs {cost:+.1%} against {most:.0%} (plain/traced seconds: {times})", cost <= most)
        if name == "copy-bound":
            return met
        verdicts = [traced.report["verdict"] for _, traced in pairs]
        return say(f"{name}: {' '.join(verdicts)}", set(verdicts) == {"pass"}) and met

    def memory(self) -> bool:
        plain = self.run("item --steps 0.1").memory
        short, long = (self.run(f"item --steps {steps}", "memory").memory - plain for steps in (0.5, 5))
        return say(f"memory: {short / MIB:.0f} MiB more, and {long / MIB:.0f} at ten times the run", long < 100 * MIB)

    def cause(self, name: str) -> bool:
        program, kind = CAUSES[name]
        cold = name == "cold"
        before, after = self.run(program, name, cold), self.run(f"{program} --fixed", f"{name}-fixed", cold)
        if not before.report["analysis"]["losses"]:
            return say(f"{name}: no loss was found", False)
        first = before.report["analysis"]["losses"][0]
        lost = first["seconds_lost"]
        found = [
            [finding["id"] for finding in run.report["findings"] if "seconds_lost" in finding]
            for run in (before, after)
        ]
        what = f"{name}: first is {first['what']} at {first.get('site')}, {lost:.2f} s"
        what += f"; findings {found[0]}, then {found[1]}"
        met = say(what, first["kind"] == kind and not set(found[0][:1]) & set(found[1]))
        if first["at_most"] or not found[0]:
            print(f"{name}: no saving was claimed; traced, it took {before.seconds:.2f} s, then {after.seconds:.2f}")
            return met
        slow, fast = (
            [self.run(one, cold=cold).seconds for _ in range(self.options.rounds)]
            for one in (program, f"{program} --fixed")
        )
        saved = statistics.median(slow) - statistics.median(fast)
        what = f"{name}: the fix saves {saved:.2f} of {statistics.median(slow):.2f} s, {saved / lost:.2f} of the claim"
        return say(what, abs(saved - lost) <= lost / 3) and met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpupath", type=Path)
    parser.add_argument("--folder", type=Path, required=True, help="on the drive to read from")
    parser.add_argument("--only", nargs="+", choices=[*COSTS, "memory", *CAUSES], default=[*COSTS, "memory", *CAUSES])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for the reports")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        bench = Bench(options, Path(folder))
        if {"warm", "cold", "torch.load"} & set(options.only):
            bench.run("make_model")
        met = [
            bench.cost(name) if name in COSTS else bench.cause(name) if name in CAUSES else bench.memory()
            for name in options.only
        ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
