"""The command that searches for settings."""

from collections.abc import Sequence
from typing import Any

import click

from spark_embed.cli import stages
from spark_embed.config.events import duration
from spark_embed.terminal import shown


@click.command(params=stages.parameters("train"))
@click.option("--budget", default="10m", show_default=True, help="Time for the whole search.")
@click.option("--trials", type=click.IntRange(1), help="Stop after this many trials.")
@click.option("--analogies", multiple=True, metavar="PATH", help="Score text on these.")
@click.option("--similarity", multiple=True, metavar="FILE", help="Score text on these.")
def tune(inputs: Sequence[str], output: str, master: str | None, **values: Any) -> None:
    """Search for the settings that score best. The options of `train` that you give stay fixed."""
    duration("budget", values["budget"])  # A mistake shows before Spark starts.
    given = {name: value for name, value in values.items() if value is not None}
    tuned = stages.run("tune", inputs, output, master, **given)
    best = " ".join(f"{name}={value}" for name, value in tuned.options.items())
    click.echo(shown(f"Wrote {tuned.model.name}, and best.toml and trials.csv beside it"))
    click.echo(f"  the best of {len(tuned.trials)} trials scores {tuned.score:.2f}: {best}")
