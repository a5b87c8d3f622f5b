"""Models that Turnout writes pass ONNX's checker, and mean the same to onnxruntime."""

import dataclasses
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import placement_models
import test_backend as backend
from node_models import assert_same, f32, floats, graph, i64, model, node, run_peer, session, value


class RefusedError(Exception):
    pass


@pytest.fixture
def rewrite(programs, tmp_path):
    def run(source, newest=25, *data_file):
        onnx.save(source, tmp_path / "in.onnx")
        command = [programs / "rewrite_model", "in.onnx", "out.onnx", str(newest), *data_file]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        if result.returncode == 1 and "cannot be written" in result.stderr:
            raise RefusedError(result.stderr)
        assert result.returncode == 0, result.stderr
        return onnx.load(tmp_path / "out.onnx")

    return run


def opset_of(written):
    return next(each.version for each in written.opset_import if each.domain == "")


@pytest.mark.parametrize("newest", [19, pytest.param(29, marks=pytest.mark.exported)])
def test_backend_cases(rewrite, newest):
    names = [name for name in backend.SUPPORTED if backend.CASES[name].kind != "real"]
    refused, faults = [], []
    for name in names:
        case = backend.CASES[name]
        source, data_sets = backend.load(case)
        try:
            written = rewrite(source, newest)
            onnx.checker.check_model(written, full_check=True)
            assert opset_of(written) <= newest
            backend.check(dataclasses.replace(case, model=written, data_sets=data_sets), "ORT_DISABLE_ALL")
        except RefusedError:
            refused.append(name)
        except Exception as error:
            faults.append(f"{name}: {str(error)[:200]}")
    assert not faults, "\n".join(faults)
    assert len(refused) <= (len(names) // 4 if newest == 19 else 0), refused


X = floats(2, 3, 4, 4)
OLD_FORMS = [
    (9, node("Slice", "x", "y", starts=[1], ends=[3], axes=[2]), {}),
    (9, node("Upsample", "x scales", "y"), {"scales": f32([1, 1, 2, 1.5])}),
    (7, node("Upsample", "x", "y", scales=[1.0, 1.0, 2.0, 2.0], mode="linear"), {}),
    (10, node("Resize", "x scales", "y"), {"scales": f32([1, 1, 0.75, 0.5])}),
    (11, node("Resize", "x none none sizes", "y", mode="linear"), {"none": f32([]), "sizes": i64([2, 3, 5, 7])}),
    (9, node("TopK", "x", "y order", k=2), {}),
    (10, node("Clip", "x", "y", max=0.5), {}),
    (10, node("Pad", "x", "y", pads=[0, 0, 1, 0, 0, 0, 0, 2], value=3.0), {}),
    (11, node("Softmax", "x", "y"), {}),
    (11, node("LogSoftmax", "x", "y", axis=3), {}),
    (11, node("Split", "x", "y z", axis=1, split=[1, 2]), {}),
    (13, node("Split", "x", "y z", axis=2), {}),
    (11, node("Unsqueeze", "x", "y", axes=[1]), {}),
    (11, node("ReduceSum", "x", "y", axes=[1], keepdims=0), {}),
    (17, node("ReduceMean", "x", "y", axes=[-1]), {}),
    (9, node("Scatter", "x at new", "y", axis=1), {"at": i64([[[[2]]]]), "new": f32([[[[7]]]])}),
    (16, node("GridSample", "x grid", "y", mode="bicubic"), {"grid": floats(2, 2, 2, 2)}),
    (10, node("RoiAlign", "x boxes batch", "y"), {"boxes": f32([[0, 0, 2, 3]]), "batch": i64([1])}),
]


# These two kept floats in attributes, whatever the data held.
HALVES = [(*form, np.float16) for form in OLD_FORMS if form[1].op_type in ("Clip", "Pad")]


@pytest.mark.parametrize(
    ("opset", "old", "constants", "dtype"),
    [(*form, np.float32) for form in OLD_FORMS] + HALVES,
    ids=lambda each: getattr(each, "op_type", ""),
)
def test_an_old_node_beside_an_expansions_parts(rewrite, opset, old, constants, dtype):
    extra = helper.make_node("Gelu", ["w"], ["smooth"], domain="com.microsoft")
    inputs = [value("x", dtype, X.shape), value("w", shape=[3])]
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    source = model([old, extra], inputs, ["y", "smooth"], constants, opset_imports=imports)
    written = rewrite(source, 21)
    assert opset_of(written) == 21
    onnx.checker.check_model(written, full_check=True)
    feeds = {"x": X.astype(dtype), "w": floats(3)}
    for actual, expected in zip(run_peer(written, feeds), session(source).run(None, feeds), strict=True):
        assert_same(actual, expected)


def test_regions_see_what_they_capture(rewrite):
    branches = {
        "then_branch": graph([node("Add", "state x", "sum")], [], ["sum"]),
        "else_branch": graph([node("Identity", "x", "sum")], [], ["sum"]),
    }
    steps = [node("Less", "trip two", "early"), node("If", "early", "next", **branches), node("Neg", "next", "each")]
    own = [value("trip", np.int64, []), value("go", bool, []), value("state", shape=[3])]
    body = graph(steps, own, ["go", "next", value("each", shape=[3])])
    inputs = [value("x", shape=[3]), value("trips", np.int64, [])]
    source = model([node("Loop", "trips _ x", "last all", body=body)], inputs, ["last", "all"], {"two": i64(2)})
    written = rewrite(source)
    onnx.checker.check_model(written, full_check=True)
    for trips in (0, 2, 4):
        feeds = {"x": floats(3), "trips": i64(trips)}
        for actual, expected in zip(run_peer(written, feeds), session(source).run(None, feeds), strict=True):
            assert_same(actual, expected)


def test_the_interface_and_the_opset_are_kept(rewrite):
    nodes = [node("Add", "x bias", "y"), node("Identity", "y", "same"), node("Identity", "x", "given")]
    outputs = [value(name, shape=["batch", 3]) for name in ("y", "same", "given")]
    inputs = [value("x", shape=["batch", 3]), value("bias", shape=[3])]
    source = model(nodes, inputs, outputs, {"bias": floats(3)}, opset=13, doc_string="about", model_version=4)
    helper.set_model_props(source, {"labels": "a,b"})
    written = rewrite(source)
    onnx.checker.check_model(written, full_check=True)
    assert (written.graph.input, written.graph.output) == (source.graph.input, source.graph.output)
    assert (written.doc_string, written.model_version, opset_of(written)) == ("about", 4, 13)
    assert written.metadata_props == source.metadata_props
    x = floats(2, 3)
    assert_same(np.stack(run_peer(written, {"x": x})), np.stack([x + floats(3), x + floats(3), x]))


def test_external_data(rewrite, tmp_path):
    source = placement_models.stack(2, 64)
    rewrite(onnx.load_from_string(source), 25, "weights.bin")
    assert (tmp_path / "out.onnx").stat().st_size < 1000
    onnx.checker.check_model(tmp_path / "out.onnx")
    feeds = {"x": floats(1, 64)}
    (expected,) = onnxruntime.InferenceSession(source).run(None, feeds)
    assert_same(onnxruntime.InferenceSession(tmp_path / "out.onnx").run(None, feeds)[0], expected)


def test_a_node_that_the_opset_lacks_is_named(rewrite):
    late = helper.make_node("CumProd", ["x", "axis"], ["y"], "running")
    with pytest.raises(RefusedError, match="running.*opset 21 has no CumProd"):
        rewrite(model([late], [value("x", shape=[3])], ["y"], {"axis": i64(0)}, opset=26), 21)
