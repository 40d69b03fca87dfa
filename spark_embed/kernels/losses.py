"""A loss says which output rows a centre word meets, and with which signs."""

import numpy as np

from spark_embed.kernels.hashing import below, draw, happens, thresholds
from spark_embed.kernels.jit import kernel
from spark_embed.kernels.lanes import WIDTH
from spark_embed.kernels.tile import GROUP, LOOKAHEAD, Targets


def noise_distribution(counts: np.ndarray, exponent: float) -> np.ndarray:
    """count^exponent, normalized; through logarithms, so that no exponent overflows."""
    logs = exponent * np.log(counts)
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()


class NegativeSampling:
    """-log s(h.c) - sum of log s(-h.n) over noise words n, which a window's contexts share."""

    def __init__(self, counts: np.ndarray, negative: int, exponent: float):
        self._negative, self._noise = negative, noise_distribution(counts, exponent)
        stay, alias = _alias_table(self._noise)
        self._table = np.column_stack([thresholds(stay), alias])

    def visits(self, centres: np.ndarray) -> np.ndarray:
        """How often a prediction meets each output row, given the distribution of centres."""
        return centres + self._negative * self._noise

    def untrained_loss(self, centres: np.ndarray) -> float:
        return float(self.visits(centres).sum() * np.log(2))

    def targets(self, words: np.ndarray, key: np.uint64) -> Targets:
        return Targets(*_draw_negatives(words, self._table, self._negative, key))


@kernel
def _alias_table(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vose's method: slot i gives i with probability stay[i], and otherwise alias[i]."""
    n = len(probabilities)
    stay, alias = np.empty(n), np.empty(n, np.uint32)
    queue, small, large = np.empty(n, np.int64), 0, n  # Light slots fill it from the left.
    for i in range(n):
        stay[i], alias[i] = probabilities[i] * n, i
        if stay[i] < 1:
            queue[small] = i
            small += 1
        else:
            large -= 1
            queue[large] = i
    for light in range(n):
        if light >= large or large == n:
            break
        giver = queue[large]
        alias[queue[light]] = giver
        stay[giver] -= 1 - stay[queue[light]]
        large += stay[giver] < 1
    return stay, alias


@kernel
def _draw_negatives(
    words: np.ndarray, table: np.ndarray, negative: int, key: np.uint64
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    groups = negative // GROUP + 1
    first = np.zeros(len(words) + 1, np.int32)
    rows = np.zeros((len(words) * groups + LOOKAHEAD, WIDTH), np.int32)
    signs = np.zeros(rows.shape, np.float32)
    for i in range(len(words)):
        g, lane = i * groups, 0
        first[i + 1] = g + groups
        rows[g, 0], signs[g, 0] = words[i], 1
        for k in range(negative):
            g, lane = (g, lane + 1) if lane + 1 < GROUP else (g + 1, 0)
            bits = draw(key, i * negative + k)
            slot = np.uint64(below(bits, len(table)))
            own, other = np.int64(slot), np.int64(table[slot, 1])
            noise = other + (own - other) * happens(bits, table[slot, 0])  # without a branch
            rows[g, lane], signs[g, lane] = noise, -1 if noise != words[i] else 0
    return first, rows, signs
