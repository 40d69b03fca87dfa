"""The stages, as users call them: skip what is finished, resume what is not, commit at the end.

Each takes a DataFrame, paths, or an earlier stage's result, and the options of its command as
keywords. Without `output`, the result goes to a temporary folder. The result's tables are
DataFrames: `result["vectors"]`. `output_table` names a table of the catalog that gets a copy of the
vectors, the neighbours or the recommendations.
"""

import os
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from spark_embed import __version__
from spark_embed.config.settings import GloveSettings, SvdSettings
from spark_embed.corpus import corpus
from spark_embed.corpus.carried import Carried
from spark_embed.corpus.text.shortage import explained_no_pairs
from spark_embed.corpus.text.word_lists import item_list, word_list
from spark_embed.engine import parquet, workspace
from spark_embed.engine.adapter import adopted, locate, temporary_folder
from spark_embed.engine.output import Output, open_output
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError, ResourceError
from spark_embed.kernels.jit import source_digest
from spark_embed.model import nearest as nearest_words
from spark_embed.model import recommend as recommendations
from spark_embed.model import write
from spark_embed.model.embed import documents, fitting
from spark_embed.model.embed.pooler import Pooler
from spark_embed.model.mixing import check_mix
from spark_embed.model.output_table import OutputTable
from spark_embed.model.query.pooling import Pooling
from spark_embed.progress import log
from spark_embed.sources import Input, Source
from spark_embed.storage import attempts
from spark_embed.storage.attempts import Attempt
from spark_embed.storage.journal import PROGRESS
from spark_embed.storage.manifest import digest
from spark_embed.storage.paths import Location
from spark_embed.training import block_matrix, glove, svd
from spark_embed.training.word2vec import trainer


def tokenize(source: Input, output: Location | None = None, **options: Any) -> Output:
    """Text to the tables `vocabulary` and `tokens`."""
    return _run("tokenize", _store_corpus, source, output, options)


def phrases(source: Input, output: Location | None = None, **options: Any) -> Output:
    """Text to the tables `phrases`, `vocabulary` and `tokens`, with the phrases joined."""
    return _run("phrases", _store_corpus, source, output, options)


def _store_corpus(space: Workspace, source: Source) -> None:
    corpus.save(space, source.corpus(space))


def cooccur(source: Input, output: Location | None = None, **options: Any) -> Output:
    """Text or cells to the tables `vocabulary` and `cooccurrence`."""

    def compute(space: Workspace, source: Source) -> None:
        block_matrix.save(space, source.counts(space), "cooccurrence", "weight", "double")

    return _run("cooccur", compute, source, output, options)


def pmi(source: Input, output: Location | None = None, **options: Any) -> Output:
    """Text, cells or stored counts to the tables `vocabulary` and `pmi`."""

    def compute(space: Workspace, source: Source) -> None:
        block_matrix.save(space, source.associations(space), "pmi", "pmi", "float")

    return _run("pmi", compute, source, output, options)


def train(source: Input, output: Location | None = None, **options: Any) -> Output:
    """Any of the above to the tables `vocabulary`, `vectors` and `parameters`."""

    def compute(space: Workspace, source: Source) -> None:
        check_mix(settings := source.settings, source.has_two_vocabularies)
        if isinstance(settings, SvdSettings):
            svd.train(space, source.associations(space), settings, source.may_shrink)
        elif isinstance(settings, GloveSettings):
            glove.train(space, lambda: source.counts(space), settings)
        else:
            trainer.train(space, *source.windowed(space))

    return _run("train", compute, source, output, options)


def combine(source: Location, output: Location | None = None, **options: Any) -> Output:
    """A model to the same model, with another mix of its matrices as `vectors`."""
    return _run("combine", _rewrite, source, output, options)


def align(source: Location, output: Location | None = None, **options: Any) -> Output:
    """A model to the same model, rotated onto `align_to`, and the table `drift`."""
    return _run("align", _rewrite, source, output, options)


def _rewrite(space: Workspace, source: Source) -> None:
    assert source.earlier
    check_mix(source.settings, source.has_two_vocabularies)
    write.recombine(space, source.earlier, source.settings)


def embed(source: Input, output: Location | None = None, **options: Any) -> Output:
    """Text to the table `documents`, with each one's vector under `model`.

    A pooling that is fitted to the text adds the table `weights`.
    """
    return _run("embed", _embed, source, output, options)


def fit_pooling(source: Input, **options: Any) -> Output:
    """As `embed`, but without the documents."""
    return _run("embed", partial(_embed, stores_documents=False), source, None, options)


