"""PMI and its kin, tile by tile. Only the two marginals, a number a word, reach the driver."""

from collections.abc import Iterator

import numpy as np

from spark_embed.errors import InputError
from spark_embed.kernels.matrix.association import associate, log_marginals
from spark_embed.settings import PmiSettings
from spark_embed.spark.matrix.block_matrix import CONTEXT, WORD, BlockMatrix
from spark_embed.spark.runtime.packets import Packet, collect
from spark_embed.spark.runtime.workspace import Workspace


def marginals(space: Workspace, matrix: BlockMatrix) -> list[np.ndarray]:
    """The sums of the rows, and of the columns."""
    layouts = matrix.grid.layouts

    def of_tile(tile: Packet) -> Iterator[Packet]:
        for side, block, other in ((WORD, tile.group, tile.part), (CONTEXT, tile.part, tile.group)):
            size = len(layouts[side].ids(block))
            yield Packet(side, block, other, [np.bincount(tile.arrays[side], tile.arrays[2], size)])

    def of_block(block: int, parts: Iterator[Packet]) -> Iterator[Packet]:
        totals = [np.zeros(len(layout.ids(block))) for layout in layouts]
        for part in parts:
            totals[part.kind] += part.arrays[0]
        yield Packet(0, block, 0, totals)

    sums = [np.zeros(layout.rows) for layout in layouts]
    for block in collect(space.each_group(space.each(matrix.tiles, of_tile).frame, of_block).frame):
        for side, layout in enumerate(layouts):
            sums[side][layout.members(block.group)] = block.arrays[side]
    return sums


def associations(space: Workspace, counts: BlockMatrix, settings: PmiSettings) -> BlockMatrix:
    grid = counts.grid

    def convert(tile: Packet) -> tuple[np.ndarray, ...]:
        (rows, columns, weights), (of_words, of_contexts) = tile.arrays, logs.value
        expected = of_words[grid.layouts[WORD].members(tile.group)][rows]
        expected += of_contexts[grid.layouts[CONTEXT].members(tile.part)][columns]
        values, kept = associate(weights, expected, settings.matrix)
        return rows[kept], columns[kept], values.astype(np.float32)[kept]

    with space.facts.stage("pmi"):
        word_sums, context_sums = marginals(space, counts)
        logs = space.broadcast(log_marginals(word_sums, context_sums, settings))
        matrix = counts.mapped(space, convert)
    if not matrix.cells:
        raise InputError("No cell has a positive PMI. Lower --shift, or use --matrix pmi.")
    return matrix
