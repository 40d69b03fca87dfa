"""Every setting, with its default, its help and its check, once.

The command line, config files and Python functions all build these frozen dataclasses.
"""

import dataclasses
import difflib
import math
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from spark_embed.errors import InputError

MAX_VOCABULARY = 20_000_000


def option(default: Any, help: str, low: float = -math.inf, high: float = math.inf) -> Any:
    return dataclasses.field(default=default, metadata={"help": help, "range": (low, high)})


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def value_type(field: dataclasses.Field[Any]) -> type | tuple[str, ...]:
    """The type of a setting's values, or its choices."""
    members = typing.get_args(field.type)
    if typing.get_origin(field.type) is Literal:
        return members
    return typing.cast(type, members[0] if members else field.type)


def _check(field: dataclasses.Field[Any], value: Any) -> None:
    kind, (low, high) = value_type(field), field.metadata["range"]
    if value is None and field.default is None:
        return
    if isinstance(kind, tuple):
        valid, wanted = value in kind, "one of " + ", ".join(kind)
    elif kind in (int, float):
        valid = type(value) in (int, kind) and math.isfinite(value) and low <= value <= high
        wanted = f"a {'whole ' * (kind is int)}number from {low:,}"
        wanted += " up" if high == math.inf else f" to {high:,}"
    else:
        valid, wanted = isinstance(value, kind), "true or false" if kind is bool else "text"
    if not valid:
        raise InputError(f"{flag_name(field.name)} is {value!r}; it must be {wanted}.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            _check(field, getattr(self, field.name))

    @classmethod
    def from_options(cls, options: Mapping[str, Any], user: str = "this command") -> Self:
        known = [field.name for field in dataclasses.fields(cls)]
        for name in options.keys() - known:
            near = [flag_name(match) for match in difflib.get_close_matches(name, known, 1, 0.75)]
            remedy = f"Did you mean {near[0]}?" if near else "Remove it."
            raise InputError(f"{flag_name(name)} is not an option of {user}. {remedy}")
        return cls(**options)

    @classmethod
    def within(cls, options: Mapping[str, Any]) -> Self:
        """This class's share of a wider set of options."""
        return cls(
            **{f.name: options[f.name] for f in dataclasses.fields(cls) if f.name in options}
        )


@dataclass(frozen=True, kw_only=True)
class TextSettings(Settings):
    tokenizer: Literal["words", "whitespace"] = option(
        "words",
        "`words` normalizes Unicode, lower-cases and drops punctuation; "
        "`whitespace` takes tokens as they stand.",
    )
    min_count: int = option(5, "Drop words that occur less often.", 1)
    max_vocab: int | None = option(None, "Keep only this many words.", 2, MAX_VOCABULARY)


@dataclass(frozen=True, kw_only=True)
class WindowSettings(TextSettings):
    window: int = option(5, "Context words on each side.", 1, 1000)
    sample: float = option(1e-3, "Thin out words above this frequency; 0 keeps all.", 0, 1)
    seed: int = option(1, "Seed of every random choice.", 0, 2**63 - 1)
    partitions: int | None = option(
        None, "Replicas or blocks; by default, from the cores and the corpus.", 1, 4096
    )


@dataclass(frozen=True, kw_only=True)
class Word2VecSettings(WindowSettings):
    method: Literal["skipgram"] = option("skipgram", "How the vectors are learned.")
    loss: Literal["negative"] = option("negative", "Which output rows a prediction meets.")
    dim: int = option(100, "Length of a vector.", 1, 4096)
    epochs: int = option(5, "Passes over the corpus.", 1, 10_000)
    learning_rate: float = option(0.05, "First step size; it falls linearly to zero.", 1e-6, 1000)
    weighting: Literal["linear", "uniform"] = option(
        "linear", "`linear` shrinks each window at random; `uniform` keeps it fixed."
    )
    negative: int = option(5, "Noise words for each prediction.", 1, 1000)
    noise_exponent: float = option(0.75, "Noise is drawn by count to this power.", -10, 10)
    rounds: int | None = option(
        None, "Merges over the whole run; by default, from tokens and partitions.", 1, 100_000
    )


STAGES: dict[str, list[type[Settings]]] = {"train": [Word2VecSettings]}


def for_stage(stage: str, options: Mapping[str, Any]) -> Any:
    return STAGES[stage][0].from_options(options, stage)
