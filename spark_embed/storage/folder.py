"""Reading the tables of an output folder into memory, each checked against the manifest."""

import os
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spark_embed.errors import InputError
from spark_embed.storage import integrity, manifest
from spark_embed.storage.arrow_path import locate
from spark_embed.storage.finding import find_result, result_folder
from spark_embed.storage.integrity import Census, Sizes
from spark_embed.storage.manifest import damaged
from spark_embed.storage.parts import check_values, explained, reader
from spark_embed.storage.paths import Location
from spark_embed.storage.tables import Tables as Tables
from spark_embed.storage.threads import mapped

_GATHERED_BYTES = 32 << 20
_BATCH_ROWS = 16_384
BY_FREQUENCY = [("count", "descending"), ("word", "ascending")]


class Folder(Tables):
    def __init__(self, location: Location):
        self._name = os.fspath(location)
        folder = result_folder(self._name, locate)
        if not (found := find_result(folder)):
            is_there = (folder / manifest.FILE).is_file()
            raise InputError(
                f"{self._name} holds no finished result ({manifest.FILE} is "
                f"{'damaged, or from another program' if is_there else 'missing'}). "
                "Name the --output folder of a run that ended well."
            )
        self.path, self.manifest = found

    @property
    def name(self) -> str:
        return self._name

    @contextmanager
    def _stream(self, file: str) -> Iterator[pa.NativeFile]:
        with explained(f"{self.name}/{file}"), (self.path / file).open() as stream:
            yield stream

    def _checksums(self, files: Sizes) -> dict[str, int]:
        def checksum(file: str) -> int:
            with self._stream(file) as stream:
                return integrity.checksum(stream)

        return dict(zip(files, mapped(checksum, files), strict=True))

    def _census(self, table: str) -> Census:
        rows, numbers = Counter[str](), 0
        columns = [field.split()[0] for field in self.manifest["tables"][table].split(",")]
        for file in self.parts(table):
            with self._stream(file) as stream:
                part = reader(stream)
                if part.schema_arrow.names != columns:
                    raise damaged(f"{self.name}/{file}", "it has another table's columns")
                if table == "parameters":
                    for found in part.read(["matrix"])["matrix"].value_counts().to_pylist():
                        rows[found["values"]] += found["counts"]
                else:
                    rows[table] += part.metadata.num_rows
                groups = map(part.metadata.row_group, range(part.num_row_groups))
                numbers += sum(group.column(len(columns) - 1).num_values for group in groups)
        return Census(rows, numbers)

    def verify(self, *tables: str) -> None:
        super().verify(*tables)
        if not tables and "files" not in self.manifest:  # Some damage shows only in decoding.
            for table in self.manifest["tables"]:
                deque(self.batches(table, rows=_BATCH_ROWS), 0)

    def _files(self, table: str) -> Sizes:
        """`_opened` and `_checked` check the rest."""
        if "files" not in self.manifest:
            self.verify(table)
        return self.parts(table)

    @contextmanager
    def _opened(self, file: str) -> Iterator[pa.NativeFile]:
        """The bytes that are checked are the ones that are parsed, so a file is fetched once."""
        with self._stream(file) as source:
            if "files" in self.manifest:
                data = source.read_buffer()
                integrity.check_checksums(
                    self.manifest["files"], {file: zlib.crc32(data)}, self.name
                )
                source = pa.BufferReader(data)
            yield source

    def _checked(self, file: str, rows: pa.RecordBatch | pa.Table) -> Any:
        if "files" not in self.manifest:
            check_values(rows, self.manifest["counts"], f"{self.name}/{file}")
        return rows

    def _whole(self, name: str, decode: Callable[[pa.NativeFile], pa.Table]) -> pa.Table:
        def read(file: str) -> pa.Table:
            with self._opened(file) as source:
                return self._checked(file, decode(source))

        return pa.concat_tables(mapped(read, self._files(name)))

    def _read(self, name: str, columns: Sequence[str] | None, keys: pa.Array | None) -> pa.Table:
        if keys is not None:
            found: list[pa.RecordBatch] = []
            for batch in self.batches(name, columns, _BATCH_ROWS):
                found.append(batch.filter(pc.is_in(batch[0], keys)))
                if sum(map(len, found)) == len(keys):
                    break
            return pa.Table.from_batches(found)
        return self._whole(name, lambda source: reader(source).read(columns))

    def filtered(self, name: str, column: str, value: Any) -> pa.Table:
        read = partial(pq.read_table, page_checksum_verification=True)
        return self._whole(name, partial(read, filters=[(column, "=", value)]))

    def batches(
        self, name: str, columns: Sequence[str] | None = None, rows: int = 1 << 20
    ) -> Iterator[pa.RecordBatch]:
        """In the order of the files, one batch in memory at a time."""
        for file in self._files(name):
            with self._opened(file) as source:
                for batch in reader(source).iter_batches(rows, columns=columns):
                    yield self._checked(file, batch)

    def _documents(self) -> Iterator[pa.ListArray]:
        return (batch["ids"] for batch in self.batches("tokens", rows=_BATCH_ROWS))

    def parameters(self, matrix: str) -> tuple[np.ndarray, np.ndarray]:
        """One matrix's ids and rows."""
        table = self.filtered("parameters", "matrix", matrix).sort_by("id")
        if len(pc.list_value_length(table["vector"]).unique()) != 1:
            raise damaged(f"{self.name}/parameters", f"`{matrix}` has no rows of one length")
        return table["id"].to_numpy(), as_matrix(table["vector"])


def as_matrix(column: pa.ChunkedArray | pa.ListArray) -> np.ndarray:
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    values = np.concatenate([chunk.flatten().to_numpy() for chunk in chunks])
    return values.reshape(len(column), -1)


def as_lists(rows: np.ndarray) -> pa.ListArray:
    offsets = np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1]
    return pa.ListArray.from_arrays(offsets, rows.reshape(-1))


def gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Small batches joined into ones that are worth a message or a file."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= _GATHERED_BYTES:
            yield from pa.Table.from_batches(held).combine_chunks().to_batches()
            held, size = [], 0
    if size:
        yield from pa.Table.from_batches(held).combine_chunks().to_batches()
