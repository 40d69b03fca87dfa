"""A saved model is `metadata/`, as for every pyspark.ml stage, and an output folder in `model/`.

A fitted pooling is in `pooling/`: the manifest and the weights of an output of `embed`.
"""

import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath
from typing import Any

from pyspark.ml.param import Params
from pyspark.ml.util import DefaultParamsReader, MLReader, MLWriter
from pyspark.sql import SparkSession

from spark_embed.config.terms import speaking
from spark_embed.engine.adapter import (
    adopted,
    copy,
    is_relative,
    locate,
    temporary_folder,
    through_spark,
)
from spark_embed.engine.classic import stage_metadata
from spark_embed.engine.output import Output, load_documents, load_model
from spark_embed.errors import InputError, explained_storage
from spark_embed.ml.params import as_param
from spark_embed.model.exchange.importing import import_vectors
from spark_embed.storage import manifest, ownership, swap
from spark_embed.storage.attempts import resolved
from spark_embed.storage.paths import LocalPath, StoragePath


def _place(spark: SparkSession, path: str) -> StoragePath:
    """A stage of a pipeline belongs where Spark has put the pipeline, even after os.chdir."""
    for parent in PurePath(path).parents[:-1] if is_relative(str(path)) else ():
        if through_spark(spark, f"{parent}/metadata/_SUCCESS").exists():
            return locate(spark, through_spark(spark, str(path)).uri)
    return locate(spark, path)


def _newest(folder: StoragePath) -> StoragePath:
    return next((place for place in swap.names(folder) if place.exists()), folder)


def _foreign_files(folder: StoragePath) -> Iterator[StoragePath]:
    """The user's files in a saved stage. MLlib keeps its vectors in `data/`."""
    if not (folder / "metadata").exists():
        yield from ownership.foreign_files(folder)
        return
    for entry in folder.entries():
        name = entry.path.name
        if entry.is_folder and name in ("model", "pooling"):
            yield from ownership.foreign_files(entry.path)
        elif entry.is_folder and name in ("metadata", "data"):
            yield from ownership.foreign_parts(entry.path)
        elif not name.startswith((ownership.PREVIOUS, ".DS_Store")):
            yield entry.path


def _copy_tables(result: Output, tables: Iterable[str], to: StoragePath) -> None:
    for name in (*(file for table in tables for file in result.parts(table)), manifest.FILE):
        copy(result.spark, result.path / name, to / name)


class Writer(MLWriter):
    def __init__(self, stage: Params, output: Output | None = None, pooled: Output | None = None):
        super().__init__()
        self._stage, self._output = stage, output
        self._pooled = pooled if pooled and pooled.has("weights") else None

    @speaking(as_param)
    def save(self, path: str) -> None:
        """MLWriter's own would delete what is there before it writes anything."""
        spark = self._output.spark if self._output else self.sparkSession
        folder = resolved(_place(spark, path))
        swap.complete(folder, _foreign_files)
        if folder.exists() and not self.shouldOverwrite:
            raise InputError(f"{folder} exists. Use write().overwrite().save(path).")
        draft = folder.suffixed(f".spark-embed-run-{uuid.uuid4().hex[:12]}")
        read = resolved(self._output.path).uri.removesuffix(manifest.NEXT) if self._output else None
        # The output folder that the model reads holds its tables already, and lacks only Params.
        if in_place := read == folder.uri:
            if self._pooled:
                raise InputError(f"{folder} has no place for a pooling. Save to another folder.")
            result, target = draft / "metadata", folder / "metadata"
        else:
            result, target = draft, folder
        foreign = ownership.foreign_parts if in_place else _foreign_files
        swap.check_ours(target, foreign)
        if self._output:  # A damaged model must not replace a sound one.
            self._output.verify(*self._output.manifest["tables"])
        if self._pooled:
            self._pooled.verify("weights")
        with explained_storage(str(folder)):
            try:
                if self._output and not in_place:
                    _copy_tables(self._output, self._output.manifest["tables"], draft / "model")
                if self._pooled:
                    _copy_tables(self._pooled, ["weights"], draft / "pooling")
                stage_metadata.save(spark, self._stage, draft)
            except BaseException:
                draft.delete()
                raise
            if not target.renames_atomically:
                target.delete()  # There is no swap on an object store, but the draft is whole.
            overwrite = self.shouldOverwrite and target.renames_atomically
            if not swap.rename_in(result, target, overwrite, foreign):
                raise InputError(f"Another save is finishing in {folder}. This one is in {draft}.")
            draft.delete()


class EstimatorReader(DefaultParamsReader[Any]):
    def load(self, path: str) -> Any:
        return super().load(_newest(_place(self.sparkSession, path)).pattern)


class Reader(MLReader[Any]):
    """Also opens MLlib's saved models, and plain output folders."""

    def __init__(self, make: Callable[[Output], Any]):
        super().__init__()
        self._make = make

    @speaking(as_param)
    def load(self, path: str) -> Any:
        spark = adopted(self.sparkSession)
        if not ((folder := _newest(place := _place(spark, path))) / "metadata").exists():
            return self._make(load_model(spark, place.uri))
        metadata = stage_metadata.load(spark, folder)
        if (folder / manifest.FILE).exists():
            model = self._make(load_model(spark, folder.uri))
        else:
            model = self._make(self._copied(spark, folder, metadata["class"]))
        if (folder / "pooling").exists():
            copy(spark, folder / "pooling", own := temporary_folder(spark))
            model.pooled = load_documents(spark, own.uri)
        if "uid" in metadata:  # The RDD API stores no Params.
            DefaultParamsReader.getAndSetParams(model._resetUid(metadata["uid"]), metadata)
        return model

    @staticmethod
    def _copied(spark: SparkSession, folder: StoragePath, saved_class: str) -> Output:
        """Spark deletes a pipeline's folder before it saves over it, so a model needs a copy."""
        own = temporary_folder(spark)
        with tempfile.TemporaryDirectory() as scratch:
            source, local = folder / "model", LocalPath(scratch)
            if saved_class.startswith("org.apache.spark."):
                copy(spark, folder, local / "saved")
                import_vectors(str(local / "saved"), str(source := local / "model"))
            original = load_model(spark, source.uri)  # An error names the user's file.
            copy(spark, source, own)
        return Output(spark, own, original.manifest)
