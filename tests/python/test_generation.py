"""Decoders: their fused kernels, and caches that are updated in place."""

import collections
import ctypes
import json
import mmap
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import placement_models
import plugins
import turnout
from node_models import floats, i64, model, node, session, value
from small_decoders import caches, decoder, kernels_run, relative_error, run_growing, run_in_place, steps, tokens
from tools.models.llama import PRECISIONS

ROOT = Path(__file__).parents[2]
# A prompt of several tiles, single tokens over the border of a chunk of keys, and a few at once.
COUNTS = [126, 1, 1, 1, 3, 9, 1]
# What rounding explains: of halves, or of activations to 8 bits.
TOLERANCES = {"f32": 1e-5, "f16": 5e-3, "q4": 3e-2, "q4f16": 3e-2}


def peer(source):
    return onnxruntime.InferenceSession(source.SerializeToString())


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_decoder_agrees_with_onnxruntime_and_with_itself_in_place(precision):
    source = decoder(precision)
    ours = session(source)
    logits, presents = run_growing(ours, COUNTS)
    assert relative_error(logits, run_growing(peer(source), COUNTS)[0]) < TOLERANCES[precision]
    reference = session(source, providers=[("cpu", {"plain": 1})])
    assert relative_error(logits, run_growing(reference, COUNTS)[0]) < TOLERANCES[precision]

    buffers = caches(ours, 200, fill=np.nan)
    np.testing.assert_array_equal([run_in_place(ours, feeds, buffers) for feeds in steps(COUNTS)], logits)
    for name, buffer in buffers.items():
        np.testing.assert_array_equal(buffer[:, :, : sum(COUNTS)], presents[name])
        assert np.isnan(buffer[:, :, sum(COUNTS) :]).all()


def test_the_thread_count_does_not_change_the_logits():
    source = decoder("q4").SerializeToString()
    one, three = (placement_models.session(source, ["cpu"], intra_op_num_threads=count) for count in (1, 3))
    np.testing.assert_array_equal(run_growing(one, [300, 1, 2])[0], run_growing(three, [300, 1, 2])[0])


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_layer_is_a_few_fused_kernels(precision, tmp_path):
    source = decoder(precision)
    launches, _ = kernels_run(source.SerializeToString(), tokens(5, 1) | caches(session(source), 8), tmp_path)
    counts = collections.Counter(each["op_name"] for each in launches)
    assert counts["GroupQueryAttention"] == 2
    assert not counts.keys() & {"Concat", "Transpose", "Softmax", "Sigmoid", "ReduceMean"}
    assert len(launches) <= 2 * 9 + 12


def guarded(shape, rows):
    """Floats of [1, 1, capacity, size]. The process dies if it reads past `rows`, or writes before the last."""
    memory = np.frombuffer(mmap.mmap(-1, int(np.prod(shape)) * 4), np.float32).reshape(shape)
    assert memory[0, 0, 0].nbytes == mmap.PAGESIZE
    memory[:, :, :rows] = floats(1, 1, rows, shape[3])
    for part, protection in ((memory[0, 0, : rows - 1], mmap.PROT_READ), (memory[0, 0, rows:], 0)):
        address, size = ctypes.c_void_p(part.ctypes.data), ctypes.c_size_t(part.nbytes)
        assert ctypes.CDLL(None).mprotect(address, size, protection) == 0
    return memory


def microsoft_attention(size):
    inputs = "q k v past_key_values.key past_key_values.value last total"
    attention = node("GroupQueryAttention", inputs, "logits present.key present.value", num_heads=2, kv_num_heads=1)
    attention.domain = "com.microsoft"
    feeds = {"q": floats(1, 1, 2 * size), "k": floats(1, 1, size), "v": -floats(1, 1, size)}
    feeds |= {"last": np.int32([69]), "total": np.array(70, np.int32)}
    return [attention], feeds


def standard_attention(size):
    nodes = [
        node("TensorScatter", "past_key_values.key k start", "present.key"),
        node("TensorScatter", "past_key_values.value v start", "present.value"),
        node("Attention", "q present.key present.value _ _ _ length", "logits"),
    ]
    feeds = {"q": floats(1, 2, 1, size), "k": floats(1, 1, 1, size), "v": -floats(1, 1, 1, size)}
    return nodes, feeds | {"start": i64([69]), "length": i64([70])}


def one_layer(kind, size=16):
    nodes, feeds = kind(size)
    inputs = [value(name, array.dtype, array.shape) for name, array in feeds.items()]
    inputs += [value(f"past_key_values.{part}", shape=[1, 1, "capacity", size]) for part in ("key", "value")]
    opsets = [helper.make_opsetid("", 24), helper.make_opsetid("com.microsoft", 1)]
    return model(nodes, inputs, ["logits", "present.key", "present.value"], opset_imports=opsets), feeds


