"""A provider that fails costs no request. Most of these use a plugin that fails as it is told."""

import json
import os
import signal
import time
import warnings
from pathlib import Path

import numpy as np
import pytest

import placement_models as models
import small_models
import turnout
from placement_models import CPU, FEEDS, OPENCL
from plugins import CAUSES, FOLDER, MODEL, SCRIPTED, Script, assert_right, state_of, wait_until

quietly = pytest.mark.filterwarnings("ignore::turnout.FallbackWarning")


@pytest.fixture(autouse=True)
def unexpected_warnings_fail(request):
    with warnings.catch_warnings(action="ignore" if request.node.get_closest_marker("filterwarnings") else "error"):
        yield


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path)


def returns_to_the_plugin(session):
    def has_run_there():
        before = session.health()[SCRIPTED].runs
        assert_right(session)
        return session.health()[SCRIPTED].runs > before

    wait_until(has_run_there)
    assert session.health()[SCRIPTED].state == "healthy"
    assert models.where(session)["swap"] == SCRIPTED


@pytest.mark.parametrize("cause", CAUSES)
@pytest.mark.parametrize("step", ["claim", "compile", "run"])
@pytest.mark.parametrize("isolate", [False, True])
def test_the_same_call_finishes_on_the_next_provider_and_later_ones_return(script, step, cause, isolate):
    script.say(f"{step} {cause}")
    with pytest.warns(turnout.FallbackWarning, match=f"{SCRIPTED}.*{CPU}.*\n.*the script says {cause}") as caught:
        session = script.session({"isolate": isolate})
        assert_right(session)
        assert_right(session)
    assert [(each.filename.endswith(".py"), str(each.message).count("\n")) for each in caught] == [(True, 2)]
    health = session.health()
    assert (list(health[SCRIPTED].failovers), health[SCRIPTED].runs, health[CPU].runs) == ([cause], 0, 2)
    assert f"the script says {cause}" in health[SCRIPTED].last_error
    assert health[CPU].last_error is None
    assert session.get_providers() == [SCRIPTED, CPU]

    script.say("")
    returns_to_the_plugin(session)


@pytest.mark.parametrize("cause", CAUSES)
@pytest.mark.parametrize("way", ["no reserve", "disable_fallback"])
def test_with_nowhere_to_go_the_call_raises_and_the_session_stays_usable(script, cause, way):
    session = script.session(disable_cpu_ep_fallback=way == "no reserve")
    if way == "disable_fallback":
        session.disable_fallback()
    script.say(f"run {cause}")
    with pytest.raises(turnout.ProviderError, match=SCRIPTED) as caught:
        session.run(None, FEEDS)
    assert caught.value.cause == cause
    script.say("")
    assert_right(session)
    assert (session.health()[SCRIPTED].runs, session.health()[SCRIPTED].failovers) == (1, {})


def test_fallback_can_be_off_at_creation_and_turned_on_later(script):
    script.say("compile busy")
    with pytest.raises(turnout.ProviderError, match="Fallback is disabled"):
        turnout.InferenceSession(MODEL, providers=[script.entry()], enable_fallback=False)
    script.say("run busy")
    session = turnout.InferenceSession(MODEL, providers=[script.entry()], enable_fallback=False)
    session.enable_fallback()
    with pytest.warns(turnout.FallbackWarning, match="is busy"):
        assert_right(session)


def test_a_pin_binds_even_when_its_provider_fails(script):
    session = script.session(pins={"op:Softmax": "scripted"})
    script.say("run busy")
    with pytest.raises(turnout.ProviderError, match="No other provider is permitted"):
        session.run(None, FEEDS)


def test_out_of_memory_is_first_met_by_releasing_memory(script):
    session = script.session()
    script.say("run out_of_memory once")
    assert_right(session)
    assert script.steps()[-3:] == ["run", "release_memory", "run"]
    assert session.health()[SCRIPTED].failovers == {}


@quietly
def test_a_busy_provider_is_left_alone_for_longer_and_longer(script):
    session = script.session()
    script.say("run busy")
    began = time.monotonic()
    while script.steps().count("run") < 4:
        assert_right(session)
    assert time.monotonic() - began >= 0.1 + 0.2 + 0.4
    assert session.health()[SCRIPTED].state == "backing_off"
    assert session.health()[CPU].runs > 4
    assert models.where(session)["swap"] == CPU


@pytest.mark.parametrize("isolate", [False, True])
def test_a_bad_input_causes_no_failover(script, isolate):
    session = script.session({"isolate": isolate}, small_models.lookup())
    with pytest.raises(turnout.InvalidArgument, match="out of range"):
        session.run(None, {"ids": np.array([99])})
    health = session.health()[SCRIPTED]
    assert (health.state, health.failovers, health.last_error) == ("healthy", {}, None)


def test_a_result_of_the_wrong_shape_never_reaches_the_caller(script):
    session = script.session()
    script.say("run reshape")
    with pytest.warns(turnout.FallbackWarning, match="without the type, shape or data"):
        assert_right(session)


