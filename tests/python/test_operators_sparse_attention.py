"""SparseAttention, against onnxruntime."""

import numpy as np
import onnxruntime
import pytest

import turnout
from node_models import LEVELS, floats, session
from peer_nodes import assert_close, one_node

HEADS, GROUPS, DEPTH, BLOCK, BLOCKS = 4, 2, 16, 16, 5


def layouts(count):
    """As Phi-3-small's: each block sees itself, and every few of those before it."""
    row, column = np.indices((BLOCKS, BLOCKS))
    masks = [(row == column) | ((column < row) & ((column + first) % 3 == 0)) for first in range(count)]
    starts = [np.r_[0, mask.sum(1).cumsum()] for mask in masks]
    longest = max(each[-1] for each in starts)
    columns = [np.r_[column[mask], [0] * (longest - mask.sum())] for mask in masks]
    return np.array(starts, np.int32), np.array(columns, np.int32)


def step(length, key_lengths, layout_count=2, is_packed=False, changes=None, **settings):
    batch = len(key_lengths)
    x = floats(batch, length, (HEADS + 2 * GROUPS) * DEPTH)
    parts = [x, None, None] if is_packed else np.split(x, [HEADS * DEPTH, (HEADS + GROUPS) * DEPTH], 2)
    caches = floats(2, batch, GROUPS, BLOCKS * BLOCK, DEPTH)
    lengths = np.array(max(key_lengths), np.int32), np.array(key_lengths, np.int32)
    angles = floats(BLOCKS * BLOCK, DEPTH // 2)
    inputs = [*parts, *caches, *layouts(layout_count), *lengths, np.cos(angles), np.sin(angles)]
    inputs = [(changes or {}).get(i, each) for i, each in enumerate(inputs)]
    settings = {"num_heads": HEADS, "kv_num_heads": GROUPS, "sparse_block_size": BLOCK} | settings
    return one_node("com.microsoft", "SparseAttention", inputs, 3, (0, 1, 2, 3, 4, 7, 8), **settings)


def run_in_place(runtime, loaded, feeds):
    """onnxruntime takes no other way."""
    binding = loaded.io_binding()
    values = {name: runtime.OrtValue.ortvalue_from_numpy(array.copy()) for name, array in feeds.items()}
    for name, each in values.items():
        binding.bind_ortvalue_input(name, each)
    binding.bind_output("out0")
    binding.bind_ortvalue_output("out1", values["in3"])
    binding.bind_ortvalue_output("out2", values["in4"])
    loaded.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()


@pytest.mark.parametrize(("length", "key_lengths"), [(70, [70, 70]), (1, [80, 80]), (1, [17]), (5, [5])])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"layout_count": 1, "scale": 0.1, "do_rotary": 1},
        {"layout_count": 4, "is_packed": True, "do_rotary": 1, "rotary_interleaved": 1},
    ],
)
def test_prompts_and_tokens(length, key_lengths, settings):
    source, feeds = step(length, key_lengths, **settings)
    expected = run_in_place(onnxruntime, onnxruntime.InferenceSession(source.SerializeToString()), feeds)

    def filled(results):
        return [results[0], *(cache[row, :, :end] for cache in results[1:] for row, end in enumerate(key_lengths))]

    for level in LEVELS:
        assert_close(filled(session(source, level).run(None, feeds)), filled(expected))
    assert_close(filled(session(source, providers=[("cpu", {"plain": 1})]).run(None, feeds)), filled(expected))
    assert_close(run_in_place(turnout, session(source), feeds), expected)


def test_rows_of_different_lengths_give_what_each_does_alone():
    """Together, onnxruntime gives the shorter one scores that it never wrote."""
    source, feeds = step(1, [33, 80], do_rotary=1)
    together = session(source).run(["out0"], feeds)[0]
    for row, length in enumerate([33, 80]):
        alone, own = step(1, [length], do_rotary=1)
        own |= {name: array[row : row + 1] for name, array in feeds.items() if array.ndim > 1}
        expected = run_in_place(onnxruntime, onnxruntime.InferenceSession(alone.SerializeToString()), own)
        assert_close([together[row : row + 1]], expected[:1])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"layout_count": 3}, "4 heads cannot share 3 layouts"),
        ({"sparse_block_size": 0}, "sparse_block_size must be positive"),
        ({"sparse_block_size": 4}, "out of range"),
        ({"changes": {6: np.zeros((2, 2), np.int32)}}, "out of range"),
        ({"changes": {5: np.zeros(6, np.int32)}}, "a row for each layout"),
    ],
)
def test_bad_layouts_are_refused(settings, words):
    source, feeds = step(1, [70], **settings)
    with pytest.raises(turnout.Error, match=words):
        session(source).run(None, feeds)
