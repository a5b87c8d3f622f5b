"""Real models give onnxruntime's answers. One session serves all sizes, so rebinding is tested too."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import turnout
from tools.models import inputs, samples

TOLERANCE = 1e-4


class Pair:
    """The same model in both runtimes."""

    def __init__(self, path):
        self.ours = turnout.InferenceSession(path, providers=["CPUExecutionProvider"])
        self.theirs = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])

    def check(self, feeds):
        label = {name: array.shape for name, array in feeds.items()}
        assert_match(self.ours.run(None, feeds), self.theirs.run(None, feeds), label)


def assert_match(ours, theirs, label):
    for index, (actual, expected) in enumerate(zip(ours, theirs, strict=True)):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"output {index} for {label}"
        assert inputs.relative_error(actual, expected) <= TOLERANCE, f"output {index} for {label}"


def exported(*names):
    return [pytest.param(name, marks=pytest.mark.exported) for name in names]


@pytest.mark.parametrize("name", ["minilm", *exported("bert_base", "bert_base_legacy")])
def test_text_encoder(real_model, name):
    pair = Pair(real_model(name))
    for batch, length in [(1, 1), (1, 16), (2, 7), (1, 128), (1, 512), (1, 16)]:
        pair.check(inputs.tokens(batch, length))
    for batch, length in [(3, 33), (5, 67), (2, 256)]:
        pair.check(inputs.tokens(batch, length, padded=True))


@pytest.mark.parametrize(
    "name", ["resnet18_unfolded", *exported("resnet18", "resnet18_legacy", "resnet50", "mobilenetv2")]
)
def test_image_classifier(real_model, name):
    pair = Pair(real_model(name))
    for batch in (1, 3, 2):
        pair.check({"image": inputs.images(batch)})
    pair.check({"image": samples.photos()})


def test_a_decoder_generates_the_same_tokens(real_model):
    pair = Pair(real_model("smollm2_f32"))
    prompt = samples.chat_prompt("What is the capital of France?")
    tokens = samples.generate(pair.ours, prompt, 24)
    assert tokens == samples.generate(pair.theirs, prompt, 24)
    assert "Paris" in samples.tokenizer("smollm2").decode(tokens)


def test_magika(real_model):
    pair = Pair(real_model("magika"))
    sources = [np.resize(np.fromfile(path, np.uint8), 2048) for path in sorted(Path(__file__).parent.glob("*.py"))]
    noise = np.random.default_rng(0).integers(0, 257, 2048)
    for rows in ([sources[0]], [noise], [*sources[:4], noise]):
        pair.check({"bytes": np.stack(rows).astype(np.int32)})


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("rapidocr_det", [(1, 64, 64), (2, 96, 160), (1, 320, 224)]),
        ("rapidocr_rec", [(1, 48, 320), (3, 48, 101), (1, 48, 640)]),
        ("rapidocr_cls", [(1, 48, 192), (6, 48, 192), (2, 48, 77)]),
    ],
)
def test_rapidocr(real_model, name, sizes):
    pair = Pair(real_model(name))
    for size in sizes:
        pair.check({"x": inputs.print_like(*size)})


def stream(session, sound, rate):
    """Feeds the sound in chunks, as silero-vad does. Returns each chunk's probability and state."""
    context, chunk = rate // 250, rate * 32 // 1000
    fixed = {"sr": np.array(rate)} if any(argument.name == "sr" for argument in session.get_inputs()) else {}
    state = np.zeros((2, len(sound), 128), np.float32)
    results = []
    for start in range(0, sound.shape[1] - context - chunk, chunk):
        feeds = {"input": sound[:, start : start + context + chunk], "state": state, **fixed}
        probability, state = session.run(None, feeds)
        results.append((probability, state))
    return [np.stack(series) for series in zip(*results, strict=True)]


@pytest.mark.parametrize(
    ("name", "rates"),
    [
        ("silero", [16000, 8000, 16000]),
        ("silero_16k", [16000]),
        ("silero_6_0", [16000, 8000, 16000]),
        ("silero_6_0_16k", [16000]),
        ("silero_6_0_half", [16000]),
    ],
)
def test_silero_carries_its_state(real_model, name, rates):
    pair = Pair(real_model(name))
    for rate in rates:
        for batch in (1, 3):
            sound = inputs.voice(batch, rate, rate)
            expected = stream(pair.theirs, sound, rate)
            assert np.ptp(expected[0]) > 0.1, "the sound must move the detector for the comparison to mean much"
            assert_match(stream(pair.ours, sound, rate), expected, (batch, rate))


def test_silero_on_a_whole_sequence(real_model):
    pair = Pair(real_model("silero_sequence"))
    state = np.random.default_rng(0).normal(0, 0.1, (2, 1, 1, 128)).astype(np.float32)
    for chunks in (1, 5, 40):
        pair.check({"input": inputs.voice(1, chunks * 576, 16000).reshape(chunks, 576), "h": state[0], "c": state[1]})


@pytest.mark.parametrize("name", ["minilm", "magika", "rapidocr_cls", "silero_6_0"])
def test_signature_reads_as_in_onnxruntime(real_model, name):
    pair = Pair(real_model(name))

    def describe(session):
        return (
            [(argument.name, argument.type, argument.shape) for argument in session.get_inputs()],
            [(argument.name, argument.type) for argument in session.get_outputs()],
            session.get_modelmeta().producer_name,
        )

    assert describe(pair.ours) == describe(pair.theirs)


def test_thread_count_does_not_change_the_bits(real_model):
    feeds = inputs.tokens(3, 45, padded=True)
    results = []
    for threads in (1, 2, 5):
        options = turnout.SessionOptions()
        options.intra_op_num_threads = threads
        results.append(turnout.InferenceSession(real_model("minilm"), options).run(None, feeds)[0])
    assert all(np.array_equal(results[0], result) for result in results[1:])
