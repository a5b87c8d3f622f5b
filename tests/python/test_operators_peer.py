"""Old opsets and combinations of attributes, against onnxruntime."""

import itertools

import numpy as np
import pytest
from onnx import helper

from node_models import LEVELS, Call, f32, floats, i64, model, run_peer, session, value

IMAGE = floats(2, 4, 5, 7)
BOX = floats(2, 3, 4)
END = np.iinfo(np.int64).max

OLD_FORMS = [
    Call("Squeeze", floats(1, 3, 1), opset=11, axes=[-1]),
    Call("Squeeze", floats(1, 3, 1), opset=11),
    Call("Unsqueeze", BOX, opset=11, axes=[4, 0]),
    Call("ReduceSum", BOX, opset=11, axes=[0, -1], keepdims=0),
    Call("ReduceMean", BOX, opset=13, axes=[1]),
    Call("ReduceL2", BOX, opset=13),
    Call("Slice", BOX, opset=9, starts=[1, -3], ends=[END, -1], axes=[0, 2]),
    Call("Pad", BOX, opset=10, pads=[0, 1, 2, 1, 0, -1], value=1.5),
    Call("Clip", BOX, opset=10, max=0.5),
    Call("Split", BOX, opset=11, outputs=2, axis=2, split=[1, 3]),
    Call("Split", BOX, opset=13, outputs=2, axis=-1),
    Call("TopK", BOX, opset=9, outputs=2, k=2, axis=1),
    Call("Softmax", BOX, opset=11),
    Call("LogSoftmax", BOX, opset=11, axis=0),
    Call("Hardmax", BOX, opset=11, axis=1),
    Call("Dropout", BOX, opset=7, ratio=0.5),
    Call("Scatter", floats(3, 2), i64([[2, 0]]), floats(1, 2), opset=9),
    Call("Upsample", IMAGE, opset=7, scales=[1.0, 1.0, 2.0, 1.5]),
    Call("Upsample", IMAGE, f32([1, 1, 2, 3]), opset=9, mode="linear"),
    Call("Resize", IMAGE, f32([1, 1, 0.6, 2.5]), opset=10),
    Call("Resize", IMAGE, f32([1, 1, 0.6, 2.5]), opset=10, mode="linear"),
    Call("Resize", IMAGE, f32([]), f32([]), i64([2, 4, 3, 9]), opset=11),
    Call("BatchNormalization", IMAGE, floats(4), floats(4), floats(4), f32([1, 2, 3, 4]), opset=7),
]

MOVES = [
    *(
        Call("Slice", floats(5, 2), i64([start]), i64([end]), i64([0]), i64([step]))
        for start, end, step in itertools.product([-9, -2, 0, 3, END], [-END, -1, 2, 9], [-2, 1, 3])
    ),
    *(Call("Pad", IMAGE, i64([0, 1, 2, 3, 1, 0, 2, 1]), mode=mode) for mode in ["constant", "reflect", "edge", "wrap"]),
    *(Call("Pad", IMAGE, i64([-1, 2]), None, i64([-1]), mode=mode) for mode in ["constant", "reflect", "edge"]),
    Call("Gather", IMAGE, i64([[1, 1], [-1, 0]]), axis=2),
    Call("Gather", np.array([["a", "b"], ["c", "d"]], object), i64([1, 1, 0]), axis=1),
    Call("GatherElements", BOX, i64([[[0, 2], [1, -1]]]), axis=1),
    Call("GatherND", BOX, i64([[[2], [0]], [[-1], [1]]]), batch_dims=1),
    Call("Expand", floats(3, 1), i64([2, 1, 4])),
    Call("Tile", BOX, i64([2, 1, 3])),
    Call("Where", BOX > 0, floats(3, 1), floats(2, 1, 4)),
    Call("Concat", floats(2, 1, 4), BOX, floats(2, 0, 4), axis=-2),
    Call("MatMul", floats(2, 1, 3, 4), floats(5, 4, 2)),
    Call("MatMul", floats(3), BOX),
    Call("Einsum", floats(2, 3), floats(3, 4), floats(4, 2), equation="ab,bc,cd->da"),
    Call("Einsum", floats(2, 1, 3, 4), floats(1, 5, 4, 2), equation="...ij,...jk"),
    Call("Range", i64(7), i64(-4), i64(-3)),
]

