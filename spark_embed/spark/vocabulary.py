"""Exact word counts, and the ids that follow from them."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from spark_embed.errors import InputError
from spark_embed.settings import MAX_VOCABULARY, TextSettings
from spark_embed.spark.packets import Packet
from spark_embed.spark.routing import route
from spark_embed.spark.workspace import Workspace

_PENDING_ROWS = 2_000_000


@dataclass(frozen=True)
class Vocabulary:
    """Word i is the i-th most frequent; ties go by the words' UTF-8 bytes."""

    words: pa.StringArray
    counts: np.ndarray  # int64

    def __len__(self) -> int:
        return len(self.counts)

    def ids(self, words: pa.Array) -> np.ndarray:
        """-1 for an unknown word."""
        return np.asarray(pc.index_in(words, self.words).fill_null(-1))


def count_packets(kind: int, words: pa.Array, counts: np.ndarray, groups: int) -> Iterator[Packet]:
    """Split one task's counts by a hash of the word."""
    hashes = np.fromiter(map(zlib.crc32, words.cast(pa.binary()).to_pylist()), np.int64) % groups
    order = np.argsort(hashes, kind="stable")
    for group, rows in enumerate(np.split(order, np.searchsorted(hashes[order], range(1, groups)))):
        yield Packet(kind, group, 0, (words.take(rows), counts[rows]))


def _table(packet: Packet) -> pa.Table:
    return pa.table(list(packet.arrays[:2]), names=["word", "count"])


def _summed(tables: list[pa.Table]) -> pa.Table:
    grouped = pa.concat_tables(tables).group_by("word", use_threads=False)
    return grouped.aggregate([("count", "sum")]).rename_columns({"count_sum": "count"})


def _top(table: pa.Table, limit: int) -> Vocabulary:
    table = table.sort_by([("count", "descending"), ("word", "ascending")])[:limit]
    return Vocabulary(table["word"].combine_chunks(), table["count"].to_numpy())


def build_vocabulary(space: Workspace, counts: DataFrame, settings: TextSettings) -> Vocabulary:
    """Sum what `count_packets` gave. Only the words that stay reach the driver."""
    limit = settings.max_vocab or MAX_VOCABULARY + 1

    def reduce(packets: Iterator[Packet]) -> Iterator[Packet]:
        for group, members in groupby(packets, lambda packet: packet.group):
            tables, pending = [], 0
            for packet in members:
                tables.append(_table(packet))
                pending += len(tables[-1])
                if pending > max(_PENDING_ROWS, len(tables[0])):
                    tables, pending = [_summed(tables)], 0
            table = _summed(tables)
            kept = _top(table.filter(pc.greater_equal(table["count"], settings.min_count)), limit)
            yield Packet(0, group, 0, (kept.words, kept.counts, np.array([len(table)])))

    parts = space.collect(space.apply(route(counts, space.cores), reduce))
    distinct = sum(int(part.arrays[2][0]) for part in parts)
    if not distinct:
        raise InputError("The input has no words. Check the path and --tokenizer.")
    vocabulary = _top(pa.concat_tables(map(_table, parts)), limit)
    if len(vocabulary) > MAX_VOCABULARY:
        raise InputError(
            f"The vocabulary has over {MAX_VOCABULARY:,} words. "
            "Raise --min-count or set --max-vocab."
        )
    if len(vocabulary) < 2:
        raise InputError(
            f"Of {distinct:,} distinct words, {len(vocabulary)} occur at least "
            f"{settings.min_count} times, and two are needed. Lower --min-count or add text."
        )
    kept = int(vocabulary.counts.sum())
    space.counts.update(distinct_words=distinct, vocabulary=len(vocabulary), known_tokens=kept)
    return vocabulary
