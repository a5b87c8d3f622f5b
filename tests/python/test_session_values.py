"""How Python objects become inputs, and outputs Python objects."""

import collections
import gc
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import small_models as models
import turnout


def through(value, dtype=np.float32):
    return turnout.InferenceSession(models.identity(dtype)).run(None, {"x": value})[0]


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", [*models.NUMERIC_TYPES, np.longlong])
@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (2, 3)])
def test_each_type_and_shape(dtype, shape):
    array = np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(dtype)
    output = through(array, dtype)
    assert_same(output, array)
    assert output.flags.writeable and output.flags.c_contiguous
    assert not np.shares_memory(output, array)


@pytest.mark.parametrize(
    "rearrange",
    [
        lambda array: array.T,
        lambda array: array[::-1, ::2],
        lambda array: np.broadcast_to(array[0], (5, 4)),
        lambda array: array.astype(">f4"),
        lambda array: array.astype(">f4").T,
        lambda array: np.frombuffer(array.tobytes(), np.float32),
        lambda array: np.frombuffer(b"." + array.tobytes(), np.float32, offset=1),
    ],
    ids=["transposed", "strided", "broadcast", "big-endian", "big-endian transposed", "read-only", "misaligned"],
)
def test_any_memory_layout(rearrange):
    array = rearrange(np.arange(12, dtype=np.float32).reshape(3, 4))
    assert_same(through(array), array.astype(np.float32))


@pytest.mark.parametrize("dtype", models.NUMERIC_TYPES)
def test_lists_and_scalars_take_the_models_type(dtype):
    for value in ([[1, 0], [0, 1]], (1, 0), [], 1, [np.ones(2)]):
        assert_same(through(value, dtype), np.array(value, dtype))
    assert_same(through(dtype(1), dtype), np.array(1, dtype))


def test_strings_come_back_as_objects():
    words = [["plain", ""], ["naïve 猫 🚂", "in\0side"]]
    for value in (words, np.array(words), np.array(words, object), np.array(words, np.dtypes.StringDType())):
        assert_same(through(value, object), np.array(words, object))
    assert_same(through(np.array(words).T, object), np.array(words, object).T)
    assert_same(through("one", object), np.array("one", object))
    assert_same(through([], object), np.array([], object))


def test_bytes_survive_as_strings():
    output = through(np.array([b"caf\xc3\xa9", b"\xff"]), object)
    assert output.tolist() == ["café", "\udcff"]
    assert_same(through(output, object), output)


def test_sequences_are_lists():
    session = turnout.InferenceSession(models.sequence_identity())
    assert session.get_inputs()[0].type == "seq(tensor(float))"
    array = np.float32([1, 2])
    first, second = session.run(None, {"x": [array, [3]]})[0]
    assert_same(first, array)
    assert_same(second, np.float32([3]))
    assert not np.shares_memory(first, array)
    assert session.run(None, {"x": []}) == [[]]


def test_an_empty_optional_is_none():
    session = turnout.InferenceSession(models.optional_identity())
    assert session.run(None, {}) == session.run(None, {"x": None}) == [None]
    assert_same(session.run(None, {"x": [1, 2]})[0], np.float32([1, 2]))


def test_the_feed_may_be_any_mapping():
    session = turnout.InferenceSession(models.identity())
    assert session.run(None, collections.UserDict(x=[4]))[0] == 4


def test_one_symbol_may_have_two_sizes():
    session = turnout.InferenceSession(models.add())
    assert session.run(None, {"a": [[1, 2], [3, 4]], "b": [[10]]})[0].tolist() == [[11, 12], [13, 14]]


def test_outputs_outlive_later_runs_and_the_session():
    session = turnout.InferenceSession(models.linear())
    outputs = [session.run(["scores"], {"features": [[step, 0, 0]]})[0] for step in range(20)]
    del session
    gc.collect()
    assert [output.tolist() for output in outputs] == [[[0, step]] for step in range(20)]


def test_writing_to_a_constant_output_leaves_the_model_alone():
    model = models.make([helper.make_node("Identity", ["w"], ["y"])], [], [models.tensor("y")], {"w": models.WEIGHTS})
    session = turnout.InferenceSession(model)
    session.run(None, {})[0].fill(-1)
    assert_same(session.run(None, {})[0], models.WEIGHTS)


def test_a_run_neither_changes_nor_keeps_its_inputs():
    session = turnout.InferenceSession(models.add())
    array = np.ones((3, 40), np.float32)
    references = sys.getrefcount(array)
    session.run(None, {"a": array, "b": array})
    with pytest.raises(turnout.InvalidArgument):
        session.run(None, {"a": array, "b": object()})
    assert sys.getrefcount(array) == references
    assert (array == 1).all()


def peak_resident_bytes():

    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def test_a_contiguous_input_is_not_copied():
    inputs = [models.tensor("table", ["n", 4]), models.tensor("ids", [1], np.int64)]
    model = models.make([helper.make_node("Gather", ["table", "ids"], ["rows"])], inputs, [models.tensor("rows")])
    session = turnout.InferenceSession(model)
    # Untouched zeros take no memory, but a copy of them would: more than the process has ever held.
    before = peak_resident_bytes()
    table = np.zeros((before // 8, 4), np.float32)
    table[-1] = 7
    assert session.run(None, {"table": table, "ids": [-1]})[0].tolist() == [[7, 7, 7, 7]]
    assert peak_resident_bytes() < before * 1.5


def test_an_output_is_not_copied_into_numpy():
    session = turnout.InferenceSession(models.add())
    feeds = {"a": np.ones((1000, 1), np.float32), "b": np.ones((1, 1000), np.float32)}
    # NumPy reports its own allocations to tracemalloc, and the engine does not.
    tracemalloc.start()
    try:
        (output,) = session.run(None, feeds)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (output == 2).all()
    assert peak < output.nbytes / 10
