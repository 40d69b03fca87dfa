"""How a document's word vectors become one vector, and what that takes from the documents."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from spark_embed.config.settings import PoolingSettings
from spark_embed.corpus.text.tokenized import lookup
from spark_embed.errors import InputError
from spark_embed.storage.manifest import Manifest, digest, has_counts, is_from_mllib, vector_length
from spark_embed.storage.tables import Tables

SCHEMA = "word string, weight float"  # of the table `weights`
SAMPLE_DOCUMENTS, SAMPLE_VALUES = 50_000, 16_000_000  # from which the first component is found
_RANK_OFFSET = 2.7  # Mandelbrot's, for English


@dataclass(frozen=True, eq=False)
class Pooling:
    """By default, the plain mean."""

    settings: PoolingSettings = field(default_factory=PoolingSettings)
    model: str | None = None  # the digest of its manifest, if anything was fitted to it
    frequencies: str | None = None  # what the weights follow: counts, ranks or documents
    weights: pa.Table | None = None  # of the words that do not weigh as the rarest
    rarest: float = 1.0  # the weight of a word that was never met
    component: np.ndarray | None = None  # of length one; no document keeps any of it

    def weights_of(self, words: pa.Array) -> np.ndarray:
        """And last that of an unseen word, so that the row -1 finds it."""
        if self.weights is None:
            return np.broadcast_to(np.float32(1), len(words) + 1)
        rows = np.append(lookup(words, self.weights["word"].combine_chunks()), -1)
        return np.append(self.weights["weight"].to_numpy(), np.float32(self.rarest))[rows]

    def with_unit_length(self, is_wanted: bool) -> "Pooling":
        return replace(self, settings=replace(self.settings, unit_length=is_wanted))

    def check_model(self, manifest: Manifest) -> "Pooling":
        if self.model not in (None, digest(manifest)):
            raise InputError(
                "The pooling was fitted to another model, so its vectors would not be comparable. "
                "Use that model, or fit the pooling again."
            )
        return self

    def described(self) -> dict[str, Any]:
        """For a manifest, which has the settings already."""
        component = None if self.component is None else self.component.tolist()
        about = {"model": self.model, "frequencies": self.frequencies, "rarest": self.rarest}
        return about | {"component": component}

    @staticmethod
    def stored(result: Tables) -> "Pooling":
        if result.manifest["stage"] != "embed":
            raise InputError(f"{result.name} holds no pooling. Name the --output of `embed`.")
        settings = PoolingSettings.within(result.manifest["settings"] | {"pooling_from": None})
        if not (about := result.manifest.get("pooling")):
            return Pooling(settings)
        component = np.array(about["component"], np.float32) if about["component"] else None
        fitted = result.table("weights"), about["rarest"], component
        return Pooling(settings, about["model"], about["frequencies"], *fitted)


def _frequencies(settings: PoolingSettings, model: Manifest) -> str:
    if settings.pooling == "idf" or settings.frequencies == "documents":
        return "documents"
    if has_counts(model):
        return "counts"
    if is_from_mllib(model):
        raise InputError("MLlib saves neither counts nor ranks. Give --frequencies documents.")
    return "ranks"


def fit(
    settings: PoolingSettings,
    model: Manifest,
    vocabulary: tuple[pa.Array, np.ndarray, int],
    documents: int,
    count: Callable[[bool], np.ndarray],
    sample: Callable[[Pooling, int], np.ndarray],
) -> Pooling:
    """`vocabulary` is some of the model's words, their counts, and the sum of all its counts.

    `count(once)` gives those words' occurrences in the documents, or once for each document.
    `sample(pooling, step)` gives the vectors of every step-th document.
    """
    settings, (words, counts, tokens) = PoolingSettings.within(vars(settings)), vocabulary
    if settings.pooling == "mean":
        return Pooling(settings)
    frequencies = _frequencies(settings, model)
    if settings.pooling == "idf":  # as scikit-learn smooths it
        weights, rarest = np.log((1 + documents) / (1 + count(True))) + 1, math.log1p(documents) + 1
    else:
        if frequencies == "ranks":  # Zipf's law; a count is the rank from the end.
            ranks, last = counts.max() - counts + _RANK_OFFSET, counts.max() + _RANK_OFFSET
            shares = 1 / (ranks * math.log(last / (_RANK_OFFSET - 0.5)))
        elif frequencies == "documents":
            shares = (seen := count(False)) / max(seen.sum(), 1)
        else:
            shares = counts / tokens
        weights, rarest = settings.sif_weight / (settings.sif_weight + shares), 1.0
    table = pa.table({"word": words, "weight": np.float32(weights)})
    table = table.filter(np.float32(weights) != np.float32(rarest))
    pooling = Pooling(settings, digest(model), frequencies, table, rarest)
    if settings.pooling == "idf":
        return pooling
    step = math.ceil(documents / min(SAMPLE_DOCUMENTS, SAMPLE_VALUES // vector_length(model)))
    vectors = sample(pooling.with_unit_length(False), max(step, 1)).astype(np.float64)
    if np.count_nonzero(vectors.any(axis=1)) < 2:
        raise InputError(
            "SIF removes what the documents have in common, and needs several with known words. "
            "Give more, or name an earlier output with --pooling-from."
        )
    component = np.linalg.eigh(vectors.T @ vectors)[1][:, -1]
    sign = np.sign(component[np.abs(component).argmax()])
    return replace(pooling, component=(sign * component).astype(np.float32))