def buffers_for_one_layer():
    return {
        "past_key_values.key": floats(1, 1, 100, 16),
        "past_key_values.value": floats(1, 1, 100, 16)[:, :, ::-1].copy(),
    }


KINDS = [microsoft_attention, standard_attention]


def step_in_guarded_buffers(kind):
    size = mmap.PAGESIZE // 4
    source, feeds = one_layer(kind, size)
    buffers = {f"past_key_values.{part}": guarded((1, 1, 4096, size), 70) for part in ("key", "value")}
    held = {name: buffer[:, :, :70].copy() for name, buffer in buffers.items()}
    expected, *presents = session(source, providers=[("cpu", {"plain": 1})]).run(None, feeds | held)
    np.testing.assert_allclose(run_in_place(session(source), feeds, buffers), expected, atol=1e-5)
    np.testing.assert_array_equal([buffer[:, :, :70] for buffer in buffers.values()], presents)


@pytest.mark.parametrize("kind", KINDS)
def test_a_step_touches_only_the_rows_that_are_held(kind):
    script = f"import test_generation as tests; tests.step_in_guarded_buffers(tests.{kind.__name__})"
    script = f"import sys; sys.path += [{str(ROOT)!r}, {str(Path(__file__).parent)!r}]; {script}"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_a_plain_run_leaves_the_past_alone(kind):
    source, feeds = one_layer(kind)
    buffers = buffers_for_one_layer()
    _, key, _ = session(source).run(None, feeds | buffers)
    np.testing.assert_array_equal(list(buffers.values()), list(buffers_for_one_layer().values()))
    np.testing.assert_array_equal(key[0, 0, 69], feeds["k"].ravel())


@pytest.mark.parametrize("kind", KINDS)
def test_a_past_that_another_node_reads_is_not_written_under_it(kind):
    source, feeds = one_layer(kind)
    source.graph.node[-1].output[0] = "attended"
    source.graph.node.extend([node("ReduceSum", "past_key_values.key", "sum"), node("Add", "attended sum", "logits")])
    expected, key, _ = session(source).run(None, feeds | buffers_for_one_layer())
    buffers = buffers_for_one_layer()
    np.testing.assert_array_equal(run_in_place(session(source), feeds, buffers), expected)
    np.testing.assert_array_equal(buffers["past_key_values.key"][:, :, :70], key[:, :, :70])


@pytest.mark.parametrize("kind", KINDS)
def test_an_input_that_lies_in_the_cache_is_read_before_it_is_written(kind):
    source, feeds = one_layer(kind)
    buffers = buffers_for_one_layer()
    feeds["v"] = buffers["past_key_values.key"][0, 0, 69].reshape(feeds["v"].shape)
    expected, *_ = session(source).run(None, feeds | buffers)
    np.testing.assert_array_equal(run_in_place(session(source), feeds, buffers), expected)


@pytest.mark.parametrize(
    ("kind", "wrong"), [(microsoft_attention, {"last": np.int32([100])}), (standard_attention, {"start": i64([100])})]
)
def test_a_step_beyond_the_buffer_is_refused_and_loses_nothing(kind, wrong):
    source, feeds = one_layer(kind)
    buffers = buffers_for_one_layer()
    with pytest.raises(turnout.InvalidArgument, match="100"):
        run_in_place(session(source), feeds | wrong, buffers)
    np.testing.assert_array_equal(list(buffers.values()), list(buffers_for_one_layer().values()))


@pytest.mark.filterwarnings("ignore::turnout.FallbackWarning")
def test_a_failover_after_the_cache_was_written_gives_the_same(tmp_path):
    source, script = decoder(), plugins.Script(tmp_path)
    expected, _ = run_growing(session(source), [5, 1, 1])
    split = script.session(source=source.SerializeToString(), pins={"op:GroupQueryAttention": "cpu"})
    buffers, logits = caches(split, 8), []
    for index, feeds in enumerate(steps([5, 1, 1])):
        script.say("run busy" if index == 1 else "")
        logits.append(run_in_place(split, feeds, buffers))
    assert split.health()[plugins.SCRIPTED].failovers["busy"] >= 1
    assert relative_error(logits, expected) < 1e-5


@pytest.mark.filterwarnings("ignore::turnout.FallbackWarning")
def test_a_provider_without_the_fused_operator_gets_its_parts(opencl):
    source = decoder()
    on_gpu = session(source, providers=[(opencl, {"blas": 0})])
    buffers = caches(on_gpu, 8)
    logits = [run_in_place(on_gpu, feeds, buffers) for feeds in steps([5, 1])]
    assert relative_error(logits, run_growing(session(source), [5, 1])[0]) < 1e-5
    rows = [row for row in on_gpu.placement().nodes if row.op_type == "GroupQueryAttention"]
    assert {row.provider for row in rows} == {placement_models.OPENCL}


