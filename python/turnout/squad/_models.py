"""Finds a model's ONNX file and its tokenizer."""

import os
import re
import sys
import tempfile
from pathlib import Path

from turnout.squad._data import InputError

PLACES = ("model.onnx", "onnx/model.onnx")
EXPORT_FORMAT = 1


def locate(name: str) -> tuple[Path, Path]:
    path = Path(name)
    if not path.exists():
        if path.suffix == ".onnx" or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
            raise InputError(f"there is no file or folder {name}")
        return _from_hub(name)
    if path.is_dir():
        found = [path / place for place in PLACES if (path / place).exists()] or sorted(path.glob("*.onnx"))
        if not found or (len(found) > 1 and found[0].name != "model.onnx"):
            raise InputError(f"{path} holds {len(found)} .onnx files and no model.onnx: name the file")
        path = found[0]
    beside = [folder / "tokenizer.json" for folder in (path.parent, path.absolute().parent.parent)]
    return path, next(filter(Path.exists, beside), beside[0])


def _from_hub(name: str) -> tuple[Path, Path]:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise InputError("a hub name needs huggingface_hub: pip install 'turnout[squad]'") from None

    def fetch(file: str) -> Path | None:
        try:
            return Path(hf_hub_download(name, file))
        except OSError:
            return None
        except Exception as error:
            if "NotFound" not in type(error).__name__:
                raise InputError(f"the hub did not deliver {name}: {error}") from None
            return None

    if (tokenizer := fetch("tokenizer.json")) is None:
        raise InputError(f"{name} is no file or folder, and the hub did not deliver a tokenizer.json for it")
    for place in PLACES:
        if model := fetch(place):
            for ending in ("_data", ".data"):
                fetch(place + ending)
            return model, tokenizer
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    revision = tokenizer.parent.name
    model = home / "turnout" / "exports" / f"{EXPORT_FORMAT}-{name.replace('/', '--')}-{revision}.onnx"
    if not model.exists():
        _export(name, model)
    return model, tokenizer


def _export(name: str, target: Path) -> None:
    try:
        import torch
        import transformers
    except ImportError:
        raise InputError(
            f"{name} has no ONNX file on the hub. To export it, once: pip install torch transformers onnx"
        ) from None
    print(f"Exporting {name} to {target}", file=sys.stderr)
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(name, attn_implementation="eager").eval()
    inputs = ["input_ids", "attention_mask", *["token_type_ids"] * (getattr(model.config, "type_vocab_size", 0) > 1)]
    outputs = ["start_logits", "end_logits"]

    class Logits(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
            result = self.model(**dict(zip(inputs, tensors, strict=True)))
            return tuple(result[output] for output in outputs)

    # Padding in the example keeps the tracer from concluding that the mask does nothing.
    example = torch.tensor([[1] * 8, [1] * 5 + [0] * 3])
    axes = {each: {0: "batch", 1: "length"} for each in inputs + outputs}
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder) / target.name
        torch.onnx.export(
            Logits().eval(),
            tuple(example.clone() for _ in inputs),
            draft,
            input_names=inputs,
            output_names=outputs,
            dynamic_axes=axes,
            dynamo=False,
            opset_version=17,
        )
        draft.replace(target)
