"""Sessions among threads and processes. Whatever would hang on a fault runs in a child with a time limit."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import small_models as models
import turnout

PRELUDE = """
import os, sys, threading
import numpy as np
import small_models as models
import turnout
"""


def run_script(script):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    result = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_python_goes_on_during_a_run_and_can_end_it():
    # With this switch interval the main thread wakes only once the other lets go of the GIL, inside the endless run.
    assert run_script("""
        session = turnout.InferenceSession(models.counting_loop())
        options = turnout.RunOptions()
        feeds = {"trips": np.array(2**62), "start": np.array(0, np.float32)}

        def run():
            try:
                session.run(None, feeds, options)
            except turnout.Fail:
                print("ended")

        sys.setswitchinterval(1000)
        thread = threading.Thread(target=run)
        thread.start()
        options.terminate = True
        thread.join()
        print(session.run(None, {"trips": 5, "start": 2})[0])
    """) == ["ended", "7.0"]


def test_python_goes_on_during_a_load():
    assert run_script("""
        model, _ = models.wide_layer()
        seen = threading.Event()

        def load_until_seen():
            while not seen.is_set():
                turnout.InferenceSession(model)

        # The bare constructor, because the wrapper's other calls let go of the GIL too.
        turnout.InferenceSession._remember_providers = lambda self: None
        sys.setswitchinterval(1000)
        thread = threading.Thread(target=load_until_seen)
        thread.start()
        seen.set()
        thread.join()
        print("done")
    """) == ["done"]


@pytest.mark.parametrize("threads", [1, 3])
def test_concurrent_runs_keep_to_themselves(threads):
    model, weights = models.wide_layer()
    options = turnout.SessionOptions()
    options.intra_op_num_threads = threads
    session = turnout.InferenceSession(model, options)
    identity = np.eye(len(weights), dtype=np.float32)

    def check(job):
        if job % 50 == 49:
            session.set_providers(["cpu"])
        rows = slice(job, job + 1 + job % 7 * 11)
        return np.array_equal(session.run(None, {"x": identity[rows]})[0], weights[rows])

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(check, range(200)))


def test_a_forked_child_can_use_and_drop_its_parents_session():
    assert run_script("""
        import signal
        model, weights = models.wide_layer()
        options = turnout.SessionOptions()
        options.intra_op_num_threads = 3
        session = turnout.InferenceSession(model, options)

        def works():
            return np.array_equal(session.run(None, {"x": np.eye(512, dtype=np.float32)})[0], weights)

        assert works()
        child = os.fork()
        if child == 0:
            signal.alarm(60)
            correct = works()
            del session
            os._exit(0 if correct else 1)
        print(os.waitpid(child, 0)[1], works())
    """) == ["0", "True"]


def test_the_thread_option_sets_how_many_threads_work():
    assert run_script("""
        model, _ = models.wide_layer()
        sessions = []
        for threads in (1, 4):
            before = len(os.listdir("/proc/self/task"))
            options = turnout.SessionOptions()
            options.intra_op_num_threads = threads
            sessions.append(turnout.InferenceSession(model, options))
            sessions[-1].run(None, {"x": np.ones((512, 512), np.float32)})
            print(len(os.listdir("/proc/self/task")) - before)
    """) == ["0", "3"]


def test_the_interpreter_can_exit_while_daemon_threads_run():
    assert run_script("""
        session = turnout.InferenceSession(models.wide_layer()[0])
        feeds = {"x": np.ones((64, 512), np.float32)}
        running = threading.Barrier(3)

        def serve():
            running.wait()
            while True:
                session.run(None, feeds)

        for _ in range(2):
            threading.Thread(target=serve, daemon=True).start()
        running.wait()
        print(session.run(None, feeds)[0].shape[0])
    """) == ["64"]


def test_the_interpreter_can_exit_while_endless_runs_are_in_flight():
    assert run_script("""
        import time
        feeds = {"trips": np.array(2**62), "start": np.array(0, np.float32)}
        for isolate in (0, 1):
            session = turnout.InferenceSession(models.counting_loop(), providers=[("cpu", {"isolate": isolate})])
            threading.Thread(target=session.run, args=(None, feeds), daemon=True).start()
        time.sleep(0.2)
        print("leaving")
    """) == ["leaving"]
