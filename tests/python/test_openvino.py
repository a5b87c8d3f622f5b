"""OpenVINO for real, on its CPU device; and with it the mechanism that all graph compilers share."""

import os
import random
import warnings

import numpy as np
import pytest

import placement_models as models
import test_backend as backend
import turnout
from node_models import assert_same, f32, floats, i64, model, node, value
from placement_models import CPU, assert_matches_cpu, session, where
from test_gpu_models import check
from test_models import exported
from tools.models import inputs
from vendor_scripts import run_with, status_of

OPENVINO = "OpenVINOExecutionProvider"
ON_CPU = ("openvino", {"device_type": "CPU"})

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("openvino")]


def alone(source, **options):
    return session(source, [("openvino", ON_CPU[1] | options)], disable_cpu_ep_fallback=True)


def serialized(*arguments, **settings):
    return model(*arguments, **settings).SerializeToString()


@pytest.mark.parametrize("name", ["minilm", *exported("bert_base", "bert_base_legacy")])
def test_a_text_encoder_runs_whole(real_model, name):
    check(alone(real_model(name)), real_model(name), [inputs.tokens(1, 16), inputs.tokens(2, 70, padded=True)])


@pytest.mark.parametrize(
    "name", ["resnet18_unfolded", *exported("resnet18", "resnet18_legacy", "resnet50", "mobilenetv2")]
)
def test_an_image_classifier_runs_whole(real_model, name):
    check(alone(real_model(name)), real_model(name), [{"image": inputs.images(1)}])


# Only the run shows that the pads are negative, or that a Min gets a NaN, and that is a failover.
FAILS_OVER = ("test_negative_pad_reflect", "test_logcumsumexp_special_values_expanded")
NAMES = [name for name in backend.SUPPORTED if backend.CASES[name].kind != "real" and name not in FAILS_OVER]
QUICK = set(random.Random(0).sample(NAMES, 150))


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.exported) for name in NAMES]
)
def test_backend_case(name):
    """What it claims it must compile and get right: a failover is an error here."""
    with warnings.catch_warnings(action="ignore", category=turnout.FallbackWarning):
        backend.check(backend.CASES[name], "ORT_ENABLE_ALL", providers=[ON_CPU, "cpu"])


def test_a_model_is_split_round_an_operator_that_it_lacks():
    nodes = [
        models.node("MatMul", ["x", "w0"], "before"),
        models.node("Reshape", ["before.out", "squares"], "fold"),
        models.node("Det", ["fold.out"], "lacking"),
        models.node("MatMul", ["lacking.out", "w1"], "after"),
    ]
    constants = {"w0": floats(16, 16), "w1": floats(4, 5), "squares": i64([-1, 4, 2, 2])}
    source = serialized(nodes, [value("x", shape=["rows", 16])], ["after.out"], constants)
    with pytest.warns(turnout.FallbackWarning, match="Det"):
        placed = session(source, [ON_CPU, "cpu"])
    assert where(placed) == {"before": OPENVINO, "fold": OPENVINO, "lacking": CPU, "after": OPENVINO}
    assert placed.placement().nodes[2].declined == {OPENVINO: "it does not take Det"}
    assert_matches_cpu(placed, source)


@pytest.mark.parametrize(
    ("form", "shape", "constants"),
    [
        (
            node(
                "AveragePool",
                "x",
                "y",
                kernel_shape=[3, 3],
                strides=[2, 2],
                pads=[1] * 4,
                ceil_mode=1,
                count_include_pad=1,
            ),
            [1, 2, 6, 6],
            {},
        ),
        (node("LRN", "x", "y", size=4, alpha=1.0), [1, 6, 3, 3], {}),
        (
            node("RNN", "x w r", "y", hidden_size=3, direction="bidirectional", activations=["Tanh", "Relu"]),
            [4, 1, 2],
            {"w": floats(2, 3, 2), "r": floats(2, 3, 3)},
        ),
    ],
)
def test_a_form_that_it_gets_wrong_is_declined(form, shape, constants):
    source = serialized([form], [value("x", shape=shape)], ["y"], constants)
    with pytest.warns(turnout.FallbackWarning, match=form.op_type):
        assert_matches_cpu(session(source, [ON_CPU, "cpu"]), source, {"x": floats(*shape)})


def test_a_node_that_it_optimises_away_still_gives_its_result():
    placed = alone(serialized([node("Max", "x", "y")], [value("x", shape=[3])], ["y"]))
    for x in (f32([1, 2, 3]), f32([4, 5, 6])):
        assert_same(placed.run(None, {"x": x})[0], x)


