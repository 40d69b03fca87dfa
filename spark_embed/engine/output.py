"""Finished folders, as Spark sees them."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spark_embed.engine import adapter, checksums
from spark_embed.engine.adapter import locate
from spark_embed.engine.messages import Batches, Message
from spark_embed.engine.settings import SMALL_ROWS, configured
from spark_embed.engine.stream import Stream
from spark_embed.errors import InputError
from spark_embed.storage.finding import find_result, result_folder
from spark_embed.storage.folder import Folder, Tables
from spark_embed.storage.integrity import Census, Sizes, part_sizes
from spark_embed.storage.manifest import FILE, Manifest, damaged
from spark_embed.storage.ownership import CLAIM
from spark_embed.storage.paths import Location, StoragePath

_LARGEST_ON_THE_DRIVER = 1 << 30  # bytes whose checksums the driver computes itself
_GROW_WITH_THE_TEXT = "tokens", "cooccurrence", "pmi", "documents", "recommendations"
# What Parquet's and Hadoop's readers say of bad bytes, unlike of a store that is out of reach.
_SIGNS_OF_DAMAGE = (
    "ChecksumException|not a Parquet file|read footer|ParquetDecodingException|org.*thrift|"
    "can not read class|FAILED_TO_UNCOMPRESS|PARSING_ERROR|[Cc]olumn cannot be converted"
)


class _Batch(Message):
    rows: pa.StructArray


@dataclass(frozen=True)
class Output(Tables):
    """A finished folder. `output["vectors"]` is one of its tables, as a DataFrame."""

    spark: SparkSession
    path: StoragePath
    manifest: Manifest
    uses_pyarrow: bool = field(default=True, repr=False)  # in the driver, if the folder is local

    @property
    def name(self) -> str:
        return str(self.path)

    def __fspath__(self) -> str:
        return self.name

    def __getitem__(self, table: str) -> DataFrame:
        """A table that grows with the text is not read for this: only its files' sizes count."""
        check = self.parts if table in _GROW_WITH_THE_TEXT else self.verify
        check(table)
        return self.unchecked(table)

    def unchecked(self, table: str) -> DataFrame:
        reader = self.spark.read.schema(self.manifest["tables"][table])
        return reader.options(**checksums.ALL_PARTS).parquet((self.path / table).pattern)

    def through_spark(self) -> "Output":
        """The same folder, with its files checked and read in the tasks even if they are local."""
        return replace(self, uses_pyarrow=False)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Spark names a file that it cannot decode deep in a stack trace."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            tables = "|".join(self.manifest["tables"])
            file = re.search(rf"/((?:{tables})/part-[\w.-]*parquet)", said := str(error))
            if file and re.search(_SIGNS_OF_DAMAGE, said):
                raise damaged(f"{self.name}/{file[1]}", "Spark cannot decode it") from None
            raise

    @cached_property
    def _folder(self) -> Folder | None:
        if not (self.uses_pyarrow and self.path.local):
            return None
        folder = Folder(self.path.local)
        folder.manifest = self.manifest  # A result that has since replaced this one must not pass.
        return folder

    def verify(self, *tables: str) -> None:
        with self.explained():
            if self._folder:
                self._folder.verify(*tables)
            else:
                super().verify(*tables)

    def _checksums(self, files: Sizes) -> dict[str, int]:
        if self._folder:
            return self._folder._checksums(files)
        return checksums.in_tasks(self.spark, self.path, {f.partition("/")[0] for f in files})

    def _census(self, table: str) -> Census:
        matrix = "matrix" if table == "parameters" else f"'{table}'"
        length = "size(vector)" if table == "vectors" else "0"
        shapes = self.unchecked(table).selectExpr(f"{matrix} matrix", f"{length} length")
        # Each task sums its own rows first, so one more is enough.
        with configured(self.spark, {"spark.sql.shuffle.partitions": 1}):
            found = shapes.groupBy("matrix").agg(F.count("*"), F.sum("length")).collect()
        return Census({name: rows for name, rows, _ in found}, sum(row[2] for row in found))

    def _documents(self) -> Iterator[pa.ListArray]:
        rows = self["tokens"].sort("document").toLocalIterator()
        while batch := [row.ids for row in islice(rows, 4096)]:
            yield pa.array(batch, pa.list_(pa.int32()))

    def _read(self, name: str, columns: Sequence[str] | None, keys: pa.Array | None) -> pa.Table:
        if self._folder:
            return self._folder._read(name, columns, keys)
        self.verify(name)
        frame = self.unchecked(name).select(*(columns or ["*"]))
        wanted = adapter.share(self.spark, keys)

        def pack(batches: Batches) -> Iterator[_Batch]:
            for batch in batches:
                if wanted.value is not None:
                    batch = batch.filter(pc.is_in(batch[0], wanted.value))
                yield _Batch(batch.to_struct_array())

        with configured(self.spark, SMALL_ROWS), self.explained():
            parts = Stream.of_rows(frame, pack, _Batch).collect(_Batch)
        wanted.destroy()
        tables = [pa.Table.from_struct_array(part.rows) for part in parts]
        return pa.concat_tables(tables) if tables else pa.table({c: [] for c in frame.columns})


def open_output(spark: SparkSession, place: StoragePath) -> Output | None:
    """The finished output at this place, if there is one."""
    if found := find_result(place):
        return Output(spark, *found)
    if _holds_tables(place):  # They would be taken for text.
        raise InputError(
            f"{place} holds a stage's tables, but {place / FILE} is missing or damaged. "
            "Copy the whole folder again, or compute it again."
        )
    return None


def _holds_tables(place: StoragePath) -> bool:
    def holds(table: str) -> bool:
        return any(file.endswith(".parquet") for file in part_sizes(place, table))

    if not place.renames_atomically and (place / CLAIM).is_file():  # A run is writing them.
        return True
    return holds("vocabulary") and any(map(holds, ("vectors", *_GROW_WITH_THE_TEXT)))


def load_documents(spark: SparkSession, location: Location) -> Output:
    if (found := open_output(spark, place := locate(spark, location))) is None:
        raise InputError(f"{place} holds no finished result. Name the --output of `embed`.")
    return found


def load_model(spark: SparkSession, location: Location, verify: bool = True) -> Output:
    """From a model's folder, a saved Word2VecModel, or a pointer to either."""
    place = result_folder(os.fspath(location), partial(locate, spark))
    if (model := open_output(spark, place)) is None:
        raise InputError(f"{place} holds no finished model. Name the --output of `train`.")
    model.require("vectors")
    if verify:  # Reading does it too, but that may come only after hours of training.
        is_large = sum(model.parts("vectors").values()) > _LARGEST_ON_THE_DRIVER
        checked = model.through_spark() if is_large else model
        checked.verify(*filter(model.has, ("vectors", "vocabulary", "phrases")))
    return model
