"""Reads SQuAD's JSON, and the JSON Lines that the `datasets` library writes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class InputError(Exception):
    """Something that the user has to mend."""


@dataclass(frozen=True)
class Question:
    name: str
    text: str
    context: str
    answers: list[str]  # empty if it has none


def read_questions(path: Path) -> list[Question]:
    try:
        content = path.read_bytes()
        questions = [
            _question(record)
            for document in _documents(content.decode(json.detect_encoding(content)))
            for record in _records(document)
        ]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text (byte {error.start}): save it as UTF-8, and not compressed or as Parquet"
        ) from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON: {error.msg} at line {error.lineno}, column {error.colno}") from None
    except KeyError as error:
        raise InputError(f"{path} is not in SQuAD's format: an entry has no {error}") from None
    except (TypeError, AttributeError):
        raise InputError(
            f"{path} is not in SQuAD's format: expected questions with a context and answers, as text"
        ) from None
    if not questions:
        raise InputError(f"{path} holds no questions")
    return questions


def _documents(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while True:
        while position < len(text) and text[position].isspace():
            position += 1
        if position == len(text):
            return
        document, position = decoder.raw_decode(text, position)
        yield document


def _records(entry: Any) -> Iterator[dict[str, Any]]:
    """Each question with its context, however deep it lies."""
    if isinstance(entry, list):
        for each in entry:
            yield from _records(each)
    elif "qas" in entry.keys():  # noqa: SIM118 - a string has no keys, which is the check
        yield from ({"context": entry["context"], **record} for record in entry["qas"])
    elif "data" in entry or "paragraphs" in entry:
        yield from _records(entry.get("data", entry.get("paragraphs")))
    else:
        yield entry


def _question(record: dict[str, Any]) -> Question:
    answers = record["answers"]
    texts = answers["text"] if isinstance(answers, dict) else [answer["text"] for answer in answers]
    if not isinstance(texts, list) or not all(
        isinstance(text, str) for text in (record["question"], record["context"], *texts)
    ):
        raise TypeError
    return Question(str(record["id"]), record["question"], record["context"], texts)
