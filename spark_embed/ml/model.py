"""The model of every estimator."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import Broadcast
from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vector
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType

from spark_embed.errors import InputError
from spark_embed.ml import persistence
from spark_embed.ml.params import Columns, declare_all
from spark_embed.settings import METHODS
from spark_embed.spark.reading.readers import is_textual
from spark_embed.spark.tables.store import Output
from spark_embed.text.tokenized import lookup
from spark_embed.vectors.documents import mean_vectors
from spark_embed.vectors.model import Ranking, Vectors

_SEPARATOR = b"\xff"  # never in UTF-8


class Word2VecModel(Model, Columns, MLReadable["Word2VecModel"], MLWritable):
    def __init__(self, output: Output):
        """`output` is the result of a stage, and stays at hand for the other stages."""
        super().__init__()
        self.output = output

    @cached_property
    def _vectors(self) -> Vectors:
        return Vectors.of(self.output.table("vectors"), self.output.tokenizer())

    @cached_property
    def _shared(self) -> Broadcast[Any]:
        parts = pa.array(self._vectors.words), self._vectors.matrix, self._vectors.tokenizer
        return self.output.spark.sparkContext.broadcast(parts)

    def getVectors(self) -> DataFrame:
        return self.output["vectors"].select(
            "word", array_to_vector(F.col("vector")).alias("vector")
        )

    def findSynonymsArray(self, word: str | Vector | np.ndarray | list[float], num: int) -> Ranking:
        query = word.toArray() if isinstance(word, Vector) else word
        return self._vectors.neighbors(query if isinstance(query, str) else np.array(query), num)

    def findSynonyms(self, word: str | Vector | np.ndarray | list[float], num: int) -> DataFrame:
        found = self.findSynonymsArray(word, num)
        return self.output.spark.createDataFrame(found, "word string, similarity double")

    def _transform(self, dataset: DataFrame) -> DataFrame:
        column, shared = dataset[self.getInputCol()], self._shared
        kind = dataset.select(column).schema[0].dataType
        if not is_textual(kind):
            raise InputError(f"{self.getInputCol()} holds neither strings nor arrays. Cast it.")
        if self.getOutputCol() in dataset.columns:
            raise InputError(f"There is a column {self.getOutputCol()} already. Set outputCol.")
        # A row's tokens cross as one value, so that pandas makes no object for each of them.
        if is_list := isinstance(kind, ArrayType):
            separator = F.lit(bytearray(_SEPARATOR)).cast("string")
            column = F.call_function("concat_ws", separator, column.cast("array<string>"))

        @F.pandas_udf("array<float>")  # type: ignore[call-overload]
        def embed(values: pd.Series) -> pd.Series:
            (words, matrix, tokenizer), data = shared.value, pa.array(values.tolist(), pa.binary())
            if is_list:
                array = pc.split_pattern(data, _SEPARATOR).cast(pa.list_(pa.string()))
            else:
                array = data.cast(pa.string())
            text = tokenizer.documents(array)
            batches = mean_vectors(matrix, lookup(text.words, words)[text.ids], text.lengths)
            return pd.Series([row for _, _, means in batches for row in means], dtype=object)

        about = {"ml_attr": {"num_attrs": self._vectors.matrix.shape[1]}}  # for VectorAssembler
        vectors = array_to_vector(embed(column.cast("binary")))
        return dataset.select("*", vectors.alias(self.getOutputCol(), metadata=about))

    def write(self) -> MLWriter:
        return persistence.Writer(self, self.output)

    @classmethod
    def read(cls) -> MLReader["Word2VecModel"]:
        return persistence.Reader(cls)


declare_all(Word2VecModel, METHODS.values())
