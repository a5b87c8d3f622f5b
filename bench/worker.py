"""One runtime on one workload, in a process of its own.

Apart, the runtimes cannot disturb each other's allocator or thread affinity, and each has its own peak memory.
"""

import functools
import multiprocessing
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import runtimes
from bench.generation import generate
from bench.workloads import Workload

# A run shorter than this is repeated, untimed, at the start of a turn: to wake threads and refill caches.
WARM_UP_SECONDS = 0.05


class RefusedError(Exception):
    """The runtime cannot run the model."""


@dataclass(frozen=True)
class Start:
    load_seconds: float  # creating the session, with the runtime imported
    first_run_seconds: float
    outputs: list[NDArray[Any]]


@dataclass(frozen=True)
class Turn:
    run_seconds: list[float]
    runs_a_second: float  # of all callers together
    peak_bytes: int


class Worker:
    def __init__(self, runtime: str, workload: Workload, threads: int, callers: int = 1) -> None:
        context = multiprocessing.get_context("spawn")
        self._label = f"{runtime} on {workload.name}"
        self._connection, remote = context.Pipe()
        self._process = context.Process(target=_serve, args=(remote, runtime, workload, threads, callers), daemon=True)
        self._process.start()
        remote.close()
        self.start: Start = self._receive()

    def begin_turn(self, seconds: float) -> None:
        """Runs the model for about that long, and at least once."""
        self._connection.send(seconds)

    def end_turn(self) -> Turn:
        turn: Turn = self._receive()
        return turn

    def take_turn(self, seconds: float) -> Turn:
        self.begin_turn(seconds)
        return self.end_turn()

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()

    def _receive(self) -> Any:
        try:
            reply = self._connection.recv()
        except EOFError:
            self._process.join()
            reply = f"it ended with status {self._process.exitcode}"
        if isinstance(reply, str):
            self.close()
            raise RefusedError(f"{self._label}: {reply}")
        return reply


def _serve(connection: Connection, runtime: str, workload: Workload, threads: int, callers: int) -> None:
    path, feeds = workload.path, workload.feeds()
    runtimes.import_runtime(runtime)
    try:
        begin = time.perf_counter()
        call = runtimes.load(runtime, path, None if workload.generates else feeds, threads, callers)
        loaded = time.perf_counter()
        run: Callable[[], Any] = functools.partial(call, feeds)
        if workload.generates:
            run = functools.partial(generate, call, feeds, workload.generates)
        outputs = run()
    except Exception as error:
        connection.send(str(error))
        return
    latest = time.perf_counter() - loaded
    reply: Start | Turn = Start(loaded - begin, latest, [_as_numbers(output) for output in outputs])
    del outputs
    pool = ThreadPoolExecutor(callers)
    while True:
        wait_until_idle()
        connection.send(reply)
        seconds = connection.recv()
        if latest < WARM_UP_SECONDS:
            _time_runs(run, min(seconds, WARM_UP_SECONDS))
        begin = time.perf_counter()
        each = (
            list(pool.map(_time_runs, [run] * callers, [seconds] * callers))
            if callers > 1
            else [_time_runs(run, seconds)]
        )
        rate = sum(map(len, each)) / (time.perf_counter() - begin)
        reply = Turn(each[0], rate, peak_bytes())
        latest = min(reply.run_seconds)


def _as_numbers(output: Any) -> NDArray[Any]:
    """A classifier gives its labels, which may be strings, and a dict of scores for each row."""
    if isinstance(output, list):
        return np.array([list(row.values()) for row in output])
    return (
        np.array([zlib.crc32(text.encode()) for text in output.ravel()]) if output.dtype == object else np.array(output)
    )


def _time_runs(run: Callable[[], Any], seconds: float) -> list[float]:
    times = []
    now = time.perf_counter()
    deadline = now + seconds
    while True:
        begin = time.perf_counter()
        run()
        now = time.perf_counter()
        times.append(now - begin)
        if now + times[-1] / 2 > deadline:
            return times


def wait_until_idle() -> None:
    """Thread pools spin for a while after a run. The next runtime's turn must not start until they sleep."""
    interval = 0.02
    for _ in range(250):
        before = time.process_time()
        time.sleep(interval)
        if time.process_time() - before < interval / 20:
            return
    raise RuntimeError("the runtime's threads still spin five seconds after its last run")


def peak_bytes() -> int:
    # Not getrusage: its figure survives exec, so it would include the parent's peak.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024
