"""Loads one cached checkpoint into a GPU with gpupath and with its peers, and prints each target.

    python3 bench/load_checkpoint.py --folder /data [--path FOLDER_TO_IMPORT_FROM]...

It needs a GPU, PyTorch and safetensors; fastsafetensors and InstantTensor join if they can be imported. Every contender
runs in a process of its own, starts each pass with an empty allocator, and is checked against the safetensors library.
"""

import argparse
import gc
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

PASSES = 3


def make_checkpoint(path: str) -> None:
    """200 tensors and 4 GB, shaped like a language model's."""
    import torch
    from safetensors.torch import save_file

    layer = [(3072, 3072), (1024, 3072), (1024, 3072), (3072, 3072), (7168, 3072), (7168, 3072), (3072, 7168)]
    shapes = [(16000, 3072), (3072,), *(layer + [(3072,), (3072,)]) * 22]
    save_file({f"t{i}": torch.randn(s, dtype=torch.bfloat16, device="cuda") for i, s in enumerate(shapes)}, path)


def with_gpupath(path: str) -> Any:
    import gpupath

    return gpupath.load_safetensors(path)


def with_safetensors(path: str) -> Any:
    from safetensors.torch import load_file

    return load_file(path, device="cuda")


def with_fastsafetensors(path: str) -> Any:
    from fastsafetensors import SafeTensorsFileLoader

    loader = SafeTensorsFileLoader(None, "cuda:0", nogds=True)
    loader.add_filenames({0: [path]})
    buffers = loader.copy_files_to_device()
    tensors = {name: buffers.get_tensor(name) for name in loader.get_keys()}
    return tensors, lambda: (buffers.close(), loader.close())


def with_instanttensor(path: str, backend: str | None = None) -> Any:
    import instanttensor

    choice = {} if backend is None else {"backend": instanttensor.Backend[backend]}
    with instanttensor.safe_open(path, framework="pt", device=0, **choice) as file:
        return dict(file.tensors())


CONTENDERS: dict[str, Callable[[str], Any]] = {
    "gpupath": with_gpupath,
    "safetensors": with_safetensors,
    "fastsafetensors": with_fastsafetensors,
    "instanttensor": with_instanttensor,
    "instanttensor mmap": lambda path: with_instanttensor(path, "MMAP"),
    "instanttensor buffered": lambda path: with_instanttensor(path, "URING_BUFFERED"),
}


def contend(who: str, path: str) -> dict[str, float]:
    import torch
    from safetensors import safe_open

    __import__(who.split()[0])
    torch.zeros(1, device="cuda")
    size = os.path.getsize(path)
    rates = []
    for turn in range(PASSES):
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        free = torch.cuda.mem_get_info()[0]
        start = time.perf_counter()
        loaded = CONTENDERS[who](path)
        torch.cuda.synchronize()
        rates.append(size / (time.perf_counter() - start) / 1e9)
        print(f"pass {turn + 1}: {rates[-1]:.1f} GB/s", file=sys.stderr)
        tensors, release = loaded if isinstance(loaded, tuple) else (loaded, lambda: None)
        if turn == 0:
            peak = max(torch.cuda.max_memory_reserved(), free - torch.cuda.mem_get_info()[0]) / size
        if turn == PASSES - 1:
            with safe_open(path, "pt", device="cuda") as truth:
                assert all(torch.equal(tensors[name], truth.get_tensor(name)) for name in truth.keys())  # noqa: SIM118
        release()
        del loaded, tensors, release
    return {"first": rates[0], "median": statistics.median(rates[1:]), "memory": peak}


def main() -> None:
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(contend(*sys.argv[2:])))
        return
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", default=".", help="where the checkpoint goes")
    parser.add_argument("--path", action="append", default=[], help="a folder to import from")
    parser.add_argument("--only", action="append", choices=CONTENDERS)
    parser.add_argument("--timeout", type=int, default=120, help="seconds for each contender")
    options = parser.parse_args()
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([*options.path, os.getenv("PYTHONPATH", "")])}
    results = {}
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path = os.path.join(folder, "model.safetensors")
        make_checkpoint(path)
        for who in options.only or CONTENDERS:
            done = subprocess.run(
                ["timeout", str(options.timeout), sys.executable, __file__, "--child", who, path],
                env=environment,
                capture_output=True,
                text=True,
            )
            if done.returncode != 0:
                print(
                    f"{who}: failed with status {done.returncode}: {done.stderr.strip().splitlines()[-1:]}", flush=True
                )
                continue
            got = results[who] = json.loads(done.stdout.splitlines()[-1])
            print(
                "{}: first {first:.1f}, later {median:.1f} GB/s; memory {memory:.3f}".format(who, **got),
                flush=True,
            )
    if {"gpupath", "safetensors"} <= results.keys():
        ratios = [results["gpupath"][when] / results["safetensors"][when] for when in ("first", "median")]
        print("against safetensors: first {:.1f}, later {:.1f}; the targets are 7, and 1.02 for memory".format(*ratios))


if __name__ == "__main__":
    main()
