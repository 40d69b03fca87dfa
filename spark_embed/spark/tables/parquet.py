"""The output's tables, to and from packets.

Where all tasks share a disk, they use pyarrow, which moves whole columns. Elsewhere the tables go
through Spark's own reader and writer, row by row.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame

from spark_embed.spark.runtime import packets
from spark_embed.spark.runtime.packets import Batches, Packet
from spark_embed.spark.runtime.steps import Step, write_parts
from spark_embed.spark.runtime.workspace import Settled, Workspace
from spark_embed.spark.tables.store import Output
from spark_embed.vectors.folder import gathered, parquet_writer

_BATCH_BYTES = 8 << 20
_READ = -1  # the kind of a tally of rows


def batches(**columns: Any) -> Batches:
    table = pa.table(columns)
    return iter(table.to_batches(len(table) * _BATCH_BYTES // (table.nbytes + 1) + 1))


def save(
    space: Workspace,
    name: str,
    schema: str,
    frame: DataFrame,
    function: Callable[[Iterator[Packet]], Batches],
) -> None:
    """Write a table: a file for each task, in the tasks' order."""
    space.facts.tables[name], target = schema, space.folder / name
    step = Step(frame, lambda received: function(packets.from_batches(received)), schema)
    if not space.shared_disk:
        step.frame.write.option("parquet.enable.dictionary", "false").parquet(target.uri)
        return
    write_parts([step], target, space.scratch, parquet_writer)
    if not target.entries():  # Readers need one file for the schema.
        space.spark.createDataFrame([], schema).write.mode("append").parquet(target.uri)


def load(
    space: Workspace,
    output: Output,
    name: str,
    function: Callable[[pa.RecordBatch], Iterable[Packet]],
) -> Settled:
    """An earlier output's table, as the packets that `function` makes of its batches."""

    def convert(received: Batches) -> Iterator[Packet]:
        for batch in gathered(received):
            yield from function(batch)
            yield packets.tally(_READ, len(batch))

    output.require(name)
    folder = (output.path / name).local if space.shared_disk else None
    files = sorted(map(str, Path(folder).glob("part-*.parquet"))) if folder else []
    with space.ordinary_rows(planned_by_user=False):
        if files:
            step = space.generate(
                len(files),
                lambda i: convert(pq.ParquetFile(files[i]).iter_batches(16_384, use_threads=False)),
            )
        else:
            step = space.pack(output[name], convert)
        settled = space.settle(step)
    if name != "parameters":  # Its rows are checked through the vectors that they give.
        output.expect(name, settled.total(_READ))
    return settled
