from itertools import pairwise

import numpy as np
import pytest

from spark_embed.kernels.hashing import salt
from spark_embed.kernels.word2vec.losses import NegativeSampling


@pytest.mark.parametrize("exponent", [-0.5, 0, 0.75, 1, 10])
def test_noise_follows_the_exponent(exponent):
    counts = np.array([2**40, 2**39, 2**38, 2**36, 2**36, 2**33, 2**33])
    loss = NegativeSampling(counts, 9, exponent)
    _, rows, signs, _ = loss.targets(np.full(30_000, 6, np.int32), salt(1))
    expected = (counts / counts[0]) ** exponent
    drawn = np.bincount(rows[signs < 0], minlength=7) / (9 * 30_000)
    assert drawn[:6] == pytest.approx(expected[:6] / expected.sum(), abs=0.004)
    assert drawn[6] == 0  # A word is never its own noise.
    assert rows[signs > 0].tolist() == [6] * 30_000


def test_a_run_of_centres_shares_its_noise():
    loss, words = NegativeSampling(np.ones(5000, int), 7, 1, run=3), np.arange(8, dtype=np.int32)
    first, rows, signs, _ = loss.targets(words, salt(1))
    noise = [rows[a:b][signs[a:b] < 0].tolist() for a, b in pairwise(first)]
    assert rows[signs > 0].tolist() == words.tolist() and {len(own) for own in noise} == {7}
    assert [noise.index(own) for own in noise] == [0, 0, 0, 3, 3, 3, 6, 6]
