"""The Huffman tree of hierarchical softmax."""

from typing import NamedTuple

import numpy as np

from spark_embed.kernels.jit import kernel


class Tree(NamedTuple):
    """Nodes 0 to V - 1 are the words. Inner node V + r owns output row r; the last is the root."""

    parents: np.ndarray  # int32, as output rows; -1 at the root
    signs: np.ndarray  # float32: the branch from the parent has probability sigmoid(sign * score)
    depths: np.ndarray  # int32


def build(counts: np.ndarray) -> Tree:
    """`counts` do not rise."""
    return Tree(*_build(np.array(counts, np.int64)))


@kernel
def _build(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    words, nodes = len(counts), 2 * len(counts) - 1
    weights, signs = np.zeros(nodes, np.int64), np.zeros(nodes, np.float32)
    parents, depths = np.full(nodes, -1, np.int32), np.zeros(nodes, np.int32)
    leaf, inner = words - 1, words  # Both queues are in rising order of weight.
    for node in range(words, nodes):
        for sign in (1, -1):
            if leaf >= 0 and (inner == node or counts[leaf] <= weights[inner]):
                child, weight, leaf = leaf, counts[leaf], leaf - 1
            else:
                child, weight, inner = inner, weights[inner], inner + 1
            parents[child], signs[child] = node - words, sign
            weights[node] += weight
    for node in range(nodes - 2, -1, -1):
        depths[node] = depths[words + parents[node]] + 1
    return parents, signs, depths


@kernel
def sums_below(tree: Tree, leaves: np.ndarray) -> np.ndarray:
    """For each output row, the sum of the values of the words under its node."""
    sums = np.zeros(len(leaves) - 1)
    for node in range(len(tree.parents) - 1):
        sums[tree.parents[node]] += leaves[node] if node < len(leaves) else sums[node - len(leaves)]
    return sums


@kernel
def sums_above(tree: Tree, branches: np.ndarray) -> np.ndarray:
    """For each word, the sum of the values of the branches that lead to it."""
    words, sums = len(branches) // 2 + 1, np.zeros(len(branches))
    for node in range(len(branches) - 2, -1, -1):
        sums[node] = sums[words + tree.parents[node]] + branches[node]
    return sums[:words]
