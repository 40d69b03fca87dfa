"""Fitting a pooling to all the documents. The driver gets a count for each word, and a sample."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from spark_embed.config.settings import EmbedSettings
from spark_embed.corpus.pieces import Piece
from spark_embed.corpus.sums import Counts, groups_for, summed
from spark_embed.engine import parquet
from spark_embed.engine.messages import Message
from spark_embed.engine.output import Output
from spark_embed.engine.workspace import Workspace
from spark_embed.model.embed.pooler import Pooler
from spark_embed.model.query import pooling as poolings
from spark_embed.model.query.documents import occurrences
from spark_embed.model.query.pooling import Pooling


class _Sampled(Message):
    documents: np.ndarray
    vectors: np.ndarray


def fit(space: Workspace, model: Output, pooler: Pooler, settings: EmbedSettings) -> Pooling:
    words, cut = pooler.vocabulary.value, pooler.cut

    def count(once: bool) -> np.ndarray:
        def counted(received: Iterator[Piece]) -> Iterator[Counts]:
            for part in cut(received):
                known = part.ids >= 0
                if known.any():
                    yield Counts(0, part.ids[known], occurrences(part.text, once)[known])

        def finish(table: pa.Table) -> Counts:
            return Counts(0, table["key"].to_numpy(), table["count"].to_numpy())

        parts, totals = pooler.pieces.only(Piece).map(counted, Counts), np.zeros(len(words))
        groups = groups_for(space, len(words))
        for group in summed(parts, lambda part: part, groups, finish, Counts).collect(Counts):
            totals[group.keys] = group.counts
        return totals

    def sample(pooling: Pooling, step: int) -> np.ndarray:
        stream, pool = pooler.stream(pooling, step)

        def sampled(received: Iterator[Any]) -> Iterator[_Sampled]:
            return (
                _Sampled(part.documents[some.at], some.vectors) for part, some in pool(received)
            )

        found = stream.map(sampled, _Sampled).collect(_Sampled)
        order = np.argsort(np.concatenate([part.documents for part in found]))
        return np.concatenate([part.vectors for part in found])[order]

    vocabulary = words.words, words.counts, int(words.counts.sum())
    documents = space.results.counts["documents"]
    with space.results.stage("embed", announce=False):
        return poolings.fit(settings, model.manifest, vocabulary, documents, count, sample)


def save(space: Workspace, pooling: Pooling) -> None:
    space.results.settings |= {
        n: v for n, v in vars(pooling.settings).items() if n != "pooling_from"
    }
    if pooling.weights is not None:
        space.results.details["pooling"] = pooling.described()
        parquet.save_held(space, "weights", poolings.SCHEMA, pooling.weights)
