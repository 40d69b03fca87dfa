"""From the bytes of a file, or of a part of one, to documents."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain, compress, repeat
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.config.settings import MAX_RECORD_BYTES, ReadSettings
from spark_embed.corpus.text import columns, streams
from spark_embed.corpus.text.columns import Keys
from spark_embed.corpus.text.formats import format_of, holds_json, packing
from spark_embed.corpus.text.notes import FRAME, Notes
from spark_embed.corpus.text.parsing import MARKED, Parser
from spark_embed.corpus.text.streams import too_long
from spark_embed.errors import InputError

BATCH_CHARACTERS = 2 << 20
_WIKI_TAGS = '<doc id="', "</doc>"  # WikiExtractor puts each on a line of its own.
_WIKI_LINE = r'(?m)^(<doc id="[^"]*" .*>|</doc>)$'


def keyed(documents: pa.Array, keys: pa.Array) -> pa.StructArray:
    return pa.StructArray.from_arrays([documents, keys], ["document", "key"])


class Records:
    """Yields arrays of strings, or of token lists. A bad record is an error, or is counted.

    With columns to carry, the arrays are `keyed`. A caller that passes `notes` checks them itself,
    once all parts of the input are read.
    """

    def __init__(
        self,
        source: str,
        settings: ReadSettings,
        carried: Keys | None = None,
        notes: Notes | None = None,
    ):
        self._source, self._settings, self._carried = source, settings, carried
        self._notes, self._is_alone = notes or Notes(), notes is None
        self._sampled = self._tagged = False
        self._parser = Parser(source, settings, carried, self._notes)

    @property
    def column(self) -> str | None:
        return self._parser.column

    @property
    def skipped(self) -> int:
        return self._notes.skipped[self._source]

    def from_blocks(
        self, blocks: Iterable[bytes], at_start: bool = True, whole: bool = False
    ) -> Iterator[pa.Array]:
        """The blocks are unpacked lines: the `whole` file, its start, or some from within."""
        return self._parsed(streams.as_file(streams.limited(self._source, blocks)), at_start, whole)

    def from_small_file(self, stored: bytes) -> Iterator[pa.Array]:
        if packing(self._source):
            return self.from_blocks(streams.unpacked(self._source, [stored]), whole=True)
        return self._parsed(io.BytesIO(stored), True, True)

    def _parsed(self, stream: BinaryIO, at_start: bool, whole: bool) -> Iterator[pa.Array]:
        file = io.TextIOWrapper(stream, self._settings.encoding, MARKED)
        try:
            top = file.readlines(BATCH_CHARACTERS)
            kind, lines = self._format(top, at_start, whole), chain(top, file)
            batches: Iterable[list[Any]]
            if kind == "text" and self._settings.document == "line":
                rest = iter(lambda: file.readlines(BATCH_CHARACTERS), [])
                batches = filter(None, chain([top], rest))
            elif kind == "jsonl":
                batches = _batched(self._parser.json(lines, at_start))
            else:
                parse = {"text": self._parser.joined_lines, "baskets": self._parser.baskets}
                batches = _batched(parse.get(kind, self._parser.table)(lines))
            for batch in batches:
                array = self._array(batch, self._parsed_keys(), raw=kind != "jsonl")
                yield self._without_tags(array, batch) if kind == "text" else self._finished(array)
        except UnicodeError as error:  # UTF-16 without a byte-order mark
            raise InputError(f"{self._source}: {error}. Name the exact --encoding.") from None
        if self._is_alone:
            self._notes.check()

    def _format(self, top: list[str], at_start: bool, whole: bool) -> str:
        settings, notes = self._settings, self._notes
        kind = format_of(self._source, settings)
        if kind in ("text", "baskets") and not settings.input_format:
            if (is_json := holds_json(self._source, top, at_start)) is None:
                return kind
            if not whole:  # Its other parts must agree.
                (notes.as_json if is_json else notes.as_text)[self._source] += 1
            if is_json and settings.document != "line":
                raise InputError(
                    f"{self._source} holds JSON. Remove --document, or give --input-format text."
                )
            kind = "jsonl" if is_json else kind
        if self._carried and kind in ("text", "baskets"):
            raise columns.none_in_text()
        notes.readings[kind] += 1
        return kind

    def _without_tags(self, texts: pa.Array, batch: list[str]) -> pa.Array:
        """A tag's line stays as an empty one, so that a document's position is still its line."""
        if self._settings.input_format:
            return texts
        self._tagged = self._tagged or any(map(str.startswith, batch, repeat(_WIKI_TAGS)))
        if not self._tagged:
            return texts
        self._notes.readings["without WikiExtractor's tags"] += 1
        return pc.replace_substring_regex(texts, _WIKI_LINE, "")

    def _finished(self, array: pa.Array) -> pa.Array:
        """A column's values, cut or joined as the settings ask."""
        values, keys = array.flatten() if self._carried else (array, None)
        if pa.types.is_list(values.type):
            if self._settings.lists == "texts":
                rows = (row and "\n".join(filter(None, row)) for row in values.to_pylist())
                values = pa.array((row or None for row in rows), pa.string())
        elif separator := self._settings.item_separator:
            cut = pc.split_pattern(values.fill_null(""), separator)
            values = pa.ListArray.from_arrays(cut.offsets, pc.utf8_trim_whitespace(cut.values))
        elif not (self._sampled or (self._carried and self._carried.are_rows)):
            self._notes.sample(FRAME if self.column is None else self.column, values)
            self._sampled = True
        return values if keys is None else keyed(values, keys)

    def from_column(self, values: pa.Array) -> pa.Array:
        """Binary values, or lists of them, as Spark has read them."""
        values, keys = values.flatten() if self._carried else (values, None)
        try:
            array = values.cast(
                pa.list_(pa.string()) if pa.types.is_list(values.type) else pa.string()
            )
            return self._finished(array if keys is None else keyed(array, keys))
        except pa.ArrowInvalid:

            def decoded(value: Any) -> Any:
                if isinstance(value, list):
                    return [decoded(token) for token in value]
                return value and value.decode(errors=MARKED)

            records = [decoded(value) or None for value in values.to_pylist()]
            return self._finished(self._array(records, keys, raw=False))

    def _parsed_keys(self) -> pa.Array | None:
        if not self._carried:
            return None
        rows, self._parser.keys = self._parser.keys, []
        members = []
        for some in ([row[at] for row in rows] for at in range(len(self._carried.columns))):
            try:
                members.append(pa.array(some, pa.string()))
            except UnicodeEncodeError:
                texts = [key and key.encode(errors="replace") for key in some]
                members.append(pa.array(texts, pa.binary()).view(pa.string()))
        return pa.StructArray.from_arrays(members, list(self._carried.columns))

    def _array(self, records: list[Any], keys: pa.Array | None, raw: bool) -> pa.Array:
        lists = isinstance(next((record for record in records if record is not None), ""), list)
        kind = pa.list_(pa.string()) if lists else pa.string()
        try:
            array = pa.array(records, kind)
            sound = not raw or b"\0" not in array.buffers()[-1].to_pybytes()
        except UnicodeEncodeError:
            sound = False
        if not sound:
            good = [self._parser.is_text(record, raw) for record in records]
            array = pa.array(compress(records, good), kind)
            keys = keys and keys.filter(pa.array(good))
        may_be_long = not lists and array.get_total_buffer_size() > MAX_RECORD_BYTES
        if may_be_long and (pc.max(pc.binary_length(array)).as_py() or 0) > MAX_RECORD_BYTES:
            raise too_long(self._source)
        return array if keys is None else keyed(array, keys)


def _batched(records: Iterator[Any]) -> Iterator[list[Any]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        if (size := size + len(record or "") + 1) >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
