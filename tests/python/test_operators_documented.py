"""Holds docs/operators.md against the code, and the code's lists of operators against ONNX."""

import pytest
from onnx import defs

import turnout
from node_models import model, node, session
from tools import operator_table
from turnout import _core

SCHEMAS = [
    each for each in defs.get_all_schemas_with_history() if "training" not in each.domain and not each.deprecated
]


def refusal(name, opset):
    """The node's input is undefined, so even a supported operator is refused, though not for lack of support."""
    with pytest.raises(turnout.Error) as caught:
        session(model([node(name, "undefined", "y")], [], ["y"], opset=opset))
    return caught.value


@pytest.mark.usefixtures("opencl")
def test_the_table_is_current():
    assert operator_table.PAGE.read_text() == operator_table.page(), "run python -m tools.operator_table"


def test_every_version_of_every_inference_operator_is_there():
    opsets = {(domain, name): range(first, last + 1) for domain, name, first, last in _core.operators()}
    assert [
        (each.name, each.since_version)
        for each in SCHEMAS
        if each.since_version not in opsets.get((each.domain, each.name), [])
    ] == []
    assert [
        each.name
        for each in SCHEMAS
        if not each.domain and "not support" in str(refusal(each.name, each.since_version))
    ] == []
