"""The optimised path, the reference implementations and ONNX's reference evaluator agree on random graphs."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import placement_models
import turnout
from random_graphs import random_model

SEEDS_PER_TEST = 100


def assert_agree(actual, expected, label):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, np.shape(theirs)), label
        # Rounding is relative to the largest terms, and a near miss changes a result by a thousandth or more.
        scale = max(1, np.abs(theirs).max())
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float), rtol=0, atol=5e-5 * scale, err_msg=label)


@pytest.mark.parametrize("first", range(0, 1000, SEEDS_PER_TEST))
def test_all_three_agree(first):
    for seed in range(first, first + SEEDS_PER_TEST):
        source, feeds = random_model(seed)
        content, as_written = source.SerializeToString(), turnout.GraphOptimizationLevel.ORT_DISABLE_ALL
        plain = placement_models.session(content, [("cpu", {"plain": 1})], graph_optimization_level=as_written)
        expected = plain.run(None, feeds)
        assert_agree(placement_models.session(content, ["cpu"]).run(None, feeds), expected, f"optimised, seed {seed}")
        assert_agree(expected, ReferenceEvaluator(source).run(None, feeds), f"reference, seed {seed}")
