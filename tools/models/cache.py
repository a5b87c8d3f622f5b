"""The folder that holds fetched and exported models."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

MODELS = Path(__file__).resolve().parents[2] / ".cache" / "models"


class UnreachableError(Exception):
    """The hub or the package index did not deliver a model."""


def cached_path(name: str) -> Path:
    return MODELS / f"{name}.onnx"


@contextlib.contextmanager
def staging() -> Iterator[Path]:
    """Yields an empty folder whose files move into the cache if the block succeeds.

    Each `.onnx` file moves after the files that accompany it, so a model that exists is complete.
    """
    MODELS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=MODELS, prefix=".staging-") as folder:
        yield Path(folder)
        files = [path for path in Path(folder).iterdir() if path.is_file()]
        for path in sorted(files, key=lambda path: path.suffix == ".onnx"):
            path.replace(MODELS / path.name)
