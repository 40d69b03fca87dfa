"""The replicas of one task, run in turn on one working copy of the rows that they need."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import partial

import numpy as np

from spark_embed.errors import diverged
from spark_embed.kernels.chunks import Chunks
from spark_embed.kernels.lanes import aligned_zeros
from spark_embed.kernels.word2vec.losses import Softmax
from spark_embed.kernels.word2vec.merge import Changes, take_back
from spark_embed.kernels.word2vec.network import Effort, Network, Shape

Shard = tuple[Chunks, tuple[float, float]]  # text, and the rate at its two ends
HOT_ROWS = 16_000


class _Matrix:
    """The rows of one matrix that a task holds.

    Threads write to them without locks, as in word2vec.c. But the cores would fight over the most
    visited rows, so each further thread has a copy of those, which is merged like a replica.
    """

    def __init__(self, shape: Shape, ids: np.ndarray, hot: np.ndarray, threads: int):
        """`hot` are places in `ids`."""
        self.start, self._hot = aligned_zeros(len(ids), shape.dim), hot
        self.working = aligned_zeros(len(ids) + (threads - 1) * len(hot), shape.dim)
        self.changes = Changes.zeros(*self.start.shape)
        self.visits = [np.zeros(len(self.working), np.int64) for _ in range(threads)]
        self.slots = [np.zeros(shape.rows, np.int32) for _ in range(threads)]
        self._copies = [len(ids) + t * len(hot) + np.arange(len(hot)) for t in range(threads - 1)]
        for slots in self.slots:
            slots[ids] = np.arange(len(ids))
        for slots, copy in zip(self.slots[1:], self._copies, strict=True):
            slots[ids[hot]] = copy
        self.is_whole = len(self.working) == len(ids) == shape.rows

    def load(self, ids: np.ndarray, values: np.ndarray) -> None:
        rows = self.slots[0][ids]
        self.start[rows] = self.working[rows] = values

    def copy_hot_rows(self) -> None:
        for copy in self._copies:
            self.working[copy] = self.start[self._hot]

    def take_back(self, weight: int, unit: float) -> bool:
        """Add up a replica's changes, and reset the rows. False if it has diverged."""
        visits, size = sum(self.visits[1:], self.visits[0]), len(self.start)
        sound = take_back(
            self.working[:size], self.start, visits[:size], weight, self.changes, unit
        )
        for copy in self._copies:
            own = Changes.zeros(len(copy), self.start.shape[1])
            sound &= take_back(
                self.working[copy], self.start[self._hot], visits[copy], weight, own, unit
            )
            self.changes.add(self._hot, own)
        for counted in self.visits:
            counted[:] = 0
        return bool(sound)


class Replicas:
    def __init__(
        self, network: Network, ids: list[np.ndarray], unit: float, threads: int, apart: bool
    ):
        """`ids` are the rows of each matrix that are held, in rising order.

        Unless they are `apart`, the threads share even the most visited rows.
        """
        self.ids, self._unit, self._threads = ids, unit, threads
        hot = [np.empty(0, int) for _ in ids]
        if apart and threads > 1:
            # A softmax counts its visits by word, and meets all rows anyway.
            both = network.shares, network.output_shares
            for side, shares in enumerate(both[: 1 if isinstance(network.loss, Softmax) else 2]):
                hot[side] = np.sort(np.argsort(-shares[ids[side]], kind="stable")[:HOT_ROWS])
        parts = zip(network.shapes, ids, hot, strict=True)
        self.matrices = [_Matrix(*part, threads) for part in parts]
        self.curvatures: list[np.ndarray] = []

    def run(self, network: Network, shards: Iterable[Shard], leads: bool) -> Effort:
        """Train one replica and add up its changes. The leading one also measures curvature."""
        efforts = [Effort() for _ in range(self._threads)]
        working = [matrix.working for matrix in self.matrices]
        is_whole = all(matrix.is_whole for matrix in self.matrices)

        def train(shard: Shard, thread: int) -> None:
            (chunks, rates), share = shard, slice(thread, None, self._threads)
            visits = [matrix.visits[thread] for matrix in self.matrices]
            slots = None if is_whole else [matrix.slots[thread] for matrix in self.matrices]
            with np.errstate(all="ignore"):  # Divergence is reported below.
                network.train(working, visits, chunks, rates, efforts[thread], slots, share)

        for matrix in self.matrices:
            matrix.copy_hot_rows()
        with ThreadPoolExecutor(self._threads) as pool:
            for shard in shards:
                list(pool.map(partial(train, shard), range(self._threads)))
        if leads:
            with np.errstate(all="ignore"):
                held = [rows[: len(ids)] for rows, ids in zip(working, self.ids, strict=True)]
                self.curvatures = network.curvatures(held, self.ids)
        effort = Effort(*map(sum, zip(*map(astuple, efforts), strict=True)))
        weight = max(round(effort.predictions / max(effort.centres, 1)), 1)
        if not all(matrix.take_back(weight, self._unit) for matrix in self.matrices):
            raise diverged("the vectors grew without bound")
        return effort
