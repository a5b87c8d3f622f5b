"""Priority, permission, pins, warnings and the report, with a real second device."""

import json
import threading
import warnings

import numpy as np
import pytest

import placement_models as models
import turnout
from placement_models import CPU, FEEDS, OPENCL, assert_matches_cpu, session, where

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def gpu(opencl):
    return (opencl, {"blas": 0})


def only_warning(make):
    with pytest.warns(turnout.FallbackWarning) as caught:
        result = make()
    (warning,) = caught
    assert len(str(warning.message).splitlines()) <= 3
    return result, str(warning.message)


def test_all_as_asked_is_silent_and_has_a_row_for_each_node(gpu, capfd):
    placed = session(models.layers(), [gpu], disable_cpu_ep_fallback=True)
    assert placed.get_providers() == [OPENCL]
    assert where(placed) == {
        "/first/MatMul": OPENCL,
        "/first/Softmax": OPENCL,
        "/second/MatMul": OPENCL,
        "same": "folded",
        "rows": "shape",
        "rest": "folded",
        "target": "shape",
        "swap": OPENCL,
    }
    copies = [(copy.value, copy.source, copy.target, copy.bytes) for copy in placed.placement().copies]
    assert copies == [("x", CPU, OPENCL, 64), ("swap.out", OPENCL, CPU, 64)]
    assert_matches_cpu(placed, models.layers())
    assert capfd.readouterr() == ("", "")


def test_what_the_first_provider_lacks_falls_back_with_one_warning(gpu):
    placed, message = only_warning(lambda: session(models.sorting(2), [gpu]))
    assert placed.get_providers() == [OPENCL, CPU]
    assert "TopK (2)" in message
    assert "2% of the estimated work" in message
    rows = {row.name: row for row in placed.placement().nodes}
    assert (rows["dense1"].provider, rows["dense1"].declined) == (OPENCL, {})
    assert rows["sort1"].provider == CPU
    assert "TopK" in rows["sort1"].declined[OPENCL]
    assert len(placed.placement().copies) == 6
    assert "TopK (2) on CPUExecutionProvider" in str(placed.placement())
    assert_matches_cpu(placed, models.sorting(2))


def test_a_refusal_explains_itself(gpu):
    with pytest.raises(turnout.PlacementError) as caught:
        session(models.sorting(12), [gpu], disable_cpu_ep_fallback=True)
    message = str(caught.value)
    assert "12 nodes: TopK (12)" in message
    assert "'sort9'" in message
    assert "'sort10'" not in message
    assert f"{OPENCL}: " in message
    assert "add cpu" in message


def test_cpu_in_front_is_named(gpu):
    placed, message = only_warning(lambda: session(models.layers(), ["cpu", gpu]))
    assert f"{OPENCL} is listed, but gets no work" in message
    assert OPENCL not in where(placed).values()
    assert placed.get_providers() == [CPU, OPENCL]
    assert where(session(models.layers(), ["cpu", gpu], pins={"op:MatMul": "opencl"}))["/second/MatMul"] == OPENCL


def test_an_unusable_provider_is_named_once(capfd):
    placed, message = only_warning(lambda: session(models.layers(), ["QNNExecutionProvider"]))
    assert message.startswith(f"QNNExecutionProvider was requested but cannot be used, so this model runs on {CPU}")
    assert list(placed.placement().nodes[0].declined) == ["QNNExecutionProvider"]
    placed.run(None, FEEDS)
    placed.set_providers(["QNNExecutionProvider"])
    session(models.layers(), ["QNNExecutionProvider"], log_severity_level=3)
    assert capfd.readouterr() == ("", "")


def test_the_warning_points_at_the_callers_line():
    with pytest.warns(turnout.FallbackWarning) as caught:
        turnout.InferenceSession(models.layers(), providers=["CoreMLExecutionProvider"])
    assert caught[0].filename == __file__


def test_the_first_matching_pin_wins(gpu):
    pins = {"op:Softmax": "opencl", "/first/*": "CPUExecutionProvider", "rows": "opencl"}
    placed = session(models.layers(), [gpu, "cpu"], pins=pins)
    assert [where(placed)[name] for name in ("/first/MatMul", "/first/Softmax", "rows")] == [CPU, OPENCL, "shape"]
    assert placed.placement().nodes[0].reason == "pinned by '/first/*'"
    assert_matches_cpu(placed, models.layers())


