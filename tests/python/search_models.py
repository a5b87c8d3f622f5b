"""Small transformers with random weights, as the subgraphs that onnxruntime's searches take."""

import numpy as np
from onnx import helper

from node_models import graph, model, value

VOCABULARY, HIDDEN, HEADS, LAYERS, FEATURES = 24, 16, 2, 2, 6
EOS, PAD, START = 3, 1, 4
LOGITS = value("logits", shape=["batch", "length", VOCABULARY])
BUFFER_INPUTS = [
    value("past_sequence_length", np.int32, [1]),
    value("beam_width", np.int32, [1]),
    value("cache_indirection", np.int32, ["rows", "beams", "capacity"]),
]


class Writer:
    """A weight's name decides its values, so that the subgraphs of a model agree."""

    def __init__(self, prefix):
        self.prefix, self.nodes, self.constants = prefix, [], {}

    def op(self, op_type, *inputs, outputs=None, **attributes):
        outputs = outputs or [f"{self.prefix}{len(self.nodes)}"]
        domain = "com.microsoft" if op_type.endswith("Attention") else ""
        self.nodes.append(helper.make_node(op_type, inputs, outputs, domain=domain, **attributes))
        return outputs[0]

    def constant(self, name, array):
        self.constants[name] = np.asarray(array)
        return name

    def weight(self, name, *shape, scale=0.3):
        return self.constant(
            name, np.random.default_rng(list(name.encode())).normal(0, scale, shape).astype(np.float32)
        )

    def dense(self, x, name, rows=HIDDEN, columns=HIDDEN):
        return self.op("MatMul", x, self.weight(name, rows, columns))

    def embed(self, ids, name):
        return self.op("Gather", self.weight(name, 40, HIDDEN, scale=1), ids)

    def add_and_norm(self, x, y):
        return self.op("LayerNormalization", self.op("Add", x, y), self.constant("gain", np.ones(HIDDEN, np.float32)))

    def logits(self, x):
        """The end token is likely enough that sequences end at many lengths."""
        bias = self.constant("end_bias", 1.5 * np.eye(VOCABULARY, dtype=np.float32)[EOS])
        self.op("Add", self.dense(x, "head", columns=VOCABULARY), bias, outputs=["logits"])

    def graph(self, inputs, outputs):
        return graph(self.nodes, inputs, outputs, self.constants)


def ids(name, length="length"):
    return value(name, np.int32, ["batch", length])


