"""Llama-shaped decoders, laid out as onnxruntime-genai's builder writes them for the CPU."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

from tools.models.hub import download
from tools.models.writing import GraphWriter, Weights, fetch_weights

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
BLOCK = 32


@dataclass(frozen=True)
class Shape:
    layers: int
    heads: int
    kv_heads: int
    rope_theta: float
    head_size: int = 64
    positions: int = 8192
    epsilon: float = 1e-5


SMOLLM2_SHAPE = Shape(layers=30, heads=9, kv_heads=3, rope_theta=1e5)
# That of Qwen2.5-0.5B.
HALF_BILLION = Shape(layers=24, heads=14, kv_heads=2, rope_theta=1e6)
PRECISIONS = ("q4", "q4f16", "f16", "f32")


def random_weights(shape: Shape, inner: int, words: int) -> Weights:
    """Seeded, and scaled so that the activations stay near unit size."""
    random, hidden, shared = np.random.default_rng(0), shape.heads * shape.head_size, shape.kv_heads * shape.head_size
    matrices = {"self_attn.q": (hidden, hidden), "self_attn.k": (shared, hidden), "self_attn.v": (shared, hidden)}
    matrices |= {"self_attn.o": (hidden, hidden), "mlp.gate": (inner, hidden), "mlp.up": (inner, hidden)}
    matrices |= {"mlp.down": (hidden, inner)}
    sizes: dict[str, tuple[int, ...]] = {"model.embed_tokens": (words, hidden), "model.norm": (hidden,)}
    for layer in range(shape.layers):
        sizes |= {f"model.layers.{layer}.{name}_proj": size for name, size in matrices.items()}
        sizes |= {f"model.layers.{layer}.{name}_layernorm": (hidden,) for name in ("input", "post_attention")}

    def draw(size: tuple[int, ...]) -> NDArray[np.float32]:
        uniform = random.random(size, np.float32) - np.float32(0.5)
        return uniform + np.float32(1) if len(size) == 1 else uniform * np.float32(3 / size[1] ** 0.5)

    return {f"{name}.weight": draw(size) for name, size in sizes.items()}


def four_bit_blocks(matrix: NDArray[np.float32]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Codes and scales, as llama.cpp's Q4_0 rounds them: each block's largest weight becomes -8 steps."""
    blocks = matrix.reshape(len(matrix), -1, BLOCK)
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(-1, keepdims=True), -1) / -8
    codes = np.clip(np.rint(blocks / np.where(scales == 0, 1, scales)) + 8, 0, 15).astype(np.uint8)
    return codes[..., ::2] | codes[..., 1::2] << 4, scales[..., 0].astype(np.float32)


