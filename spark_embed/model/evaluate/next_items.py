"""How well a model's recommendations find held-out events, beside the baselines."""

from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

import spark_embed
from spark_embed.config import resolve
from spark_embed.config.events import LAST, EventSettings
from spark_embed.config.fields import flag_name
from spark_embed.corpus.events import held_out
from spark_embed.corpus.text.tokenized import Tokenized, lookup
from spark_embed.errors import InputError
from spark_embed.model.evaluate import baselines
from spark_embed.model.evaluate.evaluation import Graded
from spark_embed.model.evaluate.held_out import Source, stored_result
from spark_embed.model.query.recommender import Catalogue, Recommender, bags, choices
from spark_embed.progress import log
from spark_embed.storage.folder import Tables
from spark_embed.storage.manifest import Manifest

QUESTIONS = 30_000


def _sets(text: Tokenized, items: pa.Array) -> sparse.csr_array:
    (cells := bags(text, items)).sum_duplicates()
    cells.data[:] = 1
    return cells


def _columns(manifest: Manifest) -> str:
    return str(EventSettings.within(manifest["settings"]).row_columns).casefold()


def _remote_result(source: Source) -> Tables | None:
    """A URI may name the output of `tokenize` too, and only Spark can tell."""
    is_uri = isinstance(source, str) and not source.startswith("table:")
    return spark_embed.open_result(source) if is_uri else None


class Split:
    """A sample of a log's groups. Those with held events are the questions, up to a number."""

    def __init__(self, stored: Tables, questions: int = QUESTIONS):
        if not stored.has("held_out"):
            raise InputError(
                f"{stored.name} holds out no events. Give the log itself, or the output of "
                "`tokenize` with --hold-out."
            )
        self.manifest, self._table = stored.manifest, stored.table("held_out").sort_by("place")
        self._asked = self._table.filter(pc.greater(pc.list_value_length(self._table["held"]), 0))
        if not len(self._asked):
            raise InputError("No group has events on both sides of --hold-out. Give another date.")
        self.histories, self._held = (
            Tokenized.from_lists(self._asked[name][:questions].combine_chunks())
            for name in ("history", "held")
        )
        self._every = Tokenized.from_lists(self._table["history"].combine_chunks())
        self.baselines = cache(self._baselines)

    @staticmethod
    def of(source: Source, reading: Mapping[str, Any], trained: Mapping[str, Any]) -> "Split":
        if stored := stored_result(source) or _remote_result(source):
            for name in reading:
                raise InputError(f"{stored.name} is split already. Remove {flag_name(name)}.")
            return Split(stored)
        options = {"hold_out": trained.get("hold_out") or LAST} | resolve.remembered(
            reading, trained
        )
        if not options.get("item_column"):
            raise InputError("--events needs the log's --item-column and --group-by. Give them.")
        options.pop("session_gap", None)
        given = str(source.absolute()) if isinstance(source, Path) else source
        return Split(spark_embed.tokenize(given, **options))

    def check_unseen(self, model: Tables) -> None:
        """A score on events that the model has learned would say nothing."""
        if not (seen := model.manifest.get("events")):
            log.warning("%s was not trained on events, so it may have seen these.", model.name)
            return
        ours, theirs = map(_columns, (self.manifest, model.manifest))
        about, first = self.manifest["events"], pc.min(self._asked["time"]).as_py()
        is_later = seen["has_times"] and about["has_times"] and first > seen["last_time"]
        if ours != theirs and not is_later:
            raise InputError(
                f"{model.name} was trained on other columns, so it may have seen these events. "
                "Give its own columns, or a date in --hold-out that is after all its events."
            )
        is_early = about.get("held_from", np.inf) <= seen["last_time"]
        if is_early or np.isin(self._asked["stamp"], held_out.decoded(seen)).any():
            hold_out = self.manifest["settings"]["hold_out"]
            raise InputError(
                f"{model.name} was trained on events that are held out here, or on later ones. "
                f"Train it with --hold-out {hold_out}, or score it on a log that goes on longer."
            )

    def _graded(self, lists: np.ndarray, items: pa.Array) -> Graded:
        """`lists` has places in `items`, or -1."""
        held = _sets(self._held, self._held.words)
        columns = np.append(lookup(items, self._held.words), -1)[lists]
        rows = np.broadcast_to(np.arange(len(lists))[:, None], lists.shape)
        hits = np.zeros(lists.shape, bool)
        if (is_held := columns >= 0).any():
            hits[is_held] = held[rows[is_held], columns[is_held]] > 0
        gains = 1 / np.log2(np.arange(lists.shape[1]) + 2)
        best = np.cumsum(gains)[np.diff(held.indptr).clip(max=len(gains)) - 1]
        offered = lookup(items.take(np.unique(lists[lists >= 0])), self._every.words) >= 0
        shares = {
            "hit_rate": hits.any(axis=1).mean(),
            "ndcg": (hits @ gains / best).mean(),
            "catalogue_coverage": offered.sum() / len(self._every.words),
        }
        figures = {name: round(100 * float(share), 2) for name, share in shares.items()}
        return Graded(figures, hits.any(axis=1).astype(float))

    def score(self, recommender: Recommender, top: int) -> Graded:
        batches = recommender(self.histories, top)
        lists = [np.where(np.isfinite(some.scores), some.items, -1) for some in batches]
        return self._graded(np.concatenate(lists), recommender.items)

    @cached_property
    def _matrices(self) -> list[sparse.csr_array]:
        return [_sets(text, self._every.words) for text in (self._every, self.histories)]

    def _baselines(self, top: int, seen: bool) -> dict[str, Any]:
        (every, asked), items = self._matrices, self._every.words
        lists = {
            "popularity": baselines.popular(np.bincount(self._every.ids), asked, top, seen),
            "item_knn": baselines.item_knn(every, asked, top, seen),
        }
        return {name: self._graded(found, items).figures for name, found in lists.items()}

    def grade(self, model: Tables, given: Mapping[str, Any], top: int) -> Graded:
        self.check_unseen(model)
        recommender = Recommender(
            Catalogue.stored(model), settings := choices(model.manifest, given)
        )
        figures, marks = self.score(recommender, top)
        known = (lookup(self._held.words, recommender.items) >= 0)[self._held.ids]
        figures |= {
            "top": top,
            "asked": len(marks),
            "coverage": round(100 * float(known.mean()), 2),
            "hold_out": self.manifest["settings"]["hold_out"],
            "sample_share": self.manifest["events"]["sample_share"],
            "baselines": self.baselines(top, settings.include_seen),
        }
        return Graded.of(figures, marks)
