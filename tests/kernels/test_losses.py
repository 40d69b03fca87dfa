import numpy as np
import pytest

from spark_embed.kernels.hashing import salt
from spark_embed.kernels.losses import NegativeSampling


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
