"""A small Llama, and ways to step through it."""

import json
from pathlib import Path

import numpy as np

import turnout
from tools.models import llama

SHAPE = llama.Shape(layers=2, heads=4, kv_heads=2, rope_theta=1e4, head_size=32, positions=512)
WORDS = 2100


def decoder(precision="f32"):
    weights = llama.random_weights(SHAPE, inner=160, words=WORDS)
    return llama.DecoderWriter(SHAPE, weights, precision).model()


def caches(session, capacity, batch=1, fill=0.0):
    return {
        past.name: np.full((batch, past.shape[1], capacity, past.shape[3]), fill, "f2" if "16" in past.type else "f4")
        for past in session.get_inputs()
        if past.name.startswith("past")
    }


def tokens(held, count, batch=1):
    ids = np.random.default_rng([held, count]).integers(0, WORDS, (batch, count))
    return {"input_ids": ids, "attention_mask": np.ones((batch, held + count), np.int64)}


def steps(counts):
    """The inputs of each step, but for the caches."""
    return [tokens(sum(counts[:index]), count) for index, count in enumerate(counts)]


def run_growing(session, counts):
    """As Optimum does it. Gives the logits of each step, and the last caches."""
    pasts, logits = caches(session, 0), []
    for feeds in steps(counts):
        result, *presents = session.run(None, feeds | pasts)
        pasts = dict(zip(pasts, presents, strict=True))
        logits.append(result)
    return np.array(logits), pasts


def run_in_place(session, feeds, buffers):
    binding = session.io_binding()
    binding.bind_output("logits")
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    for name, array in buffers.items():
        value = turnout.OrtValue.ortvalue_from_numpy(array)
        binding.bind_ortvalue_input(name, value)
        binding.bind_ortvalue_output(name.replace("past_key_values", "present"), value)
    session.run_with_iobinding(binding)
    return binding.get_outputs()[0].numpy()


def relative_error(actual, expected):
    actual, expected = np.float64(actual), np.float64(expected)
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def kernels_run(source, feeds, folder):
    """The operator of each launch in one run on the CPU, and the outputs."""
    options = turnout.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    session = turnout.InferenceSession(source, options, ["cpu"])
    outputs = session.run(None, feeds)
    events = json.loads(Path(session.end_profiling()).read_text())
    return [event["args"] for event in events if event["cat"] == "Node"], outputs
