"""A session on the OpenCL device: bad input, its budget, its cache and threads."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import small_models
import turnout
from small_models import WEIGHTS, make, tensor


def on_device(model, **options):
    strict = turnout.SessionOptions()
    strict.disable_cpu_ep_fallback = True
    return turnout.InferenceSession(model, strict, providers=[("opencl", {"cache_dir": "", **options})])


def run_script(script, **environment):
    """Runs in a process of its own, which has compiled nothing yet."""
    command = [sys.executable, "-c", f"from test_opencl import *\n{script}"]
    settings = {"capture_output": True, "text": True, "timeout": 120, "cwd": Path(__file__).parent}
    result = subprocess.run(command, env=os.environ | environment, check=False, **settings)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_a_bad_index_is_the_callers_error_and_is_forgotten(opencl):
    session = on_device(small_models.lookup())
    for bad in (3, -4, 2**40):
        with pytest.raises(turnout.InvalidArgument, match=f"'embedding': the index {bad} is out of range .* size 3"):
            session.run(None, {"ids": np.array([0, bad])})
        np.testing.assert_array_equal(session.run(None, {"ids": np.array([2, -3])})[0], WEIGHTS[[2, 0]])


def test_an_integer_divided_by_zero_is_the_callers_error(opencl):
    a, b, c = (tensor(name, ["n"], np.int64) for name in "abc")
    session = on_device(make([helper.make_node("Div", ["a", "b"], ["c"])], [a, b], [c]))
    with pytest.raises(turnout.InvalidArgument, match="divided by zero"):
        session.run(None, {"a": np.array([7, 7]), "b": np.array([2, 0])})
    assert session.run(None, {"a": np.array([7, 7]), "b": np.array([2, -2])})[0].tolist() == [3, -3]


def test_a_run_past_the_budget_fails_and_the_next_one_fits(opencl):
    session = on_device(small_models.lookup(), gpu_mem_limit=100_000)
    for _ in range(2):
        with pytest.raises(turnout.ProviderError, match="gpu_mem_limit") as caught:
            session.run(None, {"ids": np.zeros(8000, np.int64)})
        assert caught.value.cause == "out_of_memory"
        np.testing.assert_array_equal(session.run(None, {"ids": np.ones(5000, np.int64)})[0], WEIGHTS[[1] * 5000])


def test_concurrent_runs_and_sessions_keep_their_own_results(opencl):
    sessions = [on_device(small_models.linear()) for _ in range(2)]

    def work(number):
        features = np.random.default_rng(number).integers(-9, 9, (1 + number % 7 * 30, 3)).astype(np.float32)
        scores, negated = sessions[number % 2].run(None, {"features": features})
        return np.array_equal(scores, features @ WEIGHTS) and np.array_equal(negated, -scores)

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(300)))


def test_a_loop_keeps_its_value_on_the_device(opencl):
    session = on_device(small_models.counting_loop())
    assert session.run(None, {"trips": np.array(25), "start": np.array(2, np.float32)})[0] == 27
    assert {copy.value for copy in session.placement().copies} == {"start", "total"}


def test_kernels_are_cached_in_the_users_folder_unless_told_otherwise(opencl, tmp_path):
    script = """
session = turnout.InferenceSession(small_models.lookup(), providers=[("opencl", {options})])
print(session.run(None, {{"ids": np.array([1])}})[0])
"""
    folder = tmp_path / "turnout" / "kernels"
    homes = {"XDG_CACHE_HOME": str(tmp_path), "POCL_CACHE_DIR": os.environ["XDG_CACHE_HOME"] + "/pocl/kcache"}
    assert run_script(script.format(options={"cache_dir": ""}), **homes) == "[[2. 3.]]\n"
    assert not folder.exists()
    assert run_script(script.format(options={}), **homes) == "[[2. 3.]]\n"
    (entry,) = folder.iterdir()
    written = entry.stat().st_ino
    assert run_script(script.format(options={}), **homes) == "[[2. 3.]]\n"
    assert entry.stat().st_ino == written, "a recompile would have replaced the file"
