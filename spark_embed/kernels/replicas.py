"""The replicas of one task, run in turn on one working copy of the model."""

from collections.abc import Iterable

import numpy as np

from spark_embed.errors import diverged
from spark_embed.kernels.chunks import Chunks
from spark_embed.kernels.lanes import aligned_zeros
from spark_embed.kernels.merge import Changes, take_back
from spark_embed.kernels.network import Effort, Network


class Replicas:
    def __init__(self, network: Network, unit: float):
        self._network, self._unit = network, unit
        self._start = [aligned_zeros(rows, dim) for _, rows, dim in network.shapes]
        self._working = [aligned_zeros(rows, dim) for _, rows, dim in network.shapes]
        self._visits = [np.zeros(rows, np.int64) for _, rows, _ in network.shapes]
        self.changes = [Changes.zeros(*matrix.shape) for matrix in self._start]
        self.curvatures: list[np.ndarray] = []

    def load(self, side: int, rows: slice, values: np.ndarray) -> None:
        self._start[side][rows] = self._working[side][rows] = values

    def run(self, shards: Iterable[tuple[Chunks, tuple[float, float]]], leads: bool) -> Effort:
        """Train one replica and add up its changes. The leading one also measures curvature."""
        effort = Effort()
        with np.errstate(all="ignore"):  # Divergence is reported below.
            for chunks, rates in shards:
                self._network.train(self._working, self._visits, chunks, rates, effort)
            if leads:
                self.curvatures = self._network.curvatures(self._working)
        weight = max(round(effort.predictions / max(effort.centres, 1)), 1)
        sides = zip(self._working, self._start, self._visits, self.changes, strict=True)
        for working, start, visits, changes in sides:
            if not take_back(working, start, visits, weight, changes, self._unit):
                raise diverged("the vectors grew without bound")
        return effort
