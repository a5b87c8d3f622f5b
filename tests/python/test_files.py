"""What happens to a model's files, during a load or after it, must not reach the session or the process."""

import os
import resource
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest

import placement_models as models
import turnout
from node_models import floats, model, node, value
from vendor_scripts import run_with

layouts = pytest.mark.parametrize("is_external", [False, True])


def save(folder, size=256, is_external=False):
    """y = x @ w + bias, where the bias has a default. Gives the model's path, and that of the file with the weights."""
    nodes = [node("MatMul", "x w", "p"), node("Add", "p bias", "y")]
    inputs = [value("x", shape=[1, size]), value("w", shape=[size, size]), value("bias", shape=[size])]
    source = model(nodes, inputs, ["y"], {"w": floats(size, size), "bias": floats(size)})
    path = Path(folder) / "model.onnx"
    onnx.save(source, path, save_as_external_data=is_external, location="weights")
    return str(path), path.with_name("weights") if is_external else path


def assert_works(session, size=256):
    x, bias = floats(1, size), np.ones(size, np.float32)
    product = x @ floats(size, size)
    np.testing.assert_allclose(session.run(None, {"x": x})[0], product + floats(size), atol=1e-3)
    np.testing.assert_allclose(session.run(None, {"x": x, "bias": bias})[0], product + bias, atol=1e-3)


def cut_short(path):
    os.truncate(path, 10)


def overwrite_in_place(path):
    """With its size and times as they were, so that nothing shows the change."""
    before = path.stat()
    with path.open("r+b") as file:
        file.write(bytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@layouts
@pytest.mark.parametrize("size", [64, 256])
@pytest.mark.parametrize("damage", [cut_short, overwrite_in_place, os.unlink])
def test_defaults_and_new_providers_outlast_the_file(tmp_path, damage, size, is_external):
    path, weights = save(tmp_path, size, is_external)
    session = turnout.InferenceSession(path, providers=["cpu"])
    damage(weights)
    assert_works(session, size)
    session.set_providers([("cpu", {"isolate": True})])
    assert_works(session, size)


def loads_while_cut_short(folder, is_external):
    path, weights = save(folder, 2048, is_external)
    whole = weights.read_bytes()
    for attempt in range(24):
        weights.write_bytes(whole)
        cutter = threading.Timer(attempt / 2000, cut_short, [weights])
        cutter.start()
        try:
            session = turnout.InferenceSession(path, providers=["cpu"])
        except turnout.InvalidProtobuf:
            session = None
        cutter.join()
        if session is not None:
            assert_works(session, 2048)


@layouts
def test_a_file_that_is_cut_short_while_it_loads_raises_or_is_whole(tmp_path, is_external):
    run_with(tmp_path, loads_while_cut_short, str(tmp_path), is_external)


def works_without_a_temporary_file(path):
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    session = turnout.InferenceSession(path, providers=["cpu"])
    cut_short(path)
    assert_works(session)


def test_the_copy_is_in_memory_where_no_file_can_be_written(tmp_path):
    run_with(tmp_path, works_without_a_temporary_file, save(tmp_path)[0])


def test_the_copy_has_no_name(tmp_path, monkeypatch):
    path, _ = save(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    session = turnout.InferenceSession(path, providers=["cpu"])
    assert list(tmp_path.iterdir()) == [tmp_path / "model.onnx"]
    assert_works(session)


def opens_many(path, provider, count, limit):
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    sessions = [turnout.InferenceSession(path, providers=[provider], enable_fallback=False) for _ in range(count)]
    for session in sessions:
        assert_works(session)


@layouts
def test_sessions_hold_no_descriptors(tmp_path, is_external):
    run_with(tmp_path, opens_many, save(tmp_path, is_external=is_external)[0], "cpu", 100, 32)


def test_a_worker_needs_only_one_descriptor_when_they_are_scarce(tmp_path):
    run_with(tmp_path, opens_many, save(tmp_path)[0], ("cpu", {"isolate": True}), 30, 64)


@pytest.mark.parametrize(("name", "form"), [("out.ort", None), ("OUT.ORT", None), ("out.onnx", "ORT")])
def test_saving_in_the_ort_format_is_refused(tmp_path, name, form):
    options = turnout.SessionOptions()
    options.optimized_model_filepath = tmp_path / name
    if form is not None:
        options.add_session_config_entry("session.save_model_format", form)
    with pytest.raises(turnout.NotImplemented, match=r"\.ort format"):
        turnout.InferenceSession(models.stack(1, 4), options, ["cpu"])
    assert not any(tmp_path.iterdir())


def test_saving_as_onnx_may_be_asked_for(tmp_path):
    options = turnout.SessionOptions()
    options.optimized_model_filepath = tmp_path / "out.onnx"
    options.add_session_config_entry("session.save_model_format", "ONNX")
    turnout.InferenceSession(models.stack(1, 4), options, ["cpu"])
    onnx.checker.check_model(tmp_path / "out.onnx")


def test_the_command_line_refuses_the_ort_format(cli, tmp_path):
    result = cli("optimize", save(tmp_path)[0], "-o", "out.ort")
    assert result.returncode == 1
    assert ".ort format" in result.stderr
    assert list(tmp_path.iterdir()) == [tmp_path / "model.onnx"]
