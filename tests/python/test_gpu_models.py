"""Real models give the CPU's answers on each accelerator. One session serves all sizes, so rebinding is tested too."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16

import turnout
from test_models import assert_match, exported, stream
from tools.models import inputs

CPU = "CPUExecutionProvider"

# PoCL's compiles are most of these tests' time, and the C++ tests have left many of them in the build folder.
os.environ.setdefault("POCL_CACHE_DIR", str(Path(turnout.__file__).parents[2] / "pocl-cache"))

# To hand a binary over, PoCL compiles each kernel a second time.
NO_CACHE = {"cache_dir": ""}


def on_device_alone(accelerator, model, **options):
    """A session that may not use the CPU, and that copies nothing but its inputs and outputs."""
    strict = turnout.SessionOptions()
    strict.disable_cpu_ep_fallback = True
    session = turnout.InferenceSession(
        model, strict, providers=[(accelerator, NO_CACHE | options)], enable_fallback=False
    )
    placement = session.placement()
    assert {node.provider for node in placement.nodes if node.role == "compute"} == {accelerator}
    expected = [(argument.name, CPU, accelerator) for argument in session.get_inputs()]
    expected += [(argument.name, accelerator, CPU) for argument in session.get_outputs()]
    assert sorted((copy.value, copy.source, copy.target) for copy in placement.copies) == sorted(expected)
    return session


def with_fallback(accelerator, model):
    """The CPU has the nodes that the accelerator declines, but may not stand in for it when it fails."""
    quiet = turnout.SessionOptions()
    quiet.log_severity_level = 3
    session = turnout.InferenceSession(
        model, quiet, providers=[(accelerator, NO_CACHE | {"blas": 0}), "cpu"], enable_fallback=False
    )
    heavy = [node for node in session.placement().nodes if node.op_type == "Conv" and node.role == "compute"]
    assert {node.provider for node in heavy} == {accelerator}
    return session


def on_cpu(model):
    return turnout.InferenceSession(model, providers=["cpu"])


def assert_first_provider_ran(session, runs):
    health = next(iter(session.health().values()))
    assert (health.runs, health.last_error) == (runs, None)


def check(session, model, all_feeds):
    reference = on_cpu(model)
    for feeds in all_feeds:
        label = {name: array.shape for name, array in feeds.items()}
        assert_match(session.run(None, feeds), reference.run(None, feeds), label)
    assert_first_provider_ran(session, len(all_feeds))


@pytest.mark.parametrize("blas", [0, 1])
@pytest.mark.parametrize("name", ["minilm", *exported("bert_base", "bert_base_legacy")])
def test_text_encoder(accelerator, real_model, name, blas):
    model = real_model(name)
    feeds = [inputs.tokens(1, 1), inputs.tokens(2, 70, padded=True), inputs.tokens(1, 16), inputs.tokens(1, 1)]
    check(on_device_alone(accelerator, model, blas=blas), model, feeds)


@pytest.mark.parametrize(
    "name", ["resnet18_unfolded", *exported("resnet18", "resnet18_legacy", "resnet50", "mobilenetv2")]
)
def test_image_classifier(accelerator, real_model, name):
    model = real_model(name)
    check(on_device_alone(accelerator, model), model, [{"image": inputs.images(batch)} for batch in (1, 2)])


def test_a_model_stored_as_halves(accelerator, real_model):
    halves = convert_float_to_float16(onnx.load(real_model("minilm")), max_finite_val=65504.0, op_block_list=[])
    feeds = inputs.tokens(2, 20, padded=True)
    (actual,) = on_device_alone(accelerator, halves.SerializeToString()).run(None, feeds)
    (exact,) = on_cpu(real_model("minilm")).run(None, feeds)
    (on_the_cpu,) = on_cpu(halves.SerializeToString()).run(None, feeds)
    assert actual.dtype == np.float16
    # Both round what they store to 11 bits, at different places, so each is measured against the float model.
    errors = [inputs.relative_error(result.astype(np.float32), exact) for result in (actual, on_the_cpu)]
    assert errors[0] <= min(2 * errors[1], 0.01)


def test_magika(accelerator, real_model):
    model = real_model("magika")
    rows = [np.resize(np.fromfile(__file__, np.uint8), 2048), np.random.default_rng(0).integers(0, 257, 2048)]
    check(
        with_fallback(accelerator, model),
        model,
        [{"bytes": np.stack(rows[:count]).astype(np.int32)} for count in (1, 2)],
    )


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("rapidocr_det", [(1, 64, 64), (2, 96, 160)]),
        ("rapidocr_rec", [(1, 48, 160), (2, 48, 101)]),
        ("rapidocr_cls", [(1, 48, 192), (2, 48, 77)]),
    ],
)
def test_rapidocr(accelerator, real_model, name, sizes):
    model = real_model(name)
    check(with_fallback(accelerator, model), model, [{"x": inputs.print_like(*size)} for size in sizes])


@pytest.mark.parametrize(
    ("name", "rates"),
    [
        ("silero", [16000, 8000]),
        ("silero_16k", [16000]),
        ("silero_6_0", [16000, 8000]),
        ("silero_6_0_16k", [16000]),
        ("silero_6_0_half", [16000]),
    ],
)
def test_silero_carries_its_state(accelerator, real_model, name, rates):
    session, reference = with_fallback(accelerator, real_model(name)), on_cpu(real_model(name))
    for rate in rates:
        sound = inputs.voice(3, rate, rate)
        assert_match(stream(session, sound, rate), stream(reference, sound, rate), rate)
    assert_first_provider_ran(session, reference.health()[CPU].runs)


def test_silero_on_a_whole_sequence(accelerator, real_model):
    model = real_model("silero_sequence")
    h, c = np.random.default_rng(0).normal(0, 0.1, (2, 1, 1, 128)).astype(np.float32)
    feeds = [{"input": inputs.voice(1, count * 576, 16000).reshape(count, 576), "h": h, "c": c} for count in (1, 9)]
    check(with_fallback(accelerator, model), model, feeds)
