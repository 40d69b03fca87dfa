"""Which files are ours to replace. Everything else is the user's."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from spark_embed.errors import InputError
from spark_embed.storage import integrity, manifest
from spark_embed.storage.manifest import Manifest
from spark_embed.storage.paths import Entry, LocalPath, Location, StoragePath

CLAIM = "_spark-embed-claim"
PREVIOUS = ".spark-embed-previous-"  # what a folder has replaced, until that is deleted

# These stand in for the list of files, where the manifest is of format 1 or is damaged.
TABLES = {"vocabulary", "vectors", "parameters", "tokens", "phrases", "cooccurrence", "pmi"}
TABLES |= {"contexts", "drift", "documents", "neighbors", "tree", "ngrams", "weights"}
TABLES |= {"held_out", "recommendations"}
PART = re.compile(r"part-\d{5,}(-[0-9a-f-]{36}[-.]c\d+(\.\w+)?)?(\.parquet|\.txt)?")
_BYSTANDERS = "_SUCCESS", ".DS_Store"  # left by Hadoop and by macOS

Foreign = Callable[[StoragePath], Iterable[StoragePath]]  # finds the user's files in a folder


def _subject(entry: Entry) -> str:
    """A file's name or, for one of Hadoop's checksums, the name of the file that it is of."""
    return re.sub(r"^\.(.+)\.crc$", r"\1", entry.path.name)


def intact_manifest(folder: StoragePath) -> Manifest | None:
    with suppress(InputError, KeyError, TypeError):
        if (file := folder / manifest.FILE).exists():
            found = manifest.loads(file.read(), str(folder))
            return found if found and "tables" in found else None
    return None


def _has_damaged_manifest(folder: StoragePath) -> bool:
    """Tables like ours, beside a manifest that is neither another program's nor a later one."""
    if not (file := folder / manifest.FILE).exists() or file.is_folder():
        return False
    if not any(entry.path.name in TABLES for entry in folder.entries()):
        return False
    try:
        stored = json.loads(data := file.read())
    except ValueError:
        return True
    if not isinstance(stored, dict) or stored.get("product") != manifest.PRODUCT:
        return False
    version = stored.get("format_version")
    if isinstance(version, int) and version > manifest.FORMAT_VERSION:
        manifest.loads(data, str(folder))  # Refuses, and asks for an upgrade.
    return True


def foreign_parts(table: StoragePath, listed: Iterable[str] | None = None) -> Iterator[StoragePath]:
    """The user's files in a table's folder. Without a list, ours are known by their names."""
    ours = None if listed is None else set(listed)
    for entry in table.entries():
        name = _subject(entry)
        is_part = PART.fullmatch(name) if ours is None else f"{table.name}/{name}" in ours
        if entry.is_folder or not (is_part or name in _BYSTANDERS):
            yield entry.path


def foreign_files(folder: StoragePath) -> Iterator[StoragePath]:
    """What an output folder holds that spark-embed did not write."""
    found = intact_manifest(folder)
    if not (found or _has_damaged_manifest(folder)):
        yield from (entry.path for entry in folder.entries())
        return
    tables, listed = (found["tables"], found.get("files")) if found else (TABLES, None)
    for entry in folder.entries():
        if entry.is_folder and entry.path.name in tables:
            yield from foreign_parts(entry.path, listed)
        elif entry.is_folder:
            if not entry.path.name.startswith(PREVIOUS):
                yield entry.path
        elif _subject(entry) not in (manifest.FILE, CLAIM, *_BYSTANDERS):
            yield entry.path


def not_ours(folder: StoragePath, file: StoragePath) -> InputError:
    return InputError(
        f"{folder} holds {file.uri.removeprefix(folder.uri + '/')}, which spark-embed did not "
        "write. Move that away, or choose a new folder for the output."
    )


def check_ours(folder: StoragePath, foreign: Foreign = foreign_files) -> None:
    """Refuse a folder whose replacement would cost the user a file."""
    for _ in range(3):  # A folder that is swapped meanwhile can look like a mix of two.
        with suppress(InputError, FileNotFoundError):
            return _check_ours(folder, foreign)
    _check_ours(folder, foreign)


def _check_ours(folder: StoragePath, foreign: Foreign) -> None:
    if not folder.exists():
        return
    if not folder.is_folder():
        raise InputError(f"{folder} is a file. Choose a new folder for the output.")
    for file in foreign(folder):
        raise not_ours(folder, file)
    if folder.local and not os.access(folder.local, os.W_OK):
        raise InputError(f"{folder} is write-protected. Choose a new folder for the output.")


def damage(folder: StoragePath) -> str | None:
    """What the names and sizes of a result's files show to be wrong with it."""
    if not (found := intact_manifest(folder)):
        return f"{folder / manifest.FILE} is damaged." if _has_damaged_manifest(folder) else None
    for table in found["tables"]:
        sizes = integrity.part_sizes(folder, table)
        try:
            integrity.check_sizes(found, table, sizes, str(folder))
        except InputError as error:
            return str(error)
    return None


def check_spared(targets: Iterable[Path], inputs: Iterable[Location]) -> None:
    """Refuse to write a single file over one of the inputs, or into a result's own files."""
    read = {os.path.realpath(os.fspath(location).removeprefix("file:")) for location in inputs}
    for target in targets:
        if os.path.realpath(target) in read:
            raise InputError(f"{target} is both input and output. Choose another name.")
        for file in LocalPath(target), LocalPath(os.path.realpath(target)):
            table = file.parent
            if (file.name == manifest.FILE and intact_manifest(table)) or (
                table.name in TABLES and intact_manifest(table.parent)
            ):
                raise InputError(f"{target} would be part of a stored result. Choose another name.")
