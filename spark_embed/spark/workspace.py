"""Where a run computes: Python functions over packets, with lineage cut through Parquet."""

import gc
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain, count, groupby
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import Broadcast, TaskContext
from pyspark.sql import DataFrame
from threadpoolctl import threadpool_limits

from spark_embed.errors import InputError
from spark_embed.progress import Stopwatch
from spark_embed.spark import packets
from spark_embed.spark.files import Path
from spark_embed.spark.packets import Packet
from spark_embed.spark.routing import route
from spark_embed.spark.session import configured, is_local

T = TypeVar("T")
Batches = Iterator[pa.RecordBatch]

# Packets are large, unique and incompressible; by default Parquet would buffer a hundred.
_SCRATCH_OPTIONS = {
    "compression": "none",
    "parquet.enable.dictionary": "false",
    "parquet.column.statistics.enabled#data": "false",
    "parquet.page.size.row.check.min": "1",
    "parquet.page.size.row.check.max": "16",
    "parquet.page.write-checksum.enabled": "false",
    "parquet.block.size": str(32 << 20),
}


@dataclass
class Settled:
    """Packets that are computed and stored."""

    frame: DataFrame
    folders: list[Path]

    def joined(self, other: "Settled") -> "Settled":
        return Settled(self.frame.union(other.frame), self.folders + other.folders)

    def only(self, kind: int) -> DataFrame:
        return self.frame.where(f"kind = {kind}")

    def collect(self, kind: int) -> list[Packet]:
        return Workspace.collect(self.only(kind))

    def total(self, kind: int) -> int:
        """The sum of the `tally` packets of one kind."""
        return sum(int(packet.arrays[0][0]) for packet in self.collect(kind))

    def delete(self) -> None:
        for folder in self.folders:
            folder.delete()


def task_number() -> int:
    context = TaskContext.get()
    assert context
    return context.partitionId()


@cache
def _freeze_imports(modules: int) -> None:
    """Spark collects garbage after every task. Walking Numba's objects would take 50 ms."""
    gc.collect()
    gc.freeze()


@contextmanager
def _relayed_errors() -> Iterator[None]:
    """Spark hands back a task's exception as text inside a stack trace."""
    try:
        yield
    except Exception as error:
        if found := re.search(r"spark_embed\.errors\.InputError: (.+)", str(error)):
            raise InputError(found[1]) from None
        raise


class Workspace:
    def __init__(self, folder: Path):
        self.spark, self.folder, self.scratch = folder.spark, folder, folder / "scratch"
        context = self.spark.sparkContext
        task_cpus = int(context.getConf().get("spark.task.cpus", "1") or 1)
        tasks = self.spark.conf.get("spark.embed.tasks", None)
        self.cores = max(int(tasks or context.defaultParallelism // task_cpus), 1)
        self.stopwatch = Stopwatch()
        # What the steps have to say for the manifest.
        self.tables: dict[str, str] = {}
        self.counts: dict[str, int] = {}
        self.chosen: dict[str, Any] = {}  # values of the settings that were left automatic
        self.inputs: list[dict[str, Any]] = []
        self.results: dict[str, Any] = {}
        shared = self.spark.conf.get("spark.embed.sharedDisk", str(is_local(context.master)))
        self.shared_disk = str(shared).lower() == "true" and folder.local is not None
        self._steps = (self.scratch / str(number) for number in count())
        self._step = next(self._steps)
        self._broadcasts: list[Broadcast[Any]] = []

    @contextmanager
    def active(self) -> Iterator["Workspace"]:
        settings = {
            "spark.sql.adaptive.enabled": "false",  # Tasks are placed by hand.
            "spark.sql.execution.arrow.maxRecordsPerBatch": 16,  # Spark 3.5 caps no bytes.
            "spark.sql.parquet.enableVectorizedReader": "false",
            "spark.sql.files.ignoreCorruptFiles": "false",
            "spark.sql.files.ignoreMissingFiles": "false",
        }
        try:
            with configured(self.spark, settings), _relayed_errors():
                yield self
        finally:
            for broadcast in self._broadcasts:
                broadcast.destroy()
            self.scratch.delete()

    def small_rows(self) -> Any:
        """A context for steps that read ordinary rows, which are worth batching by thousands."""
        return configured(
            self.spark,
            {
                "spark.sql.execution.arrow.maxRecordsPerBatch": 10_000,
                "spark.sql.parquet.enableVectorizedReader": "true",
            },
        )

    def broadcast(self, value: T) -> Broadcast[T]:
        self._broadcasts.append(self.spark.sparkContext.broadcast(value))
        return self._broadcasts[-1]

    def pack(self, frame: DataFrame, function: Callable[[Batches], Iterable[Packet]]) -> DataFrame:
        """Rows to packets. They last until the next table that is settled is deleted."""
        folder = (self._step / "arrays").local if self.shared_disk else None

        def task(batches: Batches) -> Batches:
            with threadpool_limits(1):  # A thread count would change the order of float sums.
                yield from packets.to_batches(function(batches), folder)
            _freeze_imports(len(sys.modules))

        return frame.mapInArrow(task, packets.SCHEMA)

    def apply(
        self, frame: DataFrame, function: Callable[[Iterator[Packet]], Iterable[Packet]]
    ) -> DataFrame:
        """Packets to packets, one call for each task."""
        return self.pack(frame, lambda batches: function(packets.from_batches(batches)))

    def each(self, frame: DataFrame, function: Callable[[Packet], Iterable[Packet]]) -> DataFrame:
        """Packets to packets, one call for each packet."""
        return self.apply(frame, lambda packets: chain.from_iterable(map(function, packets)))

    def each_group(
        self,
        frame: DataFrame,
        function: Callable[[int, Iterator[Packet]], Iterable[Packet]],
        tasks: int | None = None,
    ) -> DataFrame:
        """Bring each group's packets together, and make one call for each group."""

        def task(packets: Iterator[Packet]) -> Iterator[Packet]:
            for group, members in groupby(packets, lambda packet: packet.group):
                yield from function(group, members)

        return self.apply(route(frame, tasks or self.cores), task)

    def generate(self, groups: int, function: Callable[[int], Iterable[Packet]]) -> DataFrame:
        """Packets from nothing but their group's number."""

        def task(batches: Batches) -> Iterator[Packet]:
            for batch in batches:
                for group in batch[0].to_pylist():
                    yield from function(group)

        return self.pack(self.spark.range(0, groups, 1, min(groups, self.cores)), task)

    def one_task(self) -> DataFrame:
        """A single task, for work that needs only broadcasts."""
        return self.spark.range(0, 1, 1, 1)

    @staticmethod
    def collect(frame: DataFrame) -> list[Packet]:
        found = [packets.unpack(*row) for row in frame.collect()]
        return sorted(found, key=lambda packet: packet[:3])

    def settle(self, frame: DataFrame) -> Settled:
        folder, self._step = self._step, next(self._steps)
        table = folder / "packets"
        frame.write.options(**_SCRATCH_OPTIONS).parquet(table.uri)
        return Settled(self.spark.read.schema(packets.SCHEMA).parquet(table.pattern), [folder])
