"""Subwords: a word's input vector is the mean of its own row and its n-grams' rows.

A batch's words are composed once, the plain model descends on them, and each word's change is then
added to all its rows. So the panel is the same, and a frequent word pays for its n-grams seldom.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_embed.kernels.jit import inline, kernel
from spark_embed.kernels.lanes import (
    CACHE_LINE,
    STEP,
    address,
    aligned_zeros,
    fma,
    load,
    opaque,
    prefetch,
    store,
)
from spark_embed.kernels.ngrams import Hasher, Spelled
from spark_embed.kernels.windows import Windows
from spark_embed.kernels.word2vec.models import INPUT, NGRAM, OUTPUT, Matrices, Model
from spark_embed.kernels.word2vec.panel import Targets

# The words of a batch move without seeing each other, so the sum of their changes would overshoot
# in an n-gram that many share. Such an n-gram gets this many times their mean.
SHARERS = 4.0
_AHEAD = 6  # rows
_HASHED_WORDS = 250_000


class Subwords(NamedTuple):
    """Only the buckets that some word uses have a row, in their order."""

    words: pa.Array
    hasher: Hasher
    buckets: np.ndarray  # of each row
    rows: np.ndarray  # of each bucket, or -1
    stiffness: np.ndarray  # of each row, beside that of a word with as many visits

    @staticmethod
    def of(words: pa.Array, hasher: Hasher, visits: np.ndarray) -> "Subwords":
        """A row is as stiff as the word that moves it, on average. The other words that share it
        add only their visits over their number of rows, since it is just that much of each.
        """
        whole, squares, shared = np.zeros((3, hasher.buckets), np.float32)
        for start in range(0, len(words), _HASHED_WORDS):
            spelled = hasher(words[start : start + _HASHED_WORDS])
            own = visits[start : start + _HASHED_WORDS].astype(np.float64)
            whole += spelled.totals(own, hasher.buckets)
            squares += spelled.totals(own**2, hasher.buckets)
            shared += spelled.totals(own / (spelled.sizes + 1), hasher.buckets)
        whole[0] += not whole.any()  # A matrix needs a row, even if all words are too short.
        buckets = np.flatnonzero(whole).astype(np.int32)
        (rows := np.full(hasher.buckets, -1, np.int32))[buckets] = np.arange(len(buckets))
        stiffness = (squares[buckets] / whole[buckets] + shared[buckets]) / whole[buckets]
        return Subwords(words, hasher, buckets, rows, np.minimum(stiffness, 1))

    def totals(self, weights: np.ndarray) -> np.ndarray:
        """For each bucket, the sum of its words' weights."""
        total = np.zeros(self.hasher.buckets)
        for start in range(0, len(weights), _HASHED_WORDS):
            some = slice(start, start + _HASHED_WORDS)
            total += self.hasher(self.words[some]).totals(weights[some], len(total))
        return total

    def needed_by(self, words: np.ndarray) -> tuple[np.ndarray, Spelled]:
        """The rows of these words' n-grams, and the words spelled as places among those."""
        first, buckets = self.hasher(self.words.take(words))
        rows, is_needed = self.rows[buckets], np.zeros(len(self.buckets), bool)
        is_needed[rows] = True
        places = np.cumsum(is_needed, dtype=np.int32) - 1
        return np.flatnonzero(is_needed), Spelled(first, places[rows])


