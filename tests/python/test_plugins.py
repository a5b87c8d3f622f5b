"""Providers in shared libraries, and those that cannot share a process."""

import os
import subprocess
from pathlib import Path

import pytest

import placement_models as models
import turnout
from placement_models import CPU
from plugins import FOLDER, MODEL, assert_right, register
from vendor_scripts import run_with

NORTH, SOUTH, WARY = (f"{name}ExecutionProvider" for name in ("North", "South", "Wary"))
EXAMPLE = "ExampleExecutionProvider"


def uses_the_example(library):
    turnout.register_execution_provider_library("example", library)
    assert turnout.get_available_providers()[-2:] == [EXAMPLE, CPU]
    assert "libexample_provider" not in Path("/proc/self/maps").read_text()
    for isolate in (False, True):
        with pytest.warns(turnout.FallbackWarning, match="Softmax"):
            session = models.session(MODEL, [("example", {"isolate": isolate})])
        assert_right(session)
        rows = {row.name: row for row in session.placement().nodes}
        assert [rows[name].provider for name in ("/first/MatMul", "/second/MatMul")] == [EXAMPLE] * 2
        assert rows["/first/Softmax"].declined == {EXAMPLE: "it has only Relu and MatMul"}
        assert (rows["target"].role, session.health()[EXAMPLE].runs) == ("shape", 1)
    looping = models.session(models.looping(), ["example"], disable_cpu_ep_fallback=True)
    models.assert_matches_cpu(looping, models.looping())


def test_the_example_builds_outside_the_tree_against_the_installed_header(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "provider"
    for command in (
        ["cp", "-r", example, "source"],
        ["cmake", "--install", FOLDER.parent, "--component", "headers", "--prefix", tmp_path / "prefix"],
        ["find", "prefix", "-type", "f", "-not", "-name", "provider.h", "-delete"],
        ["cmake", "-GNinja", "-Ssource", "-Bbuild", f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix"],
        ["cmake", "--build", "build"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True, env=os.environ | {"CFLAGS": "-Wall -pedantic -Werror"})
    run_with("", uses_the_example, str(tmp_path / "build" / "libexample_provider.so"))


@pytest.mark.parametrize(
    ("library", "reason"),
    [
        (FOLDER / "libnewer.so", "built for version 2 of the provider ABI, and this Turnout has version 1"),
        (FOLDER / "libno_entry.so", "does not export turnout_provider"),
        (FOLDER / "libno_table.so", "returns NULL"),
        (FOLDER / "libhollow.so", "lacks probe"),
        (FOLDER / "libcrashing.so", "Aborted"),
        (FOLDER / "libabsent.so", "cannot be loaded.*No such file"),
        (__file__, "cannot be loaded.*ELF"),
    ],
    ids=lambda each: Path(each).name,
)
def test_a_broken_library_is_refused_with_the_reason(library, reason):
    with pytest.raises(turnout.InvalidArgument, match=reason):
        turnout.register_execution_provider_library("broken", library)
    with pytest.raises(turnout.InvalidArgument, match="broken"):
        models.session(MODEL, ["broken"])


@pytest.mark.parametrize("name", ["cuda", "CPU", "gpu", "a,b", ""])
def test_a_name_that_cannot_be_used_is_refused(name):
    with pytest.raises(turnout.InvalidArgument, match="name"):
        turnout.register_execution_provider_library(name, FOLDER / "libnorth.so")


def together(first, second):
    return models.session(MODEL, [first, second], pins={"/second/*": second}, disable_cpu_ep_fallback=True)


def alone(name):
    return models.session(MODEL, [name], disable_cpu_ep_fallback=True)


def break_each_other(sessions):
    register("north", "south")
    with pytest.raises(turnout.ProviderError, match="the GPU device instance has been suspended"):
        [together("north", "south")] if sessions == 1 else [alone("north"), alone("south")]


def live_side_by_side(sessions, first, second):
    register("north", "south", "wary")
    if SOUTH in (first, second):
        turnout.configure(conflicts=[("north", "south")])
    opened = [together(first, second)] if sessions == 1 else [alone(first), alone(second)]
    for session in opened * 2:
        assert_right(session)
    health = {name: entry for session in opened for name, entry in session.health().items()}
    assert [(health[name].runs, health[name].isolated) for name in (first, second)] == [(2, False), (2, True)]


@pytest.mark.parametrize("sessions", [1, 2])
def test_undeclared_rivals_do_break_each_other(sessions):
    run_with("", break_each_other, sessions)


@pytest.mark.parametrize("sessions", [1, 2])
@pytest.mark.parametrize("pair", [(NORTH, SOUTH), (SOUTH, NORTH), (NORTH, WARY), (WARY, NORTH)])
def test_the_later_of_two_declared_rivals_goes_to_a_worker(sessions, pair):
    run_with("", live_side_by_side, sessions, *pair)


def keeps_the_first_in_the_process():
    register("north")
    turnout.configure(conflicts=[("north", "opencl")])
    health = models.session(MODEL, ["opencl", "north"]).health()
    assert (health[models.OPENCL].isolated, health[NORTH].isolated) == (False, True)


def test_a_plugin_does_not_push_out_a_provider_that_is_listed_before_it(opencl):
    run_with("", keeps_the_first_in_the_process)


@pytest.mark.parametrize("conflicts", [[("cuda", "cudda")], [("cuda",)], ["ab"], [("cuda", "cuda")]])
def test_a_wrong_conflict_is_refused(conflicts):
    with pytest.raises(turnout.InvalidArgument):
        turnout.configure(conflicts=conflicts)
