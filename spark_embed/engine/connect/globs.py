"""Hadoop's globs, in Python. Spark's readers would leave out names that start with _ or a dot."""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterator

from spark_embed.storage.paths import Entry, StoragePath

_CHOICES = re.compile(r"(?<!\\)\{((?:\\.|[^{}\\])*)\}")
_FOLDER_ABOVE = re.compile(r"[^*?[{\\]*/")


def _without_braces(pattern: str) -> set[str]:
    if not (found := _CHOICES.search(pattern)):
        return {pattern}
    before, after = pattern[: found.start()], pattern[found.end() :]
    choices = re.split(r"(?<!\\),", found[1])
    return set().union(*(_without_braces(before + choice + after) for choice in choices))


def _children(folder: StoragePath, pattern: str) -> list[Entry]:
    pattern = re.sub(r"\\(.)|\[\^", lambda at: glob.escape(at[1]) if at[1] else "[!", pattern)
    if not folder.local:
        return [e for e in folder.entries() if fnmatch.fnmatchcase(e.path.name, pattern)]
    # By name first, so that a broken link which does not match does no harm.
    found = [folder / name for name in fnmatch.filter(os.listdir(folder.local), pattern)]
    return [Entry(at, True, 0, 0) if at.is_folder() else at.entries()[0] for at in found]


def _below(folder: StoragePath, uri: str, pattern: str) -> Iterator[tuple[str, Entry]]:
    first, _, rest = pattern.partition("/")
    for entry in _children(folder, first):
        if not rest:
            yield uri + entry.path.name, entry
        elif entry.is_folder:
            yield from _below(entry.path, f"{uri}{entry.path.name}/", rest)


def matches(pattern: str, opened: Callable[[str], StoragePath]) -> dict[str, Entry]:
    """The files and folders, by URIs that are spelled as the pattern is."""
    found: dict[str, Entry] = {}
    for plain in sorted(_without_braces(pattern)):
        top = _FOLDER_ABOVE.match(plain)[0]  # type: ignore[index]
        if (folder := opened(top)).is_folder():
            found.update(_below(folder, top, plain.removeprefix(top)))
    return found
