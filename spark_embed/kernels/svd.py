"""The arithmetic of randomized subspace iteration (Halko, Martinsson and Tropp, 2011)."""

from typing import NamedTuple

import numpy as np

from spark_embed.kernels.jit import kernel
from spark_embed.kernels.lanes import CACHE_LINE, STEP, fma, load, opaque, prefetch, store
from spark_embed.kernels.tile import address

# Products are summed in float32; a singular value this far below the first is rounding noise.
NOISE = 2e-6


@kernel
def add_product(
    out: np.ndarray, targets: np.ndarray, sources: np.ndarray, values: np.ndarray, dense: np.ndarray
) -> None:
    """out[target] += value * dense[source] for each cell. Rows are padded to whole vectors."""
    size, last = out.strides[0], len(values) - 1
    for i in range(len(values)):
        target, source = address(out, targets[i]), address(dense, sources[i])
        soon = min(i + 6, last)
        ahead, value, k = (address(out, targets[soon]), address(dense, sources[soon])), values[i], 0
        while k < size:
            if k % CACHE_LINE == 0:
                prefetch(ahead, k)
            store(target, k, fma(value, load(source, k), load(target, k)))
            k = opaque(k + STEP)


class Spectrum(NamedTuple):
    """The singular values and right singular vectors of a tall matrix, from its Gram matrix.

    The Gram matrix squares the condition number, but it is summed in float64 from float32 rows,
    so it loses nothing that the rows still hold.
    """

    values: np.ndarray
    vectors: np.ndarray

    @staticmethod
    def of(gram: np.ndarray) -> "Spectrum":
        squares, vectors = np.linalg.eigh(gram)
        return Spectrum(np.sqrt(np.maximum(squares[::-1], 0)), vectors[:, ::-1])

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.values > NOISE * self.values[0]))

    @property
    def orthonormalizer(self) -> np.ndarray:
        """The tall matrix times this has orthonormal columns, apart from those beyond its rank."""
        return self.vectors / np.maximum(self.values, self.values[0] * NOISE / 10)


def remaining_error(history: list[np.ndarray]) -> float:
    """Estimate the largest relative error of the last singular values from their last rises.

    Rises that shrink by a ratio r leave rise * r / (1 - r) to come. That is doubled, since they
    shrink only as 1 / passes^2 at first.
    """
    if len(history) < 3:
        return np.inf
    last = np.maximum(history[-1], NOISE * history[-1][0])
    before, rise = (np.abs(np.diff(history[-3:], axis=0)) / last).max(axis=1)
    ratio = min(rise / max(before, 1e-30), 0.9)
    return float(2 * rise * ratio / (1 - ratio)) if rise > NOISE else 0.0
