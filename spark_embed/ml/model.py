"""The model of every estimator."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vector
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType

import spark_embed
from spark_embed.config.events import RankingSettings
from spark_embed.config.settings import METHODS, PoolingSettings, ReadSettings
from spark_embed.config.terms import speaking
from spark_embed.corpus.readers import is_textual
from spark_embed.engine import adapter
from spark_embed.engine.adapter import Shared
from spark_embed.engine.output import Output, load_documents
from spark_embed.errors import InputError
from spark_embed.ml import persistence
from spark_embed.ml.params import Columns, as_param, declare_all, fields_of, options_of
from spark_embed.ml.transform import Embedder, vectors_of
from spark_embed.model.query.pooling import Pooling
from spark_embed.model.query.vectors import Ranking, Vectors
from spark_embed.storage.manifest import is_from_mllib
from spark_embed.storage.paths import Location

Query = str | int | Vector | np.ndarray | list[float]


class Word2VecModel(Model, Columns, MLReadable["Word2VecModel"], MLWritable):
    def __init__(self, output: Output, pooled: Output | None = None):
        """`output` is the result of a stage, and stays at hand for the other stages.

        `pooled` holds what the pooling has fitted.
        """
        super().__init__()
        self.output, self.pooled = output, pooled
        self._setDefault(**{name: f.default for name, f in fields_of([PoolingSettings]).items()})

    @cached_property
    def _vectors(self) -> Vectors:
        with speaking(as_param):
            return Vectors.stored(self.output)

    @cached_property
    def _fitted(self) -> Pooling:
        with speaking(as_param):
            stored = Pooling.stored(self.pooled) if self.pooled else Pooling()
            return stored.check_model(self.output.manifest)

    @cached_property
    def _shared(self) -> Shared[Embedder]:
        return adapter.share(self.output.spark, Embedder.of(self._vectors, self._fitted))

    def fitPooling(self, dataset: DataFrame) -> Self:
        """A copy of this model, with its `pooling` fitted to the documents in `inputCol`."""
        from spark_embed import pipeline  # It imports Numba, which `transform` does not need.

        text = dataset.select(dataset[self.getInputCol()].alias("text"))
        with speaking(as_param):
            options = options_of(self, PoolingSettings) | options_of(self, ReadSettings)
            return self.withPooling(pipeline.fit_pooling(text, model=self.output, **options))

    def withPooling(self, documents: Location) -> Self:
        """A copy of this model that pools as this output of `embed` did."""
        (model := self.copy()).pooled = load_documents(self.output.spark, documents)
        for cached in "_fitted", "_shared":
            vars(model).pop(cached, None)
        for name, field in fields_of([PoolingSettings]).items():
            model.clear(model.getParam(name))
            if (value := getattr(model._fitted.settings, field.name)) != field.default:
                model._set(**{name: value})
        return model

    def _pooling(self) -> Pooling:
        with speaking(as_param):
            asked = PoolingSettings.from_options(options_of(self, PoolingSettings), "a model")
        if (pooling := self._fitted.with_unit_length(asked.unit_length)).settings != asked:
            raise InputError(
                f"The model's pooling is not fitted as it is set ({asked.pooling}). Use the model "
                "that fitPooling(documents) returns."
            )
        return pooling

    def getVectors(self) -> DataFrame:
        return self.output["vectors"].select(
            "word", array_to_vector(F.col("vector")).alias("vector")
        )

    def findSynonymsArray(self, word: Query, num: int) -> Ranking:
        if isinstance(word, str | int | np.integer):  # An id is stored as its digits.
            query: str | np.ndarray = str(word)
        else:
            query = word.toArray() if isinstance(word, Vector) else np.array(word)
        with speaking(as_param):
            return self._vectors.neighbors(query, num)

    def findSynonyms(self, word: Query, num: int) -> DataFrame:
        found = self.findSynonymsArray(word, num)
        return self.output.spark.createDataFrame(found, "word string, similarity double")

    def recommend(self, dataset: DataFrame, num: int = 10, **options: Any) -> DataFrame:
        """Rows of group, rank, item, score and popular, for the histories in `inputCol`.

        Without that column, `dataset` is an event log. `options` are those of the stage function.
        """
        given = options_of(self, RankingSettings) | options
        if self.isDefined("inputCol") and self.getInputCol() in dataset.columns:
            given = {"text_column": self.getInputCol()} | given
        result = spark_embed.recommend(dataset, model=self.output, top=num, **given)
        return result["recommendations"]

    def _transform(self, dataset: DataFrame) -> DataFrame:
        column = dataset[self.getInputCol()]
        kind = dataset.select(column).schema[0].dataType
        if not is_textual(kind):
            raise InputError(f"{self.getInputCol()} holds neither strings nor arrays. Cast it.")
        if self.getOutputCol() in dataset.columns:
            raise InputError(f"There is a column {self.getOutputCol()} already. Set outputCol.")
        is_list, pooling = isinstance(kind, ArrayType), self._pooling()
        is_plain = pooling.settings == PoolingSettings()
        as_mllib = is_list and is_plain and is_from_mllib(self.output.manifest)
        about = {"ml_attr": {"num_attrs": self._vectors.matrix.shape[1]}}  # for VectorAssembler
        vectors = array_to_vector(vectors_of(column, is_list, self._shared, pooling, as_mllib))
        return dataset.select("*", vectors.alias(self.getOutputCol(), metadata=about))

    def write(self) -> MLWriter:
        return persistence.Writer(self, self.output, self.pooled)

    @classmethod
    def read(cls) -> MLReader["Word2VecModel"]:
        return persistence.Reader(cls)


declare_all(Word2VecModel, [*METHODS.values(), PoolingSettings])
