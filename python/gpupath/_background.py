"""Copies tensors out to host memory, so that they can be written while training goes on."""

import functools
import os
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from . import _native

_CHUNK = 64 << 20
"""PyTorch rounds pinned memory up to a power of two, and keeps it for the next save."""


class _Pinned:
    """Hands out pinned memory in pieces, of which none is wasted."""

    def __init__(self, torch: Any, size: int) -> None:
        self._torch, self._left = torch, size
        self._room = torch.empty(0, dtype=torch.uint8, device="cpu")
        self._streams: set[Any] = set()

    def copy(self, tensor: Any) -> list[Any]:
        torch = self._torch
        rest = tensor.detach().resolve_conj().resolve_neg().contiguous().view(-1).view(torch.uint8)
        self._streams.add(torch.cuda.current_stream(tensor.device))
        parts = []
        while len(rest):
            if not len(self._room):
                self._room = torch.empty(min(_CHUNK, self._left), dtype=torch.uint8, device="cpu", pin_memory=True)
            count = min(len(rest), len(self._room))
            parts.append(self._room[:count].copy_(rest[:count], non_blocking=True))
            rest, self._room, self._left = rest[count:], self._room[count:], self._left - count
        return parts

    def wait(self) -> None:
        for stream in self._streams:
            stream.synchronize()


def _copy_out(tensors: list[list[Any]], size: int) -> None:
    """Replaces each list's one array by copies of its bytes."""
    pinned = None
    for parts in tensors:
        (array,) = parts
        if getattr(array, "is_cuda", False):
            pinned = pinned or _Pinned(sys.modules["torch"], size)
            parts[:] = pinned.copy(array)
        else:
            parts[0] = array.detach().clone() if hasattr(array, "clone") else getattr(array, "get", array.copy)()
    if pinned:
        pinned.wait()


@functools.cache
def _writer(process: int) -> ThreadPoolExecutor:
    """A forked child needs one of its own."""
    return ThreadPoolExecutor(1, f"gpupath-save-{process}")


def _report(future: Future[None]) -> None:
    if not future.cancelled() and (error := future.exception()):
        print(f"gpupath: a save in the background failed: {error}", file=sys.stderr)


def start(save: Callable[[], None], tensors: list[list[Any]], size: int) -> Future[None]:
    writer = _writer(os.getpid())
    if size * 1.25 > _native.free_memory():
        # On this thread, whose streams the tensors' work is queued on, and after the earlier saves.
        future = writer.submit(lambda: None)
        wait([future])
        save()
        return future
    _copy_out(tensors, size)
    future = writer.submit(save)
    future.add_done_callback(_report)
    return future
