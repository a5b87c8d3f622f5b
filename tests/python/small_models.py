"""Tiny models for testing the fronts, as bytes."""

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper, numpy_helper

NUMERIC_TYPES = [
    *(np.bool_, np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64),
    *(np.float16, np.float32, np.float64, ml_dtypes.bfloat16),
]
WEIGHTS = np.arange(6, dtype=np.float32).reshape(3, 2)


def tensor(name, shape=None, dtype=np.float32):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def make(nodes, inputs, outputs, weights=None, opsets=None, ir_version=10):
    initializers = [numpy_helper.from_array(np.asarray(array), name) for name, array in (weights or {}).items()]
    imports = [helper.make_opsetid(domain, version) for domain, version in (opsets or {"": 18}).items()]
    graph = helper.make_graph(nodes, "small", inputs, outputs, initializers)
    return helper.make_model(graph, opset_imports=imports, ir_version=ir_version).SerializeToString()


def identity(dtype=np.float32, shape=None):
    return make([helper.make_node("Identity", ["x"], ["y"])], [tensor("x", shape, dtype)], [tensor("y", shape, dtype)])


def linear():
    """scores = features @ WEIGHTS, and negated = -scores."""
    nodes = [
        helper.make_node("MatMul", ["features", "w"], ["scores"]),
        helper.make_node("Neg", ["scores"], ["negated"]),
    ]
    outputs = [tensor("scores", ["batch", 2]), tensor("negated", ["batch", 2])]
    return make(nodes, [tensor("features", ["batch", 3])], outputs, {"w": WEIGHTS})


def add(left=("rows", "columns"), right=("rows", "columns")):
    return make(
        [helper.make_node("Add", ["a", "b"], ["sum"])], [tensor("a", left), tensor("b", right)], [tensor("sum")]
    )


def lookup():
    """Rows of WEIGHTS, by index."""
    node = helper.make_node("Gather", ["table", "ids"], ["rows"], name="embedding")
    return make([node], [tensor("ids", ["n"], np.int64)], [tensor("rows", ["n", 2])], {"table": WEIGHTS})


def sequence_identity():
    x, y = (helper.make_tensor_sequence_value_info(name, TensorProto.FLOAT, ["n"]) for name in "xy")
    return make([helper.make_node("Identity", ["x"], ["y"])], [x], [y])


def optional_identity():
    optional = helper.make_optional_type_proto(helper.make_tensor_type_proto(TensorProto.FLOAT, ["n"]))
    x, y = (helper.make_value_info(name, optional) for name in "xy")
    return make([helper.make_node("Identity", ["x"], ["y"])], [x], [y])


def counting_loop():
    """Adds one to `start`, `trips` times: a run that lasts as long as a test wants."""
    body = helper.make_graph(
        [helper.make_node("Identity", ["go"], ["go_on"]), helper.make_node("Add", ["count", "one"], ["next"])],
        "body",
        [tensor("trip", [], np.int64), tensor("go", [], bool), tensor("count", [])],
        [tensor("go_on", [], bool), tensor("next", [])],
    )
    loop = helper.make_node("Loop", ["trips", "true", "start"], ["total"], body=body)
    inputs = [tensor("trips", [], np.int64), tensor("start", [])]
    return make([loop], inputs, [tensor("total", [])], {"one": np.float32(1), "true": True})


def wide_layer(width=512):
    """Enough work to be spread over threads. Returns the model and its weights."""
    weights = np.random.default_rng(0).standard_normal((width, width), np.float32)
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    return make([node], [tensor("x", ["n", width])], [tensor("y", ["n", width])], {"w": weights}), weights
