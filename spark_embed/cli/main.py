"""The `spark-embed` command."""

import os
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from spark_embed import __version__
from spark_embed.cli import demo, evaluate, plan, publish, queries, stages, tune
from spark_embed.cli.access import allow_pandas
from spark_embed.config.terms import speaking
from spark_embed.errors import InputError, ResourceError, explained_imports
from spark_embed.terminal import shown

_QUICK = "neighbors", "analogy", "evaluate", "import", "export"


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.ClickException as error:  # Click exits without a trace of its reason.
            if "PYSPARK_GATEWAY_PORT" in os.environ:
                _tell_yarn(error.exit_code, error)
            raise


@click.group(
    cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__)
@click.pass_context
def cli(context: click.Context) -> None:
    """Word embeddings from huge corpora, on Apache Spark."""
    warnings.filterwarnings("ignore", module="pyspark")
    allow_pandas(context.invoked_subcommand not in _QUICK)
    context.call_on_close(allow_pandas)


_GROUPS = stages, queries, evaluate, publish
for command in (
    demo.demo,
    plan.plan,
    tune.tune,
    *(each for group in _GROUPS for each in group.COMMANDS),
):
    cli.add_command(command)


def _tell_yarn(status: int, cause: BaseException | None) -> None:
    from spark_embed.engine.classic import yarn

    said = cause.format_message() if isinstance(cause, click.ClickException) else cause
    message = f"{'Error' if status == 2 else type(cause).__name__}: {shown(said)}"
    yarn.fail(status, message, is_final=status == 2 and not isinstance(cause, ResourceError))


@contextmanager
def _reported() -> Iterator[None]:
    """Under spark-submit, the reason for a failure goes where a cluster's users look for it."""
    is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    try:
        yield
    except SystemExit as end:
        if is_submitted and end.code:
            _tell_yarn(int(end.code), end.__context__)
        raise
    except Exception as error:
        if not is_submitted:
            raise
        traceback.print_exc()  # first, since YARN ends the container once it has been told
        _tell_yarn(1, error)
        sys.exit(1)


@_reported()
def main(arguments: Sequence[str] | None = None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a run cleans up
    try:
        with speaking(None), explained_imports():
            cli(arguments, prog_name="spark-embed")
    except InputError as error:
        click.echo(f"Error: {shown(error)}", err=True)
        sys.exit(2)
