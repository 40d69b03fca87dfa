"""Times as users have them. One that could be read in two ways is an error."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.errors import InputError

NUMBER, LOCAL, ZONED = "numbers", "times without a zone", "times with a zone"
_UNITS = {"seconds": 1.0, "milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_EARLIEST, _LATEST = 1e8, 1e10  # seconds since 1970: 1973 and 2286


class Span(NamedTuple):
    """Of a batch of times. Zero, which often stands for none, is left out."""

    spelling: str
    low: float
    high: float


def _seconds(moments: pa.Array) -> pa.Array:
    ticks = moments.cast(pa.int64()).cast(pa.float64(), safe=False)
    return pc.divide(ticks, float(_PER_SECOND[moments.type.unit]))


def _by_format(texts: pa.Array, column: str, time_format: str) -> pa.Array:
    encoded = texts.dictionary_encode()
    distinct = encoded.dictionary.to_pandas()
    try:
        moments = pd.to_datetime(distinct, format=time_format, utc=True, errors="coerce")
    except ValueError as error:
        raise InputError(f"--time-format is not valid: {error}. Mend it.") from None
    for text in distinct[moments.isna()]:
        raise InputError(
            f"The column {column!r} has {text[:40]!r}, which does not fit --time-format "
            f"{time_format!r}. Mend one of them."
        )
    return pa.array(moments).take(encoded.indices)


def _typed(texts: pa.Array, column: str) -> pa.Array:
    with suppress(pa.ArrowInvalid):
        texts[:100].cast(pa.float64())  # A cast goes on to the end even if it fails.
        return texts.cast(pa.float64())
    if pc.any(pc.ends_with(texts, " UTC")).as_py():  # as BigQuery exports them
        texts = pc.replace_substring(texts, " UTC", "Z")
    for kind in pa.timestamp("ns"), pa.timestamp("ns", "UTC"):
        try:
            return texts.cast(kind)
        except pa.ArrowInvalid as error:
            said = str(error).split("'")[1:2]
    raise InputError(
        f"The column {column!r} is neither all numbers nor all ISO times of one kind: it has "
        f"{''.join(said)[:40]!r}. Say how to read it, as in --time-format '%d/%m/%Y %H:%M'."
    )


def parse(values: pa.Array, column: str, time_format: str | None) -> tuple[np.ndarray, Span | None]:
    """Numbers as they are, and times as seconds since 1970. A missing one is NaN."""
    has_format = time_format is not None and time_format not in _UNITS
    if has_format and pa.types.is_integer(values.type):  # such as 20260601
        values = values.cast(pa.string())
    if pa.types.is_string(values.type):
        texts = pc.utf8_trim_whitespace(values)
        texts = pc.if_else(pc.equal(texts, ""), None, texts)
        values = (
            _by_format(texts, column, str(time_format)) if has_format else _typed(texts, column)
        )
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("s"))
    spelling = NUMBER
    if pa.types.is_timestamp(values.type):
        spelling, values = ZONED if values.type.tz else LOCAL, _seconds(values)
    try:
        numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowNotImplementedError:
        raise InputError(f"The column {column!r} holds no times. Check --order-by.") from None
    times = np.where(np.isfinite(numbers), numbers, np.nan)
    some = times[np.isfinite(times) & (times != 0)]
    return times, Span(spelling, float(some.min()), float(some.max())) if len(some) else None


def unit(spans: Sequence[Span], column: str, time_format: str | None) -> float | None:
    """The seconds in a unit of the whole log's times. None if they only give an order."""
    if len(spellings := sorted({span.spelling for span in spans})) > 1:
        raise InputError(
            f"The column {column!r} mixes {' and '.join(spellings)}. Give all times in one way."
        )
    if spellings != [NUMBER]:
        return 1.0 if spellings else None
    if time_format in _UNITS:
        return _UNITS[str(time_format)]
    low, high = (
        next((name for name, size in _UNITS.items() if _EARLIEST <= end * size < _LATEST), None)
        for end in (min(span.low for span in spans), max(span.high for span in spans))
    )
    if low and high and low != high:
        raise InputError(
            f"The column {column!r} seems to mix {low} and {high}. Give all times in one unit, "
            "and name it with --time-format if they are already."
        )
    return _UNITS[low] if low and high else None
