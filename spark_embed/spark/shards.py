"""The corpus encoded once as packed ids, and dealt at random into shards."""

from collections.abc import Iterator

from spark_embed.kernels.chunks import Chunks
from spark_embed.settings import WindowSettings
from spark_embed.spark.corpus import Corpus
from spark_embed.spark.packets import Packet
from spark_embed.spark.workspace import Settled, Workspace


def deal(space: Workspace, corpus: Corpus, shards: int, settings: WindowSettings) -> Settled:
    """One packet of `Chunks` for each shard."""
    chunker = corpus.chunker(settings)

    def split(piece: Packet) -> Iterator[Packet]:
        return (Packet(0, shard, 0, part) for shard, part in chunker(piece).deal(shards))

    def join(shard: int, parts: Iterator[Packet]) -> Iterator[Packet]:
        yield Packet(0, shard, 0, Chunks.join([part.arrays for part in parts]))

    # Empty shards exist too, so that every replica runs.
    empty = space.generate(shards, lambda shard: [Packet(0, shard, 0, Chunks.empty())])
    return space.settle(space.each_group(space.each(corpus.pieces, split).union(empty), join))