WINDOWS = [
    *(
        Call(pool, IMAGE, kernel_shape=[3, 2], strides=[2, 3], ceil_mode=ceil, **padding)
        for pool in ["MaxPool", "AveragePool", "LpPool"]
        for ceil in [0, 1]
        for padding in [{}, {"pads": [1, 0, 2, 1]}, {"auto_pad": "SAME_LOWER"}, {"dilations": [2, 2]}]
    ),
    Call("MaxPool", IMAGE, outputs=2, kernel_shape=[2, 3], storage_order=1),
    Call("Conv", IMAGE, floats(6, 2, 2, 3), floats(6), group=2, strides=[2, 1], dilations=[1, 2], pads=[0, 3, 1, 2]),
    Call("Conv", floats(1, 2, 3, 4, 5), floats(3, 2, 2, 2, 2), strides=[1, 2, 3], auto_pad="SAME_LOWER"),
    *(
        Call("ConvTranspose", IMAGE, floats(4, 3, 3, 2), floats(6), group=2, strides=[2, 2], **shape)
        for shape in [
            {"pads": [1, 0, 0, 1], "output_padding": [1, 0], "dilations": [1, 2]},
            {"output_shape": [8, 13]},
            {"auto_pad": "SAME_UPPER"},
            {"auto_pad": "SAME_LOWER"},
        ]
    ),
]

COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
RESIZES = [
    *(
        Call("Resize", IMAGE, None, *target, coordinate_transformation_mode=coordinates, **mode)
        for target in [(f32([1, 1, 2, 2]),), (f32([1, 1, 0.7, 1.3]),), (None, i64([2, 4, 1, 12]))]
        for coordinates in COORDINATES
        for mode in [{"nearest_mode": "floor"}, {}, {"mode": "linear"}, {"mode": "cubic"}]
    ),
    Call("Resize", IMAGE, None, f32([3, 2]), axes=[2, 1], mode="linear"),
]


def recurrent(op_type, gates, **attributes):
    count = 2 if attributes.get("direction") == "bidirectional" else 1
    weights = [floats(count, gates * 4, 5), floats(count, gates * 4, 4) / 2, floats(count, gates * 8)]
    states = [floats(count, 2, 4), -floats(count, 2, 4), floats(count, 12)][: 3 if op_type == "LSTM" else 1]
    outputs = 3 if op_type == "LSTM" else 2
    return Call(
        op_type, floats(3, 2, 5), *weights, np.int32([3, 2]), *states, outputs=outputs, hidden_size=4, **attributes
    )


RECURRENT = [
    *(
        recurrent(op_type, gates, direction=direction)
        for op_type, gates in [("RNN", 1), ("GRU", 3), ("LSTM", 4)]
        for direction in ["forward", "reverse", "bidirectional"]
    ),
    recurrent("GRU", 3, linear_before_reset=1, clip=0.5),
    recurrent("LSTM", 4, input_forget=1, clip=0.5),
    recurrent(
        "LSTM",
        4,
        activations=["HardSigmoid", "Softsign", "ScaledTanh"],
        activation_alpha=[0.3, 2.0],
        activation_beta=[0.4, 0.5],
    ),
]


@pytest.mark.parametrize("call", [*OLD_FORMS, *MOVES, *WINDOWS, *RESIZES, *RECURRENT], ids=str)
def test_matches_onnxruntime(call):
    call.check(*run_peer(*call.model())[: len(call.node.output)])


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("op_type", "shape", "constants", "attributes"),
    [
        ("MaxPool", (1, 2, 1, 6), [], {"kernel_shape": [2, 2], "strides": [2, 2]}),
        ("AveragePool", (1, 2, 5, 5), [], {"kernel_shape": [7, 7], "strides": [7, 7]}),
        ("Slice", (4,), [-1, 2**63 - 1, 0, -1], {}),
        ("Slice", (4,), [2, 2**31 - 1, 0, -2], {}),
    ],
)
def test_where_onnxruntime_is_more_lenient_than_the_specification(op_type, shape, constants, attributes, level):
    named = {f"c{index}": np.array([number]) for index, number in enumerate(constants)}
    node = helper.make_node(op_type, ["x", *named], ["y"], **attributes)
    source = model([node], [value("x", shape=[None] * len(shape))], ["y"], named)
    feeds = {"x": np.arange(np.prod(shape), dtype=np.float32).reshape(shape)}
    (expected,) = run_peer(source, feeds)
    assert expected.size != 0
    np.testing.assert_allclose(session(source, level).run(None, feeds)[0], expected, rtol=1e-6, strict=True)