class DecoderWriter(GraphWriter):
    """`precision` is one of PRECISIONS. Only the last token gets logits, as with the builder's `prune_lm_head`."""

    def __init__(self, shape: Shape, weights: Weights, precision: str) -> None:
        super().__init__()
        self.shape, self.weights, self.precision = shape, weights, precision
        self.real = np.dtype(np.float16 if precision.endswith("f16") else np.float32)

    def reals(self, name: str, array: NDArray[Any]) -> str:
        return self.constant(name, array.astype(self.real))

    def project(self, x: str, name: str, *parts: str) -> str:
        matrix = np.concatenate([self.weights[f"{part}.weight"] for part in parts or [name]])
        if not self.precision.startswith("q4"):
            return self.add("MatMul", [x, self.reals(f"{name}.matrix", matrix.T)], name)
        codes, scales = four_bit_blocks(matrix)
        stored = [self.constant(f"{name}.codes", codes), self.reals(f"{name}.scales", scales)]
        sizes = {"N": matrix.shape[0], "K": matrix.shape[1], "block_size": BLOCK}
        return self.add("com.microsoft.MatMulNBits", [x, *stored], name, bits=4, accuracy_level=4, **sizes)

    def normalize(self, name: str, residual: str, update: str | None) -> tuple[str, str]:
        """Gives the normalised sum, and the sum."""
        scale, epsilon = self.reals(f"{name}.weight", self.weights[f"{name}.weight"]), self.shape.epsilon
        if update is None:
            return self.add("SimplifiedLayerNormalization", [residual, scale], name, epsilon=epsilon), residual
        outputs = (name, "", "", f"{name}.sum")
        self.add("com.microsoft.SkipSimplifiedLayerNormalization", [residual, update, scale], *outputs, epsilon=epsilon)
        return name, outputs[-1]

    def attend(self, x: str, layer: int) -> str:
        name = f"model.layers.{layer}.self_attn"
        packed = self.project(x, f"{name}.qkv_proj", *(f"{name}.{part}_proj" for part in "qkv"))
        past, present = (cache_names(prefix, layer) for prefix in ("past_key_values", "present"))
        inputs = [packed, "", "", *past, "seqlens_k", "total_length", "cos_cache", "sin_cache"]
        heads = {"num_heads": self.shape.heads, "kv_num_heads": self.shape.kv_heads}
        self.add("com.microsoft.GroupQueryAttention", inputs, name, *present, do_rotary=1, **heads)
        return self.project(name, f"{name}.o_proj")

    def feed_forward(self, x: str, name: str) -> str:
        gate, up = self.project(x, f"{name}.gate_proj"), self.project(x, f"{name}.up_proj")
        gate = self.add("Mul", [gate, self.add("Sigmoid", [gate], f"{name}.sigmoid")], f"{name}.silu")
        return self.project(self.add("Mul", [gate, up], f"{name}.gated"), f"{name}.down_proj")

    def write_lengths_and_angles(self) -> None:
        one = self.constant("one", np.array([1]))
        held = self.add("ReduceSum", ["attention_mask", one], "held", keepdims=0)
        self.add("Cast", [self.add("Sub", [held, one], "last")], "seqlens_k", to=TensorProto.INT32)
        sizes = self.add("Shape", ["attention_mask"], "mask_shape")
        width = self.add("Gather", [sizes, self.constant("axis", np.array(1))], "mask_width")
        self.add("Cast", [width], "total_length", to=TensorProto.INT32)
        rates = self.shape.rope_theta ** -(np.arange(0, self.shape.head_size, 2) / self.shape.head_size)
        angles = np.outer(np.arange(self.shape.positions), rates)
        self.reals("cos_cache", np.cos(angles))
        self.reals("sin_cache", np.sin(angles))

    def embed(self) -> str:
        table = self.weights["model.embed_tokens.weight"]
        if not self.precision.startswith("q4"):
            return self.add("Gather", [self.reals("embedding", table), "input_ids"], "embedded")
        # The output layer's codes serve here too.
        codes = self.add("Reshape", ["logits.codes", self.constant("rows", np.array([len(table), -1]))], "table")
        inputs = [codes, "input_ids", "logits.scales"]
        return self.add("com.microsoft.GatherBlockQuantized", inputs, "embedded", bits=4, block_size=BLOCK)

    def model(self) -> onnx.ModelProto:
        self.write_lengths_and_angles()
        residual, update = self.embed(), None
        for layer in range(self.shape.layers):
            x, residual = self.normalize(f"model.layers.{layer}.input_layernorm", residual, update)
            x, residual = self.normalize(
                f"model.layers.{layer}.post_attention_layernorm", residual, self.attend(x, layer)
            )
            update = self.feed_forward(x, f"model.layers.{layer}.mlp")
        states = self.normalize("model.norm", residual, update)[0]
        newest = self.add("Gather", [states, self.constant("newest", np.array([-1]))], "newest_state", axis=1)
        self.project(newest, "logits", "model.embed_tokens")

        declare, real = helper.make_tensor_value_info, helper.np_dtype_to_tensor_dtype(self.real)

        def caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
            sizes: list[str | int] = ["batch_size", self.shape.kv_heads, length, self.shape.head_size]
            return [declare(name, real, sizes) for i in range(self.shape.layers) for name in cache_names(prefix, i)]

        inputs = [
            declare("input_ids", TensorProto.INT64, ["batch_size", "sequence_length"]),
            declare("attention_mask", TensorProto.INT64, ["batch_size", "total_sequence_length"]),
            *caches("past_key_values", "past_sequence_length"),
        ]
        words = len(self.weights["model.embed_tokens.weight"])
        outputs = [
            declare("logits", real, ["batch_size", 1, words]),
            *caches("present", "total_sequence_length"),
        ]
        graph = helper.make_graph(self.nodes, "decoder", inputs, outputs)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        # One by one, since protobuf cannot copy a message of over 2 GB.
        while self.initializers:
            model.graph.initializer.append(self.initializers.pop(0))
        return model


def cache_names(prefix: str, layer: int) -> list[str]:
    return [f"{prefix}.{layer}.key", f"{prefix}.{layer}.value"]


def write_smollm2(path: Path, precision: str) -> None:
    download(SMOLLM2, "tokenizer.json", path.with_name("smollm2.tokenizer.json"))
    onnx.save(DecoderWriter(SMOLLM2_SHAPE, fetch_weights(SMOLLM2, path.parent), precision).model(), path)


def half_billion_weights() -> Weights:
    return random_weights(HALF_BILLION, inner=4864, words=151936)


def write_half_billion(path: Path, precision: str) -> None:
    model = DecoderWriter(HALF_BILLION, half_billion_weights(), precision).model()
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data")