class Composed(Model):
    """Each row gets the word's whole step, as in fastText."""

    def __init__(self, plain: Model, spelled: Spelled, ngrams: int):
        self._plain, self._spelled = plain, spelled
        self._places = np.full(len(spelled.first) - 1, -1, np.int32)  # among a batch's words
        self._sharers = np.zeros(ngrams, np.int32)

    def descend(
        self, windows: Windows, targets: Targets, matrices: Matrices, rate: float
    ) -> tuple[float, int]:
        words, places = _distinct(windows.words, self._places)
        before, ngrams = self._vectors(matrices, words)
        (after := aligned_zeros(*before.shape))[:] = before
        batch = windows._replace(words=places)
        result = self._plain.descend(batch, targets, [after, matrices[OUTPUT]], rate)
        after -= before
        _spread(after, words, *ngrams, matrices[INPUT], matrices[NGRAM], self._sharers, SHARERS)
        return result

    def _vectors(self, matrices: Matrices, words: np.ndarray) -> tuple[np.ndarray, Spelled]:
        ngrams = Spelled(*_taken(*self._spelled, words))
        vectors = aligned_zeros(len(words), matrices[INPUT].shape[1])
        _compose(vectors, words, *ngrams, matrices[INPUT], matrices[NGRAM])
        return vectors, ngrams

    def hidden(self, matrices: Matrices, context: np.ndarray) -> np.ndarray:
        return self._plain.hidden([self._vectors(matrices, context)[0]], np.arange(len(context)))

    def curvatures(self, matrices: Matrices, shares: np.ndarray, outputs: np.ndarray) -> Matrices:
        words = np.flatnonzero(shares).astype(np.int32)
        plain = [self._vectors(matrices, words)[0], matrices[OUTPUT]]
        inputs, outputs = self._plain.curvatures(plain, shares[words], outputs)
        return [inputs, outputs, inputs]


@kernel
def _distinct(tokens: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The words, and each token's place among them. `places` is all -1 before and after."""
    words, renumbered, count = np.empty_like(tokens), np.empty_like(tokens), 0
    for i in range(len(tokens)):
        if places[tokens[i]] < 0:
            words[count], places[tokens[i]] = tokens[i], count
            count += 1
        renumbered[i] = places[tokens[i]]
    for i in range(count):
        places[words[i]] = -1
    return words[:count], renumbered


@kernel
def _taken(first: np.ndarray, ids: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bounds = np.zeros(len(words) + 1, np.int64)
    for i in range(len(words)):
        bounds[i + 1] = bounds[i] + first[words[i] + 1] - first[words[i]]
        prefetch(address(ids, first[words[i]]), 0)
    taken = np.empty(bounds[-1], np.int32)
    for i in range(len(words)):
        source, target = np.uint64(first[words[i]]), np.uint64(bounds[i])
        for j in range(np.uint64(bounds[i + 1] - bounds[i])):
            taken[target + j] = ids[source + j]
    return bounds, taken


@inline
def _add(target: int, scale: float, source: int, size: int, ahead: int) -> None:
    k = 0
    while k < size:
        if k % CACHE_LINE == 0:
            prefetch(ahead, k)
        store(target, k, fma(scale, load(source, k), load(target, k)))
        k = opaque(k + STEP)


@kernel
def _compose(
    vectors: np.ndarray,
    words: np.ndarray,
    first: np.ndarray,
    ids: np.ndarray,
    own: np.ndarray,
    ngrams: np.ndarray,
) -> None:
    size = own.strides[0]
    for i in range(len(words)):
        vector, share = address(vectors, i), np.float32(1 / (first[i + 1] - first[i] + 1))
        upcoming = address(own, words[min(i + 1, len(words) - 1)])
        _add(vector, share, address(own, words[i]), size, upcoming)
        for j in range(first[i], first[i + 1]):
            upcoming = address(ngrams, ids[min(j + _AHEAD, len(ids) - 1)])
            _add(vector, share, address(ngrams, ids[j]), size, upcoming)


@kernel
def _spread(
    changes: np.ndarray,
    words: np.ndarray,
    first: np.ndarray,
    ids: np.ndarray,
    own: np.ndarray,
    ngrams: np.ndarray,
    sharers: np.ndarray,
    most: float,
) -> None:
    """`sharers` is all zeros before and after."""
    size = own.strides[0]
    for ngram in ids:
        sharers[np.uint32(ngram)] += 1
    for i in range(len(words)):
        change, upcoming = address(changes, i), address(own, words[min(i + 1, len(words) - 1)])
        _add(address(own, words[i]), np.float32(1), change, size, upcoming)
        for j in range(first[i], first[i + 1]):
            upcoming = address(ngrams, ids[min(j + _AHEAD, len(ids) - 1)])
            scale = np.float32(min(most / sharers[np.uint32(ids[j])], 1))
            _add(address(ngrams, ids[j]), scale, change, size, upcoming)
    for ngram in ids:
        sharers[np.uint32(ngram)] = 0
