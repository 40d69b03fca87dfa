"""Bringing the text and the model's rows together.

A small model goes whole to each worker, once. A large one is dealt to owners, and each portion of
the text is joined with the rows of its own words. Both ways give the same bits.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from spark_embed.config.settings import EmbedSettings
from spark_embed.corpus.documents import for_model, reading_for
from spark_embed.corpus.pieces import Piece
from spark_embed.corpus.readers import Documents
from spark_embed.corpus.vocabulary import Vocabulary
from spark_embed.engine import parquet
from spark_embed.engine.messages import Message
from spark_embed.engine.output import Output
from spark_embed.engine.stream import Stream
from spark_embed.engine.workspace import Workspace
from spark_embed.kernels.ngrams import NGRAMS, Hasher, NgramRows, places
from spark_embed.model.embed.portions import Cutter, Portion
from spark_embed.model.lookup import Owners, Request, with_rows
from spark_embed.model.parameters import STORED, NamedRows, ngram_rows, read_vectors
from spark_embed.model.query.documents import Pooled, pooled
from spark_embed.model.query.pooling import Pooling
from spark_embed.model.query.stored_ngrams import ngrams_of
from spark_embed.storage.folder import as_matrix
from spark_embed.storage.manifest import vector_length

HELD_BYTES = 256 << 20  # of the model, in a task
TASK_PIECES = 8

Pool = Callable[[Iterator[Any]], Iterator[tuple[Portion, Pooled]]]


class Pooler:
    """It reads the documents once, and can pool them several times."""

    def __init__(
        self, space: Workspace, model: Output, documents: Documents, settings: EmbedSettings
    ):
        self._space, self._model, self.dim = space, model, vector_length(model.manifest)
        trained, counts = model.manifest["settings"], model.manifest["counts"]
        self.pieces = for_model(space, documents, settings, trained)
        self._bytes, self._whole = 4 * self.dim * (counts["vectors"] + counts.get(NGRAMS, 0)), None
        with space.results.stage("embed"):
            if self._bytes <= HELD_BYTES:
                table = model.table("vectors")
                words = table["word"].combine_chunks(), table["count"].to_numpy()
                self.vocabulary = space.broadcast(Vocabulary(*words, model.phrases()))
                self._whole = space.broadcast((as_matrix(table["vector"]), ngrams_of(model)))
            else:
                self.vocabulary = space.broadcast(Vocabulary.stored(model))
        reading = reading_for(settings, trained)
        recuts = bool(trained.get("own_words")) and not documents.notes.tally["lists"]
        shared = self.vocabulary, space.broadcast(self.pieces.numbering)
        self.cut = Cutter(trained, reading, recuts, *shared, HELD_BYTES // (4 * self.dim))

    def stream(self, pooling: Pooling, step: int = 1) -> tuple[Stream, Pool]:
        """Messages, and what turns a task's share of them into every step-th document's vector."""
        cut, whole, dim, words = self.cut, self._whole, self.dim, len(self.vocabulary.value)
        weights = None
        if pooling.weights is not None:
            weights = self._space.broadcast(pooling.weights_of(self.vocabulary.value.words))
        pooling, hasher = replace(pooling, weights=None), Hasher.of(cut.trained)

        def pool(
            part: Portion, rows: np.ndarray, matrix: np.ndarray, ngrams: NgramRows | None
        ) -> Iterator[tuple[Portion, Pooled]]:
            own = weights.value[part.ids] if weights else np.ones(len(rows), np.float32)
            batches = pooled(part.text, rows, own, matrix, ngrams, pooling)
            return ((part, batch) for batch in batches)

        def from_whole(received: Iterator[Piece]) -> Iterator[tuple[Portion, Pooled]]:
            assert whole
            for part in cut(received, step):
                yield from pool(part, part.ids, *whole.value)

        def from_served(received: Iterator[Any]) -> Iterator[tuple[Portion, Pooled]]:
            for part, ids, matrix in with_rows(received, dim):
                first = np.searchsorted(ids, words)
                ngrams = hasher and NgramRows(hasher, ids[first:] - words, matrix[first:])
                yield from pool(part, places(part.ids, ids[:first]), matrix, ngrams)

        return (self.pieces.only(Piece), from_whole) if whole else (self._joined(step), from_served)

    def _joined(self, step: int) -> Stream:
        """Each portion with its rows. The buckets are numbered after the words."""
        space, model, cut, words = self._space, self._model, self.cut, len(self.vocabulary.value)
        owners, hasher = Owners.of(self._bytes, space.cores), Hasher.of(cut.trained)

        def ask(received: Iterator[Piece]) -> Iterator[Message]:
            for part in cut(received, step):
                ids = part.ids[part.ids >= 0]
                if hasher:
                    ids = np.append(ids, words + np.unique(hasher(part.unseen).ids))
                yield from (part, *owners.requests(part, ids))

        def dealt(batch: Any) -> Iterator[NamedRows]:
            for part in ngram_rows(batch):
                yield from owners.dealt(NamedRows(STORED, words + part.ids, part.rows))

        asked = space.materialize(self.pieces.only(Piece).map(ask, Portion, Request))
        rows = read_vectors(space, model, self.vocabulary, lambda ids: ids % owners.count)
        if hasher:
            rows += parquet.read(space, model, NGRAMS, dealt, NamedRows)
        count = len(self.pieces.numbering)
        return owners.join(rows, asked, Portion, max(min(space.cores, count), count // TASK_PIECES))
