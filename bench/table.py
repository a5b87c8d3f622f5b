"""Prints the speeds: row by row while they are measured, and at the end as the manual's table."""

import statistics
from collections.abc import Mapping, Sequence

from bench.speed import Result


def print_header(runtimes: Sequence[str]) -> None:
    times = "".join(f"{' ' + name + ' ms':>20}" for name in runtimes)
    print(f"{'workload':<27}{times}{'peak':>6}{'ratio':>8}  errors")


def print_row(result: Result, runtimes: Sequence[str], flops: int, peak: float) -> None:
    times = "".join(
        f"{f'{result.seconds[name] * 1e3:.4f}' if name in result.seconds else '-':>20}" for name in runtimes
    )
    share = f"{flops / result.own_seconds / peak:.0%}" * (flops > 0)
    errors = " ".join(f"{error:.0e}" for error in result.errors.values()) + "  OUTPUTS DIFFER" * (not result.agrees)
    print(f"{result.workload.name:<27}{times}{share:>6}{result.ratio:>7.2f}x  {errors}", flush=True)


def by_workload(results: Sequence[Result]) -> list[list[Result]]:
    names = dict.fromkeys(result.workload.name for result in results)
    return [[result for result in results if result.workload.name == name] for name in names]


def print_markdown(groups: Mapping[str, Sequence[Result]]) -> None:
    for title, results in groups.items():
        rows = by_workload(results)
        heads = [f"{result.threads} thread{'s' * (result.threads > 1)}, ms | Ratio | Against" for result in rows[0]]
        print(f"\n| {title} | {' | '.join(heads)} |\n| --- |{' ---: | ---: | --- |' * len(heads)}")
        for row in rows:
            print(f"| {row[0].workload.name} | {' | '.join(map(_cells, row))} |")
        means = [statistics.geometric_mean(result.ratio for result in column) for column in zip(*rows, strict=True)]
        print(f"| geometric mean |{''.join(f' | **{mean:.2f}** | |' for mean in means)}")


def _cells(result: Result) -> str:
    peer = min(result.peers, key=result.seconds.__getitem__, default="")
    milliseconds = result.own_seconds * 1e3
    return f"{milliseconds:.{'0f' if milliseconds >= 100 else '3g'}} | {result.ratio:.2f} | {peer}"
