"""How Turnout's costs move with the input: with new lengths, with ten times the batch, and with long sequences."""

import contextlib
import random
import statistics
import time

from bench import runtimes
from bench.footprint import MEGABYTE
from bench.speed import in_turns
from bench.worker import Worker
from bench.workloads import Workload
from tools.models import inputs, model_path


def report_new_lengths(threads: int) -> None:
    """There are more lengths than a session keeps plans for, so each first call must make one."""
    run = runtimes.load("turnout", model_path("minilm"), None, threads, 1)
    lengths = random.Random(0).sample(range(4, 132), 128)
    ratios = []
    for _ in range(3):
        seconds = [0.0, 0.0]
        for feeds in (inputs.tokens(1, length) for length in lengths):
            for call in range(2):
                begin = time.perf_counter()
                run(feeds)
                seconds[call] += time.perf_counter() - begin
        ratios.append(seconds[0] / seconds[1])
    print(f"\nMiniLM at 4 to 131 tokens: a new length takes {statistics.median(ratios) - 1:+.1%} on the same one again")


def _report_sizes(sizes: list[Workload], threads: int) -> None:
    with contextlib.ExitStack() as stack:
        workers = {
            size.name: stack.enter_context(contextlib.closing(Worker("turnout", size, threads))) for size in sizes
        }
        seconds = in_turns(workers, 3, lambda name: statistics.median(workers[name].take_turn(0.3).run_seconds))
        for name, worker in workers.items():
            peak = worker.take_turn(0).peak_bytes / MEGABYTE
            print(f"{name:<24}{seconds[name] * 1e3:>10.1f} ms{peak:>8.0f} MB at the peak")


def report(threads: int) -> None:
    report_new_lengths(threads)
    _report_sizes([Workload("resnet50", batch) for batch in (1, 10)], threads)
    _report_sizes([Workload("minilm", batch, 128) for batch in (1, 10)], threads)
    _report_sizes([Workload("attention", 1, length) for length in (1024, 2048, 4096)], threads)