def _embed(space: Workspace, source: Source, stores_documents: bool = True) -> None:
    model, settings, earlier = (
        source.models["model"],
        source.settings,
        source.models.get("pooling_from"),
    )
    given = earlier and Pooling.stored(earlier).check_model(model.manifest)
    pooler = Pooler(space, model, text := source.documents(space), settings)
    fitting.save(space, pooling := given or fitting.fit(space, model, pooler, settings))
    if stores_documents:
        documents.save(space, pooler, pooling, Carried.of(settings, text.notes))
    parquet.record_files(space)


def recommend(source: Input, output: Location | None = None, **options: Any) -> Output:
    """Events, or lists of items, to the table `recommendations`, by `model`.

    `allowed` is a list of items, or a file with one on each line.
    """
    if (allowed := item_list(options.pop("allowed", None))) is not None:
        options["allowed"] = f"{len(allowed):,} items with the digest {digest(allowed)}"

    def compute(space: Workspace, source: Source) -> None:
        histories = source.documents(space)
        recommendations.save(space, source.models["model"], histories, source.settings, allowed)

    return _run("recommend", compute, source, output, options)


def nearest(source: Location, output: Location | None = None, **options: Any) -> Output:
    """A model to the table `neighbors`, with the `top` nearest words of every word."""

    def compute(space: Workspace, source: Source) -> None:
        assert source.earlier
        nearest_words.save(space, source.earlier, source.settings)

    return _run("nearest", compute, source, output, options)


def open_result(location: Location) -> Output | None:
    """A stage's finished output, wherever Spark can reach it; or None if there is none."""
    return open_output(spark := adopted(None), locate(spark, location))


def _run(
    stage: str,
    compute: Callable[[Workspace, Source], None],
    given: Input,
    output: Location | None,
    options: dict[str, Any],
) -> Output:
    overwrite, table_name = options.pop("overwrite", False), options.pop("output_table", None)
    if output is not None and not os.fspath(output):
        raise InputError("--output is empty. Name a folder.")
    for name in options.keys() & {"stop_words", "connectors"}:
        options[name] = word_list(name, options[name])
    source = Source(stage, given, options)
    table = None if table_name is None else OutputTable(source.spark, stage, table_name)
    result = _result(compute, source, output, overwrite)
    if table:
        table.fill(result)
    return result


def _result(
    compute: Callable[[Workspace, Source], None],
    source: Source,
    output: Location | None,
    overwrite: bool,
) -> Output:
    spark, command = source.spark, source.command() if output else None
    folder = attempts.prepare(locate(spark, output) if output else temporary_folder(spark))
    inputs = source.inputs()  # A missing file shows before anything is written.
    source.check_apart(folder)
    # Another release may read a checkpoint otherwise, so it starts again.
    key = command and digest([command, source_digest("spark_embed")])
    same = {"command": command, "inputs": inputs}
    if key and not overwrite and (done := attempts.repeated(folder, key, **same)):
        return Output(spark, folder, done)

    def work(space: Workspace) -> None:
        source.describe(space)
        with explained_no_pairs(lambda: space.results.counts, source.settings):
            compute(space, source)

    with attempts.attempt(folder, overwrite, key) as attempt:
        inputs = _begin(attempt, source)
        results = workspace.run(spark, attempt, work)
        entries = {
            "stage": source.stage,
            "versions": {"spark-embed": __version__, "spark": spark.version},
            "command": command,
            "settings": asdict(source.settings) | results.settings,
            "tables": results.tables,
            "counts": results.counts,
            **results.details,
            "seconds": results.seconds,
            "inputs": inputs,
        }
        if not folder.renames_atomically:
            _check_rows(Output(spark, folder, entries, uses_pyarrow=False))
        return Output(spark, folder, attempt.commit(entries))


def _check_rows(result: Output) -> None:
    """Attempts share an object store's folder, so an ousted one may add or drop a job's files."""
    try:
        result.recount(*result.manifest["tables"])
    except ResourceError:
        raise
    except InputError as error:
        raise ResourceError(
            f"Another run has disturbed {result.name}. Run the same command again."
        ) from error


def _begin(attempt: Attempt, source: Source) -> list[dict[str, Any]]:
    """The inputs of this run: those that it began with, unless one of them has changed."""
    if begun := attempt.checkpoints.states.get("inputs"):
        if (late := source.keep_to(begun)) is not None:
            told = f", without the {late} files that have arrived since" if late else ""
            steps = [*attempt.checkpoints.states.get(PROGRESS, {}).get("steps", ())]
            start = f"the checkpoint `{steps[-1]}`" if steps else "the start"
            log.warning("Resuming from %s%s.", start, told)
            return source.inputs()
        log.warning("An input has changed since the checkpoints, so the run starts again.")
        attempt.restart()
    attempt.checkpoint("inputs", source.summary())
    return source.inputs()
