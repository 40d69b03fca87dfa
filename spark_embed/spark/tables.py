"""The Parquet tables of a model, in the order of the vocabulary."""

import math
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from spark_embed.errors import InputError, diverged
from spark_embed.progress import log
from spark_embed.settings import Word2VecSettings
from spark_embed.spark.blocks import ROWS, RowBlocks
from spark_embed.spark.packets import Packet
from spark_embed.spark.routing import route
from spark_embed.spark.workspace import Batches, Settled, Workspace

FILE_BYTES = 64 << 20
_BATCH_BYTES = 8 << 20
_TRAINED = ROWS + 1

# (matrix number, row ids, rows as trained) to rows as stored; a word row of zeros is untrained.
Finish = Callable[[int, np.ndarray, np.ndarray], np.ndarray]


def _lists(rows: np.ndarray) -> pa.ListArray:
    offsets = np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1]
    return pa.ListArray.from_arrays(offsets, rows.reshape(-1))


def _batches(**columns: Any) -> Batches:
    table = pa.table(columns)
    return iter(table.to_batches(len(table) * _BATCH_BYTES // (table.nbytes + 1) + 1))


def save_vocabulary(space: Workspace, vocabulary: Any, name: str = "vocabulary") -> None:
    """`vocabulary` is a broadcast."""

    def rows(_: object) -> Batches:
        words, counts = vocabulary.value.words, vocabulary.value.counts
        return _batches(id=np.arange(len(counts), dtype=np.int32), word=words, count=counts)

    space.save(name, "id int, word string, count long", space.spark.range(0, 1, 1, 1), rows)


def save_model(
    space: Workspace,
    vocabulary: Any,
    model: Settled,
    matrices: dict[str, RowBlocks],
    settings: Word2VecSettings,
    finish: Finish,
) -> None:
    """Write `parameters`, `vectors` and `vocabulary`. The first matrix is the words'."""
    names, layouts = list(matrices), list(matrices.values())
    size = 4 * layouts[0].rows * settings.dim
    files = max(math.ceil(size / FILE_BYTES), min(space.cores, math.ceil(size / 2**20)))
    spans = [math.ceil(layout.rows / files) for layout in layouts]

    def split(blocks: Iterator[Packet]) -> Iterator[Packet]:
        for _, block, side, arrays in blocks:
            ids = layouts[side].ids(block)
            rows = finish(side, ids, arrays[0]).astype(np.float32, copy=False)
            if not np.isfinite(rows).all():
                raise diverged("the vectors are not finite")
            bounds = np.searchsorted(ids, np.arange(files + 1) * spans[side])
            for file in np.flatnonzero(np.diff(bounds)):
                part = slice(bounds[file], bounds[file + 1])
                yield Packet(ROWS, int(file), side, [ids[part], rows[part]])

    def gather(parts: Iterator[Packet]) -> Iterator[Packet]:
        for (file, side), members in groupby(parts, lambda packet: (packet.group, packet.part)):
            ids, rows = map(np.concatenate, zip(*(part.arrays for part in members), strict=True))
            order = np.argsort(ids)
            yield Packet(ROWS, file, side, [ids[order].astype(np.int32), rows[order]])
            if side == 0:
                yield Packet(_TRAINED, file, 0, [rows.any(axis=1).sum(keepdims=True)])

    def parameters(packets: Iterator[Packet]) -> Batches:
        for _, _, side, (ids, rows) in packets:
            yield from _batches(
                matrix=pa.repeat(names[side], len(ids)), id=ids, vector=_lists(rows)
            )

    def vectors(packets: Iterator[Packet]) -> Batches:
        for _, members in groupby(packets, lambda packet: packet.group):
            ids, rows = next(members).arrays
            trained = rows.any(axis=1)
            ids, words, counts = ids[trained], vocabulary.value.words, vocabulary.value.counts
            yield from _batches(
                word=words.take(ids), count=counts[ids], vector=_lists(rows[trained])
            )

    ranges = space.settle(space.apply(route(space.apply(model.only(ROWS), split), files), gather))
    trained = sum(int(packet.arrays[0][0]) for packet in ranges.collect(_TRAINED))
    if not trained:
        raise InputError("No word was trained. Add text or epochs, or set --sample 0.")
    if trained < layouts[0].rows:
        log.warning("%d words met no other word, and get no vector.", layouts[0].rows - trained)
    ordered = route(ranges.only(ROWS), files)
    space.save_packets(
        "parameters", "matrix string, id int, vector array<float>", ordered, parameters
    )
    space.save_packets("vectors", "word string, count long, vector array<float>", ordered, vectors)
    save_vocabulary(space, vocabulary)
    space.counts["vectors"] = trained
