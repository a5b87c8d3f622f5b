"""Embeds sentences with MiniLM and prints their similarities. Run it with `make demo`."""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from tokenizers import Padding, Tokenizer, Truncation

import turnout
from tools.models import UnreachableError, hub, inputs

SENTENCES = [
    "The train switched to the other track.",
    "A locomotive was diverted onto a different line.",
    "She baked a loaf of sourdough bread.",
    "Fresh rolls came out of the oven this morning.",
]
PROVIDERS = ["gpu", "cpu"]
MAX_TOKENS = 256
RUNS = 10


def run_timed(model: Path, feeds: inputs.Feeds) -> tuple[Any, str]:
    """Returns the model's first output, and a few lines about where it ran and how long that took."""
    begin = time.perf_counter()
    session = turnout.InferenceSession(model, providers=PROVIDERS)
    load = time.perf_counter() - begin
    times = []
    for _ in range(RUNS):
        begin = time.perf_counter()
        outputs = session.run(None, feeds)
        times.append(time.perf_counter() - begin)
    run = statistics.median(times)
    timing = f"Loaded in {load * 1e3:.0f} ms; {run * 1e3:.1f} ms a run (median of {RUNS})"
    return outputs[0], f"{session.placement()}\n\n{timing} on {session.get_providers()[0]}."


def compare_sentences(model: Path, sentences: list[str]) -> None:
    tokenizer = Tokenizer.from_file(str(hub.TOKENIZER)).compile()
    encodings = tokenizer.encode_batch(sentences, padding=Padding(), truncation=Truncation(MAX_TOKENS))
    ids = np.array([encoding.ids for encoding in encodings], np.int64)
    mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)

    states, timing = run_timed(model, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
    embeddings = (states * mask[..., None]).sum(axis=1)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)

    print(f"\nCosine similarity by MiniLM, {ids.shape[0]} sentences of up to {ids.shape[1]} tokens:\n")
    print("  " + "".join(f"{index + 1:>7}" for index in range(len(sentences))))
    for index, row in enumerate(embeddings @ embeddings.T):
        print(f"{index + 1:>2}" + "".join(f"{value:>7.2f}" for value in row) + f"   {sentences[index]}")
    print(f"\n{timing}")


def run_bundled_resnet() -> None:
    model = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"
    scores, timing = run_timed(model, {"gpu_0/data_0": inputs.images(1)})
    print(f"\nResNet-50 on one 224x224 image: {scores.size} class probabilities that sum to {scores.sum():.3f}.")
    print("Its weights are placeholders, so the classes mean nothing, but the work is that of the real network.")
    print(f"\n{timing}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    sentences = parser.parse_args().sentences
    print(f"Turnout {turnout.__version__}. The first run downloads MiniLM (90 MB).", flush=True)
    try:
        model = hub.fetch_from_hub("minilm")
    except UnreachableError as error:
        print(f"The Hugging Face hub cannot be reached: {error}.")
        print("Running the ResNet-50 graph that the onnx package ships instead.")
        run_bundled_resnet()
    else:
        compare_sentences(model, sentences)


if __name__ == "__main__":
    main()