@pytest.mark.parametrize("precision", PRECISIONS)
def test_optimize_keeps_fused_operators_whole(precision, cli, tmp_path):
    source = decoder(precision)
    onnx.save(source, tmp_path / "model.onnx")
    assert cli("optimize", "model.onnx", "-o", "small.onnx").returncode == 0
    written = onnx.load(tmp_path / "small.onnx")
    before, after = (collections.Counter(each.op_type for each in one.graph.node) for one in (source, written))
    assert after.total() <= before.total()
    assert all(after[name] == before[name] for name in before if "Attention" in name or "Norm" in name)
    assert written.ByteSize() < 1.02 * source.ByteSize()
    np.testing.assert_array_equal(run_growing(session(written), [5, 1])[0], run_growing(session(source), [5, 1])[0])
    assert relative_error(run_growing(peer(written), [5, 1])[0], run_growing(peer(source), [5, 1])[0]) < 1e-3


def test_bench_reports_a_decoders_speed(cli, tmp_path):
    onnx.save(decoder("q4"), tmp_path / "model.onnx")
    arguments = ["bench", "model.onnx", "--seconds", "0.02", "--prompt", "40", "--tokens", "6"]
    (case,) = json.loads(cli(*arguments, "--json").stdout)["cases"]
    assert min(case["first_token_ms"], case["tokens_per_second"]) > 0
    assert "tokens/s" in cli(*arguments).stdout


def test_bench_takes_an_open_head_size(cli, tmp_path):
    source = decoder()
    for cache in source.graph.input[2:]:
        size = cache.type.tensor_type.shape.dim[3].dim_value
        cache.type.tensor_type.shape.dim[3].dim_param = "head"
    onnx.save(source, tmp_path / "model.onnx")
    (case,) = json.loads(cli("bench", "model.onnx", "--seconds", "0.02", "--dim", f"head={size}", "--json").stdout)[
        "cases"
    ]
    assert case["tokens_per_second"] > 0


@pytest.mark.parametrize("stored", [np.float16, np.int8])
def test_a_table_is_widened_a_row_at_a_time(stored, tmp_path):
    table = (floats(5000, 64) * 20).astype(stored)
    widening = (
        node("Cast", "table", "wide", to=1) if stored == np.float16 else node("DequantizeLinear", "table one", "wide")
    )
    nodes = [widening, node("Gather", "wide ids", "rows")]
    source = model(nodes, [value("ids", np.int64, [3])], ["rows"], {"table": table, "one": np.float32(1)})
    launches, (rows,) = kernels_run(source.SerializeToString(), {"ids": i64([4, -1, 77])}, tmp_path)
    np.testing.assert_array_equal(rows, table[[4, -1, 77]].astype(np.float32))
    assert [each["op_name"] for each in launches] == ["Gather", widening.op_type]


@pytest.mark.parametrize("precision", ["f16", "q4"])
def test_weights_stay_narrow_in_memory(real_model, precision):
    path = real_model(f"smollm2_{precision}")
    script = """
        import re, sys, numpy as np, turnout
        def peak():
            return 1024 * int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
        bare = peak()
        session = turnout.InferenceSession(sys.argv[1], providers=["cpu"])
        feeds = {x.name: np.zeros((1, 3, 0, 64), "f2" if "16" in x.type else "f4") for x in session.get_inputs()}
        session.run(None, feeds | {"input_ids": np.arange(8)[None], "attention_mask": np.ones((1, 8), np.int64)})
        print(peak() - bare)
    """
    used = int(subprocess.check_output([sys.executable, "-c", textwrap.dedent(script), path]))
    assert used < 1.1 * path.stat().st_size + 16e6


def test_the_chat_remembers_the_conversation(real_model):
    real_model("smollm2_f16")
    questions = "What is the capital of France?\nAnd of Germany?\n\n"
    command = [sys.executable, "-m", "examples.chat", "--max-tokens", "24"]
    result = subprocess.run(command, cwd=ROOT, input=questions, capture_output=True, text=True, check=True)
    _, first, second, _ = result.stdout.split("> ")
    assert "Paris" in first
    assert "Berlin" in second


@pytest.mark.exported
@pytest.mark.parametrize("name", ["llama_dynamo", "llama_legacy"])
def test_pytorchs_exporters_get_the_fused_kernels(real_model, tmp_path, name):
    path = real_model(name)
    theirs = onnxruntime.InferenceSession(path)
    feeds = {past.name: floats(2, 2, 70, 32) for past in theirs.get_inputs()[2:]}
    feeds |= {"ids": np.arange(6).reshape(2, 3), "mask": np.int64(np.arange(73) >= i64([[0], [4]]))}
    launches, outputs = kernels_run(path, feeds, tmp_path)
    for ours, expected in zip(outputs, theirs.run(None, feeds), strict=True):
        assert relative_error(ours, expected) < 1e-5
    counts = collections.Counter(each["op_name"] for each in launches)
    assert not counts.keys() & {"Softmax", "Sigmoid", "ReduceMean", "Sqrt", "Neg"}, counts
    assert len(launches) <= 2 * 20 + 20, counts
