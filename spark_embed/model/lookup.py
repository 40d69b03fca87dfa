"""Rows of a matrix that no task can hold, fetched by id.

The rows are dealt to owners. A portion of the work asks them for its own rows, and meets those
after one more exchange.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from spark_embed.engine.blocks import by_group
from spark_embed.engine.messages import Message
from spark_embed.engine.stream import Stream
from spark_embed.kernels.ngrams import places
from spark_embed.model.parameters import NamedRows, in_order

OWNER_BYTES = 64 << 20


class Request(Message):
    group: int  # the owner
    piece: int  # Portions of one piece go to one task.
    portion: int
    ids: np.ndarray


class _Served(Message):
    piece: int
    portion: int
    ids: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True)
class Owners:
    count: int

    @staticmethod
    def of(matrix_bytes: int, cores: int) -> "Owners":
        least = max(math.ceil(matrix_bytes / OWNER_BYTES), 1)
        return Owners(max(least, min(cores, 4 * least)))

    def dealt(self, part: NamedRows) -> Iterator[NamedRows]:
        for owner, at in by_group(part.ids % self.count):
            yield NamedRows(part.name, part.ids[at], part.rows[at], owner)

    def requests(self, portion: Any, ids: np.ndarray) -> Iterator[Request]:
        """`portion` is a message with the fields `piece` and `portion`. The ids are distinct."""
        for owner, at in by_group(ids % self.count):
            yield Request(owner, portion.piece, portion.portion, ids[at])

    def join(self, rows: Stream, asked: Stream, kind: type[Message], tasks: int) -> Stream:
        """For `with_rows`. `rows` are `dealt`, and `asked` holds portions and their requests."""
        both = rows + asked.only(Request)
        served = both.reduce_by("group", self.count, _serve, _Served, order=(NamedRows,))
        return (asked.only(kind) + served).exchange("piece", tasks, ("portion", kind))


def _serve(owner: int, received: Iterator[Any]) -> Iterator[_Served]:
    held = None
    for kind, members in groupby(received, type):
        if kind is NamedRows:
            held = in_order(members)
        elif held:
            for request in members:
                at = (at := places(request.ids, held.ids))[at >= 0]
                yield _Served(request.piece, request.portion, held.ids[at], held.rows[at])


def with_rows(received: Iterable[Any], dim: int) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
    """Each portion, with the rising ids and the rows of what it asked for and the matrix has."""
    for members in (group for _, group in groupby(received, attrgetter("portion"))):
        portion = next(members)
        none = NamedRows("", np.empty(0, np.int32), np.empty((0, dim), np.float32))
        found = in_order([none, *members])
        yield portion, found.ids, found.rows
