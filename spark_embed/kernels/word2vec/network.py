"""A sampler, a model and a loss put together: one pass of gradient descent over some text."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spark_embed.config.settings import (
    MAX_SOFTMAX_WORDS,
    CbowSettings,
    NplmSettings,
    Word2VecSettings,
)
from spark_embed.errors import InputError
from spark_embed.kernels.chunks import Chunks
from spark_embed.kernels.hashing import salt, uniform_rows
from spark_embed.kernels.ngrams import NGRAMS
from spark_embed.kernels.windows import Sampler, keep_probabilities
from spark_embed.kernels.word2vec import huffman
from spark_embed.kernels.word2vec.losses import HierarchicalSoftmax, Loss, NegativeSampling, Softmax
from spark_embed.kernels.word2vec.models import (
    DENSE,
    NGRAM,
    OUTPUT,
    Cbow,
    Matrices,
    Model,
    SkipGram,
    gram,
)
from spark_embed.kernels.word2vec.nplm import Nplm
from spark_embed.kernels.word2vec.subwords import Composed, Subwords

BATCH_TARGETS = 32_000  # A batch's targets stay in the cache, and share one learning rate.
CURVATURE_DRAWS, OLD_DRAWS = 8192, 32_768


class Shape(NamedTuple):
    name: str
    rows: int
    dim: int


class Words(NamedTuple):
    """What training needs to know of the whole vocabulary."""

    counts: np.ndarray
    tree: huffman.Tree | None  # of a hierarchical softmax
    old_text: np.ndarray | None = None  # a sample of the counts that an earlier model has seen
    subwords: Subwords | None = None
    first_context: int = 0  # of given pairs: the ids below are only words, and the rest contexts

    @staticmethod
    def of(
        settings: Word2VecSettings,
        counts: np.ndarray,
        tree: huffman.Tree | None,
        old_counts: np.ndarray | None = None,
    ) -> "Words":
        """`tree` and `old_counts` come from a model that is continued."""
        if settings.loss == "hierarchical":
            return Words(counts, tree or huffman.build(counts))
        if settings.loss == "negative" and old_counts is not None and old_counts.any():
            return Words(counts, None, _sampled(old_counts, OLD_DRAWS))
        return Words(counts, None)

    def noise_counts(self, present: np.ndarray) -> np.ndarray:
        """Those of the text at hand. New text on one topic must be set against the old too."""
        if self.old_text is None:
            return present
        return present * ((self.counts.sum() - self.old_text.sum()) / present.sum()) + self.old_text


@dataclass
class TrainStats:
    loss: float = 0.0
    predictions: int = 0
    centres: int = 0
    tokens: int = 0


def matrix_shapes(settings: Word2VecSettings, words: int) -> list[Shape]:
    if settings.loss == "softmax" and words > MAX_SOFTMAX_WORDS:
        raise InputError(
            f"--loss softmax takes up to {MAX_SOFTMAX_WORDS:,} words, and there are {words:,}. "
            f"Set --max-vocab {MAX_SOFTMAX_WORDS}, or use --loss hierarchical."
        )
    inputs, rows = Shape("word", words, settings.dim), words - (settings.loss == "hierarchical")
    if isinstance(settings, NplmSettings):
        dense = Shape("hidden", settings.hidden, settings.window * settings.dim + 1)
        return [inputs, Shape("output", rows, settings.hidden + 1), dense]
    return [inputs, Shape("context" if settings.has_contexts else "output", rows, settings.dim)]


def initial_rows(seed: int, shape: Shape, ids: np.ndarray) -> np.ndarray:
    name, _, dim = shape
    if name not in ("word", "hidden"):
        return np.zeros((len(ids), dim), np.float32)
    if name == "hidden":
        return uniform_rows(salt(seed, "dense"), ids, dim) * np.float32((3 / dim) ** 0.5)
    # Twenty times word2vec.c's range: training leaves the saddle at zero sooner.
    return uniform_rows(salt(seed, "start"), ids, dim) * np.float32(10 / max(dim, 20))


def _model_for(settings: Word2VecSettings) -> Model:
    if isinstance(settings, NplmSettings):
        return Nplm(settings.window, settings.dim)
    if isinstance(settings, CbowSettings):
        return Cbow(settings.contexts == "mean", settings.window)
    return SkipGram()


def _loss_for(settings: Word2VecSettings, words: Words, ids: np.ndarray, own: np.ndarray) -> Loss:
    if words.tree:
        return HierarchicalSoftmax(words.tree, ids)
    if settings.loss == "softmax":
        return Softmax(len(words.counts), ids)
    return NegativeSampling(ids, words.counts[ids], own, settings.negative, settings.noise_exponent)


def _sampled(shares: np.ndarray, draws: int = CURVATURE_DRAWS) -> np.ndarray:
    """The same weights on average, on a few rows: evenly spaced draws from their distribution."""
    ends = np.cumsum(shares) * (draws / shares.sum())
    return np.diff(np.rint(ends), prepend=0) * (shares.sum() / draws)


class Network:
    """For a text with `present[w]` occurrences of word w; by default, for the whole corpus.

    Row i of matrix m is the model's row `ids[m][i]`, and the text's words are numbered alike.
    """

    def __init__(self, settings: Word2VecSettings, words: Words, present: np.ndarray | None = None):
        present = words.counts if present is None else present
        noise = words.noise_counts(present)
        ids = np.flatnonzero(noise).astype(np.int32)
        self.shapes = matrix_shapes(settings, len(words.counts))
        is_centre = ids >= words.first_context
        self.model = _model_for(settings)
        self.loss = _loss_for(settings, words, ids, noise[ids] * is_centre)
        self.ids = [ids, self.loss.ids, *(np.arange(shape.rows) for shape in self.shapes[DENSE:])]
        self._spelled = None
        if words.subwords:
            ngrams, self._spelled = words.subwords.needed_by(ids)
            self.shapes.append(Shape(NGRAMS, len(words.subwords.buckets), settings.dim))
            self.model = Composed(self.model, self._spelled, len(ngrams))
            self.ids.append(ngrams)
            self._stiffness = words.subwords.stiffness[ngrams]
        both = not isinstance(settings, NplmSettings)
        reach, shrink = settings.window, both and settings.weighting == "linear"
        keep = keep_probabilities(words.counts[ids], settings.sample, words.counts.sum())
        self.sampler = Sampler(keep, reach, reach * both, shrink)
        kept = present[ids] * keep
        centres, inputs = kept * is_centre, kept * ~is_centre if words.first_context else kept
        self.shares = inputs / inputs.sum()  # of the words, after subsampling
        self.kept_share = centres.sum() / present.sum()
        self.output_shares = self.loss.visits(centres / centres.sum())
        self._batch = int(BATCH_TARGETS / max(self.output_shares.sum(), 6)) + 1

    def visits(self) -> list[np.ndarray]:
        """How often one prediction meets each row of each matrix, on average."""
        others = [np.ones(len(ids)) for ids in self.ids[DENSE:]]
        if self._spelled:
            others = [self._spelled.totals(self.shares, len(self.ids[NGRAM])) * self._stiffness]
        return [self.shares, self.output_shares, *others]

    def train(
        self, matrices: Matrices, chunks: Chunks, rates: tuple[float, float], stats: TrainStats
    ) -> None:
        """One pass in place, as the rate falls from rates[0] to rates[1]."""
        read = 0
        for batch in chunks.batches(self._batch):
            windows = self.sampler(batch)
            targets = self.loss.targets(windows.words[windows.centres], ~batch.keys[0])
            middle, read = (read + len(batch.ids) / 2) / len(chunks.ids), read + len(batch.ids)
            rate = rates[0] + (rates[1] - rates[0]) * middle
            loss, predictions = self.model.descend(windows, targets, matrices, rate)
            stats.loss += loss
            stats.predictions += predictions
            stats.centres += len(windows.centres)
        stats.tokens += int(np.count_nonzero(chunks.ids >= 0))

    def curvatures(self, matrices: Matrices) -> Matrices:
        """For each matrix, the Hessian that one prediction adds to a row in it, on average."""
        outputs = self.loss.stiffness * gram(matrices[OUTPUT], _sampled(self.output_shares))
        curvatures = self.model.curvatures(matrices, _sampled(self.shares), outputs)
        curvatures[OUTPUT] *= self.loss.stiffness
        return curvatures
