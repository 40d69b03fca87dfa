"""Turning a model onto an earlier one. Both matrices turn, so every dot product stays."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from spark_embed.config.settings import ModelSettings, NplmSettings
from spark_embed.corpus.vocabulary import Vocabulary
from spark_embed.engine import parquet
from spark_embed.engine.adapter import Shared
from spark_embed.engine.messages import Batches, Message
from spark_embed.engine.output import Output
from spark_embed.engine.tables import ScratchTable
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError
from spark_embed.kernels.ngrams import NGRAMS
from spark_embed.kernels.norms import unit_rows
from spark_embed.kernels.procrustes import rotated, rotation
from spark_embed.model.mixing import final_vectors
from spark_embed.model.parameters import STORED, Matrices, NamedRows, by_range
from spark_embed.storage.manifest import digest

ANCHORS = 10_000  # The most frequent shared words set the rotation, and the figure for drift.
LISTED = 20


class Pairs(Message):
    """The unit vectors of some words in both models."""

    ids: np.ndarray
    new: np.ndarray
    old: np.ndarray


def last_anchor(vocabulary: Vocabulary, reference: Output) -> int:
    shared = np.sort(vocabulary.ids(reference.table("vectors", ["word"])["word"]))
    return int(shared[shared >= 0][:ANCHORS].max(initial=-1))


def pairs(matrices: Matrices, mix: str, last: float = np.inf) -> Iterator[Pairs]:
    """Of the words up to the id `last`. The earlier model's vectors are among the matrices."""
    if "word" in matrices and STORED in matrices and matrices[STORED][0][0] <= last:
        (ids, new), (old_ids, old) = final_vectors(matrices, mix), matrices[STORED]
        both, mine, theirs = np.intersect1d(ids, old_ids[old_ids <= last], True, True)
        if len(both):
            yield Pairs(both, unit_rows(new[mine]), unit_rows(old[theirs]))


def align(
    space: Workspace,
    vocabulary: Shared[Vocabulary],
    ranges: ScratchTable,
    reference: Output,
    settings: ModelSettings,
) -> Callable[[NamedRows], NamedRows]:
    """Write the table `drift`, and return what turns rows. `ranges` has reported the anchors."""
    if not (found := ranges.reported(Pairs)):
        raise InputError(f"{reference.name} shares no word with this model. Check --align-to.")
    anchors = Pairs(*map(np.concatenate, zip(*((p.ids, p.new, p.old) for p in found), strict=True)))
    turn = rotation(anchors.new, anchors.old, settings.dim)

    def cosines(of: Pairs) -> np.ndarray:
        turned = rotated(of.new, turn, of.new.shape[1] // len(turn))
        return np.clip((turned * of.old).sum(axis=1), -1, 1)

    def drift(parts: Iterator[NamedRows]) -> Batches:
        for both in (p for matrices in by_range(parts) for p in pairs(matrices, settings.vectors)):
            words, counts = vocabulary.value.words.take(both.ids), vocabulary.value.counts[both.ids]
            yield from parquet.batches(word=words, count=counts, cosine=cosines(both))

    schema = "word string, count long, cosine float"
    parquet.save(space, "drift", schema, ranges.only(NamedRows), drift)
    close = cosines(anchors)
    moved = np.argsort(close, kind="stable")[:LISTED]
    words = vocabulary.value.words.take(anchors.ids[moved]).to_pylist()
    space.results.details["alignment"] = {
        "reference": digest(reference.manifest),
        "anchors": len(close),
        "mean_cosine": round(float(close.mean()), 4),
        "moved_most": {
            word: round(float(c), 4) for word, c in zip(words, close[moved], strict=True)
        },
    }

    # The n-gram network's outputs meet its hidden layer, which reads a window of vectors.
    turning = {"word": 1, "context": 1, "output": 1, NGRAMS: 1}
    if isinstance(settings, NplmSettings):
        turning = {"word": 1, "hidden": settings.window}

    def turn_rows(part: NamedRows) -> NamedRows:
        vectors = turning.get(part.name)
        return replace(part, rows=rotated(part.rows, turn, vectors)) if vectors else part

    return turn_rows
