"""turnout optimize, and SessionOptions.optimized_model_filepath."""

import json
import os
import resource
import signal
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest

import placement_models as models
import turnout
from node_models import model, node, run_peer, value
from random_graphs import random_model
from tools.models import inputs


def peer(path):
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])


def assert_same_on_the_peer(original, written, feeds, tolerance=1e-4):
    onnx.checker.check_model(written, full_check=True)
    sessions = peer(original), peer(written)
    before, after = ([(each.name, each.type, each.shape) for each in s.get_inputs()] for s in sessions)
    assert before == after
    for expected, actual in zip(*(session.run(None, feeds) for session in sessions), strict=True):
        assert inputs.relative_error(actual, expected) <= tolerance


def test_minilm_is_fused(cli, real_model, tmp_path):
    report = json.loads(cli("optimize", real_model("minilm"), "-o", "out.onnx", "--json").stdout)
    assert (report["before"]["Erf"], report["after"]["Gelu"], report["after"]["LayerNormalization"]) == (6, 6, 13)
    assert sum(report["after"].values()) == len(onnx.load(tmp_path / "out.onnx").graph.node)
    feeds = inputs.tokens(3, 21, padded=True)
    assert_same_on_the_peer(real_model("minilm"), tmp_path / "out.onnx", feeds)

    assert "\nall " in cli("optimize", real_model("minilm"), "-o", "half.onnx", "--fp16-weights").stdout
    assert (tmp_path / "half.onnx").stat().st_size < 0.51 * real_model("minilm").stat().st_size
    assert_same_on_the_peer(real_model("minilm"), tmp_path / "half.onnx", feeds, 2e-3)


@pytest.mark.parametrize(
    ("name", "feeds"),
    [
        ("minilm_optimized", inputs.tokens(2, 9, padded=True)),
        ("rapidocr_cls", {"x": inputs.print_like(2, 48, 192)}),
        (
            "silero_6_0",
            {"input": inputs.voice(1, 576, 16000), "state": np.zeros((2, 1, 128), "f"), "sr": np.array(16000)},
        ),
    ],
)
def test_other_real_models(cli, real_model, tmp_path, name, feeds):
    result = cli("optimize", real_model(name), "-o", "out.onnx")
    assert result.returncode == 0, result.stderr
    before, after = (
        sorted(each.op_type for each in onnx.load(path).graph.node if each.domain)
        for path in (real_model(name), tmp_path / "out.onnx")
    )
    assert after == before
    assert_same_on_the_peer(real_model(name), tmp_path / "out.onnx", feeds)


def test_random_graphs_through_the_session_option(tmp_path):
    for seed in range(150):
        source, feeds = random_model(seed)
        models.session(source.SerializeToString(), ["cpu"], optimized_model_filepath=tmp_path / "out.onnx")
        written = onnx.load(tmp_path / "out.onnx")
        onnx.checker.check_model(written, full_check=True)
        for actual, expected in zip(run_peer(written, feeds), run_peer(source, feeds), strict=True):
            np.testing.assert_allclose(actual, expected, atol=5e-5 * max(1, np.abs(expected).max()), err_msg=str(seed))


def test_a_model_with_a_data_file_can_replace_itself(cli, tmp_path):
    (tmp_path / "original.onnx").write_bytes(models.stack(3, 64))
    for source in ("original.onnx", "out.onnx"):
        assert "and weights" in cli("optimize", source, "-o", "out.onnx", "--data-file", "weights").stdout
        assert (tmp_path / "out.onnx").stat().st_size < 2000
        assert_same_on_the_peer(tmp_path / "original.onnx", tmp_path / "out.onnx", {"x": np.ones((1, 64), "f")})


@pytest.mark.parametrize("more", [[], ["--data-file", "weights"]])
def test_a_failed_write_leaves_the_old_files_whole(programs, tmp_path, more):
    def with_a_full_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    old = {"model.onnx": models.stack(3, 64), "out.onnx": b"old", "weights": b"older"}
    for name, content in old.items():
        (tmp_path / name).write_bytes(content)
    command = [programs / "turnout", "optimize", "model.onnx", "-o", "out.onnx", *more]
    result = subprocess.run(
        command, cwd=tmp_path, preexec_fn=with_a_full_disk, capture_output=True, text=True, check=False
    )
    assert (result.returncode, "cannot be written: File too large" in result.stderr) == (1, True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == old
    with pytest.raises(turnout.Fail, match="No such file"):
        models.session(old["model.onnx"], ["cpu"], optimized_model_filepath=tmp_path / "absent" / "out.onnx")


@pytest.mark.exported
def test_past_two_gigabytes_the_weights_get_a_file(cli, tmp_path):
    count = 550_000_000
    source = model([node("Gather", "table ids", "y")], [value("ids", np.int64, [2])], [value("y", shape=[2])])
    table = source.graph.initializer.add(name="table", data_type=1, dims=[count], data_location=1)
    table.external_data.add(key="location", value="table")
    with (tmp_path / "table").open("wb") as file:
        file.seek(4 * (count - 1))
        file.write(np.float32(7).tobytes())
    (tmp_path / "model.onnx").write_bytes(source.SerializeToString())
    assert "and out.onnx.data" in cli("optimize", "model.onnx", "-o", "out.onnx").stdout
    onnx.checker.check_model(tmp_path / "out.onnx")
    assert peer(tmp_path / "out.onnx").run(None, {"ids": np.array([0, count - 1])})[0].tolist() == [0, 7]
    (tmp_path / "out.onnx.data").unlink()


@pytest.mark.parametrize(
    "flags", [["-o", "w.bin"], ["-o", "b.onnx", "--data-file", "w.bin"], ["-o", "b.onnx", "--data-file", "a.onnx"]]
)
def test_the_sources_own_files_are_not_written_over(cli, tmp_path, flags):
    onnx.save(
        onnx.load_from_string(models.stack(3, 64)), tmp_path / "a.onnx", save_as_external_data=True, location="w.bin"
    )
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert "is part of the model" in cli("optimize", "a.onnx", *flags).stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_target_keeps_its_permissions_and_its_kind(cli, tmp_path):
    (tmp_path / "a.onnx").write_bytes(models.layers())
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    assert cli("optimize", "a.onnx", "-o", "link").returncode == 0
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600
    onnx.checker.check_model(tmp_path / "private")
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in cli("optimize", "a.onnx", "-o", "pipe").stderr
