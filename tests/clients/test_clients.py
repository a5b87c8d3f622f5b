"""Real clients, unmodified, give the same results under the launcher as on onnxruntime."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import turnout

PROGRAMS = Path(__file__).with_name("programs.py")
HEAVY = [
    *(f"optimum_{task}{way}" for task in ("features", "answers", "generation") for way in ("", "_bound")),
    "sentence_transformers",
    "fastembed",
    "rapidocr",
    "silero_vad",
]


def run(name, folder, *launcher, **environment):
    command = [sys.executable, *launcher, PROGRAMS, name, folder / "result"]
    settings = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    finished = subprocess.run(command, capture_output=True, text=True, check=False, env=settings | environment)
    assert finished.returncode == 0, finished.stderr
    result, loaded_onnxruntime = pickle.loads((folder / "result").read_bytes())
    assert loaded_onnxruntime == (not launcher)
    return result, finished.stderr


def assert_same(ours, theirs):
    if isinstance(theirs, np.ndarray):
        assert ours.shape == theirs.shape
        assert np.linalg.norm(ours - theirs) <= 1e-4 * np.linalg.norm(theirs)
    elif isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert ours == theirs


@pytest.mark.parametrize("name", ["magika", "piper", *(pytest.param(name, marks=pytest.mark.heavy) for name in HEAVY)])
def test_a_client(name, tmp_path):
    theirs, _ = run(name, tmp_path)
    ours, log = run(name, tmp_path, "-m", "turnout", "--explain")
    assert "CPUExecutionProvider" in log
    assert_same(ours, theirs)


@pytest.mark.heavy
def test_optimum_asks_for_cuda_and_is_served_by_rocm(tmp_path):
    """On the double of AMD's libraries."""
    doubles = Path(turnout.__file__).parents[2] / "doubles" / "hip"
    environment = {"LD_LIBRARY_PATH": str(doubles), "CUDA_VISIBLE_DEVICES": "-1"}
    ours, log = run("optimum_features_on_cuda", tmp_path, "-m", "turnout", "--explain", "--strict", **environment)
    assert "ROCMExecutionProvider" in log
    assert_same(ours, run("optimum_features", tmp_path)[0])
