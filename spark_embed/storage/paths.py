"""A file or folder: local, read by pyarrow (`ArrowPath`), or reached by Spark (`HadoopPath`)."""

import errno
import os
import re
import shutil
import uuid
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from spark_embed.errors import InputError, ResourceError

Location = str | os.PathLike[str]


def pattern(uri: str) -> str:
    """For Spark's readers, which would take brackets and stars as a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", uri)


@dataclass(frozen=True)
class Entry:
    path: "StoragePath"
    is_folder: bool
    size: int
    modified: int  # milliseconds since 1970


class StoragePath(ABC):
    """An object store's path sets `renames_atomically` to False, and a stage then never calls its
    `move_to` or `take_access`. Its `write` needs no folder, and its `entries` and `read` show every
    write and delete that has returned. Its folders are prefixes, so `make_folder` and
    `delete_if_empty` may do nothing.
    """

    uri: str
    local: str | None = None  # the path for Python's own file functions
    renames_atomically = True

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def parent(self) -> "StoragePath":
        return self.at(self.uri.rpartition("/")[0] + "/")

    @property
    def pattern(self) -> str:
        return pattern(self.uri)

    def __str__(self) -> str:
        return self.local or self.uri

    def __truediv__(self, name: str) -> "StoragePath":
        return self.at(f"{self.uri.removesuffix('/')}/{name}")

    def suffixed(self, suffix: str) -> "StoragePath":
        return self.at(self.uri + suffix)

    def is_file(self) -> bool:
        return self.exists() and not self.is_folder()

    def open(self) -> pa.NativeFile:
        return pa.BufferReader(self.read())

    def read_if_there(self) -> bytes | None:
        return self.read() if self.is_file() else None

    def write_over(self, old: bytes | None, data: bytes) -> bool:
        """For `exclusive.replace`. A store that can refuses if the file no longer holds `old`."""
        self.write(data)
        return True

    def files_below(self) -> list[Entry]:
        """At any depth. An object store does it in one listing."""
        entries = self.entries()
        return [f for e in entries for f in (e.path.files_below() if e.is_folder else [e])]

    @abstractmethod
    def at(self, uri: str) -> "StoragePath":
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
    def move_to(self, target: "StoragePath") -> bool:
        """Rename, unless the target exists, or this place or the target's folder does not."""

    @abstractmethod
    def delete(self) -> None: ...

    @abstractmethod
    def delete_if_empty(self) -> None: ...

    @abstractmethod
    def size(self) -> int:
        """The bytes in a file, or under a folder; 0 if there is none."""

    @abstractmethod
    def take_access(self, other: "StoragePath") -> None:
        """Take its permissions and, as far as this user may, its owner and group."""


class LocalPath(StoragePath):
    local: str

    def __init__(self, path: Location):
        self.local = os.path.abspath(path)
        self.uri = "file:" + self.local

    def at(self, uri: str) -> StoragePath:
        return LocalPath(uri.removeprefix("file:"))

    def exists(self) -> bool:
        try:
            return Path(self.local).exists()
        except OSError as error:  # A disk that does not answer has not said no.
            raise ResourceError(f"Cannot read {self}: {error.strerror}. Mend that.") from None

    def is_folder(self) -> bool:
        return os.path.isdir(self.local)

    def entries(self) -> list[Entry]:
        try:
            paths = [c.path for c in os.scandir(self.local)] if self.is_folder() else [self.local]
            return [
                Entry(LocalPath(path), os.path.isdir(path), s.st_size, s.st_mtime_ns // 10**6)
                for path, s in zip(paths, map(os.stat, paths), strict=True)
            ]
        except OSError as error:
            raise InputError(
                f"Cannot read {error.filename}: {error.strerror}. Mend or remove it."
            ) from None

    def open(self) -> pa.NativeFile:
        return pa.OSFile(self.local)

    def read(self) -> bytes:
        return Path(self.local).read_bytes()

    def write(self, data: bytes) -> None:
        self.parent.make_folder()
        draft = self.parent / f".{uuid.uuid4().hex}"
        try:
            with open(str(draft), "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                draft.take_access(self)
            os.replace(str(draft), self.local)
        finally:
            draft.delete()

    def make_folder(self) -> None:
        os.makedirs(self.local, exist_ok=True)

    def move_to(self, target: StoragePath) -> bool:
        if target.exists():
            return False
        try:
            os.rename(self.local, str(target))
        except OSError as error:  # The system refuses to replace a folder that has contents.
            # EINVAL: another run has just renamed the target's folder to this very place.
            if error.errno in (errno.ENOENT, errno.ENOTEMPTY, errno.EEXIST, errno.EINVAL):
                return False
            raise
        return True

    def delete(self) -> None:
        if self.is_folder():
            shutil.rmtree(self.local, ignore_errors=True)  # Tasks of a failed job may still write.
        else:
            Path(self.local).unlink(missing_ok=True)

    def delete_if_empty(self) -> None:
        with suppress(OSError):
            os.rmdir(self.local)

    def size(self) -> int:
        path = Path(self.local)
        return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())

    def take_access(self, other: StoragePath) -> None:
        status = os.stat(str(other))
        for owner, group in (-1, status.st_gid), (status.st_uid, -1):
            with suppress(OSError):
                os.chown(self.local, owner, group)
        with suppress(PermissionError):  # Some mounts have no permissions to set.
            shutil.copystat(str(other), self.local)  # with the access lists, and the times
            os.utime(self.local)


def check_no_password(location: str) -> None:
    """A location goes into manifests, pointers, logs and reports."""
    if found := re.match(r"(\w[\w+.-]*)://[^/:@]*:(?!\d*(?:/|$))[^@]*@", location):
        raise InputError(
            f"A {found[1]}:// address holds a password. Take it out, and give the credentials in "
            "Spark's settings or, for a query, in the environment."
        )


def local_path(location: str) -> LocalPath | None:
    """None for a URI of another file system."""
    check_no_password(location)
    is_local = location.startswith("file:") or ":/" not in location
    return LocalPath(location.removeprefix("file:")) if is_local else None
