"""Rows of two ids and a weight: the edges of a graph, or pairs of a word and a context."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.config.settings import TextSettings
from spark_embed.corpus import rows
from spark_embed.corpus.frames import Documents
from spark_embed.corpus.sums import Counts
from spark_embed.corpus.vocabulary import Vocabulary, count_words
from spark_embed.engine.messages import Message
from spark_embed.engine.tables import ScratchTable
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError
from spark_embed.progress import log

LARGEST_WEIGHT = 1e18  # Its square is still a float32.


class _Names(NamedTuple):
    distinct: pa.Array
    indices: np.ndarray


class Links(Message):
    sources: _Names
    targets: _Names
    weights: np.ndarray

    def numbered(self, sources: Vocabulary, targets: Vocabulary) -> list[np.ndarray]:
        """The ids of both ends and the weights, of the links whose ends are both known."""
        starts = sources.ids(self.sources.distinct)[self.sources.indices]
        ends = targets.ids(self.targets.distinct)[self.targets.indices]
        known = np.flatnonzero((starts >= 0) & (ends >= 0))
        return [starts[known], ends[known], self.weights[known]]


class Tally(Message):
    links: int
    names: int
    left_out: int


def _weights(values: pa.Array, column: str) -> np.ndarray:
    """NaN for a missing one."""
    try:
        if pa.types.is_string(values.type):
            values = pc.utf8_trim_whitespace(pc.if_else(pc.equal(values, ""), None, values))
        numbers = values.cast(pa.float64(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"The column {column!r} holds no weights: {error}. Mend it.") from None
    given = numbers.drop_null().to_numpy()
    for wrong in given[~((given >= 0) & (given <= LARGEST_WEIGHT))]:
        raise InputError(
            f"A weight is {wrong}; weights go from 0 to {LARGEST_WEIGHT:g}. Filter or rescale them."
        )
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def read(space: Workspace, documents: Documents, settings: TextSettings) -> ScratchTable:
    """`Links` with a weight above zero, and the `Counts` of their ends. Targets are contexts."""
    (names,), are_pairs = settings.link_columns.values(), bool(settings.pairs)

    def convert(columns: list[pa.Array]) -> Iterator[Message]:
        ends = list(map(rows.as_ids, columns[:2], names))
        weights = _weights(columns[2], names[2]) if names[2:] else np.ones(len(ends[0]))
        lacks = np.isnan(weights) | np.asarray(pc.or_(*(end.is_null() for end in ends)))
        if are_pairs and lacks.any() and not settings.skip_bad:
            raise InputError(
                "A word, context or weight is null or empty. Drop those rows with dropna(), "
                "or leave them out with --skip-bad."
            )
        is_kept, sides = ~lacks & (weights > 0), []
        for side, end in enumerate(ends):
            encoded = end.filter(pa.array(is_kept)).dictionary_encode()
            sides.append(_Names(encoded.dictionary, encoded.indices.to_numpy()))
            yield from count_words(*sides[side], is_context=bool(side))
        yield Links(sides[0], sides[1], weights[is_kept])
        yield Tally(int(is_kept.sum()), sum(len(s.distinct) for s in sides), int(lacks.sum()))

    table = rows.read(space, documents, settings, convert, (Links, Counts), Tally)
    if left_out := sum(part.left_out for part in table.reported(Tally)):
        log.warning("Left out %s rows that lack a value.", f"{left_out:,}")
        space.results.skip("incomplete_rows", left_out)
    if not any(part.links for part in table.reported(Tally)):
        raise InputError("The input has no row with two ids and a weight above 0. Check it.")
    return table
