"""Lengths of rows. Queries use this, so it needs no Numba."""

import numpy as np


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    """The rows at length one; a zero row stays zero."""
    norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    return matrix / np.where(norms > 0, norms, 1)[:, None]
