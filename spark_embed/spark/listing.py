"""Which files an input names. Spark's own listing would pass some over without a word."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from spark_embed.errors import InputError
from spark_embed.spark.files import Entry, Path

_BOOKKEEPING = re.compile(r"_SUCCESS|_(common_)?metadata|_(started|committed)_.*|\..*\.crc")
_HIDDEN = re.compile(r"\..*|_temporary|__MACOSX|.*\._COPYING_|.*\.spark-embed-.*")
_TABLE_LOGS = "_delta_log", "_spark_metadata", ".hoodie"


@dataclass
class Listing:
    root: Path
    is_folder: bool
    files: list[Entry] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    spark_agrees: bool = True  # that these are the root's files


def spark_hides(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def list_input(root: Path) -> Listing:
    if root.exists():
        listing, entries = Listing(root, root.is_folder()), root.entries()
        listing.spark_agrees = not spark_hides(root.name)
    elif entries := root.matches():
        listing = Listing(root, False, spark_agrees=False)
    else:
        raise InputError(f"{root} does not exist. Check the path.")
    listing.files = list(_walk(entries, listing, named=root.exists() and not listing.is_folder))
    return listing


def _walk(entries: list[Entry], listing: Listing, named: bool) -> Iterator[Entry]:
    for entry in entries:
        name = entry.path.name
        if name in _TABLE_LOGS:
            raise InputError(
                f"{listing.root} is a table with a log ({name}), so its files may hold stale rows. "
                "Read it as table:NAME, or pass a DataFrame."
            )
        if not entry.is_folder and (
            entry.size == 0 or (not named and _BOOKKEEPING.fullmatch(name))
        ):
            listing.spark_agrees &= entry.size == 0 or name.startswith((".", "_SUCCESS"))
        elif not named and _HIDDEN.fullmatch(name):
            listing.skipped.append(str(entry.path))
            listing.spark_agrees &= spark_hides(name)
        else:
            listing.spark_agrees &= not spark_hides(name)
            yield from _walk(entry.path.entries(), listing, False) if entry.is_folder else [entry]
