"""One node of each operator, with inputs, for tools/operator_table.py to try with other types."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

Array = NDArray[Any]


@dataclass
class Sample:
    node: onnx.NodeProto
    opset: int
    inputs: dict[str, Array]


def backend_samples() -> Iterator[Sample]:
    """ONNX's own cases that are one node on tensors, none of them empty."""
    with warnings.catch_warnings():
        # The generators overflow and divide by zero on purpose.
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    for case in sorted(cases, key=lambda case: case.name):
        assert case.model is not None
        assert case.data_sets is not None
        graph = case.model.graph
        if (
            len(graph.node) != 1
            or graph.initializer
            or not all(each.type.HasField("tensor_type") for each in graph.input)
        ):
            continue
        given: list[Any] = list(case.data_sets[0][0])
        arrays = [
            numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else np.asarray(each) for each in given
        ]
        node = graph.node[0]
        if all(array.size for array in arrays) and not any(each.HasField("g") for each in node.attribute):
            opset = next(each.version for each in case.model.opset_import if each.domain == node.domain)
            yield Sample(node, opset, {each.name: array for each, array in zip(graph.input, arrays, strict=True)})


def written(name: str, opset: int, *inputs: Array | None, outputs: int = 1, **attributes: Any) -> Sample:
    domain, _, op_type = name.rpartition(".")
    names = ["" if array is None else f"in{i}" for i, array in enumerate(inputs)]
    node = helper.make_node(op_type, names, [f"out{i}" for i in range(outputs)], domain=domain, **attributes)
    return Sample(node, opset, {name: array for name, array in zip(names, inputs, strict=True) if array is not None})


def ones(*shape: int) -> Array:
    return np.ones(shape, np.float32)


