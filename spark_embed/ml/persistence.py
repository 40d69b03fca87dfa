"""A saved model is `metadata/`, as for every pyspark.ml stage, and an output folder in `model/`."""

import tempfile
from collections.abc import Callable
from typing import Any

from pyspark.ml.param import Params
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReader, MLWriter

from spark_embed.errors import InputError
from spark_embed.spark.runtime.files import copy, locate
from spark_embed.spark.runtime.session import adopted
from spark_embed.spark.tables.store import Output, open_model, temporary_folder
from spark_embed.storage.places import LocalPlace
from spark_embed.vectors.exchange.importing import import_vectors


class Writer(MLWriter):
    def __init__(self, model: Params, output: Output):
        super().__init__()
        self._model, self._output = model, output

    def saveImpl(self, path: str) -> None:
        spark = self._output.spark
        if (folder := locate(spark, path)).exists():
            raise InputError(f"{folder} exists. Use write().overwrite().save(path).")
        copy(spark, self._output.path, folder / "model")
        DefaultParamsWriter.saveMetadata(self._model, path, spark.sparkContext)


class Reader(MLReader[Any]):
    """Also opens MLlib's saved models, and plain output folders."""

    def __init__(self, make: Callable[[Output], Any]):
        super().__init__()
        self._make = make

    def load(self, path: str) -> Any:
        spark = adopted(self.sparkSession)
        if not ((folder := locate(spark, path)) / "metadata").exists():
            return self._make(open_model(spark, path))
        metadata = DefaultParamsReader.loadMetadata(path, spark.sparkContext)
        # A copy, since saving over the same path deletes it first.
        own = temporary_folder(spark)
        with tempfile.TemporaryDirectory() as scratch:
            source, local = folder / "model", LocalPlace(scratch)
            if metadata["class"].startswith("org.apache.spark."):
                copy(spark, folder, local / "saved")
                import_vectors(str(local / "saved"), str(source := local / "model"))
            copy(spark, source, own)
        model = self._make(open_model(spark, own.uri))
        DefaultParamsReader.getAndSetParams(model._resetUid(metadata["uid"]), metadata)
        return model
