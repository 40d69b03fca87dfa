"""Exact co-occurrence counts of one batch of text, in integers."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from spark_embed.kernels.jit import kernel
from spark_embed.kernels.lanes import prefetch
from spark_embed.kernels.windows import Windows

BATCH_TOKENS, TOKEN_BYTES = 8_000_000, 40  # These bound a task's memory.
HELD_CELLS = 8_000_000
_EXACT_HARMONIC_WINDOW = 18

Compressed = tuple[np.ndarray, np.ndarray, np.ndarray]  # a CSR matrix's values, indices and bounds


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
    windows: Windows, weights: np.ndarray, words: int, blocks: int, sides: tuple[int, int] = (1, 1)
) -> Iterator[sparse.csr_array]:
    """For each block b, the counts of the words b, b + blocks, ... with all contexts.

    A word's occurrences are visited together, so its row adds up in one dense array: no pair is
    ever stored, sorted or hashed. `sides` multiply the weights on the left and on the right.
    """
    by_offset = np.append(sides[0] * weights[:0:-1], sides[1] * weights)
    starts, spans = _index(windows, words)
    for block in range(blocks):
        rows = np.arange(block, words, blocks)
        room = np.minimum(np.diff(starts)[rows] * 2 * (len(weights) - 1), words).sum()
        yield sparse.csr_array(
            _count_rows(windows.words, starts, spans, by_offset, rows, room), (len(rows), words)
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
) -> Compressed:
    sums, bounds = np.zeros(len(starts), np.int64), np.zeros(len(rows) + 1, np.int32)
    contexts, values, n = np.empty(room + 1, np.int32), np.empty(room, np.int64), 0
    for r in range(len(rows)):
        for i in range(starts[rows[r]], starts[rows[r] + 1]):
            prefetch(np.int64(text.ctypes.data), 4 * spans[min(i + 8, len(spans) - 1), 1])
            leftmost = spans[i, 1] - len(weights) // 2
            for j in range(spans[i, 0], spans[i, 2]):
                context, weight = np.uint32(text[np.uint64(j)]), weights[np.uint64(j - leftmost)]
                contexts[np.uint64(n)] = context
                n += (sums[context] == 0) & (weight != 0)
                sums[context] += weight
        for i in range(bounds[r], n):
            values[i], sums[contexts[i]] = sums[contexts[i]], 0
        bounds[r + 1] = n
    return values[:n], contexts[:n], bounds


def add_up(parts: Iterable[Compressed], columns: int) -> sparse.csr_array:
    """The sum of CSR matrices, in memory near that of the result. Integers stay exact."""
    held: list[Compressed] = []
    cells = 0
    for part in parts:
        held.append(part)
        if (cells := cells + len(part[0])) > 2 * len(held[0][0]) + HELD_CELLS:
            held = [_summed(held, columns)]
            cells = len(held[0][0])
    return sparse.csr_array(_summed(held, columns), (len(held[0][2]) - 1, columns))


def _summed(parts: list[Compressed], columns: int) -> Compressed:
    values, indices, bounds = zip(*parts, strict=True)
    starts = np.cumsum([0, *map(len, values[:-1])])
    kind = np.float64 if values[0].dtype.kind == "f" else np.int64
    return _merge_rows(
        np.concatenate(values, dtype=kind, casting="unsafe"),
        np.concatenate(indices, dtype=np.int32, casting="unsafe"),
        np.stack(bounds) + starts[:, None],
        columns,
    )


@kernel
def _merge_rows(
    values: np.ndarray, indices: np.ndarray, bounds: np.ndarray, columns: int
) -> Compressed:
    """bounds[p] are the row bounds of part p."""
    slots = np.full(columns, -1, np.int32)  # where each column's cell last went
    sums, found = np.zeros(len(values), values.dtype), np.empty_like(indices)
    ends, n = np.zeros(bounds.shape[1], np.int32), 0
    for row in range(bounds.shape[1] - 1):
        first = n
        for part in range(len(bounds)):
            for i in range(bounds[part, row], bounds[part, row + 1]):
                column = np.uint32(indices[np.uint64(i)])
                is_new = slots[column] < first
                slot = np.uint32(slots[column] + is_new * (n - slots[column]))  # without a branch
                slots[column], found[slot], n = slot, column, n + is_new
                sums[slot] += values[np.uint64(i)]
        ends[row + 1] = n
    return sums[:n], found[:n], ends