def written_samples() -> Iterator[Sample]:
    """For operators that have no backend case, or none in their usual form."""
    image, rows, row, ids = ones(1, 2, 4, 4), ones(1, 3, 16), ones(16), np.zeros((1, 3), np.int32)
    yield written("LayerNormalization", 17, rows, row)
    yield written("GridSample", 22, image, ones(1, 2, 2, 2), mode="nearest")
    yield written("Cast", 28, row, to=onnx.TensorProto.FLOAT)
    yield written("CastLike", 25, row, row)
    yield written("GlobalLpPool", 22, image)
    yield written("MaxRoiPool", 22, image, ones(1, 5) * 0, pooled_shape=[2, 2])
    yield written("Multinomial", 22, ones(1, 3))
    yield written("RandomNormalLike", 22, row, dtype=onnx.TensorProto.FLOAT)
    yield written("RandomUniformLike", 22, row, dtype=onnx.TensorProto.FLOAT)
    yield written("SimplifiedLayerNormalization", 21, rows, row)
    for name in ("Binarizer", "Normalizer"):
        yield written(f"ai.onnx.ml.{name}", 1, ones(2, 2))
    yield written("ai.onnx.ml.Scaler", 1, ones(2, 2), offset=[1.0], scale=[2.0])
    yield written("ai.onnx.ml.LinearRegressor", 1, ones(2, 2), coefficients=[1.0, 2.0], intercepts=[0.0])
    for name in ("Affine", "ParametricSoftplus", "ScaledTanh"):
        yield written(name, 9, row, alpha=2.0, beta=2.0)
    yield written("Scale", 9, row, scale=2.0)
    yield written("ImageScaler", 9, image, scale=2.0, bias=[1.0, 1.0])
    yield written("Crop", 9, image, border=[1] * 4)
    yield written("DynamicSlice", 9, row, np.array([1]), np.array([3]))
    microsoft = "com.microsoft."
    yield written(microsoft + "Inverse", 1, image)
    yield written(microsoft + "CDist", 1, ones(2, 3), ones(2, 3))
    yield written(microsoft + "UnfoldTensor", 1, rows, size=2)
    yield written(microsoft + "GatedRMSNorm", 1, rows, row, rows)
    yield written(microsoft + "GatedAdd", 1, rows, rows, ones(1, 3, 1))
    yield written(microsoft + "TransposeMatMul", 1, rows, ones(16, 2))
    yield written(microsoft + "DecoderMaskedMultiHeadAttention", 1, *[ones(1, 1, 16)] * 3, num_heads=2)
    for name in ("Gelu", "FastGelu", "QuickGelu", "ScaledSiLU"):
        yield written(microsoft + name, 1, rows)
    for name in ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"):
        yield written(microsoft + name, 1, rows, rows, row)
    yield written(microsoft + "BiasGelu", 1, rows, row)
    yield written(microsoft + "FusedMatMul", 1, rows, ones(16, 2))
    yield written(microsoft + "FusedGemm", 1, ones(3, 16), ones(16, 2), activation="Relu")
    yield written(microsoft + "FusedConv", 1, image, ones(2, 2, 1, 1), activation="Relu")
    yield written(microsoft + "Attention", 1, rows, ones(16, 48), ones(48), num_heads=2)
    yield written(microsoft + "MultiHeadAttention", 1, rows, rows, rows, num_heads=2)
    yield written(microsoft + "RotaryEmbedding", 1, rows, ids.astype(np.int64), ones(4, 4), ones(4, 4))
    yield written(
        microsoft + "EmbedLayerNormalization", 1, ids, None, ones(4, 16), ones(4, 16), None, row, row, outputs=2
    )
    yield written(microsoft + "MoE", 1, rows, ones(3, 2), ones(2, 4, 16), None, ones(2, 16, 4))
    fc1, fc2 = np.ones((2, 4, 8), np.uint8), np.ones((2, 16, 2), np.uint8)
    yield written(microsoft + "QMoE", 1, rows, ones(3, 2), fc1, ones(2, 4), None, fc2, ones(2, 16))
    yield written(microsoft + "MoEGroupRouter", 1, rows, row, top_k=2)
    yield written(microsoft + "NGramRepeatBlock", 1, ids.astype(np.int64), ones(1, 4), ngram_size=2)
    lengths = np.array([2], np.int32), np.array(3, np.int32)
    yield written(
        microsoft + "GroupQueryAttention",
        1,
        rows,
        rows,
        rows,
        None,
        None,
        *lengths,
        outputs=3,
        num_heads=2,
        kv_num_heads=2,
    )


def typed_samples() -> Iterator[Sample]:
    """For operators whose attributes decide which type the input may have."""
    for to in ("UINT2", "UINT4", "FLOAT6E2M3", "UINT8", "UINT16", "UINT64"):
        yield written("BitCast", 26, ones(4), to=onnx.TensorProto.DataType.Value(to))
    pool: dict[str, Any] = {"pool_strings": ["a"], "ngram_counts": [0], "ngram_indexes": [0], "max_skip_count": 0}
    yield written("TfIdfVectorizer", 9, ones(4), mode="TF", min_gram_length=1, max_gram_length=1, **pool)
    for dtype in (np.int16, np.int32, np.int64, np.float32, np.float64):
        keys = numpy_helper.from_array(np.ones(1, dtype))
        yield written("ai.onnx.ml.LabelEncoder", 4, ones(4), keys_tensor=keys, values_int64s=[1])


def samples() -> dict[tuple[str, str], list[Sample]]:
    """By domain and name, the most usual first: a written one, or the newest with the fewest attributes and inputs."""
    plainest_last = sorted(
        backend_samples(),
        key=lambda each: (each.opset, -len(each.node.attribute) - len(each.inputs) - len(each.node.output)),
    )
    found: dict[tuple[str, str], list[Sample]] = {}
    for each in [*written_samples(), *reversed(plainest_last), *typed_samples()]:
        found.setdefault((each.node.domain, each.node.op_type), []).append(each)
    return found
