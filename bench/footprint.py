"""Start-up time and peak memory, each runtime in fresh processes."""

import contextlib
import statistics

from bench.work import weight_bytes
from bench.worker import Worker
from bench.workloads import Workload

MEGABYTE = 1e6
STARTS = 3


def measure(runtime: str, workload: Workload, threads: int) -> tuple[float, float, float]:
    """The milliseconds to load and to run once, and the peak in megabytes."""
    with contextlib.closing(Worker(runtime, workload, threads)) as worker:
        # A second run, because a runtime may allocate its arena only once it has seen the shapes.
        peak = worker.take_turn(0).peak_bytes / MEGABYTE
    return worker.start.load_seconds * 1e3, worker.start.first_run_seconds * 1e3, peak


def report(workload: Workload, runtimes: list[str], threads: int) -> None:
    # Whoever went first would otherwise pay for reading the disk.
    for path in workload.path.parent.glob(f"{workload.path.name}*"):
        path.read_bytes()
    print(f"\n{workload.name} in a fresh process, with {weight_bytes(workload) / MEGABYTE:.0f} MB of weights")
    print(f"{'runtime':<14}{'load ms':>10}{'first run ms':>14}{'both':>8}{'peak RSS MB':>13}")
    rounds = [[measure(runtime, workload, threads) for runtime in runtimes] for _ in range(STARTS)]
    for runtime, starts in zip(runtimes, zip(*rounds, strict=True), strict=True):
        load, first_run, peak = map(statistics.median, zip(*starts, strict=True))
        print(f"{runtime:<14}{load:>10.0f}{first_run:>14.0f}{load + first_run:>8.0f}{peak:>13.0f}", flush=True)
