"""The stages, as users call them: read, compute, commit.

Each takes a DataFrame, paths, or an earlier stage's result, and the options of its command as
keywords. Without `output`, the result goes to a temporary folder. The result's tables are
DataFrames: `result["vectors"]`.
"""

import atexit
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from pyspark.sql import SparkSession

from spark_embed import __version__
from spark_embed.errors import InputError
from spark_embed.settings import GloveSettings, SvdSettings, for_stage
from spark_embed.sources import Input, Location, Source
from spark_embed.spark import (
    block_matrix,
    corpus,
    glove,
    model_tables,
    session,
    store,
    svd,
    word2vec,
)
from spark_embed.spark.files import Path
from spark_embed.spark.store import Output
from spark_embed.spark.workspace import Workspace
from spark_embed.vectors.mixing import check_mix


def tokenize(source: Input, output: Location | None = None, **options: Any) -> Output:
    """Text to the tables `vocabulary` and `tokens`."""
    return _run("tokenize", _store_corpus, source, output, options)


def phrases(source: Input, output: Location | None = None, **options: Any) -> Output:
    """Text to the tables `phrases`, `vocabulary` and `tokens`, with the phrases joined."""
    return _run("phrases", _store_corpus, source, output, options)


def _store_corpus(space: Workspace, source: Source, settings: Any) -> None:
    corpus.save(space, source.corpus(space, settings))


def cooccur(source: Input, output: Location | None = None, **options: Any) -> Output:
    """Text or cells to the tables `vocabulary` and `cooccurrence`."""

    def compute(space: Workspace, source: Source, settings: Any) -> None:
        block_matrix.save(space, source.counts(space, settings), "cooccurrence", "weight", "double")

    return _run("cooccur", compute, source, output, options)


def pmi(source: Input, output: Location | None = None, **options: Any) -> Output:
    """Text, cells or stored counts to the tables `vocabulary` and `pmi`."""

    def compute(space: Workspace, source: Source, settings: Any) -> None:
        block_matrix.save(space, source.associations(space, settings), "pmi", "pmi", "float")

    return _run("pmi", compute, source, output, options)


def train(source: Input, output: Location | None = None, **options: Any) -> Output:
    """Any of the above to the tables `vocabulary`, `vectors` and `parameters`."""

    def compute(space: Workspace, source: Source, settings: Any) -> None:
        check_mix(settings, source.has_two_vocabularies)
        if isinstance(settings, SvdSettings):
            svd.train(space, source.associations(space, settings), settings)
        elif isinstance(settings, GloveSettings):
            glove.train(space, source.counts(space, settings), settings)
        else:
            word2vec.train(space, *source.windowed(space, settings))

    return _run("train", compute, source, output, options)


def combine(source: Location, output: Location | None = None, **options: Any) -> Output:
    """A model to the same model, with another mix of its matrices as `vectors`."""

    def compute(space: Workspace, source: Source, settings: Any) -> None:
        assert source.earlier
        check_mix(settings, source.has_two_vocabularies)
        model_tables.recombine(space, source.earlier, settings)

    return _run("combine", compute, source, output, options)


def _run(
    stage: str,
    compute: Callable[[Workspace, Source, Any], None],
    given: Input,
    output: Location | None,
    options: dict[str, Any],
) -> Output:
    overwrite = options.pop("overwrite", False)
    if output is not None and not os.fspath(output):
        raise InputError("--output is empty. Name a folder.")
    settings, source = for_stage(stage, options), Source(given)
    settings = source.completed(stage, settings, options)
    folder = Path(source.spark, os.fspath(output) if output else _temporary_folder(source.spark))
    if source.earlier and source.earlier.path.uri == folder.uri:
        raise InputError(f"{folder} is both input and output. Choose a new folder for --output.")
    with store.attempt(folder, overwrite) as attempt:
        with Workspace(attempt.folder).active() as space:
            source.describe(space)
            compute(space, source, settings)
        return attempt.commit(
            {
                "stage": stage,
                "versions": {"spark-embed": __version__, "spark": source.spark.version},
                "settings": asdict(settings) | space.chosen,
                "tables": space.tables,
                "counts": space.counts,
                **space.results,
                "seconds": space.stopwatch.seconds,
                "inputs": space.inputs,
            }
        )


def _temporary_folder(spark: SparkSession) -> str:
    if checkpoints := spark.sparkContext.getCheckpointDir():
        return f"{checkpoints}/spark-embed-{uuid.uuid4().hex}"
    if not session.is_local(spark.sparkContext.master):
        raise InputError("On a cluster, give an output folder or set Spark's checkpoint directory.")
    folder = tempfile.mkdtemp(prefix="spark-embed-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return f"file:{folder}/output"
