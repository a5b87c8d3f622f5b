"""Checks the models on one device against eager PyTorch, and times the two in turns."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import turnout
from tools.gpu_check import networks
from tools.gpu_check.eager import Eager, device_beside
from tools.gpu_check.onnx_writer import write_model

TOLERANCE = 1e-4
ROUNDS = 4
MODELS: list[tuple[Callable[..., Any], Callable[[int], dict[str, Any]]]] = [
    (networks.resnet50, networks.image_feeds),
    (networks.bert_base, networks.text_feeds),
]


def time_in_turns(runs: list[Callable[[], object]], seconds: float) -> list[float]:
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(ROUNDS):
        for run, taken in zip(runs, times, strict=True):
            deadline, end = time.perf_counter() + seconds / ROUNDS, 0.0
            while end < deadline:
                start = time.perf_counter()
                run()
                end = time.perf_counter()
                taken.append(end - start)
    return [statistics.median(taken) for taken in times]


def compare_models(provider: str, device_id: int, batches: list[int], seconds: float) -> list[str]:
    """Prints a table, and returns what failed."""
    strict = turnout.SessionOptions()
    strict.disable_cpu_ep_fallback = True
    strict.substitutes = {}
    peer = Eager(device_beside(device_id))
    print(f"\nfloat32, with copies to and from the host; PyTorch is on {peer.device}")
    print(f"{'model':<12}{'batch':>6}{'Turnout ms':>12}{'PyTorch ms':>12}{'ratio':>8}{'error':>9}", flush=True)
    failures = []
    for network, make_feeds in MODELS:
        name = f"{network.__name__} on {provider}:{device_id}"
        try:
            model = write_model(network, make_feeds(1))
            session = turnout.InferenceSession(model, strict, [(provider, {"device_id": device_id, "cache_dir": ""})])
            for batch in batches:
                feeds = make_feeds(batch)
                expected = peer.run(network, feeds)
                first = session.run(None, feeds)[0]
                ours, theirs = time_in_turns(
                    [partial(session.run, None, feeds), partial(peer.run, network, feeds)], seconds
                )
                # By now a run is a replay, which is another path than the first took.
                results = np.stack([first, session.run(None, feeds)[0]])
                error = np.linalg.norm((results - expected).reshape(2, -1), axis=1).max() / np.linalg.norm(expected)
                row = f"{ours * 1e3:>12.2f}{theirs * 1e3:>12.2f}{theirs / ours:>7.2f}x{error:>9.0e}"
                print(
                    f"{network.__name__:<12}{batch:>6}{row}{'  below the target of 1.0x' * (ours > theirs)}", flush=True
                )
                if not error <= TOLERANCE:
                    failures.append(f"{name} is off by {error:.0e} at batch {batch}")
        except turnout.Error as problem:
            failures.append(f"{name}: {problem}")
    return failures
