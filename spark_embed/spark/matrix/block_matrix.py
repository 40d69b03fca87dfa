"""A sparse matrix that lives on the executors, as a square grid of tiles.

Tile (r, c) is a packet of (rows, columns, values), with indices counted within the blocks r and c
and sorted by column, then row. Ids are dealt to blocks in turn, so the tiles are of one size
however skewed the words' frequencies are.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame
from scipy import sparse

from spark_embed.kernels.matrix.counting import add_up
from spark_embed.spark.runtime.blocks import ROWS, RowBlocks, by_group
from spark_embed.spark.runtime.packets import Batches, Packet, tally
from spark_embed.spark.runtime.routing import route
from spark_embed.spark.runtime.steps import Step
from spark_embed.spark.runtime.workspace import Settled, Workspace
from spark_embed.spark.tables import parquet
from spark_embed.spark.tables.store import Output
from spark_embed.spark.tables.vocabulary import Vocabulary, load_vocabularies, save_vocabularies

TILE, CELLS = ROWS + 1, ROWS + 2
WORD, CONTEXT = 0, 1
BLOCK_ROWS = 8192  # The dense rows that one tile meets stay in the cache, and 16 bits index them.
BLOCK_CELLS = 32_000_000


@dataclass(frozen=True)
class Grid:
    words: Broadcast[Vocabulary]
    contexts: Broadcast[Vocabulary]  # the same broadcast, unless the cells came from elsewhere
    partitions: int
    layouts: tuple[RowBlocks, RowBlocks]

    @staticmethod
    def of(
        words: Broadcast[Vocabulary], contexts: Broadcast[Vocabulary], partitions: int, blocks: int
    ) -> "Grid":
        layouts = RowBlocks(len(words.value), blocks), RowBlocks(len(contexts.value), blocks)
        return Grid(words, contexts, partitions, layouts)

    @staticmethod
    def plan(
        space: Workspace,
        words: Broadcast[Vocabulary],
        contexts: Broadcast[Vocabulary],
        partitions: int | None,
        pairs: int,
    ) -> "Grid":
        """A side has partitions * 2^n blocks, enough for about `pairs` cells."""
        sizes = len(words.value), len(contexts.value)
        partitions = space.facts.chosen["partitions"] = partitions or space.cores
        needed = max(max(sizes) / BLOCK_ROWS, min(min(pairs, math.prod(sizes)) / BLOCK_CELLS, 1024))
        count = partitions << max(math.ceil(math.log2(needed / partitions)), 0)
        return Grid.of(words, contexts, partitions, count)

    @property
    def blocks(self) -> int:
        return self.layouts[WORD].count

    def strip_shape(self, block: int) -> tuple[int, int]:
        return len(self.layouts[WORD].ids(block)), self.layouts[CONTEXT].rows

    def ids(self, tile: Packet) -> tuple[np.ndarray, np.ndarray]:
        """The word and context ids of a tile's cells."""
        rows, columns = (within.astype(np.int32) for within in tile.arrays[:2])
        return rows * self.blocks + tile.group, columns * self.blocks + tile.part

    def strips(
        self, words: np.ndarray, contexts: np.ndarray, values: np.ndarray
    ) -> Iterator[Packet]:
        """Cells by id, as input for `assemble`."""
        for block, cells in by_group(words % self.blocks):
            where = words[cells] // self.blocks, contexts[cells]
            yield strip(block, sparse.csr_array((values[cells], where), self.strip_shape(block)))


def strip(block: int, rows: sparse.csr_array) -> Packet:
    """Part of the sum that makes one block of rows."""
    return Packet(0, block, 0, (rows.data, rows.indices, rows.indptr))


@dataclass(frozen=True)
class BlockMatrix:
    grid: Grid
    packets: Settled
    cells: int

    @staticmethod
    def settle(space: Workspace, grid: Grid, step: Step) -> "BlockMatrix":
        """`step` ends in `tile_packets`."""
        packets = space.settle(step)
        return BlockMatrix(grid, packets, packets.total(CELLS))

    @property
    def tiles(self) -> DataFrame:
        return self.packets.only(TILE)

    def mapped(
        self, space: Workspace, function: Callable[[Packet], Iterable[np.ndarray]]
    ) -> "BlockMatrix":
        """A new matrix from each tile's new arrays. This one is deleted."""
        tiles = space.apply(
            self.tiles, lambda old: tile_packets(t._replace(arrays=[*function(t)]) for t in old)
        )
        result = BlockMatrix.settle(space, self.grid, tiles)
        self.packets.delete()
        return result


