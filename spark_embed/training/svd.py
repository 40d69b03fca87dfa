"""Randomized truncated SVD of a block matrix, by shifted subspace iteration.

Each pass multiplies a tall basis by the matrix or by its transpose. The tall matrices stay in
blocks on the executors; the driver sees their Gram matrices and sends back a small rotation.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from spark_embed.config.settings import SvdSettings
from spark_embed.engine.blocks import RowBlock
from spark_embed.engine.messages import Message
from spark_embed.engine.stream import Stream
from spark_embed.engine.tables import ScratchTable
from spark_embed.engine.worker import task_number
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError
from spark_embed.kernels.hashing import salt, uniform_rows
from spark_embed.kernels.matrix.svd import Spectrum, basis_width, remaining_error
from spark_embed.kernels.sparse import add_product
from spark_embed.model.parameters import NamedRows
from spark_embed.model.write import save_model
from spark_embed.progress import log
from spark_embed.training import shards
from spark_embed.training.block_matrix import BlockMatrix
from spark_embed.training.grid import CONTEXT, WORD, Grid, Tile
from spark_embed.training.shards import Narrow, Wire

MAX_PASSES = 200
GRAMS_FOR_THE_DRIVER = 32  # More are added up in groups first.


class _Gram(Message):
    group: int
    shard: int
    gram: np.ndarray


@dataclass(frozen=True)
class TallSkinny:
    """`RowBlock`s for one side of the grid, and each owner's Gram matrix."""

    table: ScratchTable
    spectrum: Spectrum

    @staticmethod
    def of(product: ScratchTable, grid: Grid) -> "TallSkinny":
        def add(group: int, parts: Iterator[_Gram]) -> list[_Gram]:
            return [_Gram(group, group, np.asarray(sum(part.gram for part in parts)))]

        grams = product.only(_Gram)
        if grid.shards > GRAMS_FOR_THE_DRIVER:
            grams = grams.reduce_by("group", grid.groups[WORD], add, _Gram, order=("shard",))
        found = sorted(product.reported(_Gram) or grams.collect(_Gram), key=attrgetter("shard"))
        return TallSkinny(product, Spectrum.of(np.asarray(sum(part.gram for part in found))))

    def orthonormal(self, wire: Wire) -> Stream:
        small = self.spectrum.orthonormalizer.astype(np.float32 if wire.narrow else np.float64)

        def serve(block: RowBlock) -> list[Narrow]:
            rows = (block.rows @ small).astype(np.float32, copy=False)
            return [wire.pack(block.matrix, block.block, rows)]

        return self.table.only(RowBlock).each(serve, Narrow)


def _random_basis(space: Workspace, matrix: BlockMatrix, wire: Wire, seed: int) -> Stream:
    words, layout = matrix.words, matrix.grid.layout(WORD)

    def block(number: int) -> list[Narrow]:
        ids = layout.ids(number)
        # The leading singular vectors lie mostly on frequent words: starting there saves passes.
        emphasis = np.float32(words.value.counts[ids, None] ** 0.25)
        rows = uniform_rows(salt(seed, "svd"), ids, wire.width) * emphasis
        return [wire.pack(WORD, number, rows)]

    return space.generate(layout.count, block, Narrow)


def _pass(
    space: Workspace,
    matrix: BlockMatrix,
    latest: dict[int, TallSkinny],
    side: int,
    settings: SvdSettings,
) -> TallSkinny:
    """A Q for the words. For the contexts, (A^T A - shift) Q times the words' orthonormalizer."""
    grid, width, other = matrix.grid, basis_width(settings), latest.get(1 - side)
    is_narrow = other is not None and other.spectrum.suits_16_bits(settings.tolerance)
    wire = Wire(width, width * is_narrow, np.int16)

    def multiply(groups: list[np.ndarray], tiles: Iterator[tuple[Tile, np.ndarray]]) -> list[Any]:
        for tile, words in tiles:
            if side == WORD:
                add_product(words, tile.rows, tile.columns, tile.values, groups[CONTEXT])
            else:
                add_product(groups[CONTEXT], tile.columns, tile.rows, tile.values, words)
        return []

    def add_up(received: Iterator[Narrow | RowBlock]) -> Iterator[Message]:
        gram = np.zeros((width, width))
        for block, parts in groupby(received, attrgetter("block")):
            rows = np.zeros((grid.layout(side).size(block), width), np.float32)
            for part in parts:
                rows += part.rows() if isinstance(part, Narrow) else part.rows @ shifting
            exact = rows.astype(np.float64)
            gram += exact.T @ exact
            yield RowBlock(side, block, rows)
        yield _Gram(task_number() % grid.groups[WORD], task_number(), gram)

    basis = other.orthonormal(wire) if other else _random_basis(space, matrix, wire, settings.seed)
    parts, shifting = shards.visit(matrix, basis, wire, multiply, (side,)), np.eye(0)
    if other and side == CONTEXT:
        own, shift = latest[CONTEXT], other.spectrum.shift(settings.dim)
        shifting = -shift * own.spectrum.orthonormalizer @ other.spectrum.orthonormalizer
        shifting = shifting.astype(np.float32 if is_narrow else np.float64)
        parts += own.table.only(RowBlock)
    product = shards.to_owners(grid, parts).map(add_up, RowBlock, _Gram)
    reported = [_Gram] * (grid.shards <= GRAMS_FOR_THE_DRIVER)
    return TallSkinny.of(space.materialize(product, *reported), grid)


