"""The Parquet tables of a model, in the order of the vocabulary."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import Broadcast
from pyspark.sql import DataFrame

from spark_embed.errors import InputError, diverged
from spark_embed.progress import log
from spark_embed.settings import ModelSettings
from spark_embed.spark import parquet
from spark_embed.spark.packets import Packet, tally
from spark_embed.spark.routing import route
from spark_embed.spark.store import Output
from spark_embed.spark.vocabulary import Vocabulary, by_group, load_vocabularies, save_vocabularies
from spark_embed.spark.workspace import Batches, Workspace
from spark_embed.vectors.folder import as_matrix
from spark_embed.vectors.mixing import final_vectors

FILE_BYTES = 64 << 20
MATRICES = (
    "word",
    "context",
    "word_bias",
    "context_bias",
    "singular_values",
    "output",
    "hidden",
)
_ROWS, _TRAINED = range(2)

# A matrix's name, some of its ids, and their rows. A word row of zeros has not been trained.
NamedRows = tuple[str, np.ndarray, np.ndarray]


def save_model(
    space: Workspace,
    vocabulary: Broadcast[Vocabulary],
    blocks: DataFrame,
    finish: Callable[[Packet], Iterable[NamedRows]],
    settings: ModelSettings,
    contexts: Broadcast[Vocabulary] | None = None,
) -> None:
    """Write `parameters`, `vectors` and the vocabularies, from what `finish` makes of a block."""
    words, contexts = len(vocabulary.value), contexts or vocabulary
    longest = max(words, len(contexts.value))
    size = 4 * longest * settings.dim
    files = max(math.ceil(size / FILE_BYTES), min(space.cores, math.ceil(size / 2**20)))

    def split(block: Packet) -> Iterator[Packet]:
        for name, ids, rows in finish(block):
            rows = rows.astype(np.float32, copy=False)
            if not np.isfinite(rows).all():
                raise diverged("the vectors are not finite")
            for file, part in by_group(np.minimum(ids * files // longest, files - 1)):
                yield Packet(_ROWS, file, MATRICES.index(name), [ids[part], rows[part]])

    def gather(file: int, parts: Iterator[Packet]) -> Iterator[Packet]:
        for matrix, members in groupby(parts, lambda packet: packet.part):
            ids, rows = map(np.concatenate, zip(*(part.arrays for part in members), strict=True))
            order = np.argsort(ids)
            yield Packet(_ROWS, file, matrix, [ids[order].astype(np.int32), rows[order]])
            if MATRICES[matrix] == "word":
                yield tally(_TRAINED, rows.any(axis=1).sum())

    def parameters(packets: Iterator[Packet]) -> Batches:
        for _, _, matrix, (ids, rows) in packets:
            names = pa.repeat(MATRICES[matrix], len(ids))
            yield from parquet.batches(matrix=names, id=ids, vector=parquet.lists(rows))

    def vectors(packets: Iterator[Packet]) -> Batches:
        for _, members in groupby(packets, lambda packet: packet.group):
            matrices = {MATRICES[packet.part]: packet.arrays for packet in members}
            if "word" in matrices:
                ids, rows = final_vectors(matrices, settings.vectors)
                words, counts = vocabulary.value.words.take(ids), vocabulary.value.counts[ids]
                yield from parquet.batches(word=words, count=counts, vector=parquet.lists(rows))

    with space.stopwatch.stage("write"):
        ranges = space.settle(space.each_group(space.each(blocks, split), gather, files))
        trained = space.counts["vectors"] = ranges.total(_TRAINED)
        if not trained:
            raise InputError("No word was trained. Add text or epochs, or set --sample 0.")
        if trained < words:
            log.warning(
                "%d words have no context to learn from, and get no vector.", words - trained
            )
        ordered = route(ranges.only(_ROWS), files)
        parquet.save(
            space, "parameters", "matrix string, id int, vector array<float>", ordered, parameters
        )
        parquet.save(
            space, "vectors", "word string, count long, vector array<float>", ordered, vectors
        )
        save_vocabularies(space, vocabulary, contexts)


def recombine(space: Workspace, model: Output, settings: ModelSettings) -> None:
    """Write a stored model again, with another mix of its matrices as `vectors`."""

    def pack(batch: pa.RecordBatch) -> Iterator[Packet]:
        for name in batch["matrix"].unique().to_pylist():
            part = batch.filter(pc.equal(batch["matrix"], name))
            rows = as_matrix(pa.chunked_array([part["vector"]]))
            yield Packet(_ROWS, 0, MATRICES.index(name), [part["id"], rows])

    def named(block: Packet) -> list[NamedRows]:
        return [(MATRICES[block.part], block.arrays[0].astype(np.int64), block.arrays[1])]

    with space.small_rows():
        blocks = space.settle(parquet.load(space, model, "parameters", pack))
    words, contexts = load_vocabularies(space, model)
    save_model(space, words, blocks.frame, named, settings, contexts)
    model.expect("vectors", space.counts["vectors"])
