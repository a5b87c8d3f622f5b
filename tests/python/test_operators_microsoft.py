"""onnxruntime's own float operators give its results."""

import numpy as np
import pytest

import placement_models
import turnout
from node_models import run_peer
from peer_nodes import assert_close, check_against_peer, one_node

MS = "com.microsoft"
RANDOM = np.random.default_rng(0)


def r(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def i32(values):
    return np.array(values, np.int32)


def case(op_type, *inputs, **settings):
    return pytest.param(op_type, inputs, settings, id=op_type)


X, W, B = r(2, 5, 16), r(16, 48), r(48)
PADDING = i32([[1, 1, 1, 0, 0], [1] * 5])
COS, SIN = r(12, 4), r(12, 4)
TEXTS = np.array([["a größer,  train!", "no"], ["", "ö öl"]], object)
HEADS = {"num_heads": 2}
GROUPS = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}


def grouped(length, past, last, *more, depth=16, packed=False, **settings):
    sizes = [8 * depth] if packed else [4 * depth, 2 * depth, 2 * depth]
    fresh = [*(r(len(last), length, size) for size in sizes), None, None][:3]
    cache = [r(len(last), 2, past, depth) for _ in range(2)] if past is not None else [None, None]
    return case("GroupQueryAttention", *fresh, *cache, i32(last), i32(max(last) + 1), *more, **GROUPS, **settings)


CASES = [
    case("Gelu", X),
    case("BiasGelu", X, r(16)),
    case("FastGelu", X),
    case("FastGelu", X, r(16)),
    case("QuickGelu", X, alpha=1.3),
    case("FusedMatMul", X, r(2, 7, 16), transB=1, alpha=0.5),
    case("FusedMatMul", r(16, 2, 5), r(7, 2, 16), transA=1, transB=1, transBatchA=1, transBatchB=1),
    case("FusedGemm", r(3, 4), r(5, 4), r(5), transB=1, activation="LeakyRelu", activation_alpha=0.3),
    case("FusedConv", r(1, 3, 6, 6), r(4, 3, 3, 3), r(4), r(1, 4, 6, 6), pads=[1] * 4, activation="Relu"),
    case("FusedConv", r(1, 4, 6), r(4, 2, 3), group=2, activation="Clip", activation_params=[-0.2, 0.4]),
    case("FusedConv", r(1, 3, 6, 6), r(4, 3, 1, 1), activation="HardSigmoid", activation_params=[0.3, 0.4]),
    case("SkipLayerNormalization", X, r(2, 5, 16), r(16)),
    case("SkipLayerNormalization", X, r(5, 16), r(16), r(16), r(16), outputs=[1, 0, 0, 1], epsilon=0.1),
    case("SkipSimplifiedLayerNormalization", X, r(2, 5, 16), r(16), r(16), outputs=[1, 0, 0, 1]),
    case("SimplifiedLayerNormalization", X, r(16)),
    case(
        "EmbedLayerNormalization", PADDING * 3, PADDING, r(4, 16), r(9, 16), r(2, 16), r(16), r(16), PADDING, outputs=3
    ),
    case(
        "EmbedLayerNormalization", PADDING, None, r(4, 16), r(9, 16), None, r(16), r(16), None, PADDING * 7, outputs=2
    ),
    case("Attention", X, W, B, **HEADS),
    case("Attention", X, W, B, PADDING, **HEADS, scale=0.7, fed=[0, 3]),
    case("Attention", X, W, B, i32([3, 5]), **HEADS, unidirectional=1),
    case("Attention", X, W, B, i32([3, 5, 1, 2]), **HEADS, mask_filter_value=-2.0),
    case("Attention", X, W, B, i32(r(2, 5, 5) > -0.7), None, r(1, 2, 5, 5), **HEADS),
    case("Attention", X, W, B, None, r(2, 2, 2, 3, 8), **HEADS, unidirectional=1, outputs=2),
    case("Attention", X, W, B, **HEADS, qkv_hidden_sizes=[12, 12, 24]),
    case("MultiHeadAttention", X, r(2, 7, 16), r(2, 7, 12), r(44), i32([7, 4]), **HEADS),
    case("MultiHeadAttention", X, r(2, 2, 7, 8), r(2, 2, 7, 8), **HEADS),
    case("MultiHeadAttention", X, X * 2, X, None, PADDING, r(2, 2, 5, 5), **HEADS, unidirectional=1),
    case(
        "MultiHeadAttention",
        X,
        X * 2,
        X,
        *[None] * 3,
        r(2, 2, 3, 8),
        r(2, 2, 3, 8),
        **HEADS,
        unidirectional=1,
        outputs=3,
    ),
    case("RotaryEmbedding", X, np.array([3]), COS, SIN),
    case("RotaryEmbedding", r(2, 3, 5, 8), np.int64(PADDING * 4), COS, SIN, interleaved=1),
    case("RotaryEmbedding", r(2, 5, 24), np.int64(PADDING), COS, SIN, rotary_embedding_dim=8, **HEADS),
    case("Tokenizer", TEXTS, tokenexp="[a-zö]+", mincharnum=2, mark=1, pad_value="#"),
    case("Tokenizer", TEXTS, tokenexp=r"\p{Ll}+", mincharnum=1, mark=0, pad_value="#"),
    case("Tokenizer", TEXTS, tokenexp="[a-zA-Z0-9_]+", mincharnum=1, mark=0, pad_value="#"),
    case("Tokenizer", TEXTS[0], separators=[" +", "[,!]"], mincharnum=1, mark=0, pad_value=""),
    case("Tokenizer", TEXTS, separators=[""], mincharnum=1, mark=0, pad_value="#"),
    grouped(5, None, [4, 4]),
    grouped(5, 0, [4], packed=True, scale=0.3, softcap=0.8),
    grouped(1, 6, [6, 3]),
    grouped(1, 6, [6, 3], r(12, 8), r(12, 8), do_rotary=1),
    grouped(3, 4, [6], r(12, 8), r(12, 8), depth=32, do_rotary=1, rotary_interleaved=1),
    grouped(7, 0, [6], local_window_size=3),
    grouped(1, 6, [6], None, None, None, r(1, 4, 1, 7), r(4)),
    grouped(4, 0, [3], smooth_softmax=1),
]