@pytest.mark.parametrize(
    ("pins", "phrase"),
    [
        ({"op:Topk": "cpu"}, "matches no node. The nearest operator is 'TopK'"),
        ({"dense7": "cpu"}, "matches no node. The nearest name is 'dense0'"),
        ({"op:TopK": "opencl"}, "cannot be met for 1 node: TopK"),
        ({"op:TopK": "cuda"}, "not listed"),
        ({"op:MatMul": "opencl:1"}, "not listed"),
    ],
)
def test_a_pin_binds(gpu, pins, phrase):
    with pytest.raises(turnout.PlacementError, match=phrase):
        session(models.sorting(), [gpu, "cpu"], pins=pins)


def test_a_model_that_does_not_fit_keeps_one_piece_on_the_device(opencl):
    source, size = models.stack(8, 512), 4 * 512 * 512
    placed, message = only_warning(lambda: session(source, [(opencl, {"blas": 0, "gpu_mem_limit": 3.5 * size})]))
    assert list(where(placed).values()) == [OPENCL] * 3 + [CPU] * 5
    assert "does not fit in the 3.7 MB" in message
    assert_matches_cpu(placed, source, {"x": np.ones((1, 512), np.float32)})


def test_a_loop_keeps_its_state_on_the_device(gpu):
    placed = session(models.looping(), [gpu], disable_cpu_ep_fallback=True)
    assert where(placed) == {"repeat": OPENCL, "step": OPENCL}
    assert [copy.value for copy in placed.placement().copies] == ["x", "repeat.out"]
    assert [row["parent"] for row in json.loads(placed.placement().to_json())["nodes"]] == [-1, 0]
    assert_matches_cpu(placed, models.looping())


@pytest.mark.parametrize("from_bytes", [False, True])
def test_switching_needs_no_file(gpu, tmp_path, from_bytes):
    source, feeds, path = models.stack(2, 64), {"x": np.ones((1, 64), np.float32)}, tmp_path / "model.onnx"
    path.write_bytes(source)
    placed = session(bytearray(source) if from_bytes else path, ["cpu"])
    path.unlink()
    placed.set_providers([gpu])
    assert set(where(placed).values()) == {OPENCL}
    assert_matches_cpu(placed, source, feeds)


def test_a_failed_switch_changes_nothing(gpu, tmp_path):
    path, feeds = tmp_path / "model.onnx", {"x": np.ones((1, 64), np.float32)}
    path.write_bytes(models.stack(2, 64))
    placed = session(path, ["cpu"], disable_cpu_ep_fallback=True)
    with pytest.raises(turnout.PlacementError):
        placed.set_providers(["QNNExecutionProvider"])
    with pytest.raises(turnout.FallbackWarning):
        placed.set_providers(["cpu", gpu])
    path.write_bytes(b"exported over")
    with pytest.raises(turnout.Fail, match="has changed"):
        placed.set_providers([gpu])
    assert placed.get_providers() == [CPU]
    assert_matches_cpu(placed, models.stack(2, 64), feeds)


def test_switching_while_other_threads_run(gpu):
    placed, stop, errors, runs = session(models.layers(), ["cpu"]), threading.Event(), [], []
    (expected,) = placed.run(None, FEEDS)

    def serve():
        try:
            while not stop.is_set():
                np.testing.assert_allclose(placed.run(None, FEEDS)[0], expected, atol=1e-6)
                runs.append(1)
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=serve) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        for turn in range(30):
            placed.set_providers([gpu] if turn % 2 else ["cpu"])
            placed.run(None, FEEDS)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert errors == []
    assert runs


def test_misspelt_settings_get_the_nearest_name(opencl, capfd):
    options = turnout.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_fallback", "1")
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 1
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        turnout.InferenceSession(models.layers(), options, [(opencl, {"gpu_mem_limt": 1, "blas": 0})])
    assert [str(warning.message).split("Did you mean ")[1] for warning in caught] == [
        "'session.disable_cpu_ep_fallback'?",
        "'gpu_mem_limit'?",
    ]
    assert {warning.category for warning in caught} == {UserWarning}
    assert "'session.intra_op.allow_spinning' has no effect" in capfd.readouterr().err


@pytest.mark.parametrize("options", [{"device_id": "first"}, {"device_id": -1}, {"gpu_mem_limit": "2 GB"}])
def test_a_wrong_option_value_is_an_error(options):
    with pytest.raises(turnout.InvalidArgument, match=next(iter(options))):
        session(models.layers(), [("opencl", options)])


def test_a_missing_device_is_an_unusable_provider(opencl):
    _, message = only_warning(lambda: session(models.layers(), [(opencl, {"device_id": 99})]))
    assert "device_id is 99" in message
