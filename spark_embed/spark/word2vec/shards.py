"""The corpus encoded once as packed ids, and dealt at random into shards."""

from collections.abc import Iterator

from spark_embed.kernels.chunks import Chunks
from spark_embed.settings import WindowSettings
from spark_embed.spark.reading.corpus import Corpus
from spark_embed.spark.runtime.packets import Packet
from spark_embed.spark.runtime.steps import together
from spark_embed.spark.runtime.workspace import Settled, Workspace

BUNDLE_SHARDS = 32


def deal(space: Workspace, corpus: Corpus, shards: int, settings: WindowSettings) -> Settled:
    """One packet of `Chunks` for each shard."""
    if saved := space.restore("shards"):
        return saved[0][0]
    chunker = corpus.chunker(settings)
    # A piece dealt straight into 100,000 shards would make packets of thirty tokens.
    bundles = min(shards, max(space.cores * 4, shards // BUNDLE_SHARDS))

    def split(piece: Packet) -> Iterator[Packet]:
        return (Packet(0, bundle, 0, part) for bundle, part in chunker(piece).deal(shards, bundles))

    def join(bundle: int, parts: Iterator[Packet]) -> Iterator[Packet]:
        dealt = dict(Chunks.join([part.arrays for part in parts]).deal(shards, shards))
        # Empty shards exist too, so that every replica runs.
        for shard in range(-(-bundle * shards // bundles), -(-(bundle + 1) * shards // bundles)):
            yield Packet(0, shard, 0, dealt.get(shard, Chunks.empty()))

    with space.facts.stage("encode"):
        empty = space.generate(bundles, lambda bundle: [Packet(0, bundle, 0, Chunks.empty())])
        parts = together([space.each(corpus.pieces, split), empty])
        text = space.settle(space.each_group(parts, join))
    corpus.stored.delete()
    space.checkpoint("shards", [text])
    return text
