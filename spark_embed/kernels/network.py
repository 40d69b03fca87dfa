"""A sampler, a model and a loss put together: one pass of gradient descent over some text."""

from dataclasses import dataclass

import numpy as np

from spark_embed.kernels.chunks import Chunks
from spark_embed.kernels.hashing import salt, uniform_rows
from spark_embed.kernels.jit import kernel
from spark_embed.kernels.losses import NegativeSampling
from spark_embed.kernels.models import skipgram
from spark_embed.kernels.tile import GROUP, Targets, new_scratch
from spark_embed.kernels.windows import Sampler, keep_probabilities
from spark_embed.settings import Word2VecSettings

INPUT, OUTPUT = 0, 1
BATCH_TARGETS = 32_000  # A batch's targets stay in the cache, and share one learning rate.
# The sigmoid's slope averages about 0.1 in training. Four times that is safe when both
# matrices move at once; from 0.25 to 0.6 the scores are the same.
STIFFNESS = 0.4


@dataclass
class Effort:
    """What a stretch of training did."""

    loss: float = 0.0
    predictions: int = 0
    centres: int = 0
    tokens: int = 0


def matrix_shapes(settings: Word2VecSettings, words: int) -> list[tuple[int, int]]:
    return [(words, settings.dim)] * 2


def initial_rows(settings: Word2VecSettings, side: int, ids: np.ndarray) -> np.ndarray:
    if side == OUTPUT:
        return np.zeros((len(ids), settings.dim), np.float32)
    # Twenty times word2vec.c's range: training leaves the saddle at zero sooner.
    reach = np.float32(10 / max(settings.dim, 20))
    return uniform_rows(salt(settings.seed, "start"), ids, settings.dim) * reach


class Network:
    def __init__(self, settings: Word2VecSettings, counts: np.ndarray):
        self.shapes = matrix_shapes(settings, len(counts))
        reach, shrink = settings.window, settings.weighting == "linear"
        self._sampler = Sampler(counts, settings.sample, reach, reach, shrink)
        self._loss = NegativeSampling(counts, settings.negative, settings.noise_exponent)
        kept = counts * keep_probabilities(counts, settings.sample)
        centres = kept / kept.sum()
        self._shares = centres, self._loss.visits(centres)
        self.untrained_loss = self._loss.untrained_loss(centres)

    def train(
        self,
        matrices: list[np.ndarray],
        visits: list[np.ndarray],
        chunks: Chunks,
        rates: tuple[float, float],
        effort: Effort,
    ) -> None:
        """One pass in place, as the rate falls from rates[0] to rates[1]."""
        scratch, done = new_scratch(), 0
        for batch in chunks.batches(int(BATCH_TARGETS / self._shares[OUTPUT].sum()) + 1):
            rate = rates[0] + (rates[1] - rates[0]) * (done + len(batch.ids) / 2) / len(chunks.ids)
            windows = self._sampler(batch)
            targets = self._loss.targets(windows.words[windows.centres], ~batch.keys[0])
            loss, predictions = skipgram(windows, targets, *matrices, rate, scratch)
            _count_visits(windows.words, targets, *visits)
            effort.loss += loss
            effort.predictions += predictions
            effort.centres += len(windows.centres)
            done += len(batch.ids)
        effort.tokens += int(np.count_nonzero(chunks.ids >= 0))

    def curvatures(self, matrices: list[np.ndarray]) -> list[np.ndarray]:
        """For each matrix, the Hessian that one prediction adds to a row in it, on average."""
        inputs, outputs = map(_gram, matrices, self._shares)
        return [STIFFNESS * outputs, STIFFNESS * inputs]


def _gram(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sum of weight * x x^T over the rows x."""
    gram, roots = np.zeros((matrix.shape[1],) * 2), np.sqrt(weights).astype(np.float32)
    for start in range(0, len(matrix), 4096):
        weighted = matrix[start : start + 4096] * roots[start : start + 4096, None]
        gram += weighted.T @ weighted
    return gram


@kernel
def _count_visits(
    words: np.ndarray, targets: Targets, inputs: np.ndarray, outputs: np.ndarray
) -> None:
    for word in words:
        inputs[np.uint32(word)] += 1
    for g in range(targets.first[-1]):
        for lane in range(GROUP):
            outputs[np.uint32(targets.rows[g, lane])] += targets.signs[g, lane] != 0
