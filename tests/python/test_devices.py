"""What is available, what gets loaded, and `turnout doctor`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import placement_models as models
import turnout
from placement_models import CPU, OPENCL

LOADED = "any(word in open('/proc/self/maps').read().lower() for word in ('opencl', 'pocl', 'clblast', 'libcuda'))"


def run_script(script, **environment):
    """Runs in a process of its own, since probes are cached and libraries stay loaded."""
    result = subprocess.run(
        [sys.executable, "-c", f"import turnout\nfrom placement_models import *\n{script}"],
        cwd=Path(__file__).parent,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result


def status_of(name):
    return next(status for status in turnout.devices() if status.name == name)


def test_every_provider_has_devices_or_a_reason_and_a_fix():
    statuses = turnout.devices()
    assert statuses[-1].name == CPU
    for status in statuses:
        assert bool(status.devices) if status.usable else status.reason and status.fix


def test_a_provider_with_only_a_cpu_device_is_not_offered(opencl):
    has_accelerator = any(device.kind != "cpu" for device in status_of(OPENCL).devices)
    assert (OPENCL in turnout.get_available_providers()) == has_accelerator


def test_gpu_means_a_real_one(opencl):
    if any(device.kind == "gpu" for status in turnout.devices() for device in status.devices):
        assert models.session(models.layers(), ["gpu"]).get_providers()[0] != CPU
        return
    with pytest.warns(turnout.FallbackWarning, match="none of its devices is a GPU"):
        assert models.session(models.layers(), ["GPU"]).get_providers() == [CPU]
    with pytest.raises(turnout.PlacementError, match="no GPU was found"):
        models.session(models.layers(), None, disable_cpu_ep_fallback=True)


def test_nothing_is_loaded_until_it_is_chosen(opencl):
    script = f"""
session(layers(), None).run(None, FEEDS)
assert turnout.get_available_providers() and any(s.usable and s.name == OPENCL for s in turnout.devices())
session(layers(), ["cpu", "opencl"], log_severity_level=3).run(None, FEEDS)
assert not {LOADED}
session(layers(), [("opencl", {{"blas": 0}})])
assert {LOADED}
"""
    assert run_script(script).stderr == ""


def test_a_provider_may_be_listed_for_two_devices(opencl):
    script = """
listed = [("opencl", {"blas": 0}), ("opencl", {"device_id": 1, "blas": 0}), ("opencl", {"device_id": 0})]
placed = session(layers(), listed, pins={"/second/*": "opencl:1"}, disable_cpu_ep_fallback=True)
assert_matches_cpu(placed, layers())
print(placed.get_providers(), [row.device_id for row in placed.placement().nodes[:3]], placed.placement().copies[1])
"""
    assert run_script(script, POCL_DEVICES="pthread pthread").stdout == (
        f"{[OPENCL, OPENCL]} [0, 0, 1] "
        f"Copy(value='/first/Softmax.out', source='{OPENCL}:0', target='{OPENCL}:1', bytes=64)\n"
    )


def test_a_disabled_provider_is_unusable(opencl):
    turnout.configure(disabled=["opencl"])
    try:
        assert not status_of(OPENCL).usable
        with pytest.warns(turnout.FallbackWarning, match="disabled"):
            assert models.session(models.layers(), ["opencl"]).get_providers() == [CPU]
    finally:
        turnout.configure(disabled=[])
    assert status_of(OPENCL).usable


@pytest.mark.parametrize(("name", "nearest"), [("cdua", "cuda"), ("CudaExecutionProvder", "CUDAExecutionProvider")])
def test_an_unknown_name_gets_the_nearest(name, nearest):
    with pytest.raises(turnout.InvalidArgument, match=f"Did you mean '{nearest}'"):
        models.session(models.layers(), [name])


def test_doctor_lists_every_provider(cli, opencl):
    report = json.loads(cli("doctor", "--json").stdout)
    # In a new process, since other tests register plugins in this one.
    script = (
        "import json, turnout as t; print(json.dumps([[s.name for s in t.devices()], t.get_available_providers()]))"
    )
    names, available = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert ([entry["name"] for entry in report["providers"]], report["available"]) == (names, available)
    assert status_of(OPENCL).devices[0].name in cli("doctor").stdout


def test_doctor_says_what_is_missing_and_where_it_looked(cli, opencl, tmp_path, monkeypatch):
    # The loader then finds no driver.
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    result = cli("doctor")
    assert result.returncode == 0
    section = result.stdout.split(f"{OPENCL}: not usable\n")[1].split("\n\n")[0]
    assert all(word in section for word in ("why: ", "looked for: ", "fix: "))
