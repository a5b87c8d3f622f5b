"""The file format: what is stored where, functions, and graphs that break the rules."""

import resource
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper

import turnout
from node_models import assert_same, f32, floats, graph, i64, model, node, session, value
from small_models import NUMERIC_TYPES

X = value("x", shape=[2])
NEGATE = node("Neg", "x", "y")


def run(loaded_from, **feeds):
    return session(loaded_from).run(None, feeds or {"x": f32([1, 2])})[0]


def function(name, inputs, outputs, nodes, opset=21, **fields):
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs.split(), outputs.split(), nodes, imports, **fields)


def call(name, inputs, outputs, **attributes):
    return node(name, inputs, outputs, domain="local", **attributes)


def referring(target, name, reference, kind):
    target.attribute.append(AttributeProto(name=name, ref_attr_name=reference, type=kind))
    return target


def choose(condition, output, then_nodes, else_nodes):
    then_branch, else_branch = (graph(nodes, [], [nodes[-1].output[0]]) for nodes in (then_nodes, else_nodes))
    return node("If", condition, output, then_branch=then_branch, else_branch=else_branch)


@pytest.mark.parametrize("size", [3, 2000])
@pytest.mark.parametrize("dtype", NUMERIC_TYPES)
def test_elements_in_typed_fields(dtype, size):
    array = (np.arange(size) - 1).astype(dtype)
    stored = model([], [], ["w"])
    stored.graph.initializer.append(
        helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(array.dtype), [size], array)
    )
    assert not stored.graph.initializer[0].raw_data
    assert_same(session(stored).run(None, {})[0], array)


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ({"value": numpy_helper.from_array(np.array(["é"], object))}, np.array(["é"], object)),
        ({"value_float": 1.5}, f32(1.5)),
        ({"value_floats": [1.5, 2.0]}, f32([1.5, 2])),
        ({"value_int": -3}, i64(-3)),
        ({"value_ints": [2**40, -1]}, i64([2**40, -1])),
        ({"value_string": "a"}, np.array("a", object)),
        ({"value_strings": ["a", ""]}, np.array(["a", ""], object)),
    ],
)
def test_forms_of_constant(attribute, expected):
    assert_same(run(model([node("Constant", "", "y", **attribute)], [X], ["y"])), expected)


def test_nodes_out_of_order():
    late = choose("yes", "y", [node("Neg", "b", "c"), node("Add", "a a", "b")][::-1], [node("Neg", "a", "d")])
    late.attribute[1].g.node.reverse()
    assert_same(run(model([late, node("Neg", "x", "a")], [X], ["y"], {"yes": True})), f32([2, 4]))


def test_a_long_chain_in_reverse():
    nodes = [node("Neg", f"v{i}", f"v{i + 1}") for i in reversed(range(20_001))]
    assert_same(run(model(nodes, [value("v0", shape=[1])], ["v20001"]), v0=f32([1])), f32([-1]))


@pytest.mark.parametrize(("ir_version", "overridable"), [(3, []), (4, ["w"])])
def test_an_initializer_that_is_listed_as_an_input(ir_version, overridable):
    inputs = [value("w", shape=[]), X]
    loaded = session(model([node("Add", "x w", "y")], inputs, ["y"], {"w": f32(1)}, 8, ir_version=ir_version))
    assert [each.name for each in loaded.get_inputs()] == ["x"]
    assert [each.name for each in loaded.get_overridable_initializers()] == overridable
    assert_same(loaded.run(None, {"x": f32([1, 2])})[0], f32([2, 3]))


def test_the_long_name_of_the_default_domain_and_unused_imports():
    imports = [helper.make_opsetid("ai.onnx", 13), helper.make_opsetid("ai.onnx.ml", 99)]
    assert_same(run(model([node("Neg", "x", "y", domain="ai.onnx")], [X], ["y"], opset_imports=imports)), f32([-1, -2]))


def test_a_name_that_is_not_utf8():
    content = model([node("Neg", "x", "yZ")], [X], ["yZ"]).SerializeToString().replace(b"yZ", b"y\xff")
    assert turnout.InferenceSession(content).get_outputs()[0].name == "y\\xff"


def test_function_attributes_pass_through_nested_calls():
    leak = referring(node("LeakyRelu", "a", "b"), "alpha", "slope", AttributeProto.FLOAT)
    inner = function("Inner", "a", "b", [leak], attribute_protos=[helper.make_attribute("slope", 0.5)])
    passing = referring(call("Inner", "a", "b"), "slope", "factor", AttributeProto.FLOAT)
    outer = function("Outer", "a", "b", [passing], attributes=["factor"])
    nodes = [call("Outer", "x", "given", factor=3.0), call("Outer", "given", "y")]
    assert_same(run(model(nodes, [X], ["y"], functions=[outer, inner]), x=f32([-2, 1])), f32([-3, 1]))


