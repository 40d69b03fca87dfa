"""Walks, made in the tasks.

A task holds one block, and takes each walk as far as that block goes. A graph of one block
therefore needs one job. In a larger one, a walk that leaves goes on in the next job. Each block has
a task in each *lane*, and a walk keeps to its lane, so the messages grow with blocks x tasks.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from pyspark.sql import functions as F

from spark_embed.config.settings import TextSettings
from spark_embed.corpus.frames import Documents
from spark_embed.corpus.graph import blocks as graph_blocks
from spark_embed.corpus.graph.blocks import Block, Graph
from spark_embed.corpus.pieces import Listed, Piece, Pieces, with_counts
from spark_embed.corpus.sums import Counts
from spark_embed.corpus.text.tokenized import Tokenized
from spark_embed.corpus.vocabulary import Vocabulary
from spark_embed.engine.adapter import Shared
from spark_embed.engine.blocks import by_group
from spark_embed.engine.messages import Message
from spark_embed.engine.stream import Stream
from spark_embed.engine.tables import ScratchTable
from spark_embed.engine.worker import task_number
from spark_embed.engine.workspace import Workspace
from spark_embed.kernels.hashing import salt
from spark_embed.kernels.walks import DONE, LENGTH, Walks, advance

PIECE_STEPS = 2_000_000
USUAL_STEPS, FEWEST_WALKS, MOST_WALKS = 30_000_000, 10, 200
_STEP_SECONDS = 1e-7  # of a core


class _Moving(Message):
    task: int
    walks: Walks


class _Ended(Message):
    piece: int
    walks: Walks


class _Left(Message):
    walks: int


@dataclass(frozen=True)
class _Walking:
    settings: TextSettings
    nodes: Shared[Vocabulary]
    blocks: int
    lanes: int
    walks: int  # in all

    @property
    def piece_walks(self) -> int:
        return PIECE_STEPS // self.settings.walk_length

    @property
    def pieces(self) -> range:
        """The first walk of each."""
        return range(0, self.walks, self.piece_walks)

    def start(self, received: Iterator[Block]) -> Iterator[Message]:
        nodes, length = len(self.nodes.value), self.settings.walk_length
        for block in received:
            firsts = self.pieces[task_number() % self.lanes :: self.lanes]
            numbers = (np.arange(n, min(n + self.piece_walks, self.walks)) for n in firsts)
            own = (some[some % nodes % self.blocks == block.block] for some in numbers)
            yield from self._advanced(block, (Walks.begun(some, nodes, length) for some in own))

    def go_on(self, received: Iterator[Any]) -> Iterator[Message]:
        return self._advanced(next(received), (moving.walks for moving in received))

    def _advanced(self, block: Block, parts: Iterable[Walks]) -> Iterator[Message]:
        settings, left = self.settings, 0
        graph = block.leaving, block.arriving if settings.directed else block.leaving
        bias = float(settings.p), float(settings.q), salt(getattr(settings, "seed", 1), "walks")
        for walks in self._gathered(parts):
            wanted = advance(walks, *graph, block.block, self.blocks, *bias)
            left += int(np.count_nonzero(wanted != DONE))
            for place, rows in by_group(wanted - DONE):
                if place:
                    task = (place + DONE) * self.lanes + task_number() % self.lanes
                    yield _Moving(task, walks.take(rows))
                else:
                    yield from self._ended(walks.take(rows))
        yield _Left(left)

    def _gathered(self, parts: Iterable[Walks]) -> Iterator[Walks]:
        """Otherwise each job would cut the messages smaller."""
        held: list[Walks] = []
        size = 0
        for part in parts:
            held.append(part)
            if (size := size + len(part.numbers)) >= self.piece_walks:
                yield Walks.join(held)
                held, size = [], 0
        if size:
            yield Walks.join(held)

    def _ended(self, walks: Walks) -> Iterator[Message]:
        for piece, rows in by_group(walks.numbers // self.piece_walks):
            ended = _Ended(piece, walks.take(rows))
            yield from self.as_piece(piece, [ended]) if self.blocks == 1 else [ended]

    def as_piece(self, piece: int, parts: Iterable[_Ended]) -> Iterator[Message]:
        walks, names = Walks.join([part.walks for part in parts]), self.nodes.value.words
        walks = walks.take(np.argsort(walks.numbers))
        ids = walks.paths[walks.paths >= 0]
        is_unused = np.bincount(ids, minlength=len(names)) == 0
        return with_counts(piece, Tokenized(names, ids, walks.states[:, LENGTH]).without(is_unused))


def _walked(space: Workspace, graph: Graph, job: _Walking) -> ScratchTable:
    tasks, finished = job.blocks * job.lanes, (Piece, Counts, Listed)
    copies = graph.table.to_all("lane", job.lanes)
    copies = copies.with_key("task", F.col("block") * job.lanes + F.col("lane"))
    if job.blocks == 1:
        walked = copies.exchange("task", tasks).map(job.start, *finished, _Left)
        return space.materialize(walked, Listed)
    types = _Moving, _Ended, _Left
    latest = space.materialize(copies.exchange("task", tasks).map(job.start, *types), _Left)
    ended: list[ScratchTable] = []
    while any(part.walks for part in latest.reported(_Left)):
        met = (copies + latest.only(_Moving)).exchange("task", tasks, (Block,))
        previous, latest = latest, space.materialize(met.map(job.go_on, *types), _Left)
        ended.append(space.materialize(previous.only(_Ended)))
        space.release(previous)
    every: Stream = latest.only(_Ended)
    for table in ended:
        every += table
    pieces = every.reduce_by("piece", min(len(job.pieces), tasks), job.as_piece, *finished)
    result = space.materialize(pieces, Listed)
    space.release(*chain(ended, [latest]))
    return result


def walk(space: Workspace, documents: Documents, settings: TextSettings) -> Pieces:
    graph, length = graph_blocks.read(space, documents, settings), settings.walk_length
    nodes = len(graph.nodes.value)
    each = settings.walks or min(max(USUAL_STEPS // (nodes * length), FEWEST_WALKS), MOST_WALKS)
    steps = each * nodes * length
    lanes = min(space.tasks(steps * _STEP_SECONDS) // graph.blocks, math.ceil(steps / PIECE_STEPS))
    job = _Walking(settings, graph.nodes, graph.blocks, max(lanes, 1), each * nodes)
    with space.results.stage("walk"):
        table = _walked(space, graph, job)
    space.release(graph.table)
    space.results.settings["walks"] = each
    space.results.counts.update({"documents": job.walks, "longest_document": length})
    numbering = {
        piece: np.array([[first, min(job.piece_walks, job.walks - first)]])
        for piece, first in enumerate(job.pieces)
    }
    return Pieces([table], numbering, [])
