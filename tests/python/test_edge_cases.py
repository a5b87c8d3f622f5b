"""Kinds of fault that other runtimes have had, on each provider and at each optimisation level."""

import itertools

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import turnout
from node_models import Call, assert_same, f32, floats, i64, model, node, value

pytestmark = pytest.mark.filterwarnings("ignore::turnout.FallbackWarning")

INTEGERS = [np.int8, np.int16, np.int32, np.int64]


@pytest.fixture(
    params=itertools.product(["cpu", "opencl"], ["DISABLE_ALL", "ENABLE_BASIC", "ENABLE_EXTENDED", "ENABLE_ALL"]),
    ids="-".join,
)
def run(request):
    provider, level = request.param
    providers = ["cpu"] if provider == "cpu" else [request.getfixturevalue("opencl"), "cpu"]
    options = turnout.SessionOptions()
    options.graph_optimization_level = getattr(turnout.GraphOptimizationLevel, f"ORT_{level}")

    def first_output(source, feeds):
        source = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
        return turnout.InferenceSession(source, options, providers, enable_fallback=False).run(None, feeds)[0]

    return first_output


def padded(x, consumer, fill=0.0, mode="constant", constants=None):
    nodes = [node("Pad", "x pads fill", "p", mode=mode), consumer]
    constants = {"pads": i64([0, 0, 1, 1, 0, 0, 1, 1]), "fill": f32(fill)} | (constants or {})
    return model(nodes, [value("x", shape=x.shape)], ["y"], constants), {"x": x}


def test_padding_keeps_its_meaning_in_front_of_a_window(run):
    x = f32([[[[-1, -2], [-3, -4]]]])
    window = {"kernel_shape": [2, 2]}
    assert_same(run(*padded(x, node("MaxPool", "p", "y", **window))), f32([[[[0, 0, 0], [0, -1, 0], [0, 0, 0]]]]))
    consumers = [
        node("MaxPool", "p", "y", **window),
        node("AveragePool", "p", "y", **window, pads=[1, 0, 0, 1]),
        node("Conv", "p w", "y"),
    ]
    for consumer, padding in itertools.product(consumers, [{}, {"fill": -2.5}, {"mode": "edge"}]):
        source, feeds = padded(x, consumer, **padding, constants={"w": floats(1, 1, 2, 2)})
        assert_same(run(source, feeds), ReferenceEvaluator(source).run(None, feeds)[0])


def test_what_hangs_over_the_padding_is_not_counted(run):
    x = f32(np.arange(1, 17).reshape(1, 1, 4, 4))
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1, "opset": 18}
    for call, expected in [
        (Call("AveragePool", x, **window, count_include_pad=1), [[14 / 9, 30 / 9, 2], [57 / 9, 11, 6], [4.5, 7.5, 4]]),
        (Call("AveragePool", x, **window), [[3.5, 5, 6], [9.5, 11, 12], [13.5, 15, 16]]),
        (Call("MaxPool", -x, **window), [[-1, -2, -4], [-5, -6, -8], [-13, -14, -16]]),
    ]:
        assert_same(run(*call.model(1)), f32([[expected]]))


def test_automatic_padding_allows_for_dilation(run):
    x = f32([[[1, 2, 3, 4, 5]]])
    for call, expected in [
        (Call("Conv", x, f32([[[1, 1, 1]]]), auto_pad="SAME_UPPER", dilations=[2]), [4, 6, 9, 6, 8]),
        (Call("Conv", x, f32([[[1, 10]]]), auto_pad="SAME_UPPER", dilations=[3]), [30, 41, 52, 3, 4]),
        (Call("Conv", x, f32([[[1, 10]]]), auto_pad="SAME_LOWER", dilations=[3]), [20, 30, 41, 52, 3]),
        (Call("Conv", x, f32([[[1, 1, 1]]]), auto_pad="SAME_LOWER", dilations=[2], strides=[2]), [4, 9, 8]),
        (Call("MaxPool", x, kernel_shape=[3], auto_pad="SAME_UPPER", dilations=[2]), [3, 4, 5, 4, 5]),
    ]:
        assert_same(run(*call.model(1)), f32([[expected]]))


