"""If, Loop, and the sequences that they carry."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import turnout
from node_models import LEVELS, assert_same, f32, floats, graph, i64, model, node, session, value

pytestmark = pytest.mark.parametrize("level", LEVELS)

CONDITION = value("condition", bool, [])
TRIPS = value("trips", np.int64, [])
YES, NO = np.array(True), np.array(False)


def branches(condition, output, then_nodes, else_nodes):
    then_branch, else_branch = (graph(nodes, [], [nodes[-1].output[0]]) for nodes in (then_nodes, else_nodes))
    return node("If", condition, output, then_branch=then_branch, else_branch=else_branch)


def loop(inputs, outputs, nodes, carried, results, name=""):
    """The body counts in `i`, and goes on unless it computes `more`."""
    counters = [value(f"i{name}", np.int64, []), value(f"go{name}", bool, [])]
    stops = any("more" in each.output for each in nodes)
    body = graph(nodes, counters + carried, ["more" if stops else f"go{name}", *results])
    return node("Loop", inputs, outputs, body=body)


def test_branches_of_different_shapes_and_ranks(level):
    nodes = [
        branches("condition", "y", [node("Concat", "x x", "twice", axis=0)], [node("Neg", "x", "negated")]),
        branches("condition", "z", [node("ReduceSum", "x", "sum", keepdims=0)], [node("Identity", "x", "same")]),
        node("Shape", "y", "y_shape"),
        node("Shape", "z", "z_shape"),
    ]
    loaded = session(model(nodes, [CONDITION, value("x", shape=[2])], ["y", "y_shape", "z_shape"]), level)
    for condition, expected in [(YES, [[1, 2, 1, 2], [4], []]), (NO, [[-1, -2], [2], [2]])] * 2:
        assert [each.tolist() for each in loaded.run(None, {"condition": condition, "x": f32([1, 2])})] == expected


def test_captures_from_two_levels_up(level):
    inner = branches("other", "inner", [node("Add", "x one", "more")], [node("Sub", "negated one", "less")])
    nodes = [node("Neg", "x", "negated"), branches("condition", "y", [inner], [node("Identity", "one", "just")])]
    loaded = session(model(nodes, [CONDITION, value("other", bool, []), value("x")], ["y"], {"one": f32(1)}), level)
    for condition, other, expected in [(YES, YES, 6), (YES, NO, -6), (NO, YES, 1)]:
        assert_same(loaded.run(None, {"condition": condition, "other": other, "x": f32(5)})[0], f32(expected))


def test_a_branch_that_cannot_run_fails_only_when_taken(level):
    nodes = [branches("condition", "y", [node("Squeeze", "x axis", "squeezed")], [node("Neg", "x", "negated")])]
    loaded = session(model(nodes, [CONDITION, value("x", shape=[2])], ["y"], {"axis": i64([0])}), level)
    with pytest.raises(turnout.InvalidArgument, match="must have size 1"):
        loaded.run(None, {"condition": YES, "x": f32([1, 2])})
    assert_same(loaded.run(None, {"condition": NO, "x": f32([1, 2])})[0], f32([-1, -2]))


def test_a_body_that_cannot_run_says_why(level):
    nodes = [loop("trips _ x", "y", [node("MatMul", "v v", "square")], [value("v")], ["square"])]
    with pytest.raises(turnout.InvalidGraph, match="MatMul.*cannot be multiplied"):
        session(model(nodes, [TRIPS, value("x", shape=[2, 3])], ["y"]), level)


def test_branches_must_agree_on_the_type(level):
    nodes = [branches("condition", "y", [node("Shape", "x", "sizes")], [node("Neg", "x", "negated")])]
    with pytest.raises(turnout.InvalidGraph, match="int64 on one path and a tensor of float"):
        session(model(nodes, [CONDITION, value("x")], ["y"]), level)


@pytest.mark.parametrize("trips", [-1, 0, 1, 4])
def test_a_carried_value_that_grows_and_a_stacked_one(level, trips):
    body = [node("Concat", "rows x", "longer", axis=0), node("ReduceSum", "longer axis", "sum", keepdims=0)]
    nodes = [
        loop("trips _ x", "y sums", body, [value("rows")], ["longer", value("sum", shape=[2])]),
        node("Shape", "y", "y_shape"),
        node("Shape", "sums", "sums_shape"),
    ]
    growing = model(
        nodes, [TRIPS, value("x", shape=[1, 2])], ["y", "sums", "y_shape", "sums_shape"], {"axis": i64([0])}
    )
    x = f32([[1, 2]])
    y, sums, y_shape, sums_shape = session(growing, level).run(None, {"trips": i64(trips), "x": x})
    count = max(trips, 0)
    assert_same(y, np.repeat(x, count + 1, axis=0))
    assert_same(sums, f32(np.arange(2, count + 2)[:, None] * x))
    assert (y_shape.tolist(), sums_shape.tolist()) == ([count + 1, 2], [count, 2])


@pytest.mark.parametrize("trips", [0, 1, 2, 7])
def test_sizes_that_travel_through_many_carried_values(level, trips):
    """Each round of inference uncovers only one more of the values that change shape."""
    names = list("abcdefg")
    body = [node("Concat", "a a", "doubled", axis=0)]
    shifting = loop(
        "trips _" + " x" * 7, "_ _ _ _ _ _ last", body, [value(name) for name in names], ["doubled", *names[:-1]]
    )
    loaded = session(model([shifting, node("Shape", "last", "y")], [TRIPS, value("x", shape=[1])], ["y"]), level)
    assert loaded.run(None, {"trips": i64(trips), "x": f32([1])})[0].tolist() == [2 if trips == 7 else 1]


@pytest.mark.parametrize(("start", "expected"), [(YES, 128), (NO, 1)])
def test_a_while_loop(level, start, expected):
    body = [node("Add", "n n", "doubled"), node("Less", "doubled limit", "more")]
    nodes = [loop("_ condition one", "y", body, [value("n")], ["doubled"])]
    loaded = session(model(nodes, [CONDITION], ["y"], {"one": f32(1), "limit": f32(100)}), level)
    assert_same(loaded.run(None, {"condition": start})[0], f32(expected))


def test_stacked_values_must_keep_their_shape(level):
    nodes = [loop("trips", "y", [node("Range", "zero i one", "counted")], [], ["counted"])]
    loaded = session(model(nodes, [TRIPS], ["y"], {"zero": i64(0), "one": i64(1)}), level)
    with pytest.raises(turnout.InvalidArgument, match="in one iteration"):
        loaded.run(None, {"trips": i64(2)})


def test_deeply_nested_loops_load_quickly(level):
    """With two rounds of inference at each level, this would take 2**25 rounds."""
    depth = 25
    inner = node("Concat", f"v{depth} x", f"r{depth}", axis=0)
    for n in range(depth, 0, -1):
        inner = loop(f"trips _ v{n - 1}", f"r{n - 1}", [inner], [value(f"v{n}")], [f"r{n}"], name=n)
    nested = model([node("Identity", "x", "v0"), inner], [TRIPS, value("x", shape=[1])], ["r0"])
    assert_same(session(nested, level).run(None, {"trips": i64(1), "x": f32([3])})[0], f32([3, 3]))


def test_a_sequence_built_in_a_loop(level):
    items = helper.make_tensor_sequence_value_info("items", TensorProto.FLOAT, None)
    body = [node("Gather", "x i", "row"), node("Neg", "row", "item"), node("SequenceInsert", "items item", "longer")]
    nodes = [
        node("SequenceEmpty", "", "empty"),
        loop("trips _ empty", "all", body, [items], ["longer"]),
        node("ConcatFromSequence", "all", "y", axis=1, new_axis=1),
        node("SequenceAt", "all two", "third"),
    ]
    loaded = session(model(nodes, [TRIPS, value("x", shape=[3, 2])], ["y", "third"], {"two": i64(2)}), level)
    x = floats(3, 2)
    y, third = loaded.run(None, {"trips": i64(3), "x": x})
    assert_same(y, -x.T)
    assert_same(third, -x[2])
    with pytest.raises(turnout.InvalidArgument, match="index 2 is out of range"):
        loaded.run(None, {"trips": i64(2), "x": x})