def _iterate(
    space: Workspace, matrix: BlockMatrix, settings: SvdSettings
) -> tuple[TallSkinny, TallSkinny]:
    """The last two products: the word side's is A times the orthonormalized context side's."""
    width = basis_width(settings)
    shards.check_memory(space, matrix.grid, width)
    space.results.settings["oversampling"] = width - settings.dim
    latest, history, passes = _resumed(space, matrix.grid)
    while passes % 2 or not (passes and _is_done(latest[WORD].spectrum, history, settings)):
        side = (passes := passes + 1) % 2  # The contexts' is first.
        with space.results.stage("svd", announce=passes == 1):
            product = _pass(space, matrix, latest, side, settings)
        if not product.spectrum.rank:
            _check_rank(settings.dim, 0)
        if side in latest:
            space.release(latest[side].table)
        latest[side] = product
        if side == WORD:
            history.append(product.spectrum.values[: settings.dim].tolist())
        tables = [tall.table for tall in latest.values()]
        space.checkpoint("pass", *tables, sides=[*latest], history=[*history], passes=passes)
        error = remaining_error(history)
        told = f", error about {error:.2%}" if side == WORD and np.isfinite(error) else ""
        log.info("pass %d%s", passes, told, extra={"fraction": None})
    space.results.details["passes"] = passes
    return latest[WORD], latest[CONTEXT]


def _is_done(words: Spectrum, history: list[list[float]], settings: SvdSettings) -> bool:
    error = remaining_error(history)
    # With a rank below the width, the basis spans everything and is exact.
    if error <= settings.tolerance or (len(history) > 1 and words.rank < len(words.values)):
        return True
    if 2 * len(history) >= MAX_PASSES:
        raise InputError(
            f"After {MAX_PASSES} passes the error is still about {error:.2g}. "
            "Raise --oversampling or --tolerance."
        )
    return False


def _resumed(space: Workspace, grid: Grid) -> tuple[dict[int, TallSkinny], list[list[float]], int]:
    if not (saved := space.restore("pass", RowBlock, _Gram)):
        return {}, [], 0
    tables, state = saved
    talls = (TallSkinny.of(table, grid) for table in tables)
    return dict(zip(state["sides"], talls, strict=True)), [*state["history"]], state["passes"]


def _check_rank(dim: int, rank: int) -> None:
    if dim > rank:
        raise InputError(
            f"--dim is {dim}, but the matrix has rank {rank} at most. Lower --dim or add text."
        )


def _signs(words: TallSkinny, rotation: np.ndarray) -> np.ndarray:
    """The signs that make each left singular vector's largest entry positive."""
    small = rotation.astype(np.float32)

    def largest(rows: np.ndarray) -> np.ndarray:
        return np.take_along_axis(rows, np.abs(rows).argmax(axis=0)[None], axis=0)

    def of_block(block: RowBlock) -> list[RowBlock]:
        return [replace(block, rows=largest(block.rows @ small))] if len(block.rows) else []

    found = words.table.only(RowBlock).each(of_block, RowBlock).collect(RowBlock)
    return np.sign(
        largest(np.concatenate([p.rows for p in sorted(found, key=attrgetter("block"))]))
    )


def train(space: Workspace, matrix: BlockMatrix, settings: SvdSettings, may_shrink: bool) -> None:
    """With `may_shrink`, a small matrix gets as many dimensions as it can fill."""
    grid = matrix.grid
    if may_shrink:
        settings = replace(settings, dim=min(settings.dim, max(min(grid.sizes) // 2, 1)))
    _check_rank(settings.dim, min(grid.sizes))
    space.results.counts["cells"] = matrix.cells
    words, contexts = _iterate(space, matrix, settings)
    if may_shrink:
        settings = replace(settings, dim=min(settings.dim, words.spectrum.rank))
    _check_rank(dim := settings.dim, words.spectrum.rank)
    space.results.settings["dim"] = dim
    with space.results.stage("svd", announce=False):
        # A Q = U S E^T, so U = (A Q) E / S and V = Q E.
        values, rotation = words.spectrum.values[:dim], words.spectrum.vectors[:, :dim]
        rotation = rotation * _signs(words, rotation)
    space.results.details["singular_values"] = values.tolist()
    factors = (
        rotation * values ** (settings.power - 1),
        contexts.spectrum.orthonormalizer @ rotation * values ** (1 - settings.power),
    )

    def finish(block: RowBlock) -> Iterator[NamedRows]:
        side, ids = block.matrix, grid.layout(block.matrix).ids(block.block)
        yield NamedRows(("word", "context")[side], ids, block.rows @ factors[side])
        if block.block == side == 0:
            yield NamedRows("singular_values", np.zeros(1, int), values[None])

    blocks = words.table.only(RowBlock) + contexts.table.only(RowBlock)
    save_model(space, matrix.words, blocks, finish, settings, matrix.contexts)
