"""Loads a model in each runtime, in fp32 and otherwise as its makers advise for latency.

Each runtime is imported only when it is used, so that a process pays for one of them.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tools.models.inputs import Feeds

Run = Callable[[], Sequence[NDArray[Any]]]


def load_turnout(path: Path, feeds: Feeds, threads: int) -> Run:
    import turnout

    return _load_session(turnout, path, feeds, threads)


def load_turnout_openvino(path: Path, feeds: Feeds, threads: int) -> Run:
    import turnout

    options = turnout.SessionOptions()
    options.intra_op_num_threads = threads
    options.disable_cpu_ep_fallback = True
    session = turnout.InferenceSession(path, options, providers=[("openvino", {"device_type": "CPU"})])
    return lambda: session.run(None, feeds)


def load_onnxruntime(path: Path, feeds: Feeds, threads: int) -> Run:
    import onnxruntime

    return _load_session(onnxruntime, path, feeds, threads)


def load_openvino(path: Path, feeds: Feeds, threads: int) -> Run:
    # Importing the model converter sends a telemetry event. OpenVINO goes on without it when the import fails.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    # OpenVINO is markedly slower on dynamic shapes, so it alone is told the sizes beforehand.
    model.reshape({name: list(array.shape) for name, array in feeds.items()})
    # Without the precision hint it computes in bf16 where the CPU has that.
    options = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    request = core.compile_model(model, "CPU", options).create_infer_request()
    return lambda: list(request.infer(feeds, share_inputs=True, share_outputs=True).values())


def _load_session(module: Any, path: Path, feeds: Feeds, threads: int) -> Run:
    options = module.SessionOptions()
    options.intra_op_num_threads = threads
    session = module.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, feeds)


RUNTIMES = {
    "turnout": load_turnout,
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
    "turnout-openvino": load_turnout_openvino,
}
PEERS = ["turnout", "onnxruntime", "openvino"]
