"""Places as a Spark Connect server sees them. The client need share no disk with it.

Connect offers no file system, so each operation is a task, in which Python does it.
"""

import atexit
import json
import os
import posixpath
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from spark_embed.engine import settings
from spark_embed.engine.classic.hadoop import is_relative
from spark_embed.engine.connect import globs
from spark_embed.engine.messages import Batches
from spark_embed.engine.worker import as_task, relayed_errors
from spark_embed.errors import ResourceError
from spark_embed.storage import arrow_path
from spark_embed.storage.paths import Entry, StoragePath

_ROW_BYTES = 8 << 20


def _opened(uri: str) -> StoragePath:
    """Databricks mounts its volumes on every machine."""
    return arrow_path.locate(re.sub("^dbfs:(?=/Volumes/)", "", uri))


def _listed(place: StoragePath, prefix: str, deep: bool) -> Iterator[tuple[str, bool, int, int]]:
    for entry in place.entries():
        name = prefix if entry.path.uri == place.uri else f"{prefix}/{entry.path.name}"
        if deep and entry.is_folder:
            yield from _listed(entry.path, name, deep)
        else:
            yield name, entry.is_folder, entry.size, entry.modified


class ServerPath(StoragePath):
    def __init__(self, spark: SparkSession, uri: str):
        self._spark, self.uri = spark, uri if uri.endswith(":/") else uri.removesuffix("/")

    def __str__(self) -> str:
        return self.uri.removeprefix("file:")

    def _bytes(self, operation: Callable[[StoragePath], bytes], tasks: int = 1) -> bytes:
        uri = self.uri

        def task(batches: Batches) -> Batches:
            try:
                data, problem = operation(_opened(uri)), None
            except OSError as error:
                data, problem = b"", json.dumps([error.errno, error.strerror, error.filename])
            for start in range(0, max(len(data), 1), _ROW_BYTES):
                part, told = data[start : start + _ROW_BYTES], pa.array([problem], pa.string())
                yield pa.RecordBatch.from_pydict({"part": [part], "problem": told})

        with relayed_errors():
            each = self._spark.range(0, tasks, 1, tasks)
            rows = each.mapInArrow(as_task(task), "part binary, problem string").collect()
        if rows[0].problem:
            raise OSError(*json.loads(rows[0].problem))
        return b"".join(row.part for row in rows)

    def _do(self, operation: Callable[[StoragePath], Any]) -> Any:
        return json.loads(self._bytes(lambda place: json.dumps(operation(place)).encode()))

    def check_visible(self, tasks: int) -> None:
        """Executors that wrote to disks of their own would leave a result with parts missing."""
        if b"0" in self._bytes(lambda place: b"%d" % place.is_folder(), tasks):
            raise ResourceError(
                f"Not all executors see {self}. Give an output on a disk that they all mount or, "
                "under spark-submit, on HDFS or an object store. A result without an output goes "
                "to Spark's checkpoint directory or, over Spark Connect, to SPARK_EMBED_TMPDIR."
            )

    def at(self, uri: str) -> "ServerPath":
        return ServerPath(self._spark, "file:" * uri.startswith("/") + uri)

    def exists(self) -> bool:
        return bool(self._do(lambda place: place.exists()))

    def is_folder(self) -> bool:
        return bool(self._do(lambda place: place.is_folder()))

    def is_file(self) -> bool:
        return bool(self._do(lambda place: place.is_file()))

    def entries(self, deep: bool = False) -> list[Entry]:
        uri = self.uri
        found = self._do(lambda place: list(_listed(place, uri, deep)))
        return [Entry(self.at(name), *about) for name, *about in found]

    def files_below(self) -> list[Entry]:
        return self.entries(deep=True)

    def matches(self) -> list[Entry]:
        uri = self.uri

        def expand(_: StoragePath) -> list[tuple[str, bool, int, int]]:
            found = globs.matches(uri, _opened).items()
            return [(name, entry.is_folder, entry.size, entry.modified) for name, entry in found]

        return [Entry(self.at(name), *about) for name, *about in self._do(expand)]

    def read(self) -> bytes:
        return self._bytes(lambda place: place.read())

    @contextmanager
    def ranges(self) -> Iterator[Callable[[int, int], bytes]]:
        yield lambda offset, size: self._bytes(lambda place: place.open().read_at(size, offset))

    def write(self, data: bytes) -> None:
        self._do(lambda place: place.write(data))

    def make_folder(self) -> None:
        self._do(lambda place: place.make_folder())

    def move_to(self, target: StoragePath) -> bool:
        uri = target.uri
        return bool(self._do(lambda place: place.move_to(_opened(uri))))

    def delete(self) -> None:
        self._do(lambda place: place.delete())

    def delete_if_empty(self) -> None:
        self._do(lambda place: place.delete_if_empty())

    def size(self) -> int:
        return int(self._do(lambda place: place.size()))

    def take_access(self, other: StoragePath) -> None:
        uri = other.uri
        self._do(lambda place: place.take_access(_opened(uri)) if _opened(uri).exists() else None)


@cache
def _working_folder(spark: SparkSession) -> str:
    """On the default file system. Spark tells it only in the error for a missing file."""
    try:
        spark.read.format("binaryFile").load(name := uuid.uuid4().hex).collect()
    except AnalysisException as error:
        if found := re.search(rf"(\w+:/\S*)/{name}", str(error)):
            return found[1]
    raise ResourceError("The server's default file system is unknown. Give paths a scheme.")


def locate(spark: SparkSession, location: str) -> ServerPath:
    if is_relative(location):
        location = f"{_working_folder(spark)}/{location}"
    root, path = re.fullmatch(r"(\w+:(?://[^/]*)?)?(.*)", location, re.DOTALL).groups()  # type: ignore[union-attr]
    root = root or re.sub(r"(\w+:(?://[^/]*)?).*", r"\1", _working_folder(spark))
    return ServerPath(spark, root.removesuffix("//") + posixpath.normpath(path or "/"))


def copy(place: StoragePath, to: StoragePath) -> None:
    def copied(source: StoragePath, target: StoragePath) -> None:
        if not source.is_folder():
            return target.write(source.read())
        for entry in source.entries():
            copied(entry.path, target / entry.path.name)

    if isinstance(place, ServerPath) and isinstance(to, ServerPath):
        uri = to.uri
        place._do(lambda source: copied(source, _opened(uri)))
    else:  # to or from the client's own disk
        copied(place, to)


def temporary_folder(spark: SparkSession) -> StoragePath:
    """It lasts until the client exits."""
    root = os.environ.get("SPARK_EMBED_TMPDIR") or settings.get(spark, "spark.sql.warehouse.dir")
    if not root:
        raise ResourceError(
            "The server names no folder for temporary results. Give an output, or set the "
            "environment variable SPARK_EMBED_TMPDIR to a folder that all its machines mount."
        )
    folder = locate(spark, f"{root}/spark-embed-{uuid.uuid4().hex}")

    @atexit.register
    def delete() -> None:
        with suppress(Exception):  # The session may have ended.
            folder.delete()

    return folder / "output"
