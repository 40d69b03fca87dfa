"""Output folders. A run works in a folder of its own, and takes the output's name at the end."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from py4j.protocol import Py4JJavaError
from pyspark.sql import DataFrame

from spark_embed import manifest
from spark_embed.errors import InputError
from spark_embed.manifest import Manifest
from spark_embed.spark.files import Path

_BYSTANDERS = f".{manifest.FILE}.crc", ".DS_Store"  # left by Hadoop and by macOS


@dataclass(frozen=True)
class Output:
    """A finished folder. `output["vectors"]` is one of its tables."""

    path: Path
    manifest: Manifest

    def expect(self, table: str, found: int) -> None:
        manifest.expect(self.manifest, table, found, str(self.path))

    def __fspath__(self) -> str:
        return str(self.path)

    def __getitem__(self, table: str) -> DataFrame:
        tables = self.manifest["tables"]
        if table not in tables:
            raise InputError(f"{self.path} has no {table}; its tables are {', '.join(tables)}.")
        return self.path.spark.read.schema(tables[table]).parquet((self.path / table).pattern)


def open_output(folder: Path) -> Output | None:
    """The finished output at this path, if there is one."""
    return _open(folder.suffixed(manifest.NEXT)) or _open(folder)


def _open(folder: Path) -> Output | None:
    file = folder / manifest.FILE
    found = manifest.loads(file.read(), str(folder)) if file.exists() else None
    return Output(folder, found) if found else None


def _check_replaceable(folder: Path, overwrite: bool) -> None:
    if not folder.exists():
        return
    if not folder.is_folder():
        raise InputError(f"{folder} is a file. Choose a new folder for --output.")
    output = _open(folder)
    ours = {manifest.FILE, *_BYSTANDERS, *output.manifest["tables"]} if output else set()
    for entry in folder.entries():
        if entry.path.name not in ours:
            raise InputError(
                f"{folder} holds {entry.path.name}, which spark-embed did not write. "
                "Move that away, or choose a new folder for --output."
            )
    if output and not overwrite:
        raise InputError(
            f"{folder} holds a finished result. Add --overwrite to replace it, "
            "or choose a new folder for --output."
        )


def _complete_swap(folder: Path) -> None:
    """Each step leaves a state from which this function, run again, finishes the job."""
    new, old = folder.suffixed(manifest.NEXT), folder.suffixed(".spark-embed-previous")
    if new.exists():
        if folder.exists():
            _check_replaceable(folder, overwrite=True)
            old.delete()
            folder.move_to(old)
        if not new.move_to(folder) and new.exists():
            raise InputError(f"{folder} cannot be replaced by renaming. The result is in {new}.")
    if old.exists() and folder.exists():
        old.delete()


class Attempt:
    def __init__(self, output: Path, overwrite: bool):
        self._output, self._overwrite, self._finished = output, overwrite, False
        self.folder = output.suffixed(f".spark-embed-attempt-{uuid.uuid4().hex[:12]}")

    def commit(self, entries: Manifest) -> Output:
        data = manifest.dumps(entries)
        (self.folder / manifest.FILE).write(data)
        self._finished = True
        try:
            _complete_swap(self._output)
            _check_replaceable(self._output, self._overwrite)
            if not self.folder.move_to(self._output.suffixed(manifest.NEXT)):
                raise InputError(f"Another run is finishing in {self._output}.")
        except InputError as error:
            raise InputError(f"{error} This run's result is kept in {self.folder}.") from None
        _complete_swap(self._output)
        return Output(self._output, json.loads(data))

    def discard(self) -> None:
        if not self._finished:
            self.folder.delete()


@contextmanager
def attempt(output: Path, overwrite: bool) -> Iterator[Attempt]:
    if output.local:  # Replace what a link points to, not the link.
        output = Path(output.spark, "file:" + os.path.realpath(output.local))
        if os.path.ismount(str(output)) or str(output) == os.getcwd():
            raise InputError(f"{output} cannot be renamed. Give --output a folder inside it.")
    _complete_swap(output)
    _check_replaceable(output, overwrite)
    current = Attempt(output, overwrite)
    with suppress(Py4JJavaError):  # Some file systems raise, and others return false.
        (current.folder / "scratch").make_folder()
    if not current.folder.exists():
        raise InputError(f"Cannot create a folder beside {output}. Choose a writable --output.")
    try:
        yield current
    finally:
        current.discard()
