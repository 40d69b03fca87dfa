"""Exact co-occurrence counts of one batch of text, in integers."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from spark_embed.kernels.jit import kernel
from spark_embed.kernels.lanes import prefetch
from spark_embed.kernels.windows import Windows

BATCH_TOKENS, TOKEN_BYTES = 8_000_000, 40  # These bound a task's memory.
_EXACT_HARMONIC_WINDOW = 18


def distance_weights(weighting: str, window: int) -> tuple[np.ndarray, int]:
    """Integer weights by distance, and what to divide their sums by."""
    distances = np.arange(1, window + 1)
    if weighting == "harmonic":
        # A larger multiple would leave too little of 64 bits; beyond it, weights are rounded.
        scale = math.lcm(*range(1, min(window, _EXACT_HARMONIC_WINDOW) + 1))
        weights = np.rint(scale / distances)
    elif weighting == "linear":
        scale, weights = window, window - distances + 1
    else:
        scale, weights = 1, np.ones(window)
    return np.append(0, weights).astype(np.int64), scale


def count_blocks(
    windows: Windows, weights: np.ndarray, words: int, blocks: int
) -> Iterator[sparse.csr_array]:
    """For each block b, the counts of the words b, b + blocks, ... with all contexts.

    A word's occurrences are visited together, so its row adds up in one dense array: no pair is
    ever stored, sorted or hashed.
    """
    starts, spans = _index(windows, words)
    for block in range(blocks):
        rows = np.arange(block, words, blocks)
        room = np.minimum(np.diff(starts)[rows] * 2 * (len(weights) - 1), words).sum()
        yield sparse.csr_array(
            _count_rows(windows.words, starts, spans, weights, rows, room), (len(rows), words)
        )


@kernel
def _index(windows: Windows, words: int) -> tuple[np.ndarray, np.ndarray]:
    """The windows' (low, centre, high), sorted by the centre's word."""
    starts = np.zeros(words + 2, np.int64)
    for centre in windows.centres:
        starts[windows.words[centre] + 2] += 1
    for word in range(words):
        starts[word + 2] += starts[word + 1]
    spans = np.empty((len(windows.centres), 3), np.int32)
    for i in range(len(windows.centres)):
        slot = windows.words[windows.centres[i]] + 1
        at = starts[slot]
        spans[at, 0], spans[at, 2] = windows.low[i], windows.high[i]
        spans[at, 1] = windows.centres[i]
        starts[slot] += 1
    return starts[:-1], spans


@kernel
def _count_rows(
    text: np.ndarray,
    starts: np.ndarray,
    spans: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    room: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sums, bounds = np.zeros(len(starts), np.int64), np.zeros(len(rows) + 1, np.int32)
    contexts, values, n = np.empty(room + 1, np.int32), np.empty(room, np.int64), 0
    for r in range(len(rows)):
        for i in range(starts[rows[r]], starts[rows[r] + 1]):
            prefetch(np.int64(text.ctypes.data), 4 * spans[min(i + 8, len(spans) - 1), 1])
            centre = spans[i, 1]
            for j in range(spans[i, 0], spans[i, 2]):
                context, weight = np.uint32(text[np.uint64(j)]), weights[np.uint64(abs(j - centre))]
                contexts[np.uint64(n)] = context
                n += (sums[context] == 0) & (weight != 0)
                sums[context] += weight
        for i in range(bounds[r], n):
            values[i], sums[contexts[i]] = sums[contexts[i]], 0
        bounds[r + 1] = n
    return values[:n], contexts[:n], bounds


def add_up(parts: Iterable[sparse.csr_array]) -> sparse.csr_array:
    """Sum as a binary counter does, so that time is n log n and memory near the result's."""
    stack: list[sparse.csr_array] = []
    for part in parts:
        while stack and stack[-1].nnz <= 2 * part.nnz:
            part = stack.pop() + part
        stack.append(part)
    return sum(reversed(stack[:-1]), stack[-1])
