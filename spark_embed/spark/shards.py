"""The corpus encoded once as packed ids, and dealt at random into shards."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from spark_embed.kernels.chunks import Chunks, cut
from spark_embed.kernels.hashing import salt
from spark_embed.spark.corpus import PIECE, Corpus
from spark_embed.spark.packets import Packet
from spark_embed.spark.routing import route
from spark_embed.spark.workspace import Settled, Workspace


def deal(space: Workspace, corpus: Corpus, shards: int, margin: int, seed: int) -> Settled:
    """One packet of `Chunks` for each shard, even an empty one."""
    vocabulary = corpus.shared_vocabulary
    numbering, first_piece = space.broadcast(corpus.numbering), min(corpus.numbering)

    def encode(pieces: Iterator[Packet]) -> Iterator[Packet]:
        for _, group, part, (words, ids, lengths) in pieces:
            if (group, part) == first_piece:
                yield from (Packet(0, shard, 0, Chunks.empty()) for shard in range(shards))
            runs = numbering.value[group, part]
            numbers = np.concatenate([np.arange(first, first + size) for first, size in runs])
            ids = vocabulary.value.ids(words)[ids]
            for shard, chunks in cut(ids, lengths, numbers, margin, salt(seed, "deal")).deal(
                shards
            ):
                yield Packet(0, shard, 0, chunks)

    def assemble(parts: Iterator[Packet]) -> Iterator[Packet]:
        for shard, members in groupby(parts, lambda packet: packet.group):
            yield Packet(0, shard, 0, Chunks.join([packet.arrays for packet in members]))

    parts = space.apply(corpus.packets.only(PIECE), encode)
    return space.settle(space.apply(route(parts, space.cores), assemble))
