"""The defaults that events, graphs and pairs have in place of those for text."""

from collections.abc import Mapping
from typing import Any, Literal

Kind = Literal["text", "events", "baskets", "graph", "pairs"]

_IDS = {"tokenizer": "whitespace", "min_count": 1, "sample": 0.0}
_ITEMS = _IDS | {"method": "svd"}
_BY_KIND: dict[Kind, dict[str, Any]] = {
    "text": {},
    "events": _ITEMS | {"window": 10},
    "baskets": _ITEMS | {"window": 50, "weighting": "uniform", "recency": 1.0},
    "graph": _IDS | {"window": 10},
    "pairs": _IDS,
}
_COUNTED_EVENTS = {"weighting": "harmonic", "left_weight": 0.3}
_BY_METHOD: dict[tuple[Kind, str], dict[str, Any]] = {
    ("events", "counts"): _COUNTED_EVENTS,
    ("events", "glove"): _COUNTED_EVENTS,
    ("events", "svd"): _COUNTED_EVENTS | {"matrix": "log", "dim": 256},
    ("baskets", "svd"): {"dim": 256},
    ("graph", "skipgram"): {"epochs": 1, "learning_rate": 0.025, "vectors": "sum"},
    ("graph", "cbow"): {"epochs": 2},
    # Positive PMI of uniform windows, without smoothing, is NetMF's matrix.
    ("graph", "svd"): {"weighting": "uniform", "smoothing": 1.0},
    ("graph", "counts"): {"weighting": "uniform", "smoothing": 1.0},
    ("pairs", "skipgram"): {"window": 1, "weighting": "uniform"},
}


def kind_of(settings: Mapping[str, Any]) -> Kind:
    if settings.get("item_column"):
        return "events" if settings.get("order_by") else "baskets"
    return "graph" if settings.get("edges") else "pairs" if settings.get("pairs") else "text"


def usual_method(kind: Kind) -> str:
    return str(_BY_KIND[kind].get("method", "skipgram"))


def usual(kind: Kind, method: str) -> dict[str, Any]:
    """`method` is "counts" for the stages before `train`."""
    return _BY_KIND[kind] | _BY_METHOD.get((kind, method), {}) | {"method": method}
