"""MiniLM and its tokenizer, from the Hugging Face hub."""

import os
import subprocess
import sys
from pathlib import Path

from tools.models.cache import MODELS, UnreachableError, cached_path, staging

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
TOKENIZER = MODELS / "minilm.tokenizer.json"
REACH_SECONDS = 20
DOWNLOAD_SECONDS = 1800


def fetch_minilm() -> Path:
    model = cached_path("minilm")
    if not (model.exists() and TOKENIZER.exists()):
        with staging() as folder:
            # The small file goes first, to learn quickly whether the hub answers at all.
            _download("tokenizer.json", folder / TOKENIZER.name, REACH_SECONDS)
            _download("onnx/model.onnx", folder / model.name, DOWNLOAD_SECONDS)
    return model


def _download(filename: str, target: Path, seconds: int) -> None:
    # The hub's client retries for minutes and has no overall time limit, so it runs in a child process.
    script = "import sys, huggingface_hub as h; h.hf_hub_download(*sys.argv[1:3], local_dir=sys.argv[3])"
    folder = target.parent / "download"
    try:
        result = subprocess.run(
            [sys.executable, "-c", script, REPOSITORY, filename, str(folder)],
            env={**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1"},
            capture_output=True,
            text=True,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise UnreachableError(f"the hub did not deliver {REPOSITORY} within {seconds} s") from None
    if result.returncode != 0:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise UnreachableError(f"the hub did not deliver {REPOSITORY} ({cause})")
    (folder / filename).replace(target)
