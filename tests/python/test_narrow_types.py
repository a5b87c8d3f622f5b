"""Floats of 8 bits or fewer, and integers of 4 or 2, held against ml_dtypes and ONNX's reference."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import turnout
from node_models import Call, i64, model, node, session

FLOATS = [
    *(ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2, ml_dtypes.float8_e5m2fnuz),
    *(ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn, ml_dtypes.float4_e2m1fn),
]
INTEGERS = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
ALL = [*FLOATS, ml_dtypes.float8_e8m0fnu, *INTEGERS]


def every_value(dtype):
    bits = (ml_dtypes.iinfo if dtype in INTEGERS else ml_dtypes.finfo)(dtype).bits
    return np.arange(2**bits, dtype=np.uint8).view(dtype)


def number(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def run(op_type, *inputs, fed=None, **attributes):
    source, feeds = Call(op_type, *inputs, opset=29, **attributes).model(fed)
    return session(source).run(None, feeds)[0]


def assert_same_values(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual.astype(np.float32), expected.astype(np.float32))


@pytest.mark.parametrize("fed", [0, 1])
@pytest.mark.parametrize("dtype", ALL)
def test_every_value_is_read(dtype, fed):
    values = every_value(dtype)[1:]
    assert_same_values(run("Cast", values, fed=fed, to=TensorProto.FLOAT), values.astype(np.float32))


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS])
def test_values_stored_as_integers(dtype):
    values = every_value(dtype)[:3]
    source = model([node("Identity", "x", "y")], [], ["y"], opset=29)
    source.graph.initializer.append(helper.make_tensor("x", number(dtype), [3], values.astype(np.float32)))
    assert source.graph.initializer[0].int32_data
    assert_same_values(session(source).run(None, {})[0], values)


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("dtype", FLOATS)
def test_ties_and_their_neighbours_round_to_even(dtype, saturate):
    exact = every_value(dtype).astype(np.float32)
    exact = np.unique(exact[np.isfinite(exact)])
    ties = (exact[1:] + exact[:-1]) / 2
    x = np.concatenate(
        [exact, ties, np.nextafter(ties, np.float32(1e9)), np.nextafter(ties, np.float32(-1e9)), exact * 2]
    )
    expected = (np.clip(x, exact[0], exact[-1]) if saturate else x).astype(dtype)
    assert_same_values(run("Cast", x, to=number(dtype), saturate=saturate), expected)


@pytest.mark.parametrize("dtype", ALL)
def test_elements_move(dtype):
    x = every_value(dtype)[-4:].reshape(2, 2)
    assert_same_values(run("Transpose", x), x.T)
    assert_same_values(run("Reshape", x, i64([4])), x.ravel())
    assert_same_values(run("Pad", x, i64([0, 1, 0, 0]), x[0, 0]), np.hstack([x[[0, 0], :1], x]))


def test_packed_data_of_the_wrong_length_is_refused():
    tensor = numpy_helper.from_array(every_value(ml_dtypes.int4), "x")
    tensor.raw_data = tensor.raw_data[:-1]
    source = model([node("Identity", "x", "y")], [], ["y"])
    source.graph.initializer.append(tensor)
    with pytest.raises(turnout.InvalidGraph, match="takes 8 bytes, but 7"):
        session(source)


# Each format's elements and bytes in a block.
GGUF = {
    "q1_0": (128, 18),
    "q2_0": (64, 18),
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "q8_k": (256, 292),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "tq1_0": (256, 54),
    "tq2_0": (256, 66),
    "mxfp4": (32, 17),
    "nvfp4": (64, 36),
}


@pytest.mark.parametrize("name", GGUF)
def test_gguf_blocks(name):
    elements, size = GGUF[name]
    blocks = np.random.default_rng(size).integers(0, 256, 200 * size, np.uint8)
    source, feeds = Call("DequantizePacked", blocks, opset=29, format=f"gguf:{name}", shape=[200, elements]).model()
    with np.errstate(all="ignore"):
        expected = ReferenceEvaluator(source).run(None, feeds)[0]
    assert_same_values(session(source).run(None, feeds)[0], expected)


def test_a_gguf_format_with_a_code_book_is_refused():
    with pytest.raises(turnout.NotImplemented, match="gguf:iq2_s"):
        run("DequantizePacked", np.zeros(82, np.uint8), format="gguf:iq2_s", shape=[256])
