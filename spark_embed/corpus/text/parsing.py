"""From lines to records, in each format. A bad record is an error, or is counted."""

import codecs
import csv
import json
from collections.abc import Collection, Iterator
from itertools import chain, groupby, islice
from typing import Any

from spark_embed.config.settings import MAX_RECORD_BYTES, ReadSettings
from spark_embed.corpus.text import columns, json_records, spreadsheets
from spark_embed.corpus.text.columns import Keys
from spark_embed.corpus.text.notes import Notes, mixed_kinds
from spark_embed.corpus.text.streams import too_long
from spark_embed.errors import InputError

_JSON_TYPES = {int: "bigint", float: "double", bool: "boolean"}
_SAMPLE = 1000  # records that choose the column
MARKED = __name__  # the error handler that decodes a bad byte to this:
_UNDECODABLE = "\udcff"  # No valid text holds a lone surrogate.


def _mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    # Spark drops a file's last line feed, which in big-endian UTF-16 is half a character.
    harmless = error.reason == "truncated data" and not any(error.object[error.start :])
    return "" if harmless else _UNDECODABLE, error.end


codecs.register_error(MARKED, _mark)


def _field(value: Any) -> str | None:
    """pandas writes a missing value as NaN, and the integers beside it as floats."""
    if isinstance(value, str) or value is None:
        return value
    if isinstance(value, float) and (value != value or (value.is_integer() and abs(value) < 2**53)):
        return None if value != value else str(int(value))
    if isinstance(value, list | dict):
        raise InputError(
            f"A field holds {json.dumps(value)[:60]}, which is not one value. Name a field in it, "
            "as in user.id, or read lists with --text-column."
        )
    return str(value) if type(value) is int else json.dumps(value)


