"""The larger transformers, as PyTorch exports them. Runs in the environment that `tools/setup.sh export` makes."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

SOURCES = {
    "gpt2": "openai-community/gpt2",
    "t5": "google-t5/t5-small",
    "whisper": "openai/whisper-tiny",
    "vit": "google/vit-base-patch16-224",
    "detr": "facebook/detr-resnet-50",
}
Axes = dict[str, dict[int, str]]


class Results(torch.nn.Module):  # type: ignore[misc]
    """A model with positional arguments, and the named fields of its result."""

    def __init__(self, model: torch.nn.Module, fields: list[str]) -> None:
        super().__init__()
        self.model, self.fields = model, fields

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(x)
        return tuple(result[field] for field in self.fields)


class Decoder(torch.nn.Module):  # type: ignore[misc]
    """One step of generation, with each layer's keys and values as plain tensors. `context` is the encoder's states,
    or for a model without an encoder the attention mask."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, context: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer][:, :, :0], past[2 * layer + 1][:, :, :0], layer)
            cache.layers[layer].keys, cache.layers[layer].values = past[2 * layer : 2 * layer + 2]
        if self.model.config.is_encoder_decoder:
            both = transformers.EncoderDecoderCache(cache, transformers.DynamicCache())
            result = self.model(decoder_input_ids=ids, encoder_outputs=(context,), past_key_values=both)
        else:
            result = self.model(input_ids=ids, attention_mask=context, past_key_values=cache)
        return result.logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def trace(module: torch.nn.Module, examples: dict[str, Any], outputs: list[str], axes: Axes, path: Path) -> None:
    names = {"input_names": list(examples), "output_names": outputs, "dynamic_axes": axes}
    torch.onnx.export(module.eval(), tuple(examples.values()), path, dynamo=False, opset_version=17, **names)


def export_decoder(model: Any, path: Path, dynamo: bool = False) -> None:
    config = model.config
    names = [f"{kind}.{layer}" for layer in range(config.num_hidden_layers) for kind in ("key", "value")]
    heads = config.num_attention_heads
    groups = getattr(config, "num_key_value_heads", heads)
    examples = {"ids": torch.ones(2, 3, dtype=torch.int64)}
    if config.is_encoder_decoder:
        examples["states"] = torch.randn(2, 7, config.hidden_size)
    else:
        examples["mask"] = torch.ones(2, 8, dtype=torch.int64)
    axes = {name: {0: "batch", 1: f"{name}_length"} for name in (*examples, "logits")}
    examples |= {f"past.{name}": torch.randn(2, groups, 5, config.hidden_size // heads) for name in names}
    axes |= {f"{time}.{name}": {0: "batch", 2: time} for name in names for time in ("past", "present")}
    outputs = ["logits", *(f"present.{name}" for name in names)]
    if not dynamo:
        trace(Decoder(model), examples, outputs, axes, path)
        return
    ids, context, *past = (axes[name] for name in examples)
    options = {"input_names": list(examples), "output_names": outputs, "dynamic_shapes": (ids, context, tuple(past))}
    torch.onnx.export(Decoder(model).eval(), tuple(examples.values()), path, verbose=False, **options)


def export_llama(path: Path, dynamo: bool) -> None:
    """Small and random: it shows how each exporter spells grouped attention, rotary embeddings and RMS norms."""
    torch.manual_seed(0)
    sizes = {"vocab_size": 512, "hidden_size": 192, "intermediate_size": 384, "num_hidden_layers": 2}
    config = transformers.LlamaConfig(num_attention_heads=6, num_key_value_heads=2, initializer_range=0.1, **sizes)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="sdpa" if dynamo else "eager")
    export_decoder(model.eval(), path, dynamo)


def export(name: str, path: Path) -> None:
    family, _, part = name.partition("_")
    if family == "llama":
        export_llama(path, dynamo=part == "dynamo")
        return
    kind = {
        "gpt2": transformers.AutoModelForCausalLM,
        "t5": transformers.AutoModelForSeq2SeqLM,
        "whisper": transformers.AutoModelForSpeechSeq2Seq,
        "vit": transformers.AutoModelForImageClassification,
        "detr": transformers.AutoModelForObjectDetection,
    }[family]
    # The tracer would fix the fused attention's choice of a mask to that of the example.
    generates = family == "gpt2" or part == "decoder"
    model = kind.from_pretrained(SOURCES[family], **({"attn_implementation": "eager"} if generates else {})).eval()
    if family not in ("vit", "detr"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(SOURCES[family])
        tokenizer.backend_tokenizer.save(str(path.with_name(f"{family}.tokenizer.json")))

    if generates:
        export_decoder(model, path)
    elif family == "t5":
        encoder, axes = Results(model.get_encoder(), ["last_hidden_state"]), {0: "batch", 1: "length"}
        trace(encoder, {"ids": torch.ones(2, 9, dtype=torch.int64)}, ["states"], {"ids": axes, "states": axes}, path)
    elif family == "detr":
        fields, axes = ["logits", "pred_boxes"], {0: "batch", 2: "height", 3: "width"}
        trace(Results(model, fields), {"image": torch.zeros(2, 3, 160, 224)}, fields, {"image": axes}, path)
    else:
        if family == "whisper":
            filters = transformers.AutoFeatureExtractor.from_pretrained(SOURCES[family]).mel_filters
            np.save(path.with_name("whisper.filters.npy"), filters)
            module, names, example = Results(model.get_encoder(), ["last_hidden_state"]), ["mel", "states"], [80, 3000]
        else:
            module, names, example = Results(model, ["logits"]), ["image", "logits"], [3, 224, 224]
        options = {"input_names": names[:1], "output_names": names[1:], "dynamic_shapes": [{0: "batch"}]}
        torch.onnx.export(module.eval(), (torch.zeros(2, *example),), path, verbose=False, **options)
