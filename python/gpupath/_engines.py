"""The entry points of vLLM and SGLang. The engine still chooses the files, and only their reading is replaced."""

import copy
import importlib
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

from . import _native
from ._load import iter_safetensors, open_checkpoint


def _weights(files: Iterable[str], wanted: Callable[[str], bool] | None = None) -> Iterator[tuple[str, Any]]:
    """File by file, since an engine lets a later file repeat a name."""
    torch = importlib.import_module("torch")
    device = "cuda" if torch.version.cuda and torch.cuda.is_initialized() else "cpu"
    files = sorted(files)
    # Whether they fit the page cache is a question of them all.
    fit = sum(map(os.path.getsize, files)) * 1.25 <= _native.free_memory()
    for file in files:
        names = None if wanted is None else list(filter(wanted, open_checkpoint(file).names()))
        yield from iter_safetensors(file, device, names=names, page_cache=fit)


def register_with_vllm() -> None:
    """Adds --load-format gpupath. vLLM calls it in every process, and may call it again."""
    loaders = importlib.import_module("vllm.model_executor.model_loader")
    if "gpupath" in loaders._LOAD_FORMAT_TO_MODEL_LOADER:
        return
    default = importlib.import_module("vllm.model_executor.model_loader.default_loader")
    helpers = importlib.import_module("vllm.model_executor.model_loader.weight_utils")

    def weights(files: list[str], *_: Any, local_expert_ids: set[int] | None = None, **__: Any) -> Any:
        skips = None if local_expert_ids is None else helpers.should_skip_weight
        return _weights(files, skips and (lambda name: not skips(name, local_expert_ids)))

    class GpupathLoader(default.DefaultModelLoader):  # type: ignore[misc, name-defined]
        def __init__(self, load_config: Any) -> None:
            # The stock loader finds the files, and refuses a format that it does not know.
            as_safetensors = copy.copy(load_config)
            as_safetensors.load_format = "safetensors"
            super().__init__(as_safetensors)

        def _get_weights_iterator(self, source: Any) -> Any:
            # TorchAO's tensors are put together from several.
            if self.load_config.safetensors_load_strategy == "torchao":
                return super()._get_weights_iterator(source)
            with mock.patch.multiple(
                default, safetensors_weights_iterator=weights, multi_thread_safetensors_weights_iterator=weights
            ):
                return super()._get_weights_iterator(source)

    loaders.register_model_loader("gpupath")(GpupathLoader)


def register_with_sglang() -> None:
    """SGLang runs every installed plug-in and has no way to add a format, so this one waits for GPUPATH_SGLANG=1."""
    if os.environ.get("GPUPATH_SGLANG") != "1":
        return
    hooks = importlib.import_module("sglang.srt.plugins.hook_registry")

    def weights(_stock: Any, files: list[str], *_: Any, **__: Any) -> Any:
        return _weights(files)

    for name in ("safetensors_weights_iterator", "buffered_multi_thread_safetensors_weights_iterator"):
        hooks.HookRegistry.register(f"sglang.srt.model_loader.loader.{name}", weights, hooks.HookType.AROUND)
