"""One node of any domain, held against onnxruntime."""

import numpy as np
import pytest
from onnx import helper

import placement_models
import turnout
from node_models import LEVELS, model, run_peer, value


def one_node(domain, op_type, inputs, outputs=1, fed=None, version=1, shape_of=lambda array: array.shape, **attributes):
    """`fed` has the positions of the inputs that are not constants; `outputs` is a count, or a list of flags."""
    arrays = {f"in{i}": np.asarray(each) for i, each in enumerate(inputs) if each is not None}
    feeds = {name: array for name, array in arrays.items() if fed is None or int(name[2:]) in fed}
    flags = [True] * outputs if isinstance(outputs, int) else outputs
    results = [f"out{i}" if wanted else "" for i, wanted in enumerate(flags)]
    names = ["" if each is None else f"in{i}" for i, each in enumerate(inputs)]
    node = helper.make_node(op_type, names, results, "subject", domain=domain, **attributes)
    declared = [value(name, array.dtype, shape_of(array)) for name, array in feeds.items()]
    constants = {name: array for name, array in arrays.items() if name not in feeds}
    opsets = [helper.make_opsetid(name, number) for name, number in ({domain: version} | {"": 21}).items()]
    return model([node], declared, list(filter(None, results)), constants, opset_imports=opsets), feeds


def assert_close(actual, expected, tolerance=2e-5):
    for ours, theirs in zip(actual, expected, strict=True):
        if isinstance(theirs, list):
            assert ours == [pytest.approx(row, rel=tolerance, abs=tolerance) for row in theirs]
            continue
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(ours, theirs)


def check_against_peer(*arguments, providers=("cpu",), **settings):
    """With every size known, with the first left open, and with not even the ranks known."""
    source, feeds = one_node(*arguments, **settings)
    expected = run_peer(source, feeds)
    for shape_of in (lambda a: a.shape, lambda a: [None, *a.shape[1:]][: a.ndim], lambda a: None):
        source, feeds = one_node(*arguments, shape_of=shape_of, **settings)
        for level in LEVELS:
            optimization = getattr(turnout.GraphOptimizationLevel, level)
            session = placement_models.session(
                source.SerializeToString(), providers, graph_optimization_level=optimization
            )
            assert_close(session.run(None, feeds), expected)