def test_empty_tensors(run):
    for a, b in [
        ((0, 2), (2,)),
        ((2,), (2, 0)),
        ((3, 0), (0, 2)),
        ((0,), (0,)),
        ((0, 3, 2), (2, 4)),
        ((2, 3, 0), (0,)),
    ]:
        for fed in (1, 2):
            assert_same(run(*Call("MatMul", floats(*a), floats(*b)).model(fed)), np.asarray(floats(*a) @ floats(*b)))
    for call, expected in [
        (Call("Gemm", floats(2, 0), floats(0, 3), f32([1, 2, 3])), f32([[1, 2, 3]] * 2)),
        (Call("Conv", floats(0, 2, 4), floats(3, 2, 2)), floats(0, 3, 3)),
        (Call("ReduceSum", floats(2, 0), i64([1])), f32([[0], [0]])),
        (Call("ReduceMax", floats(2, 0), i64([1])), f32([[-np.inf]] * 2)),
        (Call("Softmax", floats(2, 0)), floats(2, 0)),
        (Call("Concat", floats(2, 0), floats(2, 3), axis=1), floats(2, 3)),
    ]:
        assert_same(run(*call.model(1)), expected)


def test_64_bit_integers_keep_every_bit(run):
    x = i64([3_000_000_000, -3_000_000_000, 2**32, 2**53 + 1, -(2**62) - 1, 0])
    for call, expected in [
        (Call("Sign", x), np.sign(x)),
        (Call("Abs", x), np.abs(x)),
        (Call("Max", x, x - 1), x),
        (Call("Min", x, x + 1), x),
        (Call("Greater", x + 1, x), np.full(6, True)),
        (Call("Mod", x, i64(7)), x % 7),
        (Call("Clip", x, i64(-(2**32)), i64(2**53 + 1)), np.clip(x, -(2**32), None)),
        (Call("Cast", x, to=onnx.TensorProto.BOOL), x != 0),
        (Call("ReduceSum", x), x.sum(keepdims=True)),
        (Call("ReduceMax", x), x.max(keepdims=True)),
        (Call("ArgMax", i64([2**53, 2**53 + 1])), i64([1])),
    ]:
        assert_same(run(*call.model(1)), expected)


def test_rare_types(run):
    """test_operators_documented.py tries every type of every operator for acceptance; this checks values."""
    for dtype in [*INTEGERS, np.float16, np.float64]:
        x = np.array([-3, 0, 5], dtype)
        assert_same(run(*Call("Relu", x, opset=14).model()), np.array([0, 0, 5], dtype))
        assert_same(run(*Call("Neg", x).model()), -x)
        assert_same(run(*Call("Where", x < 0, x * x, x).model()), np.array([9, 0, 5], dtype))
    small = f32([1, np.nan, -np.inf]).astype(onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.FLOAT8E5M2))
    assert_same(run(*Call("IsNaN", small).model()), np.array([False, True, False]))
    assert_same(run(*Call("IsInf", small).model()), np.array([False, False, True]))
    assert_same(run(*Call("NonZero", np.array(["", "a", "0"], object)).model()), i64([[1, 2]]))


def test_shapes_may_be_stored_externally(run, tmp_path):
    x = floats(2, 3)
    for number, (call, expected) in enumerate(
        [
            (Call("Reshape", x, i64([3, -1])), x.reshape(3, 2)),
            (Call("Slice", x, i64([1]), i64([3]), i64([1])), x[:, 1:]),
            (Call("Tile", x, i64([2, 1])), np.tile(x, (2, 1))),
            (Call("Resize", x, None, f32([1, 2])), x.repeat(2, axis=1)),
        ]
    ):
        source, feeds = call.model(1)
        onnx.save(
            source, tmp_path / f"{number}.onnx", save_as_external_data=True, location=f"{number}.data", size_threshold=0
        )
        assert (tmp_path / f"{number}.data").stat().st_size > 0
        assert_same(run(str(tmp_path / f"{number}.onnx"), feeds), expected)
