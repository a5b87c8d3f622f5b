"""What ONNX's own cases leave out: corners with known answers, and faults."""

import ml_dtypes
import numpy as np
import pytest

import turnout
from node_models import LEVELS, Call, assert_same, f32, floats, i64, model, node, session, value

NAN, INF = np.nan, np.inf
LOWEST, HIGHEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max

KNOWN = [
    # What hangs over the padding is not counted.
    (
        Call(
            "AveragePool",
            np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4),
            opset=18,
            kernel_shape=[3, 3],
            strides=[2, 2],
            pads=[1, 1, 1, 1],
            ceil_mode=1,
            count_include_pad=1,
        ),
        f32([[[[14 / 9, 30 / 9, 2], [57 / 9, 11, 6], [4.5, 7.5, 4]]]]),
    ),
    (
        Call("Conv", f32([[[1, 2, 3, 4, 5]]]), f32([[[1, 1, 1]]]), auto_pad="SAME_UPPER", dilations=[2]),
        f32([[[4, 6, 9, 6, 8]]]),
    ),
    (
        Call("MaxPool", f32([[[1, 2, 3, 4, 5]]]), kernel_shape=[2], auto_pad="SAME_LOWER", dilations=[3]),
        f32([[[2, 3, 4, 5, 3]]]),
    ),
    (Call("ConvTranspose", f32([[[1, 2]]]), f32([[[1]]]), strides=[2], auto_pad="SAME_UPPER"), f32([[[1, 0, 2, 0]]])),
    # Empty tensors.
    (Call("MatMul", floats(0, 2), floats(2)), floats(0)),
    (Call("MatMul", floats(2, 0), floats(0, 3)), np.zeros((2, 3), np.float32)),
    (Call("Gemm", floats(2, 0), floats(0, 1), f32([7])), f32([[7], [7]])),
    (Call("Conv", floats(0, 2, 4, 4), floats(3, 2, 3, 3)), floats(0, 3, 2, 2)),
    (Call("Conv", floats(1, 0, 2), floats(1, 0, 1), f32([5])), f32([[[5, 5]]])),
    (Call("Concat", floats(2, 0), f32([[1], [2]]), axis=1), f32([[1], [2]])),
    (Call("Pad", floats(0), i64([1, 1]), f32(3)), f32([3, 3])),
    (Call("Reshape", floats(0, 6), i64([0, -1, 2])), floats(0, 3, 2)),
    (Call("ReduceMax", np.zeros((2, 0), np.int8), i64([1]), keepdims=0), np.int8([-128, -128])),
    (Call("Slice", floats(0), i64([-1]), i64([LOWEST]), i64([0]), i64([-1])), floats(0)),
    (Call("NonZero", floats(2, 0)), np.zeros((2, 0), np.int64)),
    # Integers are exact, and wrap round.
    (Call("Sign", i64([3_000_000_000, -(2**32), 0])), i64([1, -1, 0])),
    (Call("Relu", i64([-3, 0, 5]), opset=14), i64([0, 0, 5])),
    (Call("Add", i64([HIGHEST, 2**53]), i64(1)), i64([LOWEST, 2**53 + 1])),
    (Call("Mul", np.int32([2**30]), np.int32([4])), np.int32([0])),
    (Call("Neg", i64([LOWEST])), i64([LOWEST])),
    (Call("Div", i64([LOWEST, -7, 7]), i64([-1, 2, -2])), i64([LOWEST, -3, -3])),
    (Call("Mod", i64([LOWEST, -7, 7]), i64([-1, 2, -2])), i64([0, 1, -1])),
    (Call("Pow", i64([3, -1, 2]), i64([39, -3, -1])), i64([3**39, -1, 0])),
    (Call("Max", np.uint64([2**64 - 1]), np.uint64([2**64 - 2])), np.uint64([2**64 - 1])),
    (Call("Less", i64([2**60, LOWEST]), i64([2**60 + 1, HIGHEST])), np.array([True, True])),
    (Call("Clip", i64([2**60 + 1, 2**60 + 5]), None, i64(2**60 + 3)), i64([2**60 + 1, 2**60 + 3])),
    (Call("ReduceSum", i64([2**60, 1]), keepdims=0), i64(2**60 + 1)),
    (Call("MatMul", i64([[2**60 + 1]]), i64([[3]])), i64([[3 * 2**60 + 3]])),
    (Call("Gemm", i64([[2**60 + 1]]), i64([[3]]), i64([1])), i64([[3 * 2**60 + 4]])),
    (Call("BitShift", np.uint8([255, 1]), np.uint8([1, 200]), direction="LEFT"), np.uint8([254, 0])),
    (Call("Cast", i64([2**32 + 5, -1]), to=6), np.int32([5, -1])),
    (Call("Cast", f32([NAN, INF, -INF, -1.9]), to=7), i64([0, HIGHEST, LOWEST, -1])),
    (Call("Cast", np.array(["-9007199254740993", "+2", "1e2"], object), to=7), i64([-(2**53) - 1, 2, 100])),
    # NaN is kept.
    (Call("Relu", f32([NAN, -1])), f32([NAN, 0])),
    (Call("Clip", f32([NAN, 9]), f32(0), f32(6)), f32([NAN, 6])),
    (Call("HardSigmoid", f32([NAN, 9])), f32([NAN, 1])),
    (Call("Min", f32([NAN, 1]), f32([1, NAN])), f32([NAN, NAN])),
    (Call("Max", f32([NAN, 1]), f32([1, NAN])), f32([NAN, NAN])),
    (Call("MaxPool", f32([[[1, NAN, 2, 3]]]), kernel_shape=[2]), f32([[[NAN, NAN, 3]]])),
    (Call("ReduceMax", f32([[NAN, 1], [1, NAN]]), i64([1])), f32([[NAN], [NAN]])),
    (Call("Gemm", f32([[1]]), f32([[2]]), f32([NAN]), beta=0.0), f32([[2]])),
    # Large values do not overflow on the way.
    (Call("Softplus", f32([200, -200])), f32([200, 0])),
    (Call("ReduceLogSumExp", f32([[1000, -INF], [-INF, -INF]]), i64([1]), keepdims=0), f32([1000, -INF])),
    # Attributes that became inputs are floats, whatever the data holds.
    (Call("Clip", np.float64([-2, 0.1, 2]), opset=6, min=-1.0, max=1.0), np.float64([-1, 0.1, 1])),
    (Call("Pad", np.float64([1]), opset=2, pads=[1, 0], value=2.5), np.float64([2.5, 1])),
    # Before opset 7, broadcasting could start at any axis.
    (Call("Add", f32([[0, 0], [0, 0]]), f32([1, 2]), opset=6, broadcast=1, axis=0), f32([[1, 1], [2, 2]])),
    (Call("Less", f32([[1, 2], [1, 2]]), f32([2, 3]), opset=6, broadcast=1, axis=0), np.array([[1, 0], [1, 1]], bool)),
    (Call("PRelu", -np.ones((1, 2, 2), np.float32), f32([1, 2]), opset=6), f32([[[-1, -1], [-2, -2]]])),
    (Call("Pad", f32([1, 2, 3]), i64([5, 0]), mode="reflect"), f32([2, 1, 2, 3, 2, 1, 2, 3])),
]

