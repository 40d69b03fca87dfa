"""Inside a task: from a feed's rows to pieces of about 16 MB of documents."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from itertools import groupby
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.config.settings import ReadSettings
from spark_embed.corpus.listing import unbundled
from spark_embed.corpus.text.columns import Keys
from spark_embed.corpus.text.files import unreadable
from spark_embed.corpus.text.notes import Notes
from spark_embed.corpus.text.records import Records, keyed
from spark_embed.corpus.text.streams import damaged, unpacked
from spark_embed.engine.adapter import Shared
from spark_embed.engine.messages import Batches
from spark_embed.errors import InputError

PIECE_BYTES = 16 << 20
SHARED_BYTES = 4 << 20  # of the text that one task hands to another


class Rows(Enum):
    DOCUMENTS = "texts or lists of tokens, as binary"
    COLUMNS = "just the columns of events or links, whose order does not matter"
    LINES = "the lines of a split"
    PACKED = "a packed file as it is stored, cut at line feeds; its size stands for the split"
    FILES = "numbers of bundles of paths, of small local files"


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


def _bytes(runs: Iterable[Run], rows: Rows) -> Iterator[bytes]:
    """The rows joined again by the line feeds at which Spark cut them."""
    size = 0
    for number, run in enumerate(runs):
        yield (block := b"\n" * bool(number) + b"\n".join(lines := run.data.to_pylist()))
        size += len(block)
    # Spark drops the last line feed. Without it, a blank last line would not be a line.
    if size < run.split if rows is Rows.PACKED else not lines[-1]:
        yield b"\n"


def packed_files(
    batches: Batches, originals: dict[str, str]
) -> Iterator[tuple[str, Iterator[bytes]]]:
    for uri, runs in groupby(_runs(batches), lambda run: run.source):
        yield source_name(uri, originals), _bytes(runs, Rows.PACKED)


@dataclass
class FeedReader:
    settings: ReadSettings
    rows: Rows
    originals: dict[str, str]
    carried: Keys | None
    bundles: Shared[list[bytes]] | None
    notes: Notes = field(default_factory=Notes)

    def documents(self, batches: Batches) -> Iterator[Run]:
        for source, split, arrays in self._splits(batches):
            yield from (Run(source, split, array) for array in arrays if len(array))

    def _splits(self, batches: Batches) -> Iterator[tuple[str, int, Iterator[pa.Array]]]:
        def records(source: str) -> Records:
            return Records(source, self.settings, self.carried, self.notes)

        if self.bundles:
            for path in unbundled(self.bundles.value, batches):
                yield path, 0, records(path).from_small_file(_read(path))
            return
        for (uri, split), runs in groupby(_runs(batches), lambda run: run[:2]):
            reader = records(source := source_name(uri, self.originals))
            if self.rows is Rows.DOCUMENTS:
                yield source, split, map(reader.from_column, (run.data for run in runs))
            elif self.rows is Rows.PACKED:
                blocks = unpacked(source, _bytes(runs, self.rows))
                yield source, split, reader.from_blocks(blocks, whole=True)
            else:
                yield source, split, reader.from_blocks(_bytes(runs, self.rows), split == 0)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise unreadable(path, error) from None


def pieces(runs: Iterable[Run], limit: int) -> Iterator[list[Run]]:
    """Of up to `limit` bytes. A larger document is a piece by itself."""
    held: list[Run] = []
    filled = 0
    for run, size in (part for whole in runs for part in _parts(whole, limit)):
        if held and (filled + size > limit or run.data.type != held[0].data.type):
            yield held
            held, filled = [], 0
        held.append(run)
        filled += size
    if held:
        yield held


def _parts(run: Run, limit: int) -> Iterator[tuple[Run, int]]:
    if (size := run.data.nbytes) <= limit or len(run.data) == 1:
        yield run, size
        return
    for half in (run.data[: len(run.data) // 2], run.data[len(run.data) // 2 :]):
        yield from _parts(run._replace(data=half), limit)


def fragments(text: pa.StringArray) -> Iterator[pa.StringArray]:
    """One long document, cut after spaces into shorter ones."""
    data, start = text[0].as_buffer().to_pybytes(), 0
    while start < len(data):
        stop = data.find(b" ", start + SHARED_BYTES) + 1 or len(data)
        yield pa.array([data[start:stop]]).view(pa.string())
        start = stop
