"""The output's tables, to and from packets.

Where all tasks share a disk, they use pyarrow, which moves whole columns. Elsewhere the tables go
through Spark's own reader and writer, row by row.
"""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame

from spark_embed.spark import packets
from spark_embed.spark.packets import Packet
from spark_embed.spark.store import Output
from spark_embed.spark.workspace import Batches, Workspace, task_number

_BATCH_BYTES = 8 << 20
_READ_BYTES = 32 << 20


def batches(**columns: Any) -> Batches:
    table = pa.table(columns)
    return iter(table.to_batches(len(table) * _BATCH_BYTES // (table.nbytes + 1) + 1))


def lists(rows: np.ndarray) -> pa.ListArray:
    offsets = np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1]
    return pa.ListArray.from_arrays(offsets, rows.reshape(-1))


def save(
    space: Workspace,
    name: str,
    schema: str,
    frame: DataFrame,
    function: Callable[[Iterator[Packet]], Batches],
) -> None:
    """Write a table: a file for each task, in the tasks' order."""
    space.tables[name], target = schema, space.folder / name

    def rows(received: Batches) -> Batches:
        return function(packets.from_batches(received))

    if not space.shared_disk:
        writer = frame.mapInArrow(rows, schema).write
        writer.option("parquet.enable.dictionary", "false").parquet(target.uri)
        return
    folder, drafts = str(target), str(space.scratch)

    def write(received: Batches) -> Batches:
        draft, rest = os.path.join(drafts, uuid.uuid4().hex), rows(received)
        if (first := next(rest, None)) is not None:
            with pq.ParquetWriter(draft, first.schema, use_dictionary=["matrix"]) as writer:
                for batch in chain([first], rest):
                    writer.write_batch(batch)
            os.replace(draft, os.path.join(folder, f"part-{task_number():05}.parquet"))
        return iter(())

    target.make_folder()
    frame.mapInArrow(write, schema).collect()
    if not target.entries():  # Readers need one file for the schema.
        space.spark.createDataFrame([], schema).write.mode("append").parquet(target.uri)


def gathered(received: Batches) -> Iterator[pa.RecordBatch]:
    """Small batches joined into ones that are worth a packet."""
    held, size = [], 0
    for batch in received:
        held.append(batch)
        size += batch.nbytes
        if size >= _READ_BYTES:
            yield from pa.Table.from_batches(held).combine_chunks().to_batches()
            held, size = [], 0
    if size:
        yield from pa.Table.from_batches(held).combine_chunks().to_batches()


def load(
    space: Workspace,
    output: Output,
    name: str,
    function: Callable[[pa.RecordBatch], Iterable[Packet]],
) -> DataFrame:
    """An earlier output's table as packets. Evaluate the result within `space.small_rows()`."""

    def convert(received: Batches) -> Iterator[Packet]:
        return chain.from_iterable(map(function, gathered(received)))

    folder = (output.path / name).local
    if not (space.shared_disk and folder):
        return space.pack(output[name], convert)
    files = sorted(map(str, Path(folder).glob("part-*.parquet")))
    return space.generate(
        max(len(files), 1),
        lambda i: (
            convert(pq.ParquetFile(files[i]).iter_batches(use_threads=False)) if files else ()
        ),
    )
