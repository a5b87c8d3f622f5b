"""`turnout run`, and the C++ example."""

import json
import subprocess

import numpy as np
import pytest
from onnx import helper

import small_models as models
import turnout

FEATURES = np.array([[1, 2, 3], [0, -1, 0]], np.float32)


@pytest.fixture
def report(cli, tmp_path):
    """Runs a model, which must succeed, and gives the JSON report."""

    def run(model, *arguments):
        (tmp_path / "given.onnx").write_bytes(model)
        result = cli("run", "given.onnx", "--json", *arguments)
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout)

    return run


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "model.onnx").write_bytes(models.linear())
    np.save(tmp_path / "features.npy", FEATURES)


def test_version_and_help(cli):
    assert cli("--version").stdout == f"turnout {turnout.__version__}\n"
    result = cli("run", "--help")
    assert result.returncode == 0
    assert "--output-dir" in result.stdout


def test_from_npy_to_npy(cli, tmp_path):
    options = ["--threads", 1, "--providers", "cpu", "--output-dir", "out/put", "--input", "features=features.npy"]
    result = cli("run", *options, "model.onnx")
    assert result.returncode == 0, result.stderr
    assert (
        "scores: float[2, 2]  first 16, 22, -2, -3  min -3  max 22  mean 8.25  -> out/put/scores.npy" in result.stdout
    )
    assert sorted(path.name for path in (tmp_path / "out/put").iterdir()) == ["negated.npy", "scores.npy"]
    np.testing.assert_array_equal(np.load(tmp_path / "out/put/negated.npy"), -FEATURES @ models.WEIGHTS)


def test_json_report_of_one_output(report):
    result = report(models.linear(), "--input", "features=features.npy", "--output", "negated")
    assert result["providers"] == ["CPUExecutionProvider"]
    assert result["inputs"][0]["made_up"] is False
    statistics = {"first": [-16, -22, 2, 3], "min": -22, "max": 3, "mean": -8.25, "non_finite": 0}
    assert result["outputs"] == [{"name": "negated", "type": "float", "shape": [2, 2], **statistics}]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_statistics_leave_out_what_is_not_finite(report, tmp_path, dtype):
    np.save(tmp_path / "x.npy", np.array([np.nan, -2.5, np.inf, 2**-24], dtype))
    (output,) = report(models.identity(dtype), "--input", "x=x.npy")["outputs"]
    assert (output["first"], output["min"], output["non_finite"]) == ([None, -2.5, None, 2**-24], -2.5, 2)


@pytest.mark.parametrize("dtype", [*models.NUMERIC_TYPES, object])
def test_inputs_are_made_up_alike_every_time(report, dtype):
    model = models.identity(dtype, ["batch", 3, None, "length"])
    first, second = (report(model, "--dim", "length=50")["outputs"][0] for _ in range(2))
    assert first == second
    assert first["shape"] == [1, 3, 1, 50]
    if dtype is not object:
        assert 0 <= first["min"] <= first["max"] <= 1
        assert first["mean"] > 0.3


def test_made_up_inputs_follow_the_given_ones(report):
    inputs = report(models.add(), "--input", "a=features.npy")["inputs"]
    assert [(value["name"], value["shape"], value["made_up"]) for value in inputs] == [
        ("a", [2, 3], False),
        ("b", [2, 3], True),
    ]


def test_any_output_name_becomes_its_own_file_in_the_folder(report, tmp_path):
    names = ["a/b:0", "a_b_0", "A_B_0", "a_b_0-2", "../up", "-x", "猫", "n" * 300, "n" * 301]
    nodes = [helper.make_node("Add", ["x", f"w{index}"], [name]) for index, name in enumerate(names)]
    weights = {f"w{index}": np.int64(index) for index in range(len(names))}
    outputs = [models.tensor(name, [], np.int64) for name in names]
    result = report(models.make(nodes, [models.tensor("x", [], np.int64)], outputs, weights), "--output-dir", "out")
    paths = [tmp_path / output["file"] for output in result["outputs"]]
    assert [path.name for path in paths[:3]] == ["a_b_0.npy", "a_b_0-2.npy", "A_B_0-3.npy"]
    assert sorted(paths) == sorted((tmp_path / "out").iterdir())
    assert [np.load(path) for path in paths] == list(range(1, len(names) + 1))


def test_sequences_and_optionals(report, tmp_path):
    (sequence,) = report(models.sequence_identity(), "--dim", "n=4", "--output-dir", ".")["outputs"]
    assert [element["name"] for element in sequence["elements"]] == ["y.0"]
    assert np.load(tmp_path / "y.0.npy").shape == (4,)
    assert report(models.optional_identity())["outputs"] == [{"name": "y", "type": "none"}]


@pytest.mark.parametrize(
    ("arguments", "status", "phrase"),
    [
        ("", 2, "run"),
        ("rnu", 2, "rnu"),
        ("run", 2, "model"),
        ("run model.onnx --fast", 2, "--fast"),
        ("run model.onnx --threads -1", 2, "--threads"),
        ("run model.onnx --input features.npy", 2, "NAME=FILE.npy"),
        ("run model.onnx --input a=b --input a=c", 2, "twice"),
        ("run model.onnx --dim batch=-1", 2, "whole number"),
        ("run model.onnx --dim batch=2x", 2, "whole number"),
        ("run model.onnx --dim bacth=2", 2, "batch"),
        ("run model.onnx --dim batch=9223372036854775807", 1, "turnout: "),
        ("run absent.onnx", 1, "absent.onnx"),
        ("run features.npy", 1, "ONNX"),
        ("run model.onnx --providers abacus", 1, "abacus"),
        ("run model.onnx --input features=absent.npy", 1, "absent.npy"),
        ("run model.onnx --input features=.", 1, "cannot read"),
        ("run model.onnx --input feature=features.npy", 1, "features"),
        ("run model.onnx --output sores", 1, "scores"),
        ("run model.onnx --output-dir model.onnx", 1, "cannot create"),
    ],
)
def test_mistakes(cli, arguments, status, phrase):
    result = cli(*arguments.split())
    assert (result.returncode, result.stdout) == (status, "")
    assert phrase in result.stderr


def test_an_input_of_unknown_rank_needs_a_file(cli, tmp_path):
    (tmp_path / "model.onnx").write_bytes(models.identity())
    result = cli("run", "model.onnx")
    assert result.returncode == 2
    assert "--input x=" in result.stderr


def test_a_failed_write_leaves_nothing_behind(cli, tmp_path):
    (tmp_path / "out" / "scores.npy").mkdir(parents=True)
    result = cli("run", "model.onnx", "--output-dir", "out")
    assert result.returncode == 1
    assert "'out/scores.npy' cannot be written" in result.stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["scores.npy"]


def test_the_cpp_example(programs, tmp_path):
    output = subprocess.check_output([programs / "run_model", tmp_path / "model.onnx"], text=True)
    assert output.split() == ["6", "9"]
