"""A word's character n-grams, hashed into buckets by fastText's rules, so that its files fit."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NGRAMS = "ngrams"  # the name of their matrix, and of its table
_FNV_START, _FNV_PRIME = 2166136261, np.uint32(16777619)
_LINE_END = b"</s>"  # fastText's mark, which has no n-grams
_BATCH_WORDS = 16_384  # Their hashes stay in the cache.


class Spelled(NamedTuple):
    """Word i has the n-grams ids[first[i]:first[i + 1]], repeats included."""

    first: np.ndarray  # int64
    ids: np.ndarray  # int32

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.first)

    def totals(self, weights: np.ndarray, ngrams: int) -> np.ndarray:
        """For each n-gram, the sum of its words' weights."""
        return np.bincount(self.ids, np.repeat(weights, self.sizes), ngrams)


class Hasher(NamedTuple):
    min_n: int
    max_n: int
    buckets: int

    @staticmethod
    def of(settings: Mapping[str, Any]) -> "Hasher | None":
        has_any = settings.get("subwords")
        return Hasher(*(settings[name] for name in Hasher._fields)) if has_any else None

    def __call__(self, words: pa.Array) -> Spelled:
        """The buckets of min_n to max_n code points of <word>, by where they start."""
        starts = range(0, len(words), _BATCH_WORDS)
        parts = [self._hashed(words[at : at + _BATCH_WORDS].cast(pa.binary())) for at in starts]
        sizes = np.concatenate([[0], *(sizes for sizes, _ in parts)])
        ids = np.concatenate([np.empty(0, np.int32), *(ids for _, ids in parts)])
        return Spelled(np.cumsum(sizes, dtype=np.int64), ids)

    def _hashed(self, words: pa.BinaryArray) -> tuple[np.ndarray, np.ndarray]:
        marked = pc.binary_join_element_wise(b"<", words, b">", b"")
        bounds: np.ndarray = np.frombuffer(marked.buffers()[1], np.int32, len(words) + 1)
        data = np.frombuffer(marked.buffers()[2], np.int8, bounds[-1])
        points = np.flatnonzero(data >= -64)  # where the code points start
        widths, data = np.diff(points, append=len(data)), data.astype(np.uint32)  # sign-extended
        bounds = np.searchsorted(points, bounds)
        left = np.repeat(bounds[1:], np.diff(bounds)) - np.arange(len(points))  # in its word
        left[np.repeat(np.asarray(pc.equal(words, _LINE_END)), np.diff(bounds))] = 0
        leading, wide = data[points], np.flatnonzero(widths > 1)

        # FNV-1a of the n-grams that start at each code point, one code point longer at each step.
        lengths, hashes = np.arange(self.min_n, self.max_n + 1), np.full_like(leading, _FNV_START)
        buckets = np.empty((len(points), len(lengths)), np.int32)
        for n in range(self.max_n):
            growing = hashes[: len(leading[n:])]
            growing ^= leading[n:]
            growing *= _FNV_PRIME
            last, byte = wide[wide >= n], 1
            while len(last := last[widths[last] > byte]):
                hashes[last - n] = (hashes[last - n] ^ data[points[last] + byte]) * _FNV_PRIME
                byte += 1
            if n + 1 >= self.min_n:
                buckets[:, n + 1 - self.min_n] = hashes % np.uint32(self.buckets)
        fits = left[:, None] >= lengths
        if self.min_n == 1:  # The marks alone are no n-grams.
            fits[bounds[:-1], 0] = fits[bounds[1:] - 1, 0] = False
        return np.add.reduceat(fits.reshape(-1), bounds[:-1] * len(lengths), dtype=int), buckets[
            fits
        ]


def places(ids: np.ndarray, rising: np.ndarray) -> np.ndarray:
    """Of each id among the rising ones, or -1."""
    if not len(rising):
        return np.full(len(ids), -1)
    if 20 * len(ids) > rising[-1]:  # A table then beats a search.
        (table := np.full(rising[-1] + 2, -1, np.int32))[rising] = np.arange(len(rising))
        return table[np.minimum(ids, len(table) - 1)]
    at = np.minimum(np.searchsorted(rising, ids), len(rising) - 1)
    return np.where(rising[at] == ids, at, -1)


class NgramRows(NamedTuple):
    """Some buckets' rows. Any other bucket counts as zeros."""

    hasher: Hasher
    buckets: np.ndarray  # rising
    rows: np.ndarray

    def sums(self, spelled: Spelled) -> np.ndarray:
        """Of each word's rows, added in the word's own order."""
        from scipy import sparse  # slow to import, and most queries do not need it

        rows = places(spelled.ids, self.buckets)
        first = np.append(0, np.cumsum(rows >= 0))[spelled.first]
        cells = np.ones(first[-1], np.float32), rows[rows >= 0], first
        return np.asarray(sparse.csr_array(cells, (len(first) - 1, len(self.rows))) @ self.rows)

    def unseen(self, words: pa.Array) -> np.ndarray:
        """The mean of each word's n-grams."""
        spelled = self.hasher(words)
        return self.sums(spelled) / np.maximum(spelled.sizes[:, None], 1, dtype=np.float32)

    def composed(self, words: pa.Array, own: np.ndarray) -> np.ndarray:
        """A known word is the mean of its own row and its n-grams' rows."""
        spelled = self.hasher(words)
        return (own + self.sums(spelled)) / np.float32(spelled.sizes[:, None] + 1)

    def own(self, words: pa.Array, composed: np.ndarray) -> np.ndarray:
        """The inverse of `composed`."""
        spelled = self.hasher(words)
        return composed * np.float32(spelled.sizes[:, None] + 1) - self.sums(spelled)
