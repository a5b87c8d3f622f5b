"""Draws the ratios as an SVG bar chart, on a logarithmic scale round 1."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench.speed import Result
from bench.table import by_workload

TICKS = (0.75, 1, 1.25, 1.5, 2, 3, 4)
COLOURS = ("#8fb8de", "#1f5f9e", "#0b2a47")
WIDTH, ROW = 760, 18


def _x(ratio: float) -> int:
    return round(330 + 200 * math.log2(min(max(ratio, 0.65), 4.3)))


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{text}</text>'


def draw(groups: Mapping[str, Sequence[Result]], path: Path) -> None:
    marks, y = [], 50
    counts = sorted({result.threads for results in groups.values() for result in results})
    colours = {threads: COLOURS[index % len(COLOURS)] for index, threads in enumerate(counts)}
    for title, results in groups.items():
        y += ROW + 4
        marks.append(_text(8, y - 5, title, 'font-weight="bold"'))
        for row in by_workload(results):
            marks.append(_text(20, y + 12, row[0].workload.name))
            height = (ROW - 4) // len(row)
            for index, result in enumerate(row):
                left, right = sorted((_x(1), _x(result.ratio)))
                box = f'x="{left}" y="{y + 2 + index * height}" width="{max(1, right - left)}" height="{height}"'
                marks.append(f'<rect {box} fill="{colours[result.threads]}"/>')
            y += ROW
    frame = [f'<rect width="{WIDTH}" height="{y + 8}" fill="white"/>', _text(8, 18, "Speed over the faster peer")]
    for index, (threads, colour) in enumerate(colours.items()):
        frame.append(f'<rect x="{330 + 100 * index}" y="9" width="10" height="10" fill="{colour}"/>')
        frame.append(_text(345 + 100 * index, 18, f"{threads} thread{'s' * (threads > 1)}"))
    for tick in TICKS:
        frame.append(f'<path d="M{_x(tick)} 50V{y}" stroke="{"black" if tick == 1 else "#ddd"}"/>')
        frame.append(_text(_x(tick), 44, f"{tick:g}&#215;", 'text-anchor="middle"'))
    size = f'width="{WIDTH}" height="{y + 8}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    path.write_text("\n".join([head, *frame, *marks, "</svg>\n"]))
