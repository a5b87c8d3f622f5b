"""Models on Ray. Each actor opens its own session, on the hardware that Ray has given it."""

import copy
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import turnout
from turnout._providers import Providers, choices

try:
    import ray
except ImportError as error:
    raise ImportError("turnout.ray needs Ray: pip install 'turnout[ray]'") from error

__all__ = ["Predictor"]

GPU_PROVIDERS = ("cuda", "rocm", "gpu", "tensorrt", "migraphx", "dml")


class Predictor:
    """A class for Ray Data's `map_batches`, or to hold in a Ray Serve deployment.

    `model` is the model's bytes, or a path that every worker has. `inputs` maps the model's inputs to columns, where
    their names differ. The result has a column for each of `outputs`, by default all, after the batch's other columns.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes,
        providers: Providers | None = None,
        options: turnout.SessionOptions | None = None,
        inputs: Mapping[str, str] | None = None,
        outputs: Sequence[str] | None = None,
    ) -> None:
        options = copy.copy(options) if options is not None else turnout.SessionOptions()
        wishes = choices(providers, None)
        if (resources := _assigned_resources()) is not None:
            options.intra_op_num_threads = options.intra_op_num_threads or max(1, math.floor(resources.get("CPU", 1)))
            # Ray shows an actor only its own GPUs, but may leave all of them in sight of one that has none.
            if not resources.get("GPU"):
                wishes = [choice for choice in wishes if not _takes_a_gpu(*choice)] or [("cpu", {})]
        self.session = turnout.InferenceSession(model, options, wishes)
        self._columns = {each.name: (inputs or {}).get(each.name, each.name) for each in self.session.get_inputs()}
        self._outputs = list(outputs or (each.name for each in self.session.get_outputs()))

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        if missing := [column for column in self._columns.values() if column not in batch]:
            raise turnout.InvalidArgument(f"The batch lacks the columns {missing}. It has: {list(batch)}")
        feeds = {name: _as_tensor(batch[column]) for name, column in self._columns.items()}
        kept = {column: values for column, values in batch.items() if column not in self._columns.values()}
        return kept | dict(zip(self._outputs, self.session.run(self._outputs, feeds), strict=True))


def _assigned_resources() -> dict[str, float] | None:
    """None outside an actor or a task."""
    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    return dict(context.get_assigned_resources()) if context.get_actor_id() or context.get_task_id() else None


def _takes_a_gpu(name: str, options: Mapping[str, str]) -> bool:
    short = name.lower().removesuffix("executionprovider")
    if short in GPU_PROVIDERS or short == "cpu":
        return short != "cpu"
    found = (
        device
        for status in turnout.devices()
        if status.name.lower() == f"{short}executionprovider"
        for device in status.devices
    )
    return any(device.kind == "gpu" and str(device.id) == options.get("device_id", "0") for device in found)


def _as_tensor(column: Any) -> Any:
    """A column of lists comes as an array of arrays."""
    is_nested = (
        isinstance(column, np.ndarray)
        and column.dtype == object
        and column.size
        and isinstance(column.flat[0], np.ndarray)
    )
    return np.stack(list(column)) if is_nested else column