def test_overloads_own_opsets_and_left_out_arguments():
    old = function("Limit", "a", "b", [node("Clip", "a", "b", max=1.5)], opset=6, overload="old")
    new = function("Limit", "a low high", "b", [node("Clip", "a low high", "b")])
    nodes = [call("Limit", "x", "a", overload="old"), call("Limit", "a least", "b"), call("Limit", "b", "y")]
    assert_same(run(model(nodes, [X], ["y"], {"least": f32(1.25)}, functions=[old, new])), f32([1.25, 1.5]))


def test_functions_and_subgraphs_inside_each_other():
    pick = function("Pick", "c a", "b", [choose("c", "b", [node("Neg", "a", "n")], [node("Add", "a a", "d")])])
    nodes = [choose("c", "y", [call("Pick", "c x", "p")], [call("Pick", "c x", "q"), call("Pick", "c q", "r")])]
    picking = model(nodes, [X, value("c", bool, [])], ["y"], functions=[pick])
    assert_same(run(picking, x=f32([1, 2]), c=np.array(True)), f32([-1, -2]))
    assert_same(run(picking, x=f32([1, 2]), c=np.array(False)), f32([4, 8]))


def chain_of_functions(length, calls):
    """Each calls the next, `calls` times."""
    links = [[call(f"F{i + 1}", f"v{n}", f"v{n + 1}") for n in range(calls)] for i in range(length)]
    functions = [function(f"F{i}", "v0", f"v{calls}", nodes) for i, nodes in enumerate(links)]
    return model([call("F0", "x", "y")], [X], ["y"], functions=[*functions, function(f"F{length}", "v0", "v0", [])])


def with_initializer(**fields):
    result = model([NEGATE], [X], ["y"])
    result.graph.initializer.append(TensorProto(name="w", **fields))
    return result


def with_input(declared_type):
    return model([NEGATE], [X, helper.make_value_info("other", declared_type)], ["y"])


FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
RECURSIVE = [function("F", "a", "b", [call("G", "a", "b")]), function("G", "a", "b", [call("F", "a", "b")])]
BLIND = [function("F", "a", "b", [node("Add", "a x", "b")])]
INVALID = {
    "has a cycle": model([node("Add", "x b", "a"), node("Neg", "a", "b")], [X], ["b"]),
    "'y' is defined twice": model([NEGATE, NEGATE], [X], ["y"]),
    "'x' is defined twice": model([NEGATE], [X, X], ["y"]),
    "'z' is used": model([NEGATE], [X], ["z"]),
    "'x' is used": model([call("F", "x", "y")], [X], ["y"], functions=BLIND),
    "calls itself": model([call("F", "x", "y")], [X], ["y"], functions=RECURSIVE),
    "nest more than": chain_of_functions(1000, 1),
    "no such operator at this opset": model([node("Gelu", "x", "y")], [X], ["y"], opset=19),
    "8 bytes, but 4": with_initializer(data_type=1, dims=[2], raw_data=bytes(4)),
    "but 1 elements": with_initializer(data_type=7, dims=[2**40], int64_data=[1]),
    "negative size": with_initializer(data_type=1, dims=[-1], raw_data=b""),
    "overflows": with_initializer(data_type=1, dims=[2**40, 2**40], raw_data=b""),
    "not the number of an element type": with_initializer(data_type=99),
    "has no type": with_input(onnx.TypeProto()),
}
NOT_IMPLEMENTED = {
    "complex64": with_input(helper.make_tensor_type_proto(TensorProto.COMPLEX64, None)),
    "a map may hold only": with_input(
        helper.make_map_type_proto(TensorProto.INT64, helper.make_sequence_type_proto(FLOATS))
    ),
    "sparse": with_input(helper.make_sparse_tensor_type_proto(TensorProto.FLOAT, None)),
}


@pytest.mark.parametrize("phrase", INVALID)
def test_invalid_graph(phrase):
    with pytest.raises(turnout.InvalidGraph, match=phrase):
        session(INVALID[phrase])


@pytest.mark.parametrize("phrase", NOT_IMPLEMENTED)
def test_not_implemented(phrase):
    with pytest.raises(turnout.NotImplemented, match=phrase):
        session(NOT_IMPLEMENTED[phrase])


