"""A server that runs for months may not grow. Each soak has a process to itself."""

import ctypes
import gc
import os
from pathlib import Path

import numpy as np
import pytest

import turnout
from node_models import floats, i64, model, node, value
from placement_models import session
from vendor_scripts import run_with

# 100,000 runs that each lost the smallest block would lose 3 MB.
SLACK = 1 << 20


class HeapInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped e f used g h".split()]  # noqa: SIM905


def census():
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = HeapInfo
    heap, tasks = mallinfo(), list(Path("/proc/self/task").iterdir())
    return {
        "heap": heap.used + heap.mapped,
        "resident": int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"),
        "mappings": len(Path("/proc/self/maps").read_text().splitlines()),
        "threads": len(tasks),
        "descriptors": len(list(Path("/proc/self/fd").iterdir())),
    }


def assert_flat(work, count):
    for step in range(count // 10):
        work(step)
    before = census()
    for step in range(count):
        work(step)
    after = census()
    # Memory comes in huge pages, and a mapping may merge with its neighbour.
    allowed = {"heap": SLACK, "resident": 8 * SLACK, "mappings": 8}
    assert all(after[key] - before[key] <= allowed.get(key, 0) for key in before), (before, after)


def network():
    """With shape arithmetic, a size that depends on data, and weights that stay in the file."""
    nodes = [
        node("Gather", "table ids", "embedded"),
        node("MatMul", "embedded w", "product"),
        node("Softmax", "product", "shares"),
        node("Shape", "ids", "size"),
        node("Concat", "size rest", "target", axis=0),
        node("Reshape", "shares target", "y"),
        node("NonZero", "ids", "places"),
    ]
    constants = {"table": floats(300, 16), "w": floats(16, 8), "rest": i64([2, 4])}
    return model(nodes, [value("ids", np.int64, ["b", "n"])], ["y", "places"], constants).SerializeToString()


def feeds(step):
    """Of more shapes than any cache holds."""
    return {"ids": np.full((1 + step % 7, 1 + step % 101), step % 301)}


def changing_shapes():
    served = session(network(), ["cpu"], intra_op_num_threads=2)

    def call(step):
        if step % 301 == 300:
            with pytest.raises(turnout.InvalidArgument):
                served.run(None, feeds(step))
        else:
            assert served.run(None, feeds(step))[0].shape[1] == 1 + step % 101

    assert_flat(call, 100_000)


def many_sessions(path):
    def open_and_close(step):
        providers = [("cpu", {"isolate": step % 20 == 0})]
        session(path if step % 3 else network(), providers, intra_op_num_threads=1 + step % 4).run(
            None, feeds(step % 300)
        )
        with pytest.raises(turnout.InvalidProtobuf):
            session(__file__, providers)

    assert_flat(open_and_close, 1000)


def test_runs_at_changing_shapes():
    run_with("", changing_shapes)


def test_sessions_that_are_opened_and_closed(tmp_path):
    (tmp_path / "model.onnx").write_bytes(network())
    run_with("", many_sessions, str(tmp_path / "model.onnx"))


def test_a_leak_is_noticed():
    kept = []
    with pytest.raises(AssertionError):
        assert_flat(lambda _: kept.append(bytes(4000)), 1000)
