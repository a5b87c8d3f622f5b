"""Each mistake gets a typed error that says what was expected, and harms nothing."""

import contextlib

import numpy as np
import pytest
from onnx import TensorProto, helper

import small_models as models
import turnout

GOOD = np.ones((1, 3), np.float32)


@contextlib.contextmanager
def raises(error, *phrases):
    with pytest.raises(error) as raised:
        yield raised
    for phrase in phrases:
        assert phrase in str(raised.value)


def test_missing_file(tmp_path):
    with raises(turnout.NoSuchFile, "absent.onnx"):
        turnout.InferenceSession(tmp_path / "absent.onnx")


def test_folder_in_place_of_a_file(tmp_path):
    with raises(turnout.NoSuchFile, str(tmp_path)):
        turnout.InferenceSession(tmp_path)


def test_empty_model(tmp_path):
    (tmp_path / "model.onnx").touch()
    with raises((turnout.InvalidArgument, turnout.InvalidProtobuf), "empty"):
        turnout.InferenceSession(tmp_path / "model.onnx")
    with raises(turnout.InvalidArgument, "empty"):
        turnout.InferenceSession(b"")


@pytest.mark.parametrize(
    "content",
    [b"<!DOCTYPE html><html>Not found</html>", b"PK\x03\x04" + bytes(40), b'{"weights": [1]}', bytes(99), b"\xff" * 99],
    ids=["html", "zip", "json", "zeros", "ones"],
)
def test_not_a_model(tmp_path, content):
    (tmp_path / "model.onnx").write_bytes(content)
    for source in (content, tmp_path / "model.onnx"):
        with raises(turnout.InvalidProtobuf, "ONNX"):
            turnout.InferenceSession(source)


