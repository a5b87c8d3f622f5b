"""Runs a network in eager PyTorch."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch.nn import functional

from tools.gpu_check.networks import HEADS, Array


class Eager:
    def __init__(self, device: str) -> None:
        # Turnout computes in full float32, so its peer does too.
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        self.device = device
        self.weights: dict[int, Any] = {}

    def run(self, network: Callable[..., Any], feeds: Mapping[str, NDArray[Any]]) -> Any:
        """From arrays on the host to an array on the host, as a session does."""
        with torch.inference_mode():
            return network(self, *(torch.from_numpy(array).to(self.device) for array in feeds.values())).cpu().numpy()

    def stored(self, array: Array) -> Any:
        if id(array) not in self.weights:
            self.weights[id(array)] = torch.from_numpy(array).to(self.device)
        return self.weights[id(array)]

    def conv(self, x: Any, weights: Array, bias: Array, stride: int) -> Any:
        return functional.conv2d(x, self.stored(weights), self.stored(bias), stride, weights.shape[-1] // 2)

    def linear(self, x: Any, weights: Array, bias: Array) -> Any:
        return functional.linear(x, self.stored(weights).T, self.stored(bias))

    def embed(self, ids: Any, table: Array, positions: Array) -> Any:
        return functional.embedding(ids, self.stored(table)) + self.stored(positions)

    def layer_norm(self, x: Any, scale: Array, bias: Array) -> Any:
        return functional.layer_norm(x, scale.shape, self.stored(scale), self.stored(bias))

    def attention(self, query: Any, key: Any, value: Any, mask: Any) -> Any:
        heads = (x.unflatten(-1, (HEADS, -1)).transpose(1, 2) for x in (query, key, value))
        return functional.scaled_dot_product_attention(*heads, attn_mask=mask).transpose(1, 2).flatten(2)

    def add(self, a: Any, b: Any) -> Any:
        return a + b

    def relu(self, x: Any) -> Any:
        return x.relu_()

    def gelu(self, x: Any) -> Any:
        return functional.gelu(x)

    def max_pool(self, x: Any) -> Any:
        return functional.max_pool2d(x, 3, 2, 1)

    def mean_of_pixels(self, x: Any) -> Any:
        return x.mean((2, 3))


def device_beside(device_id: int) -> str:
    """PyTorch calls AMD's GPUs "cuda" too."""
    return f"cuda:{device_id}" if device_id < torch.cuda.device_count() else "cpu"