def test_a_loops_body_runs_on_it():
    assert_matches_cpu(alone(models.looping()), models.looping())


def test_a_shape_that_is_given_is_compiled_in():
    nodes = [node("Neg", "x", "a"), node("Reshape", "a to", "b"), node("Softmax", "b", "y")]
    source = serialized(nodes, [value("x", shape=[12]), value("to", np.int64, [2])], ["y"])
    placed = alone(source)
    for shape in ([3, 4], [2, 6], [3, 4]):
        assert_matches_cpu(placed, source, {"x": floats(12), "to": i64(shape)})
    with pytest.raises(turnout.InvalidArgument):
        placed.run(None, {"x": floats(12), "to": i64([5, 5])})
    assert placed.health()[OPENVINO].last_error is None


def test_an_index_that_it_computes_is_checked():
    nodes = [node("ArgMax", "x", "best", keepdims=0), node("Gather", "table best", "y")]
    placed = alone(serialized(nodes, [value("x", shape=[4])], ["y"], {"table": floats(3, 2)}))
    with pytest.raises(turnout.InvalidArgument, match="index 3 is out of range"):
        placed.run(None, {"x": f32([0, 0, 0, 1])})
    assert_same(placed.run(None, {"x": f32([0, 0, 1, 0])})[0], floats(3, 2)[2])


def test_an_empty_past_is_left_out():
    nodes = [node("Concat", "past x", "both", axis=0), node("Tanh", "both", "y")]
    source = serialized(nodes, [value("past", shape=["length", 2]), value("x", shape=[1, 2])], ["y"])
    assert_matches_cpu(alone(source), source, {"past": floats(0, 2), "x": floats(1, 2)})


def test_an_integer_that_it_would_change_moves_on():
    source = serialized([node("Transpose", "x", "y")], [value("x", np.int64, [2, 2])], ["y"])
    large = i64([[1, 2**40], [3, 4]])
    with pytest.warns(turnout.FallbackWarning, match="keeps integers exact only"):
        assert_same(models.with_failover(source, [ON_CPU, "cpu"]).run(None, {"x": large})[0], large.T)


def test_what_it_cannot_compile_moves_on_with_its_message():
    source = serialized([node("Conv", "x w", "y")], [value("x", shape=[1] * 6)], ["y"], {"w": floats(*[1] * 6)})
    with pytest.warns(turnout.FallbackWarning, match="OpenVINO status"):
        placed = models.with_failover(source, [ON_CPU, "cpu"])
    assert_matches_cpu(placed, source, {"x": floats(*[1] * 6)})
    with pytest.raises(turnout.ProviderError, match="(?i)conv") as failure:
        alone(source)
    assert failure.value.cause == "compile"


def test_it_is_offered_only_with_a_gpu():
    has_gpu = any(device.kind == "gpu" for device in status_of(OPENVINO).devices)
    assert (OPENVINO in turnout.get_available_providers()) == has_gpu


def test_options():
    assert "bf16" not in str(alone(models.layers()).placement())
    assert "bf16 arithmetic" in str(alone(models.layers(), precision="BF16").placement())
    with pytest.warns(turnout.FallbackWarning, match="device_type is GPU.9, but it has only"):
        session(models.layers(), [("openvino", {"device_type": "GPU.9"}), "cpu"])
    for name, wrong in (("device_type", "TPU"), ("precision", "FP8"), ("cached_shapes", 0), ("num_of_threads", "x")):
        with pytest.raises(turnout.InvalidArgument, match=name):
            alone(models.layers(), **{name: wrong})


def test_the_disk_cache_is_read_and_mended(tmp_path):
    def run():
        assert_matches_cpu(alone(models.layers(), cache_dir=str(tmp_path)), models.layers())
        (entry,) = tmp_path.iterdir()
        return entry, entry.stat().st_ino

    entry, written = run()
    assert run() == (entry, written)
    entry.write_bytes(entry.read_bytes()[:-9])
    assert run() != (entry, written)


def forks():
    placed = alone(models.layers())
    assert_matches_cpu(placed, models.layers())
    if os.fork() == 0:
        assert_matches_cpu(placed, models.layers())
        assert placed.health()[OPENVINO].isolated
        del placed
        os._exit(0)
    assert os.wait()[1] == 0


def test_a_forked_child_reaches_it_through_a_worker():
    run_with("cuda", forks)
