"""Builds Turnout; then on each GPU runs the kernel harness, and checks and times two models beside eager PyTorch."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
KIT = ROOT / "gpu-kit"
KERNEL_DRIVERS = {"CUDAExecutionProvider": "cuda", "ROCMExecutionProvider": "rocm", "OpenCLExecutionProvider": "opencl"}
DRIVERS = KERNEL_DRIVERS | {"MIGraphXExecutionProvider": "migraphx"}


def build(folder: Path) -> None:
    settings = ["-DTURNOUT_PYTHON=ON", "-DTURNOUT_TESTS=ON", f"-DPython_EXECUTABLE={sys.executable}"]
    if KIT.exists():
        settings += ["-DTURNOUT_BUNDLE=ON", f"-DTURNOUT_BUNDLE_DIR={KIT / 'bundle'}"]
    environment = os.environ | {"PYTHONPATH": str(KIT / "python")}
    subprocess.run(
        ["cmake", "-S", ROOT, "-B", folder, "--log-level=WARNING", f"-DCMAKE_PREFIX_PATH={KIT / 'usr'}", *settings],
        env=environment,
        check=True,
    )
    targets = ["turnout_cli", "turnout_python", "turnout_gpu_tests"]
    jobs = str(len(os.sched_getaffinity(0)))
    subprocess.run(
        ["cmake", "--build", folder, "-j", jobs, "--target", *targets], stdout=subprocess.DEVNULL, check=True
    )


def find_devices(folder: Path, providers: list[str] | None) -> list[tuple[str, int]]:
    """Every GPU of every provider; or every device of the named providers."""
    subprocess.run([folder / "bin/turnout", "doctor"], check=True)
    report = json.loads(subprocess.check_output([folder / "bin/turnout", "doctor", "--json"]))
    for provider in report["providers"]:
        # Otherwise the check could pass on a vendor's OpenCL alone.
        is_expected = DRIVERS.get(provider["name"]) in providers if providers else provider["devices"]
        if is_expected and not provider["usable"]:
            sys.exit(f"\n{provider['name']} cannot be used: {provider['reason']}")
    return [
        (DRIVERS[provider["name"]], device["id"])
        for provider in report["providers"]
        if provider["usable"] and provider["name"] in DRIVERS
        for device in provider["devices"]
        if (DRIVERS[provider["name"]] in providers if providers else device["kind"] == "gpu")
    ]


def run_harness(folder: Path, provider: str, device: int) -> bool:
    flags = [f"--provider={provider}:{device}", "--gtest_filter=*Kernels.*:GuardBytes.*", "--gtest_brief=1"]
    return subprocess.run([folder / "bin/turnout_gpu_tests", *flags], check=False).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="make gpu-check ARGS=...", description=__doc__)
    parser.add_argument("--providers", nargs="+", choices=list(DRIVERS.values()), help="these, even with no GPU")
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument("--seconds", type=float, default=2, help="for each runtime on each row")
    parser.add_argument("--build", type=Path, default=ROOT / "build/gpu-check")
    arguments = parser.parse_args()

    start = time.perf_counter()
    build(arguments.build)
    devices = find_devices(arguments.build, arguments.providers)
    if not devices:
        sys.exit("\nNo GPU is usable. To rehearse on another OpenCL device, pass --providers opencl.")

    # Only now is there a package to import.
    sys.path.insert(0, str(arguments.build / "python"))
    from tools.gpu_check.comparison import compare_models

    failures = []
    for provider, device in devices:
        print(f"\n=== {provider}:{device}", flush=True)
        if provider in KERNEL_DRIVERS.values() and not run_harness(arguments.build, provider, device):
            failures.append(f"the kernels on {provider}:{device}")
        failures += compare_models(provider, device, arguments.batches, arguments.seconds)
    print(f"\nFinished in {time.perf_counter() - start:.0f} s.")
    if failures:
        sys.exit("Failed: " + "; ".join(failures))


if __name__ == "__main__":
    main()
