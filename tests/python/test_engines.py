"""The weights that the plug-ins yield, and the plug-ins in the real vLLM and SGLang, whose tests skip without them."""

import os
import subprocess
import sys
import weakref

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


class Scarce:
    """Memory of 1 MiB, which a tensor that we have read takes up while it lives. The read-ahead is 64 KiB."""

    def __init__(self, monkeypatch):
        self.room = self.least = 1 << 20
        self.streamed = []
        monkeypatch.setattr(_engines, "USUAL_BUFFER", 64 << 10)
        monkeypatch.setattr(_engines, "_room", lambda _: self.room)
        monkeypatch.setattr(_engines, "iter_safetensors", self.stream)

    def take(self, size):
        self.room -= size
        self.least = min(self.least, self.room)

    def stream(self, *arguments, **options):
        for name, tensor in gpupath.iter_safetensors(*arguments, **options):
            self.take(tensor.nbytes)
            weakref.finalize(tensor, self.take, -tensor.nbytes)
            self.streamed.append(name)
            yield name, tensor


@pytest.fixture
def scarce(monkeypatch):
    pytest.importorskip("safetensors")
    return Scarce(monkeypatch)


def shards(folder, tensors):
    gpupath.save_safetensors(tensors, folder, max_shard_size=1_500_000)
    return sorted(map(str, folder.glob("*.safetensors")))


MANY = {f"{i:03}": torch.full((4096,), float(i)) for i in range(200)}


@pytest.mark.filterwarnings("error")
def test_a_model_of_three_times_the_free_memory_is_streamed_whole(scarce, tmp_path):
    assert all(torch.equal(tensor.cpu(), MANY[name]) for name, tensor in _engines._weights(shards(tmp_path, MANY)))
    assert scarce.streamed == list(MANY)


def test_an_engine_that_keeps_every_tensor_does_not_run_out_of_memory(scarce, tmp_path):
    with pytest.warns(UserWarning, match="only mapped"):
        kept = list(_engines._weights(shards(tmp_path, MANY)))
    assert [name for name, _ in kept] == list(MANY) and all(torch.equal(t.cpu(), MANY[name]) for name, t in kept)
    assert len(scarce.streamed) > 30 and scarce.least >= 32 << 10


def test_only_the_tensor_that_does_not_fit_is_left_on_the_host(scarce, tmp_path):
    tensors = {"a": torch.ones(5), "table": torch.arange(300_000.0), "z": torch.zeros(5), "other rank's": torch.ones(1)}
    with pytest.warns(UserWarning, match="only mapped"):
        found = dict(_engines._weights(shards(tmp_path, tensors), lambda name: "rank" not in name))
    assert scarce.streamed == ["a", "z"] and list(found) == ["a", "z", "table"]
    assert torch.equal(found["table"], tensors["table"])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_pytorchs_cache_counts_as_room_and_its_tensors_do_not():
    torch.empty(1, device="cuda")
    before = _engines._room("cuda")
    tensor = torch.empty(8 << 30, dtype=torch.uint8, device="cuda")
    assert before - _engines._room("cuda") == pytest.approx(8 << 30, rel=0.1)
    del tensor
    assert _engines._room("cuda") == pytest.approx(before, abs=1 << 30)


@pytest.fixture
def loader():
    loaders = pytest.importorskip("vllm.model_executor.model_loader")
    config = pytest.importorskip("vllm.config.load").LoadConfig(load_format="gpupath")
    for _ in range(2):
        _engines.register_with_vllm()
    yield loaders.get_model_loader(config)
    assert config.load_format == "gpupath"


@pytest.mark.parametrize("experts", [None, {1, 3}])
def test_vllm_takes_the_format_and_reads_only_this_ranks_experts(loader, folder, experts):
    loader.local_expert_ids = experts
    found = read_by_us(loader._get_weights_iterator(loader.Source(folder, None, prefix="outer.")))
    wanted = {name: tensor for i, (name, tensor) in enumerate(WEIGHTS.items()) if i in (experts or range(4))}
    assert len(found) == len(wanted) and all(torch.equal(found["outer." + name], wanted[name]) for name in wanted)


@pytest.mark.parametrize("files", [["model", "consolidated"], ["part-2", "part-10"]])
def test_vllm_gets_the_files_that_it_would_choose_in_its_order(loader, tmp_path, files):
    for file in files:
        gpupath.save_safetensors({file: torch.ones(3)}, tmp_path / f"{file}.safetensors")
    source = loader.Source(str(tmp_path), None)
    stock = type(loader).__base__(type(loader.load_config)())
    assert list(read_by_us(loader._get_weights_iterator(source))) == list(dict(stock._get_weights_iterator(source)))


def test_vllm_reads_a_pickle_itself_and_that_is_said(loader, tmp_path):
    torch.save(WEIGHTS, tmp_path / "pytorch_model.bin")
    with pytest.warns(UserWarning, match="not in safetensors"):
        assert dict(loader._get_weights_iterator(loader.Source(str(tmp_path), None))).keys() == WEIGHTS.keys()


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
    files = [f"{folder}/model-0000{i}-of-00002.safetensors" for i in (2, 1)]
    found = read_by_us(loader.buffered_multi_thread_safetensors_weights_iterator(files, max_workers=8))
    assert all(torch.equal(found[name], tensor) for name, tensor in WEIGHTS.items())
    assert list(found) == list(dict(stock(files, max_workers=8)))


VLLM = """
import vllm
form = "gpupath" if sys.argv[2] == "1" else "auto"
model = vllm.LLM(sys.argv[1], load_format=form, enforce_eager=True, max_model_len=64, dtype="float32")
(answer,) = model.generate(["The capital of France is"], vllm.SamplingParams(temperature=0, max_tokens=12, logprobs=1))
print("ANSWER", list(answer.outputs[0].token_ids), answer.outputs[0].cumulative_logprob, flush=True)
"""
SGLANG = """
os.environ["GPUPATH_SGLANG"] = sys.argv[2]
import sglang, torch
where = {} if torch.cuda.is_available() else {"device": "cpu", "disable_overlap_schedule": True}
plain = {"attention_backend": "torch_native", "sampling_backend": "pytorch", "grammar_backend": "none"}
model = sglang.Engine(model_path=sys.argv[1], max_total_tokens=256, context_length=64, **where, **plain)
answer = model.generate("The capital of France is", {"temperature": 0, "max_new_tokens": 12}, return_logprob=True)
print("ANSWER", answer["meta_info"]["output_token_logprobs"], flush=True)
model.shutdown()
"""


@pytest.mark.skipif("GPUPATH_TEST_ENGINE_MODEL" not in os.environ, reason="GPUPATH_TEST_ENGINE_MODEL names no model")
@pytest.mark.parametrize(("engine", "program"), [("vllm", VLLM), ("sglang", SGLANG)], ids=["vllm", "sglang"])
def test_the_engine_finds_the_installed_plug_in_and_answers_as_with_its_own_loader(engine, program):
    pytest.importorskip(engine)

    def answer(by_us):
        arguments = ["-c", "import os, sys" + program, os.environ["GPUPATH_TEST_ENGINE_MODEL"], str(int(by_us))]
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        # Their own readers show a progress bar.
        assert (" shards: " not in done.stdout + done.stderr) == by_us
        return done.stdout.split("ANSWER")[1].splitlines()[0]

    assert answer(by_us=True) == answer(by_us=False)
