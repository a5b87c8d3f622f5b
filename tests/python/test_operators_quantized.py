"""Quantised operators, held against onnxruntime."""

import ml_dtypes
import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import turnout
from node_models import f32, floats, i64, run_peer, session
from peer_nodes import assert_close, check_against_peer, one_node

MICROSOFT = "com.microsoft"
BYTES = [np.uint8, np.int8]


def levels(dtype, *shape):
    info = np.iinfo(dtype)
    return np.random.default_rng([1, *shape]).integers(info.min, info.max + 1, shape, dtype)


def weights(*shape):
    """Of 7 bits, since onnxruntime's products of wider ones saturate on some processors."""
    return levels(np.int8, *shape) // 2


def scales(*shape):
    return np.random.default_rng([2, *shape]).uniform(0.005, 0.02, shape).astype(np.float32)


def operand(dtype, *shape, scale=0.0371):
    return [levels(dtype, *shape), f32(scale), dtype(101 if dtype is np.uint8 else -20)]


def result(dtype, scale):
    return [f32(scale), dtype(90 if dtype is np.uint8 else 7)]


@pytest.mark.parametrize("fed", [[0], None])
def test_integer_products(fed):
    x, zero = levels(np.uint8, 2, 5, 37), np.uint8(9)
    check_against_peer("", "MatMulInteger", [x, weights(37, 21), zero, weights(21)], fed=fed)
    check_against_peer("", "MatMulInteger", [x, weights(2, 37, 21), zero], fed=fed)
    check_against_peer("", "ConvInteger", [x, levels(np.uint8, 4, 5, 3), zero, np.uint8(200)], fed=fed, pads=[1, 2])
    b = [weights(37, 21), scales(21), weights(21)]
    check_against_peer("", "QLinearMatMul", [x, f32(0.03), zero, *b, *result(np.uint8, 0.31)], fed=fed)


