"""How a setting is declared and checked."""

import dataclasses
import difflib
import math
import typing
from collections.abc import Container, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, Self

from spark_embed.errors import InputError

Words = tuple[str, ...]  # A list, or a string with commas, is taken too.


class _Given:
    def __contains__(self, value: object) -> bool:
        return value is not None


GIVEN = _Given()  # for `only`: any value of the other setting


def option(
    default: Any,
    help: str,
    low: float = -math.inf,
    high: float = math.inf,
    only: Mapping[str, Container[Any]] | None = None,
) -> Any:
    """`only` maps other settings to the values under which this one has an effect."""
    metadata = {"help": help, "range": (low, high), "only": only or {}}
    return dataclasses.field(default=default, metadata=metadata)


def same(owner: Any, name: str, default: Any, **changes: Any) -> Any:
    """Another class's option, with a default of its own."""
    metadata = owner.__dataclass_fields__[name].metadata | changes
    return dataclasses.field(default=default, metadata=metadata)


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def split_words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def value_type(field: dataclasses.Field[Any]) -> type | tuple[str, ...]:
    """The type of a setting's values, or its choices."""
    members = typing.get_args(field.type)
    if typing.get_origin(field.type) is Literal:
        return tuple(filter(None, members))
    if field.type is Words:
        return list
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
    elif kind is list:
        valid = isinstance(value, tuple) and all(isinstance(word, str) for word in value)
        wanted = "a list of words"
    else:
        valid, wanted = isinstance(value, kind), "true or false" if kind is bool else "text"
    if not valid:
        raise InputError(f"{flag_name(field.name)} is {value!r}; it must be {wanted}.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.type is Words and isinstance(value, str | list):
                words = split_words(value) if isinstance(value, str) else value
                object.__setattr__(self, field.name, tuple(words))
            _check(field, getattr(self, field.name))

    def _as_text(self, *names: str) -> None:
        """Python may give a list for names with commas, and a number or a date for its text."""
        for name in names:
            if isinstance(value := getattr(self, name), list | tuple):
                object.__setattr__(self, name, ",".join(map(str, value)))
            elif isinstance(value, date | int | float) and not isinstance(value, bool):
                object.__setattr__(self, name, str(value))

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def from_options(cls, options: Mapping[str, Any], user: str, **usual: Any) -> Self:
        """An option that is unknown, or that would have no effect, is an error.

        `usual` takes the place of the class's own defaults.
        """
        for name in options.keys() - cls.names():
            near = difflib.get_close_matches(name, cls.names(), 1, 0.8)
            remedy = f"Did you mean {flag_name(near[0])}?" if near else "Remove it."
            raise InputError(f"{flag_name(name)} is not an option of {user}. {remedy}")
        settings = cls.within({**usual, **options})
        for name in (name for name in options if options[name] is not None):
            for other, values in cls.__dataclass_fields__[name].metadata["only"].items():
                if (value := getattr(settings, other)) not in values:
                    given = f"with {flag_name(other)}" + ("" if value is True else f" {value}")
                    given = f"without {flag_name(other)}" if value is None else given
                    raise InputError(f"{flag_name(name)} has no effect {given}. Remove it.")
        return settings

    @classmethod
    def within(cls, options: Mapping[str, Any]) -> Self:
        """This class's share of a wider set of options."""
        return cls(**{name: options[name] for name in cls.names() if name in options})
