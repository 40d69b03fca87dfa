"""The nearest words of every word.

The tasks form a grid. Each holds one shard of the vectors, and a share of all words streams past it
as queries. A second stage merges the shards' answers.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import attrgetter

import numpy as np
from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_embed.config.settings import NearestSettings
from spark_embed.corpus.vocabulary import load_vocabularies
from spark_embed.engine import parquet
from spark_embed.engine.messages import Batches, Message
from spark_embed.engine.output import Output
from spark_embed.engine.stream import Stream
from spark_embed.engine.worker import task_number
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError
from spark_embed.kernels.norms import unit_rows
from spark_embed.kernels.ranking import keep_best, no_best
from spark_embed.model.parameters import NamedRows, in_order, read_vectors
from spark_embed.model.shard import EFFORTS, EXACT, Shard
from spark_embed.progress import log
from spark_embed.storage.manifest import vector_length

BLOCK_ROWS = 2048
SHARD_BYTES = 256 << 20
SAMPLE = 1000  # words that set the effort; as many others measure the recall
AFFORDABLE_SECONDS = 3600
_PAIR_SECONDS, _PRODUCT_SECONDS = 0.7e-9, 2.7e-11  # of the exact search, on one core


class _Best(Message):
    group: int  # the block of queries
    effort: int
    shard: int
    ids: np.ndarray
    cosines: np.ndarray
    neighbors: np.ndarray


class _Recall(Message):
    effort: int
    shares: np.ndarray  # for each query


@dataclass(frozen=True)
class _Grid:
    blocks: int
    shards: int
    dim: int
    top: int

    def range_of(self, ranges: int) -> Column:
        """For a block: which of so many ranges of consecutive blocks it is in."""
        return F.floor(F.col("group") * ranges / self.blocks)

    def copies(self, cores: int) -> int:
        """Of each shard: enough to fill the cores, but the traffic grows only with their root."""
        choices = range(1, min(2 * math.isqrt(cores), self.blocks) + 1)
        return min(choices, key=lambda n: math.ceil(n * self.shards / cores) * (1 / n + 0.01))

    def search(self, unit: Stream, queries: Stream, copies: int, efforts: Sequence[int]) -> Stream:
        held = unit.to_all("copy", copies).with_key("shard", self.range_of(self.shards))
        asking = queries.with_key("name", F.lit("queries")).to_all("shard", self.shards)
        both = held + asking.with_key("copy", F.col("group") % copies)
        task = F.col("copy") * self.shards + F.col("shard")
        placed = both.exchange(task, copies * self.shards, order=("name", "group"))
        return placed.map(partial(self._answer, efforts), _Best)

    def _answer(self, efforts: Sequence[int], parts: Iterator[NamedRows]) -> Iterator[_Best]:
        shard = None
        for name, blocks in groupby(parts, attrgetter("name")):
            if name == "held":
                shard = Shard(blocks, math.ceil(self.blocks / self.shards) * BLOCK_ROWS, self.dim)
            elif shard:
                for block, effort in ((block, effort) for block in blocks for effort in efforts):
                    found = shard.search(block.ids, block.rows, self.top, effort)
                    yield _Best(block.group, effort, task_number() % self.shards, block.ids, *found)


def _merged(answers: Iterator[_Best]) -> Iterator[_Best]:
    """Shards come in the order of their ids, so a tie goes to the more frequent word."""
    for (group, effort), parts in groupby(answers, attrgetter("group", "effort")):
        best: tuple[np.ndarray, ...] = ()
        for part in parts:
            best = best or no_best(*part.cosines.shape)
            keep_best(part.cosines, part.ids, part.neighbors, *best)
        yield _Best(group, effort, 0, part.ids, *best)


def save(space: Workspace, model: Output, settings: NearestSettings) -> None:
    size, dim = model.manifest["counts"]["vectors"], vector_length(model.manifest)
    seconds = size**2 * (_PAIR_SECONDS + dim * _PRODUCT_SECONDS) / space.cores
    if settings.search is None and seconds > AFFORDABLE_SECONDS:
        raise InputError(
            f"An exact search of {size:,} words would take about {seconds / 3600:,.1f} hours on "
            f"{space.cores} cores. Use --search approximate, or insist with --search exact."
        )
    vocabulary = load_vocabularies(space, model)[0]
    words, top = len(vocabulary.value), min(settings.top, size - 1)
    blocks, shards = math.ceil(words / BLOCK_ROWS), math.ceil(4 * words * dim / SHARD_BYTES)
    # Approximate answers depend on the shards, so those must not depend on the cores.
    if not (is_approximate := settings.search == "approximate" and top > 0):
        shards = max(shards, math.isqrt(space.cores))
    grid, tasks = _Grid(blocks, min(shards, blocks), dim, top), min(space.cores, blocks)

    def normalize(block: int, parts: Iterator[NamedRows]) -> list[NamedRows]:
        whole = in_order(parts)
        return [NamedRows("held", whole.ids, unit_rows(whole.rows), block)]

    def rows(answers: Iterator[_Best]) -> Batches:
        for best in _merged(answers):
            yield from parquet.batches(
                word=vocabulary.value.words.take(np.repeat(best.ids, top)),
                rank=np.tile(np.arange(1, top + 1, dtype=np.int32), len(best.ids)),
                neighbor=vocabulary.value.words.take(best.neighbors.ravel()),
                cosine=np.clip(best.cosines.ravel(), -1, 1),
            )

    with space.results.stage("read"):
        parts = read_vectors(space, model, vocabulary, lambda ids: ids // BLOCK_ROWS)
        unit = space.materialize(parts.reduce_by("group", tasks, normalize, NamedRows))
    effort = _tuned(space, grid, unit, size, settings.recall) if is_approximate else EXACT
    with space.results.stage("rank"):
        answers = grid.search(unit, unit, grid.copies(space.cores), [effort] if top else [])
        ordered = answers.exchange(grid.range_of(tasks), tasks, order=("group", "shard"))
        schema = "word string, rank int, neighbor string, cosine float"
        parquet.save(space, "neighbors", schema, ordered, rows)
        parquet.record_files(space)
    space.results.counts = {"words": size, "neighbors": size * top}


def _tuned(space: Workspace, grid: _Grid, unit: Stream, size: int, wanted: float) -> int:
    """The least effort that reaches the recall on half of a sample. The other half measures it."""

    def pick(block: NamedRows) -> list[NamedRows]:
        at = np.random.default_rng(block.group).random(len(block.ids)) < 2 * SAMPLE / size
        return [NamedRows(block.name, block.ids[at], block.rows[at])]

    def compare(answers: Iterator[_Best]) -> Iterator[_Recall]:
        exact, *others = _merged(answers)
        for best in others:  # A neighbour that ties with the last true one is as good.
            yield _Recall(best.effort, (best.cosines >= exact.cosines[:, -1:] - 1e-6).mean(axis=1))

    with space.results.stage("tune"):
        picked = unit.each(pick, NamedRows)
        sample = picked.reduce_by("group", 1, lambda _, parts: [in_order(parts)], NamedRows)
        answers = grid.search(unit, sample, 1, [EXACT, *EFFORTS])
        ordered = answers.exchange("group", 1, order=("effort", "shard"))
        for found in ordered.map(compare, _Recall).collect(_Recall):
            tuning, measuring = found.shares[::2], found.shares[1::2]
            if tuning.mean() - 3 * tuning.std() / math.sqrt(len(tuning)) >= wanted:
                break
    if (recall := round(float(measuring.mean()), 4)) < wanted:
        log.warning("The recall is only %.3f. For more, use --search exact.", recall)
    about = {"recall": recall, "sample": len(measuring), "effort": found.effort / EFFORTS[-1]}
    space.results.details["approximation"] = about
    return found.effort
