"""The one reader: from paths, catalog tables or a DataFrame to rows of (source, split, data).

Spark reads Parquet and tables as columns. Of every other file it delivers the unpacked bytes, cut
at line feeds, and `text/records.py` parses them: Spark's own parsers would turn bad bytes and
broken records into replacement characters and nulls.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, IntegralType, StringType

from spark_embed.declaring import flag_name
from spark_embed.errors import InputError
from spark_embed.progress import log
from spark_embed.settings import EmbedSettings, ReadSettings
from spark_embed.spark.reading.feeds import explained_read_errors
from spark_embed.spark.reading.listing import TABLE, Inputs, Listing, spark_hides
from spark_embed.spark.runtime.files import copy
from spark_embed.spark.runtime.session import configured
from spark_embed.spark.runtime.workspace import Workspace
from spark_embed.storage.places import Entry
from spark_embed.text import columns
from spark_embed.text.formats import format_of, needs_one_reader, spark_splits

_OPEN_COST = 32 << 10  # At Spark's 4 MB, tiny files would make thousands of tiny pieces.
_FROM_FILE = "_metadata.file_path", "_metadata.file_block_start"


class Feed(NamedTuple):
    """Sorted by source and then by split, the rows are in the corpus's own order."""

    frame: DataFrame
    is_bytes: bool  # Otherwise each row is a document: a text or a list of tokens, as binary.


@dataclass
class Documents:
    feeds: list[Feed] = field(default_factory=list)
    inputs: list[dict[str, Any]] = field(default_factory=list)
    originals: dict[str, str] = field(default_factory=dict)  # of the files read through a copy
    spark_settings: dict[str, object] = field(default_factory=dict)
    lopsided: bool = False  # One task has to read much more than its share.
    id_column: str | None = None
    planned_by_user: bool = False  # A DataFrame or a view may be any query.


