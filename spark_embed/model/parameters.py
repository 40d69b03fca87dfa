"""A stored model's matrices, as messages on the executors."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.corpus.vocabulary import Vocabulary
from spark_embed.engine import parquet
from spark_embed.engine.adapter import Shared
from spark_embed.engine.blocks import by_group
from spark_embed.engine.messages import Message
from spark_embed.engine.output import Output
from spark_embed.engine.stream import Stream
from spark_embed.engine.workspace import Workspace
from spark_embed.kernels.ngrams import NGRAMS
from spark_embed.storage.folder import as_matrix

STORED = "vectors"  # the name of rows from that table
Matrices = dict[str, tuple[np.ndarray, np.ndarray]]  # (ids, rows) by name


class NamedRows(Message):
    """Some rows of a matrix, or of `vectors`. A word row of zeros has not been trained."""

    name: str
    ids: np.ndarray
    rows: np.ndarray
    group: int = 0


def named_rows(batch: pa.RecordBatch) -> Iterator[NamedRows]:
    """From rows of the table `parameters`."""
    for name in (names := batch["matrix"].unique().to_pylist()):
        part = batch.filter(pc.equal(batch["matrix"], name)) if len(names) > 1 else batch
        yield NamedRows(name, part["id"].to_numpy(), as_matrix(part["vector"]))


def ngram_rows(batch: pa.RecordBatch) -> Iterator[NamedRows]:
    """From rows of the table `ngrams`. Their ids are the buckets."""
    yield NamedRows(NGRAMS, batch["bucket"].to_numpy(), as_matrix(batch["vector"]))


def read_parameters(space: Workspace, model: Output) -> Stream:
    """With the n-grams, if it has any."""
    rows = parquet.read(space, model, "parameters", named_rows, NamedRows)
    if model.has(NGRAMS):
        rows += parquet.read(space, model, NGRAMS, ngram_rows, NamedRows)
    return rows


def read_vectors(
    space: Workspace,
    model: Output,
    vocabulary: Shared[Vocabulary],
    group_of: Callable[[np.ndarray], np.ndarray],
) -> Stream:
    """For the words of this vocabulary, which may be another model's."""

    def convert(batch: pa.RecordBatch) -> Iterator[NamedRows]:
        ids, rows = vocabulary.value.ids(batch["word"]), as_matrix(batch["vector"])
        known = np.flatnonzero(ids >= 0)
        for group, at in by_group(group_of(ids[known])):
            yield NamedRows(STORED, ids[known[at]], rows[known[at]], group)

    return parquet.read(space, model, "vectors", convert, NamedRows)


def by_range(parts: Iterable[NamedRows]) -> Iterator[Matrices]:
    """For each group in turn, of parts that are whole."""
    for _, members in groupby(parts, attrgetter("group")):
        yield {part.name: (part.ids, part.rows) for part in members}


def in_order(parts: Iterable[NamedRows]) -> NamedRows:
    """Parts of one matrix and group as one, with the ids rising."""
    held = list(parts)
    ids, rows = np.concatenate([p.ids for p in held]), np.concatenate([p.rows for p in held])
    order = np.argsort(ids)
    return NamedRows(held[0].name, ids[order].astype(np.int32), rows[order], held[0].group)
