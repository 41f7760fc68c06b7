import random
from concurrent.futures import ThreadPoolExecutor

import pytest

numpy = pytest.importorskip("numpy")
safetensors = pytest.importorskip("safetensors")
pytest.importorskip("gpupath._native", reason="the Python package was not built", exc_type=ImportError)

import gpupath  # noqa: E402

SHAPES = {"scalar": (), "empty": (3, 0), "row": (1000,), "wide": (300, 700), "deep": (9, 40, 3, 70)}
ARRAYS = {name: numpy.random.default_rng(2).random(shape, "float32") for name, shape in SHAPES.items()}


@pytest.fixture
def path(tmp_path):
    gpupath.save_safetensors(ARRAYS, tmp_path / "a.safetensors", {"format": "np"})
    return tmp_path / "a.safetensors"


def test_it_answers_as_the_library_does(path):
    with gpupath.safe_open(path, "np") as ours, safetensors.safe_open(path, "np") as theirs:
        assert (ours.keys(), ours.metadata()) == (theirs.keys(), theirs.metadata())
        assert ours.offset_keys() == theirs.offset_keys()
        whole = ours.get_tensors()
        for name in SHAPES:
            assert numpy.array_equal(ours.get_tensor(name), theirs.get_tensor(name))
            assert numpy.array_equal(whole[name], ARRAYS[name])
            mine, its = ours.get_slice(name), theirs.get_slice(name)
            assert (mine.get_shape(), mine.get_dtype()) == (its.get_shape(), its.get_dtype())


def random_index(chance, shape):
    def bound(length):
        return chance.choice([None, chance.randint(-length - 2, length + 2)])

    items = []
    for length in shape[: chance.randint(0, len(shape))]:
        cut = slice(bound(length), bound(length), chance.choice([None, None, 1, 2, 7, -1]))
        items.append(chance.choice([cut, cut, slice(None), chance.randrange(-length, length) if length else cut]))
    if chance.random() < 0.2:
        items.insert(chance.randint(0, len(items)), None)
    return (*items, ...) if chance.random() < 0.3 else tuple(items)


def test_any_slice_equals_numpys_and_holds_no_more(path):
    chance = random.Random(7)
    cases = [(name, random_index(chance, SHAPES[name])) for name in SHAPES for _ in range(300)]
    cases += [("deep", (..., 3)), ("deep", (2, ..., slice(5, 9))), ("wide", [3, 1]), ("wide", numpy.int64(4))]
    with gpupath.safe_open(path, "np") as file, ThreadPoolExecutor(4) as pool:
        for (name, index), part in zip(
            cases, pool.map(lambda case: file.get_slice(case[0])[case[1]], cases), strict=True
        ):
            assert numpy.array_equal(part, ARRAYS[name][index]), (name, index)
            assert part.base is None or part.base.nbytes == part.nbytes, (name, index)


def test_a_ranks_columns_are_all_that_is_read(path):
    before = gpupath.stats().bytes_read
    gpupath.safe_open(path, "np").get_slice("wide")[:, 175:350]
    assert gpupath.stats().bytes_read - before == ARRAYS["wide"].nbytes // 4


def test_errors_are_ours_and_the_librarys(path):
    with gpupath.safe_open(path, "np") as file:
        kept = file.get_slice("row")
        wrong = [lambda: file.get_tensor("x"), lambda: file.get_slice("x"), lambda: kept[1000], lambda: kept[0, 0]]
        for call in wrong:
            with pytest.raises(safetensors.SafetensorError, match="'x'|'row'") as error:
                call()
            assert isinstance(error.value, gpupath.SafetensorsError)
    with pytest.raises(gpupath.SafetensorsError, match="closed"):
        file.keys()
    assert kept[3] == ARRAYS["row"][3]
    with pytest.raises(FileNotFoundError, match="nothing"):
        gpupath.safe_open("nothing", "np")
