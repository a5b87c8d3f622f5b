"""Greedy decoding with GPT-2 and its cache, in which every step has a new shape."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.runtimes import Run
from tools.models.inputs import Feeds

PROMPT_LENGTH = 16


def generate(run: Run, example: Feeds, tokens: int) -> Sequence[NDArray[Any]]:
    """Returns the prompt's last logits. Later ones would differ between runtimes once a close call had."""
    cache = {name: array[:, :, :0] for name, array in example.items() if name.startswith("past.")}
    ids = np.arange(262, 262 + PROMPT_LENGTH)[None]
    first = []
    for step in range(tokens):
        logits, *present = run({"ids": ids, "mask": np.ones((1, PROMPT_LENGTH + step), np.int64), **cache})
        ids, cache = logits[:, -1:].argmax(-1), dict(zip(cache, present, strict=True))
        if step == 0:
            first.append(logits[:, -1].copy())
    return first
