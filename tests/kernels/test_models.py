"""The compiled steps against plain NumPy, and against finite differences of the loss."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from spark_embed.kernels.hashing import salt
from spark_embed.kernels.lanes import aligned_zeros
from spark_embed.kernels.losses import NegativeSampling
from spark_embed.kernels.models import skipgram
from spark_embed.kernels.tile import new_scratch
from spark_embed.kernels.windows import Windows

WORDS = 9  # so few that rows repeat within a tile


def setting(dim, contexts, negative, scale=1.0):
    rng = np.random.default_rng([dim, contexts, negative])
    inputs, outputs = aligned_zeros(WORDS, dim), aligned_zeros(WORDS, dim)
    for matrix in (inputs, outputs):
        matrix[:, :dim] = rng.normal(size=(WORDS, dim)) * scale / dim**0.25
    words, centre = rng.integers(WORDS, size=contexts + 1).astype(np.int32), contexts // 2
    windows = Windows(words, *(np.array([x], np.int32) for x in (centre, 0, contexts + 1)))
    targets = NegativeSampling(np.ones(WORDS), negative, 1).targets(words[[centre]], salt(dim))
    used = targets.signs != 0
    lists = np.delete(words, centre), targets.rows[used], targets.signs[used]
    return inputs, outputs, windows, targets, lists


def reference_loss(inputs, outputs, contexts, rows, signs):
    return np.logaddexp(0, -signs * (inputs[contexts] @ outputs[rows].T)).sum()


@given(st.integers(1, 70), st.integers(1, 30), st.integers(1, 20), st.sampled_from([1, 6]))
def test_a_step_matches_numpy(dim, contexts, negative, scale):
    inputs, outputs, windows, targets, lists = setting(dim, contexts, negative, scale)
    (contexts, rows, signs), rate = lists, 2e-4 / scale**2
    old = inputs.astype(float), outputs.astype(float)
    errors = signs * expit(-signs * (old[0][contexts] @ old[1][rows].T))
    expected = np.zeros((2, *inputs.shape))
    np.add.at(expected[0], contexts, errors @ old[1][rows])
    np.add.at(expected[1], rows, errors.T @ old[0][contexts])

    loss, predictions = skipgram(windows, targets, inputs, outputs, rate, new_scratch())
    assert predictions == len(contexts)
    assert loss == pytest.approx(reference_loss(*old, *lists), rel=0.01, abs=1e-3)
    moved = (np.stack([inputs, outputs]) - old) / rate
    assert moved == pytest.approx(expected, abs=0.02 * np.abs(expected).max() + 2e-6 * scale / rate)
    assert not inputs[:, dim:].any() and not outputs[:, dim:].any()


def test_a_step_follows_finite_differences():
    inputs, outputs, windows, targets, lists = setting(11, 5, 8)
    old = np.stack([inputs, outputs]).astype(float)
    slopes = np.zeros_like(old)
    for index in np.ndindex(old.shape):
        nudge = np.zeros_like(old)
        nudge[index] = 1e-5
        ends = [reference_loss(*(old + sign * nudge), *lists) for sign in (1, -1)]
        slopes[index] = (ends[0] - ends[1]) / 2e-5
    skipgram(windows, targets, inputs, outputs, 1e-4, new_scratch())
    assert (old - np.stack([inputs, outputs])) / 1e-4 == pytest.approx(slopes, abs=0.02)
