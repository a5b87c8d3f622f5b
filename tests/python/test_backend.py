"""ONNX's own conformance cases, with its own tolerances."""

import random
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner
from onnx.reference import ReferenceEvaluator

import turnout
from node_models import LEVELS, run_peer, session

with warnings.catch_warnings():
    # The generators overflow and divide by zero on purpose.
    warnings.simplefilter("ignore")
    CASES = {case.name: case for kind in ("node", "simple", "real") for case in load_model_tests(kind=kind)}

LISTED = Path(__file__).with_name("backend_unsupported.txt").read_text().splitlines()
UNSUPPORTED = {line for line in LISTED if line and not line.startswith("#")}
# Their stored results are what NumPy's random generator drew.
DRAWN = {name for name in CASES if re.match("test_bernoulli|test_training_dropout(?!_zero_ratio)", name)}


def run_reference(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


def run_reference_on_doubles(model, feeds):
    wide = {name: array.astype(np.float64) if array.dtype.kind == "f" else array for name, array in feeds.items()}
    return [result.astype(next(iter(feeds.values())).dtype) for result in run_reference(model, wide)]


# Cases whose stored result Turnout does not aim for, with the judge that takes its place.
DISPUTED = {
    # It counts what hangs over the padding, which ONNX's other cases and onnxruntime do not.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": run_peer,
    # They store the noise of a transform in floats, 2e-7, where the result is 0.
    "test_dft_inverse": run_reference_on_doubles,
    "test_dft_inverse_opset19": run_reference_on_doubles,
    # They carry NumPy's own float16 roundings, and lie two units in the last place from the reference implementations'.
    "test_attention_4d_causal_fp16": run_peer,
    "test_attention_4d_causal_fp16_expanded": run_peer,
    # Before opset 29 the expanded graph rounds 1 + x to 1, so it cannot give the stored log(1 + x).
    **{name: run_reference for name in CASES if re.search("small_log_probability.*_expanded(_ver18)?$", name)},
}


def to_python(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [to_python(item) for item in value]
    return None if value is None else np.asarray(value)


def read_values(folder, prefix, declarations):
    values = []
    for index, declared in enumerate(declarations):
        content = (folder / f"{prefix}_{index}.pb").read_bytes()
        if declared.type.HasField("sequence_type"):
            values.append(numpy_helper.to_list(onnx.SequenceProto.FromString(content)))
        else:
            values.append(onnx.TensorProto.FromString(content))
    return values


def fed_inputs(model):
    constants = {initializer.name for initializer in model.graph.initializer}
    return [declared for declared in model.graph.input if declared.name not in constants]


def load(case):
    """The model, and its pairs of inputs and expected outputs."""
    if case.model is not None:
        return case.model, case.data_sets
    if case.kind == "real":
        path = Path(onnx.__file__).parents[1] / case.url
        model = onnx.load(path)
        inputs = [Runner.generate_dummy_data(declared) for declared in fed_inputs(model)]
        return model, [(inputs, read_values(path.parent, f"{path.stem}_output", model.graph.output))]
    model = onnx.load(Path(case.model_dir) / "model.onnx")
    return model, [
        (read_values(folder, "input", fed_inputs(model)), read_values(folder, "output", model.graph.output))
        for folder in Path(case.model_dir).glob("test_data_set_*")
    ]


def assert_similar(actual, expected, case):
    if isinstance(expected, list):
        assert isinstance(actual, list)
        for item, wanted in zip(actual, expected, strict=True):
            assert_similar(item, wanted, case)
    elif expected is None:
        assert actual is None
    else:
        Runner.assert_similar_outputs([expected], [actual], case.rtol, case.atol)


def check(case, level, judge=None, providers=("cpu",)):
    model, data_sets = load(case)
    assert data_sets
    loaded = session(model, level, list(providers))
    for inputs, outputs in data_sets:
        feeds = {declared.name: to_python(value) for declared, value in zip(fed_inputs(model), inputs, strict=True)}
        assert_similar(loaded.run(None, feeds), judge(model, feeds) if judge else to_python(list(outputs)), case)


SUPPORTED = sorted(CASES.keys() - UNSUPPORTED - DISPUTED.keys() - DRAWN)
# An OpenCL driver for the CPU takes long to compile, so `make test` has a part of the cases and `make test-models` all.
QUICK = set(random.Random(0).sample([name for name in SUPPORTED if CASES[name].kind != "real"], 30))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", SUPPORTED)
def test_supported(name, level):
    check(CASES[name], level)


@pytest.mark.filterwarnings("ignore::turnout.FallbackWarning")
@pytest.mark.parametrize(
    "name",
    [
        name if name in QUICK else pytest.param(name, marks=pytest.mark.exported)
        for name in sorted([*SUPPORTED, *DISPUTED])
    ],
)
def test_with_opencl(name, opencl):
    for level in LEVELS:
        check(CASES[name], level, DISPUTED.get(name), [opencl, "cpu"])


@pytest.mark.parametrize("name", sorted(DRAWN))
def test_drawn_at_random(name):
    """test_operators_rare.py checks the distributions."""
    model, [(inputs, outputs)] = load(CASES[name])
    feeds = {declared.name: to_python(value) for declared, value in zip(fed_inputs(model), inputs, strict=True)}
    results = session(model).run(None, feeds)
    assert [(each.dtype, each.shape) for each in results] == [
        (each.dtype, each.shape) for each in to_python(list(outputs))
    ]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", sorted(DISPUTED))
def test_disputed(name, level):
    # Fused, these are LogSoftmax again, which does give the stored result.
    is_mended = "small_log_probability" in name and level == "ORT_ENABLE_ALL"
    check(CASES[name], level, None if is_mended else DISPUTED[name])
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        check(CASES[name], "ORT_DISABLE_ALL", providers=[("cpu", {"plain": 1})])


@pytest.mark.parametrize("name", sorted(UNSUPPORTED))
def test_listed_as_unsupported(name):
    """Neither a wrong answer nor a right one: a case that has come to pass must leave the list."""
    for level in LEVELS:
        with pytest.raises(turnout.NotImplemented):
            check(CASES[name], level)
