"""One estimator for each method. All of them call `train`."""

from typing import Any, ClassVar, Self

from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, MLWritable, MLWriter
from pyspark.sql import DataFrame

import spark_embed
from spark_embed.config.settings import METHODS, PoolingSettings
from spark_embed.config.terms import speaking
from spark_embed.errors import InputError
from spark_embed.ml import persistence
from spark_embed.ml.model import Word2VecModel
from spark_embed.ml.params import Columns, as_param, declare_all, fields_of, options_of


class _Trainer(Estimator[Word2VecModel], Columns, DefaultParamsReadable[Any], MLWritable):
    _method: ClassVar[str]

    def __init_subclass__(cls, method: str | None = None) -> None:
        if method:
            cls._method = method
            declare_all(cls, [METHODS[method], PoolingSettings])

    def __init__(self, **params: Any):
        super().__init__()
        fields = fields_of([METHODS[self._method], PoolingSettings])
        self._setDefault(**{name: field.default for name, field in fields.items()})
        self._setDefault(maxSentenceLength=None)
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        for name in params.keys() - {param.name for param in self.params}:
            raise TypeError(
                f"{type(self).__name__} has no parameter {name!r}. See explainParams()."
            )
        return self._set(**params)

    def write(self) -> MLWriter:
        return persistence.Writer(self)

    @classmethod
    def read(cls) -> persistence.EstimatorReader:
        return persistence.EstimatorReader(cls)

    def _fit(self, dataset: DataFrame) -> Word2VecModel:
        if not self.isDefined("inputCol"):
            raise InputError("There is no column to read. Set inputCol.")
        options = options_of(self, METHODS[self._method])
        if "seed" in options:  # MLlib takes negative seeds, and a count of 0.
            options["seed"] %= 2**63
        if options.get("min_count") == 0:
            options["min_count"] = 1
        text = dataset.select(dataset[self.getInputCol()].alias("text"))
        with speaking(as_param, options.values()):
            asked = PoolingSettings.from_options(options_of(self, PoolingSettings), "fit")
            trained = spark_embed.train(text, method=self._method, **options)
        model = self._copyValues(Word2VecModel(trained))
        return model if asked.pooling == "mean" else model.fitPooling(dataset)


class Word2Vec(_Trainer, method="skipgram"):
    """Skip-gram."""


class Cbow(_Trainer, method="cbow"):
    """Continuous bag of words."""


class Nplm(_Trainer, method="nplm"):
    """The n-gram neural model."""


class Glove(_Trainer, method="glove"):
    """GloVe."""


class Svd(_Trainer, method="svd"):
    """The SVD of positive PMI."""