@pytest.mark.parametrize(("op_type", "inputs", "settings"), CASES)
def test_as_in_onnxruntime(op_type, inputs, settings):
    check_against_peer("" if op_type.startswith("Simplified") else MS, op_type, inputs, **settings)


@pytest.mark.parametrize(("op_type", "inputs", "settings"), [*CASES[4:19:7], CASES[-5]])
def test_a_gpu_runs_them_whole_and_the_node_keeps_its_one_row(opencl, op_type, inputs, settings):
    source, feeds = one_node(MS, op_type, inputs, **settings)
    session = placement_models.session(
        source.SerializeToString(), [(opencl, {"blas": 0})], disable_cpu_ep_fallback=True
    )
    assert_close(session.run(None, feeds), run_peer(source, feeds))
    (row,) = session.placement().nodes
    assert (row.name, row.op_type, row.role, row.provider) == ("subject", op_type, "compute", placement_models.OPENCL)


def test_a_pin_moves_every_part(opencl):
    source, _ = one_node(MS, "Attention", [X, W, B], **HEADS)
    placement = placement_models.session(source.SerializeToString(), [opencl], pins={"op:Attention": "cpu"}).placement()
    assert ([row.provider for row in placement.nodes], placement.copies) == ([placement_models.CPU], [])


def test_packed_heads_are_the_same_as_separate_ones():
    packed = r(2, 5, 2, 3, 8)
    query, key, values = (np.ascontiguousarray(packed[:, :, :, part].reshape(2, 5, 16)) for part in range(3))
    expected = run_peer(*one_node(MS, "MultiHeadAttention", [query, key, values], **HEADS))
    for inputs in ([packed], [query, np.ascontiguousarray(packed[:, :, :, 1:])]):
        source, feeds = one_node(MS, "MultiHeadAttention", inputs, **HEADS)
        assert_close(placement_models.session(source.SerializeToString(), ["cpu"]).run(None, feeds), expected)


@pytest.mark.parametrize(
    ("op_type", "inputs", "settings", "words"),
    [
        ("Attention", [X, W, B], {"num_heads": 5}, "cannot be split into 5 heads"),
        ("Attention", [X, W, B], {"num_heads": 0}, "cannot be split into 0 heads"),
        ("Attention", [X, W, B], {"num_heads": 2, "do_rotary": 1}, "do_rotary"),
        ("MultiHeadAttention", [X], HEADS, "not packed"),
        ("RotaryEmbedding", [X, np.array([11]), COS, SIN], {}, "out of range"),
        ("GroupQueryAttention", [X, X, X], GROUPS, "left out"),
    ],
)
def test_what_is_wrong_is_named(op_type, inputs, settings, words):
    source, feeds = one_node(MS, op_type, inputs, **settings)
    with pytest.raises(turnout.Error, match=f"'subject'.*{words}"):
        placement_models.session(source.SerializeToString(), ["cpu"]).run(None, feeds)
