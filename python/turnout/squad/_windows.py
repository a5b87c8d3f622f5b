"""Turns questions into the model's inputs, and its logits back into text."""

import functools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from turnout.squad._data import InputError, Question

Span = tuple[int, int]
LONGEST_QUESTION = 64
LONGEST_ANSWER = 30


@dataclass(frozen=True)
class Window:
    question: int  # its position in the file
    ids: list[int]
    types: list[int]
    first: int  # where the context begins among the ids
    spans: list[Span]  # the characters of each of the context's tokens


class Cutter:
    def __init__(self, tokenizer_file: Path, length: int, overlap: int) -> None:
        try:
            from tokenizers import Tokenizer
        except ImportError:
            raise InputError("this needs a tokenizer: pip install 'turnout[squad]'") from None
        try:
            description = json.loads(tokenizer_file.read_bytes())
            tokenizer: Any = Tokenizer.from_str(json.dumps(description | {"padding": None, "truncation": None}))
        except Exception as error:
            raise InputError(f"cannot read the tokenizer {tokenizer_file}: {error}") from None
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        self._length, self._overlap = length, overlap
        self._ids_of = functools.cache(self._encode)
        pads = (
            token["id"]
            for token in description.get("added_tokens", [])
            if token["content"].lower() in ("[pad]", "<pad>")
        )
        self.padding: int = next(pads, 0)

        # Where the tokenizer puts its own tokens shows in how it joins two texts.
        (sample,) = self._tokenizer.encode_batch([("a", "b")])
        self._frame, self._types = list(sample.ids), list(sample.type_ids)
        self._places = [self._frame.index(self._encode(text)[0]) for text in "ab"]

    def windows(self, number: int, question: Question) -> Iterator[Window]:
        asked = self._encode(question.text.strip())[:LONGEST_QUESTION]
        tokens = [token for word in re.finditer(r" ?\S+", question.context) for token in self._tokens_of(word)]
        room = self._length - len(asked) - (len(self._frame) - 2)
        if room <= self._overlap:
            raise InputError(
                f"question {question.name} leaves {room} tokens of a window, no more than the overlap: raise --length"
            )
        a, b = self._places
        for start in range(0, max(len(tokens) - self._overlap, 1), room - self._overlap):
            part = tokens[start : start + room]
            front = [*self._frame[:a], *asked, *self._frame[a + 1 : b]]
            ids = [*front, *(token for token, _ in part), *self._frame[b + 1 :]]
            types = [self._types[a]] * len(front) + [self._types[b]] * (len(ids) - len(front))
            yield Window(number, ids, types, len(front), [span for _, span in part])

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode_batch([text], add_special_tokens=False)[0].ids)

    def _tokens_of(self, word: re.Match[str]) -> Iterator[tuple[int, Span]]:
        """Not every tokenizer gives offsets. So a word is cut wherever its beginning gives its first tokens."""
        text, ids = word[0], self._ids_of(word[0])
        done, start = 0, len(text) - len(text.lstrip())
        for piece in re.finditer(r"[^\W\u3400-\u9fff]+|\S", text):
            front = self._ids_of(text[: piece.end()])
            if len(front) > done and front == ids[: len(front)]:
                yield from ((token, (word.start() + start, word.start() + piece.end())) for token in front[done:])
                done, start = len(front), piece.end()


def best_span(window: Window, starts: NDArray[Any], ends: NDArray[Any]) -> tuple[float, Span]:
    if not window.spans:
        return -np.inf, (0, 0)
    context = slice(window.first, window.first + len(window.spans))
    distance = np.arange(len(window.spans)) - np.arange(len(window.spans))[:, None]
    sums = starts[context, None].astype(np.float32) + ends[context]
    first, last = divmod(
        int(np.where((distance >= 0) & (distance < LONGEST_ANSWER), sums, -np.inf).argmax()), len(window.spans)
    )
    return float(sums[first, last]), (window.spans[first][0], window.spans[last][1])
