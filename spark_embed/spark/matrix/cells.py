"""A matrix that users bring: a DataFrame of (word, context, weight)."""

from collections.abc import Iterator

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import NumericType

from spark_embed.errors import InputError
from spark_embed.settings import CountSettings
from spark_embed.spark.matrix.block_matrix import BlockMatrix, Grid, assemble
from spark_embed.spark.matrix.counts import checked
from spark_embed.spark.runtime.packets import Batches, Packet
from spark_embed.spark.runtime.workspace import Workspace
from spark_embed.spark.tables.vocabulary import build_vocabulary, count_packets
from spark_embed.vectors.folder import gathered

COLUMNS = "word", "context", "weight"
LARGEST_WEIGHT = 1e18  # Its square is still a float32.
_WORDS, _CONTEXTS, _CELLS = range(3)


def is_cells(frame: DataFrame) -> bool:
    return set(COLUMNS) <= set(map(str.lower, frame.columns))


def from_frame(space: Workspace, frame: DataFrame, settings: CountSettings) -> BlockMatrix:
    """Repeated cells are summed. A word's count is the number of rows that it is in."""
    frame, reducers = frame.select(*COLUMNS), space.cores
    if not isinstance(frame.schema[2].dataType, NumericType):
        raise InputError("The weight column does not hold numbers. Cast it to double.")
    frame = frame.select(
        *map(lambda c, to: F.col(c).cast(to), COLUMNS, ("string", "string", "double"))
    )

    def pack(batches: Batches) -> Iterator[Packet]:
        for batch in gathered(batches):
            if any(column.null_count for column in batch.columns):
                raise InputError(
                    "A word, context or weight is null. Drop those rows with dropna()."
                )
            weights = batch[2].to_numpy()
            if len(wrong := weights[~((weights >= 0) & (weights <= LARGEST_WEIGHT))]):
                raise InputError(
                    f"A weight is {wrong[0]}; weights go from 0 to {LARGEST_WEIGHT:g}. "
                    "Filter or rescale them."
                )
            arrays = []
            for kind in (_WORDS, _CONTEXTS):
                names = batch[kind].filter(weights > 0).dictionary_encode()
                yield from count_packets(kind, names.dictionary, names.indices.to_numpy(), reducers)
                arrays += [names.dictionary, names.indices]
            yield Packet(_CELLS, 0, 0, [*arrays, weights[weights > 0]])

    def encode(cells: Packet) -> Iterator[Packet]:
        word_names, word_ids, context_names, context_ids, weights = cells.arrays
        rows = words.value.ids(word_names)[word_ids]
        columns = contexts.value.ids(context_names)[context_ids]
        known = np.flatnonzero((rows >= 0) & (columns >= 0))
        return grid.strips(rows[known], columns[known], weights[known])

    with space.facts.stage("read"):
        with space.ordinary_rows(planned_by_user=True):
            packed = space.settle(space.pack(frame, pack))
        contexts, words = (
            space.broadcast(build_vocabulary(space, packed.only(kind), settings))
            for kind in (_CONTEXTS, _WORDS)
        )
        rows = space.facts.counts["tokens"]
        space.facts.counts = {
            "rows": rows,
            "vocabulary": len(words.value),
            "contexts": len(contexts.value),
        }
        grid = Grid.plan(space, words, contexts, settings.partitions, rows)
        strips = space.each(packed.only(_CELLS), encode).frame
        return checked(assemble(space, grid, strips, minimum=settings.min_weight), settings)
