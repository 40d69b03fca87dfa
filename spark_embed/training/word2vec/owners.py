"""An owner task: it merges one round's deltas into its blocks, and serves the next round's rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from spark_embed.engine.blocks import BlockLayout, RowBlock
from spark_embed.engine.messages import Message
from spark_embed.engine.worker import task_number
from spark_embed.kernels.quantize import quantize
from spark_embed.kernels.word2vec.merge import (
    DeltaSums,
    MergeRule,
    accumulate_delta,
    fixed_point_unit,
    merged,
)
from spark_embed.training.word2vec.blocks import Curvature, Delta, RoundStats, Route, ServedRows

LED_BLOCKS = 64  # so that no replica sends its rule to every owner of a large model
SERVED_TYPE = np.int8


@dataclass(frozen=True)
class Ownership:
    """Which task owns a block, and which replica measures the curvature for it."""

    layouts: list[BlockLayout]
    owners: int
    replicas: int

    def owner(self, matrix: Any, block: Any) -> Any:
        """Of numbers, or of columns."""
        return (matrix * self.layouts[0].count + block) % self.owners

    def leader(self, block: int) -> int:
        return block // LED_BLOCKS % self.replicas

    @property
    def blocks(self) -> list[tuple[int, int]]:
        """Each (matrix, block)."""
        return [
            (m, block) for m, layout in enumerate(self.layouts) for block in range(layout.count)
        ]

    def owned_by(self, owner: int) -> list[tuple[int, int]]:
        return [block for block in self.blocks if self.owner(*block) == owner]

    def led_by(self, replica: int) -> list[tuple[int, int]]:
        """A block for each owner that needs this replica's rule for that block's matrix."""
        led = {
            (matrix, self.owner(matrix, block)): (matrix, block)
            for matrix, block in self.blocks
            if self.replicas > 1 and self.leader(block) == replica
        }
        return list(led.values())


@dataclass(frozen=True)
class MergeAndServe:
    ownership: Ownership  # in the round that has ended
    replicas: int = 1  # of the next round
    tasks: int = 1  # that run them
    initial: Callable[[int, int], RowBlock] | None = None  # makes a new model, in its place

    def __call__(self, received: Iterator[Message]) -> Iterator[Message]:
        layouts, leader = self.ownership.layouts, self.ownership.leader
        unit = fixed_point_unit(self.ownership.replicas)
        blocks: list[RowBlock] = []
        if self.initial:
            blocks = [self.initial(*block) for block in self.ownership.owned_by(task_number())]
        sums: dict[tuple[int, int], DeltaSums] = {}
        rules: dict[tuple[int, int], MergeRule] = {}
        wanted: dict[tuple[int, int], dict[int, np.ndarray]] = defaultdict(dict)
        stats: list[RoundStats] = []
        for message in received:
            match message:
                case RowBlock():
                    blocks.append(message)
                case Delta(matrix, block, within, delta, visits):
                    if (matrix, block) not in sums:
                        size = layouts[matrix].size(block), delta.values.shape[1]
                        sums[matrix, block] = DeltaSums.zeros(*size)
                    accumulate_delta(sums[matrix, block], within, delta, visits, unit)
                case Curvature(matrix, block, rule):
                    rules[matrix, leader(block)] = MergeRule(*map(np.array, rule))
                case Route(shard, matrix, block, bits):
                    by_task, task = wanted[matrix, block], shard % self.replicas % self.tasks
                    by_task[task] = by_task.get(task, 0) | bits
                case RoundStats():
                    stats.append(message)
        if stats:
            yield _total(stats)
        while blocks:
            old = blocks.pop()
            matrix, block, rows = old.matrix, old.block, old.rows
            if total := sums.pop((matrix, block), None):
                rows = rows + merged(total, unit, rules.get((matrix, leader(block))))
            yield RowBlock(matrix, block, rows)
            yield from _served(matrix, block, rows, wanted[matrix, block])


def _served(
    matrix: int, block: int, rows: np.ndarray, wanted: dict[int, np.ndarray]
) -> Iterator[ServedRows]:
    if wanted:
        narrow = quantize(rows, SERVED_TYPE)
    for task, bits in wanted.items():
        if len(within := np.flatnonzero(np.unpackbits(bits)).astype(np.int32)):
            yield ServedRows(task, matrix, block, within, narrow.take(within))


def _total(stats: list[RoundStats]) -> RoundStats:
    counted = "predictions", "tokens", "bytes_fetched", "bytes_returned"
    counts = {name: sum(getattr(one, name) for one in stats) for name in counted}
    return RoundStats(loss=math.fsum(one.loss for one in stats), **counts)  # in any order alike
