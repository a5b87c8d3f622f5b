"""One set of tests for both packages. `differs` marks each deliberate difference, which docs/migrating.md lists."""

import json
import queue
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto

import turnout
from node_models import f32, model, node, value

X = f32([[1, -2, 3], [4, 5, -6]])
W = f32([[1, 0], [0, 1], [2, 2]])
CPU = ["CPUExecutionProvider"]


def linear(**fields):
    nodes = [node("MatMul", "x w", "y", name="dense"), node("Neg", "y", "z")]
    outputs = [value(name, shape=["n", 2]) for name in "yz"]
    return model(nodes, [value("x", shape=["n", 3])], outputs, {"w": W}, **fields)


@pytest.fixture(params=[turnout, onnxruntime], ids=lambda package: package.__name__)
def ort(request):
    return request.param


@pytest.fixture
def session(ort):
    return ort.InferenceSession(linear().SerializeToString(), providers=CPU)


def differs(ort, here, there):
    return here if ort is turnout else there


def errors(ort):
    return ort.capi.onnxruntime_pybind11_state


def test_descriptions(ort, session):
    assert [(each.name, each.type, each.shape) for each in session.get_inputs()] == [("x", "tensor(float)", ["n", 3])]
    assert (session.get_providers(), session._providers, session._model_path) == (CPU, CPU, None)
    assert session.get_provider_options() == {CPU[0]: {}}
    assert session.get_modelmeta().graph_name == "test"
    assert ort.get_available_providers()[-1] == ort.get_all_providers()[-1] == CPU[0]
    ort.disable_telemetry_events()


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("absent.onnx", "NoSuchFile"),
        (b"no model", "InvalidProtobuf"),
        (model([node("Nonsense", "x", "y")], [value("x")], [value("y")]).SerializeToString(), "InvalidGraph"),
        (model([node("Neg", "x", "y")], [value("x")], [value("y")], opset=999).SerializeToString(), "Fail"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_errors_at_load(ort, source, name):
    with pytest.raises(getattr(errors(ort), name)):
        ort.InferenceSession(source, providers=CPU)
    assert all(issubclass(getattr(errors(ort), name), Exception) for name in ("EPFail", "RuntimeException", "NoModel"))


def test_errors_in_a_run(ort, session):
    with pytest.raises(ValueError, match="x"):
        session.run(None, {})
    for wrong in (X.astype(np.float64), X[0], X.T):
        with pytest.raises(errors(ort).InvalidArgument):
            session.run(None, {"x": wrong})


def test_run_options(ort, session):
    options = ort.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    assert options.get_run_config_entry("memory.enable_memory_arena_shrinkage") == "cpu:0"
    options.terminate = True
    with pytest.raises(errors(ort).Fail, match="terminate"):
        session.run(None, {"x": X}, options)
    options.terminate = False
    np.testing.assert_array_equal(session.run(["z"], {"x": X}, options)[0], -X @ W)


def test_run_async(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    session, answers = ort.InferenceSession(linear().SerializeToString(), options, CPU), queue.Queue()

    def callback(outputs, data, error):
        answers.put(([each.tolist() for each in outputs], data, error, threading.current_thread()))

    session.run_async(["y"], {"x": X}, callback, "first")
    *answer, thread = answers.get(timeout=30)
    assert (answer, thread is threading.current_thread()) == ([[(X @ W).tolist()], "first", ""], False)
    session.run_async(["y"], {"x": X[0]}, callback, "second")
    outputs, data, error, _ = answers.get(timeout=30)
    assert (outputs, data, "rank" in error) == ([], "second", True)


def test_profiling(ort, tmp_path, session):
    assert session.end_profiling() == ""
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "trace")
    session = ort.InferenceSession(linear().SerializeToString(), options, CPU)
    assert session.get_profiling_start_time_ns() > 0
    for _ in range(2):
        session.run(None, {"x": X})
    path = Path(session.end_profiling())
    assert (path.parent, path.name[:6], path.suffix) == (tmp_path, "trace_", ".json")
    events = json.loads(path.read_text())
    runs = [event for event in events if event["name"] == "model_run"]
    kernels = [event for event in events if event["name"] == "dense_kernel_time"]
    assert [(each["cat"], each["ph"], each["args"]["op_name"], each["args"]["provider"]) for each in kernels] == [
        ("Node", "X", "MatMul", CPU[0])
    ] * 2
    assert all(run["ts"] <= kernel["ts"] <= run["ts"] + run["dur"] for run, kernel in zip(runs, kernels, strict=True))


def test_an_ortvalue_shares_its_array(ort, session):
    array = X.copy()
    held = ort.OrtValue.ortvalue_from_numpy(array)
    assert (held.shape(), held.data_type(), held.element_type(), held.device_name()) == (
        [2, 3],
        "tensor(float)",
        1,
        "cpu",
    )
    assert (held.data_ptr(), held.tensor_size_in_bytes()) == (array.ctypes.data, 24)
    assert (held.is_tensor(), held.has_value(), held.is_tensor_sequence(), held.is_sparse_tensor()) == (
        True,
        True,
        False,
        False,
    )
    held.update_inplace(2 * X)
    np.testing.assert_array_equal(array, 2 * X)
    del array
    np.testing.assert_array_equal(session.run(["y"], {"x": held})[0], 2 * X @ W)
    np.testing.assert_array_equal(session.run_with_ort_values(["z"], {"x": held})[0].numpy(), -2 * X @ W)
    for element_type in (np.int64, TensorProto.INT64):
        assert ort.OrtValue.ortvalue_from_shape_and_type([2, 0], element_type).numpy().dtype == np.int64
    assert (
        ort.OrtValue.ortvalue_from_numpy_with_onnx_type(np.zeros(2, np.uint16), TensorProto.BFLOAT16).data_type()
        == "tensor(bfloat16)"
    )


def test_dlpack(ort):
    array = X.copy()
    held = ort.OrtValue.from_dlpack(array)
    assert (held.data_ptr(), held.shape(), held.__dlpack_device__()) == (array.ctypes.data, [2, 3], (1, 0))
    assert np.from_dlpack(held).ctypes.data == array.ctypes.data
    with pytest.raises(Exception, match="contiguous"):
        ort.OrtValue.from_dlpack(array.T)


def test_binding_to_pointers(ort, session):
    x, y, binding = X.copy(), np.zeros((2, 2), np.float32), session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    for _ in range(2):
        x += 1
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        np.testing.assert_array_equal(y, x @ W)
        np.testing.assert_array_equal(binding.copy_outputs_to_cpu(), [-y, y])
    assert binding.get_outputs()[1].data_ptr() == y.ctypes.data

    binding.clear_binding_outputs()
    binding.bind_output("y", "cpu", 0, np.float32, [1, 4], y.ctypes.data)
    with pytest.raises(differs(ort, turnout.InvalidArgument, RuntimeError), match="(?i)shape|dimension"):
        session.run_with_iobinding(binding)
    with pytest.raises(differs(ort, turnout.InvalidArgument, RuntimeError), match="nothing"):
        binding.bind_cpu_input("nothing", X)


def test_a_bound_buffer_is_an_output_at_once(ort, session):
    binding = session.io_binding()
    for _ in range(2):
        buffer = ort.OrtValue.ortvalue_from_shape_and_type([2, 2], np.float32)
        binding.bind_ortvalue_output("y", buffer)
        assert binding.get_outputs()[0].data_ptr() == buffer.data_ptr()
        binding.bind_cpu_input("x", X)
        session.run_with_iobinding(binding)


def test_an_output_without_a_buffer_at_a_new_shape(ort, session):
    binding = session.io_binding()
    binding.bind_output("y")
    binding.bind_cpu_input("x", X)
    session.run_with_iobinding(binding)
    binding.bind_cpu_input("x", X[:1])
    if differs(ort, False, True):
        binding.bind_output("y")
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(binding.get_outputs()[0].numpy(), X[:1] @ W)


def test_outside_data(ort, tmp_path):
    onnx.save(linear(), tmp_path / "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    content = (tmp_path / "m.onnx").read_bytes()
    options = ort.SessionOptions()
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(tmp_path))
    np.testing.assert_array_equal(ort.InferenceSession(content, options, CPU).run(["y"], {"x": X})[0], X @ W)

    (tmp_path / "weights").unlink()
    options, other = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(3 * W)
    options.add_external_initializers(["w"], [other])
    np.testing.assert_array_equal(ort.InferenceSession(content, options, CPU).run(["y"], {"x": X})[0], 3 * X @ W)
    options, other = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(W[:2])
    options.add_external_initializers(["w"], [other])
    with pytest.raises(differs(ort, turnout.InvalidArgument, errors(ort).Fail), match="(?i)shape|dim"):
        ort.InferenceSession(content, options, CPU)


def test_dimensions_by_denotation(ort):
    source, options = linear(), ort.SessionOptions()
    source.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options.add_free_dimension_override_by_denotation("DATA_BATCH", 2)
    assert ort.InferenceSession(source.SerializeToString(), options, CPU).get_inputs()[0].shape == [2, 3]


def test_choosing_by_device(ort):
    cpu = ort.get_ep_devices()[0]
    assert (cpu.ep_name, cpu.device.type, cpu.ep_options) == (CPU[0], ort.OrtHardwareDeviceType.CPU, {})
    for choose in (
        lambda options: options.add_provider_for_devices([cpu], {}),
        lambda options: options.set_provider_selection_policy(ort.OrtExecutionProviderDevicePolicy.PREFER_CPU),
    ):
        options = ort.SessionOptions()
        assert not options.has_providers()
        choose(options)
        assert options.has_providers()
        assert ort.InferenceSession(linear().SerializeToString(), options).get_providers() == CPU
