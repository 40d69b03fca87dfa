"""The vectors of documents, for queries, `embed` and pipelines alike. Without a token, zeros."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from spark_embed.corpus.text.tokenized import Tokenized
from spark_embed.kernels.ngrams import NgramRows
from spark_embed.kernels.norms import unit_rows
from spark_embed.model.query.pooling import Pooling

_BATCH_VALUES = 4 << 20


class Pooled(NamedTuple):
    """Of a batch of documents."""

    at: slice
    known: np.ndarray  # tokens that the model has
    composed: np.ndarray  # tokens that got a vector from their n-grams
    vectors: np.ndarray


def occurrences(text: Tokenized, once: bool) -> np.ndarray:
    """Of each of the text's words: all of them, or `once` for each document."""
    ids = text.ids
    if once:
        cells = np.ones(len(ids), bool), ids.copy(), np.append(0, np.cumsum(text.lengths))
        (bags := sparse.csr_array(cells, (len(text.lengths), len(text.words)))).sum_duplicates()
        ids = bags.indices
    return np.bincount(ids, minlength=len(text.words))


def pooled(
    text: Tokenized,
    rows: np.ndarray,
    weights: np.ndarray,
    matrix: np.ndarray,
    ngrams: NgramRows | None,
    pooling: Pooling,
) -> Iterator[Pooled]:
    """Each of the text's words has a weight, and a row of the matrix or -1."""
    ends, composed = np.append(0, np.cumsum(text.lengths)), np.zeros(len(text.lengths), np.int32)
    if ngrams and len(unseen := np.flatnonzero(rows < 0)):
        known, made = np.flatnonzero(rows >= 0), ngrams.unseen(text.words.take(unseen))
        unseen, made = unseen[made.any(axis=1)], made[made.any(axis=1)]
        matrix, rows = np.vstack([matrix[rows[known]], made]), np.full(len(rows), -1, np.int32)
        rows[np.append(known, unseen)] = np.arange(len(matrix))
        composed[:] = np.diff(np.searchsorted(np.flatnonzero((rows >= len(known))[text.ids]), ends))
    bounds = ends - np.searchsorted(np.flatnonzero(lacks := (rows < 0)[text.ids]), ends)
    tokens, sizes = text.ids[~lacks], np.diff(bounds).astype(np.int32)
    step = _BATCH_VALUES // matrix.shape[1]
    for start in range(0, len(sizes), step):
        at, own = slice(start, start + step), bounds[start : start + step + 1]
        words = tokens[own[0] : own[-1]]
        cells = weights.take(words), rows.take(words), own - own[0]
        bags = sparse.csr_array(cells, (len(own) - 1, len(matrix)))
        # SIF divides by the tokens, as its authors do.
        totals = bags.sum(axis=1) if pooling.settings.pooling == "idf" else sizes[at]
        vectors = bags @ matrix / np.maximum(totals[:, None], 1, dtype=np.float32)
        if (component := pooling.component) is not None:
            # BLAS would round a document otherwise in another batch.
            vectors -= (vectors * component).sum(axis=1, keepdims=True) * component
        if pooling.settings.unit_length:
            vectors = unit_rows(vectors)
        yield Pooled(at, sizes[at] - composed[at], composed[at], vectors)
