"""Packets: a few arrays in one binary cell, which is how all bulk data crosses Spark.

The JVM routes and sorts packets by their three numbers and never looks inside.
"""

import os
import uuid
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame

SCHEMA = "kind int, group long, part long, data binary, file string"
_ARROW_TYPES = pa.int32(), pa.int64(), pa.int64(), pa.binary(), pa.string()
_INLINE_BYTES = 1 << 16
_BATCH_BYTES = 1 << 20

Batches = Iterator[pa.RecordBatch]


class Packet(NamedTuple):
    kind: int
    group: int
    part: int
    arrays: Sequence[Any]  # NumPy vectors and matrices, or Arrow strings and lists; read-only


def size(packet: Packet) -> int:
    return sum(array.nbytes for array in packet.arrays)


def tally(kind: int, number: int) -> Packet:
    return Packet(kind, 0, 0, [np.array([number])])


def _to_arrow(array: Any) -> pa.Array:
    if isinstance(array, pa.Array):
        return array
    flat = pa.array(array.reshape(-1))
    return flat if array.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, array.shape[1])


def _from_arrow(array: pa.Array) -> Any:
    if pa.types.is_fixed_size_list(array.type):
        return array.values.to_numpy().reshape(len(array), array.type.list_size)
    return array.to_numpy() if pa.types.is_primitive(array.type) else array


def _write(arrays: Sequence[Any], sink: pa.NativeFile) -> None:
    cells = [pa.LargeListArray.from_arrays(np.array([0, len(a)]), _to_arrow(a)) for a in arrays]
    batch = pa.record_batch(cells, names=[""] * len(cells))
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)


def unpack(kind: int, group: int, part: int, data: Any, file: str | None) -> Packet:
    source = pa.memory_map(file) if file else pa.py_buffer(data)
    columns = pa.ipc.open_stream(source).read_next_batch().columns
    return Packet(kind, group, part, [_from_arrow(column.values) for column in columns])


def _in_order(rows: Iterable[Sequence[Any]]) -> list[Packet]:
    return sorted((unpack(*row) for row in rows), key=lambda packet: packet[:3])


def collect(frame: DataFrame) -> list[Packet]:
    return _in_order(frame.collect())


def read(files: Iterable[str], kinds: Container[int]) -> list[Packet]:
    """As `collect`, from local Parquet files."""
    tables = (pq.ParquetFile(file).read(use_threads=False).to_pydict() for file in files)
    rows = (row for table in tables for row in zip(*table.values(), strict=True))
    return _in_order(row for row in rows if row[0] in kinds)


def from_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[Packet]:
    for batch in batches:
        for kind, group, part, data, file in zip(*batch.columns, strict=True):
            yield unpack(kind.as_py(), group.as_py(), part.as_py(), data.as_py(), file.as_py())


def to_batches(packets: Iterable[Packet], shared_folder: str | None) -> Iterator[pa.RecordBatch]:
    """Where all tasks share a disk, large arrays stay there and only their file's name travels."""
    rows, held = [], 0
    for packet in packets:
        (kind, group, part, arrays), data, file = packet, None, None
        if shared_folder and size(packet) > _INLINE_BYTES:
            os.makedirs(shared_folder, exist_ok=True)
            file = os.path.join(shared_folder, uuid.uuid4().hex)  # A retry writes its own.
            with pa.OSFile(file, "wb") as sink:
                _write(arrays, sink)
        else:
            _write(arrays, memory := pa.BufferOutputStream())
            data = memory.getvalue().to_pybytes()
        rows.append((kind, group, part, data, file))
        held += len(data or b"") + 256
        if held > _BATCH_BYTES:
            yield _batch(rows)
            rows, held = [], 0
    if rows:
        yield _batch(rows)


def _batch(rows: Sequence[tuple[Any, ...]]) -> pa.RecordBatch:
    columns = map(pa.array, zip(*rows, strict=True), _ARROW_TYPES)
    return pa.record_batch(list(columns), names=["kind", "group", "part", "data", "file"])