@contextmanager
def _explained(subject: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except (AnalysisException, ParseException) as error:
        said = re.split(r"\s*(?:SQLSTATE|\n)", str(error).strip())[0].rstrip(";. ")
        raise InputError(f"{subject}: {said}. {remedy}") from None


def _filtered(frame: DataFrame, settings: ReadSettings) -> DataFrame:
    with _explained("--where", "It sees partition folders, and the columns of Parquet and tables."):
        return frame.where(settings.where) if settings.where else frame


def _id_column(settings: ReadSettings) -> str | None:
    return settings.id_column if isinstance(settings, EmbedSettings) else None


def is_textual(kind: DataType) -> bool:
    if isinstance(kind, ArrayType):
        return isinstance(kind.elementType, StringType | IntegralType)
    return isinstance(kind, StringType)


def _column(frame: DataFrame, name: str) -> Column:
    return frame["`" + name.replace("`", "``") + "`"]


def _column_feed(
    source: str, frame: DataFrame, place: Sequence[Column | str], settings: ReadSettings
) -> Feed:
    textual = [column.name for column in frame.schema if is_textual(column.dataType)]
    name = columns.choose(source, frame.columns, textual, settings.text_column)
    if name not in textual:
        raise InputError(
            f"The column {name!r} of {source} holds neither strings nor arrays of strings or "
            f"integers. Name another with --text-column: {', '.join(textual) or 'there is none'}."
        )
    data, key = _column(frame, name), _id_column(settings)
    # As binary, since Spark lets invalid UTF-8 through and pyarrow would trust it.
    is_list = isinstance(frame.schema[name].dataType, ArrayType)
    data = data.cast("array<string>").cast("array<binary>") if is_list else data.cast("binary")
    keys = [_column(frame, columns.choose_id(source, frame.columns, key))] if key else []
    chosen = _filtered(frame, settings).select(*place, data, *(k.cast("string") for k in keys))
    return Feed(chosen.toDF("source", "split", "data", *["key"] * len(keys)), False)


def _frame_feed(source: str, frame: DataFrame, settings: ReadSettings) -> Feed:
    return _column_feed(
        source, frame, [F.lit(source), F.spark_partition_id().cast("long")], settings
    )


def _check_options(settings: ReadSettings, formats: set[str]) -> None:
    applies = {
        "text_column": formats - {"text"},
        "document": formats & {"text"},
        "quotes": formats & {"csv", "tsv"},
        "encoding": formats - {"parquet", "table"},
        "input_format": formats - {"table"},
    }
    if _id_column(settings) and "text" in formats:
        raise InputError("Plain text has no columns. Remove --id-column: `position` is the line.")
    for name, some in applies.items():
        if not some and getattr(settings, name) != getattr(ReadSettings, name):
            raise InputError(
                f"{flag_name(name)} has no effect on input in {' and '.join(sorted(formats))} "
                "format. Remove it, or name the files' --input-format."
            )


def from_frame(frame: DataFrame, settings: ReadSettings) -> Documents:
    _check_options(settings, {"table"})
    feeds = [_frame_feed("the DataFrame", frame, settings)]
    return Documents(feeds, id_column=_id_column(settings), planned_by_user=True)


def from_inputs(space: Workspace, inputs: Inputs, settings: ReadSettings) -> Documents:
    spark, listings, files = space.spark, inputs.listings, inputs.files
    documents = Documents(inputs=inputs.described(settings), planned_by_user=bool(inputs.tables))
    documents.id_column = _id_column(settings)
    for table in inputs.tables:
        with _explained(
            table, "Check the name, and run under a spark-submit that has the catalog."
        ):
            frame = spark.table(table.removeprefix(TABLE))
            documents.feeds.append(_frame_feed(table, frame, settings))
    _check_options(settings, {about["format"] for about in documents.inputs})
    space.facts.counts["files"] = len(files)
    if hidden := [path for listing in listings for path in listing.skipped]:
        log.warning(
            "Skipping %d hidden files, such as %s. Name one to read it.", len(hidden), hidden[0]
        )
        space.facts.skip("hidden_files", hidden)
    if files:
        _plan_splits(documents, files, space.cores, settings)
        with (
            configured(spark, documents.spark_settings),
            explained_read_errors(documents.originals),
        ):
            documents.feeds += _file_feeds(space, listings, documents.originals, settings)
    return documents


def _plan_splits(
    documents: Documents, files: list[Entry], cores: int, settings: ReadSettings
) -> None:
    total = sum(entry.size + _OPEN_COST for entry in files)
    whole = max((e.size for e in files if needs_one_reader(e.path.name, settings)), default=0)
    single = max((e.size for e in files if not spark_splits(e.path.name)), default=0)
    documents.lopsided = max(whole, single) > max(1.25 * total / cores, 4 << 20)
    documents.spark_settings = {"spark.sql.files.openCostInBytes": _OPEN_COST}
    if whole:  # Spark cuts files at min(maxPartitionBytes, total / minPartitionNum).
        documents.spark_settings |= {
            "spark.sql.files.maxPartitionBytes": max(whole, min(total // cores, 128 << 20)),
            "spark.sql.files.minPartitionNum": 1,
        }
    if files[0].path.local:  # Listing a local disk needs no job.
        documents.spark_settings["spark.sql.sources.parallelPartitionDiscovery.threshold"] = 2**30


def _file_feeds(
    space: Workspace, listings: list[Listing], originals: dict[str, str], settings: ReadSettings
) -> Iterator[Feed]:
    """One for Parquet and one for the rest; with a filter, for each partitioned folder."""
    groups: dict[tuple[bool, str | None], list[str]] = {}
    seen: set[str] = set()
    for listing in listings:
        fresh = [entry.path for entry in listing.files if entry.path.uri not in seen]
        seen.update(path.uri for path in fresh)
        kinds = [format_of(path.name, settings) == "parquet" for path in fresh]
        base = listing.root.uri if settings.where and listing.is_folder else None
        agrees = listing.spark_agrees and not space.run.uri.startswith(listing.root.uri + "/")
        if agrees and len(fresh) == len(listing.files) and len(set(kinds)) == 1:
            fresh, kinds = [listing.root], kinds[:1]  # far quicker than thousands of names
        for path, is_parquet in zip(fresh, kinds, strict=True):
            if spark_hides(path.name):
                visible = space.scratch / f"copy-{len(originals)}{path.name}"
                copy(space.spark, path, visible)
                path, originals[visible.name] = visible, str(path)
            groups.setdefault((is_parquet, base), []).append(path.pattern)
    for (is_parquet, base), patterns in groups.items():
        yield _file_feed(space.spark, patterns, is_parquet, base, settings)


def _file_feed(
    spark: SparkSession,
    patterns: list[str],
    is_parquet: bool,
    base: str | None,
    settings: ReadSettings,
) -> Feed:
    reader = spark.read.option(*(("basePath", base) if base else ("recursiveFileLookup", "true")))
    if is_parquet:
        source = patterns[0].removeprefix("file:")
        with _explained(source, "Give Parquet files of one schema."):
            frame = reader.option("mergeSchema", "true").parquet(*patterns)
        return _column_feed(source, frame, _FROM_FILE, settings)
    lines = reader.text(patterns, lineSep="\n").withColumnRenamed("value", " bytes")
    lines = _filtered(lines, settings).selectExpr(*_FROM_FILE, "binary(` bytes`)")
    return Feed(lines.toDF("source", "split", "data"), True)
