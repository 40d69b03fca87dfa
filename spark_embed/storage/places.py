"""A file or folder on some file system. `HadoopPlace` adds those that only Spark can reach."""

import os
import re
import shutil
import uuid
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from spark_embed.errors import InputError

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Entry:
    path: "Place"
    is_folder: bool
    size: int
    modified: int  # milliseconds since 1970


class Place(ABC):
    uri: str
    local: str | None = None  # the path for Python's own file functions
    renames_atomically = True

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def parent(self) -> "Place":
        return self.at(self.uri.rpartition("/")[0] + "/")

    @property
    def pattern(self) -> str:
        """The URI for Spark's readers, which would take brackets and stars as a glob."""
        return re.sub(r"([\\*?\[\]{}])", r"\\\1", self.uri)

    def __str__(self) -> str:
        return self.local or self.uri

    def __truediv__(self, name: str) -> "Place":
        return self.at(f"{self.uri.removesuffix('/')}/{name}")

    def suffixed(self, suffix: str) -> "Place":
        return self.at(self.uri + suffix)

    @abstractmethod
    def at(self, uri: str) -> "Place":
        """Another place on the same file system."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def entries(self) -> list[Entry]:
        """What is in a folder, or a file itself."""

    @abstractmethod
    def read(self) -> bytes: ...

    @abstractmethod
    def write(self, data: bytes) -> None:
        """Readers see the old contents or the new, never a part."""

    @abstractmethod
    def make_folder(self) -> None: ...

    @abstractmethod
    def move_to(self, target: "Place") -> bool:
        """Rename, unless the target exists."""

    @abstractmethod
    def delete(self) -> None: ...


class LocalPlace(Place):
    local: str

    def __init__(self, path: Location):
        self.local = os.path.abspath(path)
        self.uri = "file:" + self.local

    def at(self, uri: str) -> Place:
        return LocalPlace(uri.removeprefix("file:"))

    def exists(self) -> bool:
        return os.path.exists(self.local)

    def is_folder(self) -> bool:
        return os.path.isdir(self.local)

    def entries(self) -> list[Entry]:
        try:
            paths = [c.path for c in os.scandir(self.local)] if self.is_folder() else [self.local]
            return [
                Entry(LocalPlace(path), os.path.isdir(path), s.st_size, s.st_mtime_ns // 10**6)
                for path, s in zip(paths, map(os.stat, paths), strict=True)
            ]
        except OSError as error:
            raise InputError(
                f"Cannot read {error.filename}: {error.strerror}. Mend or remove it."
            ) from None

    def read(self) -> bytes:
        return Path(self.local).read_bytes()

    def write(self, data: bytes) -> None:
        self.parent.make_folder()
        draft = self.parent / f".{uuid.uuid4().hex}"
        try:
            Path(str(draft)).write_bytes(data)
            os.replace(str(draft), self.local)
        finally:
            draft.delete()

    def make_folder(self) -> None:
        os.makedirs(self.local, exist_ok=True)

    def move_to(self, target: Place) -> bool:
        with suppress(OSError):  # The system refuses to replace a folder that has contents.
            if not target.exists():
                os.rename(self.local, str(target))
                return True
        return False

    def delete(self) -> None:
        if self.is_folder():
            shutil.rmtree(self.local, ignore_errors=True)  # Tasks of a failed job may still write.
        else:
            Path(self.local).unlink(missing_ok=True)
