"""`auto`. Its rivals are plugins with the CPU's kernels, and the CPU is slowed to its reference implementations."""

import os
import time
from pathlib import Path

import numpy as np
import pytest

import placement_models as models
import turnout
from node_models import model, node, value
from placement_models import CPU
from plugins import SCRIPTED, register, wait_until
from vendor_scripts import run_with

NORTH, FAULTY = "NorthExecutionProvider", "FaultyExecutionProvider"
SOURCE = model(
    [node("MatMul", "x w0", "a"), node("Softmax", "a", "y")],
    [value("x", shape=["n", 256])],
    ["y"],
    models.weights(1, 256),
).SerializeToString()
LARGE = {"x": np.random.default_rng(0).standard_normal((512, 256)).astype(np.float32)}


def choosing(*plugins, plain=True, **options):
    register(*plugins)
    turnout.configure(disabled=["openvino", "cuda", "rocm", "migraphx"])
    return models.session(SOURCE, [("auto", options), ("cpu", {"plain": plain})], intra_op_num_threads=1)


def settled(session, feeds=LARGE):
    """Every answer on the way is right. Gives each provider's trial for these shapes."""

    def is_done():
        models.assert_matches_cpu(session, SOURCE, feeds)
        return not session.placement().is_measuring

    wait_until(is_done, 100)
    return {
        trial.provider: trial for trial in session.placement().trials if trial.shapes == str(list(feeds["x"].shape))
    }


def picks(folder):
    session = choosing("faulty", "north", "scripted", cache_dir=folder)
    assert session.get_providers() == [CPU]
    assert not session.placement().trials
    trials = settled(session)
    assert list(trials) == [CPU, FAULTY, NORTH, SCRIPTED]
    assert "'y' disagrees with the CPU's" in trials[FAULTY].outcome
    assert "the option 'script' is needed" in trials[SCRIPTED].outcome
    assert (trials[NORTH].outcome, trials[NORTH].is_chosen) == ("chosen", True)
    assert 0 < trials[NORTH].milliseconds < trials[CPU].milliseconds
    assert session.get_providers() == [NORTH, CPU]
    assert f"{NORTH}" in str(session.placement()).partition("Measured")[2]
    before = session.health()[NORTH].runs
    models.assert_matches_cpu(session, SOURCE, LARGE)
    assert (session.health()[NORTH].runs, session.health()[NORTH].isolated) == (before + 1, False)
    assert "libfaulty" not in Path("/proc/self/maps").read_text()

    # With nothing to compute, a worker's round trip can only lose.
    assert settled(session, {"x": LARGE["x"][:0]})[CPU].is_chosen
    assert session.get_providers() == [CPU]
    session.run(None, {"x": LARGE["x"].repeat(2, axis=0)[:600]})
    assert session.get_providers() == [NORTH, CPU]

    if os.fork() == 0:
        os._exit(0 if settled(session)[NORTH].is_chosen else 1)
    assert os.wait()[1] == 0


def test_it_discards_the_wrong_and_the_broken_and_picks_the_faster_for_each_class_of_shapes(tmp_path):
    run_with("", picks, str(tmp_path))


def remembers(folder, outcome, *plugins):
    assert settled(choosing(*plugins, cache_dir=folder))[NORTH].outcome == outcome


def test_the_choice_is_cached_by_hardware_and_a_damaged_entry_is_measured_again(tmp_path):
    run_with("", remembers, str(tmp_path), "chosen", "north")
    run_with("", remembers, str(tmp_path), "chosen, as measured earlier", "north")
    run_with("", remembers, str(tmp_path), "chosen", "north", "faulty")
    for entry in filter(Path.is_file, tmp_path.rglob("*")):
        entry.write_bytes(entry.read_bytes()[:-9])
    run_with("", remembers, str(tmp_path), "chosen", "north")


def runs_out_of_time():
    trials = settled(choosing("north", cache_dir="", budget_ms=0))
    assert (trials[CPU].is_chosen, "budget_ms" in trials[NORTH].outcome) == (True, True)
    session = choosing(cache_dir="")
    session.run(None, LARGE)
    time.sleep(0.25)
    del session
    assert not any((thread / "children").read_text() for thread in Path("/proc/self/task").iterdir())


def test_the_budget_and_the_sessions_end_stop_a_trial():
    run_with("", runs_out_of_time)


def stays_on_the_cpu():
    session = choosing(cache_dir="")
    with pytest.raises(turnout.InvalidArgument):
        session.run(None, {"x": LARGE["x"].T})
    assert list(settled(session)) == [CPU]
    session.set_providers(["cpu"])
    assert not session.placement().trials


def test_pocl_is_never_chosen_even_against_a_slow_cpu(opencl):
    if any(
        device.kind != "cpu"
        for status in turnout.devices()
        if status.name == models.OPENCL
        for device in status.devices
    ):
        pytest.skip("this machine has a real OpenCL device")
    run_with("", stays_on_the_cpu)


def test_a_wrong_option_is_refused():
    with pytest.raises(turnout.InvalidArgument, match="budget_ms"):
        models.session(SOURCE, [("auto", {"budget": 3})])
