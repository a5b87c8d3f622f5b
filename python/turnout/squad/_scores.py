"""Exact match and F1, as SQuAD defines them."""

import re
import string
from collections import Counter
from collections.abc import Sequence

from turnout.squad._data import Question

WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)


def words_of(text: str) -> list[str]:
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(WITHOUT_PUNCTUATION)).split()


def overlap(found: list[str], right: list[str]) -> float:
    if not found or not right:
        return float(found == right)
    return 2 * (Counter(found) & Counter(right)).total() / (len(found) + len(right))


def score(questions: Sequence[Question], answers: Sequence[str]) -> tuple[float, float]:
    """Both in percent. Each question counts its best reference, and one that has none wants the empty answer."""
    exact = f1 = 0.0
    for question, answer in zip(questions, answers, strict=True):
        found, references = words_of(answer), list(filter(None, map(words_of, question.answers))) or [[]]
        exact += found in references
        f1 += max(overlap(found, reference) for reference in references)
    return 100 * exact / len(questions), 100 * f1 / len(questions)
