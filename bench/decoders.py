"""Language models, with one buffer of 4,096 tokens bound as both past and present, as onnxruntime-genai runs them."""

import contextlib
import multiprocessing
import statistics
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from bench import llama_cpp, runtimes
from bench.worker import peak_bytes, wait_until_idle
from tools.models import model_path
from tools.models.llama import PRECISIONS

MODELS = [f"{family}_{precision}" for family in ("smollm2", "half_billion") for precision in PRECISIONS]
STANDARD = [name for name in MODELS if not name.endswith("q4f16")]
CAPACITY = 4096
# title -> the tokens in the cache, and those in the step
STEPS = {"token at 256": (256, 1), "token at 3,500": (3500, 1), "prompt of 512": (0, 512)}
# The relative error in the logits that rounding explains: of halves, or of activations to 8 bits in every layer.
TOLERANCES = {"f32": 1e-4, "f16": 1e-2, "q4": 5e-2, "q4f16": 5e-2}
ROUNDS = 3


class Generator:
    """One runtime's session, in a process that has no other."""

    current: "Generator"

    def __init__(self, runtime: str, path: Path, threads: int) -> None:
        module = runtimes.import_runtime(runtime)
        self.bare_bytes = peak_bytes()
        options = module.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        self.session = module.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.binding = self.session.io_binding()
        self.binding.bind_output("logits")
        self.caches = []
        for past in self.session.get_inputs()[2:]:
            shape = (1, past.shape[1], CAPACITY, past.shape[3])
            self.caches.append(np.zeros(shape, np.float16 if "16" in past.type else np.float32))
            value = module.OrtValue.ortvalue_from_numpy(self.caches[-1])
            self.binding.bind_ortvalue_input(past.name, value)
            self.binding.bind_ortvalue_output(past.name.replace("past_key_values", "present"), value)
        Generator.current = self

    def step(self, held: int, tokens: int) -> Any:
        self.binding.bind_cpu_input("input_ids", np.arange(held, held + tokens)[None] * 977 % 40000)
        self.binding.bind_cpu_input("attention_mask", np.ones((1, held + tokens), np.int64))
        self.session.run_with_iobinding(self.binding)
        return self.binding.get_outputs()[0].numpy()


def _logits(held: int, tokens: int) -> Any:
    logits = Generator.current.step(held, tokens).astype(np.float64)
    # The prompt's rows stand in for a longer conversation's. With random ones, a trained model magnifies rounding.
    for cache in Generator.current.caches if held == 0 else []:
        for first in range(tokens, CAPACITY, tokens):
            cache[:, :, first : first + tokens] = cache[:, :, :tokens]
    return logits


def _take_turn(held: int, tokens: int, seconds: float) -> list[float]:
    """The times of the steps. One token follows another, so each step has a new length."""
    times: list[float] = []
    while not times or (tokens == 1 and sum(times) < seconds and len(times) < 32):
        begin = time.perf_counter()
        Generator.current.step(held + len(times), tokens)
        times.append(time.perf_counter() - begin)
    wait_until_idle()
    return times


def _memory() -> tuple[int, int]:
    """The peak beyond the bare process, and the cache."""
    return peak_bytes() - Generator.current.bare_bytes, sum(cache.nbytes for cache in Generator.current.caches)


def traffic(path: Path, cache_bytes: int, held: int) -> float:
    """What one token must read. A table that is not also the output layer gives it only a row."""
    import onnx

    graph = onnx.load(path, load_external_data=False).graph
    read = [each for each in graph.initializer if each.name not in ("embedding", "cos_cache", "sin_cache")]
    sizes = (np.prod(each.dims) * onnx.helper.tensor_dtype_to_np_dtype(each.data_type).itemsize for each in read)
    return float(sum(sizes)) + cache_bytes * held / CAPACITY


def measure(name: str, threads: int, seconds: float, programs: Path) -> bool:
    """Prints a row for each kind of step. Returns whether the logits agreed."""
    path, (family, _, precision) = model_path(name), name.rpartition("_")
    context, agrees = multiprocessing.get_context("spawn"), True
    with contextlib.ExitStack() as stack:
        workers = {
            runtime: stack.enter_context(ProcessPoolExecutor(1, context, Generator, (runtime, path, threads)))
            for runtime in ("turnout", "onnxruntime")
        }
        # Before any turn, while both caches hold the same. The prompt goes first, and fills them.
        errors = {}
        for title, step in reversed(STEPS.items()):
            ours, theirs = (worker.submit(_logits, *step).result() for worker in workers.values())
            errors[title] = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
        for title, (held, tokens) in STEPS.items():
            times: dict[str, list[float]] = {runtime: [] for runtime in workers}
            # The first step binds shapes, and wakes the process.
            for worker in workers.values():
                worker.submit(_take_turn, held + 64, 1, 0).result()
            bandwidth = 0.0
            for turn in range(ROUNDS):
                # It drifts with the machine's neighbours, so it takes turns too.
                if tokens == 1:
                    bandwidth = max(
                        bandwidth, float(subprocess.check_output([programs / "read_bandwidth", str(threads)]))
                    )
                for runtime, worker in workers.items():
                    times[runtime] += worker.submit(_take_turn, held, tokens, seconds / ROUNDS).result()
                # It must fill its cache anew for each turn, which takes minutes, so it has one: between the others'.
                if turn == ROUNDS // 2 and precision.startswith("q4"):
                    times["llama.cpp"] = llama_cpp.seconds(family, threads, held, tokens)
            agrees &= bool(errors[title] < TOLERANCES[precision])
            own, *peers = map(statistics.median, times.values())
            peak, cache = workers["turnout"].submit(_memory).result()
            share = (
                f"{traffic(path, cache, held) / own / bandwidth:.0%} of {bandwidth / 1e9:.0f} GB/s"
                if tokens == 1
                else ""
            )
            ratios = [f"{peer / own:.2f}" for peer in peers] + [""] * (2 - len(peers))
            cells = [name, str(threads), title, f"{tokens / own:.1f}", *ratios, share, f"{errors[title]:.0e}"]
            print(f"| {' | '.join(cells)} |", flush=True)
        weights = sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))
        beside = workers["onnxruntime"].submit(_memory).result()[0]
        memory = f"{peak / 1e6:.0f} MB: {peak / (weights + cache):.2f} of the file and the cache"
        print(f"| {name} | {threads} | peak memory | {memory} | {beside / peak:.2f} | | | |", flush=True)
    return agrees


def report(names: Sequence[str], thread_counts: Sequence[int], seconds: float, programs: Path) -> bool:
    agreements = []
    for threads in thread_counts:
        print("\n| Model | Threads | Step | Tokens/s | To onnxruntime | To llama.cpp | Of the bandwidth | Error |")
        print("| --- | ---: | --- | ---: | ---: | ---: | ---: | ---: |")
        agreements += [measure(name, threads, seconds, programs) for name in names]
    return all(agreements)
