"""What is kept of a split, for scoring: a sample of the groups, and witnesses of the training.

Both are of the groups with the lowest hashes, so those of two runs on one log overlap. A witness is
the *stamp* of an event: one hash of its group, item and time, which gives none of them away.
"""

import base64
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:  # It imports pandas, which a query does not need.
    from spark_embed.corpus.events.histories import Histories

SCHEMA = "history array<string>, held array<string>, place long, time double, stamp long"
SAMPLE_EVENTS, SAMPLE_PAIRS = 5_000_000, 1e9  # Item-kNN takes time for each pair in a group.
WITNESS_GROUPS, WITNESS_EVENTS, MOST_WITNESSES = 128, 16, 8192


def sample_share(sizes: np.ndarray, groups: np.ndarray) -> float:
    """Of a log with so many groups of each size."""
    return float(min(1, SAMPLE_EVENTS / (sizes @ groups), SAMPLE_PAIRS / (sizes**2.0 @ groups)))


def _among_lowest(events: "Histories", share: float) -> "Histories":
    return events.where(events.owners <= share * 2.0**64)


def sample(kept: "Histories", held: "Histories", items: pa.Array, share: float) -> pa.StructArray:
    """Rows of `held_out`, without `place`. The time and the stamp are the first held event's."""
    kept = _among_lowest(kept, share)
    held = held.where(np.isin(held.owners, owners := kept.owners[kept.is_first]))
    times, stamps = np.full(len(owners), np.inf), np.zeros(len(owners), np.int64)
    first = held.where(held.is_first)
    at = np.searchsorted(owners, first.owners)
    times[at], stamps[at] = first.times, first.stamps
    columns = kept.lists(items, owners), held.lists(items, owners), times, stamps
    return pa.StructArray.from_arrays(columns, ["history", "held", "time", "stamp"])


def table(samples: list[pa.StructArray]) -> pa.Table:
    """From the buckets' samples, in their order."""
    rows = pa.Table.from_struct_array(pa.concat_arrays(samples))
    return rows.add_column(2, "place", pa.array(np.arange(len(rows))))


def witnesses(kept: "Histories", groups: int) -> np.ndarray:
    return _among_lowest(kept, WITNESS_GROUPS / groups).latest(WITNESS_EVENTS).stamps


def encoded(*parts: np.ndarray) -> str:
    """For a manifest. If there are too many, the first ones stay."""
    kept = np.unique(np.concatenate(parts)[:MOST_WITNESSES])
    return base64.b64encode(kept.astype("<i8").tobytes()).decode()


def decoded(about: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(base64.b64decode(about["witnesses"]), "<i8")


def continued(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """What a model has seen, after training on both."""
    last_time = max(old["last_time"], new["last_time"])
    return new | {"last_time": last_time, "witnesses": encoded(decoded(new), decoded(old))}