def test_sums_of_the_largest_products_do_not_saturate():
    source, feeds = one_node(
        "", "MatMulInteger", [np.full((7, 64), 255, np.uint8), np.full((64, 9), -128, np.int8)], fed=[0]
    )
    np.testing.assert_array_equal(session(source).run(None, feeds)[0], np.full((7, 9), -255 * 128 * 64))


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("group", [1, 2, 6])
def test_qlinear_conv(dtype, group):
    filters = [weights(6, 6 // group, 3, 3), scales(6), np.zeros(6, np.int8)]
    inputs = [*operand(dtype, 2, 6, 9, 8), *filters, *result(dtype, 0.21), levels(np.int16, 6).astype(np.int32)]
    check_against_peer("", "QLinearConv", inputs, fed=[0], group=group, auto_pad="SAME_UPPER", strides=[1, 2])


@pytest.mark.parametrize("y", [[], result(np.uint8, 0.21)])
def test_qgemm(y):
    b = [weights(11, 20), scales(11), np.zeros(11, np.int8)]
    inputs = [*operand(np.uint8, 20, 3), *b, levels(np.int16, 11).astype(np.int32), *y]
    check_against_peer(MICROSOFT, "QGemm", inputs, fed=[0], alpha=0.7, transA=1, transB=1)


def test_products_to_float():
    b, b_scale, b_zero, bias = weights(24, 10), scales(10), weights(10), floats(10)
    inputs = [levels(np.uint8, 2, 3, 24), b, f32([0.02]), b_scale, np.uint8([77]), b_zero, bias]
    check_against_peer(MICROSOFT, "MatMulIntegerToFloat", inputs, fed=[0, 2, 4])
    check_against_peer(MICROSOFT, "DynamicQuantizeMatMul", [floats(2, 3, 24), b, b_scale, b_zero, bias], fed=[0])


@pytest.mark.parametrize("weight_scale", [f32(0.001), scales(48) / 10])
def test_qattention(weight_scale):
    mask = np.int32([[1] * 7, [1] * 5 + [0] * 2])
    inputs = [levels(np.uint8, 2, 4, 16), weights(16, 48), floats(48), f32(0.02), weight_scale, mask, np.uint8(120)]
    inputs += [np.zeros(weight_scale.shape, np.int8), floats(2, 2, 2, 3, 8)]
    check_against_peer(MICROSOFT, "QAttention", inputs, 2, fed=[0, 3, 5, 6, 8], num_heads=2, unidirectional=1)


def elementwise_cases(dtype):
    x, y = operand(dtype, 2, 3, 6, 5), operand(dtype, 3, 1, 5, scale=0.0523)
    out = result(dtype, 0.0613)
    return [
        ("QLinearAdd", [*x, *y, *out], {}),
        ("QLinearMul", [*x, *y, *result(dtype, 0.213)], {}),
        ("QLinearSigmoid", [*x, *result(dtype, 0.0071)], {}),
        ("QLinearLeakyRelu", [*x, *out], {"alpha": 0.2}),
        ("QLinearSoftmax", [*x, f32(1 / 256), dtype(np.iinfo(dtype).min)], {"axis": 1, "opset": 13}),
        ("QLinearSoftmax", [*x, f32(1 / 256), dtype(np.iinfo(dtype).min)], {"axis": 2, "opset": 11}),
        ("QLinearAveragePool", [*x, *out], {"kernel_shape": [3, 2], "pads": [1, 0, 1, 0], "strides": [2, 1]}),
        ("QLinearAveragePool", [*x, *out], {"kernel_shape": [2, 2], "channels_last": 1}),
        ("QLinearGlobalAveragePool", [*x, *out], {"channels_last": 0}),
        ("QLinearGlobalAveragePool", [*x, *out], {"channels_last": 1}),
        ("QLinearConcat", [*out, *x, *operand(dtype, 2, 4, 6, 5, scale=0.0523)], {"axis": 1}),
        ("QLinearWhere", [floats(6, 5) > 0, *x, *y, *out], {}),
        ("QuantizeLinear", [floats(2, 3, 4), scales(3), levels(dtype, 3)], {"axis": 1}),
        ("DequantizeLinear", x, {}),
    ]


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes"), [case for each in BYTES for case in elementwise_cases(each)]
)
def test_qlinear_family(op_type, inputs, attributes):
    fed = [index for index, array in enumerate(inputs) if np.ndim(array) > 1]
    check_against_peer(MICROSOFT, op_type, inputs, fed=fed, **attributes)


def test_dynamic_quantize_lstm():
    """onnxruntime also rounds the activations to 8 bits, which is what the tolerance allows for."""
    parameters = [scales(2, 24) / 3, np.zeros((2, 24), np.int8)] * 2
    inputs = [floats(4, 2, 5), weights(2, 5, 24), weights(2, 6, 24), floats(2, 48), *[None] * 4, *parameters]
    source, feeds = one_node(
        MICROSOFT, "DynamicQuantizeLSTM", inputs, 3, fed=[0], hidden_size=6, direction="bidirectional"
    )
    assert_close(session(source).run(None, feeds), run_peer(source, feeds), 5e-3)


def nbits_inputs(bits, zero_points):
    """For K = 70, N = 19 and blocks of 32."""
    given = {"packed": levels(np.uint8, 19, (3 * bits + 7) // 8), "real": floats(19, 3) + 2, None: None}[zero_points]
    return [floats(2, 3, 70), levels(np.uint8, 19, 3, 4 * bits), scales(19, 3), given, None, floats(19)]


@pytest.mark.parametrize("fed", [[0], None])
@pytest.mark.parametrize(
    ("bits", "zero_points"), [(4, None), (4, "packed"), (4, "real"), (8, None), (8, "packed"), (2, None)]
)
def test_matmul_nbits(bits, zero_points, fed):
    check_against_peer(
        MICROSOFT, "MatMulNBits", nbits_inputs(bits, zero_points), fed=fed, K=70, N=19, bits=bits, block_size=32
    )


@pytest.mark.parametrize("quantize_axis", [1, 2])
@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_gather_from_blocks_of_four_bits(dtype, quantize_axis):
    blocks = (5, 2, 40) if quantize_axis == 1 else (5, 20, 3)
    table, zero_points = (levels(np.uint8, *shape).astype(dtype) for shape in ((5, 20, 40), blocks))
    inputs = [table, i64([[4, -2], [0, 1]]), scales(*blocks), zero_points]
    settings = {"block_size": 16, "gather_axis": 2 - quantize_axis, "quantize_axis": quantize_axis}
    check_against_peer(MICROSOFT, "GatherBlockQuantized", inputs, fed=[1], **settings)


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("bits", [4, 8])
def test_gather_from_packed_blocks(bits, has_zero_points):
    zero_points = [levels(np.uint8, 7, (3 * bits + 7) // 8)] if has_zero_points else []
    inputs = [levels(np.uint8, 7, 6 * bits), i64([6, 0, -3]), scales(7, 3), *zero_points]
    check_against_peer(MICROSOFT, "GatherBlockQuantized", inputs, fed=[1], bits=bits, block_size=16)


def test_a_last_block_may_be_short():
    inputs = [floats(2, 7, 3), scales(2, 3, 3), levels(np.int8, 2, 3, 3)]
    source, feeds = one_node("", "QuantizeLinear", inputs, axis=1, block_size=3)
    assert_close(session(source).run(None, feeds), ReferenceEvaluator(source).run(None, feeds))


NBITS = {"K": 70, "N": 19, "block_size": 32}
X = levels(np.uint8, 3, 4)


@pytest.mark.parametrize(
    ("domain", "op_type", "inputs", "attributes", "message"),
    [
        ("", "DequantizeLinear", [X, scales(3)], {}, r"shape \[4\]"),
        ("", "DequantizeLinear", [X, scales(4), levels(np.uint8, 3)], {}, r"shape \[4\]"),
        ("", "DequantizeLinear", [X, scales(3, 1)], {"block_size": 2}, r"shape \[3, 2\]"),
        ("", "QuantizeLinear", [floats(3, 4), scales(4)], {"axis": 2}, "axis"),
        ("", "MatMulInteger", [X, weights(4, 5), None, weights(4)], {}, r"shape \[5\]"),
        ("", "ConvInteger", [X[None], weights(2, 3, 1), None, weights(3)], {}, r"shape \[2\]"),
        (MICROSOFT, "MatMulNBits", nbits_inputs(4, None), NBITS | {"N": 20}, "elements"),
        (MICROSOFT, "MatMulNBits", [*nbits_inputs(4, None)[:4], np.full(70, 3, np.int32)], NBITS, "out of range"),
        (MICROSOFT, "GatherBlockQuantized", [X, i64([3]), scales(3, 1)], {"block_size": 16}, "out of range"),
        (MICROSOFT, "GatherBlockQuantized", [X, i64([0]), scales(2, 1)], {"block_size": 16}, "broadcast"),
        (MICROSOFT, "QLinearAdd", [X, f32(1), None, X], {}, "input 4 is required"),
    ],
)
def test_what_does_not_fit_is_refused(domain, op_type, inputs, attributes, message):
    for shape_of in (lambda array: array.shape, lambda array: None):
        source, feeds = one_node(domain, op_type, inputs, shape_of=shape_of, **attributes)
        with pytest.raises((turnout.InvalidArgument, turnout.InvalidGraph), match=message):
            session(source).run(None, feeds)
