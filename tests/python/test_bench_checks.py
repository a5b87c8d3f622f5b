"""The benchmark's comparison of outputs can fail."""

import numpy as np
import pytest

from bench import speed, workloads
from tools.models import inputs

WORKLOADS = [workload for group in workloads.GROUPS.values() for workload in group]


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.name)
def test_silence_and_noise_are_not_the_answer(workload):
    answer = inputs.voice(1, 16000, 16000)
    noise = np.random.default_rng(0).normal(0, answer.std(), answer.shape)
    assert speed.difference([answer.copy()], [answer]) <= workload.tolerance
    for wrong in (0 * answer, noise, 0.8 * answer, answer + noise / 4, np.nan * answer, answer[:, :8000]):
        assert speed.difference([wrong], [answer]) > workload.tolerance
