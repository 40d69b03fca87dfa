"""Between a known word's own row, which training moves, and the composed vector that is stored."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from spark_embed.corpus.vocabulary import Vocabulary
from spark_embed.engine.adapter import Shared
from spark_embed.engine.blocks import BLOCK_BYTES
from spark_embed.engine.messages import Message
from spark_embed.engine.stream import Stream
from spark_embed.engine.workspace import Workspace
from spark_embed.kernels.ngrams import NGRAMS, Hasher, NgramRows
from spark_embed.model.lookup import Owners, Request, with_rows
from spark_embed.model.parameters import NamedRows


class _Words(Message):
    """So few that their n-grams' rows fit in a task."""

    piece: int
    portion: int  # the first id
    ids: np.ndarray
    rows: np.ndarray


@contextmanager
def _converted(
    convert: Callable[[NgramRows, pa.Array, np.ndarray], np.ndarray],
    space: Workspace,
    matrices: Stream,
    vocabulary: Shared[Vocabulary],
    settings: Mapping[str, Any],
) -> Iterator[Stream]:
    """The same `NamedRows`, with those of the words converted."""
    hasher, dim = Hasher.of(settings), settings["dim"]
    assert hasher
    owners = Owners.of(4 * dim * space.results.counts["ngrams"], space.cores)
    step = BLOCK_BYTES // (4 * dim)

    def ask(part: NamedRows) -> Iterator[Message]:
        if part.name != "word":
            yield from owners.dealt(part) if part.name == NGRAMS else [part]
            return
        for at in range(0, len(part.ids), step):
            ids, rows = part.ids[at : at + step], part.rows[at : at + step]
            number = sum(divmod(int(ids[0]), step))  # These run on, whether ids do or skip.
            yield (words := _Words(number, int(ids[0]), ids, rows))
            is_used = np.zeros(hasher.buckets, bool)
            is_used[hasher(vocabulary.value.words.take(ids)).ids] = True
            yield from owners.requests(words, np.flatnonzero(is_used).astype(np.int32))

    def finish(received: Iterator[Message]) -> Iterator[NamedRows]:
        for part, buckets, rows in with_rows(received, dim):
            words = vocabulary.value.words.take(part.ids)
            yield NamedRows(
                "word", part.ids, convert(NgramRows(hasher, buckets, rows), words, part.rows)
            )

    with space.results.stage("compose"):
        asked = space.materialize(matrices.each(ask, NamedRows, _Words, Request))
    others, tasks = asked.only(NamedRows), min(space.cores, len(vocabulary.value) // step + 1)
    joined = owners.join(others.where(F.col("name") == NGRAMS), asked, _Words, tasks)
    yield joined.map(finish, NamedRows) + others
    space.release(asked)


composed = partial(_converted, NgramRows.composed)
with_own_rows = partial(_converted, NgramRows.own)
