"""One round of parameter averaging: blocks go out to replicas, and changes come back to blocks.

The model never leaves the executors. The driver sees each replica's loss and nothing else.
"""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from itertools import chain, groupby
from typing import Any

import numpy as np
from pyspark.sql import DataFrame

from spark_embed.kernels.chunks import Chunks
from spark_embed.kernels.hashing import salt
from spark_embed.kernels.merge import Changes, MergeRule, fixed_point_unit
from spark_embed.kernels.network import Network
from spark_embed.kernels.replicas import Replicas
from spark_embed.kernels.schedule import Round, Schedule
from spark_embed.settings import Word2VecSettings
from spark_embed.spark.blocks import ROWS, RowBlocks
from spark_embed.spark.packets import Packet
from spark_embed.spark.routing import copies, route
from spark_embed.spark.workspace import Settled, Workspace

SHARD, CHANGES, CURVATURE, EFFORT = range(ROWS + 1, ROWS + 5)


@dataclass(frozen=True)
class RoundJob:
    """All that a task needs to know about a round."""

    settings: Word2VecSettings
    counts: Any  # a broadcast
    layouts: list[RowBlocks]
    schedule: Schedule
    current: Round
    cores: int

    @property
    def mergers(self) -> int:
        return min(self.cores, max(layout.count for layout in self.layouts))

    def run(self, space: Workspace, model: Settled, shards: Settled) -> Settled:
        """The next model, and an EFFORT packet from each replica."""
        tasks = min(self.cores, self.current.replicas)
        rows = model.only(ROWS)
        inputs = copies(rows, "task", f"sequence(0, {tasks - 1})").union(self._text(shards))
        inputs = route(inputs, tasks, "task", ("kind", "group", "part")).drop("task")
        results = space.apply(inputs, self._train).union(rows)
        results = route(
            results, self.mergers, order=(f"kind < {CURVATURE}", "part", "group", "kind")
        )
        return space.settle(space.apply(results, self._merge))

    def _text(self, shards: Settled) -> DataFrame:
        """This round's shards, with the replica as group and the position as part."""
        (start, stop, replicas), count = astuple(self.current), self.schedule.shards
        first, last = start % count, (stop - 1) % count
        frame = shards.frame
        if stop - start < count:  # A plain range lets Parquet skip the rest.
            frame = frame.where(
                f"group >= {first} {'and' if first <= last else 'or'} group <= {last}"
            )
        frame = copies(frame, "epoch", f"sequence({start // count}, {(stop - 1) // count})")
        position = f"epoch * {count} + group"
        replica = f"({position} - {start}) % {replicas}"
        return frame.where(f"{position} between {start} and {stop - 1}").selectExpr(
            f"{SHARD} kind",
            f"{replica} group",
            f"{position} part",
            "data",
            "file",
            f"{replica} task",
        )

    def _train(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        network = Network(self.settings, self.counts.value)
        replicas = Replicas(network, fixed_point_unit(self.current.replicas))
        text: Iterator[Packet] = iter(())
        for packet in packets:
            if packet.kind == SHARD:
                text = chain([packet], packets)
                break
            replicas.load(
                packet.part, self.layouts[packet.part].members(packet.group), *packet.arrays
            )
        for replica, members in groupby(text, lambda packet: packet.group):
            effort = replicas.run(map(self._shard, members), leads=replica == 0)
            yield Packet(EFFORT, replica, 0, [np.array([*astuple(effort), network.untrained_loss])])
        for merger in range(self.mergers if replicas.curvatures else 0):
            yield Packet(CURVATURE, merger, 0, replicas.curvatures)
        for side, (layout, changes) in enumerate(zip(self.layouts, replicas.changes, strict=True)):
            for block in range(layout.count):
                visited = np.flatnonzero(changes.replicas[layout.members(block)])
                ids = layout.ids(block)[visited]
                yield Packet(CHANGES, block, side, [visited, *(array[ids] for array in changes)])

    def _shard(self, packet: Packet) -> tuple[Chunks, tuple[float, float]]:
        epoch = packet.part // self.schedule.shards
        chunks = Chunks(*packet.arrays).shuffled(salt(self.settings.seed, "epoch", epoch))
        return chunks, self.schedule.rates(self.current, packet.part)

    def _merge(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        rate = self.schedule.rate((self.current.start + self.current.stop) / 2)
        unit = fixed_point_unit(self.current.replicas)
        rules: list[MergeRule] = []
        for _, members in groupby(packets, lambda p: (p.group, p.part, p.kind >= CURVATURE)):
            first = next(members)
            if first.kind == ROWS:
                changes = Changes.zeros(*first.arrays[0].shape)
                for visited, *arrays in (packet.arrays for packet in members):
                    changes.add(visited, Changes(*arrays))
                yield first._replace(arrays=[first.arrays[0] + rules[first.part].step(changes)])
                continue
            for packet in (first, *members):
                if packet.kind == CURVATURE:
                    rules = [MergeRule(rate * curvature, unit) for curvature in packet.arrays]
                else:
                    yield packet
