"""InferenceSession and its options."""

import pickle
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx import helper

import small_models as models
import turnout

CPU = "CPUExecutionProvider"
FEATURES = np.array([[1, 2, 3], [0, -1, 0]], np.float32)
SCORES = FEATURES @ models.WEIGHTS


def scores(session):
    return session.run(["scores"], {"features": FEATURES})[0].tolist()


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "modèle 1.onnx"
    path.write_bytes(models.linear())
    return path


@pytest.fixture
def session():
    return turnout.InferenceSession(models.linear())


def test_loads_from_a_path_or_from_bytes(path):
    for source in (path, str(path), path.read_bytes(), bytearray(path.read_bytes())):
        assert scores(turnout.InferenceSession(source)) == SCORES.tolist()
    assert turnout.InferenceSession(path)._model_path == str(path)
    assert turnout.InferenceSession(path.read_bytes())._model_path is None


def test_survives_its_file_being_overwritten_and_deleted(tmp_path):
    model, weights = models.wide_layer()
    path = tmp_path / "model.onnx"
    path.write_bytes(model)
    session = turnout.InferenceSession(path)
    path.write_bytes(b"")
    path.unlink()
    np.testing.assert_array_equal(session.run(None, {"x": np.eye(512, dtype=np.float32)})[0], weights)


def test_outputs_come_in_the_order_asked_for(session):
    feeds = {"features": FEATURES}
    for everything in (None, []):
        np.testing.assert_array_equal(session.run(everything, feeds), [SCORES, -SCORES])
    outputs = session.run(output_names=("negated", "scores", "negated"), input_feed=feeds, run_options=None)
    np.testing.assert_array_equal(outputs, [-SCORES, SCORES, -SCORES])
    assert not np.shares_memory(outputs[0], outputs[2])


def test_describes_inputs_and_outputs_as_declared():
    inputs = [models.tensor("a", ["past + 1", 3, None, -1]), models.tensor("b", [], np.float64), models.tensor("c")]
    model = models.make([helper.make_node("Relu", ["a"], ["y"])], inputs, [models.tensor("y", ["p", 3, "q", None])])
    session = turnout.InferenceSession(model)
    assert [(argument.name, argument.type, argument.shape) for argument in session.get_inputs()] == [
        ("a", "tensor(float)", ["past + 1", 3, None, None]),
        ("b", "tensor(double)", []),
        ("c", "tensor(float)", []),
    ]
    (output,) = session.get_outputs()
    del session
    assert repr(output) == "NodeArg(name='y', type='tensor(float)', shape=['p', 3, 'q', None])"


def test_metadata():
    model = onnx.load_from_string(models.linear())
    model.producer_name, model.domain, model.doc_string, model.model_version = "maker", "org.example", "about", 7
    model.graph.doc_string = "about the graph"
    helper.set_model_props(model, {"labels": "猫\ndog"})
    meta = turnout.InferenceSession(model.SerializeToString()).get_modelmeta()
    assert (meta.producer_name, meta.domain, meta.description, meta.version) == ("maker", "org.example", "about", 7)
    assert (meta.graph_name, meta.graph_description) == ("small", "about the graph")
    assert meta.custom_metadata_map == {"labels": "猫\ndog"}


def test_an_initializer_that_is_an_input_may_be_replaced():
    inputs = [models.tensor("a", [1]), models.tensor("b", [1])]
    node = helper.make_node("Add", ["a", "b"], ["sum"])
    session = turnout.InferenceSession(models.make([node], inputs, [models.tensor("sum")], {"b": np.float32([10])}))
    assert [argument.name for argument in session.get_inputs()] == ["a"]
    assert [argument.name for argument in session.get_overridable_initializers()] == ["b"]
    assert session.run(None, {"a": [1], "b": [2]})[0] == 3
    assert session.run(None, {"a": [1]})[0] == 11


def test_a_subclass_can_add_state_and_wrap_run():
    class Counting(turnout.InferenceSession):
        def __init__(self, model):
            self.runs = 0
            super().__init__(model, providers=[CPU])

        def run(self, *arguments):
            self.runs += 1
            return super().run(*arguments)

    session = Counting(models.linear())
    assert scores(session) == SCORES.tolist()
    assert (session.runs, session._providers, session._provider_options) == (1, [CPU], {CPU: {}})


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"providers": []},
        {"providers": ["cPu"]},
        {"providers": (CPU, CPU)},
        {"providers": [(CPU, {})]},
        {"providers": [CPU], "provider_options": [{}]},
    ],
)
def test_ways_to_list_providers(session, arguments):
    assert turnout.InferenceSession(models.linear(), **arguments).get_provider_options() == {CPU: {}}
    session.set_providers(**arguments)
    assert session.get_providers() == [CPU]
    assert scores(session) == SCORES.tolist()


