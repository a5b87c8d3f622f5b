"""Quantised and half-precision models. The hub has MiniLM's int8 file, and onnxruntime's tools make the others."""

import logging
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import onnx

from tools.models import inputs, samples
from tools.models.cache import cached_path, staging
from tools.models.hub import HUB_MODELS, download, fetch_from_hub

# minilm_q4_int8 lets the runtime round the activations to 8 bits, as most language models do.
QUANTIZED_MINILMS = ("minilm_int8", "minilm_fp16", "minilm_q4", "minilm_q4_int8")
QUANTIZED_IMAGE_MODELS = ("resnet18_qdq", "resnet18_qoperator", "mobilenetv2_qdq")
QUANTIZED_MODELS = (*QUANTIZED_MINILMS, *QUANTIZED_IMAGE_MODELS, "bert_base_int8", "gpt2_q4", "gpt2_q4_int8")


def original_of(name: str) -> str:
    return name.partition("_")[0]


def quantized_path(name: str) -> Path:
    """Makes the model first if need be."""
    if name not in QUANTIZED_MODELS:
        raise KeyError(f"unknown model {name!r}; expected one of {', '.join(QUANTIZED_MODELS)}")
    if not cached_path(name).exists():
        logging.disable(logging.WARNING)  # The quantisers write a line for every node.
        try:
            with staging() as folder:
                _make(name, folder / cached_path(name).name)
        finally:
            logging.disable(logging.NOTSET)
    return cached_path(name)


def _make(name: str, target: Path) -> None:
    if name == "minilm_int8":
        download(HUB_MODELS["minilm"][0], "onnx/model_quantized.onnx", target)
    elif name == "minilm_fp16":
        from onnxruntime.transformers.float16 import convert_float_to_float16

        onnx.save(convert_float_to_float16(onnx.load(fetch_from_hub("minilm")), keep_io_types=True), target)
    elif name == "bert_base_int8":
        from onnxruntime.quantization import quantize_dynamic

        quantize_dynamic(_exported("bert_base_legacy"), target)
    elif "_q4" in name:
        source = fetch_from_hub("minilm") if name in QUANTIZED_MINILMS else _exported(original_of(name))
        _quantize_blocks(source, target, accuracy_level=4 if name.endswith("int8") else None)
    else:
        _quantize_statically(_exported(original_of(name)), target, as_pairs=name.endswith("qdq"))


def _exported(name: str) -> Path:
    if not cached_path(name).exists():
        raise FileNotFoundError(f"{name} has not been exported from PyTorch yet: run `make models`")
    return cached_path(name)


def _with_matmuls(model: onnx.ModelProto) -> onnx.ModelProto:
    """The block quantiser passes over Gemm, which GPT-2's layers are exported as, with no factor or transposition."""
    nodes = []
    for node in model.graph.node:
        if node.op_type != "Gemm":
            nodes.append(node)
            continue
        product = f"{node.output[0]}.product"
        nodes.append(onnx.helper.make_node("MatMul", node.input[:2], [product], node.name))
        nodes.append(onnx.helper.make_node("Add", [product, node.input[2]], node.output))
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model


def _quantize_blocks(source: Path, target: Path, accuracy_level: int | None) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        _with_matmuls(onnx.load(source)), block_size=32, is_symmetric=True, accuracy_level=accuracy_level
    )
    quantizer.process()
    onnx.save(quantizer.model.model, target)


def _calibration_feeds() -> Iterator[inputs.Feeds]:
    for image in (*samples.photos(), *inputs.images(2)):
        yield {"image": image[None]}


def _quantize_statically(source: Path, target: Path, *, as_pairs: bool) -> None:
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    feeds = _calibration_feeds()
    quantize_static(
        onnx.load(source),
        target,
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        quant_format=QuantFormat.QDQ if as_pairs else QuantFormat.QOperator,
        per_channel=True,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
    )
