"""turnout verify."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import placement_models as models
from node_models import run_peer
from placement_models import FEEDS
from plugins import FOLDER, Script

FAULTY = ["--plugin", f"faulty={FOLDER / 'libfaulty.so'}", "--providers", "faulty"]


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "model.onnx").write_bytes(models.layers())
    np.savez(tmp_path / "inputs.npz", **FEEDS)


def test_a_right_provider_passes_and_says_where_it_ran(cli, opencl):
    result = cli("verify", "model.onnx", "--providers", opencl, "--input", "inputs.npz")
    assert result.returncode == 0, result.stderr
    assert f"ran 100% on {models.OPENCL} (" in result.stdout
    assert "ok     swap.out against the CPU's reference implementations: relative error" in result.stdout
    assert "\x1b" not in result.stdout


def test_a_planted_fault_is_named_and_can_be_reproduced(cli, tmp_path):
    result = cli("verify", "model.onnx", *FAULTY, "--dim", "batch=3", "--reproducer", "bug", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["agrees"]) == (1, False)
    wrong = report["first_wrong_node"]
    assert (wrong["name"], wrong["op_type"], wrong["alone"]) == ("/first/Softmax", "Softmax", True)

    small = onnx.load(tmp_path / "bug" / "model.onnx")
    onnx.checker.check_model(small, full_check=True)
    assert [node.op_type for node in small.graph.node] == ["Softmax"]
    again = cli("verify", "bug/model.onnx", "--data", "bug", *FAULTY)
    assert (again.returncode, "on right inputs is Softmax '/first/Softmax'" in again.stdout) == (1, True)
    assert cli("verify", "bug/model.onnx", "--data", "bug", "--providers", "cpu").returncode == 0


def test_a_fault_that_needs_two_nodes_is_found_too(cli, tmp_path):
    nodes = [models.node("Relu", ["x"], "a"), models.node("Neg", ["a.out"], "b"), models.node("Abs", ["b.out"], "c")]
    nodes += [models.node("Sqrt", ["c.out"], "d"), models.node("Exp", ["d.out"], "e")]
    source = models.model(nodes, [models.value("x", shape=[3, 16])], ["e.out"])
    (tmp_path / "model.onnx").write_bytes(source.SerializeToString())
    wrong = json.loads(cli("verify", "model.onnx", *FAULTY, "--reproducer", "bug", "--json").stdout)["first_wrong_node"]
    assert (wrong["name"], wrong["alone"]) == ("d", False)
    assert [node.op_type for node in onnx.load(tmp_path / "bug" / "model.onnx").graph.node] == ["Abs", "Sqrt"]


def test_expected_outputs_come_from_files(cli, tmp_path):
    (expected,) = run_peer(onnx.load(tmp_path / "model.onnx"), FEEDS)
    for number, factor in enumerate((1, 1.01)):
        folder = tmp_path / f"test_data_set_{number}"
        folder.mkdir()
        onnx.save_tensor(numpy_helper.from_array(FEEDS["x"]), folder / "input_0.pb")
        onnx.save_tensor(numpy_helper.from_array(expected * factor), folder / "output_0.pb")
    result = cli("verify", "model.onnx", "--data", ".")
    assert [line[:5] for line in result.stdout.splitlines()[1:]] == ["ok   ", "WRONG", "Every"]
    assert cli("verify", "model.onnx", "--data", ".", "--tolerance", "0.02").returncode == 0

    for array, words in ((expected, "ok"), (expected.T, "it is float [16, 3], not"), (expected * np.nan, "not nan")):
        np.save(tmp_path / "y.npy", array)
        assert words in cli("verify", "model.onnx", "--input", "inputs.npz", "--expect", "swap.out=y.npy").stdout
    (tmp_path / "test_data_set_1" / "output_0.pb").write_text("no tensor")
    assert "output_0.pb' does not hold a tensor" in cli("verify", "model.onnx", "--data", ".").stderr


@pytest.mark.parametrize("command", ["verify", "bench"])
def test_the_cpu_is_never_passed_off_as_the_provider(cli, tmp_path, command):
    result = cli(command, "model.onnx", "--providers", "CoreML,cpu")
    assert (result.returncode, result.stdout, "did none of the work" in result.stderr) == (1, "", True)
    script = Script(tmp_path)
    script.say("run busy")
    plugin = ["--plugin", f"scripted={FOLDER / 'libscripted.so'}"]
    result = cli(command, "model.onnx", *plugin, "--providers", f"scripted:script={script.path},cpu")
    assert (result.returncode, result.stdout, "is busy" in result.stderr) == (1, "", True)


def test_random_nodes_are_named_and_the_rest_is_still_checked(cli, tmp_path):
    nodes = [models.node("RandomNormalLike", ["x"], "noise"), models.node("Softmax", ["noise.out"], "soft")]
    source = models.model(nodes, [models.value("x", shape=[3, 16])], ["soft.out"])
    (tmp_path / "model.onnx").write_bytes(source.SerializeToString())
    result = cli("verify", "model.onnx", "--providers", "cpu")
    assert (result.returncode, "WRONG" in result.stdout) == (0, False)
    assert "soft.out cannot be compared, since it depends on RandomNormalLike 'noise'" in result.stdout
    result = cli("verify", "model.onnx", *FAULTY[:-1], "faulty,cpu")
    assert (result.returncode, "is Softmax 'soft'" in result.stdout) == (1, True)


@pytest.mark.parametrize("command", ["run", "verify", "bench"])
def test_a_failure_on_made_up_inputs_says_so(cli, real_model, command):
    result = cli(command, real_model("silero"))
    assert result.returncode == 1
    assert "These inputs were made up, and may not suit the model: input [1, 1]" in result.stderr
