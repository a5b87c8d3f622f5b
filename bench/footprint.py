"""Peak memory and start-up time, each runtime in a fresh process."""

import contextlib

from bench.work import weight_bytes
from bench.worker import Worker
from bench.workloads import Workload

MEGABYTE = 1e6


def report(workload: Workload, runtimes: list[str], threads: int) -> None:
    weights = weight_bytes(workload) / MEGABYTE
    limit = 1.3 * weights + 100
    # Whoever went first would otherwise pay for reading the disk.
    for path in workload.path.parent.glob(f"{workload.path.name}*"):
        path.read_bytes()

    print(f"\n{workload.name} in a fresh process: {weights:.0f} MB of weights; 1.3x that + 100 MB is {limit:.0f} MB")
    print(f"{'runtime':<14}{'import + load ms':>18}{'first run ms':>14}{'peak RSS MB':>13}{'of limit':>10}")
    for runtime in runtimes:
        with contextlib.closing(Worker(runtime, workload, threads)) as worker:
            # A second run, because a runtime may allocate its arena only once it has seen the shapes.
            peak = worker.take_turn(0).peak_bytes / MEGABYTE
        load, first_run = worker.start.load_seconds * 1e3, worker.start.first_run_seconds * 1e3
        print(f"{runtime:<14}{load:>18.0f}{first_run:>14.0f}{peak:>13.0f}{peak / limit:>10.0%}", flush=True)