FAULTS = [
    (Call("Gather", floats(3), i64([3])), "index 3 is out of range"),
    (Call("Gather", floats(3, 2), np.int32([-4])), "index -4 is out of range"),
    (Call("Gather", floats(0), i64([0])), "index 0 is out of range"),
    (Call("GatherElements", floats(2, 2), i64([[2, 0]])), "index 2 is out of range"),
    (Call("GatherElements", floats(2, 2), i64([[0, 0, 0]])), "do not fit"),
    (Call("GatherND", floats(2, 2), i64([[0, LOWEST]])), "out of range"),
    (Call("GatherND", floats(2), i64([[0, 0]])), "rank of at least 2"),
    (Call("ScatterND", floats(2), i64([[2]]), floats(1)), "index 2 is out of range"),
    (Call("ScatterND", floats(2, 3), i64([[1]]), floats(1, 2)), "must have shape"),
    (Call("ScatterElements", floats(2), i64([-3]), floats(1)), "index -3 is out of range"),
    (Call("Compress", floats(1), np.array([False, True])), "index 1 is out of range"),
    (Call("TopK", floats(2), i64([3]), outputs=2), "k is 3"),
    (Call("Div", i64([1]), i64([0])), "divided by zero"),
    (Call("Mod", np.uint8([1]), np.uint8([0])), "divided by zero"),
    (Call("Reshape", floats(6), i64([4, -1])), "cannot be reshaped"),
    (Call("Reshape", floats(6), i64([-1, -1])), "only one -1"),
    (Call("Reshape", floats(6), i64([-2, -3])), "negative size"),
    (Call("Squeeze", floats(2), i64([0])), "must have size 1"),
    (Call("Unsqueeze", floats(2), i64([0, 0])), "listed twice"),
    (Call("Slice", floats(2), i64([0]), i64([1]), i64([0]), i64([0])), "step may not be 0"),
    (Call("Split", floats(5), i64([2, 2]), outputs=2), "sum of the parts"),
    (Call("Split", floats(5), i64([6, -1]), outputs=2), "negative size"),
    (Call("Pad", floats(2), i64([-2, -1])), "negative size"),
    (Call("Pad", floats(0), i64([1, 0]), mode="edge"), "empty axis"),
    (Call("Range", i64(0), i64(3), i64(0)), "step may not be 0"),
    (Call("Range", f32(0), f32(INF), f32(1)), "has no end"),
    (Call("Resize", floats(2), None, f32([NAN])), "cannot be a scale"),
    (Call("Resize", floats(0), None, None, i64([2])), "cannot be enlarged"),
    (Call("Conv", floats(1, 1, 2), floats(1, 1, 3)), "does not fit"),
    (Call("Conv", floats(1, 2, 3), floats(1, 1, 3)), "channels"),
    (Call("Transpose", floats(2, 2), perm=[0, 0]), "not an order"),
    (Call("CumSum", floats(2), i64(1)), "axis 1 is out of range"),
    (Call("RNN", floats(2, 1, 1), floats(1, 1, 1), floats(1, 1, 1), None, np.int32([3])), "has length 3"),
    (Call("Cast", np.array(["one"], object), to=1), "does not hold a number"),
]

