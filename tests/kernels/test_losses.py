from itertools import pairwise

import numpy as np
import pytest

from spark_embed.kernels.hashing import salt
from spark_embed.kernels.word2vec.losses import NegativeSampling


@pytest.mark.parametrize("exponent", [-0.5, 0, 0.75, 1, 10])
def test_noise_follows_the_exponent(exponent):
    counts = np.array([2**40, 2**39, 2**38, 2**36, 2**36, 2**33, 2**33])
    loss = NegativeSampling(counts, 9, exponent)
    _, rows, signs, _ = loss.targets(np.full(120_000, 6, np.int32), salt(1))
    expected = (counts / counts[0]) ** exponent
    drawn = np.bincount(rows[signs < 0], minlength=7) / (9 * 120_000)
    assert drawn[:6] == pytest.approx(expected[:6] / expected.sum(), abs=0.004)
    assert drawn[6] == 0  # A word is never its own noise.
    assert rows[signs > 0].tolist() == [6] * 120_000


@pytest.mark.parametrize("centres", [0, 1, 70, 600])
def test_only_distant_centres_share_their_noise(centres):
    loss, words = NegativeSampling(np.ones(10**6), 7, 1), np.arange(centres, dtype=np.int32)
    first, rows, signs, _ = loss.targets(words, salt(1))
    noise = [tuple(rows[a:b][signs[a:b] < 0]) for a, b in pairwise(first)]
    assert rows[signs > 0].tolist() == words.tolist() and all(len(own) == 7 for own in noise)
    for own in set(noise):
        sharing = [centre for centre, other in enumerate(noise) if other == own]
        assert len(sharing) <= 4 and set(np.diff(sharing)) <= {64}
    assert len(set(noise)) == {0: 0, 1: 1, 70: 64, 600: 192}[centres]
