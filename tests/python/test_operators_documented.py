"""Holds the table in docs/operators.md against the registry, and the reader's list of ONNX's operators against ONNX."""

from pathlib import Path

import pytest
from onnx import defs

import turnout
from node_models import model, node, session

PAGE = Path(__file__).parents[2] / "docs/operators.md"
SCHEMAS = [each for each in defs.get_all_schemas_with_history() if each.domain == "" and not each.deprecated]


def refusal(name, opset):
    """The node's input is undefined, so even a supported operator is refused, though not for lack of support."""
    with pytest.raises(turnout.Error) as caught:
        session(model([node(name, "undefined", "y")], [], ["y"], opset=opset))
    return caught.value


def test_the_table_lists_exactly_the_supported_operators():
    rows = [line.split("|")[2] for line in PAGE.read_text().splitlines() if line.startswith("|")][2:]
    documented = {name.strip() for row in rows for name in row.split(",")}
    supported = {each.name for each in SCHEMAS if "not support" not in str(refusal(each.name, each.since_version))}
    assert documented == supported


def test_no_operator_of_onnx_is_called_unknown():
    assert [each.name for each in SCHEMAS if "no such operator" in str(refusal(each.name, each.since_version))] == []
