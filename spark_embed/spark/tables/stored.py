"""A stored model's matrices, as packets on the executors."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import Broadcast

from spark_embed.spark.runtime.blocks import by_group
from spark_embed.spark.runtime.packets import Packet
from spark_embed.spark.runtime.workspace import Settled, Workspace
from spark_embed.spark.tables import parquet
from spark_embed.spark.tables.store import Output
from spark_embed.spark.tables.vocabulary import Vocabulary
from spark_embed.vectors.folder import as_matrix

MATRICES = "word", "context", "word_bias", "context_bias", "singular_values", "output", "hidden"
VECTORS = 99  # a packet kind that no step uses for its own

# A matrix's name, some of its ids, and their rows. A word row of zeros has not been trained.
NamedRows = tuple[str, np.ndarray, np.ndarray]


def parameters(
    space: Workspace, model: Output, pack: Callable[[str, np.ndarray, np.ndarray], Iterable[Packet]]
) -> Settled:
    def convert(batch: pa.RecordBatch) -> Iterator[Packet]:
        for name in batch["matrix"].unique().to_pylist():
            part = batch.filter(pc.equal(batch["matrix"], name))
            yield from pack(name, part["id"].to_numpy(), as_matrix(part["vector"]))

    return parquet.load(space, model, "parameters", convert)


def vectors(
    space: Workspace,
    model: Output,
    vocabulary: Broadcast[Vocabulary],
    group_of: Callable[[np.ndarray], np.ndarray],
) -> Settled:
    """VECTORS packets of (ids, rows) for the words of this vocabulary, which may be another's."""

    def convert(batch: pa.RecordBatch) -> Iterator[Packet]:
        ids, rows = vocabulary.value.ids(batch["word"]), as_matrix(batch["vector"])
        known = np.flatnonzero(ids >= 0)
        for group, at in by_group(group_of(ids[known])):
            yield Packet(VECTORS, group, 0, [ids[known[at]], rows[known[at]]])

    return parquet.load(space, model, "vectors", convert)


def in_order(parts: Iterable[Packet]) -> tuple[np.ndarray, np.ndarray]:
    """Packets of (ids, rows) as one, with the ids rising."""
    ids, rows = map(np.concatenate, zip(*(part.arrays for part in parts), strict=True))
    order = np.argsort(ids)
    return ids[order].astype(np.int32), rows[order]