@quietly
@pytest.mark.parametrize("prepared", [False, True])
def test_a_reserve_survives_an_overwritten_file(script, tmp_path, prepared):
    source, path = models.stack(2, 64), tmp_path / "model.onnx"
    path.write_bytes(source)
    session = script.session(source=path, prepare_reserve=prepared)
    path.write_bytes(b"something else")
    script.say("run busy")
    models.assert_matches_cpu(session, source, {"x": np.ones((1, 64), np.float32)})


@quietly
def test_a_reserve_is_compiled_after_the_file_has_gone(script, tmp_path):
    source, path = models.stack(2, 64), tmp_path / "model.onnx"
    path.write_bytes(source)
    session = script.session(source=path)
    path.unlink()
    script.say("run busy")
    models.assert_matches_cpu(session, source, {"x": np.ones((1, 64), np.float32)})


@quietly
def test_a_provider_with_no_work_that_fails_its_claims_holds_nothing_up(script):
    session = models.with_failover(MODEL, [("cpu", {"isolate": True}), script.entry()], prepare_reserve=True)
    script.say("claim busy")
    for thread in Path("/proc/self/task").iterdir():
        for worker in (thread / "children").read_text().split():
            if "serve" in Path(f"/proc/{worker}/cmdline").read_text() and int(worker) != script.process():
                os.kill(int(worker), signal.SIGKILL)
                wait_until(lambda worker=worker: state_of(worker) == "Z")
    assert_right(session)
    time.sleep(0.15)
    assert_right(session)
    assert session.health()[CPU].runs == 1
    assert session.health()[SCRIPTED].state == "backing_off"
    script.say("")
    wait_until(lambda: assert_right(session) or {entry.state for entry in session.health().values()} == {"healthy"})


@quietly
def test_a_call_that_fails_on_the_reserve_too_is_no_failover(opencl):
    session = models.with_failover(small_models.lookup(), [(opencl, {"gpu_mem_limit": 100_000})])
    with pytest.raises(turnout.InvalidArgument, match="out of range"):
        session.run(None, {"ids": np.full(80_000, 99)})
    assert "gpu_mem_limit" in session.health()[OPENCL].last_error
    assert session.health()[OPENCL].failovers == {}


def test_a_failure_in_a_later_group_repeats_the_whole_run(script):
    session = models.with_failover(MODEL, ["cpu", script.entry()], pins={"/second/*": "scripted"}, log_severity_level=3)
    script.say("run out_of_memory once")
    assert_right(session)
    assert script.steps().count("run") == 2


def test_a_warning_that_is_made_an_error_leaves_the_session_usable(script):
    session = script.session()
    script.say("run busy")
    with pytest.raises(turnout.FallbackWarning):
        session.run(None, FEEDS)
    with warnings.catch_warnings(action="ignore"):
        assert_right(session)


@quietly
def test_counts_outlast_a_new_list_and_an_unusable_provider_says_why(script):
    session = script.session()
    assert_right(session)
    session.set_providers(["CoreMLExecutionProvider", script.entry()])
    health = session.health()
    assert (health[SCRIPTED].runs, health["CoreMLExecutionProvider"].state) == (1, "unusable")
    assert "does not have it" in health["CoreMLExecutionProvider"].last_error


@pytest.mark.parametrize("isolate", [False, True])
def test_a_large_batch_goes_to_the_cpu_and_the_next_small_one_to_the_device(opencl, isolate):
    options = {"gpu_mem_limit": 300_000, "blas": 0, "isolate": isolate}
    session = models.with_failover(MODEL, [(opencl, options)])
    large = {"x": np.tile(FEEDS["x"], (4000, 1))}
    with pytest.warns(turnout.FallbackWarning, match="is out of memory.*\n.*gpu_mem_limit"):
        for _ in range(2):
            models.assert_matches_cpu(session, MODEL, large)
            assert_right(session)
    health = session.health()
    assert (health[OPENCL].runs, health[OPENCL].failovers, health[CPU].runs) == (2, {"out_of_memory": 2}, 2)
    assert health[OPENCL].isolated == isolate


@quietly
def test_a_model_larger_than_the_limit_is_split(opencl):
    source = models.stack(8, 128)
    session = models.with_failover(source, [(opencl, {"gpu_mem_limit": 300_000, "blas": 0})])
    models.assert_matches_cpu(session, source, {"x": np.ones((1, 128), np.float32)})
    health = session.health()
    assert (health[OPENCL].runs, health[OPENCL].failovers, health[CPU].runs) == (1, {}, 1)


def test_the_command_line_says_where_a_run_went(script, cli, tmp_path):
    (tmp_path / "model.onnx").write_bytes(MODEL)
    plugin = ["--plugin", f"scripted={FOLDER / 'libscripted.so'}"]
    providers = f"scripted:script={script.path}"
    script.say("run busy")
    result = cli("run", "model.onnx", *plugin, "--providers", f"{providers},cpu", "--json")
    assert (result.returncode, json.loads(result.stdout)["ran_on"]) == (0, [CPU])
    assert "is busy" in result.stderr
    result = cli("run", "model.onnx", *plugin, "--providers", providers)
    assert (result.returncode, "No other provider" in result.stderr) == (1, True)
    assert SCRIPTED in cli("doctor", *plugin).stdout
