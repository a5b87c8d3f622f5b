"""Times the runtimes in turns."""

import contextlib
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from bench.runtimes import EXACT_PEER
from bench.worker import RefusedError, Worker
from bench.workloads import Workload
from tools.models.inputs import relative_error


@dataclass(frozen=True)
class Result:
    workload: Workload
    threads: int
    seconds: dict[str, float]  # by runtime: the median over rounds of each round's median
    errors: dict[str, float]  # by judge: the largest relative L2 difference from the first runtime's outputs

    @property
    def own_seconds(self) -> float:
        return next(iter(self.seconds.values()))

    @property
    def peers(self) -> list[str]:
        return list(self.seconds)[1:]

    @property
    def agrees(self) -> bool:
        return all(error <= self.workload.tolerance for error in self.errors.values())

    @property
    def ratio(self) -> float:
        """Against the fastest peer."""
        return min((self.seconds[peer] for peer in self.peers), default=self.own_seconds) / self.own_seconds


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
    ours, *judges = workers
    if workload.is_quantized:
        judges = [EXACT_PEER]
        workers[EXACT_PEER] = Worker(EXACT_PEER, workload, threads)
        workers[EXACT_PEER].close()
    outputs = {name: workers[name].start.outputs[workload.first_compared :] for name in (ours, *judges)}
    errors = {name: difference(outputs[ours], outputs[name]) for name in judges}
    return Result(workload, threads, times, errors)


def difference(ours: Sequence[NDArray[Any]], theirs: Sequence[NDArray[Any]]) -> float:
    errors = [relative_error(a, b) for a, b in zip(ours, theirs, strict=True)]
    # max() would drop a NaN.
    return max(error if error >= 0 else float("inf") for error in errors)
