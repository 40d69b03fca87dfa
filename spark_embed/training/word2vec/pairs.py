"""Skip-gram on given pairs, as word2vecf trains it (Levy and Goldberg, 2014).

The contexts follow the words in one vocabulary. A pair is a chunk of two tokens, in which only the
context is a centre, so the word's input row meets the context's output row and never the reverse.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from spark_embed.corpus import corpus
from spark_embed.corpus.corpus import Corpus, CutPiece
from spark_embed.corpus.vocabulary import Vocabulary
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError
from spark_embed.kernels.chunks import of_pairs
from spark_embed.kernels.hashing import salt
from spark_embed.training.block_matrix import BlockMatrix
from spark_embed.training.grid import Tile
from spark_embed.training.pmi import marginals

MAX_PAIRS = 1e12
_PIECE_PAIRS = 1_000_000


def as_corpus(space: Workspace, matrix: BlockMatrix, seed: int) -> Corpus:
    """A pair is met as often as its weight says; for a fraction, that often on average."""
    grid, sides = matrix.grid, (matrix.words, matrix.contexts)
    sums = marginals(space, matrix)
    if not grid.sizes[0] / 2 <= (total := float(sums[0].sum())) <= MAX_PAIRS:
        raise InputError(
            f"The weights add up to {total:.3g}, and skip-gram meets each pair as often as its "
            f"weight says. Rescale them to counts, of up to {MAX_PAIRS:g} in all."
        )

    def chunks(tile: Tile) -> Iterator[CutPiece]:
        words, contexts = grid.ids(tile)
        pairs = words, contexts + grid.sizes[0], tile.weights, salt(seed, "pairs"), _PIECE_PAIRS
        return (CutPiece(tile.shard, some) for some in of_pairs(*pairs))

    names = pa.concat_arrays([side.value.words for side in sides])
    counts = np.ceil(np.concatenate(sums)).astype(np.int64).clip(1)
    space.results.counts["known_tokens"] = int(counts.sum())
    joint = space.broadcast(Vocabulary(names, counts))
    return corpus.of_pairs(matrix.tiles.each(chunks, CutPiece), joint, *sides)
