"""Sending packets to the task that needs them."""

from collections.abc import Iterable
from functools import cache
from itertools import count

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def spark_hash(value: int) -> int:
    """Spark's `hash` of an int: Murmur3 with seed 42. Bucketed tables depend on it staying so."""

    def rotated(x: int, bits: int) -> int:
        x &= 0xFFFFFFFF
        return (x << bits | x >> (32 - bits)) & 0xFFFFFFFF

    h = (rotated(42 ^ rotated(value * 0xCC9E2D51, 15) * 0x1B873593, 13) * 5 + 0xE6546B64) ^ 4
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        h &= 0xFFFFFFFF
        h = (h ^ h >> shift) * factor
    return h - (h >> 31 << 32)


@cache
def _preimages(tasks: int) -> list[int]:
    """For each task, a number that `repartition` hashes to it; plain 0, 1, 2 would collide."""
    found: dict[int, int] = {}
    numbers = count()
    while len(found) < tasks:
        number = next(numbers)
        found.setdefault(spark_hash(number) % tasks, number)
    return [found[task] for task in range(tasks)]


def look_up(numbers: Iterable[int], index: str) -> str:
    """SQL for numbers[index]."""
    return f"array({','.join(map(str, numbers))})[int({index})]"


def route(
    frame: DataFrame,
    tasks: int,
    key: str = "group",
    order: Iterable[str] = ("group", "kind", "part"),
) -> DataFrame:
    """Move each packet to task `key mod tasks`, and sort within tasks. Both are SQL."""
    target = F.expr(look_up(_preimages(tasks), f"({key}) % {tasks}"))
    return frame.repartition(tasks, target).sortWithinPartitions(*map(F.expr, order))


def copies(frame: DataFrame, column: str, values: str) -> DataFrame:
    """One copy of each packet for each member of the SQL array `values`, put in `column`."""
    return frame.withColumn(column, F.expr(f"explode(cast({values} as array<long>))"))
