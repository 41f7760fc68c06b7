"""Ordinary PyTorch programs, each with one planted loss or none, and the fix that `gpupath trace` advises.

    python3 bench/trace_programs.py NAME [--fixed] [--steps FACTOR] [--folder FOLDER]

Each prints the seconds of its main part, and its process's peak memory, as JSON.
"""

import argparse
import contextlib
import json
import os
import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

Work = Callable[[], Any]


def trainer(width: int = 2048) -> Callable[[Any], Any]:
    """One step of a small classifier of images, warmed up."""
    nn = torch.nn
    layers = [layer for _ in range(4) for layer in (nn.Linear(width, width), nn.ReLU())]
    model = nn.Sequential(
        nn.Conv2d(3, width, 16, 16), nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.LazyLinear(width), *layers
    )
    model.cuda()(torch.randn(2, 3, 32, 32, device="cuda"))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

    def step(images: Any) -> Any:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(images).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return step


def batches(options: argparse.Namespace) -> Work:
    """Training on one batch of 77 MB, which is pageable unless it is fixed."""
    step = trainer()
    batch = torch.randn(128, 3, 224, 224)
    batch = batch.pin_memory() if options.fixed else batch
    step(batch.cuda())

    def work() -> None:
        for _ in range(int(200 * options.steps)):
            step(batch.to("cuda", non_blocking=options.fixed))

    return work


def compute(options: argparse.Namespace) -> Work:
    matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    matrix @ matrix
    return lambda: [(matrix @ matrix).shape for _ in range(int(800 * options.steps))]


def launches(options: argparse.Namespace) -> Work:
    value = torch.zeros(16, device="cuda").add_(1)

    def work() -> None:
        for _ in range(int(500_000 * options.steps)):
            value.add_(1)

    return work


def item(options: argparse.Namespace) -> Work:
    values = torch.rand(1000, device="cuda")
    (values.sum() + 1).item()

    def work() -> None:
        total, on_gpu = 0.0, torch.zeros((), device="cuda")
        for _ in range(int(100_000 * options.steps)):
            loss = values.sum()
            if options.fixed:
                on_gpu += loss
            else:
                total += loss.item()

    return work


class Samples(torch.utils.data.Dataset):  # type: ignore[misc]
    def __init__(self, count: int, side: int, seconds: float) -> None:
        self.count, self.image, self.seconds = count, torch.randn(3, side, side), seconds

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        until = time.perf_counter() + self.seconds
        while time.perf_counter() < until:
            pass
        return self.image


def loading(loader: Any, side: int) -> Work:
    step = trainer()
    step(torch.randn(loader.batch_size, 3, side, side, device="cuda"))
    return lambda: [step(batch.to("cuda", non_blocking=True)).shape for batch in loader]


def slow_loader(options: argparse.Namespace) -> Work:
    """Small samples that take a millisecond each to make."""
    samples = Samples(int(3200 * options.steps), 32, 0.001)
    return loading(torch.utils.data.DataLoader(samples, 32, num_workers=12 if options.fixed else 1), 32)


def large_loader(options: argparse.Namespace) -> Work:
    """Batches of 77 MB from eight workers. Here, "fixed" is pin_memory=True, which may only move the wait."""
    samples = Samples(int(128 * 80 * options.steps), 224, 0)
    return loading(torch.utils.data.DataLoader(samples, 128, num_workers=8, pin_memory=options.fixed), 224)


def two_ranks(options: argparse.Namespace, late_in: Callable[[int], int]) -> Work:
    """Under torchrun. The ranks pose as hosts, since NCCL lets no two on one host share a GPU."""
    rank = int(os.environ["RANK"])
    os.environ.update(NCCL_HOSTID=f"rank{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_NET="Socket", NCCL_NVLS_ENABLE="0")
    torch.distributed.init_process_group("nccl", device_id=torch.device("cuda:0"))
    gradient = torch.ones(1 << 18, device="cuda")
    torch.distributed.all_reduce(gradient)

    def work() -> None:
        for step in range(int(60 * options.steps)):
            if rank == late_in(step) and not options.fixed:
                time.sleep(0.03)
            torch.distributed.all_reduce(gradient.mul_(0.5))
            torch.cuda.synchronize()

    return work


def late_rank(options: argparse.Namespace) -> Work:
    return two_ranks(options, lambda _: 1)


def late_in_turns(options: argparse.Namespace) -> Work:
    return two_ranks(options, lambda step: step % 2)


def make_model(options: argparse.Namespace) -> Work:
    """Writes what the loaders read: 5 GB, shaped like a language model."""
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(hidden_size=3072, intermediate_size=8192, num_hidden_layers=21, num_attention_heads=24)
    with torch.device("cuda"):
        model = LlamaForCausalLM._from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(options.folder / "model", max_shard_size="2GB")
    torch.save(model.state_dict(), options.folder / "model.pt")
    return os.sync


def from_pretrained(options: argparse.Namespace) -> Work:
    import accelerate  # noqa: F401 (or the timed part would import it)
    import gpupath
    from transformers import LlamaForCausalLM

    def work() -> Any:
        with gpupath.fast_loading() if options.fixed else contextlib.nullcontext():
            return LlamaForCausalLM.from_pretrained(options.folder / "model", device_map="cuda")

    return work


def torch_load(options: argparse.Namespace) -> Work:
    if not options.fixed:
        return lambda: torch.load(options.folder / "model.pt", map_location="cuda")
    import gpupath

    return lambda: gpupath.load_safetensors(options.folder / "model")


PROGRAMS = [
    batches,
    compute,
    launches,
    item,
    slow_loader,
    large_loader,
    late_rank,
    late_in_turns,
    make_model,
    from_pretrained,
    torch_load,
]


def main() -> None:
    programs = {program.__name__: program for program in PROGRAMS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=programs)
    parser.add_argument("--fixed", action="store_true")
    parser.add_argument("--steps", type=float, default=1)
    parser.add_argument("--folder", type=Path, default=Path())
    options = parser.parse_args()
    torch.zeros(1, device="cuda")
    work = programs[options.name](options)
    torch.cuda.synchronize()
    start = time.perf_counter()
    kept = work()
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    del kept
    if os.environ.get("RANK", "0") == "0":
        print(json.dumps({"seconds": seconds, "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024}))
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