def test_subgraphs_nested_without_end():
    def field(number, content):
        size = len(content)
        return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + content

    content = b""
    for _ in range(20_000):
        content = field(1, field(5, field(6, content)))
    with pytest.raises(turnout.InvalidGraph, match="nest more than"):
        turnout.InferenceSession(field(7, content) + field(8, b"\x10\x0d"))


def test_unsupported_operators_are_found_in_subgraphs_and_functions():
    hidden = function("F", "a", "b", [node("Hidden", "a", "b", domain="com.microsoft")], opset=11)
    nodes = [
        choose("yes", "a", [call("Mystery", "x", "m")], [call("Mystery", "x", "n")]),
        call("F", "a", "b"),
        node("Other", "b", "y", domain="com.example"),
    ]
    with pytest.raises(turnout.NotImplemented) as caught:
        session(model(nodes, [X], ["y"], {"yes": True}, functions=[hidden]))
    assert str(caught.value).splitlines()[1:] == [
        "  Other (domain com.example, no opset imported): 1 node",
        "  Hidden (domain com.microsoft, opset 1): 1 node",
        "  Mystery (domain local, opset 1): 2 nodes",
    ]


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html></html>", "HTML page"),
        (b"PK\x03\x04" + bytes(30), "PyTorch checkpoint"),
        ((2).to_bytes(8, "little") + b"{}", "safetensors"),
        (b"\x14\x00\x00\x00ORTM" + bytes(30), ".ort format"),
        (model([NEGATE], [X], ["y"]).SerializeToString()[:20], "cut off"),
    ],
)
def test_says_what_a_file_looks_like(content, phrase):
    with pytest.raises(turnout.InvalidProtobuf, match=phrase):
        turnout.InferenceSession(content)


def varied_model():
    """Uses most of the format, and operators of most families."""
    body_nodes = [node("Add", "sum sum", "next"), node("Gather", "next i", "picked", axis=1)]
    counters = [value("i", np.int64, []), value("go", bool, []), value("sum")]
    leak = referring(node("LeakyRelu", "a", "b"), "alpha", "slope", AttributeProto.FLOAT)
    nodes = [
        node("Conv", "x w", "a", pads=[1, 1, 1, 1], strides=[1, 1], dilations=[1, 1], group=1),
        node("MaxPool", "a", "b", kernel_shape=[2, 2], ceil_mode=1),
        node("Resize", "b _ scales", "c", mode="linear"),
        node("Pad", "c pads", "d", mode="reflect"),
        node("Constant", "", "flat", value_ints=[-1, 4]),
        node("Reshape", "d flat", "e"),
        node("Slice", "e start end", "f"),
        call("Leak", "f", "g", slope=0.5),
        choose("yes", "h", [node("Softmax", "g", "s", axis=1)], [node("Transpose", "g", "t", perm=[1, 0])]),
        node("Loop", "two _ h", "y stack", body=graph(body_nodes, counters, ["go", "next", value("picked")])),
    ]
    constants = {"w": floats(2, 1, 3, 3), "scales": f32([1, 1, 2, 2]), "pads": i64([0, 0, 1, 1] * 2)}
    constants |= {"start": i64([1]), "end": i64([4]), "two": i64(2)}
    inputs = [value("x", shape=["n", 1, 3, 3]), value("yes", bool, [])]
    varied = model(nodes, inputs, ["y", "stack"], constants, functions=[function("Leak", "a", "b", [leak])])
    return varied.SerializeToString(), {"x": floats(1, 1, 3, 3), "yes": np.array(True)}


def test_every_truncation_is_refused():
    content, feeds = varied_model()
    assert turnout.InferenceSession(content).run(None, feeds)[0].shape == (3, 4)
    for length in range(len(content)):
        with pytest.raises(turnout.Error):
            turnout.InferenceSession(content[:length])


@pytest.fixture
def little_memory():
    """A damaged size may ask for a huge tensor, which a model is free to do."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**27, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, limits)


@pytest.mark.usefixtures("little_memory")
def test_flipped_bits_give_an_answer_or_a_typed_error():
    content, feeds = varied_model()
    options = turnout.SessionOptions()
    options.intra_op_num_threads = 1
    random = np.random.default_rng(0)
    outcomes = set()
    for _ in range(4000):
        damaged = bytearray(content)
        for position in random.choice(len(content), random.integers(1, 3)):
            damaged[position] ^= 1 << random.integers(8)
        try:
            outcomes.add(type(turnout.InferenceSession(bytes(damaged), options).run(None, feeds)))
        except turnout.Error as error:
            outcomes.add(type(error))
    assert outcomes >= {list, turnout.InvalidProtobuf, turnout.InvalidGraph, turnout.InvalidArgument}
