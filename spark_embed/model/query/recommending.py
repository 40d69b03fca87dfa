"""Recommendations for one history, from a model in memory."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from spark_embed.corpus.text.tokenized import Tokenized
from spark_embed.corpus.text.word_lists import item_list
from spark_embed.errors import InputError
from spark_embed.model.query.recommender import Catalogue, Recommender, choices
from spark_embed.progress import log
from spark_embed.storage.folder import Tables

if TYPE_CHECKING:
    from spark_embed.model.query.vectors import Ranking, Vectors


class Recommending:
    def __init__(self, model: "Vectors", folder: Tables | None):
        self._model = model
        self._last: tuple[Any, Recommender] | None = None  # Queries repeat their options.
        if folder:
            self._catalogue = Catalogue.stored(folder)
        else:
            self._catalogue = Catalogue(model.word_array, model.counts, model.unit, None)

    def _recommender(self, options: dict[str, Any]) -> Recommender:
        allowed = item_list(options.pop("allowed", None))
        asked = choices(self._model.manifest, options), allowed
        if (last := self._last) is None or last[0] != asked:
            last = self._last = asked, Recommender(self._catalogue, *asked)
        return last[1]

    def __call__(
        self, history: Iterable[str | int], top: int, options: dict[str, Any]
    ) -> "Ranking":
        if top < 1:
            raise InputError(f"--top is {top}; it must be 1 or more.")
        items = [history] if isinstance(history, str) else [*map(str, history)]
        text = Tokenized.from_lists(pa.array([items], pa.list_(pa.string())))
        (found,) = self._recommender(options)(text, top)
        if found.is_popular[0]:
            log.warning("The history has no known item, so these are the popular ones.")
        is_there = np.isfinite(found.scores[0])
        names = self._catalogue.items.take(found.items[0, is_there]).to_pylist()
        return list(zip(names, found.scores[0, is_there].tolist(), strict=True))
