"""Throughput where callers, or processes, compete for the cores."""

import contextlib

from bench.speed import in_turns
from bench.worker import Worker
from bench.workloads import Workload

WORKLOADS = (Workload("minilm", 1, 16), Workload("minilm", 1, 128), Workload("mobilenetv2"), Workload("resnet50"))


def _report_one(workload: Workload, runtimes: list[str], threads: int, processes: int, callers: int) -> None:
    with contextlib.ExitStack() as stack:
        workers = {
            name: [
                stack.enter_context(contextlib.closing(Worker(name, workload, threads, callers)))
                for _ in range(processes)
            ]
            for name in runtimes
        }

        def rate_of(name: str) -> float:
            for worker in workers[name]:
                worker.begin_turn(0.7)
            return sum(worker.end_turn().runs_a_second for worker in workers[name])

        ours, *peers = rates = in_turns(runtimes, 3, rate_of).values()
    columns = "".join(f"{name:>14}{rate:>8.1f}/s" for name, rate in zip(runtimes, rates, strict=True))
    print(f"{workload.name:<16}{columns}{ours / max(peers, default=ours):>7.2f}x", flush=True)


def report(runtimes: list[str], threads: int) -> None:
    for title, processes, callers in (("Four callers on one session", 1, 4), ("Two processes", 2, 1)):
        print(f"\n{title}, with {threads} threads each")
        for workload in WORKLOADS:
            _report_one(workload, runtimes, threads, processes, callers)
