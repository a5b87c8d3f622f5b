"""python -m turnout.squad, on a model that answers with the number in the text."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from node_models import model, node, value
from tools.models import hub
from turnout.squad._data import Question
from turnout.squad._scores import score

FILLER = "Größere Züge (trains) run here. " * 30
RECORDS = [
    {"id": "near", "question": "When?", "context": "It left in (1907), at dawn.", "answers": ["1907"]},
    {
        "id": "far",
        "question": "When?",
        "context": f"{FILLER}It left in 1907.\n{FILLER}",
        "answers": ["soon", "in 1907"],
    },
]
UNANSWERABLE = {"id": "none", "question": "When?", "context": FILLER, "answers": []}


def as_squad(records):
    def paragraph(record):
        answers = [{"text": text, "answer_start": 0} for text in record["answers"]]
        return {
            "context": record["context"],
            "qas": [{"id": record["id"], "question": record["question"], "answers": answers}],
        }

    return json.dumps(
        {"version": "1.1", "data": [{"paragraphs": list(map(paragraph, records))}]}, indent=1, ensure_ascii=False
    )


def as_lines(records):
    return "".join(json.dumps(record | {"answers": {"text": record["answers"]}}) + "\n" for record in records)


def write_reader(folder):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(hub.TOKENIZER, folder / "tokenizer.json")
    vocabulary = json.loads(hub.TOKENIZER.read_bytes())["model"]["vocab"]
    logits = np.zeros(len(vocabulary), np.float32)
    logits[[vocabulary["[CLS]"], vocabulary["1907"]]] = 1, 2
    nodes = [node("Gather", "logits input_ids", "start_logits"), node("Relu", "start_logits", "end_logits")]
    source = model(
        nodes, [value("input_ids", np.int64, ["b", "n"])], ["start_logits", "end_logits"], {"logits": logits}
    )
    (folder / "model.onnx").write_bytes(source.SerializeToString())


@pytest.fixture
def squad(real_model, tmp_path):
    real_model("minilm")
    write_reader(tmp_path)

    def run(content, *more):
        (tmp_path / "data.json").write_bytes(content)
        arguments = ["--model", ".", "--data", "data.json", "--length", "64", "--overlap", "16", *more]
        return subprocess.run(
            [sys.executable, "-m", "turnout.squad", *arguments],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )

    return run


def figures(result):
    assert (result.returncode, result.stderr) == (0, "")
    return [(round(each["exact_match"], 1), round(each["f1"], 1)) for each in json.loads(result.stdout)["results"]]


@pytest.mark.parametrize(
    "content",
    [
        as_squad(RECORDS).encode(),
        as_squad(RECORDS).replace("\n", "\r\n").encode("utf-8-sig"),
        as_squad(RECORDS).encode("utf-16"),
        as_lines(RECORDS).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    ],
    ids=["plain", "Windows", "UTF-16", "JSON Lines"],
)
def test_an_answer_is_found_in_any_window_however_the_file_was_saved(squad, content):
    assert figures(squad(content, "--json")) == [(50, 83.3)]


def test_version_2_and_providers_side_by_side(squad, opencl):
    content = as_squad([*RECORDS, UNANSWERABLE]).encode()
    assert figures(squad(content, "--providers", opencl, "--providers", "cpu", "--json")) == [(66.7, 88.9)] * 2
    assert "100% on CPUExecutionProvider (" in squad(content).stdout


@pytest.mark.parametrize(
    ("content", "more", "words"),
    [
        (as_squad(RECORDS).encode("latin-1"), [], "not UTF-8"),
        (as_squad(RECORDS).encode()[:-9], [], "is not JSON"),
        (b'{"id": "1", "context": "a", "question": "b"}', [], "has no 'answers'"),
        (b"[1]", [], "not in SQuAD's format"),
        (b"", [], "holds no questions"),
        (as_lines(RECORDS).encode(), ["--providers", "CoreML,cpu"], "does none of the work"),
        (as_lines(RECORDS).encode(), ["--length", "20"], "raise --length"),
        (as_lines(RECORDS).encode(), ["--model", "absent.onnx"], "no file or folder absent.onnx"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_wrong_is_named(squad, content, more, words):
    result = squad(content, *more)
    assert (result.returncode, words in result.stderr, "Traceback" in result.stderr) == (1, True, False)


@pytest.mark.parametrize(
    ("answer", "references", "expected"),
    [
        ("The  Denver-Broncos!", ["denverbroncos"], (100, 100)),
        ("red red blue", ["a red green", "yellow"], (0, 40)),
        ("", ["the", "x"], (0, 0)),
        ("an", [], (100, 100)),
        ("x", [], (0, 0)),
    ],
)
def test_the_rules_of_scoring(answer, references, expected):
    assert score([Question("", "", "", references)], [answer]) == pytest.approx(expected)
