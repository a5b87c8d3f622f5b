"""The models and input sizes that are timed."""

from dataclasses import dataclass
from pathlib import Path

from tools.models import inputs, model_path


@dataclass(frozen=True)
class Workload:
    model: str
    batch: int = 1
    length: int | None = None  # in tokens; None for an image model

    @property
    def name(self) -> str:
        return self.model if self.length is None else f"{self.model}-{self.batch}x{self.length}"

    @property
    def path(self) -> Path:
        return model_path(self.model)

    def feeds(self) -> inputs.Feeds:
        return {"image": inputs.images(self.batch)} if self.length is None else inputs.tokens(self.batch, self.length)


STANDARD = (
    Workload("resnet18"),
    Workload("resnet50"),
    Workload("mobilenetv2"),
    Workload("minilm", 1, 16),
    Workload("minilm", 1, 128),
    Workload("minilm", 8, 256),
    Workload("bert_base", 1, 128),
    Workload("bert_base", 1, 384),
)
# Timed only when named: the same networks from PyTorch's older exporter.
EXTRA = (Workload("resnet18_legacy"), Workload("bert_base_legacy", 1, 128), Workload("bert_base_legacy", 1, 384))
FOOTPRINT = Workload("bert_base", 1, 384)


def select(names: list[str]) -> list[Workload]:
    """Each name is a workload's, or a model's for all of its workloads."""
    known = STANDARD + EXTRA
    chosen = []
    for name in names:
        matches = [workload for workload in known if name in (workload.name, workload.model)]
        if not matches:
            raise ValueError(f"unknown workload {name!r}; expected one of {', '.join(w.name for w in known)}")
        chosen += matches
    return chosen