INVALID = [
    (Call("Add", floats(2), i64([1, 2])), "same type"),
    (Call("Add", floats(2)), "needs at least 2"),
    (Call("Add", None, floats(2)), "input 0 is required"),
    (Call("Sqrt", i64([4])), "floating-point"),
    (Call("Gather", floats(2), f32([0])), "int64 or int32"),
    (Call("Concat", floats(2)), "'axis' is required"),
    (Call("Concat", floats(2), axis=0.0), "must be an integer"),
    (Call("Pad", floats(2), i64([1, 1]), mode="mirror"), "one of 'constant', 'reflect'"),
    (Call("MaxPool", floats(1, 1, 2), kernel_shape=[1], strides=[0]), "'strides' holds 0"),
    (Call("Einsum", floats(2), equation="i->j"), "label 'j'"),
]


def first_word(argument):
    return str(argument) if isinstance(argument, Call) else ""


@pytest.mark.parametrize(("call", "expected"), KNOWN, ids=first_word)
def test_known_answer(call, expected):
    call.check(expected)


@pytest.mark.parametrize(("call", "phrase"), FAULTS, ids=first_word)
def test_bad_values_or_shapes(call, phrase):
    for variant, feeds in call.variants():
        for level in LEVELS:
            # A fault that shows at load is one of the model.
            with pytest.raises((turnout.InvalidGraph, turnout.InvalidArgument), match=phrase) as caught:
                session(variant, level).run(None, feeds)
            assert call.node.op_type in str(caught.value)


