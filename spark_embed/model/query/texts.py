"""Vectors of texts from a model in memory."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from spark_embed.config.settings import PoolingSettings
from spark_embed.corpus.text.tokenized import Tokenized
from spark_embed.errors import InputError
from spark_embed.model.query import pooling as poolings
from spark_embed.model.query.documents import occurrences, pooled
from spark_embed.model.query.pooling import Pooling
from spark_embed.storage.folder import Folder
from spark_embed.storage.paths import Location

if TYPE_CHECKING:
    from spark_embed.model.query.vectors import Vectors


@dataclass
class Texts:
    model: "Vectors"
    # The last pooling as it was named, itself, and its weights by row: queries repeat it.
    _last: tuple[Any, Pooling, np.ndarray] | None = field(default=None, repr=False)

    def _found(self, texts: list[str]) -> tuple[Tokenized, np.ndarray]:
        text = self.model.tokenizer.encode_texts(texts)
        return text, self.model.rows_of(text.words.to_pylist())

    def _resolved(self, given: Pooling | Location) -> tuple[Pooling, np.ndarray]:
        if (last := self._last) is None or last[0] != given:
            if given in ("idf", "sif"):
                raise InputError(
                    f"The pooling {given!r} is fitted to documents. Give the output of `embed` "
                    "in its place, or what fit_pooling returns."
                )
            if isinstance(given, Pooling):
                pooling = given
            else:
                pooling = Pooling() if given == "mean" else Pooling.stored(Folder(given))
            pooling.check_model(self.model.manifest)
            last = self._last = given, pooling, pooling.weights_of(self.model.word_array)
        return last[1:]

    def vectors(
        self, texts: list[str], given: Pooling | Location, unit_length: bool = False
    ) -> np.ndarray:
        (text, rows), (pooling, weights), model = (
            self._found(texts),
            self._resolved(given),
            self.model,
        )
        pooling = pooling.with_unit_length(True) if unit_length else pooling
        batches = pooled(text, rows, weights[rows], model.matrix, model.ngrams, pooling)
        return np.concatenate([model.matrix[:0], *(batch.vectors for batch in batches)])

    def fit(self, texts: list[str], settings: PoolingSettings) -> Pooling:
        model = self.model
        if settings.pooling_from:
            return Pooling.stored(Folder(settings.pooling_from)).check_model(model.manifest)

        def count(once: bool) -> np.ndarray:
            text, rows = self._found(texts)
            return np.bincount(rows[rows >= 0], occurrences(text, once)[rows >= 0], len(model))

        def sample(pooling: Pooling, step: int) -> np.ndarray:
            return self.vectors(texts[::step], pooling)

        vocabulary = model.word_array, model.counts, model.tokens
        return poolings.fit(settings, model.manifest, vocabulary, len(texts), count, sample)
