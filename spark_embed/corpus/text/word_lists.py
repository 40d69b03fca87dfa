"""Stop words, connectors and allowed items, as a user gives them."""

import os
from pathlib import Path
from typing import Any

from spark_embed.config.fields import flag_name, split_words
from spark_embed.corpus.text.files import read_text
from spark_embed.errors import InputError


def word_list(setting: str, value: Any) -> Any:
    """The words of a file, or of a string with commas. A list is never taken for file names."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if not isinstance(value, str | os.PathLike):
        return value
    if isinstance(value, str) and not os.path.isfile(value):
        if not value or "," in value or value.isalnum():
            return split_words(value)
        if not os.path.lexists(value):
            raise InputError(
                f"{flag_name(setting)} is {value!r}, and there is no such local file. "
                "Check the path, or put a comma after each word."
            )
    lines = read_text(Path(value)).splitlines()
    return split_words(" ".join(line for line in lines if not line.startswith("#")))


def item_list(value: Any) -> list[str] | None:
    """Ids, which may hold spaces and commas: a collection, or a file with one on each line."""
    if isinstance(value, str | os.PathLike):
        value = filter(None, read_text(Path(value)).split("\n"))
    return None if value is None else sorted(set(map(str, value)))
