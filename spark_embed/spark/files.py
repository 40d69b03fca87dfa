"""Paths on any file system that Spark can reach, through its Hadoop client."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import IllegalArgumentException
from pyspark.sql import SparkSession

from spark_embed.errors import InputError


@contextmanager
def _explained(location: str) -> Iterator[None]:
    try:
        yield
    except (IllegalArgumentException, Py4JJavaError) as error:
        said = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise InputError(
            f"Spark cannot open {location}: {said}. Check the path and "
            "the connector for its scheme; in place of a glob, name the folder."
        ) from None


@lru_cache(1)
def _hadoop_configuration(spark: SparkSession) -> Any:
    return spark._jsparkSession.sessionState().newHadoopConf()


@dataclass(frozen=True)
class Entry:
    path: "Path"
    is_folder: bool
    size: int
    modified: int  # milliseconds since 1970


class Path:
    def __init__(self, spark: SparkSession, uri: str, file_system: Any = None):
        """`uri` is qualified already if its file system is given."""
        self.spark, self.uri, self._system = spark, uri, file_system
        if file_system is None:
            self.uri = uri if ":/" in uri or uri.startswith("/") else f"./{uri}"  # 12:30.txt
            with _explained(uri):
                self._system = self._java.getFileSystem(self._configuration)
                self.uri = self._system.makeQualified(self._java).toString()

    @property
    def _hadoop(self) -> Any:
        return self.spark._jvm  # type: ignore[attr-defined,unused-ignore]

    @property
    def _configuration(self) -> Any:
        return _hadoop_configuration(self.spark)

    @property
    def _java(self) -> Any:
        return getattr(self._hadoop, "org.apache.hadoop.fs.Path")(self.uri)

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def local(self) -> str | None:
        """The path for Python's own file functions, if it is on this machine's disks."""
        return self.uri.removeprefix("file:") if self.uri.startswith("file:") else None

    @property
    def pattern(self) -> str:
        """The URI for Spark's readers, which would take brackets and stars as a glob."""
        return re.sub(r"([\\*?\[\]{}])", r"\\\1", self.uri)

    def __str__(self) -> str:
        return self.local or self.uri

    def __truediv__(self, name: str) -> "Path":
        return self.suffixed("/" + name)

    def suffixed(self, suffix: str) -> "Path":
        return Path(self.spark, self.uri + suffix, self._system)

    def exists(self) -> bool:
        return bool(self._system.exists(self._java))

    def is_folder(self) -> bool:
        return bool(self._system.isDirectory(self._java))

    def entries(self) -> list[Entry]:
        """What is in a folder, or a file itself."""
        if self.local and os.path.isdir(self.local):  # Each file would take five calls to Java.
            try:
                found = [(child, child.stat()) for child in os.scandir(self.local)]
            except OSError as error:
                raise InputError(
                    f"Cannot read {error.filename}: {error.strerror}. Mend or remove it."
                ) from None
            return [
                Entry(self / child.name, child.is_dir(), about.st_size, about.st_mtime_ns // 10**6)
                for child, about in found
            ]
        return self._entries(self._system.listStatus(self._java))

    def matches(self) -> list[Entry]:
        with _explained(str(self)):
            return self._entries(self._system.globStatus(self._java) or [])

    def _entries(self, statuses: Any) -> list[Entry]:
        return [
            Entry(
                Path(self.spark, status.getPath().toString(), self._system),
                status.isDirectory(),
                status.getLen(),
                status.getModificationTime(),
            )
            for status in statuses
        ]

    def read(self, limit: int = 2**31 - 9) -> bytes:
        stream = self._system.open(self._java)
        try:
            return bytes(stream.readNBytes(limit))
        finally:
            stream.close()

    def write(self, data: bytes) -> None:
        stream = self._system.create(self._java, False)
        try:
            stream.write(data)
        finally:
            stream.close()

    def make_folder(self) -> None:
        self._system.mkdirs(self._java)

    def copy_to(self, target: "Path") -> None:
        copy = getattr(self._hadoop, "org.apache.hadoop.fs.FileUtil").copy
        copy(self._system, self._java, target._system, target._java, False, self._configuration)

    def move_to(self, target: "Path") -> bool:
        """Rename, unless the target exists."""
        if target.exists() or not self._system.rename(self._java, target._java):
            return False
        nested = target / self.name  # where Hadoop puts us if the target appeared just now
        if nested.exists():
            self._system.rename(nested._java, self._java)
            return False
        return True

    def delete(self) -> None:
        self._system.delete(self._java, True)
