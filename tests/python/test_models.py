"""PyTorch's tensors, and the real transformers and diffusers: on the CPU, and on a GPU where there is one."""

import os
import warnings

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("gpupath._native", reason="the Python package was not built", exc_type=ImportError)

import gpupath  # noqa: E402
from gpupath import _fast_loading, _frameworks  # noqa: E402

reference = pytest.importorskip("safetensors.torch")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


def same(one, other):
    def raw(tensor):
        return tensor.detach().cpu().contiguous().view(-1).view(torch.uint8)

    return (one.dtype, one.shape) == (other.dtype, other.shape) and torch.equal(raw(one), raw(other))


def test_small_tensors_in_blocks_have_storages_of_their_own(tmp_path, device, monkeypatch):
    class Packing(_frameworks.Torch):
        def __init__(self, device):
            super().__init__(device)
            self.block = self._storage

    monkeypatch.setattr(_frameworks, "Torch", Packing)
    torch.manual_seed(1)
    sizes = [(256, 512), (333, 211), (7,), (1024, 1024)]
    tensors = {f"{i}": torch.randn(sizes[i % 4 if i % 10 == 0 or i % 4 < 3 else 0]).bfloat16() for i in range(500)}
    reference.save_file(tensors, tmp_path / "a")
    loaded = gpupath.load_safetensors(tmp_path / "a", device)
    streamed = dict(gpupath.iter_safetensors(tmp_path / "a", device, buffer_size=20 << 20))
    assert all(same(loaded[name], tensor) and same(streamed[name], tensor) for name, tensor in tensors.items())
    assert all(tensor.untyped_storage().nbytes() == tensor.nbytes for tensor in loaded.values())
    assert any(not tensor.untyped_storage().resizable() for tensor in loaded.values())
    reference.save_file(loaded, tmp_path / "b")


@pytest.mark.parametrize("save", [gpupath.save_safetensors, lambda *a: gpupath.save_safetensors_async(*a).result()])
def test_tensors_of_any_layout_are_saved(tmp_path, device, save):
    grid = torch.randn(3000, 7001, device=device)
    tensors = {"grid": grid, "tied": grid, "turned": grid.T, "half": torch.nn.Parameter(grid[:9].bfloat16())}
    tensors |= {"eight": grid[0].to(torch.float8_e4m3fn), "none": grid[:0], "one": grid[0, 0], "host": torch.arange(5)}
    save(tensors, tmp_path / "a")
    loaded = reference.load_file(tmp_path / "a")
    assert all(same(loaded[name], tensor) for name, tensor in tensors.items())


def test_slices_of_any_dimension(tmp_path, device):
    grid = torch.randn(2048, 4096).bfloat16()
    reference.save_file({"w": grid}, tmp_path / "a")
    part = gpupath.safe_open(tmp_path / "a", "pt", device).get_slice("w")
    everything = slice(None)
    for index in (
        ...,
        slice(512, 1024),
        (everything, slice(1024, 2048)),
        (everything, 5),
        (3, 4),
        [],
        (slice(0, None, 3), slice(9, 900)),
    ):
        tensor = part[index]
        assert same(tensor, grid[index]) and tensor.device.type == device
        assert tensor.untyped_storage().nbytes() == tensor.nbytes


def test_a_read_during_a_graphs_capture_is_refused_and_the_capture_lives(tmp_path):
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    (tmp_path / "a").write_bytes(bytes(16))
    tensor, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(ValueError, match="captured"):
            gpupath.File(tmp_path / "a").read(tensor)
        tensor += 1
    graph.replay()
    assert tensor.sum() == 4


def test_async_saves_reuse_their_memory_beside_a_capture(tmp_path):
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    tensors = {"large": torch.zeros(300 << 20, device="cuda"), "host": torch.zeros(5)}
    graph, count = torch.cuda.CUDAGraph(), torch.zeros((), device="cuda")
    for step in (1, 2, 3):
        for tensor in tensors.values():
            tensor += 1
        saved = gpupath.save_safetensors_async(tensors, tmp_path / "a", sync=False)
        graph.reset()
        with torch.cuda.graph(graph):
            count += 1
            saved.result()
        graph.replay()
        assert all(tensor.eq(step).all() for tensor in gpupath.load_safetensors(tmp_path / "a").values())
    assert count == 3


def both_ways(kind, folder, **options):
    stock = kind.from_pretrained(folder, **options)
    before = gpupath.stats().bytes_read
    with warnings.catch_warnings(record=True) as caught, gpupath.fast_loading():
        ours = kind.from_pretrained(folder, **options)
    assert not [warning for warning in caught if "gpupath" in str(warning.message)]
    theirs = stock.state_dict()
    assert all(
        same(tensor, theirs[name]) and tensor.device == theirs[name].device
        for name, tensor in ours.state_dict().items()
    )
    assert gpupath.stats().bytes_read - before >= sum(parameter.numel() for parameter in stock.parameters()) * 2
    return stock, ours


