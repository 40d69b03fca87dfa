"""Randomized truncated SVD of a block matrix, by subspace iteration.

Each pass multiplies a tall basis by the matrix or by its transpose. The tall matrices stay in
blocks on the executors; the driver sees their Gram matrices and sends back a small rotation.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pyspark.sql import DataFrame

from spark_embed.errors import InputError
from spark_embed.kernels.demand import owner_bytes
from spark_embed.kernels.hashing import salt, uniform_rows
from spark_embed.kernels.lanes import aligned_copy, aligned_zeros
from spark_embed.kernels.matrix.svd import Spectrum, basis_width, remaining_error
from spark_embed.kernels.sparse import add_product
from spark_embed.progress import log
from spark_embed.settings import SvdSettings
from spark_embed.spark.matrix.block_matrix import CONTEXT, TILE, WORD, BlockMatrix, Grid
from spark_embed.spark.models.model_tables import NamedRows, save_model
from spark_embed.spark.runtime import capacity
from spark_embed.spark.runtime.blocks import ROWS
from spark_embed.spark.runtime.packets import Packet, collect
from spark_embed.spark.runtime.routing import copies, route
from spark_embed.spark.runtime.steps import task_number
from spark_embed.spark.runtime.workspace import Settled, Workspace

MAX_PASSES = 200
_GRAM = TILE + 1


@dataclass(frozen=True)
class _Tall:
    """ROWS packets for one side of the grid."""

    packets: Settled
    spectrum: Spectrum

    @staticmethod
    def of(space: Workspace, product: Settled, blocks: int) -> "_Tall":
        def add(group: int, grams: Iterator[Packet]) -> list[Packet]:
            return [Packet(_GRAM, group, 0, [sum(gram.arrays[0] for gram in grams)])]

        if blocks > 32:  # Too many for the driver; add them up in four parts first.
            grams = collect(space.each_group(product.only(_GRAM), add).frame)
        else:
            grams = product.collect(_GRAM)
        return _Tall(product, Spectrum.of(np.sum([gram.arrays[0] for gram in grams], axis=0)))

    def times(self, space: Workspace, small: np.ndarray) -> DataFrame:
        def rotate(block: Packet) -> list[Packet]:
            return [block._replace(arrays=[(block.arrays[0] @ small).astype(np.float32)])]

        return space.each(self.packets.only(ROWS), rotate).frame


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

    source, target = ("part", "group") if side == WORD else ("group", "part")
    tiles = matrix.tiles.selectExpr(
        "kind", f"{source} group", f"{target} part", "data", "file", f"{target} task"
    )
    inputs = copies(basis, "task", f"sequence(0, {tasks - 1})").union(tiles)
    product = space.settle(space.apply(route(inputs, tasks, "task").drop("task"), task))
    return _Tall.of(space, product, layout.count)


def _random_basis(space: Workspace, grid: Grid, width: int, seed: int) -> DataFrame:
    def block(number: int) -> list[Packet]:
        ids = grid.layouts[WORD].ids(number)
        # The leading singular vectors lie mostly on frequent words: starting there saves passes.
        emphasis = np.float32(grid.words.value.counts[ids, None] ** 0.25)
        return [
            Packet(ROWS, number, WORD, [uniform_rows(salt(seed, "svd"), ids, width) * emphasis])
        ]

    return space.generate(grid.blocks, block).frame


def _iterate(space: Workspace, matrix: BlockMatrix, settings: SvdSettings) -> tuple[_Tall, _Tall]:
    """The last two products: the word side's is A times the orthonormalized context side's."""
    dim = settings.dim
    width, tasks = basis_width(settings), min(space.cores, matrix.grid.partitions)
    rows = max(layout.rows for layout in matrix.grid.layouts)
    capacity.check_memory(space.spark, owner_bytes(rows, width, tasks), tasks)
    space.facts.chosen["oversampling"] = width - dim
    latest, history, passes = _resumed(space, matrix.grid.blocks)
    while not _is_done(latest, history, passes, width, settings):
        last, side = latest.get(passes % 2), (passes := passes + 1) % 2  # The contexts' is first.
        if last:
            basis = last.times(space, last.spectrum.orthonormalizer)
        else:
            basis = _random_basis(space, matrix.grid, width, settings.seed)
        with space.facts.stage("svd", announce=passes == 1):
            product = _multiply(space, matrix, basis, side, width)
        if side in latest:
            latest[side].packets.delete()
        latest[side] = product
        if passes > 1:  # The first basis is not orthonormal.
            history = [*history[-2:], product.spectrum.values[:dim]]
        _save(space, latest, history, passes)
        error = remaining_error(history)
        told = f", error about {error:.2%}" if np.isfinite(error) else ""
        log.info("pass %d%s", passes, told, extra={"fraction": None})
    _check_rank(dim, latest[passes % 2].spectrum.rank)
    space.facts.results["passes"] = passes
    return latest[WORD], latest[CONTEXT]


def _is_done(
    latest: dict[int, _Tall],
    history: list[np.ndarray],
    passes: int,
    width: int,
    settings: SvdSettings,
) -> bool:
    if not passes:
        return False
    rank, error = latest[passes % 2].spectrum.rank, remaining_error(history)
    # With a rank below the width, the basis spans everything and is exact.
    close = error <= settings.tolerance or (passes > 2 and rank < width)
    if rank == 0 or (passes % 2 == WORD and close):
        return True
    if passes == MAX_PASSES:
        raise InputError(
            f"After {passes} passes the error is still about {error:.2g}. "
            "Raise --oversampling or --tolerance."
        )
    return False


def _save(
    space: Workspace, latest: dict[int, _Tall], history: list[np.ndarray], passes: int
) -> None:
    tables, rises = [tall.packets for tall in latest.values()], [h.tolist() for h in history]
    space.checkpoint("pass", tables, sides=list(latest), history=rises, passes=passes)


def _resumed(space: Workspace, blocks: int) -> tuple[dict[int, _Tall], list[np.ndarray], int]:
    tables, state = space.restore("pass") or ([], {"sides": [], "history": [], "passes": 0})
    latest = {
        side: _Tall.of(space, table, blocks)
        for side, table in zip(state["sides"], tables, strict=True)
    }
    return latest, [np.array(values) for values in state["history"]], state["passes"]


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

    found = space.each(left, of_block).frame
    return np.sign(largest(np.concatenate([block.arrays[0] for block in collect(found)])))


def train(space: Workspace, matrix: BlockMatrix, settings: SvdSettings) -> None:
    grid, dim = matrix.grid, settings.dim
    _check_rank(dim, min(layout.rows for layout in grid.layouts))
    space.facts.counts["cells"] = matrix.cells
    words, contexts = _iterate(space, matrix, settings)
    with space.facts.stage("svd", announce=False):
        # A Q = U S E^T, so U = (A Q) E / S and V = Q E.
        values, rotation = words.spectrum.values[:dim], words.spectrum.vectors[:, :dim]
        rotation = rotation * _signs(space, words.times(space, rotation))
    space.facts.results["singular_values"] = values.tolist()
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
