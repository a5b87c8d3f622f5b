"""onnxruntime's LinearAttention with each way of sharing heads, and the CPU's kernel for it."""

import numpy as np
import pytest

import turnout
from node_models import floats, run_peer, session
from peer_nodes import assert_close, check_against_peer, one_node

DEPTH = 12
RULES = {"linear": (False, False), "gated": (True, False), "delta": (False, True), "gated_delta": (True, True)}


def operands(queries, keys, states, rule="gated_delta", length=5, width=20, rates=1, has_past=True):
    decays, has_beta = RULES[rule]
    inputs = [
        floats(2, length, queries * DEPTH + 1)[..., 1:],
        floats(2, length, keys * DEPTH) / 4,
        floats(2, length, states * width),
        floats(2, states, DEPTH, width) if has_past else None,
        -np.abs(floats(2, length, states * rates)) if decays else None,
        np.abs(floats(2, length, states)) / 3 if has_beta else None,
    ]
    return inputs, {"q_num_heads": queries, "kv_num_heads": states, "update_rule": rule}


@pytest.mark.parametrize("heads", [(2, 2, 2), (4, 2, 2), (2, 2, 4), (2, 4, 4), (4, 1, 2), (2, 1, 4)], ids=str)
def test_shared_heads(heads):
    inputs, settings = operands(*heads)
    check_against_peer("com.microsoft", "LinearAttention", inputs, 2, **settings)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("sizes", [{"width": 150, "rates": DEPTH}, {"width": 1, "has_past": False}, {"length": 1}])
def test_the_kernel_and_the_reference_implementation(rule, sizes):
    inputs, settings = operands(2, 2, 4, rule, **sizes)
    source, feeds = one_node("com.microsoft", "LinearAttention", inputs, 2, scale=0.5, **settings)
    for provider in ("cpu", ("cpu", {"plain": 1})):
        assert_close(session(source, providers=[provider]).run(None, feeds), run_peer(source, feeds))


def test_a_long_run_of_decays_that_no_float_holds():
    inputs, settings = operands(2, 2, 4, length=300)
    inputs[4][:, 100] = -np.inf
    source, feeds = one_node("com.microsoft", "LinearAttention", inputs, 2, **settings)
    assert_close(session(source).run(None, feeds), run_peer(source, feeds))


def test_halves_are_rounded_only_at_the_end():
    inputs, settings = operands(2, 2, 4, width=70)
    halves = [each.astype(np.float16) for each in inputs]
    widened = [each.astype(np.float32) for each in halves]
    expected = run_peer(*one_node("com.microsoft", "LinearAttention", widened, 2, **settings))
    source, feeds = one_node("com.microsoft", "LinearAttention", halves, 2, **settings)
    assert_close(session(source).run(None, feeds), [each.astype(np.float16) for each in expected], 1e-3)


@pytest.mark.parametrize(("heads", "words"), [((3, 3, 4), "must divide the other"), ((2, 3, 4), "3 heads of keys")])
def test_heads_that_do_not_fit_are_refused(heads, words):
    inputs, settings = operands(*heads)
    with pytest.raises(turnout.Error, match=words):
        session(one_node("com.microsoft", "LinearAttention", inputs, 2, **settings)[0])
