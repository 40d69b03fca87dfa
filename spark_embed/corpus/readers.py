"""The one reader: from paths, catalog tables or a DataFrame to rows of (source, split, data)."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_embed.config.fields import flag_name
from spark_embed.config.settings import ReadSettings
from spark_embed.corpus.file_feeds import add_files
from spark_embed.corpus.findings import skip_files
from spark_embed.corpus.frames import Documents, column_feed, is_textual
from spark_embed.corpus.listing import Inputs
from spark_embed.corpus.text.columns import Keys, none_in_text
from spark_embed.corpus.text.formats import format_of
from spark_embed.engine.adapter import partitions
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError
from spark_embed.progress import log

__all__ = ["Documents", "from_frame", "from_inputs", "is_textual"]


def _add_frame(
    space: Workspace, documents: Documents, source: str, frame: DataFrame, settings: ReadSettings
) -> None:
    place = F.lit(source), F.spark_partition_id().cast("long")
    documents.feeds.append(feed := column_feed(source, frame, place, settings, documents.notes))
    # However many splits a file has, all its rows may be in one row group.
    files = len(frame.inputFiles()) or space.cores
    documents.lopsided |= files < space.cores or partitions(feed.frame) < space.cores


def _check_options(settings: ReadSettings, formats: set[str]) -> None:
    # Unless the format is given, only their lines show whether files hold JSON.
    plain = formats & {"text", "baskets"} if settings.input_format else set()
    applies = {
        "text_column": formats - plain,
        "document": formats & {"text"},
        "quotes": formats & {"csv", "tsv", "baskets"},
        "encoding": formats - {"parquet", "table"},
        "input_format": formats - {"table"},
    }
    if Keys.of(settings) and plain:
        raise none_in_text()
    for name, some in applies.items():
        if not some and getattr(settings, name) != getattr(ReadSettings, name):
            raise InputError(
                f"{flag_name(name)} has no effect on input in {' and '.join(sorted(formats))} "
                "format. Remove it, or name the files' --input-format."
            )


def from_frame(space: Workspace, frame: DataFrame, settings: ReadSettings) -> Documents:
    _check_options(settings, {"table"})
    documents = Documents(carried=Keys.of(settings), planned_by_user=True)
    _add_frame(space, documents, "the DataFrame", frame, settings)
    return documents


def from_inputs(space: Workspace, inputs: Inputs, settings: ReadSettings) -> Documents:
    listings, files = inputs.listings, inputs.files
    formats = {format_of(file.path, settings) for file in files}
    documents = Documents(carried=Keys.of(settings), planned_by_user=bool(inputs.tables))
    documents.names = [*inputs.tables] + [file.path for file in files]
    for name, table in inputs.tables.items():
        _add_frame(space, documents, name, table.frame, settings)
    _check_options(settings, formats | ({"table"} if inputs.tables else set()))
    space.results.counts["files"] = len(files)
    if hidden := sorted(path for listing in listings for path in listing.skipped):
        log.warning(
            "Skipping %d hidden files, such as %s. Name one to read it.", len(hidden), hidden[0]
        )
        skip_files(space, "hidden_files", hidden)
    if files:
        add_files(space, documents, inputs, settings)
    return documents
