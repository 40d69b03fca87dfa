"""A column of texts or of tokens to a column of vectors, in the tasks of the user's own query."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_embed.corpus.text.tokenized import Tokenized, lookup
from spark_embed.corpus.text.tokenizer import Tokenizer
from spark_embed.engine.adapter import Shared
from spark_embed.kernels.ngrams import NgramRows
from spark_embed.model.query.documents import pooled
from spark_embed.model.query.pooling import Pooling
from spark_embed.model.query.vectors import Vectors
from spark_embed.storage.folder import as_lists

_SEPARATOR = b"\xff"  # never in UTF-8


@dataclass(frozen=True)
class Embedder:
    """What a worker holds of the model."""

    words: pa.Array
    matrix: np.ndarray
    ngrams: NgramRows | None
    tokenizer: Tokenizer
    weights: np.ndarray

    @staticmethod
    def of(model: Vectors, pooling: Pooling) -> "Embedder":
        words = model.word_array
        return Embedder(
            words, model.matrix, model.ngrams, model.tokenizer, pooling.weights_of(words)
        )

    def vectors(self, array: pa.Array, pooling: Pooling) -> Iterator[np.ndarray]:
        text = self.tokenizer.documents(array)
        rows = lookup(text.words, self.words)
        for batch in pooled(text, rows, self.weights[rows], self.matrix, self.ngrams, pooling):
            yield batch.vectors

    def as_in_mllib(self, lists: pa.ListArray, sizes: np.ndarray) -> Iterator[np.ndarray]:
        """The sum over the known tokens, the empty one too, divided by the number of all tokens."""
        tokens = pc.list_slice(lists, 1)  # without what stands before the first separator
        ids = tokens.flatten().dictionary_encode()
        text = Tokenized(ids.dictionary, ids.indices.to_numpy(), tokens.value_lengths().to_numpy())
        rows = lookup(text.words, self.words)
        for at, known, _, means in pooled(
            text, rows, self.weights[rows], self.matrix, None, Pooling()
        ):
            yield means * np.float32(known / np.maximum(sizes[at], 1)).reshape(-1, 1)


def vectors_of(
    column: Column, is_list: bool, shared: Shared[Embedder], pooling: Pooling, as_mllib: bool
) -> Column:
    pooling, size = replace(pooling, weights=None), F.lit(0)  # The weights are shared already.
    # A row's tokens cross as one value, so that pandas makes no object for each of them.
    # It starts with a separator, or a row of one empty token would look like an empty row.
    if is_list:
        separator, size = F.lit(bytearray(_SEPARATOR)).cast("string"), F.array_size(column)
        column = F.call_function("concat_ws", separator, F.lit(""), column.cast("array<string>"))

    def matrix(data: pa.Array, sizes: np.ndarray) -> np.ndarray:
        if is_list:
            array = pc.split_pattern(data, _SEPARATOR).cast(pa.list_(pa.string()))
        else:
            array = data.cast(pa.string())
        model = shared.value
        found = model.as_in_mllib(array, sizes) if as_mllib else model.vectors(array, pooling)
        return np.concatenate([model.matrix[:0], *found])

    def through_arrow(values: pa.Array, sizes: pa.Array) -> pa.Array:
        return as_lists(matrix(values, sizes.fill_null(0).to_numpy()))

    def through_pandas(values: pd.Series, sizes: pd.Series) -> pd.Series:
        rows = matrix(pa.array(values.tolist(), pa.binary()), sizes.fillna(0).to_numpy())
        return pd.Series(list(rows), dtype=object)

    # Spark 4.1 brought functions on Arrow, which make no object for each row.
    udf: Any = getattr(F, "arrow_udf", F.pandas_udf)
    embed = udf(through_pandas if udf is F.pandas_udf else through_arrow, "array<float>")
    vectors: Column = embed(column.cast("binary"), size)
    return vectors
