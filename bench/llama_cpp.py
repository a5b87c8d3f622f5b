"""llama.cpp as a peer: the same weights as Q4_0, and its own llama-bench with its own defaults."""

import json
import subprocess
from pathlib import Path

from tools.models import llama
from tools.models.cache import MODELS, staging
from tools.models.writing import Weights, fetch_weights

PROGRAM = MODELS.parent / "llama-bench"


def gguf_path(family: str) -> Path:
    path = MODELS / f"{family}.gguf"
    if not path.exists():
        with staging() as folder:
            if family == "smollm2":
                write_gguf(folder / path.name, llama.SMOLLM2_SHAPE, fetch_weights(llama.SMOLLM2, folder))
            else:
                write_gguf(folder / path.name, llama.HALF_BILLION, llama.half_billion_weights())
    return path


def write_gguf(path: Path, shape: llama.Shape, weights: Weights) -> None:
    """It is only timed, so it has no vocabulary, and its heads are not reordered for llama.cpp's rotation."""
    import gguf

    words, hidden = weights["model.embed_tokens.weight"].shape
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(words)
    writer.add_context_length(shape.positions)
    writer.add_embedding_length(hidden)
    writer.add_feed_forward_length(len(weights["model.layers.0.mlp.up_proj.weight"]))
    writer.add_block_count(shape.layers)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_rope_freq_base(shape.rope_theta)
    writer.add_layer_norm_rms_eps(shape.epsilon)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape.layers)
    for name, array in weights.items():
        kind = gguf.GGMLQuantizationType.Q4_0 if array.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(str(names.get_name(name, [".weight"])), gguf.quantize(array, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def seconds(family: str, threads: int, held: int, tokens: int) -> list[float]:
    """The times of a step that takes so many tokens, with so many in the cache."""
    steps = 16 if tokens == 1 else 1
    work = ["-p", "0", "-n", str(steps)] if tokens == 1 else ["-p", str(tokens), "-n", "0"]
    command = [str(PROGRAM), "-m", str(gguf_path(family)), "-t", str(threads), "-d", str(held), "-r", "3", "-o", "json"]
    (result,) = json.loads(subprocess.run([*command, *work], check=True, capture_output=True).stdout)
    return [sample / 1e9 / steps for sample in result["samples_ns"]]
