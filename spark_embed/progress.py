"""Progress as log records. The command line draws them; a library user routes them."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger("spark_embed")


class Stopwatch:
    """Seconds by stage, for the manifest."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        log.info("%s ...", name, extra={"fraction": None})
        began = time.perf_counter()
        yield
        self.seconds[name] = round(self.seconds.get(name, 0) + time.perf_counter() - began, 2)


class Meter:
    """Speed, loss and time left of a run over `total` items."""

    def __init__(self, total: int, unit: str):
        self._total, self._unit = total, unit
        self._done, self._began = 0, time.perf_counter()

    def advance(self, items: int, label: str, loss: float) -> None:
        self._done += items
        speed = max(self._done, 1) / (time.perf_counter() - self._began)
        left = timedelta(seconds=round(max(self._total - self._done, 0) / speed))
        message = f"{label}: loss {loss:.4f}, {speed:,.0f} {self._unit}/s, {left} left"
        log.info(message, extra={"fraction": self._done / self._total})