@pytest.mark.parametrize(("call", "phrase"), INVALID, ids=first_word)
def test_invalid_node_is_refused_at_load(call, phrase):
    with pytest.raises(turnout.InvalidGraph, match=phrase):
        session(call.model()[0])


@pytest.mark.parametrize("level", LEVELS)
def test_zero_padding_takes_part_in_a_maximum(level):
    nodes = [node("Pad", "x pads", "padded"), node("MaxPool", "padded", "y", kernel_shape=[2, 2])]
    padded_pool = model(nodes, [value("x", shape=[1, 1, 2, 2])], ["y"], {"pads": i64([0, 0, 1, 1] * 2)})
    (y,) = session(padded_pool, level).run(None, {"x": f32([[[[-1, -2], [-3, -4]]]])})
    assert_same(y, f32([[[[0, 0, 0], [0, -1, 0], [0, 0, 0]]]]))


@pytest.mark.parametrize(("dtype", "number"), [(np.float16, 10), (ml_dtypes.bfloat16, 16)])
def test_every_16_bit_float_and_every_tie_between_two(dtype, number):
    def cast(array, to):
        variant, feeds = Call("Cast", array, to=to).model()
        return session(variant).run(None, feeds)[0]

    halves = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        wide = halves.astype(np.float32)
        np.testing.assert_array_equal(cast(halves, 1), wide)
        ties = wide[:-1] / 2 + wide[1:] / 2
        points = np.concatenate([wide, ties, np.nextafter(ties, f32(INF)), np.nextafter(ties, f32(-INF))])
        np.testing.assert_array_equal(cast(points, number).astype(np.float32), points.astype(dtype).astype(np.float32))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("shape", [(2, 3), (5, 1), (0, 4)])
def test_arithmetic_on_open_sizes(level, shape):
    """Results that are proved from symbols must hold for every size, whatever their sign."""
    nodes = [
        node("Shape", "x", "sizes"),
        node("Sub", "sizes four", "less"),
        node("Div", "less two", "halved"),
        node("Mod", "less two", "parity"),
        node("Equal", "less minus_one", "is_three"),
        node("Equal", "sizes minus_one", "never"),
        node("Greater", "sizes zero", "filled"),
        node("Where", "filled sizes two", "chosen"),
        node("Slice", "x less sizes", "tail"),
        node("Shape", "tail", "tail_sizes"),
    ]
    constants = {"four": i64(4), "two": i64(2), "zero": i64(0), "minus_one": i64(-1)}
    outputs = ["halved", "parity", "is_three", "never", "chosen", "tail_sizes"]
    x = floats(*shape)
    results = session(model(nodes, [value("x", shape=["a", "b"])], outputs, constants), level).run(None, {"x": x})
    sizes = i64(shape)
    tail = x[shape[0] - 4 :, shape[1] - 4 :]
    expected = [i64((sizes - 4) / 2), sizes % 2, sizes == 3, sizes < 0, np.where(sizes > 0, sizes, 2), i64(tail.shape)]
    for actual, wanted in zip(results, expected, strict=True):
        assert_same(actual, wanted)


@pytest.mark.parametrize(("op_type", "exact"), [("Sin", np.sin), ("Cos", np.cos)])
def test_sines_are_right_near_their_zeros_and_at_large_angles(op_type, exact):
    zeros = np.arange(-4000, 4000) * np.pi / 2
    x = np.float32([*zeros, *np.linspace(-7000, 7000, 20001), *np.geomspace(1e-30, 1e30, 999), np.inf, np.nan])
    source, feeds = Call(op_type, x).model()
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(session(source).run(None, feeds)[0], exact(np.float64(x)), rtol=4e-7)
