"""What the page needs to compose an unseen word: the commonest n-grams, in 8 bits."""

import base64
from typing import Any

import numpy as np
import pyarrow as pa

from spark_embed.kernels.ngrams import Hasher
from spark_embed.model.query.stored_ngrams import ngrams_of
from spark_embed.model.query.vectors import Vectors
from spark_embed.storage.tables import Tables

NGRAM_VALUES = 3_000_000
_COUNTED_WORDS = 200_000


def _packed(rows: np.ndarray) -> dict[str, Any]:
    """Row i is values[i] * scales[i]."""
    scales = np.maximum(np.abs(rows).max(axis=1, initial=0), 1e-30) / 127
    values = np.rint(rows / scales[:, None]).astype(np.int8).tobytes()
    return {
        "values": base64.b64encode(values).decode(),
        "scales": [float(f"{s:.3g}") for s in scales],
    }


def for_page(model: Tables, searched: Vectors, known: pa.Array) -> dict[str, Any] | None:
    """None for a model of whole words."""
    if not (hasher := Hasher.of(model.manifest["settings"])):
        return None
    buckets, uses = np.unique(hasher(known[:_COUNTED_WORDS]).ids, return_counts=True)
    dim = searched.matrix.shape[1]
    rows = ngrams_of(model, buckets[np.argsort(-uses, kind="stable")[: NGRAM_VALUES // dim]])
    assert rows
    about = {"dim": dim, "kept": rows.buckets.tolist(), **hasher._asdict()}
    keeps_case = bool(model.manifest["settings"].get("keep_case"))
    keeps_case |= model.manifest["settings"].get("tokenizer") == "whitespace"
    return about | {
        "keeps_case": keeps_case,
        "rows": _packed(rows.rows),
        "unit": _packed(searched.unit),
    }
