"""Finished folders, as Spark sees them."""

import atexit
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession

from spark_embed.errors import InputError
from spark_embed.spark.runtime import packets, session
from spark_embed.spark.runtime.files import HadoopPlace, locate
from spark_embed.spark.runtime.packets import Packet
from spark_embed.storage import swap
from spark_embed.storage.manifest import Manifest
from spark_embed.storage.places import LocalPlace, Location, Place
from spark_embed.storage.publishing import read_pointer
from spark_embed.vectors.folder import Folder, Tables


@dataclass(frozen=True)
class Output(Tables):
    """A finished folder. `output["vectors"]` is one of its tables, as a DataFrame."""

    spark: SparkSession
    path: Place
    manifest: Manifest

    @property
    def name(self) -> str:
        return str(self.path)

    def __fspath__(self) -> str:
        return self.name

    def __getitem__(self, table: str) -> DataFrame:
        self.require(table)
        reader = self.spark.read.schema(self.manifest["tables"][table])
        return reader.parquet((self.path / table).pattern)

    def _read(self, name: str, columns: Sequence[str] | None, words: pa.Array | None) -> pa.Table:
        if self.path.local:
            return Folder(self.path.local)._read(name, columns, words)
        frame = self[name].select(*(columns or ["*"]))
        wanted = self.spark.sparkContext.broadcast(words)

        def pack(batches: packets.Batches) -> packets.Batches:
            for batch in batches:
                if wanted.value is not None:
                    batch = batch.filter(pc.is_in(batch["word"], wanted.value))
                yield from packets.to_batches([Packet(0, 0, 0, batch.columns)], None)

        with session.configured(self.spark, session.SMALL_ROWS):
            parts = packets.collect(frame.mapInArrow(pack, packets.SCHEMA))
        wanted.destroy()
        tables = [pa.table(list(part.arrays), frame.columns) for part in parts]
        return pa.concat_tables(tables) if tables else pa.table({c: [] for c in frame.columns})


def open_output(spark: SparkSession, place: Place) -> Output | None:
    """The finished output at this place, if there is one."""
    found = swap.newest(place)
    return Output(spark, *found) if found else None


def open_model(spark: SparkSession, location: Location) -> Output:
    """From a model's folder, or from a pointer to one."""
    place = locate(spark, location)
    if place.exists() and not place.is_folder():
        place = locate(spark, read_pointer(place).models[0])
    if (model := open_output(spark, place)) is None:
        raise InputError(f"{place} holds no finished model. Name the --output of `train`.")
    model.require("vectors")
    return model


def temporary_folder(spark: SparkSession) -> Place:
    """A new name that the executors can reach too. What is put there lasts until the exit."""
    context = spark.sparkContext
    if session.is_local(context.master) and not context.getCheckpointDir():
        local = LocalPlace(tempfile.mkdtemp(prefix="spark-embed-"))
        atexit.register(local.delete)
        return local / "output"
    root = context.getCheckpointDir() or spark.conf.get("spark.sql.warehouse.dir")
    folder = HadoopPlace(spark, f"{root}/spark-embed-{uuid.uuid4().hex}")
    folder.make_folder()
    folder.delete_on_exit()
    return folder / "output"
