"""A model says how hidden vectors are made from a window, and takes their gradients back."""

from abc import ABC, abstractmethod

import numpy as np

from spark_embed.kernels.jit import inline, kernel
from spark_embed.kernels.lanes import STEP, address, aligned_zeros, fma, load, opaque, splat, store
from spark_embed.kernels.windows import Windows
from spark_embed.kernels.word2vec.panel import MAX_HIDDEN, Targets, new_scratch, step

INPUT, OUTPUT, DENSE = range(3)  # the matrices of a model, in order
NGRAM = DENSE  # No model has both.
Matrices = list[np.ndarray]


class Model(ABC):
    @abstractmethod
    def descend(
        self, windows: Windows, targets: Targets, matrices: Matrices, rate: float
    ) -> tuple[float, int]:
        """Update the matrices in place. Returns the summed loss and the number of predictions."""

    @abstractmethod
    def hidden(self, matrices: Matrices, context: np.ndarray) -> np.ndarray:
        """The hidden vectors of one context, as rows."""

    def curvatures(self, matrices: Matrices, shares: np.ndarray, outputs: np.ndarray) -> Matrices:
        """For each matrix, the Hessian that one visit adds to a row, up to the loss's stiffness.

        `shares` is the distribution of words, and `outputs` the Hessian of a hidden vector.
        """
        return [outputs, gram(matrices[INPUT], shares)]


def gram(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sum of weight * x x^T over the rows x."""
    total, roots = np.zeros((matrix.shape[1],) * 2), np.sqrt(weights).astype(np.float32)
    used = np.flatnonzero(weights)
    for rows in np.array_split(used, len(used) // 4096 + 1):
        weighted = matrix[rows] * roots[rows, None]
        total += weighted.T @ weighted
    return total


class SkipGram(Model):
    """Each context word's row is a hidden vector of its own."""

    def descend(
        self, windows: Windows, targets: Targets, matrices: Matrices, rate: float
    ) -> tuple[float, int]:
        return _skipgram(windows, targets, *matrices, rate, new_scratch(targets))

    def hidden(self, matrices: Matrices, context: np.ndarray) -> np.ndarray:
        return matrices[INPUT][context]


class Cbow(Model):
    """The hidden vector is the mean or the sum of the context words' rows.

    Each row gets the hidden vector's whole step. For the mean, that is the gradient times the
    number of contexts, as in word2vec.c: otherwise the inputs would learn far too slowly.
    """

    def __init__(self, mean: bool, window: int):
        self._mean, self._contexts = mean, window + 1

    def descend(
        self, windows: Windows, targets: Targets, matrices: Matrices, rate: float
    ) -> tuple[float, int]:
        vectors = aligned_zeros(2, matrices[INPUT].shape[1])  # the hidden one, before and after
        return _cbow(windows, targets, *matrices, rate, new_scratch(targets), vectors, self._mean)

    def hidden(self, matrices: Matrices, context: np.ndarray) -> np.ndarray:
        return matrices[INPUT][context].sum(axis=0)[None] / (len(context) if self._mean else 1)

    def curvatures(self, matrices: Matrices, shares: np.ndarray, outputs: np.ndarray) -> Matrices:
        inputs, rows = super().curvatures(matrices, shares, outputs)
        # Averaging keeps what all rows share, and shrinks what sets them apart.
        mean = shares[shares > 0].astype(np.float32) @ matrices[INPUT][shares > 0]
        hidden = rows / self._contexts + np.outer(mean, mean)
        size = 1 if self._mean else self._contexts
        return [size * inputs, size**2 * hidden]


@kernel
def _skipgram(
    windows: Windows,
    targets: Targets,
    inputs: np.ndarray,
    outputs: np.ndarray,
    rate: float,
    scratch: np.ndarray,
) -> tuple[float, int]:
    words, hidden = windows.words, np.empty(MAX_HIDDEN, np.int64)
    loss, predictions = 0.0, 0
    for i in range(len(windows.centres)):
        centre, low, high = windows.centres[i], windows.low[i], windows.high[i]
        upcoming = address(inputs, words[min(centre + 8, len(words) - 1)])
        for start in range(low, high - 1, MAX_HIDDEN):
            count = min(MAX_HIDDEN, high - 1 - start)
            for j in range(count):
                hidden[j] = address(inputs, words[start + j + (start + j >= centre)])
            loss += step(hidden, count, outputs, targets, i, rate, scratch, upcoming)
            predictions += count
    return loss, predictions


@inline
def _four(k: int, size: int) -> tuple[int, int, int, int]:
    """The offsets of four vectors. At a row's end the last repeats, and is stored twice alike."""
    last = size - STEP
    return k, min(k + STEP, last), min(k + 2 * STEP, last), min(k + 3 * STEP, last)


@kernel
def _cbow(
    windows: Windows,
    targets: Targets,
    inputs: np.ndarray,
    outputs: np.ndarray,
    rate: float,
    scratch: np.ndarray,
    vectors: np.ndarray,
    mean: bool,
) -> tuple[float, int]:
    words, size = windows.words, inputs.strides[0]
    rows = np.empty(len(words), np.int64)
    before, hidden = address(vectors, 0), np.full(1, address(vectors, 1), np.int64)
    loss, predictions = 0.0, 0
    for i in range(len(windows.centres)):
        centre, low = windows.centres[i], windows.low[i]
        count = windows.high[i] - low - 1
        if count == 0:
            continue
        for j in range(count):
            rows[j] = address(inputs, words[low + j + (low + j >= centre)])
        share = np.float32(1 / count if mean else 1)
        for k in range(0, size, 4 * STEP):
            at, total, j = _four(k, size), splat((0.0, 0.0, 0.0, 0.0)), 0
            while j < count:
                total, j = fma(load(rows[np.uint64(j)], at), share, total), opaque(j + 1)
            store(before, at, total)
            store(hidden[0], at, total)
        upcoming = address(inputs, words[min(centre + 8, len(words) - 1)])
        loss += step(hidden, 1, outputs, targets, i, rate, scratch, upcoming)
        for k in range(0, size, 4 * STEP):
            at, j = _four(k, size), 0
            change = fma(load(before, at), -1.0, load(hidden[0], at))
            while j < count:
                row = rows[np.uint64(j)]
                store(row, at, fma(change, 1.0, load(row, at)))
                j = opaque(j + 1)
        predictions += 1
    return loss, predictions
