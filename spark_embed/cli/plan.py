"""The command that sizes a cluster."""

import json
from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any

import click

from spark_embed.cli import options
from spark_embed.cli.queries import json_flag
from spark_embed.config.settings import MAX_VOCABULARY, STAGES, for_stage
from spark_embed.engine import cost
from spark_embed.errors import InputError

_SIZING = {"method", "dim", "window", "sample", "epochs", "loss", "negative"}
_SIZING |= {"min_count", "partitions", "rounds", "subwords", "min_n", "max_n", "buckets"}
_COUNT = click.IntRange(1, 100_000)


@click.command(params=[flag for flag in options.flags(STAGES["train"]) if flag.name in _SIZING])
@click.option("--vocabulary", required=True, type=click.FloatRange(2, MAX_VOCABULARY), metavar="V")
@click.option("--tokens", required=True, type=click.FloatRange(2, 1e15), help="Such as 1e9.")
@click.option("--executors", default=1, type=_COUNT, show_default=True)
@click.option("--cores", required=True, type=_COUNT, help="Of each executor.")
@click.option("--threads", default=1, type=_COUNT, help="Cores of each task, which share its rows.")
@click.option(
    "--network",
    type=click.FloatRange(0.001, 10_000),
    metavar="GBIT",
    help="Each executor's link, in Gbit/s; by default it costs no time.",
)
@json_flag
def plan(
    vocabulary: float,
    tokens: float,
    executors: int,
    cores: int,
    threads: int,
    network: float | None,
    as_json: bool,
    **values: Any,
) -> None:
    """Estimate a run's time, memory, traffic and rounds, and the flags for spark-submit."""
    from spark_embed.training import planning

    if threads > cores or not vocabulary <= tokens:
        raise InputError("--threads is at most --cores, and --vocabulary at most --tokens.")
    settings = for_stage("train", {name: v for name, v in values.items() if v is not None})
    tasks = executors * (cores // threads)
    found = planning.plan(settings, int(vocabulary), int(tokens), tasks, threads)
    if network:
        waiting = cost.on_links(found.bytes_exchanged, executors, network)
        found = replace(found, seconds=round(found.seconds + waiting, 1))
    flags = planning.submit_flags(found, int(vocabulary), executors, cores, threads)
    if as_json:
        click.echo(json.dumps(asdict(found) | {"flags": " ".join(flags)}))
        return
    step, steps = ("pass", "passes") if settings.method == "svd" else ("round", "rounds")
    lines = {
        "model": f"{found.model_bytes / 1e9:,.2f} GB",
        "tasks": f"{found.tasks:,}",
        "partitions": f"{found.replicas:,}",
        "Python for each task": f"{found.task_bytes / 1e9:,.2f} GB",
        steps: f"{found.rounds:,}",
        f"fetched in each {step}": f"{found.bytes_fetched / 1e9:,.2f} GB",
        f"returned in each {step}": f"{found.bytes_returned / 1e9:,.2f} GB",
        "exchanged in all": f"{found.bytes_exchanged / 1e9:,.2f} GB",
        "time": str(timedelta(seconds=round(found.seconds))),
        "more cores help up to": f"{found.useful_cores:,}",
    }
    click.echo("\n".join(f"{name:<24}{value}" for name, value in lines.items()))
    click.echo("\nspark-submit " + " \\\n    ".join(flags))
