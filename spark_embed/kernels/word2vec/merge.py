"""Merging replicas: sum their changes where the loss is flat, average them where it is stiff.

The plain mean of T replicas gives a rare word 1/T of its updates; the plain sum overshoots along
the few directions that all words share. Along an eigendirection of the curvature, a row's visits
add up to h = rate * visits * eigenvalue. One sequential pass would close 1 - exp(-h) of the
distance to the optimum, and each replica closes 1 - exp(-h/T). Their ratio scales the sum.
"""

from typing import NamedTuple

import numpy as np

from spark_embed.kernels.jit import kernel

LARGEST_CHANGE = 32.0  # of one value in one round; beyond it, training has diverged


class Changes(NamedTuple):
    """Summed changes of some rows, in fixed point: integer sums do not depend on their order."""

    sums: np.ndarray  # int32 (rows, width)
    visits: np.ndarray  # int64
    replicas: np.ndarray  # int32: how many replicas visited the row

    @staticmethod
    def zeros(rows: int, width: int) -> "Changes":
        return Changes(
            np.zeros((rows, width), np.int32), np.zeros(rows, np.int64), np.zeros(rows, np.int32)
        )

    def add(self, rows: np.ndarray, other: "Changes") -> None:
        for mine, theirs in zip(self, other, strict=True):
            if len(rows) == len(mine):
                mine += theirs
            else:
                mine[rows] += theirs


def fixed_point_unit(replicas: int) -> float:
    """The finest power of two at which the changes of all replicas sum within 32 bits."""
    return LARGEST_CHANGE * 2.0 ** (replicas.bit_length() - 31)


@kernel
def take_back(
    replica: np.ndarray,
    start: np.ndarray,
    visits: np.ndarray,
    weight: int,
    changes: Changes,
    unit: float,
) -> bool:
    """Add a replica's changes to the sums, and reset it. False if it has diverged.

    `weight` is the number of predictions that one visit stands for.
    """
    wild, scale = 0, np.float32(1 / unit)
    for row in range(len(visits)):
        if visits[row]:
            new, old, sums = replica[row], start[row], changes.sums[row]
            for k in range(len(new)):
                change = new[k] - old[k]
                wild += not abs(change) < np.float32(LARGEST_CHANGE)
                sums[k] += np.int32(np.rint(change * scale))
            for k in range(len(new)):
                new[k] = old[k]
            changes.visits[row] += weight * visits[row]
            changes.replicas[row] += 1
            visits[row] = 0
    return wild == 0


def _closed(h: np.ndarray) -> np.ndarray:
    """(1 - exp(-h)) / 2, through tanh, which NumPy vectorizes and expm1 not."""
    t = np.tanh(h / 2)
    return t / (1 + t)


class MergeRule:
    """The rule for one matrix in one round; `curvature` is rate times the Hessian of a visit."""

    def __init__(self, curvature: np.ndarray, unit: float):
        values, basis = np.linalg.eigh(curvature)
        self._values = np.maximum(values, 1e-12).astype(np.float32)
        self._basis, self._unit = basis.astype(np.float32), np.float32(unit)

    def step(self, changes: Changes) -> np.ndarray:
        """What to add to the rows."""
        step = changes.sums.astype(np.float32) * self._unit
        shared = np.flatnonzero(changes.replicas > 1)
        for rows in np.array_split(shared, len(shared) // 1024 + 1):
            replicas = changes.replicas[rows, None].astype(np.float32)
            h = changes.visits[rows, None].astype(np.float32) * self._values
            scale = _closed(h) / (replicas * _closed(h / replicas))
            step[rows] = (step[rows] @ self._basis * scale) @ self._basis.T
        return step
