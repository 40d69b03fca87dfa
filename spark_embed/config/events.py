"""The settings of event logs, graphs and recommendations."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from spark_embed.config.fields import GIVEN, Settings, flag_name, option
from spark_embed.errors import InputError

MAX_GROUP_EVENTS = 1_000_000
LAST = "last"
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_EVENTS = {"item_column": GIVEN}
_ORDERED = _EVENTS | {"order_by": GIVEN}
_EDGES = {"edges": GIVEN}


def duration(name: str, text: str) -> float:
    """In seconds."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+)", text.strip())
    if not found or found[2] not in _SECONDS:
        raise InputError(f"{flag_name(name)} is {text!r}. Give a time such as 90s, 30m, 2h or 1d.")
    return float(found[1]) * _SECONDS[found[2]]


def column_list(text: str | None) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


@dataclass(frozen=True, kw_only=True)
class EventSettings(Settings):
    item_column: str | None = option(None, "Read each row as an event, with its item here.")
    group_by: str | None = option(
        None, "The column of the user, session or basket; or several, with commas.", only=_EVENTS
    )
    order_by: str | None = option(
        None, "The column of the time or position. Without it, a group is a basket.", only=_EVENTS
    )
    time_format: str | None = option(
        None, "Such as '%d/%m/%Y %H:%M', `seconds` or `milliseconds`, if unclear.", only=_ORDERED
    )
    session_gap: str | None = option(
        None, "No window crosses a longer pause, such as 30m.", only=_ORDERED
    )
    hold_out: str | None = option(
        None, "Leave out each group's `last` event, or all from this date on.", only=_EVENTS
    )
    max_group_events: int | None = option(
        None,
        "Keep only a group's latest events; by default, 20 times those of a large usual group.",
        *(2, MAX_GROUP_EVENTS),
        only=_EVENTS,
    )

    @property
    def row_columns(self) -> dict[str, list[str]]:
        """By the setting that names them. Empty unless the input is rows, and not documents."""
        if not self.item_column:
            return {}
        order = {"order_by": [self.order_by]} if self.order_by else {}
        return {"item_column": [self.item_column], "group_by": column_list(self.group_by), **order}

    @property
    def held_from(self) -> float | datetime | None:
        """A number is in the log's own unit."""
        if self.hold_out in (None, LAST):
            return None
        try:
            if re.fullmatch(r"-?[\d.]+", self.hold_out) and math.isfinite(float(self.hold_out)):
                return float(self.hold_out)
            moment = datetime.fromisoformat(self.hold_out)
        except ValueError:
            raise InputError(
                f"--hold-out is {self.hold_out!r}. Give `last`, a date such as 2026-06-01, "
                "or a number."
            ) from None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def __post_init__(self) -> None:
        self._as_text("group_by", "hold_out")
        super().__post_init__()
        if self.item_column and not (self.group_by and all(column_list(self.group_by))):
            raise InputError("--item-column needs the column of the user or basket in --group-by.")
        if self.item_column in column_list(self.group_by):
            raise InputError("--group-by names the items' own column. Name the user or basket.")
        if self.session_gap is not None:
            duration("session_gap", self.session_gap)
        if self.held_from is not None and self.item_column and not self.order_by:
            raise InputError("--hold-out with a date needs the column of the time in --order-by.")


@dataclass(frozen=True, kw_only=True)
class LinkSettings(Settings):
    pairs: str | None = option(None, "Read each row as a pair: the columns WORD,CONTEXT[,WEIGHT].")
    edges: str | None = option(None, "Read each row as an edge: SOURCE,TARGET[,WEIGHT].")
    directed: bool = option(False, "Walk only from source to target.", only=_EDGES)
    walks: int | None = option(
        None, "From each node; by default 10, and more in a small graph.", 1, 10_000, only=_EDGES
    )
    walk_length: int = option(40, "Nodes in a walk.", 2, 1000, only=_EDGES)
    p: float = option(1.0, "node2vec's: a step back weighs 1 / p.", 0.1, 10, only=_EDGES)
    q: float = option(1.0, "node2vec's: a step further away weighs 1 / q.", 0.1, 10, only=_EDGES)

    @property
    def link_columns(self) -> dict[str, list[str]]:
        named = {"edges": self.edges, "pairs": self.pairs}
        return {name: column_list(text) for name, text in named.items() if text is not None}

    def __post_init__(self) -> None:
        self._as_text("edges", "pairs")
        super().__post_init__()
        for name, columns in self.link_columns.items():
            if not (all(columns) and len(set(columns)) == len(columns) in (2, 3)):
                raise InputError(
                    f"{flag_name(name)} takes two columns, and a third for a weight, such as a,b."
                )


@dataclass(frozen=True, kw_only=True)
class RankingSettings(Settings):
    """A model stores these, as the defaults of its recommendations."""

    recency: float = option(0.7, "In a history, an item weighs this times the next one.", 0.01, 1)
    popularity: float = option(0.15, "A score is multiplied by the item's count to this.", -1, 1)
    likeness: float = option(
        0.3, "The weight of items like those in a history, beside those that go with them.", 0, 10
    )


@dataclass(frozen=True, kw_only=True)
class ChoiceSettings(RankingSettings):
    include_seen: bool = option(False, "Also recommend the items that are in the history.")
