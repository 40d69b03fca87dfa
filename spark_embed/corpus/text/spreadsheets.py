"""The header of a CSV or TSV file says how to read the rest."""

import csv
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from spark_embed.config.settings import ReadSettings
from spark_embed.corpus.text import columns
from spark_embed.corpus.text.formats import format_of
from spark_embed.errors import InputError

SAMPLE_LINES = 200
BASKETS = "If each line is a basket and there is no header, give --item-separator."
_NO_ROW = re.compile(r"\ufeff?(\s*$|[#%]+(\s|$)|sep=.$)")  # blank, or a comment
_TITLES = 5  # lines that may stand above a header
_NUMERIC = re.compile(r"[-+\d\s.,:/%]*")


@dataclass(frozen=True)
class Layout:
    first_line: int  # of the rows, counted from 0
    separator: str
    quotes: bool
    names: list[str]
    column: int = 0

    def rows(self, lines: Iterable[str], strict: bool = True) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        return csv.reader(
            lines, delimiter=self.separator, quoting=quoting, strict=strict, skipinitialspace=True
        )


def _as_header(number: int, line: str, separators: str, settings: ReadSettings) -> Layout:
    """With the separator that shows the wanted column, or else that gives the most columns."""
    options = []
    for separator in separators:
        (names,) = Layout(0, separator, settings.quotes, []).rows([line], strict=False)
        options.append(Layout(number + 1, separator, settings.quotes, names))
    return max(
        options, key=lambda o: (bool(columns.named(o.names, settings.text_column)), len(o.names))
    )


def layout(source: str, top: list[str], settings: ReadSettings) -> Layout:
    separators = "\t,;" if format_of(source, settings) == "tsv" else ",;\t|"
    headers = (
        _as_header(number, line, separators, settings)
        for number, line in enumerate(top)
        if line.strip(separators + ' "\n') and not re.fullmatch(r"sep=.\n", line)
    )
    first = None
    for header in headers:
        first = first or header
        if columns.named(header.names, settings.text_column):
            if len(header.names) == 1:  # With one column, commas are not separators.
                header = replace(header, separator="\x1f")
            return _with_column(source, header, [], settings)
        if sum(map(bool, header.names)) > 1:  # Only titles, of one cell, may stand above a header.
            break
    if first is None or (len(first.names) == 1 and " " in first.names[0].strip()):
        raise InputError(
            f"{source} starts with a title or with text, not with a header that names its columns. "
            "Add a header, name the --text-column, or read it with --input-format text. " + BASKETS
        )
    sample: list[list[str]] = []
    with suppress(csv.Error):
        sample.extend(first.rows(top[first.first_line :], strict=False))
    return _with_column(source, first, sample, settings)


def row_layout(source: str, top: list[str], settings: ReadSettings, keys: columns.Keys) -> Layout:
    """Columns that are all named by numbers mean that the file has no header."""
    wanted = list(keys.columns.values())
    lines = [(at, line) for at, line in enumerate(top) if not _NO_ROW.match(line)]
    ways = [Layout(0, separator, settings.quotes, []) for separator in "\t,;| "]
    if not all(name.isdecimal() for name in wanted):
        headers = [
            replace(
                way, first_line=at + 1, names=next(way.rows([line.lstrip("\ufeff#% ")], False), [])
            )
            for at, line in enumerate(top[: lines[0][0] + _TITLES if lines else None])
            for way in ways
        ]
        return max(
            headers,
            key=lambda h: (
                sum(bool(columns.named(h.names, name)) for name in wanted),
                len(h.names) > 1 and h.separator != " ",
            ),
        )
    texts, first = [line.lstrip("\ufeff") for _, line in lines], lines[0][0] if lines else len(top)
    needed = max(map(int, wanted))
    way = next((w for w in ways if len(next(w.rows(texts, False), [])) >= needed), ways[0])
    head, *rest = [*way.rows(texts, strict=False)] or [[""] * needed]
    for place, name in enumerate(head):
        below = ["".join(row[place : place + 1]) for row in rest]
        if (
            len(below) > 2
            and not _NUMERIC.fullmatch(name)
            and all(map(_NUMERIC.fullmatch, below))
            and any(below)
        ):
            raise InputError(
                f"{source} seems to start with a header, which has {name[:40]!r}. Name the columns "
                "by it, since numbers are for a file without one."
            )
    return replace(way, first_line=first, names=[str(at + 1) for at in range(len(head))])


def _with_column(
    source: str, header: Layout, sample: list[list[str]], settings: ReadSettings
) -> Layout:
    # A number, or a "name" of many words, is a value of a first row: the file has no header.
    is_header = len(header.names) == 1 or not any(name.strip().isdigit() for name in header.names)
    textual = [
        name
        for place, name in enumerate(header.names)
        if is_header
        and len(name.split()) <= 3
        and not all(_NUMERIC.fullmatch("".join(row[place : place + 1])) for row in sample)
    ]
    name = columns.choose(source, header.names, textual, settings.text_column, BASKETS)
    return replace(header, column=header.names.index(name))


def items(line: str, separator: str, quotes: bool) -> list[str]:
    """Those of a basket. Broken quotes are a `csv.Error`."""
    if quotes and '"' in line:
        (cut,) = Layout(0, separator, quotes, []).rows([line.strip("\ufeff \n")])
    else:
        cut = line.lstrip("\ufeff").split(separator)
    return list(filter(None, map(str.strip, cut)))
