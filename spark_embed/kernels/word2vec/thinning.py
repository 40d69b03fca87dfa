"""A few rows that stand in for a whole distribution."""

import numpy as np

from spark_embed.kernels.hashing import uniform_rows


def inclusion(weights: np.ndarray, size: float) -> np.ndarray:
    """Each row's chance to be among at most about `size` rows; heavy rows always are."""
    return np.minimum(weights * (size / weights.sum()), 1)


def thinned(weights: np.ndarray, size: float, key: np.uint64) -> np.ndarray:
    """Zero for the rows left out, and raised for the rest, so that each is right on average."""
    if len(weights) <= size:
        return weights
    chances = inclusion(weights, size)
    kept = uniform_rows(key, np.arange(len(weights)), 1)[:, 0] + 1 < 2 * chances
    return np.divide(weights, chances, out=np.zeros(len(weights)), where=kept)
