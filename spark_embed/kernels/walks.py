"""Random walks on one block of a graph, with node2vec's bias (Grover and Leskovec, 2016).

A step from t over v to x weighs w(v, x) times 1/p if x is t, 1 if t has an edge to x, and 1/q
otherwise. It is drawn by w and accepted by the rest. So only x's own block need know whether t
leads to x, and nothing is stored for pairs of edges.
"""

from typing import NamedTuple

import numpy as np

from spark_embed.kernels.hashing import below, draw
from spark_embed.kernels.jit import inline, kernel

MAX_TRIES = 2048  # for one step; at the most extreme p and q, one in a billion needs more
LENGTH, TRIES, PROPOSED = range(3)  # the columns of a walk's state
DONE = -1


class Adjacency(NamedTuple):
    """Row r is node r * blocks + block. Its neighbours are ends[starts[r]:starts[r + 1]]."""

    starts: np.ndarray  # int64
    ends: np.ndarray  # int32, rising in each row
    shares: np.ndarray  # float32, summed along each row; empty if all edges weigh alike

    @staticmethod
    def of(rows: np.ndarray, ends: np.ndarray, weights: np.ndarray, size: int) -> "Adjacency":
        """Repeated edges add up, in an order that does not depend on the one given."""
        keys = rows.astype(np.int64) << 32 | ends
        is_even = bool((weights == weights[:1]).all())
        order = np.argsort(keys) if is_even else np.lexsort((weights, keys))
        firsts = np.flatnonzero(np.diff(keys := keys[order], prepend=-1))
        starts = np.searchsorted(keys[firsts] >> 32, np.arange(size + 1))
        shares = np.empty(0, np.float32)
        if not is_even or len(firsts) < len(keys):
            shares = _summed_shares(starts, np.add.reduceat(weights[order], firsts))
        return Adjacency(starts, ends[order[firsts]].astype(np.int32), shares)


class Walks(NamedTuple):
    numbers: np.ndarray  # int64
    paths: np.ndarray  # int32, a row for each
    states: np.ndarray  # int32, a row for each

    @staticmethod
    def begun(numbers: np.ndarray, nodes: int, length: int) -> "Walks":
        """Walk n starts at node n mod `nodes`."""
        (paths := np.full((len(numbers), length), -1, np.int32))[:, 0] = numbers % nodes
        return Walks(numbers, paths, np.tile(np.array([1, 0, -1], np.int32), (len(numbers), 1)))

    @staticmethod
    def join(parts: list["Walks"]) -> "Walks":
        return Walks(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Walks":
        return Walks(*(column[rows] for column in self))


@kernel
def _summed_shares(starts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shares = np.empty(len(weights), np.float32)
    for row in range(len(starts) - 1):
        whole = so_far = 0.0
        for i in range(starts[row], starts[row + 1]):
            whole += weights[i]
        for i in range(starts[row], starts[row + 1]):
            so_far += weights[i]
            shares[i] = so_far / whole
    return shares


@inline
def _first_above(rising: np.ndarray, low: int, high: int, value: float) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if rising[middle] > value else (middle + 1, high)
    return low


@kernel
def advance(
    walks: Walks,
    leaving: Adjacency,
    arriving: Adjacency,
    block: int,
    blocks: int,
    p: float,
    q: float,
    key: np.uint64,
) -> np.ndarray:
    """Go on in place, as far as this block can. Gives each walk's next block, or DONE."""
    (numbers, paths, states), (starts, ends, shares) = walks, leaving
    lower, upper = min(1, 1 / q), max(1, 1 / q)
    wanted = np.full(len(numbers), DONE, np.int32)
    for i in range(len(numbers)):
        length, tries, proposed = states[i, LENGTH], states[i, TRIES], states[i, PROPOSED]
        own_key = draw(key, numbers[i])
        while length < paths.shape[1]:
            here, before = paths[i, length - 1], paths[i, max(length - 2, 0)]
            bits = draw(own_key, length * MAX_TRIES + tries)
            if proposed < 0:
                if here % blocks != block:
                    wanted[i] = here % blocks
                    break
                low, high = starts[here // blocks], starts[here // blocks + 1]
                if low == high:
                    break
                if len(shares):
                    at = _first_above(shares, low, high - 1, below(bits, 1 << 30) / (1 << 30))
                else:
                    at = low + below(bits, high - low)
                proposed = ends[at]
            level = np.uint32(bits) / 2**32 * max(upper, 1 / p)
            if length == 1 or tries == MAX_TRIES - 1:
                weight = np.inf
            elif proposed == before:
                weight = 1 / p
            elif not lower <= level < upper:  # Either answer gives the same.
                weight = lower
            elif proposed % blocks != block:
                wanted[i] = proposed % blocks
                break
            else:
                low, high = (
                    arriving.starts[proposed // blocks],
                    arriving.starts[proposed // blocks + 1],
                )
                at = _first_above(arriving.ends, low, high, before) - 1
                weight = 1 if at >= low and arriving.ends[at] == before else 1 / q
            if level < weight:
                paths[i, length], length, tries = proposed, length + 1, -1
            tries, proposed = tries + 1, -1
        states[i, LENGTH], states[i, TRIES], states[i, PROPOSED] = length, tries, proposed
    return wanted
