"""The one pass over the text: tokenize it into pieces, each with a word list of its own."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from spark_embed.config.settings import MAX_TOKEN_BYTES, TextSettings
from spark_embed.corpus import checks, feeds, findings
from spark_embed.corpus.numbering import Numbering, numbered
from spark_embed.corpus.readers import Documents
from spark_embed.corpus.sums import Counts, groups_for
from spark_embed.corpus.text import segmentation
from spark_embed.corpus.text.columns import Keys
from spark_embed.corpus.text.notes import Notes, check_rows
from spark_embed.corpus.text.tokenized import Tokenized
from spark_embed.corpus.text.tokenizer import Tokenizer
from spark_embed.corpus.vocabulary import Vocabulary, build_vocabulary, count_words
from spark_embed.engine.adapter import Shared
from spark_embed.engine.messages import Batches, Message, Types
from spark_embed.engine.settings import configured
from spark_embed.engine.stream import Stream
from spark_embed.engine.tables import ScratchTable
from spark_embed.engine.worker import task_number
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError

_PIECES_A_TASK = 1_000_003  # a prime, so that pieces spread evenly over any number of tasks
_OWN_PIECES = 32  # A partition with more is skewed, and its task hands the rest on.


class _Places(NamedTuple):
    """Where the runs of documents in a piece came from, and where in the piece they start."""

    sources: pa.Array
    splits: np.ndarray
    starts: np.ndarray
    keys: pa.Array  # of each document, if columns are carried through


class Piece(Message):
    """About 16 MB of documents, tokenized against a word list of their own."""

    piece: int
    text: Tokenized
    keys: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))


class _Runs(Message):
    """A piece's runs of documents, and its figures."""

    piece: int
    sources: pa.Array
    splits: np.ndarray
    sizes: np.ndarray
    empty: int
    single: int
    tokens: int
    long_tokens: int
    longest: int


class NotesReport(Message):
    notes: str


class _Deferred(Message):
    """Part of a piece, to be tokenized by another task."""

    piece: int
    part: int
    text: pa.Array
    places: _Places


class _Fragment(Message):
    piece: int
    part: int
    notes: str
    text: Tokenized
    places: _Places


class Listed(Message):
    """The length of a piece's word list."""

    words: int


@dataclass(frozen=True)
class Pieces:
    tables: list[ScratchTable]
    numbering: Numbering
    sources: list[tuple[int, str]]  # each one's first number, and its name; for `every_document`
    held_out: pa.Table | None = None  # a sample of a split of events

    def only(self, kind: type[Message]) -> Stream:
        return reduce(add, (table.only(kind) for table in self.tables))

    def vocabulary(
        self, space: Workspace, settings: TextSettings, known: pa.Array | None = None
    ) -> Vocabulary:
        listed = sum(piece.words for table in self.tables for piece in table.reported(Listed))
        groups = groups_for(space, listed)
        return build_vocabulary(space, self.only(Counts), groups, settings, known)


def with_counts(number: int, text: Tokenized) -> Iterator[Message]:
    yield from (Piece(number, text), Listed(len(text.words)), *count_words(text.words, text.ids))


_REPORTS = _Runs, NotesReport, Listed
_FINISHED = Piece, Counts, *_REPORTS


