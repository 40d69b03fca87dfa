"""Inside a task: from a feed's rows to pieces of about 16 MB of documents."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.errors import InputError
from spark_embed.settings import MAX_RECORD_BYTES, ReadSettings
from spark_embed.spark.runtime.packets import Batches
from spark_embed.text.records import Records, damaged, keyed, too_long

PIECE_BYTES = 16 << 20


class Run(NamedTuple):
    """Consecutive rows, or documents, of one split of one source."""

    source: str
    split: int
    data: pa.Array


def source_name(uri: str, originals: dict[str, str]) -> str:
    path = unquote(uri)
    local = "/" + path.removeprefix("file:").lstrip("/") if path.startswith("file:") else path
    return originals.get(path.rpartition("/")[2], local)


@contextmanager
def explained_read_errors(originals: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        said = str(error)
        if "InputError" in said:
            raise
        if re.search("OutOfMemoryError|Too many bytes|NegativeArraySize|Cannot grow", said):
            raise InputError(
                "A record of the input is too large for Spark. Break long lines, for example "
                "with `fold -s -w 100000`, or give Spark more memory through spark-submit."
            ) from None
        if "native zStandard library not available" in said:
            raise InputError(
                "This Spark cannot read .zst files. Use Spark 4.1 or newer, or pack them with gzip."
            ) from None
        if found := re.search(r"(?:reading file|read footer for file):? (\S+?)\.?\s", said):
            raise damaged(source_name(found[1], originals)) from None
        if re.search(r"at org\.apache\.hadoop\.io\.compress\.", said):  # Spark 3.5 names no file.
            raise damaged("One of the packed input files") from None
        raise


def _runs(batches: Batches) -> Iterator[Run]:
    for source, split, data, *key in (batch.columns for batch in batches if len(batch)):
        data = keyed(data, *key) if key else data
        changed = pc.or_(pc.not_equal(source[1:], source[:-1]), pc.not_equal(split[1:], split[:-1]))
        starts = [0, *(place + 1 for place in pc.indices_nonzero(changed).to_pylist())]
        for start, stop in zip(starts, [*starts[1:], len(data)], strict=True):
            yield Run(source[start].as_py(), split[start].as_py(), data[start:stop])


def _bytes(source: str, runs: Iterable[Run]) -> Iterator[memoryview]:
    """The rows joined again by the line feeds at which Spark cut them."""
    for number, run in enumerate(runs):
        if (
            run.data.nbytes > MAX_RECORD_BYTES
            and pc.max(pc.binary_length(run.data)).as_py() > MAX_RECORD_BYTES
        ):
            raise too_long(source)
        yield memoryview(b"\n" * bool(number) + b"\n".join(rows := run.data.to_pylist()))
    if not rows[-1]:  # Without its line feed, a blank last line would not be a line.
        yield memoryview(b"\n")


@dataclass
class FeedReader:
    settings: ReadSettings
    is_bytes: bool
    originals: dict[str, str]
    id_column: str | None
    skipped: Counter[str] = field(default_factory=Counter)  # records, by source
    columns: set[str] = field(default_factory=set)  # those that were taken as the text

    def documents(self, batches: Batches) -> Iterator[Run]:
        for (uri, split), runs in groupby(_runs(batches), lambda run: run[:2]):
            source = source_name(uri, self.originals)
            records = Records(source, self.settings, self.id_column)
            if self.is_bytes:
                arrays = records.from_bytes(_bytes(source, runs))
            else:
                arrays = (records.from_column(run.data) for run in runs)
            yield from (Run(source, split, array) for array in arrays if len(array))
            if records.skipped:
                self.skipped[source] += records.skipped
            if records.column:
                self.columns.add(records.column.strip().casefold())


def pieces(runs: Iterable[Run]) -> Iterator[list[Run]]:
    """A document larger than a piece is a piece by itself."""
    held: list[Run] = []
    size = 0
    for run in (part for whole in runs for part in _parts(whole)):
        if held and (size + run.data.nbytes > PIECE_BYTES or run.data.type != held[0].data.type):
            yield held
            held, size = [], 0
        held.append(run)
        size += run.data.nbytes
    if held:
        yield held


def _parts(run: Run) -> Iterator[Run]:
    if run.data.nbytes <= PIECE_BYTES or len(run.data) == 1:
        yield run
        return
    for half in (run.data[: len(run.data) // 2], run.data[len(run.data) // 2 :]):
        yield from _parts(run._replace(data=half))


def fragments(text: pa.StringArray) -> Iterator[pa.StringArray]:
    """One long document, cut after spaces into shorter ones."""
    data, start = text[0].as_buffer().to_pybytes(), 0
    while start < len(data):
        stop = data.find(b" ", start + PIECE_BYTES // 2) + 1 or len(data)
        yield pa.array([data[start:stop]]).view(pa.string())
        start = stop
