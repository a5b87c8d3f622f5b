"""Real input for the larger models, and the loop that generates text."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from tools.models.cache import MODELS
from tools.models.inputs import Feeds

SENTENCE = "The train leaves the station at nine."
PHONEMES = "ðə tɹˈeɪn lˈiːvz ðə stˈeɪʃən æt nˈaɪn."  # noqa: RUF001
PIPER_RATE = 22050
# Start of the transcript, English, transcribe, no timestamps.
WHISPER_PROMPT = (50258, 50259, 50359, 50363)


def tokenizer(family: str) -> Any:
    return Tokenizer.from_file(str(MODELS / f"{family}.tokenizer.json")).compile()


def token_ids(family: str, text: str) -> list[int]:
    return list(tokenizer(family).encode_batch([text])[0].ids)


def photos(height: int = 224, width: int = 224) -> NDArray[np.float32]:
    """The two that scikit-learn ships, a temple and a flower, scaled to -1..1."""
    from sklearn.datasets import load_sample_images

    images = np.stack(load_sample_images().images)
    rows, columns = (
        np.linspace(0, full - 1, size, dtype=int) for full, size in zip(images.shape[1:], (height, width), strict=False)
    )
    return np.ascontiguousarray(images[:, rows][:, :, columns].transpose(0, 3, 1, 2) / 127.5 - 1, np.float32)


def piper_feeds(noise: float = 0) -> Feeds:
    numbers = json.loads((MODELS / "piper.json").read_text())["phoneme_id_map"]
    ids = [number for symbol in "^" + PHONEMES for number in (*numbers[symbol], *numbers["_"])] + numbers["$"]
    return {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        "scales": np.array([noise, 1, noise], np.float32),
    }


def kokoro_feeds() -> Feeds:
    """With a neutral style, since the voices are separate files."""
    numbers = json.loads((MODELS / "kokoro.tokenizer.json").read_text())["model"]["vocab"]
    ids = [0, *(numbers[symbol] for symbol in PHONEMES), 0]
    return {"input_ids": np.array([ids]), "style": np.zeros((1, 256), np.float32), "speed": np.ones(1, np.float32)}


def spectrum(sound: NDArray[Any]) -> NDArray[Any]:
    """Magnitudes, in frames of 400 samples that are 160 apart."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(sound.ravel(), 200, "reflect"), 400)[:-1:160]
    return np.abs(np.fft.rfft(frames * np.hanning(401)[:400]))


def whisper_feeds(sound: NDArray[Any], rate: int) -> Feeds:
    resampled = np.interp(np.arange(30 * 16000) * rate / 16000, np.arange(sound.size), sound.ravel(), right=0)
    mel = np.log10(np.maximum(spectrum(resampled) ** 2 @ np.load(MODELS / "whisper.filters.npy"), 1e-10))
    return {"mel": np.ascontiguousarray((np.maximum(mel, mel.max() - 8).T[None] + 4) / 4, np.float32)}


def chat_prompt(question: str) -> list[int]:
    """In SmolLM2's template."""
    return token_ids("smollm2", f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n")


def generate(decoder: Any, prompt: Sequence[int], count: int, states: NDArray[Any] | None = None) -> list[int]:
    """Greedily, with the cache. `decoder` is a session of either runtime."""
    slots = [argument for argument in decoder.get_inputs() if argument.name.startswith("past")]
    ids, context = (argument.name for argument in decoder.get_inputs()[:2])
    cache = [np.zeros((1, slot.shape[1], 0, slot.shape[3]), np.float32) for slot in slots]
    tokens, fresh = list(prompt), list(prompt)
    for _ in range(count):
        feeds = {ids: np.array([fresh])} | {slot.name: tensor for slot, tensor in zip(slots, cache, strict=True)}
        feeds[context] = np.ones((1, len(tokens)), np.int64) if states is None else states
        logits, *cache = decoder.run(None, feeds)
        fresh = [int(logits[0, -1].argmax())]
        tokens += fresh
    return tokens[len(prompt) :]
