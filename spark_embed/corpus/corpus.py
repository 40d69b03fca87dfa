"""A corpus of word ids: made from documents, stored by `tokenize`, or read back from there."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa

from spark_embed.config.settings import TextSettings, WindowSettings
from spark_embed.corpus import phrases
from spark_embed.corpus.documents import for_training
from spark_embed.corpus.events import held_out
from spark_embed.corpus.numbering import as_table, from_table, numbers
from spark_embed.corpus.pieces import Piece, Pieces
from spark_embed.corpus.readers import Documents
from spark_embed.corpus.text.tokenizer import Tokenizer
from spark_embed.corpus.vocabulary import (
    Vocabulary,
    load_vocabularies,
    save_vocabularies,
)
from spark_embed.engine import parquet
from spark_embed.engine.adapter import Shared
from spark_embed.engine.messages import Batches, Message
from spark_embed.engine.output import Output
from spark_embed.engine.stream import Stream
from spark_embed.engine.tables import ScratchTable
from spark_embed.engine.workspace import Workspace
from spark_embed.kernels.chunks import Chunks, cut
from spark_embed.kernels.hashing import salt

# Word ids (-1 if unknown), the documents' lengths, and their numbers in the corpus.
Encoded = tuple[np.ndarray, np.ndarray, np.ndarray]
_LONG_DOCUMENT = 1_000_000  # tokens


class _StoredPiece(Message):
    """Some rows of the table `tokens`."""

    piece: int
    ids: np.ndarray
    lengths: np.ndarray
    documents: np.ndarray


class CutPiece(Message):
    piece: int
    chunks: Chunks


@dataclass(frozen=True)
class Corpus:
    tables: list[ScratchTable]  # of pieces, which have a number in `piece`
    vocabulary: Shared[Vocabulary]
    encode: Callable[[Any], Encoded]  # a piece
    cut_already: Stream | None = None  # in place of the tables' pieces
    held_out: pa.Table | None = None
    sides: tuple[Shared[Vocabulary], Shared[Vocabulary]] | None = None  # of given pairs

    @property
    def pieces(self) -> Stream:
        return self.cut_already or reduce(add, self.tables)

    def chunker(self, settings: WindowSettings) -> Callable[[Any], Chunks]:
        if self.cut_already:  # Writable, as the kernels were compiled for.
            return lambda piece: Chunks(*map(np.copy, piece.chunks))
        encode = self.encode
        return lambda piece: cut(*encode(piece), settings.window, salt(settings.seed, "deal"))

    def spread(self, space: Workspace, settings: WindowSettings) -> "Corpus":
        """A piece holds whole documents. If one is over a core's share, deal out its chunks."""
        figures, chunker = space.results.counts, self.chunker(settings)
        share = figures["tokens"] // space.cores
        if figures.get("longest_document", 0) <= max(share, _LONG_DOCUMENT):
            return self
        size = max(share // 4, _LONG_DOCUMENT // 8)

        def split(piece: Any) -> Iterator[CutPiece]:
            parts = enumerate(chunker(piece).batches(size), piece.piece)
            return (CutPiece(number, chunks) for number, chunks in parts)

        parts = self.pieces.each(split, CutPiece)
        return replace(self, cut_already=parts.exchange("piece", space.cores))


def from_documents(
    space: Workspace,
    read: Callable[[], Documents],
    settings: TextSettings,
    old: Vocabulary | None,
    is_stored: bool,
) -> Corpus:
    """`old` is the vocabulary of a model that is continued."""
    if saved := space.restore("corpus", Piece):
        tables, state = saved
        runs, sample = from_table(state["numbering"]), state["held_out"]
        words = Vocabulary.from_state(state, "words")
    else:
        sample = (pieces := for_training(space, read(), settings, is_stored)).held_out
        pieces, words = _count(space, pieces, settings, old)
        tables, runs = [table.keeping(Piece) for table in pieces.tables], pieces.numbering
        state = {"numbering": as_table(runs), "held_out": sample, **words.as_state("words")}
        space.checkpoint("corpus", *tables, **state)
    vocabulary, numbering = space.broadcast(words), space.broadcast(runs)

    def encode(piece: Piece) -> Encoded:
        words, ids, lengths = piece.text
        return vocabulary.value.ids(words)[ids], lengths, numbers(numbering.value[piece.piece])

    return Corpus(tables, vocabulary, encode, held_out=sample)


def of_pairs(pairs: Stream, joint: Shared[Vocabulary], *sides: Shared[Vocabulary]) -> Corpus:
    """`pairs` are `CutPiece`s, so there is nothing to encode."""
    return Corpus([], joint, lambda piece: piece, pairs, sides=(sides[0], sides[1]))


def _count(
    space: Workspace, pieces: Pieces, settings: TextSettings, old: Vocabulary | None
) -> tuple[Pieces, Vocabulary]:
    joined = old.phrases if old else None
    if joined is not None or (settings.phrases and not old):
        with space.results.stage("phrases"):
            if joined is None:
                pieces, joined = phrases.learn(space, pieces, settings)
            else:
                pieces = phrases.join(space, pieces, Tokenizer(settings, joined).joined)
        space.results.counts["phrases"] = len(joined)
    with space.results.stage("count words"):
        words = pieces.vocabulary(space, settings, old.words if old else None)
    space.results.details["most_frequent"] = words.words[:10].to_pylist()
    return pieces, replace(words, phrases=joined)


def save(space: Workspace, corpus: Corpus) -> None:
    encode = corpus.encode

    def rows(pieces: Iterator[Any]) -> Batches:
        for ids, lengths, documents in map(encode, pieces):
            known = ids >= 0
            offsets = np.append(0, np.cumsum(known, dtype=np.int32)[np.cumsum(lengths) - 1])
            tokens = pa.ListArray.from_arrays(offsets.astype(np.int32), ids[known])
            yield from parquet.batches(document=documents, ids=tokens)

    with space.results.stage("write"):
        counts, schema = space.results.counts, "document long, ids array<int>"
        row_bytes = 12 + 4 * counts["tokens"] // counts["documents"]
        parquet.save(space, "tokens", schema, corpus.pieces, rows, row_bytes)
        if corpus.held_out is not None:
            parquet.save_held(space, "held_out", held_out.SCHEMA, corpus.held_out)
        save_vocabularies(space, corpus.vocabulary)


def load(space: Workspace, output: Output) -> Corpus:
    def pack(batch: pa.RecordBatch) -> Iterator[_StoredPiece]:
        ids, documents = batch["ids"], batch["document"].to_numpy()
        arrays = ids.flatten().to_numpy(), ids.value_lengths().to_numpy(), documents
        yield _StoredPiece(hash((int(documents[0]),)) % 2**31, *arrays)

    def encode(piece: _StoredPiece) -> Encoded:
        # Writable, as the kernel was compiled for.
        return piece.ids.copy(), piece.lengths, piece.documents.copy()

    if saved := space.restore("corpus", _StoredPiece):
        tables = saved[0]
    else:
        with space.results.stage("read"):
            tables = [parquet.load(space, output, "tokens", pack, _StoredPiece)]
        space.checkpoint("corpus", *tables)
    return Corpus(tables, load_vocabularies(space, output)[0], encode)
