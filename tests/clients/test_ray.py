"""A real Ray cluster of two nodes on this machine, of which only one has an OpenCL driver."""

import json
import os
import runpy
import signal
import socket
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import turnout

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore")]
ROWS = 400
WEIGHTS = np.arange(12, dtype=np.float32).reshape(4, 3)
MODEL = helper.make_model(
    helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        "linear",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", 4])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["rows", 3])],
        [numpy_helper.from_array(WEIGHTS, "w")],
    ),
    opset_imports=[helper.make_opsetid("", 21)],
).SerializeToString()


@pytest.fixture(scope="module")
def ray(tmp_path_factory):
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    import ray
    from ray.cluster_utils import Cluster

    settings = {"node_ip_address": "127.0.0.1", "num_cpus": 3, "object_store_memory": 100 << 20}
    cluster = Cluster(
        initialize_head=True, head_node_args=settings | {"include_dashboard": False, "resources": {"with": 9}}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OCL_ICD_VENDORS", str(tmp_path_factory.mktemp("no_drivers")))
        cluster.add_node(**settings, resources={"without": 9})
    ray.init(address=cluster.address, _node_ip_address="127.0.0.1")
    yield ray
    ray.shutdown()
    cluster.shutdown()


def test_a_pickled_session_picks_each_workers_own_hardware(ray):
    def use(session):
        return session.get_providers()[0], session.run(None, {"x": np.eye(4, dtype=np.float32)})[0].tolist()

    session = turnout.InferenceSession(MODEL, providers=["opencl", "cpu"])
    found = ray.get([ray.remote(resources={node: 1})(use).remote(session) for node in ("with", "without")])
    assert found == [(f"{name}ExecutionProvider", WEIGHTS.tolist()) for name in ("OpenCL", "CPU")]


def test_every_row_comes_back_once_though_a_worker_is_killed(ray, tmp_path):
    from turnout.ray import Predictor

    class Mortal(Predictor):
        def __call__(self, batch):
            import time

            time.sleep(0.2)
            if ROWS // 2 in batch["id"] and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            facts = {
                "provider": self.session.get_providers()[0],
                "threads": self.session.get_session_options().intra_op_num_threads,
            }
            return super().__call__(batch) | {name: [fact] * len(batch["id"]) for name, fact in facts.items()}

    features = np.random.default_rng(0).integers(-9, 9, (ROWS, 4)).astype(np.float32)
    rows = ray.data.from_items([{"id": i, "features": features[i]} for i in range(ROWS)], override_num_blocks=40)
    arguments = {"model": MODEL, "providers": [("opencl", {"blas": 0}), "cpu"], "inputs": {"x": "features"}}
    # Two CPUs each, so that the two actors cannot share a node.
    pool = {"compute": ray.data.ActorPoolStrategy(size=2), "num_cpus": 2, "batch_size": 10}
    results = sorted(
        rows.map_batches(Mortal, fn_constructor_kwargs=arguments, **pool).take_all(), key=lambda row: row["id"]
    )
    assert (tmp_path / "killed").exists()
    assert [row["id"] for row in results] == list(range(ROWS))
    np.testing.assert_array_equal([row["y"] for row in results], features @ WEIGHTS)
    assert {(row["provider"], row["threads"]) for row in results} == {
        ("OpenCLExecutionProvider", 2),
        ("CPUExecutionProvider", 2),
    }


def test_the_serve_example(ray, tmp_path):
    from ray import serve

    (tmp_path / "model.onnx").write_bytes(MODEL)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve.start(http_options={"host": "127.0.0.1", "port": port, "location": "HeadOnly"})
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "ray_serve.py"))
    serve.run(example["build"]({"model": str(tmp_path / "model.onnx")}))
    request = urllib.request.Request(f"http://127.0.0.1:{port}/", json.dumps({"x": [[0, 1, 0, 0]]}).encode())
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
        assert json.load(answer) == {"y": [WEIGHTS[1].tolist()]}
    serve.shutdown()
