"""The one pass over an event log, and what it shows of the whole."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_embed.config.settings import TextSettings
from spark_embed.corpus import rows
from spark_embed.corpus.events import times
from spark_embed.corpus.events.histories import group_names, hashes
from spark_embed.corpus.frames import Documents
from spark_embed.corpus.sums import Counts, groups_for, summed
from spark_embed.engine.messages import Message
from spark_embed.engine.tables import ScratchTable
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError
from spark_embed.progress import log


class Events(Message):
    rows: pa.StructArray  # item, time, owner and perhaps group


class _Seen(Message):
    groups: int
    missing: np.ndarray  # values, in each column
    left_out: int
    spelling: str = ""
    low: float = 0.0
    high: float = 0.0


class _Sizes(Message):
    sizes: np.ndarray
    groups: np.ndarray


class EventLog(NamedTuple):
    table: ScratchTable
    unit: float | None  # the seconds in one of its times, unless they only give an order
    sizes: np.ndarray  # rising
    groups: np.ndarray  # how many have each size


def read(
    space: Workspace, documents: Documents, settings: TextSettings, with_names: bool
) -> EventLog:
    names = [name for some in settings.row_columns.values() for name in some]
    order_by, time_format = settings.order_by, settings.time_format

    def convert(columns: list[pa.Array]) -> Iterator[Message]:
        moments, span = np.zeros(len(columns[0])), None
        if order_by:
            moments, span = times.parse(columns.pop(), order_by, time_format)
        ids = list(map(rows.as_ids, columns, names))
        lacks = np.array([*(np.asarray(column.is_null()) for column in ids), np.isnan(moments)])
        is_whole = ~lacks.any(axis=0)
        items, *parts = (column.filter(pa.array(is_whole)) for column in ids)
        owners = hashes(groups := group_names(parts))
        events = {"item": items, "time": moments[is_whole], "owner": owners}
        events |= {"group": groups} if with_names else {}
        distinct, sizes = np.unique(owners, return_counts=True)
        if len(owners):
            yield Events(pa.RecordBatch.from_pydict(events).to_struct_array())
            yield Counts(0, distinct, sizes)
        yield _Seen(len(distinct), lacks.sum(axis=1), len(moments) - len(owners), *span or ())

    table = rows.read(space, documents, settings, convert, (Events, Counts), _Seen)
    seen = table.reported(_Seen)
    _report_missing(space, seen, names)
    spans = [times.Span(part.spelling, part.low, part.high) for part in seen if part.spelling]
    unit = times.unit(spans, order_by or "", time_format)
    with space.results.stage("group"):
        return EventLog(table, unit, *_sizes(space, table, sum(part.groups for part in seen)))


def _report_missing(space: Workspace, seen: list[_Seen], names: list[str]) -> None:
    totals = np.sum([part.missing for part in seen], axis=0).tolist() if seen else []
    missing = {name: total for name, total in zip(names, totals, strict=False) if total}
    told = ", ".join(f"{total:,} lack {name!r}" for name, total in missing.items())
    if not any(part.groups for part in seen):
        raise InputError(f"The input has no whole event ({told or 'no rows'}). Check its columns.")
    if left_out := sum(part.left_out for part in seen):
        log.warning("Left out %s events: %s.", f"{left_out:,}", told)
        space.results.skip("incomplete_rows", left_out)
        space.results.skip("nulls", missing)


def _sizes(space: Workspace, table: ScratchTable, listed: int) -> tuple[np.ndarray, np.ndarray]:
    def histogram(totals: pa.Table) -> _Sizes:
        return _Sizes(*np.unique(totals["count"].to_numpy(), return_counts=True))

    parts = summed(table.only(Counts), lambda c: c, groups_for(space, listed), histogram, _Sizes)
    found = Counter[int]()
    for part in parts.collect(_Sizes):
        found.update(dict(zip(part.sizes.tolist(), part.groups.tolist(), strict=True)))
    sizes, groups = np.array(sorted(found.items())).T
    return sizes, groups
