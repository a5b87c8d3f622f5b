"""The operators that generate text, against onnxruntime."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import placement_models
import turnout
from node_models import LEVELS, floats, run_peer, session
from peer_nodes import assert_close, check_against_peer
from search_models import BUFFER_INPUTS, EOS, FEATURES, PAD, START, VOCABULARY, decoder, encoder, gpt, search

RANDOM = np.random.default_rng(0)
PROMPTS = RANDOM.integers(5, VOCABULARY, (5, 4))
PROMPTS[1, :2] = PROMPTS[2, 0] = PROMPTS[3, -1] = PAD
SOUNDS = floats(4, FEATURES, 7)
SCORED = ("sequences", "sequences_scores")

GPT = {"decoder": gpt()}
T5 = {"model_type": 1, "decoder_start_token_id": START, "encoder": encoder(False), "decoder": decoder(False)}
WHISPER = {"model_type": 2, "decoder_start_token_id": START, "encoder": encoder(True), "decoder": decoder(True)}
BEAMS = {"num_beams": 3, "num_return_sequences": 2, "length_penalty": 1.0}
TIMESTAMPS = {
    "logits_processor": 1,
    "translate_token_id": 5,
    "transcribe_token_id": 6,
    "start_of_lm_token_id": 7,
    "no_timestamps_token_id": 13,
    "beginning_timestamp_token_id": 14,
}
STEERING = [
    {},
    {"min_length": 9},
    {"repetition_penalty": 1.7},
    {"no_repeat_ngram_size": 1},
    {"no_repeat_ngram_size": 2, "min_length": 13},
    {"vocab_mask": np.arange(VOCABULARY) % 4 != 0},
    {"prefix_vocab_mask": RANDOM.random((5, VOCABULARY)) < 0.4},
    {"attention_mask": np.tri(5, 4, 1)[:, ::-1].astype(int)},
]
BEAM_SETTINGS = [
    {"length_penalty": 0.4},
    {"length_penalty": 2.0, "max_length": 30},
    {"length_penalty": 0.0, "max_length": 30},
    {"early_stopping": 1, "max_length": 30},
    {"num_beams": 1, "num_return_sequences": 1},
    {"num_beams": 6, "num_return_sequences": 6, "max_length": 30},
]


def names(settings):
    return "-".join(settings) or "plain"


def expected_of(source, feeds):
    """Once every row of a greedy search has ended, onnxruntime writes no more."""
    expected = run_peer(source, feeds)
    if expected[0].ndim == 2:
        expected[0][:, np.logical_or.accumulate((expected[0] == PAD).all(0))] = PAD
    return expected


def check(source, feeds):
    expected = expected_of(source, feeds)
    for level in LEVELS:
        assert_close(session(source, level).run(None, feeds), expected)
    return expected[0]


@pytest.mark.parametrize("settings", STEERING + BEAM_SETTINGS, ids=names)
@pytest.mark.parametrize("family", [GPT, T5], ids=["gpt", "t5"])
def test_beam_search(family, settings):
    check(*search("BeamSearch", PROMPTS, SCORED, **family | BEAMS | settings))


def test_the_beams_end_at_many_lengths():
    sequences = check(*search("BeamSearch", PROMPTS, **GPT | BEAMS))
    assert len(np.unique((sequences[..., 4:] != PAD).sum(-1))) > 2


def test_the_scores_of_each_step():
    check(*search("BeamSearch", PROMPTS, (*SCORED, "scores"), **GPT | BEAMS, max_length=8, min_length=7))


@pytest.mark.parametrize(
    "subgraphs",
    [
        GPT | {"init_decoder": gpt("first")},
        T5 | {"decoder": decoder(False, takes_sequence=True)},
        T5 | {"decoder": decoder(False, takes_states=True)},
        T5 | {"encoder": encoder(False, gives_logits=False)},
    ],
    ids=["init_decoder", "whole_sequence", "hidden_states", "encoder_alone"],
)
def test_forms_of_subgraphs(subgraphs):
    check(*search("BeamSearch", PROMPTS, SCORED, **subgraphs | BEAMS))


def test_subgraphs_share_weights_of_the_model():
    source, feeds = search("BeamSearch", PROMPTS, SCORED, **T5 | BEAMS)
    shared = {}
    for subgraph in (each.g for each in source.graph.node[0].attribute if each.HasField("g")):
        shared |= {each.name: numpy_helper.to_array(each) for each in subgraph.initializer}
        del subgraph.initializer[:]
    source.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in shared.items())
    check(source, feeds)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"decoder_input_ids": RANDOM.integers(4, 12, (4, 3))},
        {"temperature": 0.6},
        {"decoder": decoder(True, takes_states=True), "repetition_penalty": 1.3},
        TIMESTAMPS,
        TIMESTAMPS | {"min_length": 12, "decoder_input_ids": [[START, 6, 14]] * 4},
        TIMESTAMPS | {"beginning_timestamp_token_id": 20, "min_length": 12},
    ],
    ids=names,
)
def test_whisper(settings):
    check(*search("WhisperBeamSearch", SOUNDS, SCORED, **WHISPER | BEAMS | settings))


def test_whisper_in_the_older_operator():
    check(*search("BeamSearch", SOUNDS, SCORED, **WHISPER | BEAMS))


def test_caches_that_are_buffers_give_what_growing_ones_do():
    expected = run_peer(*search("WhisperBeamSearch", SOUNDS, SCORED, **WHISPER | BEAMS))
    buffered = {"decoder": decoder(True, buffers=BUFFER_INPUTS)}
    source, feeds = search("WhisperBeamSearch", SOUNDS, SCORED, **WHISPER | BEAMS | buffered)
    assert_close(session(source).run(None, feeds), expected)


def test_the_probability_of_no_speech_is_that_of_the_first_step():
    settings = WHISPER | BEAMS | {"max_length": 4, "min_length": 3, "no_speech_token_id": 9}
    scores = run_peer(*search("WhisperBeamSearch", SOUNDS, (*SCORED, "scores"), **settings))[2]
    source, feeds = search("WhisperBeamSearch", SOUNDS, ("sequences", "", "", "", "silent"), **settings)
    assert_close(session(source).run(["silent"], feeds), [np.exp(scores[0, :, 0, 9])])


@pytest.mark.parametrize("settings", [*STEERING, {"init_decoder": gpt("first")}, {"max_length": 36}], ids=names)
def test_greedy_search(settings):
    check(*search("GreedySearch", PROMPTS, **GPT | settings))


@pytest.mark.parametrize(
    "settings",
    [
        {"top_p": 0.9},
        {"top_p": 0.6, "seed": 7, "temperature": 1.5, "min_tokens_to_keep": 4},
        {"top_p": 0.7, "seed": 3, "custom": 1, "repetition_penalty": 1.2},
    ],
    ids=names,
)
def test_sampling(settings):
    check(*search("Sampling", PROMPTS, **GPT | settings, min_length=13))


def test_a_large_presence_penalty_is_a_mask():
    """onnxruntime subtracts every penalty from the first score."""
    is_present = np.arange(VOCABULARY) % 3 == 0
    expected = expected_of(*search("Sampling", PROMPTS, **GPT, top_p=0.9, vocab_mask=~is_present))
    source, feeds = search("Sampling", PROMPTS, **GPT, top_p=0.9, presence_penalty=1e4, presence_mask=[is_present] * 5)
    assert_close(session(source).run(None, feeds), expected)


def test_subgraphs_are_placed_like_any_graph(opencl):
    source, feeds = search("BeamSearch", PROMPTS, SCORED, **T5 | BEAMS, max_length=5)
    pins = {"logits": "opencl", "encoder_hidden_states": "opencl"}
    loaded = placement_models.session(source.SerializeToString(), ["cpu", opencl], pins=pins)
    on_device = [row.op_type for row in loaded.placement().nodes if row.provider == placement_models.OPENCL]
    assert sorted(on_device) == ["Add", "Add", "Tanh"]
    assert_close(loaded.run(None, feeds), run_peer(source, feeds))


@pytest.mark.parametrize("family", [GPT | {"init_decoder": gpt("first")}, T5], ids=["gpt", "t5"])
def test_an_optimized_model_keeps_its_search(family, tmp_path):
    source, feeds = search("BeamSearch", PROMPTS, SCORED, **family | BEAMS)
    placement_models.session(source.SerializeToString(), ["cpu"], optimized_model_filepath=str(tmp_path / "out.onnx"))
    written = onnx.load(tmp_path / "out.onnx")
    assert_close(run_peer(written, feeds), run_peer(source, feeds))
    check(written, feeds)


def redeclared(subgraph, index, axis, size):
    subgraph.input[index].type.tensor_type.shape.dim[axis].dim_value = size
    return subgraph


@pytest.mark.parametrize(
    ("source", "settings", "words"),
    [
        (PROMPTS, GPT | {"max_length": 4}, "must exceed the 4 tokens"),
        (PROMPTS, GPT | {"max_length": [8, 9]}, "max_length must have one element"),
        (PROMPTS, GPT | {"num_beams": 0}, "num_beams must be from 1"),
        (PROMPTS, GPT | {"num_return_sequences": 4}, "num_return_sequences must be from 1 to the 3"),
        (PROMPTS, GPT | {"repetition_penalty": 0.0}, "repetition_penalty must be positive"),
        (PROMPTS, GPT | {"vocab_mask": [1, 1]}, r"vocab_mask must have shape \[24\]"),
        (PROMPTS, GPT | {"prefix_vocab_mask": [[1] * VOCABULARY]}, r"prefix_vocab_mask must have shape \[5, 24\]"),
        (PROMPTS, GPT | {"attention_mask": [[1]]}, "attention_mask must have shape"),
        (PROMPTS, GPT | {"vocab_size": 25}, r"logits must have shape \[5, length, 25\]"),
        (PROMPTS, {"decoder": redeclared(gpt(), 0, 1, 4)}, "'input_ids' would have shape"),
        (PROMPTS[:, :0], GPT, "not be empty"),
        (PROMPTS[0], GPT, "must have rank 2"),
        (PROMPTS + 100, GPT, "out of range"),
        (PROMPTS, GPT | {"model_type": 1}, "encoder"),
        (PROMPTS, GPT | {"model_type": 3}, "model_type must be"),
        (PROMPTS, T5 | {"encoder": encoder(True)}, "encoder must have 3 inputs"),
        (PROMPTS, T5 | {"decoder": gpt()}, "decoder must take four pasts|encoder must have"),
        (PROMPTS, T5 | {"decoder_start_token_id": -1}, "needs a decoder_start_token_id"),
        (SOUNDS, WHISPER | {"decoder_input_ids": [[START]]}, "rows of decoder_input_ids"),
        (SOUNDS, WHISPER | {"logits_processor": 1}, "beginning_timestamp_token_id"),
    ],
)
def test_bad_searches_are_refused(source, settings, words):
    built, feeds = search("BeamSearch", source, **BEAMS | settings)
    with pytest.raises(turnout.Error, match=words):
        session(built).run(None, feeds)


def test_tokens_outside_the_vocabulary_are_not_steered():
    """The embedding has more rows than the logits have columns."""
    settings = GPT | BEAMS | {"repetition_penalty": 2.0, "no_repeat_ngram_size": 1, "min_length": 9}
    source, feeds = search("BeamSearch", PROMPTS + 15, **settings, eos_token_id=EOS + 1000)
    (sequences,) = session(source).run(None, feeds)
    assert sequences[..., 4:].max() < VOCABULARY
    assert all(len(set(each)) == 10 for each in sequences[..., 4:].reshape(-1, 10))


@pytest.mark.parametrize("size", [1, 2, 3, 20])
def test_ngram_repeat_block(size):
    tokens = np.random.default_rng(1).integers(0, 3, (4, 12))
    check_against_peer("com.microsoft", "NGramRepeatBlock", [tokens, floats(4, 5)], ngram_size=size)