class Parser:
    def __init__(self, source: str, settings: ReadSettings, carried: Keys | None, notes: Notes):
        self._source, self._settings, self._carried = source, settings, carried
        self._notes = notes
        self.keys: list[list[str | None]] = []  # of the records so far; the caller takes them away
        self.column: str | None = None

    def _broken(self, problem: str, record: object, remedy: str, lines: int = 1) -> None:
        if not self._settings.skip_bad:
            raise InputError(
                f"{self._source} {problem}, at {str(record)[:60]!a}. "
                f"{remedy}, or leave such records out with --skip-bad."
            )
        self._notes.skipped[self._source] += lines

    def _keys_among(self, names: Collection[str]) -> dict[str, str]:
        return self._carried.among(self._source, names) if self._carried else {}

    def _key(self, name: str, value: Any) -> str | None:
        """A JSON value as text. Its column gets a type when all the values have been seen."""
        if value is None or value != value:  # pandas writes a missing one as NaN.
            return None
        kind = _JSON_TYPES.get(type(value), "string")
        if self._carried and self._carried.is_id(name):
            value = str(value)
        if isinstance(value, str) or (kind == "bigint" and not -(2**63) <= value < 2**63):
            kind = "string"
        self._notes.met_type(name, f"json {kind}")
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def is_text(self, record: Any, raw: bool) -> bool:
        text = " ".join(filter(None, record)) if isinstance(record, list) else record or ""
        place = text.find("\0") if raw else -1
        try:
            text.encode()
        except UnicodeEncodeError as error:
            place = error.start
        if place < 0:
            return True
        excerpt = text[max(place - 30, 0) : place + 30].replace(_UNDECODABLE, "?")
        remedy = "Name its --encoding (such as cp1252 or utf-16) if it is text at all"
        self._broken(f"is not {self._settings.encoding} text", excerpt, remedy)
        return False

    def joined_lines(self, file: Iterator[str]) -> Iterator[str]:
        by_blank_lines = self._settings.document == "paragraph"
        for blank, lines in groupby(file, str.isspace if by_blank_lines else lambda _: False):
            held, size = [], 0
            for line in () if blank else lines:
                held.append(line)
                if (size := size + len(line)) > MAX_RECORD_BYTES:
                    raise too_long(self._source)
            if held:
                yield "".join(held)

    def baskets(self, file: Iterator[str]) -> Iterator[list[str]]:
        separator = self._settings.item_separator
        assert separator
        for line in file:
            try:
                yield spreadsheets.items(line, separator, self._settings.quotes)
            except csv.Error:
                remedy = "Mend the quotes, give --no-quotes if items are never quoted"
                self._broken("has a basket with broken quotes", line, remedy)

    def _take(self, column: str, names: list[str]) -> None:
        self.column = column
        self._notes.columns[column.strip().casefold()] += 1
        self._notes.took(self._source, column, names, self._settings.text_column)

    def _bad_line(self, line: str) -> None:
        if self.is_text(line, raw=True):
            remedy = "Put one whole record on each line (`jq -c '.[]'` does so for an array)"
            self._broken("has a line that is no JSON object or list", line, remedy)

    def json(self, file: Iterator[str], at_start: bool) -> Iterator[Any]:
        records, kinds = json_records.records(self._source, file, at_start, self._bad_line), set()
        if not (sample := list(islice(records, _SAMPLE))):
            return
        names = json_records.fields(record for record in sample if isinstance(record, dict))
        column, wanted = None, self._settings.text_column
        are_rows = self._carried and self._carried.are_rows
        if (names or wanted) and not are_rows:
            textual = [name for name in names if names[name]]
            self._take(column := columns.choose(self._source, names, textual, wanted), list(names))
        keys = self._keys_among(names)
        for record in chain(sample, records):
            if column is None and not are_rows:
                value = record
            elif not isinstance(record, dict):
                self._bad_line(str(record))
                continue
            elif column is None:
                self.keys.append(row := [_field(json_records.pick(record, keys[n])) for n in keys])
                yield "".join(filter(None, row))
                continue
            elif (value := record.get(column)) is None:
                value = json_records.pick(record, column)
            if isinstance(value, list) and {*map(type, value)} <= {str, int, type(None)}:
                value = [str(token) for token in value if token is not None]
            elif value is None or value != value:  # pandas writes a missing text as NaN.
                value = None
            elif not isinstance(value, str):
                name = "record" if column is None else repr(column)
                problem = f"has a {name} that is neither text nor a list of tokens"
                floats = isinstance(value, list) and float in map(type, value)
                remedy = columns.GROUP if type(value) is int else "Check --text-column"
                self._broken(problem, value, columns.CAST if floats else remedy)
                continue
            kinds.add(type(value))
            if str in kinds and list in kinds:
                raise mixed_kinds(self._source)
            if keys:
                self.keys.append([self._key(n, json_records.pick(record, keys[n])) for n in keys])
            yield value

    def table(self, file: Iterator[str]) -> Iterator[str]:
        csv.field_size_limit(MAX_RECORD_BYTES)
        top = list(islice(file, spreadsheets.SAMPLE_LINES))
        if not "".join(top).strip():
            return
        if not self.is_text(top[0], raw=True):  # Without its header, no row can be read.
            self._notes.skipped[self._source] += sum(1 for _ in chain(top[1:], file))
            return
        if are_rows := self._carried and self._carried.are_rows:
            top[0] = top[0].lstrip("\ufeff")
            layout = spreadsheets.row_layout(self._source, top, self._settings, self._carried)
        else:
            layout = spreadsheets.layout(self._source, top, self._settings)
            self._take(layout.names[layout.column], layout.names)
        keys = self._keys_among(layout.names)
        for name in keys:
            self._notes.met_type(name, "string")
        places = [layout.names.index(column) for column in keys.values()]
        last, size = max(places, default=0), len(layout.names)
        rows = layout.rows(chain(top[layout.first_line :], file))
        while True:
            before = rows.line_num
            try:
                if (row := next(rows, None)) is None:
                    return
            except csv.Error as error:
                place = f"line {layout.first_line + before + 1}"
                remedy = "Mend the quotes, give --no-quotes if fields are never quoted"
                self._broken(f"has a broken row ({error})", place, remedy, rows.line_num - before)
                continue
            if (
                are_rows
                and len(row) > last
                and not (len(row) > size and "".join(row[size:]).strip())
            ):
                self.keys.append(own := [row[at] for at in places])
                yield "".join(own)  # so that a bad byte in one of them shows
            elif (
                not are_rows
                and layout.column < len(row)
                and not "".join(row[len(layout.names) :]).strip()
            ):
                if places:
                    self.keys.append([row[at] if at < len(row) else None for at in places])
                yield row[layout.column]
            elif (joined := "".join(row).strip()) and not (are_rows and joined[0] in "#%"):
                problem = f"has {len(row)} fields in a row under a header of {len(layout.names)}"
                place = f"line {layout.first_line + before + 1}"
                remedy = (
                    "Quote the fields that hold separators or line breaks, "
                    "give --item-separator if each line is a basket"
                )
                self._broken(problem, place, remedy, rows.line_num - before)
