"""How much arithmetic and how many bytes of weights a model holds, and how much arithmetic this CPU can do."""

import math
import subprocess
from pathlib import Path

import onnx
import onnxruntime

from bench.workloads import Workload


def measure_peak(program: Path, threads: int) -> tuple[float, str]:
    """Returns FLOP/s, and the instruction set that reached it."""
    gflops, instruction_set = subprocess.check_output([program.resolve(), str(threads)], text=True).split()
    return float(gflops) * 1e9, instruction_set


def count_flops(workload: Workload) -> int:
    """Two for each multiply-add that MatMul, Gemm and Conv need by their definitions.

    Winograd convolution does fewer, so a runtime can exceed the peak by this count.
    """
    model = onnx.load(workload.path, load_external_data=False)
    nodes = [node for node in model.graph.node if node.op_type in ("MatMul", "Gemm", "Conv")]
    shapes = _observe_shapes(model, workload, {name for node in nodes for name in (*node.input[:2], node.output[0])})
    total = 0
    for node in nodes:
        left, right = shapes[node.input[0]], shapes[node.input[1]]
        transposed = any(attribute.name == "transA" and attribute.i for attribute in node.attribute)
        depth = math.prod(right[1:]) if node.op_type == "Conv" else left[0 if transposed else -1]
        total += 2 * depth * math.prod(shapes[node.output[0]])
    return total


def weight_bytes(workload: Workload) -> int:
    weights = onnx.load(workload.path, load_external_data=False).graph.initializer
    return sum(math.prod(w.dims) * onnx.helper.tensor_dtype_to_np_dtype(w.data_type).itemsize for w in weights)


def _observe_shapes(model: onnx.ModelProto, workload: Workload, values: set[str]) -> dict[str, list[int]]:
    # ONNX's shape inference loses track at computed Reshapes, so the shapes become outputs of one real run.
    probes = {value: f"shape of {value}" for value in values}
    for value, probe in probes.items():
        model.graph.node.append(onnx.helper.make_node("Shape", [value], [probe]))
        model.graph.output.append(onnx.helper.make_tensor_value_info(probe, onnx.TensorProto.INT64, None))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(workload.path.parent))
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    shapes = session.run(list(probes.values()), workload.feeds())
    return {value: shape.tolist() for value, shape in zip(probes, shapes, strict=True)}
