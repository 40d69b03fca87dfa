"""The one pass over the text: tokenize it into pieces, each with a word list of its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.errors import InputError
from spark_embed.settings import TextSettings
from spark_embed.spark.packets import Packet
from spark_embed.spark.readers import Documents, source_name
from spark_embed.spark.vocabulary import count_packets
from spark_embed.spark.workspace import Batches, Settled, Workspace, task_number
from spark_embed.text.phrases import Tokenized
from spark_embed.text.tokenizer import Tokenizer

PIECE, RUNS, COUNTS = range(3)
PIECE_BYTES = 16 << 20


class _Run(NamedTuple):
    """Consecutive documents of one split of one source, within one piece."""

    source: str
    split: int
    piece: tuple[int, int]
    position: int
    documents: int


@dataclass(frozen=True)
class Pieces:
    packets: Settled
    # For each piece, the (first number, count) of its runs of documents. Numbers count through the
    # whole corpus, so they do not depend on how Spark split the files.
    numbering: dict[tuple[int, int], list[tuple[int, int]]]


def piece_packets(group: int, part: int, piece: Tokenized, reducers: int) -> Iterator[Packet]:
    yield Packet(PIECE, group, part, piece)
    yield from count_packets(COUNTS, piece.words, piece.ids, reducers)


def tokenize(space: Workspace, documents: Documents, settings: TextSettings) -> Pieces:
    originals, reducers = documents.originals, space.cores

    def task(batches: Batches) -> Iterator[Packet]:
        tokenizer = Tokenizer(settings)
        for part, (source, split, text) in enumerate(_pieces(batches)):
            starts = _run_starts(source, split)
            sources = [source_name(uri, originals) for uri in source.take(starts).to_pylist()]
            piece = tokenizer.encode(_decoded(text, starts, sources))
            sizes = np.add.reduceat(piece.lengths > 0, starts, dtype=np.int64)
            runs = pa.array(sources), split.take(starts).to_numpy(), sizes
            yield Packet(RUNS, task_number(), part, runs)
            piece = piece._replace(lengths=piece.lengths[piece.lengths > 0])
            yield from piece_packets(task_number(), part, piece, reducers)

    with space.small_rows():
        settled = space.settle(space.pack(documents.frame, task))
    runs = [
        _Run(source, splits[position], (group, part), position, int(sizes[position]))
        for _, group, part, (sources, splits, sizes) in settled.collect(RUNS)
        for position, source in enumerate(sources.to_pylist())
    ]
    firsts, number = {}, 0
    for run in sorted(runs):
        firsts[run], number = number, number + run.documents
    numbering: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for run in runs:
        numbering.setdefault(run.piece, []).append((firsts[run], run.documents))
    space.counts["documents"] = number
    return Pieces(settled, numbering)


def _pieces(batches: Batches) -> Iterator[list[pa.Array]]:
    """Columns of whole rows, with about PIECE_BYTES in all."""
    held, size = [], 0
    for batch in batches:
        ends = np.cumsum(pc.binary_length(batch[2]).to_numpy() + 16)
        start = 0
        while start < len(batch):
            before = ends[start - 1] if start else 0
            stop = min(int(np.searchsorted(ends, before + PIECE_BYTES - size)) + 1, len(batch))
            held.append(batch[start:stop].columns)
            size, start = size + ends[stop - 1] - before, stop
            if size >= PIECE_BYTES:
                yield [pa.concat_arrays(column) for column in zip(*held, strict=True)]
                held, size = [], 0
    if held:
        yield [pa.concat_arrays(column) for column in zip(*held, strict=True)]


def _run_starts(source: pa.Array, split: pa.Array) -> np.ndarray:
    changed = pc.or_(pc.not_equal(source[1:], source[:-1]), pc.not_equal(split[1:], split[:-1]))
    return np.concatenate([[0], pc.indices_nonzero(changed).to_numpy().astype(np.int64) + 1])


def _decoded(text: pa.Array, starts: np.ndarray, sources: list[str]) -> pa.StringArray:
    for start, stop, source in zip(starts, [*starts[1:], len(text)], sources, strict=True):
        try:
            text[start:stop].cast(pa.string())
        except pa.ArrowInvalid:
            raise InputError(f"{source} is not UTF-8 text. Convert it, or leave it out.") from None
    if text.buffers()[2].to_pybytes().count(0):
        row = pc.index(pc.match_substring(text, "\0"), True).as_py()
        source = sources[np.searchsorted(starts, row, "right") - 1]
        raise InputError(
            f"{source} holds NUL bytes, as binary and UTF-16 files do. "
            "Convert it to UTF-8 text, or leave it out."
        )
    return text.view(pa.string())