@dataclass(frozen=True)
class _Pass:
    settings: TextSettings
    originals: dict[str, str]
    lopsided: bool
    carried: Keys | None
    every_document: bool  # also those without a token
    trusts_lists: bool  # to hold tokens, however long

    def read(
        self, feed: int, rows: feeds.Rows, bundles: Shared[list[bytes]] | None, batches: Batches
    ) -> Iterator[Message]:
        """Tokenize, but defer to a second stage what would keep one task busy while others idle."""
        reader = feeds.FeedReader(self.settings, rows, self.originals, self.carried, bundles)
        # Spark may give one task a partition of each feed.
        tokenizer, first = Tokenizer(self.settings), task_number() * _PIECES_A_TASK + (feed << 40)
        lopsided, notes = self.lopsided and not bundles, reader.notes
        limit = feeds.SHARED_BYTES if lopsided else feeds.PIECE_BYTES
        for number, runs in enumerate(feeds.pieces(reader.documents(batches), limit), first):
            sources, splits, arrays = zip(*runs, strict=True)
            starts = np.cumsum([0, *map(len, arrays[:-1])])
            data = pa.concat_arrays(arrays)
            data, keys = data.flatten() if self.carried else (data, pa.array([], pa.string()))
            places = _Places(pa.array(sources), np.array(splits), starts, keys)
            is_list = pa.types.is_list(data.type)
            notes.tally["lists" if is_list else "texts"] += len(data) - data.null_count
            notes.tally.update({} if is_list else segmentation.survey(data))
            is_long = len(data) == 1 and not is_list and data.nbytes > 2 * feeds.SHARED_BYTES
            lopsided |= rows is feeds.Rows.DOCUMENTS and number - first >= _OWN_PIECES
            if is_long or (lopsided and data.nbytes > feeds.SHARED_BYTES // 4):
                for part, text in enumerate(feeds.fragments(data) if is_long else [data]):
                    yield _Deferred(number, part, text, places)
                notes.tally.update(deferred=1, fragmented=is_long)
            else:
                yield from self._finish(number, self._encode(tokenizer, data, notes), places)
        yield NotesReport(notes.dumps())

    def _encode(self, tokenizer: Tokenizer, data: pa.Array, notes: Notes) -> Tokenized:
        text, settings = tokenizer.documents(data), self.settings
        is_trusted = settings.lists or settings.item_separator or self.trusts_lists
        if pa.types.is_list(data.type) and not is_trusted:
            notes.count_sentences(text)
        return text

    def tokenize(self, part: _Deferred) -> list[_Fragment]:
        text = self._encode(Tokenizer(self.settings), part.text, notes := Notes())
        return [_Fragment(part.piece, part.part, notes.dumps(), text, part.places)]

    def join(self, number: int, parts: Iterable[_Fragment]) -> Iterator[Message]:
        held = list(parts)
        yield from (NotesReport(part.notes) for part in held)
        text = Tokenized.from_fragments([part.text for part in held])
        yield from self._finish(number, text, held[0].places)

    def whole(self, piece: _Deferred) -> Iterator[Message]:
        return self.join(piece.piece, self.tokenize(piece))

    def _finish(self, number: int, piece: Tokenized, places: _Places) -> Iterator[Message]:
        is_long = pc.binary_length(piece.words).to_numpy() > MAX_TOKEN_BYTES
        long_tokens = np.flatnonzero(is_long[piece.ids] if is_long.any() else [])
        if len(long_tokens):
            if not self.settings.skip_bad:
                document = np.searchsorted(np.cumsum(piece.lengths), long_tokens[0], "right")
                source = places.sources[np.searchsorted(places.starts, document, "right") - 1]
                raise InputError(
                    f"{source} has a token of over {MAX_TOKEN_BYTES:,} bytes. "
                    "Check --tokenizer, or leave such tokens out with --skip-bad."
                )
            piece = piece.without(is_long)
        filled = (piece.lengths > 0) | self.every_document
        sizes = np.add.reduceat(filled, places.starts, dtype=np.int64)
        empty, single = (int(np.sum(piece.lengths == size)) for size in (0, 1))
        figures = empty, single, len(piece.ids), len(long_tokens), int(piece.lengths.max())
        yield _Runs(number, places.sources, places.splits, sizes, *figures)
        if self.every_document:
            yield Piece(number, piece, places.keys)
        else:
            piece = piece._replace(lengths=piece.lengths[filled])
            yield from with_counts(number, piece)


def read_feeds(
    space: Workspace,
    documents: Documents,
    read: Callable[[int, feeds.Rows, Shared[list[bytes]] | None, Batches], Iterator[Message]],
    kept: Types,
    reported: Types,
) -> ScratchTable:
    """`read` gets a feed's number, its kind of rows and its bundles, and a task's share of it."""
    with (
        space.ordinary_rows(documents.planned_by_user),
        configured(space.spark, documents.spark_settings),
        feeds.explained_read_errors(documents.originals),
    ):
        once = partial(checks.refusing_once, (space.scratch / "refused").local)
        streams = (
            Stream.of_rows(
                frame, partial(once, partial(read, feed, rows, bundles)), *kept, *reported
            )
            for feed, (frame, rows, bundles) in enumerate(documents.feeds)
        )
        return space.materialize(reduce(add, streams), *reported)


def tokenize(
    space: Workspace,
    documents: Documents,
    settings: TextSettings,
    every_document: bool = False,
    trusts_lists: bool = False,
) -> Pieces:
    """With `every_document`, for a model's own tokenizer: nothing is left out, or counted."""
    about = documents.originals, documents.lopsided, documents.carried
    tasks = space.cores if documents.planned_by_user else documents.tasks or space.cores
    job = _Pass(settings, *about, every_document, trusts_lists)
    with space.results.stage("tokenize"):
        tables = [
            first := read_feeds(space, documents, job.read, (Piece, Counts, _Deferred), _REPORTS)
        ]
    notes = added_notes(documents.notes, first)
    if notes.tally["deferred"]:
        spread = first.only(_Deferred).exchange(F.col("piece") + F.col("part"), tasks)
        rest = spread.each(job.whole, *_FINISHED)
        if notes.tally["fragmented"]:
            parts = spread.each(job.tokenize, _Fragment)
            rest = parts.reduce_by("piece", tasks, job.join, *_FINISHED, order=("part",))
        with space.results.stage("tokenize", announce=False):
            tables.append(space.materialize(rest, *_REPORTS))
        added_notes(notes, tables[-1])
    findings.check_notes(space, notes, settings, every_document)
    runs = [report for table in tables for report in table.reported(_Runs)]
    if not settings.where:
        heard = {
            name for run in runs for name in run.sources.filter(pa.array(run.sizes > 0)).to_pylist()
        }
        findings.report_silent(space, documents.names, heard)
    if not runs:
        raise InputError("The input has no words. Check the path and --tokenizer.")
    pieces = Pieces(tables, *_number(space, runs, every_document))
    single = sum(run.single for run in runs)
    # A few long documents among many headings are text all the same.
    if not every_document and 2 * single > sum(run.tokens for run in runs):
        check_rows(single, space.results.counts["documents"])
    return pieces


def added_notes(notes: Notes, table: ScratchTable) -> Notes:
    for dumped in sorted(report.notes for report in table.reported(NotesReport)):
        notes.add(dumped)
    return notes


def _number(
    space: Workspace, pieces: list[_Runs], with_sources: bool
) -> tuple[Numbering, list[tuple[int, str]]]:
    columns = ((p.sources, p.splits, p.sizes, np.full(len(p.sizes), p.piece)) for p in pieces)
    runs = pa.concat_tables(pa.table(c, ["source", "split", "size", "piece"]) for c in columns)
    numbering, sources = numbered(runs, with_sources)
    counts = space.results.counts
    counts["documents"] = sum(int(each.sizes.sum()) for each in pieces)
    counts["empty_documents"] = sum(each.empty for each in pieces)
    counts["longest_document"] = max(each.longest for each in pieces)
    if long_tokens := sum(each.long_tokens for each in pieces):
        space.results.skip("long_tokens", long_tokens)
    return numbering, sources
