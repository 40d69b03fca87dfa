"""The settings that a search tries."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from optuna.distributions import BaseDistribution
from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import FloatDistribution as Reals
from optuna.distributions import IntDistribution as Integers

from spark_embed.config import defaults
from spark_embed.config.settings import for_stage
from spark_embed.errors import InputError

Options = dict[str, Any]

_RANGES: dict[str, BaseDistribution] = {
    "dim": Choice([64, 128, 256, 512, 1024]),
    "window": Integers(1, 50, log=True),
    "sample": Choice([0.0, 1e-5, 1e-4, 1e-3, 1e-2]),
    "noise_exponent": Reals(-1, 1, step=0.25),
    "epochs": Integers(3, 100, log=True),
    "matrix": Choice(["log", "ppmi"]),
    "smoothing": Reals(0.5, 1, step=0.25),
    "left_weight": Reals(0.1, 1, step=0.1),
    "power": Reals(0, 1, step=0.25),
}
_OF_TEXT = _RANGES | {"window": Integers(2, 15), "epochs": Integers(3, 20, log=True)}
_MOST = {"dim": 1024, "window": 15}  # of a first step
_ONLY_FOR_ITEMS = "dim", "matrix", "left_weight"
# A query's weights need no training, so each model gets a search of its own.
WEIGHTS = {
    "popularity": [-0.2, -0.1, 0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.6],
    "recency": [0.1, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0],
    "likeness": [0.0, 0.3, 0.6, 1.0, 2.0],
}


class Space:
    """What the user has set stays fixed."""

    def __init__(self, fixed: Options, stored: Mapping[str, Any], words: int, for_items: bool):
        self._fixed, self.kind, self._words = fixed, defaults.kind_of(stored), words
        self._for_items = for_items
        self._ranges = dict(_RANGES if for_items else _OF_TEXT)
        for name in (*fixed, *(() if for_items else _ONLY_FOR_ITEMS)):
            self._ranges.pop(name, None)
        methods = ["svd", "skipgram"] if for_items else ["skipgram", "cbow", "svd"]
        methods = [fixed["method"]] if "method" in fixed else methods
        self.methods = [method for method in methods if self.allows({"method": method})]
        if not self.methods:
            self.settings({"method": methods[0]})  # It says why.

    def settings(self, options: Options) -> Any:
        return for_stage("train", self._fixed | options, self.kind)

    def allows(self, options: Options) -> bool:
        with suppress(InputError):
            return bool(self.settings(options))
        return False

    def ranges(self) -> dict[str, BaseDistribution]:
        return {"method": Choice(self.methods), **self._ranges}

    def options(self, drawn: Options) -> Options:
        """Those of the drawn values that have an effect with the drawn method."""
        options = {"method": drawn["method"]}
        for name in self._ranges.keys() & drawn.keys() - {"smoothing"}:
            options |= self._if_allowed(options, name, drawn[name])
        if "smoothing" in drawn:  # It depends on the matrix.
            options |= self._if_allowed(options, "smoothing", drawn["smoothing"])
        if options["method"] == "svd" and self._for_items:  # Subsampling would only add noise.
            options.pop("sample", None)
        if "dim" in options:
            options["dim"] = min(options["dim"], max(self._words // 2, 1))
        return dict(sorted(options.items()))

    def _if_allowed(self, options: Options, name: str, value: Any) -> Options:
        value = round(value, 6) if isinstance(value, float) else value
        return {name: value} if self.allows(options | {name: value}) else {}

    def first_points(self) -> list[Options]:
        """Each method's defaults, and then the steps from the first one's that most often pay."""
        first, *others = map(self._usual, self.methods)
        names = [name for name in ("dim", "window") if name in first]
        return [
            first,
            *others,
            *(first | {name: min(2 * first[name], _MOST[name])} for name in names),
        ]

    def _usual(self, method: str) -> Options:
        """The defaults, as a point of the space."""
        values = vars(self.settings({"method": method})) | {"method": method}
        values["dim"] = 128 if values["dim"] == 100 else values["dim"]
        values["epochs"] = values.get("epochs") or 10
        return {name: values[name] for name in self.ranges() if name in values}


def rough(options: Options) -> Options:
    """A cheaper version of a trial, which shows whether the whole one is worth its time."""
    if options["method"] == "svd":
        return options | {"tolerance": 1.0}
    return options | {"epochs": max(options.get("epochs", 10) // 4, 1)}