def gpt(prefix="step"):
    w = Writer(prefix)
    x = w.op("Add", w.embed("input_ids", "tokens"), w.embed("position_ids", "places"))
    for i in range(LAYERS):
        inputs = x, w.weight(f"qkv{i}", HIDDEN, 3 * HIDDEN), w.weight(f"qkv_bias{i}", 3 * HIDDEN), "attention_mask"
        outputs = [f"{prefix}_attended{i}", f"present_{i}"]
        x = w.add_and_norm(
            x, w.op("Attention", *inputs, f"past_{i}", outputs=outputs, num_heads=HEADS, unidirectional=1)
        )
    w.logits(x)
    pasts, presents = (
        [value(f"{name}_{i}", shape=[2, "batch", HEADS, name, HIDDEN // HEADS]) for i in range(LAYERS)]
        for name in ("past", "present")
    )
    return w.graph([ids("input_ids"), ids("position_ids"), ids("attention_mask", "total"), *pasts], [LOGITS, *presents])


def cache_names(tense, kind, layers=range(LAYERS)):
    return [f"{tense}_{part}_{kind}_{i}" for i in layers for part in ("key", "value")]


def caches(tense, kind):
    return [value(name, shape=["batch", HEADS, tense + kind, HIDDEN // HEADS]) for name in cache_names(tense, kind)]


def decode(w, tokens, mask, has_past, buffers=()):
    x = w.embed(tokens, "tokens")
    for i in range(LAYERS):
        parts = [w.dense(x, f"{part}{i}") for part in "qkv"]
        past = ["", "", "", *cache_names("past", "self", [i])] if has_past else []
        outputs = [f"{w.prefix}_attended{i}", *cache_names("present", "self", [i])]
        if buffers:
            inputs = *parts, *past[1:], *(each.name for each in buffers)
            y = w.op(
                "DecoderMaskedMultiHeadAttention",
                *inputs,
                outputs=outputs,
                num_heads=HEADS,
                past_present_share_buffer=1,
            )
        else:
            y = w.op("MultiHeadAttention", *parts, *past, outputs=outputs, num_heads=HEADS, unidirectional=1)
        x = w.add_and_norm(x, y)
        cross = cache_names("past" if has_past else "present", "cross", [i])
        x = w.add_and_norm(x, w.op("MultiHeadAttention", w.dense(x, f"ask{i}"), *cross, "", mask, num_heads=HEADS))
    w.logits(x)


def encoder(is_whisper, gives_logits=True):
    w = Writer("encoder")
    if is_whisper:
        inputs, mask = [value("encoder_input_ids", shape=["batch", FEATURES, "frames"])], ""
        x = w.dense(w.op("Transpose", "encoder_input_ids", perm=[0, 2, 1]), "sounds", FEATURES)
    else:
        mask = "encoder_attention_mask"
        inputs, x = [ids("encoder_input_ids", "source"), ids(mask, "source")], w.embed("encoder_input_ids", "words")
    w.op("Tanh", x, outputs=["encoder_hidden_states"])
    split = w.constant("split", np.array([0, 0, HEADS, -1]))
    for name in cache_names("present", "cross"):
        projected = w.op("Reshape", w.dense("encoder_hidden_states", f"to_{name}"), split)
        w.op("Transpose", projected, outputs=[name], perm=[0, 2, 1, 3])
    if not gives_logits:
        return w.graph(inputs, caches("present", "cross"))
    decode(w, "decoder_input_ids", mask, has_past=False)
    hidden = value("encoder_hidden_states", shape=["batch", "source", HIDDEN])
    outputs = [LOGITS, hidden, *caches("present", "self"), *caches("present", "cross")]
    return w.graph([*inputs, ids("decoder_input_ids")], outputs)


def decoder(is_whisper, takes_sequence=False, takes_states=False, buffers=()):
    w = Writer("decoder")
    tokens, mask = "input_ids", "" if is_whisper else "encoder_attention_mask"
    if takes_sequence:
        tokens = w.op("Slice", tokens, *(w.constant(f"bound{each}", [each]) for each in (-1, 1000, 1)))
    decode(w, tokens, mask, True, buffers)
    inputs = [ids("input_ids", "length" if takes_sequence else 1), *([ids(mask, "source")] if mask else [])]
    if takes_states:
        inputs.append(value("encoder_hidden_states", shape=["batch", "source", HIDDEN]))
    inputs += [*caches("past", "self"), *caches("past", "cross"), *buffers]
    return w.graph(inputs, [LOGITS, *caches("present", "self")])


SHARED_INPUTS = "repetition_penalty vocab_mask prefix_vocab_mask attention_mask"
BEAM_INPUTS = f"num_beams num_return_sequences length_penalty {SHARED_INPUTS} decoder_input_ids logits_processor"
INPUTS = {
    "BeamSearch": BEAM_INPUTS,
    "WhisperBeamSearch": f"{BEAM_INPUTS} cross_qk_layer_head extra_decoding_ids temperature",
    "GreedySearch": SHARED_INPUTS,
    "Sampling": f"{SHARED_INPUTS} presence_mask seed",
}


def search(op_type, source, outputs=("sequences",), **settings):
    """A setting that names one of the operator's inputs is fed, and any other is an attribute."""
    names = ["source", "max_length", "min_length", *INPUTS[op_type].split()]
    settings = {
        "source": source,
        "max_length": 14,
        "min_length": 0,
        "eos_token_id": EOS,
        "pad_token_id": PAD,
    } | settings
    given = {name: np.atleast_1d(settings.pop(name)) for name in names if name in settings}
    feeds = {name: each.astype(np.float32 if each.dtype.kind == "f" else np.int32) for name, each in given.items()}
    # The subgraphs use some of these names too.
    feeds = {f"given_{name}": each for name, each in feeds.items()}
    inputs = [f"given_{name}" if name in given else "" for name in names]
    node = helper.make_node(op_type, inputs, outputs, "search", domain="com.microsoft", **settings)
    declared = [value(name, each.dtype, [None] * each.ndim) for name, each in feeds.items()]
    results = [value(name, np.int32 if name == "sequences" else np.float32) for name in outputs if name]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return model([node], declared, results, opset_imports=opsets), feeds
