"""Reading analogy and similarity files."""

import csv
import math
from pathlib import Path

from spark_embed.errors import InputError
from spark_embed.text.files import read_text


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    """Numbered rows of fields, without comments and empty rows."""
    lines = [
        (number, line.strip())
        for number, line in enumerate(read_text(path).splitlines(), 1)
        if line.strip(' \t,;"') and not line.lstrip('"').startswith("#")
    ]
    last = lines[-1][1] if lines else ""  # Titles and headers stand at the top, data at the end.
    separator = next((mark for mark in "\t;," if mark in last), None)
    rows = []
    for number, line in lines:
        fields = next(csv.reader([line], delimiter=separator)) if separator else line.split()
        rows.append((number, [field.strip() for field in fields if field.strip()]))
    return rows


def read_analogies(path: Path) -> dict[str, list[list[str]]]:
    """Questions `a b c d` (a is to b as c is to d), by the section that `: name` opens."""
    sections: dict[str, list[list[str]]] = {}
    section = "all"
    for number, fields in _rows(path):
        if fields[0].startswith(":"):
            section = " ".join(fields).lstrip(": ")
        elif len(fields) == 4:
            sections.setdefault(section, []).append(fields)
        else:
            raise InputError(
                f"{path}, line {number}: an analogy is four words, such as `man king woman queen`. "
                "Mend the line, or start it with #."
            )
    if not sections:
        raise InputError(f"{path} has no analogies. Give four words on each line.")
    return sections


def _number(field: str) -> float | None:
    try:
        value = float(field.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def read_similarities(path: Path) -> list[tuple[str, str, float]]:
    """Two words and a score, which is the first number after them. Lines above are headers."""
    pairs: list[tuple[str, str, float]] = []
    column = None
    for number, fields in _rows(path):
        numbers = {i: value for i, f in enumerate(fields) if (value := _number(f)) is not None}
        column = column or next((i for i in numbers if i >= 2), None)
        if column in numbers:
            pairs.append((fields[0], fields[1], numbers[column]))
        elif pairs:
            raise InputError(
                f"{path}, line {number}: expected two words and a score. "
                "Mend the line, or start it with #."
            )
    if not pairs:
        raise InputError(f"{path} has no pairs. Give two words and a score on each line.")
    return pairs
