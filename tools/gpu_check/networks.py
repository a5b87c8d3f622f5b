"""ResNet-50 and BERT-base with seeded random weights, written once for both the ONNX writer and PyTorch."""

import functools
import zlib
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
WIDTH, HEADS, VOCABULARY, TOKENS = 768, 12, 30522, 128


class Operations(Protocol):
    def conv(self, x: Any, weights: Array, bias: Array, stride: int) -> Any: ...
    def linear(self, x: Any, weights: Array, bias: Array) -> Any: ...
    def embed(self, ids: Any, table: Array, positions: Array) -> Any: ...
    def layer_norm(self, x: Any, scale: Array, bias: Array) -> Any: ...
    def attention(self, query: Any, key: Any, value: Any, mask: Any) -> Any: ...
    def add(self, a: Any, b: Any) -> Any: ...
    def relu(self, x: Any) -> Any: ...
    def gelu(self, x: Any) -> Any: ...
    def max_pool(self, x: Any) -> Any: ...
    def mean_of_pixels(self, x: Any) -> Any: ...


@functools.cache
def weight(name: str, *shape: int, spread: float = 0.05, centre: float = 0) -> Array:
    values = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape, np.float32)
    return values * np.float32(spread) + np.float32(centre)


def resnet50(ops: Operations, image: Any) -> Any:
    """With its batch normalisation folded into the convolutions, as for inference."""

    def conv(x: Any, name: str, inputs: int, filters: int, size: int, stride: int = 1) -> Any:
        weights = weight(name, filters, inputs, size, size, spread=(inputs * size * size) ** -0.5)
        return ops.conv(x, weights, weight(f"{name}.bias", filters), stride)

    x, channels = ops.max_pool(ops.relu(conv(image, "stem", 3, 64, 7, 2))), 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            name, stride = f"{width}.{block}", 2 if block == 0 and width != 64 else 1
            y = ops.relu(conv(x, f"{name}.narrow", channels, width, 1))
            y = ops.relu(conv(y, f"{name}.mix", width, width, 3, stride))
            shortcut = conv(x, f"{name}.shortcut", channels, 4 * width, 1, stride) if block == 0 else x
            x, channels = ops.relu(ops.add(conv(y, f"{name}.widen", width, 4 * width, 1), shortcut)), 4 * width
    return ops.linear(ops.mean_of_pixels(x), weight("classes", channels, 1000), weight("classes.bias", 1000))


def bert_base(ops: Operations, ids: Any, mask: Any) -> Any:
    def linear(x: Any, name: str, inputs: int = WIDTH, outputs: int = WIDTH) -> Any:
        return ops.linear(x, weight(name, inputs, outputs, spread=0.02), weight(f"{name}.bias", outputs))

    def normalize(x: Any, name: str) -> Any:
        return ops.layer_norm(x, weight(f"{name}.scale", WIDTH, centre=1), weight(f"{name}.shift", WIDTH))

    x = normalize(ops.embed(ids, weight("words", VOCABULARY, WIDTH), weight("positions", TOKENS, WIDTH)), "input")
    for layer in range(12):
        query, key, value = (linear(x, f"{layer}.{part}") for part in ("query", "key", "value"))
        x = normalize(ops.add(linear(ops.attention(query, key, value, mask), f"{layer}.out"), x), f"{layer}.attended")
        wide = ops.gelu(linear(x, f"{layer}.widen", WIDTH, 4 * WIDTH))
        x = normalize(ops.add(linear(wide, f"{layer}.narrow", 4 * WIDTH, WIDTH), x), f"{layer}.end")
    return x


def image_feeds(batch: int) -> dict[str, NDArray[Any]]:
    return {"image": np.random.default_rng(batch).standard_normal((batch, 3, 224, 224), np.float32)}


def text_feeds(batch: int) -> dict[str, NDArray[Any]]:
    mask = np.zeros((batch, 1, 1, TOKENS), np.float32)
    mask[..., -9:] = np.finfo(np.float32).min
    return {"ids": np.random.default_rng(batch).integers(0, VOCABULARY, (batch, TOKENS)), "mask": mask}
