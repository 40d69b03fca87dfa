"""Progress on standard error: a live bar on a terminal, plain lines anywhere else."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from spark_embed.progress import log


class _Bar(logging.Handler):
    def __init__(self, progress: Progress):
        super().__init__()
        self._progress, self._task = progress, progress.add_task("", total=1)

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "fraction"):
            self._progress.update(
                self._task, description=record.getMessage(), completed=record.fraction
            )
        else:
            self._progress.console.print(record.getMessage(), markup=False, highlight=False)


@contextmanager
def showing_progress() -> Iterator[None]:
    with ExitStack() as stack:
        if sys.stderr.isatty():
            text = TextColumn("{task.description}", markup=False)
            columns = SpinnerColumn(finished_text=" "), TimeElapsedColumn(), BarColumn(12), text
            progress = Progress(
                *columns, console=Console(stderr=True), transient=True, refresh_per_second=4
            )
            handler: logging.Handler = _Bar(stack.enter_context(progress))
        else:
            handler = logging.StreamHandler()
            handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
        logging.getLogger().addHandler(logging.NullHandler())  # Py4J logs a trace on Ctrl-C.
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        stack.callback(log.removeHandler, handler)
        yield
