"""Graphs of several shapes and any size. Each stresses another list that loading might search once for each node."""

import numpy as np
from onnx import TensorProto

from node_models import graph, model, node, value

W = np.eye(4, dtype=np.float32)
X = value("x", shape=["n", 4])


def chain(op_type, count, second):
    return [node(op_type, f"{f'y{i - 1}' if i else 'x'} {second(i)}", f"y{i}") for i in range(count)]


def own_weights(count):
    return model(chain("MatMul", count, "w{}".format), [X], [f"y{count - 1}"], {f"w{i}": W for i in range(count)})


def shared_weight(count):
    return model(chain("MatMul", count, lambda _: "w"), [X], [f"y{count - 1}"], {"w": W})


def defaults(count):
    source = own_weights(count)
    source.graph.input.extend(value(f"w{i}", shape=[4, 4]) for i in range(count))
    return source


def many_outputs(count):
    nodes = [node("MatMul", f"x w{i}", f"p{i}") for i in range(count)]
    nodes += [node("Identity", f"p{i}", f"y{i}") for i in range(count)]
    return model(nodes, [X], [f"y{i}" for i in range(count)], {f"w{i}": W for i in range(count)})


def many_inputs(count):
    inputs = [value(f"x{i}", shape=[f"n{i}", 4]) for i in range(count)]
    return model(chain("Add", count, "x{}".format), [X, *inputs], [f"y{count - 1}"])


def joined(op_type, count, **attributes):
    nodes = [node("MatMul", "x w", f"p{i}") for i in range(count)]
    nodes += [node("Identity", f"p{i}", f"y{i}") for i in range(count)]
    nodes.append(node(op_type, " ".join(f"y{i}" for i in range(count)), "z", **attributes))
    return model(nodes, [X], ["z"], {"w": W})


def wide_concat(count):
    return joined("Concat", count, axis=1)


def wide_sum(count):
    return joined("Sum", count)


def split_constant(count):
    split = node("Split", "all", " ".join(f"w{i}" for i in range(count)), num_outputs=count)
    return model(
        [split, *chain("MatMul", count, "w{}".format)], [X], [f"y{count - 1}"], {"all": np.tile(W, (count, 1))}
    )


def elementwise(count):
    return model(chain("Add", count, lambda _: "x"), [X], [f"y{count - 1}"])


def biases(count):
    nodes = [node("MatMul", "input w", "x"), *chain("Add", count, lambda _: "b")]
    return model(nodes, [value("input", shape=["n", 4])], [f"y{count - 1}"], {"w": W, "b": W[0]})


def convolutions(count):
    constants = {"w": W.reshape(4, 4, 1, 1)}
    return model(chain("Conv", count, lambda _: "w"), [value("x", shape=["n", 4, 2, 2])], [f"y{count - 1}"], constants)


def halves(count):
    nodes, constants = chain("MatMul", count, lambda _: "w"), {"w": W.astype(np.float16)}
    return model(nodes, [value("x", np.float16, ["n", 4])], [f"y{count - 1}"], constants)


def reshapes(count):
    nodes = []
    for i in range(count // 3):
        last = f"y{i - 1}" if i else "x"
        nodes += [node("Shape", last, f"s{i}"), node("MatMul", f"{last} w", f"p{i}")]
        nodes.append(node("Reshape", f"p{i} s{i}", f"y{i}"))
    return model(nodes, [X], [nodes[-1].output[0]], {"w": W})


def captures(count):
    """Every other one is a constant, which moves into the branch."""
    branch = graph(chain("MatMul", count, "w{}".format), [], [f"y{count - 1}"])
    nodes = [node("Add", "other w0", f"w{i}") for i in range(1, count, 2)]
    nodes.append(node("If", "go", "z", then_branch=branch, else_branch=graph([node("Neg", "x", "e")], [], ["e"])))
    inputs = [X, value("other", shape=[4, 4]), value("go", bool, [])]
    return model(nodes, inputs, ["z"], {f"w{i}": W for i in range(0, count, 2)})


def branches(count):
    def branch(op_type, i):
        return graph([node(op_type, f"y{i - 1}" if i else "x", "r")], [], ["r"])

    nodes = [
        node("If", "go", f"y{i}", then_branch=branch("Neg", i), else_branch=branch("Abs", i)) for i in range(count // 3)
    ]
    return model(nodes, [X, value("go", bool, [])], [nodes[-1].output[0]])


def quantized(count):
    nodes = []
    for i in range(count // 4):
        nodes += [
            node("QuantizeLinear", f"{f'y{i - 1}' if i else 'x'} scale", f"q{i}", output_dtype=TensorProto.UINT8),
            node("DequantizeLinear", f"q{i} scale", f"d{i}"),
            node("DequantizeLinear", "w scale", f"w{i}"),
            node("MatMul", f"d{i} w{i}", f"y{i}"),
        ]
    return model(nodes, [X], [nodes[-1].output[0]], {"w": W.astype(np.int8), "scale": np.float32(0.5)})


SHAPES = [
    *(own_weights, shared_weight, defaults, many_outputs, many_inputs, wide_concat, wide_sum, split_constant),
    *(elementwise, biases, convolutions, halves, reshapes, captures, branches, quantized),
]
