"""Events to pieces of documents, by one exchange on a hash of the group."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter

import numpy as np
import pyarrow as pa

from spark_embed.config.events import LAST, MAX_GROUP_EVENTS, duration
from spark_embed.config.settings import TextSettings
from spark_embed.corpus.events import held_out, reading
from spark_embed.corpus.events.histories import Histories
from spark_embed.corpus.events.reading import EventLog, Events
from spark_embed.corpus.frames import Documents
from spark_embed.corpus.pieces import Listed, Piece, Pieces, with_counts
from spark_embed.corpus.sums import Counts
from spark_embed.engine.dealing import by_bucket
from spark_embed.engine.messages import Message
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError
from spark_embed.progress import log

BUCKET_EVENTS = 500_000
_FEW_BUCKETS, _FEW_EVENTS = 16, 20_000  # A small log still uses several cores.
_LEAST_LIMIT = 1000  # events of a group


class _Grouped(Message):
    """A bucket's figures."""

    piece: int
    documents: int
    longest: int
    held: int
    last_time: float
    witnesses: np.ndarray
    sample: pa.StructArray


def usual_limit(sizes: np.ndarray, groups: np.ndarray) -> int:
    """Twenty times the size of the largest group, once the largest hundredth is set aside."""
    below = groups.sum() - math.ceil(groups.sum() / 100)
    large = int(sizes[np.searchsorted(np.cumsum(groups), below)])
    return min(max(20 * large, _LEAST_LIMIT), MAX_GROUP_EVENTS)


@dataclass(frozen=True)
class _Grouping:
    settings: TextSettings
    whole_groups: bool  # with their names, and not cut into sessions
    buckets: int
    groups: int
    limit: int
    unit: float
    held_from: float
    share: float  # of the groups, for the sample

    def rows(self, events: Events) -> pa.RecordBatch:
        """The buckets follow the hashes' order, so their number changes no document's."""
        columns = dict(zip((f.name for f in events.rows.type), events.rows.flatten(), strict=True))
        high = (columns["owner"].to_numpy() >> np.uint64(32)).astype(np.int64)
        columns["bucket"] = (high * self.buckets >> 32).astype(np.int32)
        # A quotient is rounded as the same time in another spelling is.
        columns["time"] = columns["time"].to_numpy() / round(1 / self.unit)
        return pa.RecordBatch.from_pydict(columns)

    def thinned(self, events: pa.RecordBatch) -> pa.RecordBatch:
        """So that no task ever holds all of a huge group."""
        if np.unique(events["owner"].to_numpy(), return_counts=True)[1].max() <= self.limit:
            return events
        return events.take(Histories.of(events).latest(self.limit).rows)

    def __call__(self, bucket: int, events: pa.RecordBatch) -> Iterator[Message]:
        settings, items, every = self.settings, events["item"], Histories.of(events)
        every = every.latest(self.limit)
        every = every if settings.order_by else every.distinct()
        is_held = every.are_last() if settings.hold_out == LAST else every.times >= self.held_from
        kept = every.where(~is_held)
        cuts = settings.session_gap and not self.whole_groups
        gap = duration("session_gap", str(settings.session_gap)) if cuts else np.inf
        text = kept.documents(items, gap + 1e-4)  # A time in nanoseconds is rounded.
        if len(text.ids) and self.whole_groups:
            names = events["group"].take(kept.rows[kept.is_first])
            yield Piece(bucket, text, pa.StructArray.from_arrays([names], ["id"]))
        elif len(text.ids):
            yield from with_counts(bucket, text)
        yield _Grouped(
            bucket,
            len(text.lengths),
            int(text.lengths.max(initial=0)),
            int(is_held.sum()),
            float(kept.times.max(initial=-np.inf)),
            held_out.witnesses(kept, self.groups),
            held_out.sample(kept, every.where(is_held), items, self.share),
        )


def _held_from(events: EventLog, settings: TextSettings) -> float:
    start = settings.held_from
    if not events.unit and (settings.session_gap or isinstance(start, datetime)):
        raise InputError(
            f"The numbers in {settings.order_by!r} are no times since 1970, and --session-gap and "
            "dates need times. If they are, give --time-format seconds or milliseconds."
        )
    if isinstance(start, datetime):
        return start.timestamp()
    return np.inf if start is None else start / round(1 / (events.unit or 1))


def _plan(
    space: Workspace, events: EventLog, settings: TextSettings, whole_groups: bool, samples: bool
) -> _Grouping:
    _, unit, sizes, groups = events
    limit = settings.max_group_events or usual_limit(sizes, groups)
    total, kept = int(sizes @ groups), int((cut := np.minimum(sizes, limit)) @ groups)
    space.results.counts.update({"events": total, "groups": int(groups.sum())})
    if kept < total:
        log.warning(
            "A group keeps only its latest %s events, which cuts %d of them; the largest has %s. "
            "--max-group-events changes that.",
            *(f"{limit:,}", groups[sizes > limit].sum(), f"{sizes[-1]:,}"),
        )
        space.results.skip("events_of_huge_groups", total - kept)
    buckets = max(kept // BUCKET_EVENTS, min(kept // _FEW_EVENTS, _FEW_BUCKETS), 1)
    share = held_out.sample_share(cut, groups) if samples and settings.hold_out else -1
    figures = buckets, int(groups.sum()), limit, unit or 1, _held_from(events, settings), share
    return _Grouping(settings, whole_groups, *figures)


def group(
    space: Workspace,
    documents: Documents,
    settings: TextSettings,
    whole_groups: bool = False,
    samples: bool = False,
) -> Pieces:
    """With `samples`, the pieces come with the rows of the table `held_out`."""
    events = reading.read(space, documents, settings, whole_groups)
    job = _plan(space, events, settings, whole_groups, samples)
    with space.results.stage("group", announce=False):
        where = events.table.only(Events), job.rows, job.buckets, space.cores
        pieces = by_bucket(*where, job, Piece, Counts, Listed, _Grouped, thin=job.thinned)
        table = space.materialize(pieces, Listed, _Grouped)
    space.release(events.table)
    parts = sorted(table.reported(_Grouped), key=attrgetter("piece"))
    _record(space, parts, job, has_times=bool(events.unit))
    ends = np.cumsum([part.documents for part in parts])
    numbering = {
        part.piece: np.array([[end - part.documents, part.documents]])
        for part, end in zip(parts, ends, strict=True)
        if part.documents
    }
    sample = held_out.table([part.sample for part in parts])
    return Pieces([table], numbering, [(0, "")], sample if job.share > 0 else None)


def _record(space: Workspace, parts: list[_Grouped], job: _Grouping, has_times: bool) -> None:
    counts, hold_out = space.results.counts, job.settings.hold_out
    counts["documents"] = sum(part.documents for part in parts)
    counts["longest_document"] = max(part.longest for part in parts)
    if hold_out:
        counts["held_events"] = sum(part.held for part in parts)
        if not (counts["held_events"] and counts["documents"]):
            raise InputError(
                f"--hold-out {hold_out} holds out {'every' if counts['held_events'] else 'no'} "
                "event. Give a time within the log, or `last` if groups have several events."
            )
    if not job.whole_groups:
        space.results.details["events"] = {
            "has_times": has_times,
            "last_time": max(part.last_time for part in parts),
            "witnesses": held_out.encoded(*(part.witnesses for part in parts)),
            **({"held_from": job.held_from} if job.held_from < np.inf else {}),
            **({"sample_share": job.share} if job.share > 0 else {}),
        }
