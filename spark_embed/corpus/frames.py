"""What the readers give: DataFrames with rows of (source, split, data)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import (
    ArrayType,
    DataType,
    FractionalType,
    IntegralType,
    StringType,
    StructType,
)

from spark_embed.config.settings import ReadSettings
from spark_embed.corpus.carried import sql_type
from spark_embed.corpus.feeds import Rows
from spark_embed.corpus.sql import filtered
from spark_embed.corpus.text import columns
from spark_embed.corpus.text.notes import FRAME, Notes
from spark_embed.engine.adapter import Shared
from spark_embed.errors import InputError


class Feed(NamedTuple):
    """Sorted by source and then by split, the rows are in the corpus's own order."""

    frame: DataFrame
    rows: Rows
    bundles: Shared[list[bytes]] | None = None  # of the paths that the rows stand for


@dataclass
class Documents:
    feeds: list[Feed] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # of the tables and files
    originals: dict[str, str] = field(default_factory=dict)  # of the files read through a copy
    spark_settings: dict[str, object] = field(default_factory=dict)
    lopsided: bool = False  # One task has to read much more than its share.
    tasks: int | None = None  # that the files repay
    carried: columns.Keys | None = None
    planned_by_user: bool = False  # A DataFrame or a view may be any query.
    notes: Notes = field(default_factory=Notes)  # of the columns that the driver chose


class _Field(NamedTuple):
    name: str
    path: tuple[str, ...]
    kind: DataType


def is_textual(kind: DataType) -> bool:
    if isinstance(kind, ArrayType):
        return isinstance(kind.elementType, StringType | IntegralType)
    return isinstance(kind, StringType)


def _fields(
    kind: StructType, path: tuple[str, ...] = (), in_list: bool = False
) -> Iterator[tuple[tuple[str, ...], DataType]]:
    """Nested ones too. Through a list of structs, a path gives a list."""
    for member in kind:
        inner, own = member.dataType, (*path, member.name)
        yield own, ArrayType(inner) if in_list else inner
        if isinstance(inner, StructType):
            yield from _fields(inner, own, in_list)
        elif isinstance(inner, ArrayType) and isinstance(inner.elementType, StructType):
            yield from () if in_list else _fields(inner.elementType, own, True)


def _column(frame: DataFrame, path: Sequence[str]) -> Column:
    return frame[".".join("`" + name.replace("`", "``") + "`" for name in path)]


def _holds_floats(kind: DataType) -> bool:
    return isinstance(kind, ArrayType) and isinstance(kind.elementType, FractionalType)


def _text(
    source: str, frame: DataFrame, fields: list[_Field], settings: ReadSettings, notes: Notes
) -> Column:
    names, kinds = [field.name for field in fields], {field.name: field.kind for field in fields}
    textual = [name for name in names if is_textual(kinds[name])]
    floats = [name for name in names if _holds_floats(kinds[name])]
    name = columns.choose(source, names, textual or floats, settings.text_column)
    if name not in textual:
        # A pipeline passes its column alone, under a name that its user never gave.
        subject = f"The column {name!r}" if len(names) > 1 else "The column"
        remedy = "Give strings, or arrays of strings or integers"
        if name in floats or isinstance(kinds[name], IntegralType):
            remedy = columns.CAST if name in floats else columns.GROUP
        others = f" {columns.listed(names)}" if textual else ""
        raise InputError(
            f"{subject} of {source} holds {kinds[name].simpleString()[:60]}, which is neither "
            f"text nor tokens. {remedy}.{others}"
        )
    notes.took(source, name, names, settings.text_column, FRAME)
    data = _column(frame, fields[names.index(name)].path)
    # As binary, since Spark lets invalid UTF-8 through and pyarrow would trust it.
    is_list = isinstance(kinds[name], ArrayType)
    return data.cast("array<string>").cast("array<binary>") if is_list else data.cast("binary")


def column_feed(
    source: str,
    frame: DataFrame,
    place: Sequence[Column | str],
    settings: ReadSettings,
    notes: Notes,
) -> Feed:
    fields = [_Field(".".join(path), path, kind) for path, kind in _fields(frame.schema)]
    by_name, carried = {field.name: field for field in fields}, columns.Keys.of(settings)
    data = None if carried and carried.are_rows else _text(source, frame, fields, settings, notes)
    keys = []
    for key, column in carried.among(source, by_name).items() if carried else ():
        _, path, own = by_name[column]
        kind = "string" if carried and carried.is_id(key) else sql_type(column, own)
        notes.met_type(key, kind)
        keys.append(_column(frame, path).cast(kind).alias(key))
    if data is None:
        return Feed(filtered(frame, settings).select(*keys), Rows.COLUMNS)
    struct = [F.struct(*keys)] if keys else []
    chosen = filtered(frame, settings).select(*place, data, *struct)
    return Feed(chosen.toDF("source", "split", "data", *["key"] * len(struct)), Rows.DOCUMENTS)
