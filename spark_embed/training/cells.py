"""A matrix that users bring: rows of (word, context, weight)."""

from collections.abc import Iterator

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import NumericType

from spark_embed.config.settings import CountSettings
from spark_embed.corpus import links
from spark_embed.corpus.frames import Documents
from spark_embed.corpus.links import Links, Tally
from spark_embed.corpus.sums import Counts, groups_for
from spark_embed.corpus.vocabulary import build_vocabulary
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError
from spark_embed.training.block_matrix import Axes, BlockMatrix, Strip, assemble, strips
from spark_embed.training.cooccurrence import checked

COLUMNS = "word", "context", "weight"


def is_cells(frame: DataFrame) -> bool:
    """A DataFrame with these columns needs no --pairs."""
    return set(COLUMNS) <= set(map(str.lower, frame.columns))


def as_pairs(frame: DataFrame) -> DataFrame:
    frame = frame.select(*COLUMNS)
    if not isinstance(frame.schema[2].dataType, NumericType):
        raise InputError("The weight column does not hold numbers. Cast it to double.")
    kinds = "string", "string", "double"
    return frame.select(*map(lambda name, to: F.col(name).cast(to).alias(name), COLUMNS, kinds))


def read(space: Workspace, documents: Documents, settings: CountSettings) -> BlockMatrix:
    """Repeated cells are summed. A word's count is the number of rows that it is in."""

    def encode(cells: Links) -> Iterator[Strip]:
        return strips(axes.grid, *cells.numbered(words.value, contexts.value))

    packed = links.read(space, documents, settings)
    with space.results.stage("read", announce=False):
        counts, tallies = packed.only(Counts), packed.reported(Tally)
        groups = groups_for(space, sum(part.names for part in tallies))
        contexts, words = (
            space.broadcast(build_vocabulary(space, counts.where(side), groups, settings))
            for side in (F.col("is_context"), ~F.col("is_context"))
        )
        rows = space.results.counts["tokens"]
        space.results.counts = {
            "rows": rows,
            "vocabulary": len(words.value),
            "contexts": len(contexts.value),
        }
        axes = Axes.plan(space, words, contexts, settings, rows)
        parts = packed.only(Links).each(encode, Strip)
        matrix = assemble(space, axes, parts, minimum=settings.min_weight)
    space.release(packed)
    return checked(matrix, settings)
