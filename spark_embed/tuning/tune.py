"""`tune`: read the input once, search, and train the best settings on all of it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from pyspark.sql import DataFrame

from spark_embed import pipeline
from spark_embed.config.defaults import kind_of
from spark_embed.config.events import duration
from spark_embed.config.fields import flag_name
from spark_embed.config.settings import TextSettings, for_stage
from spark_embed.engine.adapter import adopted, locate
from spark_embed.engine.output import Output
from spark_embed.errors import InputError
from spark_embed.model.evaluate.scoring import file_digest
from spark_embed.sources import Input
from spark_embed.storage.manifest import digest
from spark_embed.storage.paths import Location
from spark_embed.tuning.judges import ByNextItems, ByQuestions, Judge
from spark_embed.tuning.record import Record
from spark_embed.tuning.search import Search
from spark_embed.tuning.space import Options, Space


@dataclass(frozen=True)
class Tuned:
    model: Output
    options: Options  # the best trial's
    score: float
    trials: list[dict[str, Any]]


def _listed(files: Sequence[Location] | Location) -> list[Location]:
    return list(files) if isinstance(files, list | tuple) else [files]  # type: ignore[list-item]


def _read(source: Input, place: str, overwrite: bool, reading: Options) -> Output:
    """Only its contents can show that a DataFrame is the one with which a search began."""
    if overwrite or not isinstance(source, DataFrame) or not (old := pipeline.open_result(place)):
        return pipeline.tokenize(source, place, overwrite=overwrite, **reading)
    new = pipeline.tokenize(source, **reading)
    if new.manifest["counts"] != old.manifest["counts"] or new.vocabulary() != old.vocabulary():
        raise InputError(f"{old.name} was read from another input. Add --overwrite.")
    return old


def tune(
    source: Input,
    output: Location,
    budget: str = "10m",
    trials: int | None = None,
    analogies: Sequence[Location] = (),
    similarity: Sequence[Location] = (),
    overwrite: bool = False,
    **options: Any,
) -> Tuned:
    """Search the settings of `train`. Those among `options` stay fixed.

    Events and lists are scored on each one's last item, and text on the question files.
    The folder gets `model`, `best.toml` and `trials.csv`. Call it again to search on.
    """
    began, seconds = time.monotonic(), duration("budget", budget)
    files = {"analogies": _listed(analogies), "similarity": _listed(similarity)}
    digests = [file_digest(Path(file)) for some in files.values() for file in some]
    if None in digests:
        raise InputError("A question file is missing. Check --analogies and --similarity.")
    for name in sorted(options.keys() & {"init_from", "align_to", "pairs"}):
        raise InputError(f"{flag_name(name)} is not an option of `tune`. Give it to `train`.")
    reading = {name: options[name] for name in TextSettings.names() if name in options}
    fixed = {name: value for name, value in options.items() if name not in reading}
    stored = for_stage("tokenize", reading)
    are_lists = stored.item_column or stored.item_separator or stored.lists == "tokens"
    if not (digests or are_lists):
        raise InputError(
            "There is nothing to score the trials on. For text, give --analogies or --similarity; "
            "for events, --item-column; and for lists of items, --lists tokens."
        )
    Space(fixed, vars(stored), 2, not digests)  # A mistake shows before the input is read.
    spark = adopted(getattr(source, "sparkSession", None))
    record = Record.opened(folder := locate(spark, output))
    tokens = _read(source, (folder / "tokens").uri, overwrite, reading)
    key = digest(repr([tokens.content_digest(), sorted(options.items()), digests]))
    if record.key not in (None, key) and not overwrite:
        raise InputError(f"{folder} holds a search with other options. Add --overwrite.")
    if overwrite or record.key is None:
        (folder / "validation").delete()
        (record := Record(folder, key)).save()
    judge: Judge = (
        ByQuestions(tokens, **files)
        if digests
        else ByNextItems(tokens, folder / "validation", fixed)
    )
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    about = judge.tokens.manifest
    space = Space(fixed, about["settings"], about["counts"]["vocabulary"], not digests)
    deadline = began + seconds - sum(trial.seconds for trial in record.trials)
    Search(space, judge, record, fixed, deadline).run(trials)
    return _finished(record, space, tokens, reading, fixed)


def _finished(
    record: Record, space: Space, tokens: Output, reading: Options, fixed: Options
) -> Tuned:
    if not (best := record.best):
        raise InputError("No trial was completed. Raise --trials.")
    # Lists were tried with the defaults of events, which they would not get by themselves.
    tried, own = (
        vars(for_stage("train", fixed | best.options, kind))
        for kind in (space.kind, kind_of(reading))
    )
    differing = {n: v for n, v in tried.items() if v != own[n] and n not in TextSettings.names()}
    options, place = fixed | differing | best.options, (record.folder / "model").uri
    model = pipeline.open_result(place)
    made = digest(repr([record.key, options]))
    if model is None or record.model != made:
        model = pipeline.train(tokens, place, overwrite=model is not None, **options)
    record.model = made
    record.save()
    record.save_config(reading | options)
    return Tuned(model, best.options, best.score or 0, record.rows())
