"""The stages, as users call them: read, compute, commit."""

import atexit
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, TypeVar

from pyspark.sql import DataFrame, SparkSession

from spark_embed import __version__
from spark_embed.errors import InputError
from spark_embed.settings import Settings, for_stage
from spark_embed.spark import corpus, readers, session, store, word2vec
from spark_embed.spark.files import Path
from spark_embed.spark.store import Output
from spark_embed.spark.workspace import Workspace

Location = str | os.PathLike[str]
Source = DataFrame | Location | Sequence[Location]
S = TypeVar("S", bound=Settings)


def train(
    source: Source, output: Location | None = None, *, overwrite: bool = False, **options: Any
) -> Output:
    """Train vectors on a DataFrame of texts, or on files. `options` are those of the command.

    Without `output`, the result goes to a temporary folder.
    """
    settings = for_stage("train", options)

    def compute(space: Workspace, documents: readers.Documents) -> tuple[Settings, dict[str, Any]]:
        return word2vec.train(space, corpus.tokenize(space, documents, settings), settings)

    return _run("train", source, output, overwrite, compute)


def _run(
    stage: str,
    source: Source,
    output: Location | None,
    overwrite: bool,
    compute: Callable[[Workspace, readers.Documents], tuple[Settings, dict[str, Any]]],
) -> Output:
    spark = source.sparkSession if isinstance(source, DataFrame) else session.current()
    folder = Path(spark, os.fspath(output) if output else _temporary_folder(spark))
    with store.attempt(folder, overwrite) as attempt:
        with Workspace(attempt.folder).active() as space:
            documents = _read(space, source)
            settings, results = compute(space, documents)
        return attempt.commit(
            {
                "stage": stage,
                "versions": {"spark-embed": __version__, "spark": spark.version},
                "settings": asdict(settings),
                "tables": space.tables,
                "counts": space.counts,
                **results,
                "seconds": space.stopwatch.seconds,
                "inputs": documents.inputs,
            }
        )


def _read(space: Workspace, source: Source) -> readers.Documents:
    if isinstance(source, DataFrame):
        return readers.from_frame(source, None)
    locations = [source] if isinstance(source, str | os.PathLike) else source
    return readers.from_paths([Path(space.spark, os.fspath(at)) for at in locations], space.scratch)


def _temporary_folder(spark: SparkSession) -> str:
    if checkpoints := spark.sparkContext.getCheckpointDir():
        return f"{checkpoints}/spark-embed-{uuid.uuid4().hex}"
    if not session.is_local(spark.sparkContext.master):
        raise InputError("On a cluster, give an output folder or set Spark's checkpoint directory.")
    folder = tempfile.mkdtemp(prefix="spark-embed-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return f"file:{folder}/output"
