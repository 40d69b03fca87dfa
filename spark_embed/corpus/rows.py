"""Reading named columns: the rows of an event log, an edge list or a list of pairs."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.config.settings import MAX_TOKEN_BYTES, TextSettings
from spark_embed.corpus import feeds, findings
from spark_embed.corpus.frames import Documents
from spark_embed.corpus.pieces import NotesReport, added_notes, read_feeds
from spark_embed.corpus.text.columns import CAST
from spark_embed.engine.adapter import Shared
from spark_embed.engine.messages import Batches, Message
from spark_embed.engine.tables import ScratchTable
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError
from spark_embed.storage.folder import gathered

# These are millions of short rows, for which large batches and compiled code pay.
_NARROW_ROWS = {
    "spark.sql.execution.arrow.maxRecordsPerBatch": 50_000,
    "spark.sql.codegen.wholeStage": "true",
}


def as_ids(values: pa.Array, column: str) -> pa.StringArray:
    """As they stand, with null for an empty one. A float must be a whole number."""
    try:
        if pa.types.is_floating(values.type):
            if (pc.max(pc.abs(values)).as_py() or 0) > 2 ** (24 if values.type == "float" else 53):
                raise pa.ArrowInvalid("too large to be exact")
            values = pc.if_else(pc.is_nan(values), None, values).cast(pa.int64())
        ids = values.cast(pa.string())
        ids.validate(full=True)  # Spark lets invalid UTF-8 through.
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        remedy = CAST if pa.types.is_floating(values.type) else "Give one string or integer a row"
        raise InputError(f"The column {column!r} holds no ids: {error}. {remedy}.") from None
    lengths = pc.binary_length(ids)
    if (pc.max(lengths).as_py() or 0) > MAX_TOKEN_BYTES:
        raise InputError(
            f"The column {column!r} has a value of over {MAX_TOKEN_BYTES:,} bytes. Name one of ids."
        )
    return pc.if_else(pc.equal(lengths, 0), None, ids) if pc.min(lengths).as_py() == 0 else ids


def read(
    space: Workspace,
    documents: Documents,
    settings: TextSettings,
    convert: Callable[[list[pa.Array]], Iterable[Message]],
    kept: tuple[type[Message], ...],
    reported: type[Message],
) -> ScratchTable:
    """`convert` gets batches of the settings' `row_columns`, in their order."""
    originals, carried = documents.originals, documents.carried

    def task(
        feed: int, rows: feeds.Rows, bundles: Shared[list[bytes]] | None, batches: Batches
    ) -> Iterator[Message]:
        if rows is feeds.Rows.COLUMNS:
            for batch in gathered(batches):
                yield from convert(batch.columns)
            return
        reader = feeds.FeedReader(settings, rows, originals, carried, bundles)
        for runs in feeds.pieces(reader.documents(batches), feeds.PIECE_BYTES):
            yield from convert(pa.concat_arrays([run.data.field("key") for run in runs]).flatten())
        yield NotesReport(reader.notes.dumps())

    if all(feed.rows is feeds.Rows.COLUMNS for feed in documents.feeds):
        documents.spark_settings |= _NARROW_ROWS
    with space.results.stage("read"):
        table = read_feeds(space, documents, task, kept, (reported, NotesReport))
    (notes := added_notes(documents.notes, table)).tally["lists"] += 1  # Ids are not tokenized.
    names = (repr(name) for some in settings.row_columns.values() for name in some)
    notes.readings[f"columns {', '.join(names)}"] += 1
    findings.check_notes(space, notes, settings, every_document=False)
    return table
