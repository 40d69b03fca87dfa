"""Trained vectors in memory, and the questions they answer."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.config.settings import Mix, PoolingSettings, TextSettings, for_model
from spark_embed.config.terms import keyword, speaking
from spark_embed.corpus.text.tokenizer import Tokenizer
from spark_embed.errors import InputError
from spark_embed.kernels.ngrams import NgramRows
from spark_embed.kernels.norms import unit_rows
from spark_embed.model.mixing import check_mix, final_vectors
from spark_embed.model.query.lexicon import Lexicon
from spark_embed.model.query.stored_ngrams import ngrams_of
from spark_embed.model.query.stored_tokenizer import tokenizer_of
from spark_embed.progress import log
from spark_embed.storage.folder import BY_FREQUENCY, Folder, Tables, as_lists, as_matrix
from spark_embed.storage.manifest import Manifest
from spark_embed.storage.paths import Location

if TYPE_CHECKING:
    from spark_embed.model.query.pooling import Pooling
    from spark_embed.model.query.recommending import Recommending
    from spark_embed.model.query.texts import Texts

Ranking = list[tuple[str, float]]


class Vectors(Lexicon):
    """Row i of `matrix` belongs to `words[i]`. With `ngrams`, other words have vectors too."""

    def __init__(self, words: list[str], matrix: np.ndarray, tokenizer: Tokenizer):
        super().__init__(words, tokenizer)
        self.matrix = matrix
        self.ngrams: NgramRows | None = None
        # For fitting a pooling: each word's count, the sum of all the model's, and the model.
        self.counts, self.tokens = np.ones(len(words), np.int64), len(words)
        self.manifest: Manifest = {}
        self._folder: Tables | None = None  # Recommending needs its context vectors too.

    @staticmethod
    def of(table: pa.Table, tokenizer: Tokenizer, manifest: Manifest) -> "Vectors":
        """From rows of the table `vectors`, in any order."""
        order = pc.sort_indices(table, BY_FREQUENCY).to_numpy()
        matrix = as_matrix(table["vector"])
        if (np.diff(order) != 1).any():
            matrix = matrix[order]
        vectors = Vectors(table["word"].take(order).to_pylist(), matrix, tokenizer)
        vectors.counts, vectors.manifest = table["count"].to_numpy()[order], manifest
        vectors.tokens = int(vectors.counts.sum())
        return vectors

    @staticmethod
    def stored(model: Tables) -> "Vectors":
        vectors = Vectors.of(model.table("vectors"), Tokenizer(TextSettings()), model.manifest)
        vectors.tokenizer = tokenizer_of(model, vectors._rows)  # It may need the words.
        vectors.ngrams, vectors._folder = ngrams_of(model), model
        return vectors

    @cached_property
    def unit(self) -> np.ndarray:
        return unit_rows(self.matrix)

    @cached_property
    def word_array(self) -> pa.Array:
        return pa.array(self.words, pa.string())

    def composed(self, word: str) -> np.ndarray | None:
        """An unseen word's vector. None if the word is known, or none of its n-grams is."""
        if not self.ngrams or word in self:
            return None
        vector = self.ngrams.unseen(pa.array([self.as_unseen(word).encode(errors="replace")]))[0]
        return vector if vector.any() else None

    def _found(self, word: str) -> tuple[int, np.ndarray]:
        """A word's row, or -1, and its vector."""
        if (vector := self.composed(word)) is None:
            return (row := self.row(word)), self.matrix[row]
        log.info("%r is not in the vocabulary. Its vector is composed from its n-grams.", word)
        return -1, vector

    def _find_all(self, words: str | Sequence[str]) -> tuple[list[int], np.ndarray]:
        """Their rows, and their vectors at length one."""
        found = [self._found(word) for word in ([words] if isinstance(words, str) else words)]
        vectors = np.vstack([self.matrix[:0], *(vector for _, vector in found)])
        return [row for row, _ in found], unit_rows(vectors)

    def __getitem__(self, word: str) -> np.ndarray:
        return self._found(word)[1]

    def similarity(self, a: str, b: str) -> float:
        """The cosine."""
        return float(np.clip(np.dot(*self._find_all([a, b])[1]), -1, 1))

    def neighbors(
        self, query: str | Sequence[str] | np.ndarray, top: int = 10, minus: Sequence[str] = ()
    ) -> Ranking:
        """The words nearest to a vector, a word, or a sum of words, with their cosines.

        Words count at length one, and are left out of the answer.
        """
        against, subtracted = self._find_all(minus)
        given: list[int] = []
        if isinstance(query, np.ndarray):
            if query.shape != self.matrix.shape[1:] or not np.isfinite(query).all():
                raise InputError(f"A query vector is {self.matrix.shape[1]} finite numbers.")
            vector = unit_rows(query[None].astype(float))[0]
        else:
            given, added = self._find_all(query)
            vector = added.sum(axis=0)
        direction = unit_rows((vector - subtracted.sum(axis=0))[None])[0]
        return self._best(np.clip(self.unit @ np.float32(direction), -1, 1), given + against, top)

    def analogy(self, a: str, b: str, c: str, top: int = 10, rule: str = "add") -> Ranking:
        """a is to b as c is to what? By 3CosAdd, or by Levy and Goldberg's 3CosMul."""
        if rule == "add":
            return self.neighbors([b, c], top, minus=[a])
        if rule != "mul":
            raise InputError(f"The rule is {rule!r}; it must be add or mul.")
        given, asked = self._find_all([a, b, c])
        to_a, to_b, to_c = (1 + np.clip(asked @ self.unit.T, -1, 1)) / 2
        return self._best(to_b * to_c / (to_a + 1e-6), given, top)

    def odd_one_out(self, words: Sequence[str]) -> str:
        """The word furthest from the mean direction of all of them."""
        if len(rows := self._find_all(words)[1]) < 3:
            raise InputError("An odd one out takes three words or more.")
        return words[int(np.argmin(rows @ rows.mean(axis=0)))]

    @cached_property
    def texts(self) -> "Texts":
        from spark_embed.model.query.texts import Texts  # SciPy is slow to import.

        return Texts(self)

    def text_vector(
        self, text: str, pooling: "Pooling | Location" = "mean", unit_length: bool = False
    ) -> np.ndarray:
        """By default, the mean over the text's tokens that have a vector, or zeros if none has.

        `pooling` may be the output of `embed`, to pool as it did, or what `fit_pooling` returns.
        """
        return self.text_vectors([text], pooling, unit_length)[0]

    def text_vectors(
        self,
        texts: Sequence[str],
        pooling: "Pooling | Location" = "mean",
        unit_length: bool = False,
    ) -> np.ndarray:
        """A row for each text."""
        with speaking(keyword):
            return self.texts.vectors(list(texts), pooling, unit_length)

    def fit_pooling(self, texts: Sequence[str], pooling: str = "sif", **options: Any) -> "Pooling":
        """In memory, as `embed` would with these options. Only `embed` stores what it fits."""
        with speaking(keyword):
            settings = PoolingSettings.from_options({"pooling": pooling, **options}, "fit_pooling")
            return self.texts.fit(list(texts), settings)

    @cached_property
    def _recommending(self) -> "Recommending":
        from spark_embed.model.query.recommending import Recommending  # SciPy is slow to import.

        return Recommending(self, self._folder)

    def recommend(self, history: Iterable[str | int], top: int = 10, **options: Any) -> Ranking:
        """The best items for a history, whose latest item is last; or else the popular ones.

        `options` are `allowed`, `include_seen`, `recency`, `popularity` and `likeness`.
        """
        with speaking(keyword):
            return self._recommending(history, top, options)

    def _best(self, scores: np.ndarray, given: list[int], top: int) -> Ranking:
        wanted = min(max(top, 1) + len(given), len(scores))
        rows = np.flatnonzero(scores >= np.partition(scores, -wanted)[-wanted])
        best = [
            r for r in rows[np.argsort(-scores[rows], kind="stable")][:wanted] if r not in given
        ]
        return [(self.words[row], float(scores[row])) for row in best[:top]]


def load(location: str | os.PathLike[str], vectors: Mix | None = None) -> Vectors:
    """Open a trained model, without Spark. `vectors` chooses another mix than the stored one."""
    folder = Folder(location)
    if vectors is None or vectors == folder.manifest["settings"].get("vectors"):
        return Vectors.stored(folder)
    folder.require("parameters")
    stored = folder.manifest["settings"] | {"vectors": vectors}
    check_mix(for_model(stored), folder.has("contexts"))
    names = ["word"] if vectors == "word" else ["word", "context"]
    ids, matrix = final_vectors({name: folder.parameters(name) for name in names}, vectors)
    table = folder.vocabulary().take(ids).append_column("vector", as_lists(matrix))
    return Vectors.of(table, tokenizer_of(folder), folder.manifest | {"settings": stored})
