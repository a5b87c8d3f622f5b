"""Times Turnout, onnxruntime and OpenVINO in turns, in fp32. A ratio above 1 means that the first is faster."""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from bench import footprint, speed, workloads
from bench.runtimes import PEERS, RUNTIMES
from bench.work import count_flops, measure_peak
from tools.models import UnreachableError


def parse_arguments() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", help="such as resnet50, minilm or minilm-1x128; default: all eight")
    parser.add_argument("-r", "--runtimes", nargs="+", choices=list(RUNTIMES), default=PEERS)
    parser.add_argument("-t", "--threads", nargs="+", type=int, default=sorted({1, cores}))
    parser.add_argument("-s", "--seconds", type=float, default=2.5, help="for each runtime on each row")
    parser.add_argument("--rounds", type=int, default=6, help="turns that those seconds are divided into")
    parser.add_argument(
        "--only",
        choices=["speed", "others", "memory", "placement", "failover", "auto", "openvino"],
        help="default: all, or speed if workloads are named",
    )
    parser.add_argument("--fma-peak", type=Path, default=Path("build/bin/fma_peak"), help="the built fma_peak program")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or min(arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    try:
        arguments.workloads = workloads.select(arguments.workloads)
    except ValueError as error:
        parser.error(str(error))
    return arguments


def report_speed(arguments: argparse.Namespace, chosen: Sequence[workloads.Workload]) -> bool:
    """Returns whether the runtimes' outputs agreed."""
    flops = {workload: 0 if workload in workloads.OTHERS else count_flops(workload) for workload in chosen}
    runtimes = [name for name in arguments.runtimes if name != "openvino" or all(flops.values())]
    results = []
    for threads in arguments.threads:
        peak, instruction_set = measure_peak(arguments.fma_peak, threads)
        print(
            f"\n{threads} thread{'s' * (threads > 1)}; measured FMA peak {peak / 1e9:.0f} GFLOP/s ({instruction_set})"
        )
        speed.print_header(runtimes)
        for workload, count in flops.items():
            results.append(speed.measure(workload, runtimes, threads, arguments.seconds, arguments.rounds))
            speed.print_row(workload, results[-1], count, peak)
        speed.print_summary(runtimes, results[-len(flops) :])
    if len(arguments.threads) > 1 and len(runtimes) > 1:
        print("\nAll thread counts")
        speed.print_summary(runtimes, results)
    return all(result.agrees for result in results)


def main() -> None:
    arguments = parse_arguments()
    try:
        everything = not (arguments.only or arguments.workloads)
        agreed = arguments.only not in (None, "speed") or report_speed(
            arguments, arguments.workloads or workloads.STANDARD
        )
        if arguments.only == "others" or everything:
            agreed &= report_speed(arguments, workloads.OTHERS)
        if arguments.only == "openvino":
            arguments.runtimes = ["turnout-openvino", "openvino"]
            agreed &= report_speed(arguments, arguments.workloads or workloads.STANDARD)
        if arguments.only == "memory" or everything:
            for workload in arguments.workloads or [workloads.FOOTPRINT]:
                footprint.report(workload, arguments.runtimes, max(arguments.threads))
        if arguments.only == "placement" or everything:
            sys.stdout.flush()
            subprocess.run([arguments.fma_peak.with_name("placement_time")], check=True)
        if arguments.only == "failover" or everything:
            # Imported late: the peers' processes import this module too, and should not pay for Turnout.
            from bench import failover

            failover.report(arguments.fma_peak.parents[1])
        if arguments.only == "auto" or everything:
            from bench import choosing

            choosing.report(max(arguments.threads))
    except (UnreachableError, FileNotFoundError) as error:
        sys.exit(str(error))
    if not agreed:
        sys.exit("Outputs differ, so the times above compare different work.")


if __name__ == "__main__":
    main()
