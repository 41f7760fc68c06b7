"""The plug-ins in the real vLLM and SGLang, as far as their loaders go without a model. Each skips without it."""

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("gpupath._native", reason="the Python package was not built", exc_type=ImportError)

import gpupath  # noqa: E402
from gpupath import _engines  # noqa: E402

WEIGHTS = {f"model.layers.0.mlp.experts.{i}.up_proj.weight": torch.full((64, 64), float(i)) for i in range(4)}


@pytest.fixture
def folder(tmp_path):
    gpupath.save_safetensors(WEIGHTS, tmp_path, max_shard_size=40_000)
    return str(tmp_path)


def read_by_us(weights):
    before = gpupath.stats().bytes_read
    found = {name: tensor.cpu() for name, tensor in weights}
    assert gpupath.stats().bytes_read - before == sum(tensor.nbytes for tensor in found.values())
    return found


@pytest.mark.parametrize("experts", [None, {1, 3}])
def test_vllm_takes_the_format_and_reads_only_this_ranks_experts(folder, experts):
    loaders = pytest.importorskip("vllm.model_executor.model_loader")
    config = pytest.importorskip("vllm.config.load").LoadConfig(load_format="gpupath")
    for _ in range(2):
        _engines.register_with_vllm()
    loader = loaders.get_model_loader(config)
    loader.local_expert_ids = experts
    found = read_by_us(loader._get_weights_iterator(loader.Source(folder, None, prefix="outer.")))
    wanted = {name: tensor for i, (name, tensor) in enumerate(WEIGHTS.items()) if i in (experts or range(4))}
    assert len(found) == len(wanted) and all(torch.equal(found["outer." + name], wanted[name]) for name in wanted)
    assert config.load_format == "gpupath"


def test_sglangs_hook_waits_for_its_variable(folder, monkeypatch):
    hooks = pytest.importorskip("sglang.srt.plugins.hook_registry").HookRegistry
    loader = pytest.importorskip("sglang.srt.model_loader.loader")
    stock = loader.buffered_multi_thread_safetensors_weights_iterator
    _engines.register_with_sglang()
    hooks.apply_hooks()
    assert loader.buffered_multi_thread_safetensors_weights_iterator is stock
    monkeypatch.setenv("GPUPATH_SGLANG", "1")
    _engines.register_with_sglang()
    hooks.apply_hooks()
    files = [f"{folder}/model-0000{i}-of-00002.safetensors" for i in (1, 2)]
    found = read_by_us(loader.buffered_multi_thread_safetensors_weights_iterator(files, max_workers=8))
    assert all(torch.equal(found[name], tensor) for name, tensor in WEIGHTS.items())