@pytest.mark.parametrize(
    "arguments",
    [
        {"providers": CPU},
        {"providers": [3]},
        {"providers": ["Abacus"]},
        {"providers": [(CPU, "fast")]},
        {"providers": [CPU], "provider_options": [{}, {}]},
        {"providers": [(CPU, {})], "provider_options": [{}]},
    ],
)
def test_a_bad_provider_list_changes_nothing(session, arguments):
    with pytest.raises(turnout.InvalidArgument, match=r"(?i)provider"):
        session.set_providers(**arguments)
    assert session.get_providers() == [CPU]
    assert scores(session) == SCORES.tolist()


def test_cpu_follows_an_unusable_provider_unless_that_is_disabled():
    absent = ["QNNExecutionProvider"]
    with pytest.warns(turnout.FallbackWarning, match="for the fix, or take cpu off the list"):
        assert turnout.InferenceSession(models.linear(), providers=absent).get_providers() == [CPU]

    by_attribute, by_entry = turnout.SessionOptions(), turnout.SessionOptions()
    by_attribute.disable_cpu_ep_fallback = True
    by_entry.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    for options in (by_attribute, by_entry):
        with pytest.raises(turnout.Error, match="QNN"):
            turnout.InferenceSession(models.linear(), options, absent)


@pytest.mark.parametrize("level", turnout.GraphOptimizationLevel)
def test_options_as_programs_set_them(level):
    options = turnout.SessionOptions()
    assert (options.intra_op_num_threads, options.inter_op_num_threads) == (0, 0)
    options.graph_optimization_level = level
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.execution_mode = turnout.ExecutionMode.ORT_PARALLEL
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = turnout.InferenceSession(models.linear(), sess_options=options)
    assert scores(session) == SCORES.tolist()
    assert session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning") == "0"


def test_a_misspelt_option_is_an_error():
    with pytest.raises(AttributeError, match="intra_op_threads"):
        turnout.SessionOptions().intra_op_threads = 1


@pytest.mark.parametrize(("name", "value"), [("intra_op_num_threads", -2), ("log_severity_level", 5)])
def test_an_option_out_of_range_is_an_error(name, value):
    options = turnout.SessionOptions()
    setattr(options, name, value)
    with pytest.raises(turnout.InvalidArgument, match=str(value)):
        turnout.InferenceSession(models.linear(), options)


def test_log_severity_silences_warnings():
    def messages(options=None):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            turnout.InferenceSession(models.linear(), options, ["QNNExecutionProvider"])
        return "".join(str(warning.message) for warning in caught)

    verbose = turnout.SessionOptions()
    verbose.log_severity_level = 2
    assert "QNN" in messages()
    turnout.set_default_logger_severity(3)
    try:
        assert messages() == ""
        assert "QNN" in messages(verbose)
    finally:
        turnout.set_default_logger_severity(2)


def test_a_free_dimension_override_fixes_the_size():
    options = turnout.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 2)
    session = turnout.InferenceSession(models.linear(), options)
    assert session.get_inputs()[0].shape == [2, 3]
    assert scores(session) == SCORES.tolist()
    with pytest.raises(turnout.InvalidArgument, match="features"):
        session.run(None, {"features": FEATURES[:1]})


def test_terminate_stays_set_until_cleared(session):
    options = turnout.RunOptions()
    options.terminate = True
    for _ in range(2):
        with pytest.raises(turnout.Fail):
            session.run(None, {"features": FEATURES}, options)
    options.terminate = False
    np.testing.assert_array_equal(session.run(None, {"features": FEATURES}, options)[0], SCORES)


def test_module_level_queries():
    assert re.fullmatch(r"\d+\.\d+\.\d+", turnout.__version__)
    turnout.get_available_providers().clear()
    assert turnout.get_available_providers()[-1] == CPU
    assert (turnout.get_device() == "CPU") == (turnout.get_available_providers() == [CPU])


def test_errors_can_cross_processes():
    with pytest.raises(turnout.InvalidArgument) as raised:
        turnout.InferenceSession(models.lookup()).run(None, {"ids": [3]})
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy), copy.node) == (turnout.InvalidArgument, str(raised.value), raised.value.node)
