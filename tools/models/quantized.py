"""Quantised and half-precision models. The hub has MiniLM's int8 file, and onnxruntime's tools make the others."""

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
QUANTIZED_MODELS = (*QUANTIZED_MINILMS, *QUANTIZED_IMAGE_MODELS)


def original_of(name: str) -> str:
    return name.partition("_")[0]


def quantized_path(name: str) -> Path:
    """Makes the model first if need be."""
    if name not in QUANTIZED_MODELS:
        raise KeyError(f"unknown model {name!r}; expected one of {', '.join(QUANTIZED_MODELS)}")
    if not cached_path(name).exists():
        with staging() as folder:
            _make(name, folder / cached_path(name).name)
    return cached_path(name)


def _make(name: str, target: Path) -> None:
    if name == "minilm_int8":
        download(HUB_MODELS["minilm"][0], "onnx/model_quantized.onnx", target)
    elif name == "minilm_fp16":
        from onnxruntime.transformers.float16 import convert_float_to_float16

        onnx.save(convert_float_to_float16(onnx.load(fetch_from_hub("minilm")), keep_io_types=True), target)
    elif name in QUANTIZED_MINILMS:
        _quantize_blocks(target, accuracy_level=4 if name.endswith("int8") else None)
    else:
        _quantize_statically(cached_path(original_of(name)), target, as_pairs=name.endswith("qdq"))


def _quantize_blocks(target: Path, accuracy_level: int | None) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        onnx.load(fetch_from_hub("minilm")), block_size=32, is_symmetric=True, accuracy_level=accuracy_level
    )
    quantizer.process()
    onnx.save(quantizer.model.model, target)


def _calibration_feeds() -> Iterator[inputs.Feeds]:
    for image in (*samples.photos(), *inputs.images(2)):
        yield {"image": image[None]}


def _quantize_statically(source: Path, target: Path, *, as_pairs: bool) -> None:
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    if not source.exists():
        raise FileNotFoundError(f"{source.stem} has not been exported from PyTorch yet: run `make models`")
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
