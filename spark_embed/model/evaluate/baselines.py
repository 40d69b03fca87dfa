"""The two usual baselines for recommendations. Both learn from the same histories."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

NEIGHBORS = 100
_BATCH_ROWS = 512


def _best(rows: sparse.csr_array, top: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each row's highest positive cells, best first: their columns and values."""
    for start, stop in zip(rows.indptr, rows.indptr[1:], strict=False):
        columns, values = rows.indices[start:stop], rows.data[start:stop]
        floor = np.partition(values, -top)[-top] if len(values) > top else 0
        some = np.flatnonzero((values >= floor) & (values > 0))
        order = some[np.lexsort((columns[some], -values[some]))[:top]]
        yield columns[order], values[order]


def _batches(rows: sparse.csr_array) -> Iterator[tuple[int, sparse.csr_array]]:
    return ((at, rows[at : at + _BATCH_ROWS]) for at in range(0, rows.shape[0], _BATCH_ROWS))


def _padded(lists: list[np.ndarray], top: int) -> np.ndarray:
    table = np.full((len(lists), top), -1)
    for row, items in zip(table, lists, strict=True):
        row[: len(items)] = items
    return table


def popular(counts: np.ndarray, asked: sparse.csr_array, top: int, seen: bool) -> np.ndarray:
    """A row of items for each history in `asked`. With `seen`, its own items may be among them."""
    order, lists = np.argsort(-counts, kind="stable"), []
    for own in np.split(asked.indices, asked.indptr[1:-1]):
        best = order[: top + len(own)]
        lists.append((best if seen else best[~np.isin(best, own)])[:top])
    return _padded(lists, top)


def item_knn(every: sparse.csr_array, asked: sparse.csr_array, top: int, seen: bool) -> np.ndarray:
    """An item scores the sum of its cosines with the history's items, among their nearest.

    The rows of both matrices are histories, with a 1 for each of their items.
    """
    unit = sparse.csr_array(every * np.float32(every.sum(axis=0).clip(1) ** -0.5))
    nearest: list[tuple[np.ndarray, np.ndarray]] = []
    for start, some in _batches(sparse.csr_array(unit.T)):
        cosines = some @ unit
        if not seen:
            rows = start + np.repeat(np.arange(some.shape[0]), np.diff(cosines.indptr))
            cosines.data[cosines.indices == rows] = 0
        nearest += _best(cosines, NEIGHBORS)
    columns, values = zip(*nearest, strict=True)
    cells = np.concatenate(values), np.concatenate(columns), np.cumsum([0, *map(len, columns)])
    similar, lists = sparse.csr_array(cells, (len(nearest),) * 2), []
    for _, some in _batches(asked):
        scores = some @ similar
        lists += [items for items, _ in _best(scores if seen else scores - scores * some, top)]
    return _padded(lists, top)
