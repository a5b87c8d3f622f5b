"""Forks, the GIL, and ending a run that is queued on a device."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import placement_models as models
import turnout
from node_models import floats, graph, model, node, value
from vendor_scripts import calls, run_with


def in_a_child(function):
    """Starts it, and gives a function that waits for the bytes that it returns. A child that hangs fails."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            os.write(writer, function())
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writer)

    def result():
        assert os.waitpid(child, 0)[1] == 0
        with os.fdopen(reader, "rb") as answer:
            return answer.read()

    return result


def noise(**seed):
    source = model([node("RandomNormalLike", "x", "y", **seed)], [value("x", shape=["n"])], ["y"])
    session = models.session(source.SerializeToString(), ["cpu"])
    return lambda count=4: session.run(None, {"x": np.zeros(count, np.float32)})[0].tobytes()


@pytest.mark.parametrize("has_drawn", [False, True])
def test_forked_children_draw_numbers_of_their_own_unless_seeded(has_drawn):
    for draw, different in ((noise(), 4), (noise(seed=1.0), 1)):
        if has_drawn:
            draw()
        assert len({*(in_a_child(draw)() for _ in range(3)), draw()}) == different


def fork_during(work, in_child):
    with ThreadPoolExecutor(1) as pool:
        running, children = pool.submit(work), []
        while not running.done() and len(children) < 12:
            children.append(in_a_child(in_child))
            time.sleep(0.003)
        running.result()
    return {child() for child in children}


def test_a_fork_while_another_thread_draws():
    draw = noise()
    assert fork_during(lambda: draw(10_000_000), draw)


def test_a_fork_while_another_thread_first_replaces_a_default(tmp_path):
    nodes = [node("MatMul", "x w", "p"), node("Mul", "p scale", "y")]
    inputs = [value("x", shape=[1, 2048]), value("w", shape=[2048, 2048]), value("scale", shape=[])]
    nodes += [node("Neg", f"y{i or ''}", f"y{i + 1}") for i in range(3000)]
    source = model(nodes, inputs, ["y3000"], {"w": floats(2048, 2048), "scale": np.float32(1)})
    (tmp_path / "model.onnx").write_bytes(source.SerializeToString())
    session = models.session(tmp_path / "model.onnx", ["cpu"])

    def replace():
        return session.run(None, {"x": floats(1, 2048), "scale": np.float32(2)})[0].tobytes()

    assert fork_during(replace, replace) <= {replace()}


def destroys_without_the_gil():
    # Now another thread runs only where this one lets go of the GIL.
    sys.setswitchinterval(1000)
    ticks = [0]

    def tick():
        while True:
            ticks[0] += 1
            time.sleep(0.0001)

    threading.Thread(target=tick, daemon=True).start()
    sessions = [models.session(models.stack(200, 4), [("cpu", {"isolate": True})]) for _ in range(5)]
    before = ticks[0]
    sessions.clear()
    assert ticks[0] > before


def test_destroying_a_session_releases_the_gil(tmp_path):
    run_with(tmp_path, destroys_without_the_gil)


PRODUCTS = 2000


def long_queue(provider, is_loop=False):
    """Cheap at a small size, and minutes of work at a large one."""
    if is_loop:
        inputs = [value("trip", np.int64, []), value("go", bool, []), value("y0", shape=["n", "n"])]
        body = graph([node("MatMul", "y0 x", "y1")], inputs, ["go", "y1"])
        nodes, constants = [node("Loop", "trips _ x", f"y{PRODUCTS}", body=body)], {"trips": np.array(PRODUCTS)}
    else:
        nodes, constants = [node("MatMul", f"{f'y{i}' if i else 'x'} x", f"y{i + 1}") for i in range(PRODUCTS)], {}
    source = model(nodes, [value("x", shape=["n", "n"])], [f"y{PRODUCTS}"], constants).SerializeToString()
    session = models.session(source, [(provider, {"blas": 0})], disable_cpu_ep_fallback=True)
    return lambda size, options=None: session.run(None, {"x": np.eye(size, dtype=np.float32)}, options)[0]


def ends_a_long_queue(provider, is_loop):
    run, options = long_queue(provider, is_loop), turnout.RunOptions()
    run(4)
    threading.Timer(1, setattr, [options, "terminate", True]).start()
    with pytest.raises(turnout.Fail, match="terminate"):
        run(512, options)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        run(512)
    if provider != "opencl":
        assert calls("launch") < 1.5 * PRODUCTS
    np.testing.assert_array_equal(run(4), np.eye(4))


@pytest.mark.usefixtures("opencl")
@pytest.mark.parametrize(
    ("provider", "is_loop"), [("opencl", False), ("opencl", True), ("cuda", True), ("rocm", False)]
)
def test_terminate_and_ctrl_c_end_a_long_queue_of_kernels(provider, is_loop):
    run_with(provider, ends_a_long_queue, provider, is_loop)


def waits_seldom():
    long_queue("cuda")(4)
    assert calls("launch") >= PRODUCTS
    assert calls("await_event") + calls("await_stream") < 20


@pytest.mark.usefixtures("opencl")
def test_an_ordinary_run_does_not_wait_for_its_kernels():
    run_with("cuda", waits_seldom)
