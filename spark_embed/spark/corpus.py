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
from spark_embed.spark import parquet, phrases
from spark_embed.spark.packets import Packet, tally
from spark_embed.spark.pieces import COUNTS, PIECE, tokenize
from spark_embed.spark.readers import Documents
from spark_embed.spark.store import Output
from spark_embed.spark.vocabulary import (
    Vocabulary,
    build_vocabulary,
    load_vocabularies,
    save_vocabularies,
)
from spark_embed.spark.workspace import Batches, Workspace

# Word ids (-1 if unknown), the documents' lengths, and their numbers in the corpus.
Encoded = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Corpus:
    pieces: DataFrame
    vocabulary: Broadcast[Vocabulary]
    encode: Callable[[Packet], Encoded]

    def chunker(self, settings: WindowSettings) -> Callable[[Packet], Chunks]:
        encode = self.encode
        return lambda piece: cut(*encode(piece), settings.window, salt(settings.seed, "deal"))


def from_documents(space: Workspace, documents: Documents, settings: TextSettings) -> Corpus:
    with space.stopwatch.stage("tokenize"):
        pieces = tokenize(space, documents, settings)
    joined = None
    if settings.phrases:
        with space.stopwatch.stage("phrases"):
            pieces, joined = phrases.learn(space, pieces, settings)
        space.counts["phrases"] = len(joined)
    with space.stopwatch.stage("count words"):
        words = build_vocabulary(space, pieces.packets.only(COUNTS), settings)
        vocabulary = space.broadcast(replace(words, phrases=joined))
    space.results["most_frequent"] = words.words[:10].to_pylist()
    numbering = space.broadcast(pieces.numbering)

    def encode(piece: Packet) -> Encoded:
        (words, ids, lengths), runs = piece.arrays, numbering.value[piece.group]
        numbers = np.concatenate([np.arange(first, first + size) for first, size in runs])
        return vocabulary.value.ids(words)[ids], lengths, numbers

    return Corpus(pieces.packets.only(PIECE), vocabulary, encode)


def save(space: Workspace, corpus: Corpus) -> None:
    encode = corpus.encode

    def rows(pieces: Iterator[Packet]) -> Batches:
        for ids, lengths, numbers in map(encode, pieces):
            known = ids >= 0
            offsets = np.append(0, np.cumsum(known, dtype=np.int32)[np.cumsum(lengths) - 1])
            tokens = pa.ListArray.from_arrays(offsets.astype(np.int32), ids[known])
            yield from parquet.batches(document=numbers, ids=tokens)

    with space.stopwatch.stage("write"):
        parquet.save(space, "tokens", "document long, ids array<int>", corpus.pieces, rows)
        save_vocabularies(space, corpus.vocabulary)


def load(space: Workspace, output: Output) -> Corpus:
    def pack(batch: pa.RecordBatch) -> Iterator[Packet]:
        ids, numbers = batch["ids"], batch["document"]
        yield Packet(
            PIECE,
            hash((numbers[0].as_py(),)) % 2**31,
            0,
            (ids.flatten(), ids.value_lengths(), numbers),
        )
        yield tally(COUNTS, len(batch))

    def encode(piece: Packet) -> Encoded:
        ids, lengths, numbers = piece.arrays
        return ids.copy(), lengths, numbers.copy()  # Writable, as the kernel was compiled for.

    with space.stopwatch.stage("read"), space.small_rows():
        pieces = space.settle(parquet.load(space, output, "tokens", pack))
        output.expect("tokens", pieces.total(COUNTS))
        return Corpus(pieces.only(PIECE), load_vocabularies(space, output)[0], encode)
