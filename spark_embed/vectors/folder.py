"""Reading the tables of an output folder into memory."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import fs

from spark_embed.errors import InputError
from spark_embed.settings import TextSettings
from spark_embed.storage import manifest
from spark_embed.storage.manifest import Manifest
from spark_embed.storage.places import Location
from spark_embed.storage.pointers import Pointer
from spark_embed.text.tokenizer import Tokenizer

_GATHERED_BYTES = 32 << 20
BY_FREQUENCY = [("count", "descending"), ("word", "ascending")]


class Tables(ABC):
    """A finished folder, read by pyarrow (`Folder`) or by Spark (`spark.tables.store.Output`)."""

    manifest: Manifest

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def _read(
        self, name: str, columns: Sequence[str] | None, words: pa.Array | None
    ) -> pa.Table: ...

    def has(self, table: str) -> bool:
        return table in self.manifest["tables"]

    def require(self, table: str) -> None:
        if not self.has(table):
            raise InputError(
                f"{self.name} is the output of `{self.manifest['stage']}` and has no {table}. "
                "Name the output of a stage that writes it."
            )

    def expect(self, table: str, found: int) -> None:
        manifest.expect(self.manifest, table, found, self.name)

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        table = self._read(name, columns, None)
        self.expect(name, len(table))
        return table

    def vectors_of(self, words: pa.Array) -> pa.Table:
        """These words' rows of `vectors`. The others are never in memory together."""
        return self._read("vectors", None, words)

    def vocabulary(self, name: str = "vocabulary") -> pa.Table:
        return self.table(name).sort_by("id")

    def phrases(self) -> pa.Table | None:
        table = self.table("phrases") if self.has("phrases") else None
        return table.sort_by([("pass", "ascending"), ("score", "descending")]) if table else None

    def tokenizer(self) -> Tokenizer:
        return Tokenizer(TextSettings.within(self.manifest["settings"]), self.phrases())


def file_system(location: str) -> tuple[fs.FileSystem, str]:
    try:
        uri = location.replace("s3a://", "s3://", 1)
        if location.startswith("file:") or ":/" not in location:
            return fs.LocalFileSystem(), os.path.abspath(location.removeprefix("file:"))
        return fs.FileSystem.from_uri(uri)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot open {location}: {error}. Copy it to a local folder.") from None


class Folder(Tables):
    def __init__(self, location: Location):
        self._name = os.fspath(location)
        self._system, path = file_system(self._name)
        if (data := self._contents(path)) is not None:
            target = Pointer.parse(data, path).models[0]
            self._system, path = file_system(target) if ":/" in target else (self._system, target)
        # A swap that was cut short leaves the newest finished result under its interim name.
        for self._path in (path.rstrip("/") + manifest.NEXT, path):
            data = self._contents(f"{self._path}/{manifest.FILE}")
            if found := data and manifest.loads(data, self._name):
                self.manifest = found
                return
        raise InputError(
            f"{self._name} holds no finished result ({manifest.FILE} is missing). "
            "Name the --output folder of a run that ended well."
        )

    @property
    def name(self) -> str:
        return self._name

    def _contents(self, file: str) -> bytes | None:
        if not self._system.get_file_info(file).is_file:
            return None
        with self._system.open_input_file(file) as stream:
            return bytes(stream.read(min(stream.size(), 256 << 20)))  # It may be any file.

    @contextmanager
    def _files(self, name: str) -> Iterator[list[str]]:
        self.require(name)
        try:
            found = self._system.get_file_info(fs.FileSelector(f"{self._path}/{name}"))
            yield sorted(file.path for file in found if file.base_name.startswith("part-"))
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self.name}/{name} is damaged ({error}). Copy it again.") from None

    def _read(self, name: str, columns: Sequence[str] | None, words: pa.Array | None) -> pa.Table:
        if words is not None:
            found: list[pa.RecordBatch] = []
            for batch in self.batches(name, columns, 16_384):
                found.append(batch.filter(pc.is_in(batch["word"], words)))
                if sum(map(len, found)) == len(words):
                    break
            return pa.Table.from_batches(found)
        with self._files(name) as files:
            opened = (pq.ParquetFile(file, filesystem=self._system) for file in files)
            return pa.concat_tables([file.read(columns) for file in opened])

    def filtered(self, name: str, column: str, value: Any) -> pa.Table:
        with self._files(name) as files:
            return pq.read_table(files, filesystem=self._system, filters=[(column, "=", value)])

    def batches(
        self, name: str, columns: Sequence[str] | None = None, rows: int = 1 << 20
    ) -> Iterator[pa.RecordBatch]:
        """In the order of the files, one batch in memory at a time."""
        with self._files(name) as files:
            for file in files:
                with pq.ParquetFile(file, filesystem=self._system, pre_buffer=False) as opened:
                    yield from opened.iter_batches(rows, columns=columns)

    def parameters(self, matrix: str) -> tuple[np.ndarray, np.ndarray]:
        """One matrix's ids and rows."""
        table = self.filtered("parameters", "matrix", matrix).sort_by("id")
        if matrix == "word":
            self.expect("vocabulary", len(table))
        return table["id"].to_numpy(), as_matrix(table["vector"])


def as_matrix(column: pa.ChunkedArray | pa.ListArray) -> np.ndarray:
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    values = np.concatenate([chunk.flatten().to_numpy() for chunk in chunks])
    return values.reshape(len(column), -1)


def as_lists(rows: np.ndarray) -> pa.ListArray:
    offsets = np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1]
    return pa.ListArray.from_arrays(offsets, rows.reshape(-1))


def parquet_writer(file: str, schema: pa.Schema) -> pq.ParquetWriter:
    """Floats neither compress nor are searched, so they get no codec and no statistics."""
    plain = [field.name for field in schema if not pa.types.is_list(field.type)]
    return pq.ParquetWriter(
        file,
        schema,
        use_dictionary=["matrix", "source"],
        write_statistics=plain,
        write_batch_size=65_536,
        compression="none" if "vector" in schema.names else "snappy",
    )


def gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Small batches joined into ones that are worth a packet or a file."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= _GATHERED_BYTES:
            yield from pa.Table.from_batches(held).combine_chunks().to_batches()
            held, size = [], 0
    if size:
        yield from pa.Table.from_batches(held).combine_chunks().to_batches()
