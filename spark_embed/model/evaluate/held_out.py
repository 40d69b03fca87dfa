"""Held-out documents, from whatever `train` reads. Local files are read without Spark."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import spark_embed
from spark_embed.config.settings import ReadSettings, TextSettings
from spark_embed.corpus.text import columns
from spark_embed.corpus.text.files import read_blocks
from spark_embed.corpus.text.formats import format_of
from spark_embed.corpus.text.listing import local_files
from spark_embed.corpus.text.notes import FRAME, Notes
from spark_embed.corpus.text.records import Records
from spark_embed.corpus.text.tokenizer import OPTIONS
from spark_embed.errors import InputError
from spark_embed.storage import swap
from spark_embed.storage.folder import Folder, Tables
from spark_embed.storage.paths import LocalPath

Source = Any  # a local Path, which may be a glob; a URI or table:NAME as text; or a DataFrame


def source_of(given: Any) -> Source:
    if not isinstance(given, str | os.PathLike):
        return given
    location = os.fspath(given)
    is_remote = location.startswith("table:") or (":/" in location and location[:5] != "file:")
    return location if is_remote else Path(location.removeprefix("file:"))


def stored_result(source: Source) -> Tables | None:
    """If it is an earlier stage's output, and local or at hand."""
    if isinstance(source, Path) and source.is_dir() and swap.newest(LocalPath(source)):
        return Folder(source)
    return source if isinstance(source, Tables) else None


def needs_spark(source: Source, reading: Mapping[str, Any]) -> bool:
    return not isinstance(source, Path) or bool(reading.get("where"))


@dataclass
class HeldOut:
    """Yields arrays of texts or of token lists, and notes how they were read."""

    source: Source
    reading: Mapping[str, Any]  # the options that the user gave
    trained: Mapping[str, Any]  # the model's settings
    read: dict[str, Any] = field(default_factory=dict)  # the columns, and the records left out

    def __iter__(self) -> Iterator[pa.Array]:
        if needs_spark(self.source, self.reading):
            tokens = self._tokenized_by_spark()
            bad = tokens.manifest.get("skipped", {}).get("records", {})
            self.read = {"bad_records": sum(bad.values())}
            yield from tokens.token_lists()
        elif stored := stored_result(self.source):
            yield from stored.token_lists()
        else:
            yield from self._files(local_files(self.source))

    def _files(self, files: list[Path]) -> Iterator[pa.Array]:
        notes = Notes()
        for file in files:
            settings = ReadSettings(**{**self._usual_column(file.name), **self.reading})
            records = Records(str(file), settings, notes=notes)
            if format_of(file.name, settings) != "parquet":
                yield from records.from_blocks(read_blocks(file))
                continue
            try:
                yield from map(records.from_column, _parquet(file, settings, notes))
            except (OSError, pa.ArrowException) as error:
                raise InputError(f"Cannot read {file}: {error}. Check the file.") from None
        notes.check()
        self.read = {"columns": sorted(notes.columns), "bad_records": notes.skipped.total()}

    def _usual_column(self, name: str) -> dict[str, Any]:
        """The one that was named for training, where the input is sure to have columns."""
        kind = (
            "table" if name.startswith("table:") else format_of(name, ReadSettings(**self.reading))
        )
        return (
            {} if kind in ("text", "baskets") else {"text_column": self.trained.get("text_column")}
        )

    def _tokenized_by_spark(self) -> Tables:
        """Every token is kept, so that those unknown to the model count."""
        usual = TextSettings()
        own = vars(TextSettings.within(self.trained))
        options = {name: own[name] for name in OPTIONS if own[name] != getattr(usual, name)}
        name = str(self.source) if isinstance(self.source, str | Path) else "table:"
        options |= self._usual_column(name)
        source = str(self.source.absolute()) if isinstance(self.source, Path) else self.source
        stored: Tables = spark_embed.tokenize(source, min_count=1, **{**options, **self.reading})
        return stored


def _parquet(file: Path, settings: ReadSettings, notes: Notes) -> Iterator[pa.Array]:
    table = pq.ParquetFile(file)
    fields = _leaves(table.schema_arrow.empty_table()).schema
    textual = [column.name for column in fields if _is_textual(column.type)]
    name = columns.choose(str(file), fields.names, textual, settings.text_column)
    if name not in textual:
        listed = columns.listed(fields.names)
        raise InputError(f"The column {name!r} of {file} is neither text nor tokens. {listed}")
    notes.columns[name.strip().casefold()] += 1
    notes.took(str(file), name, fields.names, settings.text_column, FRAME)
    for batch in table.iter_batches(4096, columns=[name]):
        for values in _leaves(pa.table(batch))[name].chunks:
            is_list = pa.types.is_nested(values.type)
            yield values.cast(pa.list_(pa.string()) if is_list else pa.string())


def _leaves(table: pa.Table) -> pa.Table:
    """A nested field becomes a column such as `data.text`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _is_textual(kind: pa.DataType) -> bool:
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return bool(pa.types.is_integer(kind.value_type) or _is_textual(kind.value_type))
    return getattr(kind, "value_type", kind) in (pa.string(), pa.large_string())
