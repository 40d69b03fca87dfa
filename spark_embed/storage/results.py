"""What the steps of a run find out, for its manifest."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from spark_embed.progress import Stopwatch
from spark_embed.storage.integrity import Files


class Counts(TypedDict, total=False):
    files: int
    events: int
    held_events: int
    groups: int
    edges: int
    nodes: int
    recommendations: int
    popular_lists: int
    documents: int
    empty_documents: int
    longest_document: int
    tokens: int
    known_tokens: int
    distinct_words: int
    vocabulary: int
    new_words: int
    evicted_words: int
    phrases: int
    rows: int  # of a user's cells
    contexts: int
    cells: int
    predictions: int
    vectors: int
    ngrams: int
    words: int  # that have neighbours
    neighbors: int


class Details(TypedDict, total=False):
    files: Files
    read: str
    skipped: dict[str, Any]
    most_frequent: list[str]
    loss: list[float | None]
    last_round: dict[str, int]
    passes: int
    untrained_loss: float
    singular_values: list[float]
    approximation: dict[str, float]
    alignment: dict[str, Any]
    pooling: dict[str, Any]
    events: dict[str, Any]


@dataclass
class Results(Stopwatch):
    tables: dict[str, str] = field(default_factory=dict)  # their schemas
    counts: Counts = field(default_factory=Counts)
    settings: dict[str, Any] = field(default_factory=dict)  # those that were left automatic
    details: Details = field(default_factory=Details)

    def skip(self, kind: str, skipped: Any) -> None:
        self.details.setdefault("skipped", {})[kind] = skipped
