"""Models that are published as ONNX, from the Hugging Face hub."""

import os
import subprocess
import sys
from pathlib import Path

from tools.models.cache import MODELS, UnreachableError, cached_path, staging

PIPER = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# our name -> the repository, the model, the small file that accompanies it, and our ending for that
HUB_MODELS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", "tokenizer.json", ".tokenizer.json"),
    "piper": ("rhasspy/piper-voices", PIPER, f"{PIPER}.json", ".json"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx", "tokenizer.json", ".tokenizer.json"),
}
TOKENIZER = MODELS / "minilm.tokenizer.json"
REACH_SECONDS = 20
DOWNLOAD_SECONDS = 1800


def fetch_from_hub(name: str) -> Path:
    repository, model, companion, ending = HUB_MODELS[name]
    if not (cached_path(name).exists() and (MODELS / (name + ending)).exists()):
        with staging() as folder:
            # The small file goes first, to learn quickly whether the hub answers at all.
            download(repository, companion, folder / (name + ending), REACH_SECONDS)
            download(repository, model, folder / cached_path(name).name)
    return cached_path(name)


def download(repository: str, filename: str, target: Path, seconds: int = DOWNLOAD_SECONDS) -> None:
    # The hub's client retries for minutes and has no overall time limit, so it runs in a child process.
    script = "import sys, huggingface_hub as h; h.hf_hub_download(*sys.argv[1:3], local_dir=sys.argv[3])"
    folder = target.parent / "download"
    try:
        result = subprocess.run(
            [sys.executable, "-c", script, repository, filename, str(folder)],
            env={**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1"},
            capture_output=True,
            text=True,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise UnreachableError(f"the hub did not deliver {repository} within {seconds} s") from None
    if result.returncode != 0:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise UnreachableError(f"the hub did not deliver {repository} ({cause})")
    (folder / filename).replace(target)
