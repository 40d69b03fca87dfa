"""How a trial's model is scored. Higher is better."""

from collections.abc import Collection, Sequence
from typing import Any, Protocol

import numpy as np
from pyspark.sql import functions as F

from spark_embed import pipeline
from spark_embed.config.events import LAST
from spark_embed.engine.output import Output
from spark_embed.model.evaluate.next_items import Split
from spark_embed.model.evaluate.scoring import evaluate
from spark_embed.model.query.recommender import Catalogue, Recommender, choices
from spark_embed.storage.paths import Location, StoragePath
from spark_embed.tuning.space import WEIGHTS, Options

TOP = 10
_FEW_QUESTIONS = 6000  # for a rough run


class Judge(Protocol):
    tokens: Output  # what the trials train on

    def glance(self, model: Output) -> float: ...

    def score(self, model: Output) -> tuple[float, Options]:
        """Also the settings of a query that give it."""


class ByQuestions:
    """The mean over the files of the percent right or in order. An unknown word is a miss."""

    def __init__(self, tokens: Output, **files: Sequence[Location]):
        self.tokens, self._files = tokens, files

    def glance(self, model: Output) -> float:
        scores = evaluate(model, self._files["analogies"], self._files["similarity"])
        return float(np.mean([f["overall"] for kind in self._files for f in scores[kind].values()]))

    def score(self, model: Output) -> tuple[float, Options]:
        return self.glance(model), {}


class ByNextItems:
    """NDCG@10 in percent, on the last item of each stored document."""

    def __init__(self, whole: Output, folder: StoragePath, fixed: Collection[str]):
        stored = whole.manifest["settings"]
        is_ordered = bool(stored["order_by"]) or not stored["item_column"]
        events = whole["tokens"].select("document", F.posexplode("ids").alias("place", "item"))
        columns: dict[str, Any] = {"item_column": "item", "group_by": "document", "hold_out": LAST}
        columns |= {"order_by": "place"} if is_ordered else {}
        self.tokens = pipeline.open_result(folder.uri) or pipeline.tokenize(
            events, folder.uri, **columns
        )
        self._few, self._all = Split(self.tokens, _FEW_QUESTIONS), Split(self.tokens)
        unused = [*fixed] + ["recency"] * (not is_ordered)
        self._weights = {name: values for name, values in WEIGHTS.items() if name not in unused}

    def _ndcg(self, split: Split, model: Output, items: Catalogue, weights: Options) -> float:
        recommender = Recommender(items, choices(model.manifest, weights))
        return float(split.score(recommender, TOP).figures["ndcg"])

    def glance(self, model: Output) -> float:
        return self._ndcg(self._few, model, Catalogue.stored(model), {})

    def score(self, model: Output) -> tuple[float, Options]:
        """One weight at a time climbs, for as long as a step gains."""
        items = Catalogue.stored(model)
        best = {name: getattr(choices(model.manifest, {}), name) for name in self._weights}
        highest = self._ndcg(self._all, model, items, best)
        for name, values in self._weights.items():
            start = best[name]
            for way in [v for v in values if v > start], [v for v in values[::-1] if v < start]:
                for weights in (
                    [best | {name: value} for value in way] if best[name] == start else ()
                ):
                    if (ndcg := self._ndcg(self._all, model, items, weights)) <= highest:
                        break
                    highest, best = ndcg, weights
        return highest, best
