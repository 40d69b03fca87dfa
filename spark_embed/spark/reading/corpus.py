"""A corpus of word ids: made from documents, stored by `tokenize`, or read back from there."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame

from spark_embed.kernels.chunks import Chunks, cut
from spark_embed.kernels.hashing import salt
from spark_embed.settings import TextSettings, WindowSettings
from spark_embed.spark.reading import phrases
from spark_embed.spark.reading.pieces import COUNTS, PIECE, Pieces, numbers, tokenize
from spark_embed.spark.reading.readers import Documents
from spark_embed.spark.runtime.packets import Batches, Packet
from spark_embed.spark.runtime.workspace import Settled, Workspace
from spark_embed.spark.tables import parquet
from spark_embed.spark.tables.store import Output
from spark_embed.spark.tables.vocabulary import (
    Vocabulary,
    build_vocabulary,
    load_vocabularies,
    save_vocabularies,
)
from spark_embed.text.tokenizer import Tokenizer

# Word ids (-1 if unknown), the documents' lengths, and their numbers in the corpus.
Encoded = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Corpus:
    stored: Settled
    vocabulary: Broadcast[Vocabulary]
    encode: Callable[[Packet], Encoded]

    @property
    def pieces(self) -> DataFrame:
        return self.stored.only(PIECE)

    def chunker(self, settings: WindowSettings) -> Callable[[Packet], Chunks]:
        encode = self.encode
        return lambda piece: cut(*encode(piece), settings.window, salt(settings.seed, "deal"))


def from_documents(
    space: Workspace, read: Callable[[], Documents], settings: TextSettings, old: Vocabulary | None
) -> Corpus:
    """`old` is the vocabulary of a model that is continued."""
    if saved := space.restore("corpus"):
        (stored,), state = saved
        runs = {int(piece): runs for piece, runs in state["numbering"].items()}
        words = Vocabulary.fetch(space.journal, state["vocabulary"])
    else:
        pieces, words = _count(space, read(), settings, old)
        stored, runs = pieces.packets, pieces.numbering
        files = words.keep(space.journal, "corpus")
        space.checkpoint("corpus", [stored], numbering=runs, vocabulary=files)
    vocabulary, numbering = space.broadcast(words), space.broadcast(runs)

    def encode(piece: Packet) -> Encoded:
        words, ids, lengths = piece.arrays
        return vocabulary.value.ids(words)[ids], lengths, numbers(numbering.value[piece.group])

    return Corpus(stored, vocabulary, encode)


def _count(
    space: Workspace, documents: Documents, settings: TextSettings, old: Vocabulary | None
) -> tuple[Pieces, Vocabulary]:
    pieces, joined = tokenize(space, documents, settings), old.phrases if old else None
    if joined is not None or (settings.phrases and not old):
        with space.facts.stage("phrases"):
            if joined is None:
                pieces, joined = phrases.learn(space, pieces, settings)
            else:
                pieces = phrases.join(space, pieces, Tokenizer(settings, joined).joined)
        space.facts.counts["phrases"] = len(joined)
    with space.facts.stage("count words"):
        counts = pieces.packets.only(COUNTS)
        words = build_vocabulary(space, counts, settings, old.words if old else None)
    space.facts.results["most_frequent"] = words.words[:10].to_pylist()
    return pieces, replace(words, phrases=joined)


def save(space: Workspace, corpus: Corpus) -> None:
    encode = corpus.encode

    def rows(pieces: Iterator[Packet]) -> Batches:
        for ids, lengths, documents in map(encode, pieces):
            known = ids >= 0
            offsets = np.append(0, np.cumsum(known, dtype=np.int32)[np.cumsum(lengths) - 1])
            tokens = pa.ListArray.from_arrays(offsets.astype(np.int32), ids[known])
            yield from parquet.batches(document=documents, ids=tokens)

    with space.facts.stage("write"):
        parquet.save(space, "tokens", "document long, ids array<int>", corpus.pieces, rows)
        save_vocabularies(space, corpus.vocabulary)


def load(space: Workspace, output: Output) -> Corpus:
    def pack(batch: pa.RecordBatch) -> Iterator[Packet]:
        ids, documents = batch["ids"], batch["document"]
        yield Packet(
            PIECE,
            hash((documents[0].as_py(),)) % 2**31,
            0,
            (ids.flatten(), ids.value_lengths(), documents),
        )

    def encode(piece: Packet) -> Encoded:
        ids, lengths, documents = piece.arrays
        return ids.copy(), lengths, documents.copy()  # Writable, as the kernel was compiled for.

    if saved := space.restore("corpus"):
        pieces = saved[0][0]
    else:
        with space.facts.stage("read"):
            pieces = parquet.load(space, output, "tokens", pack)
        space.checkpoint("corpus", [pieces])
    return Corpus(pieces, load_vocabularies(space, output)[0], encode)
