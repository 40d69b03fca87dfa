"""Local text files: configs, evaluation sets and held-out text."""

from collections.abc import Iterator
from pathlib import Path

from spark_embed.errors import InputError


def read_batches(path: Path) -> Iterator[list[str]]:
    """Lines, a few megabytes at a time."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            while lines := file.readlines(8 << 20):
                yield lines
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_text(path: Path) -> str:
    return "".join(line for lines in read_batches(path) for line in lines)
