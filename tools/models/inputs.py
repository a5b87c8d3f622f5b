"""Seeded inputs in the range that each kind of model expects."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Feeds = dict[str, NDArray[Any]]

CLS, SEP, FIRST_WORD, VOCABULARY = 101, 102, 1996, 29000


def tokens(batch: int, length: int, *, padded: bool = False) -> Feeds:
    """Input of MiniLM and BERT. With `padded`, the rows have different lengths, as in a batch of sentences."""
    random = np.random.default_rng([batch, length])
    lengths = random.integers(1, length + 1, (batch, 1)) if padded else np.full((batch, 1), length)
    position = np.arange(length)
    ids = random.integers(FIRST_WORD, VOCABULARY, (batch, length))
    ids[position == lengths - 1] = SEP
    ids[:, 0] = CLS
    mask = (position < lengths).astype(np.int64)
    return {"input_ids": ids * mask, "attention_mask": mask, "token_type_ids": mask * (position > lengths // 2)}


def images(batch: int, height: int = 224, width: int = 224) -> NDArray[np.float32]:
    """Normalised images: blocks of colour under noise, so that both edges and texture are present."""
    random = np.random.default_rng([batch, height, width])
    blocks = random.uniform(-1, 1, (batch, 3, height // 8 + 1, width // 8 + 1)).repeat(8, axis=2).repeat(8, axis=3)
    return (blocks[..., :height, :width] + random.normal(0, 0.1, (batch, 3, height, width))).astype(np.float32)


def print_like(batch: int, height: int, width: int) -> NDArray[np.float32]:
    """Lines of dark strokes on paper. A text detector finds nothing in noise, and zeros are easy to match."""
    random = np.random.default_rng([batch, height, width])
    strokes = random.random((batch, 1, height // 4 + 1, width // 2 + 1)) < 0.5
    ink = strokes.repeat(4, axis=2).repeat(2, axis=3)[..., :height, :width]
    row, column = np.ogrid[:height, :width]
    ink = ink & (abs(row % 48 - 24) < 9) & (column % 14 < 10) & (column > 8) & (column < width - 8)
    return (np.where(ink, -0.9, 0.9) + random.normal(0, 0.03, (batch, 3, height, width))).astype(np.float32)


def voice(batch: int, samples: int, rate: int) -> NDArray[np.float32]:
    """A vowel-like sound that comes and goes, so that a voice detector's answer moves."""
    random = np.random.default_rng([batch, samples, rate])
    time = np.arange(samples) / rate
    pitch = random.uniform(100, 180, (batch, 1))
    phase = 2 * np.pi * pitch * (time + 0.004 * np.sin(2 * np.pi * 3 * time))
    sound = random.normal(0, 0.003, (batch, samples))
    for harmonic in range(1, 20):
        formants = sum(np.exp(-(((harmonic * pitch - centre) / 200) ** 2)) for centre in (600, 1200, 2500))
        sound += 0.1 * (formants + 0.3 / harmonic) * np.sin(harmonic * phase) * np.sin(2 * np.pi * 1.5 * time) ** 2
    return sound.astype(np.float32)


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """The L2 norm of the difference, over that of `expected`. Infinite if the shapes differ."""
    if actual.shape != expected.shape:
        return float("inf")
    reference = expected.astype(np.float64)
    difference = np.sqrt(np.sum((actual - reference) ** 2))
    return float(difference / max(np.sqrt(np.sum(reference**2)), np.finfo(np.float32).tiny))
