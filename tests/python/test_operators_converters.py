"""Operators and corners beyond ONNX's specification, which converters write and onnxruntime runs."""

import re
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto
from onnxruntime.capi import onnxruntime_pybind11_state as peer_state

import turnout
from node_models import Call, f32, floats, i64, model, node, run_peer, session, value
from peer_nodes import check_against_peer, one_node
from turnout import _core

MS = "com.microsoft"
RANDOM = np.random.default_rng(0)


def r(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def i32(values):
    return np.array(values, np.int32)


def levels(*shape, dtype=np.uint8):
    return RANDOM.integers(0, 60, shape).astype(dtype)


def case(op_type, *inputs, **settings):
    return pytest.param(op_type, inputs, settings, id=op_type)


IMAGE = r(2, 3, 5, 6)
BOXES = f32([[0, 0, 1, 1], [0.1, 0.3, 0.8, 0.9], [-0.2, 0.1, 0.6, 1.3], [0.9, 0.8, 0.2, 0.1]])
SCALE, ZERO = f32(0.03), np.uint8(9)
IDS = i32([[1, 0, 1], [0, 1, 1]])
TABLES = [levels(4, 8), levels(5, 8), levels(2, 8), levels(8), levels(8)]
BYTE_CONV = [SCALE, ZERO, levels(4, 3, 2, 2), SCALE, ZERO, f32(0.0713), ZERO, levels(4, dtype=np.int32)]

CASES = [
    case("Inverse", r(2, 3, 4, 4) + np.float32(3 * np.eye(4)[::-1])),
    case("Inverse", np.float64(r(1, 1))),
    case("CDist", r(3, 5), r(4, 5)),
    case("CDist", np.float64(r(3, 5)), np.float64(r(1, 5)), metric="euclidean"),
    *(case("MurmurHash3", (r(2, 3) * 1e3).astype(dtype), seed=7) for dtype in ("i4", "i8", "f4", "f8")),
    case("MurmurHash3", np.uint64([0, 2**63]), positive=0, seed=-1),
    case("MurmurHash3", np.array(["", "a", "ab", "abc", "abcd", "größer als das"], object), positive=0),
    case("TransposeMatMul", r(2, 4, 3), r(5, 4), transA=1, transB=1, alpha=0.5),
    case("FusedGemm", r(2, 3), r(3, 2), activation="Celu", activation_alpha=2.0),
    case("FusedGemm", r(2, 3), r(3, 2), activation="ScaledTanh", activation_alpha=2.0, activation_beta=0.5),
    case("FusedGemm", r(2, 3), r(3, 2), activation="ParametricSoftplus", activation_alpha=2.0, activation_beta=0.5),
    case("FusedConv", IMAGE, r(4, 3, 2, 2), activation="HardSwish"),
    case("ExpandDims", IMAGE, i32(-2)),
    case("GatherND", IMAGE, i32([[1, 2], [0, 1]])),
    case("GridSample", IMAGE, r(2, 4, 3, 2) * 1.2),
    case("GridSample", IMAGE, r(2, 4, 3, 2) * 1.2, mode="nearest", padding_mode="border", align_corners=1),
    case("GridSample", IMAGE, r(2, 4, 3, 2), mode="bicubic"),
    case("Trilu", IMAGE, i64(1), upper=0),
    case("Pad", r(2, 3), i64([[1, 0, 0, 2]]), f32([5])),
    case("Pad", r(2, 3), i64([1, 0, 0, 2]), mode="reflect"),
    case("Range", i32(2), i32(7)),
    case("Range", f32([2]), f32([-1]), f32([-0.5])),
    case("MatMulInteger16", np.int16(r(3, 4) * 9000), np.int16(r(4, 2) * 9000)),
    case("NhwcMaxPool", levels(2, 5, 6, 3), kernel_shape=[2, 3], strides=[2, 1], pads=[1, 0, 0, 1]),
    case("QLinearConv", levels(1, 3, 5, 5), *BYTE_CONV, fed=[0]),
    case("QLinearConv", levels(1, 5, 5, 3), *BYTE_CONV, fed=[0], channels_last=1, strides=[2, 1]),
    case("QEmbedLayerNormalization", IDS * 3, IDS, *TABLES, IDS, *[SCALE] * 5, *[ZERO] * 5, outputs=2, fed=[0, 1, 7]),
    *(
        case(
            "MatMulBnb4",
            r(2, 3, 21),
            np.uint8(r(53) * 127 + 128),
            r(7),
            K=21,
            N=5,
            block_size=16,
            quant_type=kind,
            fed=fed,
        )
        for kind, fed in ((0, [0]), (1, [0]), (1, None))
    ),
    *(
        case("CropAndResize", IMAGE, BOXES, i32([0, 1, 1, 0]), i32(size), mode=mode, extrapolation_value=7.0)
        for mode in ("bilinear", "nearest")
        for size in ([3, 4], [1, 2])
    ),
    case("UnfoldTensor", IMAGE, size=3),
    case("UnfoldTensor", IMAGE, size=2, dim=2, step=2),
    case("UnfoldTensor", IMAGE, size=1, dim=0),
    case("DynamicTimeWarping", r(6, 11)),
    case("DynamicTimeWarping", np.round(r(1, 9, 5))),
    case("DynamicTimeWarping", r(1, 1)),
    case("GatedRMSNorm", r(2, 3, 8), r(4), r(2, 3, 8)),
    case("GatedRMSNorm", r(3, 8), r(8), r(3, 8), activation="sigmoid", epsilon=0.1),
    case("GatedAdd", r(2, 3, 8), r(2, 3, 8), r(2, 3, 1)),
    case("ScaledSiLU", IMAGE, alpha=1.7),
    case("ScaledSiLU", IMAGE, f32(0.4)),
    case("LinearAttentionGate", r(2, 3, 4), r(4), r(4), r(2, 3, 4), outputs=2),
    case(
        "LinearAttention",
        r(2, 3, 8),
        r(2, 3, 4),
        r(2, 3, 6),
        r(2, 1, 4, 6),
        r(2, 3, 1),
        r(2, 3, 1),
        q_num_heads=2,
        kv_num_heads=1,
        outputs=2,
    ),
    case("CausalConvWithState", r(2, 3, 5), r(3, 1, 3), r(3), r(2, 3, 4), dilation=2, activation="silu", outputs=2),
    case("RotaryEmbedding", r(2, 3, 8), i64(IDS), r(4, 4), r(4, 4), is_packed_batching=1),
]


@pytest.mark.parametrize(("op_type", "inputs", "settings"), CASES)
def test_as_in_onnxruntime(op_type, inputs, settings):
    check_against_peer(MS, op_type, inputs, **settings)


@pytest.mark.parametrize(
    "call",
    [
        Call("Affine", IMAGE, opset=7, alpha=2.0, beta=-1.0),
        Call("Scale", IMAGE, opset=8, scale=0.3),
        Call("ScaledTanh", IMAGE, opset=9, alpha=1.7, beta=0.6),
        Call("ParametricSoftplus", IMAGE * 200, opset=7, alpha=0.2, beta=5.0),
        Call("ThresholdedRelu", IMAGE, opset=7, alpha=0.2),
        Call("ImageScaler", IMAGE, opset=7, scale=2.0, bias=[1.0, -2.0, 3.0]),
        Call("Crop", IMAGE, opset=7, border=[1, 2, 3, 0]),
        Call("Crop", IMAGE, opset=7, border=[1, 2, 0, 0], scale=[2, 5]),
        Call("DynamicSlice", IMAGE, i64([1, -4]), i64([9, -1]), i64([1, 3]), opset=9),
        Call("DynamicSlice", IMAGE, i32([1]), i32([2]), opset=9),
        *(
            Call("MeanVarianceNormalization", IMAGE, opset=7, across_channels=across, normalize_variance=scales)
            for across in (0, 1)
            for scales in (0, 1)
        ),
    ],
    ids=str,
)
def test_the_experiments_of_early_opsets(call):
    call.check(run_peer(*call.model())[0])


def test_close_points_keep_their_distance():
    source, feeds = one_node(MS, "CDist", [f32([[4096, 4096]]), f32([[4099, 4100]])], metric="euclidean")
    assert session(source).run(None, feeds)[0].tolist() == [[5]]


def test_a_singular_matrix_spoils_only_its_own_inverse():
    source, feeds = one_node(MS, "Inverse", [f32([[[1, 2], [2, 4]], [[0, 2], [4, 0]]])])
    (y,) = session(source).run(None, feeds)
    assert not np.isfinite(y[0]).any()
    assert y[1].tolist() == [[0, 0.25], [0.5, 0]]


@pytest.mark.parametrize(
    ("shapes", "axis"),
    [
        ([(0, 0), (1, 2)], 0),
        ([(1, 2), (0, 5), (3, 2)], 0),
        ([(3, 0), (1, 2), (0, 0)], -1),
        ([(0, 3), (0, 2)], 0),
        ([(1, 1, 0, 1), (2, 3, 4, 5)], 2),
    ],
)
def test_concat_skips_an_operand_that_adds_nothing(shapes, axis):
    parts = [floats(*shape) for shape in shapes]
    expected = np.concatenate([x for x in parts if x.shape[axis]] or parts[:1], axis)
    Call("Concat", *parts, axis=axis).check(expected)
    feeds = {f"x{i}": part for i, part in enumerate(parts)}
    nodes = [node("SequenceConstruct", " ".join(feeds), "s"), node("ConcatFromSequence", "s", "y", axis=axis)]
    (y,) = session(model(nodes, [value(name) for name in feeds], ["y"])).run(None, feeds)
    np.testing.assert_array_equal(y, expected, strict=True)


def test_concat_does_not_believe_the_declared_width_of_an_operand_that_may_be_empty():
    nodes = [node("Concat", "a b", "y", axis=0), node("Shape", "y", "width", start=1)]
    source = model(nodes, [value("a", shape=[None, 4]), value("b", shape=[None, None])], ["width"])
    assert session(source).run(None, {"a": floats(0, 4), "b": floats(1, 2)})[0].tolist() == [2]


def test_concat_skips_it_on_a_gpu(opencl):
    source, feeds = Call("Concat", floats(0, 5), floats(3, 2), axis=0).model(shape_of=lambda _: [None, None])
    options = turnout.SessionOptions()
    options.disable_cpu_ep_fallback = True
    on_gpu = turnout.InferenceSession(source.SerializeToString(), options, [opencl], enable_fallback=False)
    np.testing.assert_array_equal(on_gpu.run(None, feeds)[0], floats(3, 2))


def texts(*values):
    return np.array(values, object)


def test_numbers_in_strings():
    written = texts(" 1.5", "2 ", "\t+3\r\n", " -1e2 ", "0x1.8p1", "-0X10", " -inf", "NaN ")
    Call("Cast", written, to=TensorProto.FLOAT).check(f32([1.5, 2, 3, -100, 3, -16, -np.inf, np.nan]))
    Call("Cast", texts(" 9007199254740993 ", "-2.5\n"), to=TensorProto.INT64).check(i64([9007199254740993, -2]))
    Call("Cast", texts(" 0", "1 "), to=TensorProto.BOOL).check(np.array([False, True]))


@pytest.mark.parametrize("length", [4, 5, 8, 12])
def test_an_inverse_one_sided_transform_drops_surplus_bins_and_pads_missing_ones(length):
    bins = floats(1, 5, 2)
    expected = np.fft.irfft(bins[..., 0] + 1j * bins[..., 1], length)[..., None]
    Call("DFT", bins, i64(length), i64(1), inverse=1, onesided=1).check(f32(expected))


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
def test_a_transposed_convolution_with_gaps_is_as_long_as_the_stride_says(auto_pad):
    call = Call("ConvTranspose", f32([[[1, 2]]]), f32([[[1, 3]]]), f32([10]), strides=[4], auto_pad=auto_pad)
    call.check(f32([[[11, 13, 10, 10, 12, 16, 10, 10]]]))


@pytest.mark.parametrize(("align_corners", "grid"), [(0, [[-0.5, 0], [0.5, 0]]), (1, [[-1, -1], [1, -1]])])
def test_an_affine_grid_of_one_row(align_corners, grid):
    Call("AffineGrid", f32([np.eye(2, 3)]), i64([1, 1, 1, 2]), align_corners=align_corners).check(f32([[grid]]))


@pytest.mark.parametrize(
    ("built", "words"),
    [
        (one_node(MS, "Inverse", [r(2, 3)]), "rows and columns"),
        (one_node(MS, "CDist", [r(2, 3), r(2, 4)]), "numbers of features"),
        (one_node(MS, "CDist", [r(2, 3), r(2, 3)], metric="cosine"), "cosine"),
        (one_node(MS, "MurmurHash3", [levels(2)]), "32 or 64 bits"),
        (one_node(MS, "UnfoldTensor", [r(2)], size=3), "does not fit"),
        (one_node(MS, "DynamicTimeWarping", [r(2, 3, 3)]), "one matrix"),
        (one_node(MS, "CropAndResize", [IMAGE, BOXES[:1], i32([2]), i32([2, 2])]), "batch index 2"),
        (one_node(MS, "MatMulBnb4", [r(1, 16), levels(7), r(1)], K=16, N=1, block_size=16, quant_type=0), "bytes"),
        (Call("ImageScaler", IMAGE, opset=7, bias=[1.0]).model(), "channels and of biases"),
        (Call("Crop", IMAGE, opset=7, border=[0, 4, 0, 0], scale=[2, 2]).model(), "needs 6 pixels"),
        (Call("Concat", floats(3, 0), floats(1, 2), axis=0).model(), "off the joined axis"),
        *(
            (Call("Cast", texts(each), to=1).model(), "does not hold a number")
            for each in (" ", "1,5", "1 2", "+-1", "0x")
        ),
    ],
)
def test_what_is_wrong_is_named(built, words):
    source, feeds = built
    with pytest.raises(turnout.Error, match=words):
        session(source).run(None, feeds)


def test_the_notes_list_what_only_onnxruntime_runs():
    ours = {(domain, name): (first, last) for domain, name, first, last in _core.operators()}
    lacking = set()
    for kernel in peer_state.get_all_opkernel_def():
        first, last = ours.get((kernel.domain, kernel.op_name), (0, 0))
        if kernel.provider == "CPUExecutionProvider" and not first <= kernel.version_range[0] <= last:
            lacking.add(kernel.domain if kernel.domain.endswith("nchwc") else kernel.op_name)
    notes = (Path(__file__).parents[2] / "docs/operator-notes.md").read_text()
    section = notes.split("## What only onnxruntime runs")[1].split("\n## ")[0]
    first_cells = [line.split("|")[1] for line in section.splitlines() if line.startswith("|")]
    assert set(re.findall(r"`([\w.]+)`", " ".join(first_cells))) == lacking
