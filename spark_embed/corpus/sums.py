"""Exact sums of counts by key, with bounded memory and no message from each task to each."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from spark_embed.engine.dealing import band_width, by_band
from spark_embed.engine.messages import Message
from spark_embed.engine.stream import Stream
from spark_embed.engine.workspace import Workspace

HELD_KEYS = 4_000_000  # A task holds at most about twice as many.
_KEY_SECONDS = 2.5e-7  # of a core, to add one count


class Counts(Message):
    """How often some keys occur in a part of the corpus."""

    group: int
    keys: Any  # words, or codes of pairs
    counts: np.ndarray
    is_context: bool = False  # for cells, whose contexts have a vocabulary of their own

    @property
    def table(self) -> pa.Table:
        return pa.table({"key": self.keys, "count": self.counts.astype(np.int64, copy=False)})


class _Counted(Protocol):
    @property
    def table(self) -> pa.Table: ...


def groups_for(space: Workspace, keys: int) -> int:
    """For at most this many keys in all messages. Even if all differ, a group's fit in a task."""
    return max(space.tasks(keys * _KEY_SECONDS), math.ceil(keys / HELD_KEYS))


def _sums(parts: Iterable[_Counted], most: float) -> Iterator[pa.Table]:
    """Partial sums: one is given away once it has over `most` keys."""

    def summed(tables: list[pa.Table]) -> pa.Table:
        if len(tables) == 1:
            return tables[0]
        grouped = pa.concat_tables(tables).group_by("key", use_threads=False)
        found = grouped.aggregate([("count", "sum")])
        return pa.table({"key": found["key"], "count": found["count_sum"]})

    tables, pending = [], 0
    for part in parts:
        tables.append(part.table)
        pending += len(tables[-1])
        if pending > max(HELD_KEYS, len(tables[0])):
            tables, pending = [summed(tables)], 0
            if len(tables[0]) > most:
                yield tables.pop()
    if tables:
        yield summed(tables)


def sum_by_key(parts: Iterable[_Counted]) -> pa.Table:
    """The `key` and its total `count`, without holding all the parts. No part repeats a key."""
    return next(_sums(parts, math.inf))


def _hashes(keys: pa.Array) -> np.ndarray:
    if pa.types.is_integer(keys.type):
        codes = keys.to_numpy().astype(np.uint64)
    else:
        codes = np.fromiter(map(zlib.crc32, keys.cast(pa.binary()).to_pylist()), np.uint64)
    return (codes * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)).astype(np.int64)


def dealt(parts: Iterable[Counts], groups: int, width: int = 1) -> Iterator[Counts]:
    """Combined, and split by a hash of the key. Each `width` groups' keys go to one of them."""
    for table in _sums(parts, HELD_KEYS // 2):
        keys, counts = table["key"].combine_chunks(), table["count"].to_numpy()
        for group, rows in by_band(_hashes(keys) % groups, groups, width):
            own = counts[rows]
            yield Counts(group, keys.take(rows), own.astype(np.min_scalar_type(own.max())))


def summed(
    source: Stream,
    count: Callable[[Any], Counts],
    groups: int,
    finish: Callable[[pa.Table], Message],
    kind: type[Message],
) -> Stream:
    """`finish` gets each group's keys with their totals. `count` makes counts of a message."""
    width = band_width(groups)
    counts = source.map(lambda got: dealt(map(count, got), groups, width), Counts)
    if width > 1:
        counts = counts.exchange("group", groups).map(lambda got: dealt(got, groups), Counts)
    return counts.reduce_by("group", groups, lambda _, got: [finish(sum_by_key(got))], kind)
