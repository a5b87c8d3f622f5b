"""Runs the fuzzers one after the other. The corpus grows from run to run, and findings go in a folder beside it."""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np

TARGETS = ["reader", "run", "arrays", "messages"]
SEEDING_TESTS = "backend or differential or operators or narrow or test_reader or edge_cases or writer"


def write_arrays(folder: Path) -> None:
    for index, dtype in enumerate(["<f4", ">f8", "f2", "i1", ">i8", "u2", "?", "U3", ">U2", "S4"]):
        array = np.arange(6).reshape(2, 1, 3).astype(dtype)
        for order, each in enumerate([array, array.T, array[:0], array[0, 0, 0]]):
            np.save(folder / f"{index}-{order}", each)
        (np.savez_compressed if index % 2 else np.savez)(folder / f"{index}", a=array, b=array[0])


def seeds_for(target: str, work: Path, fuzzer: Path) -> Path:
    folder = work / "seeds" / (target if target in ("arrays", "messages") else "models")
    if folder.exists():
        return folder
    folder.mkdir(parents=True)
    if target == "arrays":
        write_arrays(folder)
    elif target == "messages":
        subprocess.run([fuzzer, "--write-messages", seeds_for("run", work, fuzzer), folder], check=True)
    else:
        chosen = f"({SEEDING_TESTS}) and not opencl"
        harvest = ["-p", "tools.fuzz.harvest", f"--seeds={folder}", "-k", chosen]
        subprocess.run([sys.executable, "-m", "pytest", "-q", "-n", "auto", *harvest], check=True)
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.fuzz", description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build/fuzz"))
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--minutes", type=float, default=20, help="for each target")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    fuzzer, findings = arguments.build / "bin/turnout_fuzz", arguments.build / "findings"
    findings.mkdir(exist_ok=True)
    for target in arguments.targets:
        corpus = arguments.build / "corpus" / target
        corpus.mkdir(parents=True, exist_ok=True)
        # A model may rightly take long, so a timeout is saved to be looked at, but is no failure.
        limits = [
            "-max_len=8192",
            "-timeout=5",
            "-entropic=0",  # Its bookkeeping would cost ten times the runs.
            "-malloc_limit_mb=512",
        ]
        command = [fuzzer, f"--target={target}", *limits, f"-artifact_prefix={findings}/{target}-"]
        if not any(corpus.iterdir()):
            subprocess.run([*command, "-merge=1", corpus, seeds_for(target, arguments.build, fuzzer)], check=True)
        keep_going = [f"-fork={arguments.jobs}", "-ignore_crashes=1", f"-max_total_time={arguments.minutes * 60:.0f}"]
        subprocess.run([*command, *keep_going, corpus], check=False)
    faults = sorted(path for path in findings.iterdir() if path.name.split("-")[1] in ("crash", "leak", "oom"))
    for path in faults:
        print(f"{fuzzer} --target={path.name.split('-')[0]} {path}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
