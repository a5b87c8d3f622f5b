"""Files that ask for too much. Each is opened under a cap on memory and time, and must be refused within both."""

import resource
import subprocess

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from node_models import f32, graph, i64, model, node, value

X = value("x", shape=[1])


def field(number, content):
    length, size = b"", len(content)
    while size >= 0x80:
        length, size = length + bytes([size & 0x7F | 0x80]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def with_graph(content):
    return field(7, content) + field(8, b"\x10\x15")


def nested(depth):
    content = b""
    for _ in range(depth):
        content = field(1, field(5, field(6, content)))
    return with_graph(content)


def filled(name, *shape):
    return [node("Constant", "", f"{name}.size", value_ints=shape), node("ConstantOfShape", f"{name}.size", name)]


def calling_twice(depth):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]

    def function(level):
        inner = {"op_type": f"F{level + 1}", "domain": "local"} if level < depth else {"op_type": "Neg"}
        body = [node(inputs="x", outputs="half", **inner), node(inputs="half", outputs="y", **inner)]
        return helper.make_function("local", f"F{level}", ["x"], ["y"], body, opsets)

    return model([node("F0", "x", "y", domain="local")], [X], ["y"], functions=list(map(function, range(depth + 1))))


def endless(step, start, outputs="y"):
    inputs = [value("trip", np.int64, []), value("go", bool, []), value("state", start.dtype)]
    body = graph([step], inputs, ["go", "next", "trip"][: 1 + len(outputs.split())])
    return model([node("Loop", "_ _ start", outputs, body=body)], [], outputs.split(), {"start": start})


def sparse(*shape):
    source = model([node("Neg", "w", "y")], [], ["y"])
    parts = numpy_helper.from_array(f32([1]), "w"), numpy_helper.from_array(i64([0]))
    source.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, shape))
    return source


TOO_MUCH = {
    "nesting": (lambda: nested(5000), "nest more than 64 deep"),
    "nodes": (lambda: with_graph(field(1, b"") * 50_000_000), "more than 1000000 nodes"),
    "inlined nodes": (lambda: calling_twice(30), "more than 1000000 nodes"),
    "declared rank": (lambda: model([], [value("x", shape=[1] * 65)], ["x"]), "rank is above 64"),
    "computed rank": (lambda: model(filled("y", *[1] * 65), [], ["y"]), "the limit is 64"),
    "sparse rank": (lambda: sparse(*[1] * 65), "rank is above 64"),
    "sparse size": (lambda: sparse(2**31), "4 GiB"),
    "a size that overflows": (lambda: model(filled("y", 2**40, 2**40), [], ["y"]), "overflows"),
    "one tensor": (lambda: model(filled("y", 2**40), [], ["y"]), "this process may use"),
    "many tensors": (
        lambda: model(
            [each for i in range(400) for each in filled(f"y{i}", 2**21 + i)], [], [f"y{i}" for i in range(400)]
        ),
        "this process may use",
    ),
    "a growing tensor": (lambda: endless(node("Concat", "state state", "next", axis=0), f32([1])), "may use"),
    "a growing string": (
        lambda: endless(node("StringConcat", "state state", "next"), np.array("a", object)),
        "may use",
    ),
    "a pile of scalars": (lambda: endless(node("Neg", "state", "next"), f32(1), "y all"), "may use"),
    "a cycle": (lambda: model([node("Neg", "y", "z"), node("Neg", "z", "y")], [], ["y"]), "cycle"),
}


@pytest.fixture
def run_capped(programs, tmp_path):
    def run(source, resident):
        def cap():
            # Only the first is known to Turnout.
            for limit, most in [
                (resource.RLIMIT_RSS, resident),
                (resource.RLIMIT_AS, 2 << 30),
                (resource.RLIMIT_CPU, 20),
            ]:
                resource.setrlimit(limit, (most, most))

        (tmp_path / "model.onnx").write_bytes(source if isinstance(source, bytes) else source.SerializeToString())
        command = [programs / "turnout", "run", "model.onnx", "--providers", "cpu", "--threads", "1"]
        return subprocess.run(command, cwd=tmp_path, preexec_fn=cap, capture_output=True, text=True, timeout=120)

    return run


@pytest.mark.parametrize("name", TOO_MUCH)
def test_too_much_is_refused(run_capped, name):
    build, phrase = TOO_MUCH[name]
    result = run_capped(build(), resident=100 << 20)
    assert result.returncode == 1
    assert phrase in result.stderr


GROWING = {
    "fresh": lambda i: filled(f"c{i}", 2**25 + i),
    "from the last": lambda i: [node("Neg", f"c{i - 1}", f"c{i}")] if i else filled("c0", 2**25),
}


@pytest.mark.parametrize("how", GROWING)
def test_folding_stops_before_it_fills_the_memory(run_capped, how):
    """Three gigabytes of constants, of which a run needs two at a time."""
    nodes = []
    for i in range(24):
        nodes += [*GROWING[how](i), node("Gather", f"c{i} index", f"y{i}")]
    source = model(nodes, [helper.make_tensor_value_info("index", TensorProto.INT64, [])], [f"y{i}" for i in range(24)])
    result = run_capped(source, resident=resource.RLIM_INFINITY)
    assert result.returncode == 0, result.stderr
