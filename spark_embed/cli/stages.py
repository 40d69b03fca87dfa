"""The commands that run on Spark."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import spark_embed
from spark_embed.cli import options
from spark_embed.cli.summary import summary
from spark_embed.config.settings import STAGES, for_stage
from spark_embed.errors import InputError
from spark_embed.storage.manifest import FILE


def run(stage: str, inputs: Sequence[str], output: str, master: str | None, **given: Any) -> Any:
    # Imported here, so that the other commands start quickly.
    from spark_embed.cli.display import showing_progress
    from spark_embed.engine.classic import session

    with ThreadPoolExecutor() as background:
        function = background.submit(getattr, spark_embed, stage)  # Import while Java starts.
        session.start(master)
    with showing_progress():
        return function.result()(inputs, output, **given)


def _may_be_stored(location: str) -> bool:
    """The output of an earlier stage has a say in the defaults."""
    return ":" in location or not Path(location).exists() or Path(location, FILE).exists()


def _check(stage: str, inputs: Sequence[str], given: dict[str, Any]) -> None:
    """So that a mistake shows before Spark starts."""
    try:
        for_stage(stage, given)
    except InputError:
        if not (_may_be_stored(inputs[0]) and _suits_events(stage, given)):
            raise


def _suits_events(stage: str, given: dict[str, Any]) -> bool:
    with suppress(InputError):
        return bool(for_stage(stage, given, "baskets"))
    return False


def parameters(stage: str) -> list[click.Parameter]:
    return [
        click.Argument(["inputs"], nargs=-1, required=True, metavar="INPUT..."),
        click.Option(["--output"], required=True, metavar="DIR", help="Folder for the result."),
        click.Option(["--overwrite"], is_flag=True, help="Compute again, and replace a result."),
        click.Option(
            ["--master"], metavar="URL", help="Spark master; by default, all local cores."
        ),
        click.Option(
            ["--config"],
            type=click.Path(path_type=Path),
            is_eager=True,
            expose_value=False,
            callback=options.read_config,
            help="TOML file of options; a flag wins over the file.",
        ),
        *options.flags(STAGES[stage]),
    ]


def _command(stage: str, help: str) -> click.Command:
    def callback(
        inputs: Sequence[str], output: str, master: str | None, overwrite: bool, **values: Any
    ) -> None:
        given = {name: value for name, value in values.items() if value is not None}
        table = {"output_table": given.pop("output_table")} if "output_table" in given else {}
        if "init_from" not in given and stage != "recommend":  # Otherwise a model has a say.
            _check(stage, inputs, given)
        result = run(stage, inputs, output, master, overwrite=overwrite, **table, **given)
        click.echo(summary(str(result.path), result.manifest))

    own = parameters(stage)
    if stage in ("train", "combine", "align", "embed", "nearest", "recommend"):
        told = "Also write the main table to this table of Spark's catalog."
        own.insert(2, click.Option(["--output-table"], metavar="NAME", help=told))
    return click.Command(stage, params=own, callback=callback, help=help)


COMMANDS = [
    _command("train", "Train word vectors on text, or on the output of an earlier stage."),
    _command("tokenize", "Store the vocabulary, and the documents as word ids."),
    _command("phrases", "Find phrases, and store the documents with the phrases joined."),
    _command("combine", "Write a model again, with another mix of its two matrices."),
    _command("cooccur", "Count how often words occur near each other."),
    _command("pmi", "Compute pointwise mutual information from text or from stored counts."),
    _command("align", "Write a model again, rotated onto an earlier one."),
    _command("embed", "Store a vector for each document."),
    _command("recommend", "Store the best items for each history of events."),
    _command("nearest", "Store the nearest words of every word of a model."),
]
