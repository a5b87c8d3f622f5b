"""What speed must not cost: results that others overwrite, memory beyond the arithmetic's, or a busy idle process."""

import subprocess
import sys

import numpy as np

from node_models import graph, model, node, value
from placement_models import session
from tools.models import model_path


def test_recycled_memory_is_never_a_result_that_is_still_held():
    source = model([node("Neg", "x", "y")], [value("x", shape=["n"])], ["y"]).SerializeToString()
    negate = session(source, ["cpu"])
    held, addresses = {}, set()
    for step in range(60):
        (y,) = negate.run(None, {"x": np.full(100_000 + step, step, np.float32)})
        addresses.add(y.ctypes.data)
        if step % 10 == 0:
            held[step] = y
    del negate
    assert all((y == -step).all() for step, y in held.items())
    assert len(addresses) < 12


def test_a_loop_does_not_keep_every_size_that_its_value_has_had():
    inputs = [value("trip", np.int64, []), value("go", bool, []), value("state")]
    body = graph([node("Concat", "state x", "longer", axis=0)], inputs, ["go", "longer"])
    source = model([node("Loop", "trips _ x", "y", body=body)], [value("x")], ["y"], {"trips": np.array(79)})
    script = """
import sys, numpy as np, turnout
def resident():
    return int(open("/proc/self/status").read().partition("VmRSS:")[2].split()[0]) * 1024
session = turnout.InferenceSession(sys.stdin.buffer.read(), providers=["cpu"])
before = resident()
for _ in range(3):
    size = session.run(None, {"x": np.ones(125_000, np.float32)})[0].nbytes
print((resident() - before) / size)
"""
    # With a fixed threshold, malloc itself keeps nothing that is large.
    command = ["env", "MALLOC_MMAP_THRESHOLD_=100000", sys.executable, "-c", script]
    assert float(subprocess.check_output(command, input=source.SerializeToString())) < 4


def test_an_idle_session_uses_no_cpu():
    source = model([node("MatMul", "x x", "y")], [value("x", shape=[300, 300])], ["y"]).SerializeToString()
    script = """
import os, sys, time
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy as np, turnout
options = turnout.SessionOptions()
options.intra_op_num_threads = 3
session = turnout.InferenceSession(sys.stdin.buffer.read(), options, ["cpu"])
session.run(None, {"x": np.ones((300, 300), np.float32)})
time.sleep(0.3)
before = time.process_time()
time.sleep(0.5)
print(time.process_time() - before)
"""
    assert float(subprocess.check_output([sys.executable, "-c", script], input=source)) < 0.005


def test_attention_never_holds_its_scores():
    script = """
import sys, numpy as np, turnout
def peak():
    return int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) * 1024
session = turnout.InferenceSession(sys.argv[1], providers=["cpu"])
x = np.ones((1, 12, 4096, 64), np.float32)
before = peak()
assert np.allclose(session.run(None, {"x": x})[0], 1)
print(peak() - before)
"""
    one_heads_scores = 4096 * 4096 * 4
    assert int(subprocess.check_output([sys.executable, "-c", script, model_path("attention")])) < one_heads_scores