def assert_equal_logits(stock, ours):
    words = torch.arange(10, device=stock.device)[None]
    assert torch.equal(stock(words).logits, ours(words).logits)


def test_experts_are_read_matrix_by_matrix_and_layer_by_layer():
    def name(layer, expert, matrix):
        return f"layers.{layer}.experts.{expert}.{matrix}"

    asked = ["embed", *(name(layer, e, m) for layer in (0, 1) for e in (2, 10) for m in ("down", "up")), "norm"]
    used = ["embed", *(name(layer, e, m) for layer in (0, 1) for m in ("down", "up") for e in (2, 10)), "norm"]
    assert _fast_loading._in_order_of_use(asked) == used


def test_distilgpt2(device):
    transformers = pytest.importorskip("transformers")
    folder = os.environ.get("GPUPATH_TEST_MODEL", "distilbert/distilgpt2")
    try:
        transformers.AutoConfig.from_pretrained(folder)
    except OSError as error:
        pytest.skip(f"distilgpt2 cannot be downloaded: {error}")
    assert_equal_logits(*both_ways(transformers.AutoModelForCausalLM, folder, device_map=device))


@pytest.mark.parametrize("way", ["plain", "converted", "split", "offloaded"])
def test_a_sharded_mixture_of_experts_with_tied_weights(tmp_path, device, way):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 64, "moe_intermediate_size": 32, "num_hidden_layers": 2, "vocab_size": 100}
    config = transformers.Qwen3MoeConfig(**sizes, num_experts=12, num_attention_heads=4, tie_word_embeddings=True)
    transformers.Qwen3MoeForCausalLM(config).save_pretrained(tmp_path / "m", max_shard_size="200KB")
    places = dict.fromkeys(
        ["model.embed_tokens", "model.layers.0", "model.norm", "model.rotary_emb", "lm_head"], device
    )
    options = {
        "plain": {"device_map": device},
        "converted": {"device_map": device, "dtype": torch.bfloat16},
        "split": {"device_map": {**places, "model.layers.1": "cpu"}},
        "offloaded": {"device_map": {**places, "model.layers.1": "disk"}, "offload_folder": tmp_path / "disk"},
    }[way]
    stock = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "m", **options)
    before = gpupath.stats().bytes_read
    with gpupath.fast_loading():
        assert_equal_logits(stock, transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "m", **options))
    assert gpupath.stats().bytes_read - before > 300_000


def test_transformers_loads_our_shards(tmp_path):
    transformers = pytest.importorskip("transformers")
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_embd=32, n_layer=2, n_head=2, vocab_size=100)).eval()
    model.config.save_pretrained(tmp_path)
    gpupath.save_safetensors(model.state_dict(), tmp_path, {"format": "pt"}, max_shard_size="50KB")
    assert_equal_logits(model, transformers.AutoModelForCausalLM.from_pretrained(tmp_path))


@pytest.mark.parametrize("most", ["1GB", "500KB"])
def test_a_diffusers_model(tmp_path, device, most):
    diffusers = pytest.importorskip("diffusers")
    blocks = {"down_block_types": ["DownBlock2D", "AttnDownBlock2D"], "up_block_types": ["AttnUpBlock2D", "UpBlock2D"]}
    diffusers.UNet2DModel(block_out_channels=[32, 64], **blocks).save_pretrained(tmp_path, max_shard_size=most)
    both_ways(diffusers.UNet2DModel, tmp_path, **({"device_map": device} if device == "cuda" else {}))


def test_a_lora_keeps_its_metadata(tmp_path):
    pytest.importorskip("diffusers", minversion="0.44")
    from diffusers.models import modeling_utils

    reference.save_file({"lora_A": torch.ones(4)}, tmp_path / "lora.safetensors", {"alpha": "16"})
    stock = modeling_utils.load_state_dict(str(tmp_path / "lora.safetensors"))
    with gpupath.fast_loading():
        ours = modeling_utils.load_state_dict(str(tmp_path / "lora.safetensors"))
    assert (type(ours), ours.metadata, list(ours)) == (type(stock), {"alpha": "16"}, ["lora_A"])


def test_an_unknown_version_gets_the_stock_path_and_one_warning(monkeypatch):
    modeling = pytest.importorskip("transformers.modeling_utils")
    stock = modeling.safe_open
    with gpupath.fast_loading():
        with gpupath.fast_loading():
            pass
        assert modeling.safe_open is not stock
    monkeypatch.setattr("transformers.__version__", "9.0.0")
    with pytest.warns(UserWarning, match="9.0.0 loads by its own path") as caught:
        for _ in range(2):
            with gpupath.fast_loading():
                assert modeling.safe_open is stock
    assert len(caught) == 1
