"""Sparse cells against dense rows."""

import numpy as np

from spark_embed.kernels.jit import kernel
from spark_embed.kernels.lanes import CACHE_LINE, STEP, address, fma, load, opaque, prefetch, store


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


@kernel
def row_dots(
    left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """left[row] . right[column] for each cell."""
    dots = np.zeros(len(rows))
    for i in range(len(rows)):
        dots[i] = np.dot(left[rows[i]], right[columns[i]])
    return dots
