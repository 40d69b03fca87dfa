"""How many rows a stretch of text will touch, and what that costs. Expectations only."""

import numpy as np

from spark_embed.kernels.lanes import padded
from spark_embed.kernels.word2vec.models import OUTPUT
from spark_embed.kernels.word2vec.network import CURVATURE_ROWS, Network
from spark_embed.kernels.word2vec.thinning import inclusion

SMALL_MODEL_BYTES = 128 << 20  # Below this, asking for rows costs more than sending all.
SELECTIVE_SHARE = 0.6
WORKER_BYTES = 330 << 20  # Python with its libraries, and a shard
WORD_BYTES = 120  # the sampler's and the loss's tables


def owner_bytes(rows: int, width: int, tasks: int) -> int:
    """The memory of an SVD or GloVe task, which holds its share of the rows and nothing twice."""
    return WORKER_BYTES + 4 * rows * width // tasks


class Demand:
    def __init__(self, network: Network):
        self._network = network
        self._widths = [4 * padded(shape.dim) for shape in network.shapes]
        self.model_bytes = self._bytes([shape.rows for shape in network.shapes])

    def _bytes(self, rows: list) -> int:
        return int(np.dot(rows, self._widths))

    def pool(self, tokens: float) -> int:
        """How many noise words a replica with this much text draws from; 0 for all of them."""
        size = max(int(tokens / 4), 10_000)
        bounded = self.model_bytes > SMALL_MODEL_BYTES and size < self._network.shapes[OUTPUT].rows
        return size if bounded else 0

    def touched(self, tokens: float, replicas: int = 1, leads: bool = False) -> int:
        """The bytes of the rows that some replicas change, with `tokens` for each."""
        network, centres = self._network, tokens * self._network.kept_share
        missed = [
            np.exp(-centres * network.shares),
            network.loss.missed(network.shares, centres, self.pool(tokens)),
        ]
        rows = [float(shape.rows) for shape in network.shapes]
        for side, shares in enumerate((network.shares, network.output_shares)):
            unmeasured = 1 - inclusion(shares, CURVATURE_ROWS) if leads else 1
            rows[side] -= (missed[side] ** replicas * unmeasured).sum()
        return self._bytes(rows)

    def is_selective(self, tokens: float, replicas: int) -> bool:
        """Whether a task should ask for its rows, or simply get all."""
        return (
            self.model_bytes > SMALL_MODEL_BYTES
            and self.touched(tokens, replicas) < SELECTIVE_SHARE * self.model_bytes
        )

    def fetched(self, tokens: float, replicas: int) -> int:
        selective = self.is_selective(tokens, replicas)
        return self.touched(tokens, replicas, leads=True) if selective else self.model_bytes

    def task_bytes(self, tokens: float, replicas: int) -> int:
        """The rows at the start, in training, their summed changes, and any answers to requests."""
        copies = 3 + self.is_selective(tokens, replicas)
        tables = WORD_BYTES * len(self._network.shares)
        return WORKER_BYTES + tables + copies * self.fetched(tokens, replicas)