def checkpointed(space: Workspace, name: str, compute: Callable[[], BlockMatrix]) -> BlockMatrix:
    """The matrix, from an earlier attempt if one got this far."""
    if saved := space.restore(name):
        (packets,), state = saved
        sides = [space.broadcast(Vocabulary.fetch(space.journal, f)) for f in state["vocabularies"]]
        words, contexts = sides[0], sides[-1]
        grid = Grid.of(words, contexts, space.facts.chosen["partitions"], state["blocks"])
        return BlockMatrix(grid, packets, state["cells"])
    matrix = compute()
    grid = matrix.grid
    sides = [grid.words] + [grid.contexts] * (grid.contexts is not grid.words)
    files = [side.value.keep(space.journal, f"{name}-{i}") for i, side in enumerate(sides)]
    state = {"vocabularies": files, "blocks": grid.blocks, "cells": matrix.cells}
    space.checkpoint(name, [matrix.packets], **state)
    return matrix


def tile_packets(tiles: Iterable[Packet]) -> Iterator[Packet]:
    """The tiles that have cells, and then the number of their cells."""
    cells = 0
    for tile in tiles:
        if len(tile.arrays[0]):
            cells += len(tile.arrays[0])
            yield tile
    yield tally(CELLS, cells)


def assemble(
    space: Workspace, grid: Grid, strips: DataFrame, scale: int = 1, minimum: float = -math.inf
) -> BlockMatrix:
    """Sum the strips, divide by `scale`, drop what is below `minimum`, and cut into tiles."""
    count, height = grid.blocks, len(grid.layouts[CONTEXT].ids(0))

    def tiles(block: int, parts: Iterator[Packet]) -> Iterator[Packet]:
        shape = grid.strip_shape(block)
        total = add_up(sparse.csr_array(tuple(map(np.array, p.arrays)), shape) for p in parts)
        # With the columns renumbered block by block, one transposition sorts every tile.
        within, other = np.divmod(total.indices, count)
        arrays = total.data, other * height + within, total.indptr
        total = sparse.csr_array(arrays, (shape[0], count * height)).tocsc()
        for other in range(count):
            bounds = total.indptr[other * height : (other + 1) * height + 1]
            cells = slice(bounds[0], bounds[-1])
            columns = np.repeat(np.arange(height, dtype=np.uint16), np.diff(bounds))
            rows = total.indices[cells].astype(np.uint16)
            values = total.data[cells] / scale  # float64 from integers; floats keep their type
            kept = slice(None) if values.min(initial=math.inf) >= minimum else values >= minimum
            yield Packet(TILE, block, other, (rows[kept], columns[kept], values[kept]))

    summed = space.each_group(strips, lambda block, parts: tile_packets(tiles(block, parts)))
    return BlockMatrix.settle(space, grid, summed)


def save(space: Workspace, matrix: BlockMatrix, name: str, value: str, kind: str) -> None:
    grid = matrix.grid

    def rows(tiles: Iterator[Packet]) -> Batches:
        for tile in tiles:
            words, contexts = grid.ids(tile)
            yield from parquet.batches(
                word_id=words, context_id=contexts, **{value: tile.arrays[2]}
            )

    with space.facts.stage("write"):
        files = route(matrix.tiles, min(grid.blocks, max(space.cores, matrix.cells >> 23)))
        schema = f"word_id int, context_id int, {value} {kind}"
        parquet.save(space, name, schema, files, lambda tiles: parquet.gathered(rows(tiles)))
        save_vocabularies(space, grid.words, grid.contexts)
    space.facts.counts["cells"] = matrix.cells


def load(space: Workspace, output: Output, name: str, partitions: int | None) -> BlockMatrix:
    with space.facts.stage("read"):
        words, contexts = load_vocabularies(space, output)
        grid = Grid.plan(space, words, contexts, partitions, output.manifest["counts"]["cells"])

        def split(batch: pa.RecordBatch) -> Iterator[Packet]:
            return grid.strips(*(column.to_numpy() for column in batch.columns))

        strips = parquet.load(space, output, name, split)
        matrix = assemble(space, grid, strips.only(0))
        strips.delete()
    return matrix
