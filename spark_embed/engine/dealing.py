"""Rows to numbered buckets, with no message from each task to each."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from spark_embed.engine.blocks import by_group
from spark_embed.engine.messages import Message
from spark_embed.engine.stream import Stream
from spark_embed.engine.worker import task_number
from spark_embed.storage.folder import gathered

DIRECT_BUCKETS = 64  # More are reached in two steps.
_TASK_BUCKETS = 8


class _Dealt(Message):
    bucket: int
    rows: pa.StructArray


def band_width(buckets: int) -> int:
    """Many buckets form a square. A task sends to one bucket of each row, and that one, having
    gathered what it got, to the others of its row: 2 sqrt(buckets) messages, in place of `buckets`.
    """
    return math.isqrt(buckets) if buckets > DIRECT_BUCKETS else 1


def by_band(own: np.ndarray, buckets: int, width: int) -> Iterator[tuple[int, np.ndarray]]:
    """For rows that belong in these buckets: where this task sends them, with their positions."""
    for band, rows in by_group(own // width):
        lanes = min(width, buckets - band * width)
        yield band * width + (task_number() % lanes if lanes > 1 else 0), rows


def by_bucket(
    source: Stream,
    rows_of: Callable[[Any], pa.RecordBatch],
    buckets: int,
    cores: int,
    finish: Callable[[int, pa.RecordBatch], Iterable[Message]],
    *types: type[Message],
    thin: Callable[[pa.RecordBatch], pa.RecordBatch] = lambda rows: rows,
) -> Stream:
    """`finish` gets all the rows that have one value in the column `bucket`, in any order.

    `thin` may drop rows on their way.
    """

    def unpacked(part: _Dealt) -> pa.RecordBatch:
        return pa.RecordBatch.from_struct_array(part.rows)

    def split(unpack: Any, width: int, received: Iterator[Any]) -> Iterator[_Dealt]:
        for batch in map(thin, gathered(map(unpack, received))):
            for bucket, rows in by_band(batch["bucket"].to_numpy(), buckets, width):
                yield _Dealt(bucket, batch.take(rows).to_struct_array())

    def whole(bucket: int, parts: Iterator[_Dealt]) -> Iterable[Message]:
        rows = pa.concat_arrays([part.rows for part in parts])
        return finish(bucket, pa.RecordBatch.from_struct_array(rows))

    tasks, width = min(buckets, max(cores, buckets // _TASK_BUCKETS)), band_width(buckets)
    dealt = source.map(partial(split, rows_of, width), _Dealt)
    if width > 1:
        dealt = dealt.exchange("bucket", tasks).map(partial(split, unpacked, 1), _Dealt)
    return dealt.reduce_by("bucket", tasks, whole, *types)