def test_truncated_at_any_byte():
    model = models.counting_loop()
    with raises(turnout.InvalidProtobuf):
        turnout.InferenceSession(model[: len(model) // 2])
    # A cut between two fields leaves a well-formed message that lacks something.
    for length in range(1, len(model)):
        with raises((turnout.InvalidProtobuf, turnout.InvalidGraph)):
            turnout.InferenceSession(model[:length])


@pytest.mark.parametrize(
    ("model", "feeds"),
    [(models.linear(), {"features": GOOD}), (models.lookup(), {"ids": [2]})],
    ids=["matmul", "gather"],
)
def test_any_damaged_byte_gives_an_answer_or_a_typed_error(model, feeds):
    rejected = 0
    for position in range(len(model)):
        for mask in (0x01, 0x08, 0x80, 0xFF):
            damaged = bytearray(model)
            damaged[position] ^= mask
            try:
                turnout.InferenceSession(damaged).run(None, feeds)
            except turnout.Error:
                rejected += 1
    assert rejected > len(model)


@pytest.mark.parametrize("source", [None, 7, ["model.onnx"]])
def test_neither_a_path_nor_bytes(source):
    with raises(TypeError, "path or its bytes"):
        turnout.InferenceSession(source)


def test_a_path_is_not_cut_at_a_null(tmp_path):
    (tmp_path / "model.onnx").write_bytes(models.linear())
    with raises(turnout.InvalidArgument, "null"):
        turnout.InferenceSession(f"{tmp_path}/model.onnx\0.txt")


def test_all_unsupported_operators_are_listed_at_once():
    def branch(operator):
        node = helper.make_node(operator, ["b"], [operator], domain="org.example.deep")
        return helper.make_graph([node], operator, [], [models.tensor(operator)])

    nodes = [
        helper.make_node("Shimmy", ["x"], ["a"], domain="org.example.dance"),
        helper.make_node("Twirl", ["a"], ["b"], domain="org.example.dance"),
        helper.make_node("If", ["flag"], ["y"], then_branch=branch("Burrow"), else_branch=branch("Delve")),
    ]
    inputs = [models.tensor("x", [1]), models.tensor("flag", [], bool)]
    opsets = {"": 18, "org.example.dance": 37, "org.example.deep": 59}
    with raises(
        turnout.NotImplemented, "Shimmy", "Twirl", "Burrow", "Delve", "example.dance", "37", "example.deep", "59"
    ):
        turnout.InferenceSession(models.make(nodes, inputs, [models.tensor("y")], opsets=opsets))


def single_node(node, opset=18):
    return models.make([node], [models.tensor("x", [1])], [models.tensor("y")], opsets={"": opset})


def test_an_operator_that_onnx_does_not_have():
    with raises(turnout.InvalidGraph, "Rellu", "18"):
        turnout.InferenceSession(single_node(helper.make_node("Rellu", ["x"], ["y"])))


def test_an_opset_from_the_future():
    with raises(turnout.Fail, "999"):
        turnout.InferenceSession(single_node(helper.make_node("Relu", ["x"], ["y"]), opset=999))


def test_a_value_that_nothing_produces():
    with raises(turnout.InvalidGraph, "ghost"):
        turnout.InferenceSession(single_node(helper.make_node("Add", ["x", "ghost"], ["y"])))


def test_an_element_type_that_turnout_lacks():
    x, y = (helper.make_tensor_value_info(name, TensorProto.COMPLEX64, [1]) for name in "xy")
    with raises(turnout.NotImplemented):
        turnout.InferenceSession(models.make([helper.make_node("Identity", ["x"], ["y"])], [x], [y]))


BAD_RUNS = {
    "wrong name": (None, {"feature": GOOD}, turnout.InvalidArgument, ["features"]),
    "wrong name for a list": (None, {"feature": [[1, 2, 3]]}, turnout.InvalidArgument, ["features"]),
    "extra input": (None, {"features": GOOD, "more": GOOD}, turnout.InvalidArgument, ["more", "features"]),
    "missing input": (None, {}, ValueError, ["features"]),
    "None": (None, {"features": None}, turnout.InvalidArgument, ["features"]),
    "double": (None, {"features": np.ones((1, 3))}, turnout.InvalidArgument, ["features", "float", "double"]),
    "integers": (None, {"features": GOOD.astype(np.int32)}, turnout.InvalidArgument, ["float", "int32"]),
    "strings": (None, {"features": GOOD.astype(str)}, turnout.InvalidArgument, ["float", "string"]),
    "complex": (None, {"features": GOOD.astype(complex)}, turnout.InvalidArgument, ["float", "complex128"]),
    "rank": (None, {"features": GOOD[0]}, turnout.InvalidArgument, ["features", "batch", "3"]),
    "size": (None, {"features": np.ones((1, 4), np.float32)}, turnout.InvalidArgument, ["features", "3", "4"]),
    "ragged list": (None, {"features": [[1, 2, 3], [1]]}, turnout.InvalidArgument, ["features", "tensor(float)"]),
    "list of words": (None, {"features": [["a", "b", "c"]]}, turnout.InvalidArgument, ["features", "tensor(float)"]),
    "dict": (None, {"features": {}}, turnout.InvalidArgument, ["features", "NumPy array", "dict"]),
    "wrong output": (["score_"], {"features": GOOD}, turnout.InvalidArgument, ["score_", "scores", "negated"]),
    "bare output name": ("scores", {"features": GOOD}, TypeError, ["list of names"]),
    "number as a name": (None, {0: GOOD}, TypeError, ["str", "int"]),
    "feed without names": (None, [GOOD], TypeError, ["map names"]),
}


@pytest.mark.parametrize(("names", "feeds", "error", "phrases"), BAD_RUNS.values(), ids=BAD_RUNS)
def test_a_bad_run_leaves_the_session_usable(names, feeds, error, phrases):
    session = turnout.InferenceSession(models.linear())
    for _ in range(2):
        with raises(error, *phrases):
            session.run(names, feeds)
        assert session.run(["scores"], {"features": GOOD})[0].tolist() == [[6, 9]]


def test_a_list_that_overflows_the_type():
    with raises(turnout.InvalidArgument, "tensor(uint8)"):
        turnout.InferenceSession(models.identity(np.uint8)).run(None, {"x": [300]})


def test_sequences_and_tensors_are_not_interchangeable():
    session = turnout.InferenceSession(models.sequence_identity())
    for value in (GOOD[0], [GOOD[0].astype(np.int64)]):
        with raises(turnout.InvalidArgument, "float"):
            session.run(None, {"x": value})


@pytest.mark.parametrize("index", [3, -4, 2**40])
def test_an_index_out_of_range_names_the_node(index):
    session = turnout.InferenceSession(models.lookup())
    with raises(turnout.InvalidArgument, "embedding", str(index)) as raised:
        session.run(None, {"ids": [0, index]})
    assert "embedding" in raised.value.node
    assert session.run(None, {"ids": [0, -1]})[0].tolist() == [[0, 1], [4, 5]]


def test_inputs_whose_shapes_do_not_fit_together():
    session = turnout.InferenceSession(models.add())
    with raises(turnout.InvalidArgument, "Add"):
        session.run(None, {"a": GOOD, "b": GOOD[:, :2]})
    assert session.run(None, {"a": GOOD, "b": GOOD})[0].tolist() == [[2, 2, 2]]


@pytest.mark.parametrize("shape", [[2**30, 2**28], [2**62, 2**62], [-1, 2]])
def test_an_impossible_output_size(shape):
    node = helper.make_node("ConstantOfShape", ["shape"], ["y"])
    session = turnout.InferenceSession(
        models.make([node], [models.tensor("shape", [2], np.int64)], [models.tensor("y")])
    )
    with raises(turnout.Error):
        session.run(None, {"shape": shape})
    assert session.run(None, {"shape": [1, 2]})[0].tolist() == [[0, 0]]
