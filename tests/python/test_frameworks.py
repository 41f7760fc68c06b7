"""PyTorch on the CPU where it is installed, and PyTorch and CuPy on a GPU where there is one."""

import os
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")
reference = pytest.importorskip("safetensors.torch")
pytest.importorskip("gpupath._native", reason="the Python package was not built", exc_type=ImportError)

import gpupath  # noqa: E402

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
CONTENT = os.urandom(1 << 20)
TYPES = """bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 bfloat16 float32 float64 complex64
float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu float4_e2m1fn_x2""".split()  # noqa: SIM905


def bytes_of(tensor):
    return tensor.detach().reshape(-1).view(torch.uint8).cpu().numpy().tobytes() if tensor.numel() else b""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "data").write_bytes(CONTENT)
    return gpupath.File(tmp_path / "data", "r+")


@devices
def test_tensors_and_parameters_are_buffers(file, device):
    parameter = torch.nn.Parameter(torch.zeros(512, 1024, dtype=torch.bfloat16, device=device))
    assert file.read(parameter) == len(CONTENT) and bytes_of(parameter) == CONTENT
    with pytest.raises(ValueError, match="not contiguous"):
        file.read(parameter.t())


@devices
def test_every_type_matches_the_library(tmp_path, device):
    tensors = {"scalar": torch.tensor(1.5), "empty": torch.zeros(2, 0), "large": torch.rand(3_000_001)}
    for name in filter(lambda name: hasattr(torch, name), TYPES):
        tensors[name] = torch.randint(0, 2, (3, 24), dtype=torch.uint8).view(getattr(torch, name))
    reference.save_file(tensors, tmp_path / "model.safetensors")
    ours = gpupath.load_safetensors(tmp_path, device)
    theirs = reference.load_file(tmp_path / "model.safetensors", device)
    assert ours.keys() == theirs.keys()
    for name, tensor in theirs.items():
        assert (ours[name].dtype, ours[name].shape, ours[name].device) == (tensor.dtype, tensor.shape, tensor.device)
        assert bytes_of(ours[name]) == bytes_of(tensor), name


@needs_gpu
def test_freeing_a_tensor_frees_its_memory(tmp_path):
    reference.save_file({name: torch.ones(1 << 22) for name in "ab"}, tmp_path / "model.safetensors")
    tensors = gpupath.load_safetensors(tmp_path)
    before = torch.cuda.memory_allocated()
    del tensors["a"]
    assert before - torch.cuda.memory_allocated() == 1 << 24


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@needs_gpu
@pytest.mark.parametrize("wrap", [lambda tensor: tensor, OnlyDLPack])
@pytest.mark.parametrize("own_stream", [False, True])
def test_transfers_wait_for_pytorch(file, wrap, own_stream):
    with torch.cuda.stream(torch.cuda.Stream() if own_stream else None):
        tensor = torch.zeros(len(CONTENT), dtype=torch.uint8, device="cuda").fill_(1)
        torch.cuda._sleep(100_000_000)
        tensor.fill_(7)
        file.pwrite(wrap(tensor), file_offset=len(CONTENT)).get()
        torch.cuda._sleep(100_000_000)
        tensor.fill_(9)
        file.read(wrap(tensor))
        assert bytes_of(tensor) == CONTENT
    assert os.pread(file.fileno(), len(CONTENT), len(CONTENT)) == b"\7" * len(CONTENT)


@needs_gpu
def test_cupys_arrays_streams_and_pools(file, tmp_path):
    cupy = pytest.importorskip("cupy")
    for allocate in (cupy.cuda.alloc, cupy.cuda.malloc_async, cupy.cuda.malloc_managed):
        with cupy.cuda.Stream(non_blocking=True):
            array = cupy.ndarray(len(CONTENT), "uint8", allocate(len(CONTENT)))
            array.fill(1)
            file.pread(array).get()
            assert array.get().tobytes() == CONTENT
    tensors = {"a": torch.rand(5, 7), "b": torch.tensor(3), "c": torch.zeros(0)}
    reference.save_file(tensors, tmp_path / "model.safetensors")
    arrays = gpupath.load_safetensors(tmp_path, framework="cupy")
    assert all((arrays[name].get() == tensor.numpy()).all() for name, tensor in tensors.items())


READ_INTO_A_GROWN_SEGMENT = """
import sys, numpy, torch, gpupath
content = numpy.fromfile(sys.argv[1], "uint8")
tensor = torch.zeros(content.size, dtype=torch.uint8, device="cuda")
assert torch.cuda.memory_snapshot()[0]["is_expandable"]
gpupath.File(sys.argv[1]).read(tensor)
assert numpy.array_equal(tensor.cpu().numpy(), content)
"""


@needs_gpu
def test_a_read_by_many_threads_reaches_every_kind_of_gpu_memory(tmp_path):
    cupy = pytest.importorskip("cupy")
    content = os.urandom((100 << 20) + 7)
    (tmp_path / "large").write_bytes(content)
    for allocate in (cupy.cuda.alloc, cupy.cuda.malloc_async, cupy.cuda.malloc_managed):
        array = cupy.ndarray(len(content), "uint8", allocate(len(content)))
        array.fill(1)
        gpupath.File(tmp_path / "large").read(array)
        is_equal = array.get().tobytes() == content
        assert is_equal, allocate
    variables = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.check_call(
        [sys.executable, "-c", READ_INTO_A_GROWN_SEGMENT, tmp_path / "large"], env=os.environ | variables
    )
