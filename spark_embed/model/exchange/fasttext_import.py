"""Reading fastText's .bin, in a few hundred megabytes whatever its size.

A word's vector needs rows from all over the input matrix, and the file may be a packed stream. So
that matrix is copied to a scratch file, of which one part at a time is mapped.
"""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from spark_embed.config.settings import (
    MAX_BUCKETS,
    MAX_DIM,
    MAX_NGRAM,
    MAX_TOKEN_BYTES,
    MAX_VOCABULARY,
)
from spark_embed.errors import InputError
from spark_embed.kernels.ngrams import Hasher, NgramRows
from spark_embed.model.exchange import fasttext_layout as layout
from spark_embed.model.exchange.entries import Batch, Contents
from spark_embed.storage.folder import BY_FREQUENCY, as_lists

MAPPED_BYTES = 256 << 20  # of the n-grams' rows, and of the words that are composed together
_BLOCK_BYTES = 8 << 20


class Model:
    """The dictionary is read at once. `ngram_batches` must be used up before the `contents`."""

    def __init__(self, name: str, member: str | None, blocks: Iterator[bytes]):
        self._name, self._blocks, self._buffer = name, blocks, bytearray()
        self.member, self.ngrams = member, 0
        self.header = header = layout.Header(*layout.HEADER.unpack(self._read(layout.HEADER.size)))
        if header.magic != layout.MAGIC:
            raise InputError(f"{name} does not start as fastText's .bin does. Remove --format.")
        if header.version > layout.VERSION:
            raise InputError(
                f"{name} has fastText's version {header.version}. Import its .vec file."
            )
        limits = MAX_DIM, MAX_VOCABULARY, MAX_BUCKETS, MAX_NGRAM
        sizes = header.dim, header.entries, header.buckets, header.max_n
        if not (
            all(0 <= n <= most for n, most in zip(sizes, limits, strict=True)) and all(sizes[:2])
        ):
            raise InputError(
                "{} is damaged, or has over {:,} dimensions, {:,} words, {:,} buckets or {} "
                "characters in an n-gram. Copy it again, or import its .vec file.".format(
                    name, *limits
                )
            )
        entries = self._dictionary()
        self._read(8 * min(max(header.pruned, 0), MAX_BUCKETS))
        is_quantized, *shape = layout.MATRIX.unpack(self._read(layout.MATRIX.size))
        if is_quantized:
            raise InputError(
                f"{name} is a quantized fastText classifier (.ftz), which keeps only rough codes "
                "of some rows. Import the .bin of a skip-gram or CBOW model."
            )
        if header.model == layout.SUPERVISED or header.labels:
            raise InputError(
                f"{name} is a supervised fastText model, a classifier of texts. Import the .bin of "
                "a skip-gram or CBOW model or, for the classifier's word vectors, its .vec file."
            )
        if shape != [header.entries + header.buckets, header.dim]:
            raise self._damaged()
        self.entries = entries.sort_by(BY_FREQUENCY)
        has_any = header.buckets and header.max_n >= max(header.min_n, 1)
        self.hasher = (
            Hasher(max(header.min_n, 1), header.max_n, header.buckets) if has_any else None
        )

    def _damaged(self) -> InputError:
        return InputError(
            f"{self._name} is a fastText model that is cut short or damaged. Copy it again."
        )

    def _fill(self, size: int) -> bool:
        """Whether the buffer could be made to hold this many bytes."""
        while len(self._buffer) < size and (block := next(self._blocks, None)) is not None:
            self._buffer += block
        return len(self._buffer) >= size

    def _read(self, size: int) -> bytearray:
        if not self._fill(size):
            raise self._damaged()
        data = self._buffer[:size]
        del self._buffer[:size]
        return data

    def _dictionary(self) -> pa.Table:
        words, counts = [], []
        for _ in range(self.header.entries):
            self._fill(MAX_TOKEN_BYTES + 1)
            if (end := self._buffer.find(0, 0, MAX_TOKEN_BYTES + 1)) < 0:
                raise self._damaged()
            entry = self._read(end + 1 + layout.ENTRY.size)
            words.append(bytes(entry[:end]))
            counts.append(layout.ENTRY.unpack_from(entry, end + 1)[0])
        return pa.table({"word": words, "count": counts, "row": np.arange(len(words))})

    def ngram_batches(self, scratch: Path) -> Iterator[pa.RecordBatch]:
        """For the table `ngrams`. Buckets of zeros are left out."""
        self._scratch, (words, dim) = scratch, (self.header.entries, self.header.dim)
        step, buckets = _BLOCK_BYTES // (4 * dim), self.hasher.buckets if self.hasher else 0
        with scratch.open("wb") as copy:
            for start in range(0, words, step):
                copy.write(self._read(4 * dim * min(step, words - start)))
            for start in range(0, buckets, step):
                copy.write(data := self._read(4 * dim * min(step, buckets - start)))
                if not np.isfinite(rows := np.frombuffer(data, "<f4").reshape(-1, dim)).all():
                    raise InputError(f"{self._name} has rows that are not finite. Train it again.")
                held = np.flatnonzero(rows.any(axis=1))
                if not (len(held) or self.ngrams) and start + step >= buckets:
                    held = np.arange(1)  # A table needs a row.
                self.ngrams += len(held)
                yield pa.record_batch(
                    [pa.array(np.int32(start + held)), as_lists(rows[held])], ["bucket", "vector"]
                )
        deque(self._blocks, 0)  # An archive's checksum comes last.

    def _mapped(self, start: int, rows: int) -> np.ndarray:
        dim = self.header.dim
        return np.memmap(self._scratch, "<f4", "r", 4 * dim * start, (rows, dim))

    def contents(self, limit: int | None) -> Contents:
        """The most frequent words, with their composed vectors."""
        kept = self.entries[:limit]
        about = {"member": self.member, "counts": kept["count"].to_numpy()}
        return Contents("fasttext", len(kept), self.header.dim, self._batches(kept), **about)

    def _batches(self, entries: pa.Table) -> Iterator[Batch]:
        size, step = self.header.entries, MAPPED_BYTES // (4 * max(self.header.dim, 256))
        few = _BLOCK_BYTES // (4 * self.header.dim)
        for some in entries.to_batches(step):
            words, places = some["word"], some["row"].to_numpy()
            rows = np.empty((len(some), self.header.dim), np.float32)
            for start in range(0, size, step):
                own = (places >= start) & (places < start + step)
                rows[own] = self._mapped(start, min(step, size - start))[places[own] - start]
            if self.hasher:
                spelled = self.hasher(words)
                for start in range(0, self.hasher.buckets, step):
                    buckets = np.arange(start, min(start + step, self.hasher.buckets))
                    rows += NgramRows(
                        self.hasher, buckets, self._mapped(size + start, len(buckets))
                    ).sums(spelled)
                rows /= np.float32(spelled.sizes[:, None] + 1)
            for start in range(0, len(rows), few):
                yield words[start : start + few].to_pylist(), rows[start : start + few].copy()
