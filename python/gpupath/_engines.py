"""The entry points of vLLM and SGLang. The engine still chooses the files, and only their reading is replaced."""

import contextlib
import copy
import importlib
import os
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from . import _native
from ._load import USUAL_BUFFER, iter_safetensors, open_checkpoint

Weights = Iterator[tuple[str, Any]]


def _room(device: str) -> int:
    if device == "cpu":
        return _native.free_memory()
    cuda = importlib.import_module("torch").cuda
    return int(cuda.mem_get_info()[0] + cuda.memory_reserved() - cuda.memory_allocated())


def _while_there_is_room(file: str, left: dict[str, int], device: str, page_cache: bool) -> Weights:
    """Takes each tensor that it yields out of `left`, which gives their sizes.

    A tensor can be larger than one rank's GPU, and some models keep all that they are given until the last has come.
    """
    # The engine may need as much again, to convert or rearrange it.
    most = _room(device) // 2 - USUAL_BUFFER
    names = [name for name, size in left.items() if size <= most]
    if not names:
        return
    needed = USUAL_BUFFER + max(left[name] for name in names)
    since_look = 0
    stream = iter_safetensors(file, device, names=names, buffer_size=USUAL_BUFFER, page_cache=page_cache)
    with contextlib.closing(stream):
        for name, tensor in stream:
            since_look += left.pop(name)
            yield name, tensor
            if since_look >= USUAL_BUFFER // 4:
                since_look = 0
                if _room(device) < needed:
                    return


def _weights(files: list[str], wanted: Callable[[str], bool] | None = None, page_cache: bool = True) -> Weights:
    """File by file, since an engine lets a later file repeat a name."""
    torch = importlib.import_module("torch")
    device = "cuda" if torch.version.cuda and torch.cuda.is_initialized() else "cpu"
    # Whether they fit the page cache is a question of them all.
    page_cache = page_cache and sum(map(os.path.getsize, files)) * 1.25 <= _native.free_memory()
    for file in files:
        checkpoint = open_checkpoint(file)
        left = {name: checkpoint.describe(name)[2] for name in checkpoint.names() if wanted is None or wanted(name)}
        yield from _while_there_is_room(file, left, device, page_cache)
        if left:
            warnings.warn(f"gpupath: too little {device} memory is free, so some tensors are only mapped", stacklevel=1)
            with importlib.import_module("safetensors").safe_open(file, "pt") as mapped:
                yield from ((name, mapped.get_tensor(name)) for name in left)


def _by_numbers(file: str) -> list[str | int]:
    """vLLM's order of files, in which part 2 comes before part 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", os.path.basename(file)))]


def register_with_vllm() -> None:
    """Adds --load-format gpupath. vLLM calls it in every process, and may call it again."""
    loaders = importlib.import_module("vllm.model_executor.model_loader")
    if "gpupath" in loaders._LOAD_FORMAT_TO_MODEL_LOADER:
        return
    default = importlib.import_module("vllm.model_executor.model_loader.default_loader")
    helpers = importlib.import_module("vllm.model_executor.model_loader.weight_utils")

    def weights(files: list[str], *_: Any, local_expert_ids: set[int] | None = None, **__: Any) -> Any:
        skips = None if local_expert_ids is None else helpers.should_skip_weight
        return _weights(sorted(files, key=_by_numbers), skips and (lambda name: not skips(name, local_expert_ids)))

    class GpupathLoader(default.DefaultModelLoader):  # type: ignore[misc, name-defined]
        def __init__(self, load_config: Any) -> None:
            # The stock loader refuses a format that it does not know. By default it also finds Mistral's files.
            as_default = copy.copy(load_config)
            as_default.load_format = "auto"
            super().__init__(as_default)

        def _get_weights_iterator(self, source: Any) -> Any:
            # TorchAO's tensors are put together from several.
            if self.load_config.safetensors_load_strategy == "torchao":
                return super()._get_weights_iterator(source)
            ours = mock.Mock(side_effect=weights)
            with mock.patch.multiple(
                default, safetensors_weights_iterator=ours, multi_thread_safetensors_weights_iterator=ours
            ):
                tensors = super()._get_weights_iterator(source)
            if not ours.called:
                warnings.warn(f"gpupath: {source.model_or_path} is not in safetensors, so vLLM reads it", stacklevel=1)
            return tensors

    loaders.register_model_loader("gpupath")(GpupathLoader)


def register_with_sglang() -> None:
    """SGLang runs every installed plug-in and has no way to add a format, so this one waits for GPUPATH_SGLANG=1."""
    if os.environ.get("GPUPATH_SGLANG") != "1":
        return
    hooks = importlib.import_module("sglang.srt.plugins.hook_registry")

    def weights(_stock: Any, files: list[str], *_: Any, drop_cache_after_load: bool = False, **__: Any) -> Any:
        return _weights(files, page_cache=not drop_cache_after_load)

    for name in ("safetensors_weights_iterator", "buffered_multi_thread_safetensors_weights_iterator"):
        hooks.HookRegistry.register(f"sglang.srt.model_loader.loader.{name}", weights, hooks.HookType.AROUND)
