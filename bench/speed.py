"""Times the runtimes in turns."""

import contextlib
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from bench.worker import RefusedError, Worker
from bench.workloads import Workload
from tools.models.inputs import relative_error


@dataclass(frozen=True)
class Result:
    workload: Workload
    threads: int
    seconds: dict[str, float]  # by runtime: the median over rounds of each round's median
    errors: dict[str, float]  # by peer: the largest relative L2 difference from the first runtime's outputs

    @property
    def own_seconds(self) -> float:
        return next(iter(self.seconds.values()))

    @property
    def agrees(self) -> bool:
        return all(error <= self.workload.tolerance for error in self.errors.values())

    @property
    def ratio(self) -> float:
        """Against the fastest peer."""
        return min((self.seconds[peer] for peer in self.errors), default=self.own_seconds) / self.own_seconds


def in_turns(names: Iterable[str], rounds: int, measure_one: Callable[[str], float]) -> dict[str, float]:
    """The median for each. The order rotates, so that a drift in the machine's speed favours nobody."""
    order = list(names)
    figures: dict[str, list[float]] = {name: [] for name in order}
    for index in range(rounds):
        first = index % len(order)
        for name in order[first:] + order[:first]:
            figures[name].append(measure_one(name))
    return {name: statistics.median(series) for name, series in figures.items()}


def measure(workload: Workload, runtimes: list[str], threads: int, seconds: float, rounds: int) -> Result:
    with contextlib.ExitStack() as stack:
        workers = {}
        for name in runtimes:
            try:
                workers[name] = stack.enter_context(contextlib.closing(Worker(name, workload, threads)))
            except RefusedError:
                # It does not read every model.
                if name != "openvino":
                    raise
        times = in_turns(
            workers, rounds, lambda name: statistics.median(workers[name].take_turn(seconds / rounds).run_seconds)
        )
    ours, *peers = workers
    return Result(workload, threads, times, {peer: _difference(workers[ours], workers[peer]) for peer in peers})


def _difference(ours: Worker, theirs: Worker) -> float:
    pairs = zip(ours.start.outputs, theirs.start.outputs, strict=True)
    errors = [relative_error(a, b) if a.shape == b.shape else float("inf") for a, b in pairs]
    # max() would drop a NaN.
    return max(error if error >= 0 else float("inf") for error in errors)
