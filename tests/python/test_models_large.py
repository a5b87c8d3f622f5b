"""Generation, speech, vision and classical models give onnxruntime's answers, on real input."""

import numpy as np
import onnx
import pytest

import turnout
from test_models import Pair
from tools.models import derived, inputs, samples

pytestmark = pytest.mark.exported


def generated_text(real_model, name, prompt, count, states=None):
    pair = Pair(real_model(name))
    tokens = samples.generate(pair.ours, prompt, count, states)
    assert tokens == samples.generate(pair.theirs, prompt, count, states)
    return samples.tokenizer(name.partition("_")[0]).decode(tokens)


def test_gpt2_generates_the_same_tokens(real_model):
    real_model("gpt2")
    prompt = samples.token_ids("gpt2", "Monday, Tuesday, Wednesday,")
    assert generated_text(real_model, "gpt2", prompt, 40).startswith(" Thursday, Friday")


def test_t5_translates(real_model):
    encoder = Pair(real_model("t5_encoder"))
    feeds = {"ids": np.array([samples.token_ids("t5", f"translate English to German: {samples.SENTENCE}")])}
    encoder.check(feeds)
    assert "Zug" in generated_text(real_model, "t5_decoder", [0], 14, encoder.ours.run(None, feeds)[0])


def test_whisper_hears_what_piper_says(real_model):
    voice = Pair(real_model("piper"))
    voice.check(samples.piper_feeds())
    encoder = Pair(real_model("whisper_encoder"))
    for noise in (0, 0.3):
        feeds = samples.whisper_feeds(voice.ours.run(None, samples.piper_feeds(noise))[0], samples.PIPER_RATE)
        encoder.check(feeds)
        states = encoder.ours.run(None, feeds)[0]
        assert "the station" in generated_text(real_model, "whisper_decoder", samples.WHISPER_PROMPT, 10, states)


def test_kokoro(real_model):
    """Midway it takes the phases of nearly silent frequencies, which rounding decides. So each half is held alone."""
    source, feeds = onnx.load(real_model("kokoro")), samples.kokoro_feeds()
    pitch, phases = "/encoder/F0_proj/Conv_output_0", "/decoder/decoder/generator/Concat_3_output_0"
    source.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, (pitch, phases)))
    pair = Pair(source.SerializeToString())
    ours, theirs = pair.ours.run(None, feeds), pair.theirs.run(None, feeds)
    assert inputs.relative_error(ours[1], theirs[1]) <= 1e-4
    # The first eleven rows are magnitudes, of sines whose angles reach 15,000.
    assert inputs.relative_error(ours[2][:, :11], theirs[2][:, :11]) <= 1e-2

    source.graph.node.remove(next(node for node in source.graph.node if phases in node.output))
    source.graph.input.append(onnx.helper.make_tensor_value_info(phases, onnx.TensorProto.FLOAT, [1, 22, None]))
    second_half = turnout.InferenceSession(source.SerializeToString())
    assert inputs.relative_error(second_half.run(None, feeds | {phases: theirs[2]})[0], theirs[0]) <= 1e-3


def test_vit(real_model):
    pair = Pair(real_model("vit"))
    pair.check({"image": samples.photos()})
    pair.check({"image": samples.photos()[1:]})


def test_detr(real_model):
    pair = Pair(real_model("detr"))
    pair.check({"image": samples.photos(213, 320)})
    pair.check({"image": samples.photos(427, 640)[1:]})


def test_a_bert_from_the_transformer_optimiser(real_model):
    path = real_model("minilm_optimized")
    operators = {node.op_type for node in onnx.load(path).graph.node}
    assert {"Attention", "SkipLayerNormalization", "BiasGelu"} <= operators
    pair = Pair(path)
    ids = np.array([samples.token_ids("minilm", samples.SENTENCE)])
    pair.check({"input_ids": ids, "attention_mask": np.minimum(ids, 1), "token_type_ids": 0 * ids})
    pair.check(inputs.tokens(5, 67, padded=True))


@pytest.mark.parametrize("name", derived.PIPELINES)
def test_a_scikit_learn_pipeline(real_model, name):
    pair = Pair(real_model(name))
    feeds, truth = derived.dataset(name)
    for rows in (slice(1, 2), slice(None)):
        part = {"x": feeds["x"][rows]}
        (labels, scores), (their_labels, their_scores) = pair.ours.run(None, part), pair.theirs.run(None, part)
        assert scores == [pytest.approx(row, abs=1e-5) for row in their_scores]
        # Where votes are tied, rounding decides.
        clear = [np.diff(sorted(row.values()))[-1] > 1e-5 for row in scores]
        np.testing.assert_array_equal(labels[clear], their_labels[clear])
    assert np.mean(labels == np.array(truth)) > 0.6
