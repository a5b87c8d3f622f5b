"""Small models for testing operators and the reader, and ways to run them."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import turnout

LEVELS = ["ORT_DISABLE_ALL", "ORT_ENABLE_ALL"]


def session(model, level="ORT_ENABLE_ALL", providers=None):
    """Without failover, which would hide a provider's fault behind the CPU's result."""
    options = turnout.SessionOptions()
    options.graph_optimization_level = getattr(turnout.GraphOptimizationLevel, level)
    return turnout.InferenceSession(model.SerializeToString(), options, providers, enable_fallback=False)


def run_peer(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def value(name, dtype=np.float32, shape=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def graph(nodes, inputs, outputs, constants=None):
    """An output that is given by its name alone has no declared type."""
    declared = [helper.make_empty_tensor_value_info(each) if isinstance(each, str) else each for each in outputs]
    initializers = [numpy_helper.from_array(np.asarray(array), name) for name, array in (constants or {}).items()]
    return helper.make_graph(nodes, "test", inputs, declared, initializers)


def model(nodes, inputs, outputs, constants=None, opset=21, **fields):
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    fields = {"opset_imports": imports, "ir_version": 10} | fields
    return helper.make_model(graph(nodes, inputs, outputs, constants), **fields)


def node(op_type, inputs, outputs, **attributes):
    """Names are separated by spaces, and _ stands for one that is left out."""
    inputs, outputs = ([name.strip("_") for name in names.split()] for names in (inputs, outputs))
    return helper.make_node(op_type, inputs, outputs, **attributes)


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def f32(values):
    return np.array(values, np.float32)


def i64(values):
    return np.array(values, np.int64)


def assert_same(actual, expected):
    """Floats may differ by rounding; everything else is exact."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
    else:
        np.testing.assert_array_equal(actual, expected)


class Call:
    """One node, with the values of its inputs. None stands for an input that is left out."""

    def __init__(self, op_type, *inputs, opset=21, outputs=1, **attributes):
        self.opset = opset
        self.values = {f"in{i}": np.asarray(each) for i, each in enumerate(inputs) if each is not None}
        names = ["" if each is None else f"in{i}" for i, each in enumerate(inputs)]
        self.node = helper.make_node(op_type, names, [f"out{i}" for i in range(outputs)], **attributes)

    def __str__(self):
        return f"{self.node.op_type}-{self.opset}"

    def model(self, fed=None, shape_of=lambda array: array.shape):
        """The first `fed` inputs are fed and the rest are constants. Returns the model and its feeds.

        After the node's outputs come their shapes, which shows a wrong inference that folding would trust.
        """
        feeds = dict(list(self.values.items())[:fed])
        constants = {name: array for name, array in self.values.items() if name not in feeds}
        inputs = [value(name, array.dtype, shape_of(array)) for name, array in feeds.items()]
        shapes = [helper.make_node("Shape", [name], [f"{name}_shape"]) for name in self.node.output]
        outputs = [*self.node.output, *(each.output[0] for each in shapes)]
        return model([self.node, *shapes], inputs, outputs, constants, self.opset), feeds

    def variants(self):
        """From knowing everything at load to knowing not even the ranks."""
        for fed in (0, 1, None):
            for shape_of in (lambda array: array.shape, lambda array: [None] * array.ndim, lambda array: None):
                yield self.model(fed, shape_of)

    def check(self, *expected):
        expected = [*expected, *(i64(array.shape) for array in expected)]
        for variant, feeds in self.variants():
            for level in LEVELS:
                for actual, wanted in zip(session(variant, level).run(None, feeds), expected, strict=True):
                    assert_same(actual, wanted)
