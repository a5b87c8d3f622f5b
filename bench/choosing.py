"""Where `auto` ends, against each single provider that it could have picked."""

import statistics
import time

import turnout
from bench.workloads import STANDARD, Workload

RIVALS = ("cpu", "openvino", "cuda", "rocm", "migraphx")
TURNS = 7


def report_one(workload: Workload, rivals: list[str], threads: int) -> None:
    options, feeds = turnout.SessionOptions(), workload.feeds()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    sessions = {"auto": turnout.InferenceSession(workload.path, options, [("auto", {"cache_dir": ""})])}
    sessions["auto"].run(None, feeds)
    while sessions["auto"].placement().is_measuring:
        time.sleep(0.05)
    sessions |= {name: turnout.InferenceSession(workload.path, options, [name]) for name in rivals}

    times: dict[str, list[float]] = {name: [] for name in sessions}
    for _ in range(TURNS):
        for name, session in sessions.items():
            # The one before has threads that still spin.
            time.sleep(0.03)
            runs = [time.perf_counter()]
            while len(runs) < 3 or runs[-1] < runs[0] + 0.1:
                session.run(None, feeds)
                runs.append(time.perf_counter())
            times[name].append(runs[-1] - runs[-2])
    medians = {name: statistics.median(series) for name, series in times.items()}
    best = min(rivals, key=medians.__getitem__)
    columns = "".join(f"{name:>10}{seconds * 1e3:>9.2f} ms" for name, seconds in medians.items())
    chosen = sessions["auto"].get_providers()[0].removesuffix("ExecutionProvider")
    print(
        f"{workload.name:<18}{columns}   chose {chosen}: {medians['auto'] / medians[best] - 1:+.1%} on {best}",
        flush=True,
    )


def report(threads: int) -> None:
    usable = {status.name.lower().removesuffix("executionprovider") for status in turnout.devices() if status.usable}
    print()
    for workload in STANDARD:
        report_one(workload, [name for name in RIVALS if name in usable], threads)
