"""Paths on any file system that Spark can reach, through its Hadoop client."""

import re
from dataclasses import dataclass
from typing import Any

from pyspark.sql import SparkSession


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
            path = self._java
            self._system = path.getFileSystem(self._configuration)
            self.uri = self._system.makeQualified(path).toString()

    @property
    def _hadoop(self) -> Any:
        return self.spark._jvm  # type: ignore[attr-defined,unused-ignore]

    @property
    def _configuration(self) -> Any:
        return self.spark._jsparkSession.sessionState().newHadoopConf()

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
        return self._entries(self._system.listStatus(self._java))

    def matches(self) -> list[Entry]:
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
