"""From histories to the best items, for queries, `recommend`, `evaluate` and `tune` alike."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from spark_embed.config.events import ChoiceSettings, RankingSettings
from spark_embed.corpus.text.tokenized import Tokenized, lookup
from spark_embed.errors import InputError
from spark_embed.kernels.norms import unit_rows
from spark_embed.storage.folder import BY_FREQUENCY, Tables, as_matrix
from spark_embed.storage.manifest import Manifest, vector_length

MAX_BYTES = 2 << 30  # of the items' vectors, which each worker holds twice
_BATCH_SCORES = 4 << 20
_DEPTH = 32  # columns of which one maximum is taken


class Recommended(NamedTuple):
    """Of a batch of histories. Where there are too few items, a row ends in scores of -inf."""

    at: slice
    items: np.ndarray  # rows of the catalogue
    scores: np.ndarray
    is_popular: np.ndarray  # for each history: it has no known item


def choices(model: Manifest, given: Mapping[str, Any]) -> ChoiceSettings:
    """The model's own weights are the defaults."""
    stored = vars(RankingSettings.within(model.get("settings", {})))
    return ChoiceSettings.from_options(stored | dict(given), "recommend")


def best_columns(scores: np.ndarray, top: int) -> np.ndarray:
    """Of each row, best first. The width is a multiple of `_DEPTH`.

    The best columns lie in the sets with the best maxima, which are far quicker to find.
    """
    stacked = scores.reshape(len(scores), _DEPTH, sets := scores.shape[1] // _DEPTH)
    chosen = np.argpartition(stacked.max(axis=1), -min(top, sets), axis=1)[:, -top:]
    columns = (np.sort(chosen)[:, None] + sets * np.arange(_DEPTH)[:, None]).reshape(
        len(scores), -1
    )
    order = np.argsort(-np.take_along_axis(scores, columns, 1), axis=1, kind="stable")[:, :top]
    return np.take_along_axis(columns, order, 1)


def bags(text: Tokenized, items: pa.Array, recency: float = 1) -> sparse.csr_array:
    """A row for each history, with its known items. The last weighs 1."""
    rows = lookup(text.words, items)[text.ids]
    bounds = np.append(0, np.cumsum(rows >= 0))[np.append(0, np.cumsum(text.lengths))]
    ages = np.repeat(bounds[1:], np.diff(bounds)) - 1 - np.arange(bounds[-1])
    weights = recency ** ages.astype(np.float64)
    weights = np.where(weights < 1e-12, 0, weights).astype(np.float32)  # Tiny floats are slow.
    return sparse.csr_array((weights, rows[rows >= 0], bounds), (len(text.lengths), len(items)))


@dataclass(frozen=True)
class Catalogue:
    """The items that have a vector, the most frequent first."""

    items: pa.Array
    counts: np.ndarray
    words: np.ndarray  # at length one
    contexts: np.ndarray | None  # the same

    @staticmethod
    def stored(model: Tables) -> "Catalogue":
        if 4 * model.manifest["counts"]["vectors"] * vector_length(model.manifest) > MAX_BYTES:
            raise InputError(
                f"The vectors of {model.name} take over {MAX_BYTES >> 30} GB, which is the limit "
                "for recommending. Train with --max-vocab, or with a lower --dim."
            )
        if model.has("parameters") and not model.has("contexts"):
            table = model.table("parameters")
            words, contexts = (
                table.filter(pc.equal(table["matrix"], name)).sort_by("id")["vector"]
                for name in ("word", "context")
            )
            if len(contexts):
                listed, has_vector = model.vocabulary(), (rows := as_matrix(words)).any(axis=1)
                listed = listed.filter(pa.array(has_vector))
                sides = (unit_rows(side[has_vector]) for side in (rows, as_matrix(contexts)))
                return Catalogue(
                    listed["word"].combine_chunks(), listed["count"].to_numpy(), *sides
                )
        table = model.table("vectors").sort_by(BY_FREQUENCY)
        named = table["word"].combine_chunks(), table["count"].to_numpy()
        return Catalogue(*named, unit_rows(as_matrix(table["vector"])), None)


class Recommender:
    """score(i) = q . (context_i + likeness word_i) (count_i / largest count)^popularity, where q is
    the sum of the history's word vectors, each `recency` times the next, at length one.
    """

    def __init__(
        self, catalogue: Catalogue, settings: ChoiceSettings, allowed: list[str] | None = None
    ):
        self.items, self._words, self._settings = catalogue.items, catalogue.words, settings
        self._rows = rows = np.arange(len(self.items))
        if allowed is not None:
            self._rows = rows = rows[lookup(self.items, pa.array(allowed, pa.string())) >= 0]
            if not len(rows):
                example = "".join(allowed[:1])[:40]
                raise InputError(
                    f"The model knows none of the allowed items, such as {example!r}. "
                    f"Give one id on each line of --allowed, such as {self.items[0].as_py()!r}."
                )
        targets, counts = self._words[rows], catalogue.counts[rows]
        if catalogue.contexts is not None:
            targets = catalogue.contexts[rows] + np.float32(settings.likeness) * targets
        lifts = ((counts / catalogue.counts[0]) ** settings.popularity).astype(np.float32)
        self._targets = np.pad(targets * lifts[:, None], ((0, -len(rows) % _DEPTH), (0, 0)))
        self._shares = (counts / catalogue.counts.sum()).astype(np.float32)
        self._columns = np.full(len(self.items), -1)
        self._columns[rows] = np.arange(len(rows))

    def __call__(self, histories: Tokenized, top: int) -> Iterator[Recommended]:
        every, top = bags(histories, self.items, self._settings.recency), min(top, len(self._rows))
        step = max(_BATCH_SCORES // len(self._targets), 128)
        for at in (slice(start, start + step) for start in range(0, every.shape[0], step)):
            scores = unit_rows((some := every[at]) @ self._words) @ self._targets.T
            scores[:, len(self._rows) :] = -np.inf
            sizes = np.diff(some.indptr)
            if not self._settings.include_seen:
                rows, columns = np.repeat(np.arange(len(sizes)), sizes), self._columns[some.indices]
                scores[rows[columns >= 0], columns[columns >= 0]] = -np.inf
            best = best_columns(scores, top)
            found = np.take_along_axis(scores, best, 1)
            best[sizes == 0], found[sizes == 0] = np.arange(top), self._shares[:top]
            yield Recommended(at, self._rows.take(best, mode="clip"), found, sizes == 0)
