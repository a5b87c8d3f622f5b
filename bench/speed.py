"""Times the runtimes in turns and prints the table."""

import contextlib
import statistics
from dataclasses import dataclass

from bench.worker import Worker
from bench.workloads import Workload
from tools.models.inputs import relative_error


@dataclass(frozen=True)
class Result:
    seconds: dict[str, float]  # by runtime: the median over rounds of each round's median
    error: float  # the largest relative L2 difference between the first runtime's outputs and another's
    agrees: bool

    def speed_over(self, peer: str) -> float:
        return self.seconds[peer] / next(iter(self.seconds.values()))


def measure(workload: Workload, runtimes: list[str], threads: int, seconds: float, rounds: int) -> Result:
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(contextlib.closing(Worker(name, workload, threads))) for name in runtimes}
        medians: dict[str, list[float]] = {name: [] for name in runtimes}
        for index in range(rounds):
            # The order rotates, so that a drift in the machine's speed favours nobody.
            first = index % len(runtimes)
            for name in runtimes[first:] + runtimes[:first]:
                medians[name].append(statistics.median(workers[name].take_turn(seconds / rounds).run_seconds))

    ours, *others = (worker.start.outputs for worker in workers.values())
    errors = [relative_error(a, b) for theirs in others for a, b in zip(ours, theirs, strict=True)]
    # max() would drop a NaN.
    worst = max((error if error >= 0 else float("inf") for error in errors), default=0.0)
    return Result(
        {name: statistics.median(times) for name, times in medians.items()}, worst, worst <= workload.tolerance
    )


def print_header(runtimes: list[str]) -> None:
    times = "".join(f"{' ' + name + ' ms':>16}{'peak':>6}" for name in runtimes)
    ratios = "".join(f"{'vs ' + peer:>16}" for peer in runtimes[1:])
    print(f"{'workload':<27}{'GFLOP':>6}{times}{ratios}{'error' if ratios else '':>9}")


def print_row(workload: Workload, result: Result, flops: int, peak: float) -> None:
    times = "".join(
        f"{seconds * 1e3:>16.3f}{f'{flops / seconds / peak:.0%}' * (flops > 0):>6}"
        for seconds in result.seconds.values()
    )
    ratios = "".join(f"{result.speed_over(peer):>15.2f}x" for peer in list(result.seconds)[1:])
    error = f"{result.error:>9.0e}" if ratios else ""
    verdict = "  OUTPUTS DIFFER" if not result.agrees else ""
    print(f"{workload.name:<27}{f'{flops / 1e9:.2f}' * (flops > 0):>6}{times}{ratios}{error}{verdict}", flush=True)


def print_summary(runtimes: list[str], results: list[Result]) -> None:
    for peer in runtimes[1:]:
        ratios = [result.speed_over(peer) for result in results]
        mean = statistics.geometric_mean(ratios)
        print(f"{runtimes[0]} vs {peer}: geometric mean {mean:.2f}x, lowest {min(ratios):.2f}x")
