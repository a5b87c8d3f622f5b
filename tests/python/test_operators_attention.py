"""onnxruntime's attention family, over its masks, caches and attributes."""

import itertools

import numpy as np
import pytest

import turnout
from node_models import LEVELS, f32, i64, run_peer, session, value
from peer_nodes import assert_close, one_node

MS = "com.microsoft"
RANDOM = np.random.default_rng(0)
HEADS, DEPTH = 2, 4
HIDDEN = HEADS * DEPTH


def r(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def i32(values):
    return np.array(values, np.int32)


def open_lengths(array):
    """As exporters declare them: only the sizes of the heads are known."""
    if array.dtype == np.int32 or array.dtype == np.int64:
        return [None] * array.ndim
    return [
        None if axis in {3: (0, 1), 4: (0, 2), 5: (1, 3)}.get(array.ndim, ()) else size
        for axis, size in enumerate(array.shape)
    ]


def build(op_type, inputs, **settings):
    source, feeds = one_node(MS, op_type, inputs, **settings)
    for output in source.graph.output:
        # onnxruntime cannot infer the type of the scores.
        if output.name == "out3":
            output.CopyFrom(value("out3"))
    return source, feeds


def check(op_type, inputs, expected=None, only=lambda results: results, **settings):
    """Against onnxruntime, unless the results are given. `only` picks the parts of them that are specified."""
    if expected is None:
        expected = run_peer(*build(op_type, inputs, **settings))
    for shape_of, level in [
        (np.shape, LEVELS[1]),
        *((open_lengths, each) for each in LEVELS),
        (lambda _: None, LEVELS[1]),
    ]:
        source, feeds = build(op_type, inputs, shape_of=shape_of, **settings)
        assert_close(only(session(source, level).run(None, feeds)), only(expected))


def mask_of(form, batch, queries, keys):
    ends = RANDOM.integers(1, keys + 1, batch)
    offsets = np.arange(batch + 1)
    return {
        "none": lambda: None,
        "ends": lambda: i32(ends),
        "ends out of range": lambda: i32([keys + 3, 0, 1][:batch]),
        "ends and starts": lambda: i32([*ends, *RANDOM.integers(0, keys, batch)]),
        "ends and offsets": lambda: i32([*ends, *offsets * queries, *offsets * keys]),
        "one column": lambda: i32(offsets[:batch, None]),
        "keys": lambda: i32(RANDOM.integers(-1, 3, (batch, keys))),
        "queries and keys": lambda: i32(RANDOM.integers(0, 2, (batch, queries, keys))),
    }[form]()


SHARED_MASKS = ["none", "ends", "ends out of range", "ends and offsets", "keys", "queries and keys"]
# A row of nothing but padding keeps its digits under the first, and loses them all under the second.
PENALTIES = [-3.0, float(np.finfo(np.float32).min)]


@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("form", SHARED_MASKS)
@pytest.mark.parametrize(
    ("queries", "keys", "past"),
    [(3, 3, None), (1, 4, None), (2, 5, None), (4, 2, None), (1, 1, 3), (3, 3, 2), (2, 3, 2), (1, 0, 3)],
)
def test_multi_head_attention(queries, keys, past, form, causal):
    total = keys + (past or 0)
    for batch, penalty, outputs in zip([1, 3], PENALTIES, [4, 3], strict=True):
        cache = [None if past is None else r(batch, HEADS, past, DEPTH) for _ in range(2)]
        biases = (r(3 * HIDDEN) if keys else None, r(1, HEADS, queries, total)) if batch == 1 else (None, None)
        fresh = [r(batch, length, HIDDEN) for length in (queries, keys, keys)]
        inputs = [*fresh, biases[0], mask_of(form, batch, queries, total), biases[1], *cache]
        check(
            "MultiHeadAttention",
            inputs,
            outputs=outputs,
            num_heads=HEADS,
            unidirectional=causal,
            mask_filter_value=penalty,
        )


@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("form", [*SHARED_MASKS, "ends and starts", "one column"])
@pytest.mark.parametrize(("length", "past"), [(4, None), (1, 3), (3, 2)])
def test_attention_with_its_projections(length, past, form, causal):
    total = length + (past or 0)
    for batch, penalty in zip([1, 3], PENALTIES, strict=True):
        mask = mask_of(form, batch, length, total)
        cache = None if past is None else r(2, batch, HEADS, past, DEPTH)
        settings = {
            "num_heads": HEADS,
            "unidirectional": causal,
            "mask_filter_value": penalty,
            "outputs": 2 if past else 1,
        }
        bias = r(batch, 1, length, total) if batch == 1 and not past else None
        check("Attention", [r(batch, length, 6), r(6, 3 * HIDDEN), r(3 * HIDDEN), mask, cache, bias], **settings)
        # Weights of six bits, whose sums onnxruntime cannot saturate.
        x, weights = np.uint8(r(batch, length, 6) * 100 + 128), np.int8(r(6, 3 * HIDDEN) * 32)
        inputs = [x, weights, r(3 * HIDDEN), f32(0.01), f32(0.02), mask, np.uint8(128), np.int8(0), cache]
        check("QAttention", inputs, **settings)


def rows(*values):
    """One head, each row filled with one number."""
    return np.repeat(f32(values)[None, :, None], 8, 2)


def test_a_mask_with_offsets_starts_with_the_lengths():
    zeros, values = (np.concatenate([each] * 2) for each in (rows(0, 0, 0), rows(1, 3, 50)))
    expected = np.concatenate([rows(18, 18, 18), rows(2, 2, 2)])
    check("MultiHeadAttention", [zeros, zeros, values, None, i32([3, 2, 0, 3, 6, 0, 3, 6])], [expected], num_heads=1)


def test_the_last_causal_query_sees_every_key():
    keys, values = rows(0, 0, 0), rows(1, 4, 7)
    check("MultiHeadAttention", [rows(0), keys, values], [rows(4)], num_heads=1, unidirectional=1)
    check("MultiHeadAttention", [rows(0, 0), keys, values], [rows(1, 4)], num_heads=1, unidirectional=1)


def test_the_past_counts_though_no_present_is_asked_for():
    inputs = [rows(0), rows(0), rows(1), None, None, None, rows(0)[None], rows(3)[None]]
    check("MultiHeadAttention", inputs, [rows(2)], num_heads=1)


def test_a_row_of_padding_gives_no_nan_in_halves():
    halves = [np.float16(each) for each in (rows(0), rows(0, 0), rows(1, 3))]
    expected = [np.float16(rows(2))]
    check("MultiHeadAttention", [*halves, None, i32([0])], expected, num_heads=1, mask_filter_value=PENALTIES[1])


def test_a_square_mask_is_read_at_the_places_of_the_queries():
    inputs = [r(2, 3, 6), r(6, 3 * HIDDEN), r(3 * HIDDEN), None, r(2, 2, HEADS, 2, DEPTH)]
    square = i32(RANDOM.integers(0, 2, (2, 1, 7, 7)) | np.eye(7, dtype=int))
    settings = {"num_heads": HEADS, "outputs": 2}
    expected = run_peer(*build("Attention", [*inputs[:3], square[:, 0, 2:5, :5].copy(), inputs[4]], **settings))
    check("Attention", [*inputs[:3], square, inputs[4]], expected, **settings)


def test_attention_writes_into_a_shared_buffer():
    inputs, buffer = [r(2, 2, 6), r(6, 3 * HIDDEN), r(3 * HIDDEN), None], r(2, 2, HEADS, 7, DEPTH)
    settings = {"num_heads": HEADS, "outputs": 2, "unidirectional": 1}
    y, present = run_peer(*build("Attention", [*inputs, buffer[:, :, :, :3].copy()], **settings))
    expected = [y, np.concatenate([present, buffer[:, :, :, 5:]], 3)]
    check("Attention", [*inputs, buffer, None, i32([3])], expected, past_present_share_buffer=1, **settings)


@pytest.mark.parametrize("past", [0, 3, 5])
@pytest.mark.parametrize("beams", [None, 1, 2])
def test_shared_buffers_and_beams(beams, past):
    fresh, cache = [r(4, 1, HIDDEN) for _ in range(3)], [r(4, HEADS, 6, DEPTH) for _ in range(2)]
    table = beams and i32(RANDOM.integers(0, beams, (4 // beams, beams, 6)))
    mask, bias = i32(RANDOM.integers(0, 2, (4, past + 1))), r(3 * HIDDEN)
    # With beams, onnxruntime reads the wrong rows of a bias that differs between them.
    scores = r(1 if beams == 2 else 4, HEADS, 1, past + 1)
    settings = {"num_heads": HEADS, "outputs": 4, "mask_filter_value": -3.0}
    inputs = [*fresh, mask, scores, *cache, i32([past]), beams and i32([beams]), table, bias]
    op_type = "DecoderMaskedMultiHeadAttention"
    expected = run_peer(*build(op_type, inputs, past_present_share_buffer=1, output_qk=1, **settings))
    check(op_type, inputs, expected, past_present_share_buffer=1, output_qk=1, **settings)
    check("MultiHeadAttention", [*fresh, bias, mask, scores, *cache, i32([past]), table], expected, **settings)


@pytest.mark.parametrize("op_type", ["MultiHeadAttention", "DecoderMaskedMultiHeadAttention"])
def test_cross_attention_over_keys_that_are_in_heads(op_type):
    inputs = [r(2, 1, HIDDEN), r(2, HEADS, 5, DEPTH), r(2, HEADS, 5, DEPTH)]
    settings = {} if op_type.startswith("Multi") else {"output_qk": 1}
    check(op_type, inputs, num_heads=HEADS, outputs=[1, 0, 0, 1], **settings)


GROUPS = {"num_heads": 4, "kv_num_heads": 2}
COS, SIN = r(20, 8), r(20, 8)


def grouped(queries, keys, held, last, total=None, depth=16, **more):
    """The inputs of GroupQueryAttention. `held` is the length of the past."""
    batch = len(last)
    cache = [None if held is None else r(batch, 2, held, depth) for _ in range(2)]
    fresh = [r(batch, queries, 4 * depth), r(batch, keys, 2 * depth), r(batch, keys, 2 * depth)]
    names = ["cos", "sin", "positions", "bias", "sink", "k_scale", "v_scale", "q_norm", "k_norm", "lengths"]
    inputs = [*fresh, *cache, i32(last), i32(total or max(last) + 1), *(more.get(name) for name in names)]
    while inputs[-1] is None:
        inputs.pop()
    return inputs


STEPS = {
    "prompt": (4, 4, None, [3, 3]),
    "padded prompt": (5, 5, 0, [4, 1, 2]),
    "prompt into a buffer": (3, 3, 8, [2, 1]),
    "token": (1, 1, 5, [5, 2]),
    "token into a buffer": (1, 1, 8, [4, 0]),
    "chunk": (3, 3, 4, [6]),
    "chunk into a buffer": (3, 3, 9, [5]),
    "borrowed, prompt": (4, 0, 4, [3, 2]),
    "borrowed, token": (1, 0, 6, [5, 3]),
    "borrowed, token of a buffer": (1, 0, 8, [4]),
    "borrowed, chunk": (3, 0, 7, [6]),
}
FEATURES = {
    "plain": {},
    "window": {"local_window_size": 2},
    "empty window": {"local_window_size": 0},
    "bidirectional": {"causal": 0},
    "rotary": {"do_rotary": 1, "rotary_interleaved": 1},
    "positions": {"do_rotary": 1},
    "bias": {"softcap": 0.7, "scale": 0.9},
    "sink": {"local_window_size": 3},
    "smooth": {"smooth_softmax": 1},
    "scores": {"qk_output": 1, "softcap": 2.0, "local_window_size": 3},
    "weights": {"qk_output": 2},
}


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("step", STEPS)
def test_grouped_attention(step, feature):
    queries, _, _, last = STEPS[step]
    settings = FEATURES[feature]
    more = {"cos": COS, "sin": SIN} if "do_rotary" in settings else {}
    if feature == "positions":
        more["positions"] = RANDOM.integers(0, 12, (len(last), queries))
    if feature in ("bias", "scores"):
        more["bias"] = r(len(last), 1 if feature == "bias" else 4, queries, max(last) + 1)
    if feature == "sink":
        more["sink"] = r(4)
    outputs = 4 if "qk_output" in settings else 3

    def specified(results):
        """onnxruntime's kernels disagree on the window of a query in the padding."""
        y, *rest = results
        return [*(y[i, : n + 1] for i, n in enumerate(last)), *rest] if feature == "window" else results

    check("GroupQueryAttention", grouped(*STEPS[step], **more), only=specified, outputs=outputs, **GROUPS, **settings)


def test_a_borrowed_cache_is_read_and_not_written():
    past = [rows(0, 0)[None], rows(1, 3)[None]]
    inputs = [rows(0), rows(), rows(), *past, i32([1]), i32(2)]
    check("GroupQueryAttention", inputs, [rows(2), *past], outputs=3, num_heads=1, kv_num_heads=1)


@pytest.mark.parametrize("settings", [{}, {"local_window_size": 2}, {"do_rotary": 1}])
def test_chunks_that_are_padded(settings):
    lengths, last = [3, 1, 0], [2, 4, 3]
    tables = {"cos": COS, "sin": SIN} if "do_rotary" in settings else {}

    def tokens(results):
        y, *caches = results
        return [y[i, :n] for i, n in enumerate(lengths)] + [
            x[i, :, : n + 1] for x in caches for i, n in enumerate(last)
        ]

    inputs = grouped(3, 3, 8, last, 8, lengths=i32(lengths), **tables)
    check("GroupQueryAttention", inputs, only=tokens, outputs=3, **GROUPS, **settings)


@pytest.mark.parametrize(("window", "held"), [(3, 3), (2, 5)])
@pytest.mark.parametrize(("length", "last"), [(2, [1]), (7, [6]), (1, [2, 4, 5]), (1, [8, 9, 3]), (3, [7]), (6, [12])])
def test_a_sliding_cache(length, last, window, held):
    def resident(results):
        y, *caches = results
        drop = held - window + 1
        counts = [n + 1 - drop * max(0, -((held - n - 1) // drop)) for n in last]
        return [y, *(x[i, :, :n] for x in caches for i, n in enumerate(counts))]

    inputs = grouped(length, length, held, last, cos=COS, sin=SIN, bias=r(1, 4, length, max(last) + 1))
    settings = {"sliding_window_cache": 1, "local_window_size": window, "do_rotary": 1}
    check("GroupQueryAttention", inputs, only=resident, outputs=3, **GROUPS, **settings)


@pytest.mark.parametrize(("bits", "scaling"), list(itertools.product([8, 4], ["PER_TENSOR", "PER_CHANNEL"])))
@pytest.mark.parametrize("step", ["prompt into a buffer", "token", "chunk", "borrowed, token"])
def test_a_quantised_cache(step, bits, scaling):
    shape = (1,) if scaling == "PER_TENSOR" else (1, 2, 1, 16)
    k_scale, v_scale = (f32(2.0 ** -RANDOM.integers(bits - 2, bits + 1, shape)) for _ in range(2))
    inputs = grouped(*STEPS[step], k_scale=k_scale, v_scale=v_scale)
    for i in (3, 4):
        inputs[i] = np.int8(inputs[i] * 127) if bits == 8 else np.uint8(inputs[i][..., :8] * 127 + 128)
    settings = {"k_quant_type": scaling, "v_quant_type": scaling, "kv_cache_bit_width": bits}
    check("GroupQueryAttention", inputs, outputs=3, **GROUPS, **settings)


@pytest.mark.parametrize("shape_of", [np.shape, open_lengths])
def test_a_gpu_gives_the_same(opencl, shape_of):
    mask = mask_of("ends and offsets", 2, 2, 5)
    cases = [
        (
            "MultiHeadAttention",
            [r(2, 2, HIDDEN), r(2, 5, HIDDEN), r(2, 5, HIDDEN), None, mask],
            {"num_heads": HEADS, "unidirectional": 1},
        ),
        ("GroupQueryAttention", grouped(*STEPS["borrowed, chunk"]), {"outputs": 3, "local_window_size": 2, **GROUPS}),
        (
            "GroupQueryAttention",
            grouped(*STEPS["token"], cos=COS, sin=SIN, positions=i64([[3], [7]])),
            {"outputs": 3, "do_rotary": 1, **GROUPS},
        ),
        ("Attention", [r(2, 3, 6), r(6, 3 * HIDDEN), r(3 * HIDDEN), i32([[1, 1, 0], [0, 1, 1]])], {"num_heads": HEADS}),
    ]
    options = turnout.SessionOptions()
    options.disable_cpu_ep_fallback = True
    for op_type, inputs, settings in cases:
        source, feeds = build(op_type, inputs, shape_of=shape_of, **settings)
        on_gpu = turnout.InferenceSession(
            source.SerializeToString(), options, [(opencl, {"blas": 0})], enable_fallback=False
        )
        assert_close(on_gpu.run(None, feeds), run_peer(source, feeds))


X = r(2, 3, HIDDEN)
BUFFERS = [r(2, HEADS, 4, DEPTH)] * 2


@pytest.mark.parametrize("shape_of", [np.shape, open_lengths])
@pytest.mark.parametrize(
    ("op_type", "inputs", "settings", "words"),
    [
        ("MultiHeadAttention", [X, X, X, None, i32([1] * 3)], {}, r"3 \* batch \+ 2 entries|out of range"),
        ("MultiHeadAttention", [X, X, X, None, i32([[1] * 4] * 2)], {}, "mask's columns|broadcast"),
        ("MultiHeadAttention", [X, X, X, None, None, None, *BUFFERS, i32([2])], {}, "out of range for a cache of 4"),
        (
            "MultiHeadAttention",
            [X, X, X, None, None, None, *BUFFERS, i32([1]), i32([[[2] * 4] * 2])],
            {},
            "index 2 is out of range",
        ),
        ("Attention", [X, r(HIDDEN, 24)], {"past_present_share_buffer": 1}, "past_sequence_length"),
        ("GroupQueryAttention", grouped(1, 1, 2, [5], 3), GROUPS, "position 5 in seqlens_k is out of range"),
        ("GroupQueryAttention", grouped(1, 1, 2, [-1], 3), GROUPS, "out of range"),
        ("GroupQueryAttention", grouped(1, 1, 1, [3]), GROUPS, "position 3, which is out of range"),
        ("GroupQueryAttention", grouped(2, 2, 6, [3], 6, lengths=i32([3])), GROUPS, "length of 3 is out of range"),
        ("GroupQueryAttention", grouped(1, 1, 2, [2]), {**GROUPS, "outputs": 4}, "needs a qk_output"),
        ("GroupQueryAttention", grouped(1, 1, 2, [2]), {**GROUPS, "k_quant_type": "PER_TENSOR"}, "needs a scale"),
        ("GroupQueryAttention", grouped(1, 1, 2, [2]), {**GROUPS, "sliding_window_cache": 1}, "local_window_size"),
    ],
)
def test_what_is_wrong_is_named(op_type, inputs, settings, words, shape_of):
    source, feeds = build(op_type, inputs, shape_of=shape_of, **({"num_heads": HEADS} | settings))
    with pytest.raises(turnout.Error, match=f"'subject'.*({words})"):
        session(source).run(None, feeds)


@pytest.mark.parametrize("settings", [{}, {"mrope_layout": 1}, {"interleaved": 1, "scale": 0.5}])
def test_three_positions_for_each_token(settings):
    inputs = [r(2, 3, 32), i64(RANDOM.integers(0, 20, (3, 2, 3))), COS, SIN]
    check("MRotaryEmbedding", inputs, num_heads=2, mrope_section=[4, 3, 1], **settings)


def test_the_lengths_of_an_embedding_count_the_ones_of_its_mask():
    inputs = [i32([[0] * 4] * 2), None, r(2, 4), r(4, 4), None, r(4), r(4), i32([[1, 0, 1, 2], [1, 1, 1, 0]])]
    check("EmbedLayerNormalization", inputs, outputs=2)
