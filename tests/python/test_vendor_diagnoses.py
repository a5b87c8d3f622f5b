"""What `turnout doctor` and the warning say where CUDA or ROCm cannot be used."""

import ctypes.util
import os
import subprocess
from pathlib import Path

import pytest

import placement_models as models
import turnout
from vendor_scripts import CUDA, DOUBLES, ROCM, run_with, status_of

STUB = Path("/usr/local/cuda/lib64/stubs/libcuda.so")


def lack(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def is_diagnosed(name, reason, fix):
    status = status_of(name)
    assert not status.usable
    assert reason in status.reason
    assert fix in status.fix
    assert name not in turnout.get_available_providers()
    with pytest.warns(turnout.FallbackWarning) as caught:
        models.session(models.layers(), [name], substitutes={})
    assert status.reason in str(caught[0].message)
    doctor = subprocess.check_output([DOUBLES.parent / "bin/turnout", "doctor"], text=True)
    assert f"{name}: not usable\n" in doctor
    assert f"why: {status.reason}\n" in doctor
    assert f"fix: {status.fix}\n" in doctor


def test_no_nvidia_driver(tmp_path):
    if "libcuda.so.1 " in subprocess.check_output(["/sbin/ldconfig", "-p"], text=True):
        pytest.skip("this machine has an NVIDIA driver")
    run_with(tmp_path, is_diagnosed, CUDA, "libcuda.so.1 was not found (no NVIDIA driver)", "install its driver")


def test_the_toolkits_stub(tmp_path):
    if not STUB.exists():
        lack("the CUDA toolkit is not installed")
    (tmp_path / "libcuda.so.1").symlink_to(STUB)
    run_with(tmp_path, is_diagnosed, CUDA, "the CUDA toolkit's stub", "off LD_LIBRARY_PATH")


def test_real_hip_with_no_device(tmp_path):
    if not ctypes.util.find_library("amdhip64"):
        lack("HIP is not installed")
    run_with(tmp_path, is_diagnosed, ROCM, "HIP finds no AMD GPU", "/dev/kfd")


@pytest.mark.parametrize(
    ("environment", "reason", "fix"),
    [
        ({"GPU_DOUBLE_FAIL": "initialize:100"}, "finds no GPU", "nvidia-smi"),
        ({"GPU_DOUBLE_FAIL": "initialize:803"}, "different versions", "Restart"),
        ({"GPU_DOUBLE_VERSION": "11080"}, "it stops at CUDA 11.8", "525"),
        ({"GPU_DOUBLE_CAPABILITY": "35"}, "no NVRTC", "turnout[cuda12]"),
    ],
)
def test_a_driver_that_cannot_serve(opencl, environment, reason, fix):
    run_with("cuda", is_diagnosed, CUDA, reason, fix, **environment)


def finds_pips_libraries():
    assert status_of(CUDA).usable, status_of(CUDA).reason
    source = models.layers()
    models.assert_matches_cpu(models.session(source, [("cuda", {"cache_dir": ""})]), source)


def test_libraries_are_found_in_pips_folders(opencl, tmp_path):
    if ctypes.util.find_library("nvrtc") == "libnvrtc.so.12":
        pytest.skip("the system's own NVRTC 12 would be found first")
    packages = tmp_path / "site-packages"
    for link in (tmp_path / "libcuda.so.1", packages / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(DOUBLES / "libturnout_gpu_double.so")
    run_with(tmp_path, is_diagnosed, CUDA, "no NVRTC", "turnout[cuda12]", GPU_DOUBLE_VERSION="12040")
    path = f"{DOUBLES.parent / 'python'}:{packages}"
    run_with(tmp_path, finds_pips_libraries, GPU_DOUBLE_VERSION="12040", PYTHONPATH=path)
