"""Mixtures of experts, against onnxruntime."""

import numpy as np
import pytest

import placement_models
import turnout
from node_models import f32, floats, run_peer, session
from peer_nodes import assert_close, check_against_peer, one_node

MICROSOFT = "com.microsoft"
EXPERTS, HIDDEN, INNER = 6, 64, 96
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}
CLAMPED = SWIGLU | {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.8}
PROVIDERS = ["cpu", ("cpu", {"plain": 1})]


def tokens(count, experts=EXPERTS, hidden=HIDDEN):
    return [floats(1, count, hidden), floats(count, experts)]


def dense_layer(columns, depth, experts=EXPERTS):
    return [floats(experts, columns, depth) / np.float32(depth**0.5), floats(experts, columns)]


def dense_inputs(count=9, width=2 * INNER):
    return [*tokens(count), *dense_layer(width, HIDDEN), *dense_layer(HIDDEN, INNER)]


def packed(codes, bits):
    stream = (codes[..., None] >> np.arange(bits) & 1).reshape(*codes.shape[:-1], -1)
    return np.packbits(stream.astype(np.uint8), -1, "little")


def quantized_layer(columns, depth, bits, block_size, has_zero_points):
    """The weights, scales and bias; the zero points; and the weights as floats."""
    random = np.random.default_rng([columns, depth, bits])
    shape = (EXPERTS, columns, -(-depth // block_size)) if block_size else (EXPERTS, columns)
    codes = random.integers(0, 2**bits, (EXPERTS, columns, depth))
    scales = f32(random.uniform(1, 3, shape) / 2**bits / depth**0.5)
    zeros = random.integers(0, 2**bits, shape) if has_zero_points else np.full(shape, 2 ** (bits - 1))
    zero, scale = (
        each.repeat(block_size, 2)[..., :depth] if block_size else each[..., None] for each in (zeros, scales)
    )
    inputs = [packed(codes, bits), scales, floats(EXPERTS, columns)]
    return inputs, packed(zeros, bits) if has_zero_points else None, f32((codes - zero) * scale)


def quantized(count=9, bits=4, block_size=0, has_zero_points=False, hidden=HIDDEN, inner=INNER):
    """The inputs of a QMoE with SwiGLU, and those of the MoE that it stands for."""
    fc1, zeros1, real1 = quantized_layer(2 * inner, hidden, bits, block_size, has_zero_points)
    fc2, zeros2, real2 = quantized_layer(hidden, inner, bits, block_size, has_zero_points)
    given = tokens(count, hidden=hidden)
    return [*given, *fc1, *fc2, None, None, None, zeros1, zeros2], [*given, real1, fc1[2], real2, fc2[2]]


def peer(op_type, inputs, **attributes):
    return run_peer(*one_node(MICROSOFT, op_type, inputs, fed=(0, 1), **attributes))


def check(expected, op_type, inputs, tolerance=2e-5, **attributes):
    """By the kernel, and by the reference implementation."""
    source, feeds = one_node(MICROSOFT, op_type, inputs, fed=(0, 1), **attributes)
    for provider in PROVIDERS:
        assert_close(session(source, providers=[provider]).run(None, feeds), expected, tolerance)


def retyped(inputs, dtype):
    return [each.astype(dtype) if each is not None and each.dtype.kind == "f" else each for each in inputs]


@pytest.mark.parametrize("fed", [(0, 1), None], ids=["constant", "fed"])
@pytest.mark.parametrize("activation", ["relu", "gelu", "silu", "identity"])
def test_activations(activation, fed):
    check_against_peer(MICROSOFT, "MoE", dense_inputs(width=INNER), fed=fed, activation_type=activation, k=2)


@pytest.mark.parametrize(
    "settings",
    [SWIGLU, CLAMPED, {"k": EXPERTS}, {"k": 3, "normalize_routing_weights": 1}, {"k": 2, "use_sparse_mixer": 1}],
)
@pytest.mark.parametrize("count", [0, 1, 50])
def test_swiglu_and_routing(settings, count):
    inputs = dense_inputs(count)
    check(peer("MoE", inputs, **SWIGLU | settings) if count else inputs[:1], "MoE", inputs, **SWIGLU | settings)


def test_equal_logits_no_biases_and_the_older_order_of_axes():
    x, logits, fc1, _, fc2, _ = dense_inputs()
    inputs = [x[0], logits.round(), fc1.reshape(EXPERTS, HIDDEN, -1), None, fc2.reshape(EXPERTS, INNER, -1)]
    check(peer("MoE", inputs, **SWIGLU, k=2), "MoE", inputs, **SWIGLU, k=2)


def test_the_other_layouts_of_a_gated_layer():
    """onnxruntime's CPU kernel has only the interleaved one."""
    x, logits, fc1, bias, *fc2 = inputs = dense_inputs()
    gate, linear = ([fc1[:, first::2], bias[:, first::2]] for first in (0, 1))
    joined = [np.concatenate(halves, 1) for halves in zip(gate, linear, strict=True)]
    expected = peer("MoE", inputs, **CLAMPED, k=2)
    check(expected, "MoE", [x, logits, *joined, *fc2], **CLAMPED | {"swiglu_fusion": 2}, k=2)
    check(expected, "MoE", [x, logits, *gate, *fc2, *linear], **CLAMPED | {"swiglu_fusion": 0}, k=2)
    check(peer("MoE", inputs, **SWIGLU, k=2), "MoE", [x, logits, *gate, *fc2, *linear], activation_type="silu", k=2)


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(("bits", "block_size"), [(2, 0), (2, 16), (4, 0), (4, 16), (4, 32), (8, 0)])
def test_quantized_experts(bits, block_size, has_zero_points):
    settings = CLAMPED | {"k": 2, "expert_weight_bits": bits} | ({"block_size": block_size} if block_size else {})
    for count in (1, 30):
        inputs, _ = quantized(count, bits, block_size, has_zero_points)
        check(peer("QMoE", inputs, **settings), "QMoE", inputs, **settings)


@pytest.mark.parametrize(
    ("bits", "block_size", "hidden", "inner"),
    [
        (8, 32, 64, 96),
        (2, 32, 64, 96),
        (3, 32, 64, 96),
        (4, 64, 72, 8),
        (4, 0, 512, 136),
        (2, 0, 8, 24),
        (4, 1024, 64, 8),
    ],
)
def test_quantized_experts_are_their_dequantized_ones(bits, block_size, hidden, inner):
    """Also where onnxruntime rounds the activations to bytes, or takes no such sizes."""
    inputs, dense = quantized(9, bits, block_size, True, hidden, inner)
    expected = peer("MoE", dense, **SWIGLU, k=2, normalize_routing_weights=1)
    check(expected, "QMoE", inputs, **SWIGLU, k=2, expert_weight_bits=bits, block_size=block_size)


def test_each_layer_has_its_own_bits_and_fc3_its_own_scales():
    layers = [(INNER, HIDDEN, 4), (HIDDEN, INNER, 8), (INNER, HIDDEN, 2)]
    stored, zeros, (gate, fc2, linear) = zip(*(quantized_layer(*each, 16, True) for each in layers), strict=True)
    fc1 = np.stack([gate, linear], 2).reshape(EXPERTS, -1, HIDDEN)
    bias = np.stack([stored[0][2], stored[2][2]], 2).reshape(EXPERTS, -1)
    expected = peer("MoE", [*tokens(9), fc1, bias, fc2, stored[1][2]], **SWIGLU, k=2, normalize_routing_weights=1)
    inputs = [*tokens(9), *stored[0], *stored[1], *stored[2], *zeros]
    bits = {"fc2_expert_weight_bits": 8, "fc3_expert_weight_bits": 2}
    check(expected, "QMoE", inputs, activation_type="silu", k=2, block_size=16, **bits)


def test_activations_that_may_be_rounded_lose_no_more_than_in_onnxruntime():
    inputs, settings = quantized(30, 4, 32)[0], SWIGLU | {"k": 2, "block_size": 32}
    (exact,) = peer("QMoE", inputs, **settings)
    source, feeds = one_node(MICROSOFT, "QMoE", inputs, fed=(0, 1), accuracy_level=4, **settings)
    ours, theirs = (
        np.linalg.norm(each[0] - exact) for each in (session(source).run(None, feeds), run_peer(source, feeds))
    )
    assert 0 < ours < 1.2 * theirs


@pytest.mark.parametrize("normalizes", [0, 1])
def test_router_weights(normalizes):
    inputs = [*quantized()[0], None, floats(EXPERTS, 9).T + np.float32(1.5)]
    settings = SWIGLU | {"k": 3, "normalize_routing_weights": normalizes}
    check_against_peer(MICROSOFT, "QMoE", inputs, fed=(0, 1, 14), **settings)


@pytest.mark.parametrize("count", [1, 30])
def test_halves(count):
    """Only the result is rounded, so it is within a half's step."""
    inputs, settings = retyped(quantized(count, 4, 32)[0], np.float16), SWIGLU | {"k": 2, "block_size": 32}
    check(retyped(peer("QMoE", retyped(inputs, np.float32), **settings), np.float16), "QMoE", inputs, 1e-3, **settings)
    inputs = retyped(dense_inputs(count), np.float16)
    check(retyped(peer("MoE", retyped(inputs, np.float32), **SWIGLU), np.float16), "MoE", inputs, 1e-3, **SWIGLU)


def test_only_the_chosen_experts_count():
    inputs = dense_inputs()
    inputs[1][:, 2] = -100
    expected = peer("MoE", inputs, **SWIGLU, k=2)
    inputs[2][2] = np.nan
    check(expected, "MoE", inputs, **SWIGLU, k=2)
    for op_type, given in (("MoE", inputs), ("QMoE", quantized()[0])):
        (row,) = session(one_node(MICROSOFT, op_type, given, fed=(0, 1), **SWIGLU, k=2)[0]).placement().nodes
        assert row.work == 2 * 9 * 2 * 3 * HIDDEN * INNER


def test_threads_do_not_change_the_result():
    """One expert has every token, and takes all threads; the many others take one each."""
    inputs = [*tokens(200, 48), *dense_layer(2 * INNER, HIDDEN, 48), *dense_layer(HIDDEN, INNER, 48)]
    inputs[1][:, 5] = 4
    source, feeds = one_node(MICROSOFT, "MoE", inputs, fed=(0, 1), **SWIGLU, k=3)
    alone, shared = (
        placement_models.session(source.SerializeToString(), ["cpu"], intra_op_num_threads=threads).run(None, feeds)
        for threads in (1, 3)
    )
    assert_close(alone, run_peer(source, feeds))
    assert_close(shared, alone, 0)


@pytest.mark.parametrize(
    ("changes", "settings", "words"),
    [
        ({}, {"k": 7}, "only 6 experts"),
        ({}, {"k": 0}, "k must be positive"),
        ({}, {"expert_weight_bits": 5}, "2, 3, 4 or 8 bits"),
        ({}, {"expert_weight_bits": 8}, "input 2 must have shape"),
        ({}, {"block_size": 24}, "power of two"),
        ({}, {"block_size": 32}, "input 3 must have shape"),
        ({}, {"swiglu_fusion": 0}, "either fc3 or a swiglu_fusion"),
        ({}, {"quant_type": "fp4"}, "'fp4' is not supported"),
        ({}, {"weights_prepacked": 1}, "packed for one of"),
        ({0: floats(9, 32)}, {}, "input 2 must have shape"),
        ({1: floats(8, EXPERTS)}, {}, "input 1 must have shape"),
        ({1: floats(9, 7)}, {}, "input 1 must have shape"),
        ({3: None}, {}, "fc1 needs both weights and scales"),
        ({5: floats(EXPERTS, HIDDEN, 48)}, {}, "packed in uint8"),
        ({7: floats(EXPERTS, 3)}, {}, "input 7 must have shape"),
        ({11: np.zeros((EXPERTS, 3), np.uint8)}, {}, "input 11 must have shape"),
    ],
)
@pytest.mark.parametrize("shape_of", [np.shape, lambda _: None], ids=["known", "unknown"])
def test_bad_mixtures_are_refused(changes, settings, words, shape_of):
    inputs = [changes.get(i, each) for i, each in enumerate(quantized()[0])]
    source, feeds = one_node(MICROSOFT, "QMoE", inputs, fed=(0, 1), shape_of=shape_of, **SWIGLU | settings)
    with pytest.raises(turnout.Error, match=f"{words}|hidden sizes" if 0 in changes else words):
        session(source).run(None, feeds)


@pytest.mark.parametrize(
    "settings",
    [
        {"top_k": 3},
        {"top_k": 3, "n_group": 4, "topk_group": 2},
        {"top_k": 9, "n_group": 8, "topk_group": 3, "group_topk": 5, "router_sentinel": -50.0},
        {"top_k": 2, "n_group": 2, "group_topk": 1},
    ],
)
def test_group_router(settings):
    check_against_peer(MICROSOFT, "MoEGroupRouter", [floats(2, 5, 16), floats(16) / 2], **settings)


def test_group_router_with_all_scores():
    for inputs in ([floats(5, 16), floats(16)], [floats(5, 256), floats(16), floats(16, 256) / 16]):
        check_against_peer(MICROSOFT, "MoEGroupRouter", inputs, [False, True, True], top_k=2)


@pytest.mark.parametrize(
    ("bias", "groups", "words"), [(15, 2, "each of the 16 experts"), (16, 3, "do not make 3 groups")]
)
def test_bad_routers_are_refused(bias, groups, words):
    source, _ = one_node(MICROSOFT, "MoEGroupRouter", [floats(5, 16), floats(bias)], top_k=2, n_group=groups)
    with pytest.raises(turnout.Error, match=words):
        session(source)
