"""The commands that score a model, in the terminal or on a page."""

from pathlib import Path
from typing import Any

import click

import spark_embed
from spark_embed.cli import options
from spark_embed.cli.access import Access, allow_pandas, master_option
from spark_embed.cli.queries import FILE, json_flag, mix_option, overwrite_flag, top_option
from spark_embed.config.events import ChoiceSettings
from spark_embed.config.settings import ANALOGY_WORDS, Mix, PoolingSettings, ReadSettings
from spark_embed.errors import InputError
from spark_embed.terminal import shown, shown_json

_QUESTIONS = {
    "--analogies": ("PATH", "Lines of four words, or a BATS folder."),
    "--similarity": ("FILE", "Lines of two words, or two sentences, and a score."),
    "--similarity-columns": (
        "WORD,WORD,SCORE",
        "Names, or numbers from 1. Give it once, or once for each --similarity.",
    ),
    "--held-out": ("INPUT", "Text or baskets, as for `train`: recall@k and coverage."),
    "--events": ("INPUT", "An event log: hit rate and NDCG on the events of --hold-out."),
    "--perplexity": ("FILE", "Held-out text, for a model that gives probabilities."),
}


def _question_flags() -> list[click.Parameter]:
    """The pooling options apply to --similarity, and the reading options to text and logs."""
    files = (
        click.Option([flag], multiple=True, metavar=metavar, help=help)
        for flag, (metavar, help) in _QUESTIONS.items()
    )
    classes = PoolingSettings, ChoiceSettings, ReadSettings
    return [*files, *(flag for cls in classes for flag in options.flags([cls]))]


def _access(master: str | None, questions: dict[str, Any]) -> Access:
    from spark_embed.model.evaluate.held_out import needs_spark, source_of

    if questions["events"] or any(
        needs_spark(source_of(given), questions) for given in questions["held_out"]
    ):
        allow_pandas()  # Spark asks for it.
    return Access(master)


def _side_by_side(results: dict[str, dict[str, Any]]) -> str:
    from spark_embed.model.evaluate.score_rows import score_rows

    columns = [score_rows(scores) for scores in results.values()]
    rows, last = [["", *map(shown, results)]], None
    for file, measure in dict.fromkeys(key for column in columns for key in column):
        rows += [[shown(file)]] * (file != last)
        rows.append(
            [f"  {shown(measure)}", *(shown(column.get((file, measure), "")) for column in columns)]
        )
        last = file
    widths = [max(map(len, cells)) for cells in zip(*(r for r in rows if len(r) > 1), strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


@click.command(params=_question_flags())
@click.argument("models", nargs=-1, required=True, metavar="DIR...")
@top_option
@click.option(
    "--limit",
    default=ANALOGY_WORDS,
    type=click.IntRange(2),
    show_default=True,
    help="Analogies and recall keep to this many of the most frequent words.",
)
@mix_option
@json_flag
@click.option("--output", metavar="FILE", help="Store the JSON too, for `publish --scores`.")
@master_option
def evaluate(
    models: tuple[str, ...],
    mix: Mix | None,
    as_json: bool,
    output: str | None,
    master: str | None,
    **questions: Any,
) -> None:
    """Score models on analogies, similarities, held-out text or events."""
    access = _access(master, questions)
    for kind in "held_out", "events":
        questions[kind] = tuple(map(access.input, questions[kind]))
    target = access.place(output) if output else None
    if target and target.exists() and (target.is_folder() or b'"held_out": {' not in target.read()):
        raise InputError(f"{target} exists, and holds no scores. Choose another --output.")
    tables = {name: access.model(name) for name in models}
    results = {
        name: spark_embed.evaluate(model, vectors=mix, reference=tables[models[0]], **questions)
        for name, model in tables.items()
    }
    text = shown_json(results if len(models) > 1 else results[models[0]])
    if target:
        target.write(text.encode() + b"\n")
    click.echo(text if as_json else _side_by_side(results))


@click.command(params=_question_flags())
@click.argument("model", metavar="DIR")
@click.option("--output", required=True, type=FILE, metavar="FILE.html")
@overwrite_flag
def report(model: str, output: Path, overwrite: bool, **questions: Any) -> None:
    """Write one HTML page about a model, which works offline."""
    click.echo(f"Wrote {shown(spark_embed.report(model, output, overwrite, **questions))}")


COMMANDS = [evaluate, report]
