"""Runs the windows through a session, which may be another runtime's."""

import statistics
import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from turnout.squad._data import InputError, Question
from turnout.squad._windows import Window, best_span


def _feeds(session: Any, batch: Sequence[Window], padding: int, longest: int) -> dict[str, Any]:
    feeds = {}
    for declared in session.get_inputs():
        is_mask, is_type = "mask" in declared.name, "type" in declared.name or "segment" in declared.name
        if not (is_mask or is_type or "input" in declared.name) or declared.type not in (
            "tensor(int64)",
            "tensor(int32)",
        ):
            raise InputError(
                f"the model's input {declared.name!r} is none of token ids, an attention mask and token types"
            )
        tokens = max(len(window.ids) for window in batch)
        # Some providers compile for each shape, so the shapes are kept few.
        needed = len(batch), min(tokens + -tokens % 32, longest)
        shape = [
            size if isinstance(size, int) else free
            for size, free in zip(declared.shape or needed, needed, strict=False)
        ]
        if shape[1] < tokens:
            raise InputError(f"the model takes {shape[1]} tokens: pass --length {shape[1]}")
        array = feeds[declared.name] = np.full(shape, 0 if is_mask or is_type else padding, declared.type[7:-1])
        for row, window in zip(array, batch, strict=False):
            row[: len(window.ids)] = 1 if is_mask else window.types if is_type else window.ids
    return feeds


def _logit_names(session: Any) -> list[str]:
    names = [output.name for output in session.get_outputs()]
    named = [name for part in ("start", "end") for name in names if part in name]
    if len(named) != 2 and len(names) != 2:
        raise InputError(
            f"the model does not answer questions: expected start and end logits, but its outputs are {names}"
        )
    return named if len(named) == 2 else names


def answer(
    session: Any,
    questions: Sequence[Question],
    windows: Sequence[Window],
    batch_size: int,
    padding: int,
    may_abstain: bool,
    label: str,
) -> tuple[list[str], float]:
    """The answers, and the seconds that the runs took, each as the median for its shape, to leave out compiling."""
    names, declared = _logit_names(session), session.get_inputs()[0].shape
    batch_size = declared[0] if declared and isinstance(declared[0], int) else batch_size
    # Windows of like length share a batch, so that little of it is padding.
    order = sorted(windows, key=lambda window: -len(window.ids))
    best = [(-np.inf, (0, 0))] * len(questions)
    silence = [np.inf] * len(questions)
    times: dict[tuple[int, ...], list[float]] = {}
    for done in range(0, len(order), batch_size):
        _show_progress(f"{label} [{'#' * (30 * done // len(order)):<30}] {done}/{len(order)}")
        batch = order[done : done + batch_size]
        feeds = _feeds(session, batch, padding, len(order[0].ids))
        began = time.perf_counter()
        starts, ends = session.run(names, feeds)
        times.setdefault(starts.shape, []).append(time.perf_counter() - began)
        if starts.ndim != 2 or starts.shape != ends.shape:
            raise InputError(f"the model does not answer questions: its outputs {names} have no logit for each token")
        for window, start, end in zip(batch, starts, ends, strict=False):
            best[window.question] = max(best[window.question], best_span(window, start, end))
            silence[window.question] = min(silence[window.question], start[0] + end[0])
    _show_progress("")
    seconds = sum(statistics.median_low(each) * len(each) for each in times.values())
    found = zip(questions, best, silence, strict=True)
    return [
        "" if may_abstain and quiet > logit else each.context[slice(*span)] for each, (logit, span), quiet in found
    ], seconds


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
