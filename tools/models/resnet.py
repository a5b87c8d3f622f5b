"""timm's trained ResNet-18, with its BatchNormalization nodes still apart from the convolutions."""

from pathlib import Path

import onnx
from onnx import TensorProto, helper

from tools.models.writing import GraphWriter, fetch_weights


def write_resnet18(path: Path) -> None:
    weights, graph = fetch_weights("timm/resnet18.a1_in1k", path.parent), GraphWriter()

    def stored(name: str) -> str:
        return graph.constant(name, weights[name])

    def convolve(x: str, conv: str, norm: str, stride: int) -> str:
        pads = [weights[f"{conv}.weight"].shape[-1] // 2] * 4
        y = graph.add("Conv", [x, stored(f"{conv}.weight")], conv, strides=[stride] * 2, pads=pads)
        statistics = [stored(f"{norm}.{name}") for name in ("weight", "bias", "running_mean", "running_var")]
        return graph.add("BatchNormalization", [y, *statistics], norm)

    x = graph.add("Relu", [convolve("image", "conv1", "bn1", 2)], "act1")
    x = graph.add("MaxPool", [x], "maxpool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{stage}.{index}" for stage in range(1, 5) for index in range(2)):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        y = graph.add("Relu", [convolve(x, f"{block}.conv1", f"{block}.bn1", stride)], f"{block}.act1")
        y = convolve(y, f"{block}.conv2", f"{block}.bn2", 1)
        if stride == 2:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = graph.add("Relu", [graph.add("Add", [y, x], f"{block}.sum")], f"{block}.act2")
    x = graph.add("Flatten", [graph.add("GlobalAveragePool", [x], "pool")], "features")
    graph.add("Gemm", [x, stored("fc.weight"), stored("fc.bias")], "logits", transB=1)

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 224, 224])
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 1000])
    whole = helper.make_graph(graph.nodes, "resnet18", [image], [logits], graph.initializers)
    onnx.save(helper.make_model(whole, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
