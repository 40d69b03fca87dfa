"""A stored model's n-gram rows, in memory."""

import numpy as np
import pyarrow as pa

from spark_embed.kernels.ngrams import NGRAMS, Hasher, NgramRows
from spark_embed.storage.folder import Tables, as_matrix


def ngrams_of(model: Tables, buckets: np.ndarray | None = None) -> NgramRows | None:
    """All the rows, or those of some distinct buckets. None for a model of whole words."""
    if not (hasher := Hasher.of(model.manifest["settings"])):
        return None
    table = model.table(NGRAMS) if buckets is None else model.rows_of(NGRAMS, pa.array(buckets))
    if not len(table):
        none = np.empty((0, model.manifest["settings"]["dim"]), np.float32)
        return NgramRows(hasher, np.empty(0, np.int32), none)
    ids, rows = table["bucket"].to_numpy(), as_matrix(table["vector"])
    order = np.argsort(ids) if (np.diff(ids) < 0).any() else slice(None)
    return NgramRows(hasher, ids[order], rows[order])
