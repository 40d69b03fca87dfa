"""Randomized truncated SVD of a block matrix, by subspace iteration.

Each pass multiplies a tall basis by the matrix or by its transpose. The tall matrices stay in
blocks on the executors; the driver sees their Gram matrices and sends back a small rotation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from pyspark.sql import DataFrame

from spark_embed.errors import InputError
from spark_embed.kernels.hashing import salt, uniform_rows
from spark_embed.kernels.lanes import aligned_copy, aligned_zeros, padded
from spark_embed.kernels.sparse import add_product
from spark_embed.kernels.svd import Spectrum, remaining_error
from spark_embed.progress import log
from spark_embed.settings import SvdSettings
from spark_embed.spark.block_matrix import CONTEXT, TILE, WORD, BlockMatrix, Grid
from spark_embed.spark.blocks import ROWS
from spark_embed.spark.model_tables import NamedRows, save_model
from spark_embed.spark.packets import Packet
from spark_embed.spark.routing import copies, route
from spark_embed.spark.workspace import Settled, Workspace, task_number

MAX_PASSES = 200
_GRAM = TILE + 1


@dataclass(frozen=True)
class _Tall:
    """ROWS packets for one side of the grid."""

    packets: Settled
    spectrum: Spectrum

    def times(self, space: Workspace, small: np.ndarray) -> DataFrame:
        def rotate(block: Packet) -> list[Packet]:
            return [block._replace(arrays=[(block.arrays[0] @ small).astype(np.float32)])]

        return space.each(self.packets.only(ROWS), rotate)


def _multiply(
    space: Workspace, matrix: BlockMatrix, basis: DataFrame, side: int, width: int
) -> _Tall:
    """A @ basis for the word side, A.T @ basis for the context side.

    A task owns some blocks of the product. The basis streams past it block by block, each followed
    by the tiles that use it, so the order of every sum is fixed by the grid alone.
    """
    layout, tasks = matrix.grid.layouts[side], min(space.cores, matrix.grid.partitions)

    def task(packets: Iterator[Packet]) -> Iterator[Packet]:
        owned = range(task_number(), layout.count, tasks)
        products = {block: aligned_zeros(len(layout.ids(block)), width) for block in owned}
        for kind, _, block, arrays in packets:
            if kind == ROWS:
                dense = aligned_copy(arrays[0])
            else:
                add_product(products[block], arrays[side], arrays[1 - side], arrays[2], dense)
        for block, rows in products.items():
            exact = rows.astype(np.float64)
            yield Packet(ROWS, block, side, [rows])
            yield Packet(_GRAM, block % 4, block, [exact.T @ exact])

    def add_grams(group: int, grams: Iterator[Packet]) -> list[Packet]:
        return [Packet(_GRAM, group, 0, [sum(gram.arrays[0] for gram in grams)])]

    source, target = ("part", "group") if side == WORD else ("group", "part")
    tiles = matrix.tiles.selectExpr(
        "kind", f"{source} group", f"{target} part", "data", "file", f"{target} task"
    )
    inputs = copies(basis, "task", f"sequence(0, {tasks - 1})").union(tiles)
    product = space.settle(space.apply(route(inputs, tasks, "task").drop("task"), task))
    grams = product.only(_GRAM)
    if layout.count > 64:  # Too many for the driver; add them up in four parts first.
        grams = space.each_group(grams, add_grams)
    return _Tall(
        product, Spectrum.of(np.sum([gram.arrays[0] for gram in space.collect(grams)], axis=0))
    )


def _random_basis(space: Workspace, grid: Grid, width: int, seed: int) -> DataFrame:
    def block(number: int) -> list[Packet]:
        ids = grid.layouts[WORD].ids(number)
        # The leading singular vectors lie mostly on frequent words: starting there saves passes.
        emphasis = np.float32(grid.words.value.counts[ids, None] ** 0.25)
        return [
            Packet(ROWS, number, WORD, [uniform_rows(salt(seed, "svd"), ids, width) * emphasis])
        ]

    return space.generate(grid.blocks, block)


def _iterate(space: Workspace, matrix: BlockMatrix, settings: SvdSettings) -> tuple[_Tall, _Tall]:
    """The last two products: the word side's is A times the orthonormalized context side's."""
    dim, extra = settings.dim, settings.oversampling
    width = padded(dim + (max(dim // 2, 10) if extra is None else extra))
    space.chosen["oversampling"] = width - dim
    basis, history = _random_basis(space, matrix.grid, width, settings.seed), []
    latest: dict[int, _Tall] = {}
    for passes in count(1):
        side = CONTEXT if passes % 2 else WORD
        product = _multiply(space, matrix, basis, side, width)
        if side in latest:
            latest[side].packets.delete()
        latest[side] = product
        if product.spectrum.rank == 0:
            break
        if passes > 1:  # The first basis is not orthonormal.
            history.append(product.spectrum.values[:dim])
        error = remaining_error(history)
        told = f", error about {error:.2%}" if np.isfinite(error) else ""
        log.info("pass %d%s", passes, told, extra={"fraction": None})
        if side == WORD and (
            error <= settings.tolerance or (passes > 2 and product.spectrum.rank < width)
        ):
            break  # With a rank below the width, the basis spans everything and is exact.
        if passes == MAX_PASSES:
            raise InputError(
                f"After {passes} passes the error is still about {error:.2g}. "
                "Raise --oversampling or --tolerance."
            )
        basis = product.times(space, product.spectrum.orthonormalizer)
    _check_rank(dim, product.spectrum.rank)
    space.results["passes"] = passes
    return latest[WORD], latest[CONTEXT]


def _check_rank(dim: int, rank: int) -> None:
    if dim > rank:
        raise InputError(
            f"--dim is {dim}, but the matrix has rank {rank} at most. Lower --dim or add text."
        )


def _signs(space: Workspace, left: DataFrame) -> np.ndarray:
    """The signs that make each left singular vector's largest entry positive."""

    def largest(rows: np.ndarray) -> np.ndarray:
        return np.take_along_axis(rows, np.abs(rows).argmax(axis=0)[None], axis=0)

    def of_block(block: Packet) -> list[Packet]:
        return [block._replace(arrays=[largest(block.arrays[0])])] if len(block.arrays[0]) else []

    found = space.each(left, of_block)
    return np.sign(largest(np.concatenate([block.arrays[0] for block in space.collect(found)])))


def train(space: Workspace, matrix: BlockMatrix, settings: SvdSettings) -> None:
    grid, dim = matrix.grid, settings.dim
    _check_rank(dim, min(layout.rows for layout in grid.layouts))
    space.counts["cells"] = matrix.cells
    with space.stopwatch.stage("svd"):
        words, contexts = _iterate(space, matrix, settings)
        # A Q = U S E^T, so U = (A Q) E / S and V = Q E.
        values, rotation = words.spectrum.values[:dim], words.spectrum.vectors[:, :dim]
        rotation = rotation * _signs(space, words.times(space, rotation))
    space.results["singular_values"] = values.tolist()
    factors = (
        rotation * values ** (settings.power - 1),
        contexts.spectrum.orthonormalizer @ rotation * values ** (1 - settings.power),
    )

    def finish(block: Packet) -> Iterator[NamedRows]:
        side, ids = block.part, grid.layouts[block.part].ids(block.group)
        yield ("word", "context")[side], ids, block.arrays[0] @ factors[side]
        if block.group == side == 0:
            yield "singular_values", np.zeros(1, int), values[None]

    blocks = words.packets.only(ROWS).union(contexts.packets.only(ROWS))
    save_model(space, grid.words, blocks, finish, settings, grid.contexts)
