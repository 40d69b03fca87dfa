"""Co-occurrence counts from a corpus. Pairs are combined inside each task before any shuffle."""

from collections.abc import Iterator
from fractions import Fraction

from spark_embed.config.settings import CountSettings
from spark_embed.corpus.corpus import Corpus
from spark_embed.engine.messages import Message
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError, no_pairs
from spark_embed.kernels.chunks import Chunks
from spark_embed.kernels.matrix.counting import BATCH_TOKENS, count_blocks, distance_weights
from spark_embed.kernels.windows import Sampler, keep_probabilities
from spark_embed.training import matrix_cost
from spark_embed.training.block_matrix import Axes, BlockMatrix, Strip, assemble


def count(space: Workspace, corpus: Corpus, settings: CountSettings) -> BlockMatrix:
    vocabulary, chunker, window = corpus.vocabulary, corpus.chunker(settings), settings.window
    text = vocabulary.value.counts, settings, space.results.counts["known_tokens"]
    axes = Axes.plan(space, vocabulary, vocabulary, settings, matrix_cost.expected_cells(*text))
    blocks, tasks = axes.grid.blocks, space.tasks(matrix_cost.counting_seconds(*text))
    weights, scale = distance_weights(settings.weighting, window)
    sides = Fraction(settings.left_weight).limit_denominator(20).as_integer_ratio()
    scale *= sides[1]
    left, right = window * (settings.side != "right"), window * (settings.side != "left")

    def batches(pieces: Iterator[Message]) -> Iterator[Chunks]:
        held: list[Chunks] = []
        for piece in pieces:
            for chunks in chunker(piece).batches(BATCH_TOKENS // 4):
                held.append(chunks)
                if sum(len(chunks.ids) for chunks in held) >= BATCH_TOKENS:
                    batch, held = Chunks.join(held), []
                    yield batch
        if held:
            yield Chunks.join(held)

    def task(pieces: Iterator[Message]) -> Iterator[Strip]:
        counts = vocabulary.value.counts
        sampler = Sampler(
            keep_probabilities(counts, settings.sample, counts.sum()), left, right, shrink=False
        )
        for batch in batches(pieces):
            found = enumerate(count_blocks(sampler(batch), weights, len(counts), blocks, sides))
            yield from (Strip.of(block, rows) for block, rows in found if rows.nnz)

    with space.results.stage("count pairs"):
        strips = corpus.pieces.exchange("piece", tasks).map(task, Strip)
        matrix = assemble(space, axes, strips, scale, settings.min_weight)
    space.release(*corpus.tables)
    return checked(matrix, settings)


def checked(matrix: BlockMatrix, settings: CountSettings) -> BlockMatrix:
    if matrix.cells:
        return matrix
    if settings.min_weight:
        raise InputError(f"No cell has a weight of {settings.min_weight}. Lower --min-weight.")
    raise no_pairs()
