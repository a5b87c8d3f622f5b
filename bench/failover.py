"""What failover and isolation cost. The device is OpenCL's, and its fault a real lack of memory."""

import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import turnout
from bench.workloads import Workload

TURNS = 15
Call = Callable[[], object]


def dense_model(width: int) -> bytes:
    weights = numpy_helper.from_array(np.eye(width, dtype=np.float32), "w")
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width]) for name in "xy")
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "dense", [x], [y], [weights])
    return bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString())


def open_session(model: bytes | Path, providers: list[Any], **settings: object) -> turnout.InferenceSession:
    options = turnout.SessionOptions()
    options.intra_op_num_threads = 1
    for name, setting in settings.items():
        setattr(options, name, setting)
    return turnout.InferenceSession(model, options, providers)


def seconds_of(call: Call, pause: float) -> float:
    if pause:
        time.sleep(pause)
    begin = time.perf_counter()
    call()
    return time.perf_counter() - begin


def in_turns(first: Call, second: Call, repeats: int, pause: float = 0) -> tuple[float, float]:
    """The first's median time, and the median of what the second takes more."""

    def turn(call: Call) -> float:
        return statistics.median(seconds_of(call, pause) for _ in range(repeats))

    pairs = [(turn(first), turn(second)) if i % 2 else (turn(second), turn(first))[::-1] for i in range(TURNS)]
    return statistics.median(a for a, _ in pairs), statistics.median(b - a for a, b in pairs)


def print_row(label: str, base: float, extra: float) -> None:
    print(f"{label:<58}{base * 1e6:>12.1f}{extra * 1e6:>+12.1f}{extra / base:>+9.1%}", flush=True)


def report_healthy_run(build: Path) -> None:
    """The example plugin is the quickest provider that can fail. The cost is fixed, so a small run shows it best."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(dense_model(48))
        file.flush()
        command: list[Path | str] = [
            build / "bin/routing_time",
            file.name,
            build / "plugins/libexample_provider.so",
            "48",
        ]
        base, extra = map(float, subprocess.check_output(command).split())
    print_row("a healthy run, ready to fail over", base, extra)


def report_isolation() -> None:
    feeds = {"x": np.ones((1, 64), np.float32)}
    here, there = (open_session(dense_model(64), [("cpu", {"isolate": isolate})]) for isolate in (False, True))
    for label, pause, repeats in (("back to back", 0, 2000), ("5 ms apart", 0.005, 20)):
        times = in_turns(lambda: here.run(None, feeds), lambda: there.run(None, feeds), repeats, pause)
        print_row(f"a small run in a worker, {label}", *times)


def report_failover() -> None:
    workload, small = Workload("minilm", 16, 256), Workload("minilm", 1, 8)
    feeds = workload.feeds()
    for prepared in (True, False):
        totals = []
        for _ in range(5):
            device = ("opencl", {"gpu_mem_limit": 115_000_000, "blas": 0})
            session = open_session(workload.path, [device, "cpu"], prepare_reserve=prepared)
            session.run(None, small.feeds())
            totals.append(seconds_until_failover(session, feeds))
        label = "from the call to the start of " + (
            "a prepared reserve" if prepared else "a reserve that is compiled then"
        )
        print(f"{label:<70}{statistics.median(totals) * 1e6:>12.1f}", flush=True)


def seconds_until_failover(session: turnout.InferenceSession, feeds: dict[str, Any]) -> float:
    """The warning comes when the reserve is ready and about to run."""
    moments = []
    with warnings.catch_warnings(action="always"):
        warnings.showwarning = lambda *_: moments.append(time.perf_counter())
        begin = time.perf_counter()
        session.run(None, feeds)
    assert session.health()["OpenCLExecutionProvider"].failovers == {"out_of_memory": 1}
    return moments[0] - begin


def report(build: Path) -> None:
    print(f"\n{'failover and isolation':<58}{'without, µs':>12}{'more, µs':>12}")
    report_healthy_run(build)
    report_isolation()
    report_failover()
