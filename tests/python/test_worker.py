"""Providers in a process of their own."""

import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import placement_models as models
import small_models
import turnout
from node_models import model, node, value
from placement_models import CPU, FEEDS
from plugins import MODEL, SCRIPTED, Script, assert_right, state_of, wait_until
from tools.models import inputs
from vendor_scripts import run_with

pytestmark = pytest.mark.filterwarnings("error")
ISOLATED = {"isolate": True}


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path)


def recovers_in_a_new_worker(script, session, old):
    script.say("")

    def has_run_there():
        assert_right(session)
        return session.health()[SCRIPTED].state == "healthy"

    wait_until(has_run_there)
    assert script.process() not in (old, os.getpid())
    wait_until(lambda: not Path(f"/proc/{old}").exists())


@pytest.mark.parametrize(("action", "words"), [("crash", "Segmentation fault"), ("exit", "status 3")])
@pytest.mark.parametrize("step", ["compile", "run"])
def test_a_crash_costs_one_failover(script, step, action, words):
    script.say(f"{step} {action}")
    with pytest.warns(turnout.FallbackWarning, match=f"was lost.*\n.*its worker.*{words}"):
        session = script.session(ISOLATED)
        assert_right(session)
    recovers_in_a_new_worker(script, session, script.process())


def test_a_worker_that_was_killed_while_idle_is_replaced(script):
    session = script.session(ISOLATED)
    os.kill(script.process(), signal.SIGKILL)
    wait_until(lambda: state_of(script.process()) == "Z")
    with pytest.warns(turnout.FallbackWarning, match="was lost"):
        assert_right(session)
    recovers_in_a_new_worker(script, session, script.process())


@pytest.mark.parametrize("way", ["hangs", "is stopped"])
def test_a_worker_is_killed_after_timeout_ms(script, way):
    session = script.session({"timeout_ms": 500})
    assert session.health()[SCRIPTED].isolated
    if way == "hangs":
        script.say("run hang")
    else:
        os.kill(script.process(), signal.SIGSTOP)
        wait_until(lambda: state_of(script.process()) == "T")
    with pytest.warns(turnout.FallbackWarning, match="timed out.*\n.*500 ms"):
        assert_right(session)
    assert session.health()[SCRIPTED].failovers == {"timeout": 1}
    recovers_in_a_new_worker(script, session, script.process())


def test_terminate_ends_a_run_in_a_worker_that_hangs(script):
    session, options = script.session(ISOLATED), turnout.RunOptions()
    script.say("run hang once")
    threading.Timer(0.2, setattr, (options, "terminate", True)).start()
    with pytest.raises(turnout.Fail, match="terminate"):
        session.run(None, FEEDS, options)
    wait_until(lambda: not script.path.exists())
    assert_right(session)


def test_a_worker_ends_with_its_session(script):
    session = script.session(ISOLATED)
    worker = script.process()
    del session
    assert not Path(f"/proc/{worker}").exists()


def test_a_worker_outlives_the_thread_that_started_it(script):
    with ThreadPoolExecutor(1) as pool:
        session = pool.submit(script.session, ISOLATED).result()
    assert_right(session)
    assert session.health()[SCRIPTED].runs == 1


def test_a_worker_dies_with_its_parent_though_it_hangs_and_a_fork_holds_its_socket(script, tmp_path):
    program = f"""
import os, sys, plugins
script = plugins.Script({str(tmp_path)!r})
session = script.session({ISOLATED})
if os.fork() == 0:
    sys.stdin.read()
    os._exit(0)
script.say("run hang")
plugins.assert_right(session)
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=Path(__file__).parent, stdin=subprocess.PIPE) as parent:
        wait_until(lambda: script.path.exists() and "run" in script.steps())
        parent.kill()
        wait_until(lambda: state_of(script.process()) == "Z")


def test_a_worker_has_no_port_no_file_and_none_of_the_callers_descriptors(script):
    with socket.socket() as inheritable:
        inheritable.set_inheritable(True)
        session = script.session(ISOLATED)
    assert_right(session)
    worker = Path(f"/proc/{script.process()}")
    held = [str(link.readlink()) for link in (worker / "fd").iterdir() if int(link.name) > 2]
    local = {f"socket:[{line.split()[6]}]" for line in (worker / "net/unix").read_text().splitlines()}
    assert held
    assert [name for name in held if name not in local and not name.startswith(("/memfd:", "anon_inode:"))] == []
    assert "python" not in (worker / "maps").read_text()


def test_large_tensors_strings_and_sequences_cross():
    nodes = [node("Neg", "x", "y"), node("SequenceConstruct", "x y", "both"), node("Concat", "s s", "t", axis=0)]
    source = model(nodes, [value("x", shape=["n"]), value("s", object, [2])], ["y", "both", "t"]).SerializeToString()
    session = models.with_failover(source, [("cpu", ISOLATED)])
    for size in (3, 5_000_000, 0, 3):
        x = np.arange(size, dtype=np.float32)
        y, both, t = session.run(None, {"x": x, "s": ["", "größe"]})
        np.testing.assert_array_equal([y, *both], [-x, x, -x])
        assert t.tolist() == ["", "größe"] * 2
    assert session.health()[CPU].isolated


def test_the_shared_memory_of_large_calls_is_given_back():
    def shared_bytes():
        return int(Path("/proc/self/status").read_text().partition("RssShmem:")[2].split()[0]) << 10

    source = model([node("Neg", "x", "y")], [value("x", shape=["n"])], ["y"]).SerializeToString()
    session = models.with_failover(source, [("cpu", ISOLATED)])
    for _ in range(2):
        session.run(None, {"x": np.ones(10_000_000, np.float32)})
    large = shared_bytes()
    for _ in range(4):
        session.run(None, {"x": np.ones(1, np.float32)})
    assert shared_bytes() < large - 39_000_000


def test_a_loop_runs_with_its_body_in_a_worker(script):
    models.assert_matches_cpu(script.session(ISOLATED, models.looping()), models.looping())
    assert script.steps().count("run") == 3


def test_a_real_model_gives_the_same_result_in_a_worker(real_model):
    feeds = inputs.tokens(2, 17)
    here, there = (models.with_failover(real_model("minilm"), [("cpu", options)]) for options in ({}, ISOLATED))
    np.testing.assert_allclose(there.run(None, feeds)[0], here.run(None, feeds)[0], atol=1e-5)


def test_concurrent_callers_keep_their_own_results():
    session = models.with_failover(small_models.linear(), [("cpu", ISOLATED)])

    def work(number):
        features = np.random.default_rng(number).integers(-9, 9, (1 + number % 7 * 30, 3)).astype(np.float32)
        return np.array_equal(session.run(None, {"features": features})[0], features @ small_models.WEIGHTS)

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(600)))


def forks(provider, name, isolate):
    def strict():
        return models.with_failover(MODEL, [(provider, {"blas": 0, "isolate": isolate})], disable_cpu_ep_fallback=True)

    session = strict()
    assert_right(session)
    if os.fork() == 0:
        for each in (session, strict()):
            assert_right(each)
            assert each.health()[name].isolated
        del session, each
        os._exit(0)
    assert os.wait()[1] == 0
    assert_right(session)
    health = session.health()[name]
    assert (health.isolated, health.runs, health.last_error) == (isolate, 2, None)


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize(("provider", "name"), [("opencl", models.OPENCL), ("cuda", "CUDAExecutionProvider")])
def test_a_forked_child_reaches_the_device_through_a_worker_and_the_parent_goes_on(opencl, provider, name, isolate):
    run_with("cuda", forks, provider, name, isolate)
