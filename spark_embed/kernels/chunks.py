"""The encoded corpus: documents as packed word ids, cut into chunks that can be shuffled."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spark_embed.kernels.hashing import draw
from spark_embed.kernels.jit import kernel

CHUNK_TOKENS = 1000


class Chunks(NamedTuple):
    """Runs of word ids, each from one document.

    A long document gives several chunks. Each repeats a margin of its neighbours' tokens, stored
    as ~id: those are contexts but never centres, so every window is seen exactly once.
    """

    ids: np.ndarray  # int32, chunk after chunk
    lengths: np.ndarray  # int32
    keys: np.ndarray  # uint64, random, fixed by the chunk's place in the corpus

    @staticmethod
    def join(parts: Sequence[Sequence[np.ndarray]]) -> "Chunks":
        return Chunks(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def take(self, order: np.ndarray) -> "Chunks":
        return Chunks(_gather(self.ids, self.lengths, order), self.lengths[order], self.keys[order])

    def shuffled(self, key: np.uint64) -> "Chunks":
        """New keys, in their order: the result does not depend on the order that came in."""
        keys = _rekey(self.keys, key)
        return self._replace(keys=keys).take(np.argsort(keys))

    def sampled(self, share: float) -> "Chunks":
        """About this share of the chunks, and at least one; the same whatever their order."""
        if share >= 1:
            return self
        return self.take(np.flatnonzero(self.keys <= max(int(share * 2**64), self.keys.min())))

    def count_into(self, counts: np.ndarray) -> None:
        _count(self.ids, counts)

    def renumbered(self, new_ids: np.ndarray) -> "Chunks":
        return self._replace(ids=_renumber(self.ids, new_ids))

    def deal(self, shards: int, bundles: int) -> Iterator[tuple[int, "Chunks"]]:
        """The chunks of each bundle of consecutive shards that gets any."""
        shard = (self.keys % np.uint64(shards) * bundles // shards).astype(
            np.min_scalar_type(bundles)
        )
        order = np.argsort(shard, kind="stable")
        numbers, firsts = np.unique(shard[order], return_index=True)
        return zip(numbers.tolist(), self.take(order)._split(firsts), strict=True)

    def batches(self, tokens: int) -> Iterator["Chunks"]:
        """Consecutive runs of whole chunks, of about `tokens` tokens each."""
        starts = np.cumsum(self.lengths) - self.lengths
        return self._split(np.flatnonzero(np.diff(starts // tokens, prepend=-1)))

    def _split(self, firsts: np.ndarray) -> Iterator["Chunks"]:
        offsets = np.concatenate([[0], np.cumsum(self.lengths)])
        for a, b in pairwise([*firsts, len(self.lengths)]):
            yield Chunks(self.ids[offsets[a] : offsets[b]], self.lengths[a:b], self.keys[a:b])


def cut(
    ids: np.ndarray, lengths: np.ndarray, numbers: np.ndarray, margin: int, key: np.uint64
) -> Chunks:
    """Chunk documents, given their lengths and their numbers in the corpus.

    Negative ids are unknown words. They go first, so that windows close over them.
    """
    return Chunks(*_cut(ids, lengths, numbers, max(CHUNK_TOKENS, 10 * margin), margin, key))


def of_pairs(
    words: np.ndarray, centres: np.ndarray, weights: np.ndarray, key: np.uint64, size: int
) -> Iterator[Chunks]:
    """A chunk for each occurrence of a pair, `size` at a time. Weights are rounded at random."""
    own = _rekey(words.astype(np.uint64) << np.uint64(32) | centres.astype(np.uint64), key)
    ends = np.cumsum(copies := (weights + own / 2.0**64).astype(np.int64))
    for start in range(0, int(copies.sum()), size):
        places = np.arange(start, min(start + size, ends[-1]))
        pairs = np.searchsorted(ends, places, "right")
        ids = np.column_stack([~words[pairs], centres[pairs]]).astype(np.int32).reshape(-1)
        keys = _rekey(own[pairs] + (ends[pairs] - places).astype(np.uint64), key)
        yield Chunks(ids, np.full(len(pairs), 2, np.int32), keys)


@kernel
def _cut(
    ids: np.ndarray,
    lengths: np.ndarray,
    numbers: np.ndarray,
    size: int,
    margin: int,
    key: np.uint64,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cuts = len(ids) // size
    out = np.empty(len(ids) + 2 * margin * cuts, np.int32)
    out_lengths = np.empty(len(lengths) + cuts, np.int32)
    keys = np.empty(len(lengths) + cuts, np.uint64)
    known = np.empty(len(ids), np.int32)
    read = written = count = 0
    for document in range(len(lengths)):
        n = 0
        for i in range(read, read + lengths[document]):
            known[n] = ids[i]
            n += ids[i] >= 0
        read += lengths[document]
        for start in range(0, n, size):
            low, high = max(start - margin, 0), min(start + size + margin, n)
            for i in range(low, high):
                out[written + i - low] = known[i] if start <= i < start + size else ~known[i]
            out_lengths[count], keys[count] = high - low, draw(draw(key, numbers[document]), start)
            written += high - low
            count += 1
    return out[:written], out_lengths[:count], keys[:count]


@kernel
def _gather(ids: np.ndarray, lengths: np.ndarray, order: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(lengths) + 1, np.int64)
    for chunk in range(len(lengths)):
        starts[chunk + 1] = starts[chunk] + lengths[chunk]
    out, n = np.empty(len(ids), np.int32), 0
    for chunk in order:
        for i in range(lengths[chunk]):
            out[n + i] = ids[starts[chunk] + i]
        n += lengths[chunk]
    return out[:n]


@kernel
def _count(ids: np.ndarray, counts: np.ndarray) -> None:
    for token in ids:
        counts[np.uint32(max(token, ~token))] += 1


@kernel
def _renumber(ids: np.ndarray, new_ids: np.ndarray) -> np.ndarray:
    out = np.empty(len(ids), np.int32)
    for i in range(len(ids)):
        margin = ids[i] >> 31  # all ones for a margin's token
        out[i] = new_ids[np.uint32(ids[i] ^ margin)] ^ margin
    return out


@kernel
def _rekey(keys: np.ndarray, key: np.uint64) -> np.ndarray:
    out = np.empty(len(keys), np.uint64)
    for i in range(len(keys)):
        out[i] = draw(keys[i] ^ key, 0)
    return out
