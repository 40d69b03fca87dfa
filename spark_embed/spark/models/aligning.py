"""Turning a model onto an earlier one. Both matrices turn, so every dot product stays."""

from collections.abc import Callable, Iterator

import numpy as np
from pyspark import Broadcast
from pyspark.sql import DataFrame

from spark_embed.errors import InputError
from spark_embed.kernels.procrustes import rotated, rotation
from spark_embed.settings import ModelSettings, NplmSettings
from spark_embed.spark.runtime.packets import Batches, Packet, collect
from spark_embed.spark.runtime.routing import route
from spark_embed.spark.runtime.workspace import Workspace
from spark_embed.spark.tables import parquet, stored
from spark_embed.spark.tables.store import open_model
from spark_embed.spark.tables.stored import MATRICES, VECTORS
from spark_embed.spark.tables.vocabulary import Vocabulary
from spark_embed.storage.manifest import digest
from spark_embed.vectors.mixing import final_vectors
from spark_embed.vectors.model import unit_rows

ANCHORS = 10_000  # The most frequent shared words set the rotation, and the figure for drift.
LISTED = 20


def aligned(
    space: Workspace,
    vocabulary: Broadcast[Vocabulary],
    ranges: DataFrame,
    files: tuple[int, Callable[[np.ndarray], np.ndarray]],
    settings: ModelSettings,
) -> DataFrame:
    """`ranges` are packets of (ids, rows), with the file as group and the matrix as part.

    Returns them turned, and writes the table `drift`.
    """
    assert settings.align_to
    reference, (count, file_of) = open_model(space.spark, settings.align_to), files
    shared = np.sort(vocabulary.value.ids(reference.table("vectors", ["word"])["word"]))
    last_anchor = shared[shared >= 0][:ANCHORS].max(initial=-1)
    old = stored.vectors(space, reference, vocabulary, file_of)

    def pair(file: int, packets: Iterator[Packet]) -> Iterator[Packet]:
        held = list(packets)
        matrices = {MATRICES[p.part]: p.arrays for p in held if p.kind != VECTORS}
        if "word" in matrices and (parts := [p for p in held if p.kind == VECTORS]):
            ids, rows = final_vectors(matrices, settings.vectors)
            old_ids, old_rows = stored.in_order(parts)
            both, mine, theirs = np.intersect1d(ids, old_ids, True, return_indices=True)
            yield Packet(0, file, 0, [both, unit_rows(rows[mine]), unit_rows(old_rows[theirs])])

    def anchors(pairs: Packet) -> Iterator[Packet]:
        if (chosen := pairs.arrays[0] <= last_anchor).any():
            yield pairs._replace(arrays=[array[chosen] for array in pairs.arrays])

    pairs = space.settle(space.each_group(ranges.union(old.only(VECTORS)), pair, count))
    old.delete()
    if not (found := [part.arrays for part in collect(space.each(pairs.frame, anchors).frame)]):
        raise InputError(f"{reference.name} shares no word with this model. Check --align-to.")
    ids, new_rows, old_rows = map(np.concatenate, zip(*found, strict=True))
    turn = rotation(new_rows, old_rows, settings.dim)

    def cosines(new: np.ndarray, old: np.ndarray) -> np.ndarray:
        return np.clip((rotated(new, turn, new.shape[1] // len(turn)) * old).sum(axis=1), -1, 1)

    def drift(packets: Iterator[Packet]) -> Batches:
        for ids, new, old in (packet.arrays for packet in packets):
            words, counts = vocabulary.value.words.take(ids), vocabulary.value.counts[ids]
            yield from parquet.batches(word=words, count=counts, cosine=cosines(new, old))

    schema = "word string, count long, cosine float"
    parquet.save(space, "drift", schema, route(pairs.frame, count), drift)
    close = cosines(new_rows, old_rows)
    moved = np.argsort(close, kind="stable")[:LISTED]
    words = vocabulary.value.words.take(ids[moved]).to_pylist()
    space.facts.results["alignment"] = {
        "reference": digest(reference.manifest),
        "anchors": len(ids),
        "mean_cosine": round(float(close.mean()), 4),
        "moved_most": {
            word: round(float(c), 4) for word, c in zip(words, close[moved], strict=True)
        },
    }

    # The n-gram network's outputs meet its hidden layer, which reads a window of vectors.
    turning = {"word": 1, "context": 1, "output": 1}
    if isinstance(settings, NplmSettings):
        turning = {"word": 1, "hidden": settings.window}

    def turn_rows(packet: Packet) -> list[Packet]:
        (ids, rows), vectors = packet.arrays, turning.get(MATRICES[packet.part])
        return [packet._replace(arrays=[ids, rotated(rows, turn, vectors)]) if vectors else packet]

    return space.each(ranges, turn_rows).frame
