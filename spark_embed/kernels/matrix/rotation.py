"""An order of a square grid's tiles in which parallel tasks never share a row.

At shift s, word block i meets context block i + s, added digit by digit without carry. The tiles of
one shift are independent. Tasks own the leading digits, so a task runs many shifts before any block
has to move, and the result is the same for every number of tasks.
"""

import itertools
import operator
from dataclasses import dataclass
from functools import cached_property

import numpy as np


def _prime_factors(number: int) -> list[int]:
    factor = next((f for f in range(2, number + 1) if number % f == 0), None)
    return [factor, *_prime_factors(number // factor)] if factor else []


@dataclass(frozen=True)
class Rotation:
    blocks: int

    @cached_property
    def _bases(self) -> list[int]:
        return [1, *reversed(_prime_factors(self.blocks))]

    def tasks(self, limit: int) -> int:
        """The most tasks, up to the limit, that own whole leading digits."""
        return max(n for n in itertools.accumulate(self._bases, operator.mul) if n <= limit)

    def shifts(self, seed: int, epoch: int) -> np.ndarray:
        """An epoch's order, shuffled digit by digit. One fixed order scores a point lower."""
        random, order = np.random.default_rng([seed, epoch]), [0]
        for base in self._bases:
            order = [head * base + digit for head in order for digit in random.permutation(base)]
        return np.array(order)

    def minus(self, a: int | np.ndarray, b: int) -> np.ndarray:
        """minus(context, word) is a tile's shift; minus(context, shift) is the word block."""
        return self._by_digits(np.subtract, a, b)

    def plus(self, word: int, shift: int) -> int:
        """The context block."""
        return int(self._by_digits(np.add, word, shift))

    def _by_digits(self, operation: np.ufunc, a: int | np.ndarray, b: int) -> np.ndarray:
        digits = map(operation, *(np.unravel_index(x, self._bases) for x in (a, b)))
        return np.asarray(np.ravel_multi_index(tuple(digits), self._bases, mode="wrap"))
