from collections import Counter

import numpy as np
import pytest

from spark_embed.kernels.chunks import Chunks, of_pairs
from spark_embed.kernels.hashing import salt
from spark_embed.kernels.walks import DONE, Adjacency, Walks, advance

# A loop at 0, a repeated edge from 1 to 2, and a dead end at 4.
EDGES = [(0, 0, 1), (0, 1, 2), (1, 0, 1), (1, 2, 1), (1, 2, 2), (0, 2, 1), (2, 3, 1), (2, 1, 5)]
EDGES += [(1, 3, 1), (3, 4, 1), (3, 0, 1)]


def walked(edges, blocks, p, q, count, length):
    starts, ends, weights = np.array(edges).T

    def side(block, rows, others):
        own = rows % blocks == block
        return Adjacency.of(rows[own] // blocks, others[own], weights[own] * 1.0, 5)

    graph = [(side(block, starts, ends), side(block, ends, starts)) for block in range(blocks)]
    walks = Walks.begun(np.arange(count), 5, length)
    wanted = walks.paths[:, 0] % blocks
    while (wanted != DONE).any():
        for block in range(blocks):
            some = walks.take(rows := np.flatnonzero(wanted == block))
            wanted[rows] = advance(some, *graph[block], block, blocks, p, q, salt(0))
            walks.paths[rows], walks.states[rows] = some.paths, some.states
    return walks.paths


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("p", "q"), [(1.0, 1.0), (0.25, 4.0), (4.0, 0.25)])
def test_steps_follow_the_formula_on_any_number_of_blocks(p, q, weighted):
    edges = EDGES if weighted else [*{(a, b, 1) for a, b, _ in EDGES}]
    weights = np.zeros((5, 5))
    for start, end, weight in edges:
        weights[start, end] += weight
    paths = walked(edges, 1, p, q, 200_000, 3)
    assert np.array_equal(paths[:2000], walked(edges, 3, p, q, 2000, 3))
    assert (paths[paths[:, 0] == 4, 1:] == -1).all()
    for before, here in zip(*np.nonzero(weights[:, :4]), strict=True):
        bias = np.where(np.arange(5) == before, 1 / p, np.where(weights[before] > 0, 1, 1 / q))
        steps = paths[(paths[:, 0] == before) & (paths[:, 1] == here), 2]
        expected = weights[here] * bias / (weights[here] @ bias)
        assert np.bincount(steps, minlength=5) / len(steps) == pytest.approx(expected, abs=0.02)
        assert len(steps) / 40_000 == pytest.approx(
            weights[before, here] / weights[before].sum(), abs=0.01
        )


def test_a_pair_occurs_as_often_as_its_weight_says():
    words, weights = np.arange(4002), np.array([7, 0, *[0.25] * 4000])
    chunks = Chunks.join([*of_pairs(words, words + 5000, weights, salt(0), 300)])
    pairs = Counter(zip(~chunks.ids[::2], chunks.ids[1::2], strict=True))
    assert pairs.pop((0, 5000)) == 7 and (1, 5001) not in pairs
    assert pairs.total() == pytest.approx(1000, abs=80) and len({*chunks.keys}) == len(chunks.keys)
