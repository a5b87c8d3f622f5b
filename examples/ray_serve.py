"""Serves a model over HTTP: `serve run examples.ray_serve:build model=model.onnx`, then POST {"input": [[...]]}."""

import asyncio
from pathlib import Path
from typing import Any

from ray import serve

from turnout.ray import Predictor


class Model:
    def __init__(self, model: bytes) -> None:
        self.predict = Predictor(model, providers=["gpu", "cpu"])

    async def __call__(self, request: Any) -> dict[str, Any]:
        # A run releases the GIL, so on a thread it holds up no other request.
        results = await asyncio.to_thread(self.predict, await request.json())
        return {name: values.tolist() for name, values in results.items()}


def build(arguments: dict[str, str]) -> Any:
    """Add "num_gpus" to the actor's options to give each replica a GPU."""
    deployment = serve.deployment(Model, num_replicas=2, ray_actor_options={"num_cpus": 1})
    return deployment.bind(Path(arguments["model"]).read_bytes())
