"""Exports models from PyTorch. Runs in the environment that `tools/setup.sh export` makes."""

from pathlib import Path

import timm
import torch
import transformers

from tools.models import EXPORTED_MODELS, IMAGE_MODELS, TRANSFORMERS, export_transformers
from tools.models.cache import cached_path, staging

BERT = "google-bert/bert-base-uncased"
LEGACY_OPSET = 17


class Encoder(torch.nn.Module):  # type: ignore[misc]
    """BERT with positional arguments and plain tensors as results."""

    def __init__(self) -> None:
        super().__init__()
        self.bert = transformers.AutoModel.from_pretrained(BERT)

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, token_type_ids: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        result = self.bert(input_ids=input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids)
        return result.last_hidden_state, result.pooler_output


def random_mobilenet() -> torch.nn.Module:
    """MobileNetV2 with seeded random weights, since not every mirror of the hub has trained ones.

    Calibrating BatchNorm keeps the activations near unit size; otherwise they decay until any answer passes.
    """
    torch.manual_seed(0)
    module = timm.create_model("mobilenetv2_100", pretrained=False)
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
            torch.nn.init.uniform_(layer.bias, 0.0, 1.0)
    with torch.no_grad():
        module.train()(torch.randn(8, 3, 224, 224))
    return module


def export(name: str, path: Path) -> None:
    """Names that end in `_legacy` use the TorchScript exporter, which wrote most of the models in circulation."""
    base = name.removesuffix("_legacy")
    if base in IMAGE_MODELS:
        module = random_mobilenet() if base == "mobilenetv2" else timm.create_model(f"{base}.a1_in1k", pretrained=True)
        examples = {"image": torch.zeros(2, 3, 224, 224)}
        outputs = {"logits": {0: "batch"}}
        dynamic = {0: "batch"}
    else:
        module = Encoder()
        # Padding in the example keeps the tracer from concluding that the mask does nothing.
        mask = torch.ones(2, 16, dtype=torch.int64)
        mask[1, 9:] = 0
        examples = {"input_ids": mask * 1000, "attention_mask": mask, "token_type_ids": torch.zeros_like(mask)}
        dynamic = {0: "batch", 1: "length"}
        outputs = {"last_hidden_state": dynamic, "pooler_output": {0: "batch"}}

    if name == base:
        options = {"dynamic_shapes": [dynamic] * len(examples), "verbose": False}
    else:
        axes = dict.fromkeys(examples, dynamic) | outputs
        options = {"dynamo": False, "opset_version": LEGACY_OPSET, "dynamic_axes": axes}
    torch.onnx.export(
        module.eval(), tuple(examples.values()), path, input_names=list(examples), output_names=list(outputs), **options
    )


def main() -> None:
    for name in EXPORTED_MODELS:
        if not cached_path(name).exists():
            print(f"Exporting {name}", flush=True)
            with staging() as folder:
                (export_transformers.export if name in TRANSFORMERS else export)(name, folder / cached_path(name).name)


if __name__ == "__main__":
    main()
