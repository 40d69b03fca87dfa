"""A graph on the executors: block b has the edges of the nodes b, b + blocks, ..."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_embed.config.settings import TextSettings
from spark_embed.corpus import links
from spark_embed.corpus.frames import Documents
from spark_embed.corpus.links import Links, Tally
from spark_embed.corpus.sums import Counts, groups_for
from spark_embed.corpus.vocabulary import Vocabulary, build_vocabulary
from spark_embed.engine.adapter import Shared
from spark_embed.engine.dealing import by_bucket
from spark_embed.engine.messages import Message
from spark_embed.engine.tables import ScratchTable
from spark_embed.engine.workspace import Workspace
from spark_embed.kernels.walks import Adjacency

BLOCK_ARCS = 16_000_000  # An edge is an arc for each way.


class Block(Message):
    block: int
    leaving: Adjacency
    arriving: Adjacency  # only in a directed graph, and only if the walks' bias needs it


class Graph(NamedTuple):
    table: ScratchTable
    blocks: int
    nodes: Shared[Vocabulary]


def read(space: Workspace, documents: Documents, settings: TextSettings) -> Graph:
    edges = links.read(space, documents, settings)
    tallies, directed = edges.reported(Tally), settings.directed
    count = space.results.counts["edges"] = sum(part.links for part in tallies)
    both_ways = not directed or settings.q != 1
    blocks = math.ceil(count * (1 + both_ways) / BLOCK_ARCS)

    def arcs(some: Links) -> pa.RecordBatch:
        starts, ends, weights = some.numbered(nodes.value, nodes.value)
        back = np.flatnonzero(starts != ends) if both_ways else starts[:0]  # A loop has one way.
        starts, ends = np.append(starts, ends[back]), np.append(ends, starts[back])
        columns = {"bucket": starts % blocks, "row": starts // blocks, "end": ends}
        # No walk takes a directed edge backwards, and a weight of zero marks that arc.
        weights = np.append(weights, weights[back] * (not directed))
        return pa.RecordBatch.from_pydict(columns | {"weight": weights})

    def assembled(block: int, held: pa.RecordBatch) -> Iterator[Block]:
        rows, ends, weights = (held[name].to_numpy() for name in ("row", "end", "weight"))
        size = len(range(block, len(nodes.value), blocks))
        sides = (
            Adjacency.of(rows[s], ends[s], weights[s], size) for s in (weights > 0, weights == 0)
        )
        leaving, arriving = sides
        yield Block(block, leaving, arriving._replace(shares=arriving.shares[:0]))

    with space.results.stage("graph"):
        groups = groups_for(space, sum(part.names for part in tallies))
        every = replace(settings, min_count=1, max_vocab=None)  # These apply to the walks.
        nodes = space.broadcast(build_vocabulary(space, edges.only(Counts), groups, every))
        table = space.materialize(
            by_bucket(edges.only(Links), arcs, blocks, space.cores, assembled, Block)
        )
    space.release(edges)
    space.results.counts["nodes"] = len(nodes.value)
    return Graph(table, blocks, nodes)
