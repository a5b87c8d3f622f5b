"""turnout bench, and what all the commands share."""

import contextlib
import csv
import json
import os
import pty
import subprocess
from unittest import mock

import numpy as np
import pytest

import placement_models as models
from node_models import model, node, value

QUICK = ["bench", "model.onnx", "--seconds", "0.02"]


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "model.onnx").write_bytes(models.layers())


def test_every_combination_has_its_figures(cli, opencl):
    lists = ["--providers", f"{opencl}:blas=0,cpu", "--providers", "cpu"]
    result = cli(*QUICK, *lists, "--dim", "batch=1,60000", "--threads", "1", "--profile", "--json")
    cases = json.loads(result.stdout)["cases"]
    assert [(case["providers"], case["dims"]) for case in cases] == [
        (name, f"batch={size}") for size in (1, 60000) for name in lists[1::2]
    ]
    for case in cases:
        is_cpu = case["providers"] == "cpu"
        name = models.CPU if is_cpu else models.OPENCL
        assert case["ran"].startswith(f"100% on {name} (")
        assert 0 < case["p50_ms"] <= case["p90_ms"] <= case["p99_ms"]
        assert min(case["load_ms"], case["first_run_ms"], case["runs_per_second"]) > 0
        assert (case["copies_ms"] == 0) == is_cpu
        # The two products and the Softmax between them are fused.
        assert [(each["name"], each["provider"]) for each in case["nodes"]] == [("/second/MatMul", name)]
    # The large input and its result have 3.8 MB each.
    assert cases[3]["peak_mb"] > cases[1]["peak_mb"] + 7


def test_the_table_and_the_csv(cli, tmp_path):
    lines = cli(*QUICK, "--threads", "0,1").stdout.splitlines()
    assert [line.split()[:2] for line in lines[:3]] == [["providers", "dims"], ["default", "all"], ["default", "1"]]
    source = model([node("Neg", "x", "y", name='=1+"2", 3')], [value("x", shape=["1e5"])], ["y"])
    (tmp_path / "model.onnx").write_bytes(source.SerializeToString())
    (row,) = csv.DictReader(cli(*QUICK, "--dim", "1e5=2", "--csv", "--profile").stdout.splitlines())
    assert (row["dims"], row["costliest_node"], float(row["p50_ms"]) > 0) == ("'1e5=2", '\'=1+"2", 3', True)


@pytest.mark.parametrize(("command", "mark"), [(QUICK, b"round 1 of 5"), (["verify", "model.onnx"], b"\x1b[32mok")])
def test_progress_and_colour_only_on_a_terminal(cli, programs, tmp_path, command, mark):
    result = cli(*command)
    assert (result.stderr, "\x1b" in result.stdout) == ("", False)
    ours, theirs = pty.openpty()
    environment = os.environ | {"NO_COLOR": ""}
    subprocess.run(
        [programs / "turnout", *command], cwd=tmp_path, stdout=theirs, stderr=theirs, env=environment, check=True
    )
    os.close(theirs)
    shown = b""
    # A terminal passes its text on in pieces, and then fails to be read.
    with contextlib.suppress(OSError):
        while piece := os.read(ours, 1 << 16):
            shown += piece
    os.close(ours)
    assert mark in shown


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["benhc"], "no command 'benhc'. Did you mean 'bench'?"),
        (["run", "model.onnx", "--provider", "cpu"], "no option '--provider'. Did you mean '--providers'?"),
        (["optimize", "model.onnx", "--ouptut=x"], "Did you mean '--output'?"),
        ([*QUICK, "--dim", "batch=1,many"], "whole number"),
        ([*QUICK, "--dim", "bach=1"], "no input has a dimension 'bach'"),
        ([*QUICK, "--csv", "--json"], "excludes"),
    ],
)
def test_wrong_usage(cli, arguments, words):
    result = cli(*arguments)
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize("command", ["run", "explain", "doctor", "bench", "verify", "optimize"])
def test_help_has_examples(cli, command):
    assert f"Examples:\n  turnout {command}" in cli(command, "--help").stdout


def savez_zip64(path, *arrays, **named):
    """With the records that an archive of over 2 GB has."""
    with mock.patch("zipfile.ZIP64_LIMIT", 10):
        np.savez(path, *arrays, **named)
    assert b"PK\x06\x06" in path.read_bytes()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed, savez_zip64])
def test_npz_archives(cli, tmp_path, save):
    source = model([node("Sub", "first second", "y")], [value("first"), value("second")], ["y"])
    (tmp_path / "model.onnx").write_bytes(source.SerializeToString())
    first = np.arange(60_000, dtype=">f4").reshape(200, 300).T
    save(tmp_path / "both.npz", first=first, second=np.float32(1))
    save(tmp_path / "one.npz", np.float32(1))
    for inputs in (["both.npz"], ["first=both.npz", "--input", "second=one.npz"]):
        assert cli("run", "model.onnx", "--input", *inputs, "--output-dir", "out").returncode == 0
        np.testing.assert_array_equal(np.load(tmp_path / "out" / "y.npy"), first - 1)
    result = cli("run", "model.onnx", "--input", "both.npz", "--input", "secnod=one.npz")
    assert "Did you mean 'second'?" in result.stderr

    content = (tmp_path / "both.npz").read_bytes()
    for damaged in (content[:-30], content[:900] + b"??" + content[902:], b""):
        (tmp_path / "both.npz").write_bytes(damaged)
        assert "both.npz: it is cut short or damaged" in cli("run", "model.onnx", "--input", "both.npz").stderr
