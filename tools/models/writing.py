"""Trained weights from the hub, for the models whose graphs are written here and so need no PyTorch."""

from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (it teaches NumPy bfloat16)
import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from tools.models.hub import download

Weights = dict[str, NDArray[np.float32]]


def fetch_weights(repository: str, folder: Path) -> Weights:
    from safetensors.numpy import load_file

    file = folder / "source" / "model.safetensors"
    download(repository, file.name, file)
    return {name: array.astype(np.float32) for name, array in load_file(file).items()}


class GraphWriter:
    """Collects nodes and initializers. Each node is named after its first output."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []

    def constant(self, name: str, array: NDArray[Any]) -> str:
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def add(self, op_type: str, inputs: list[str], *outputs: str, **attributes: Any) -> str:
        domain, _, op_type = op_type.rpartition(".")
        self.nodes.append(helper.make_node(op_type, inputs, outputs, outputs[0], domain=domain, **attributes))
        return outputs[0]
