"""Which column holds the text."""

from collections.abc import Collection
from dataclasses import dataclass

from spark_embed.config.settings import EmbedSettings, ReadSettings
from spark_embed.errors import InputError

USUAL = "text"
GROUP = (
    "If each row is one event or item, group them into a list for each user or basket, "
    "as with groupBy and collect_list"
)
CAST = "If these are ids, cast them to integers or strings (pandas makes floats of ids with gaps)"


def named(columns: Collection[str], wanted: str | None) -> list[str]:
    """The columns with the wanted name, or the usual one: as spelled, or else in any case."""
    name = wanted or USUAL
    exact = [column for column in columns if column == name]
    return exact or [column for column in columns if column.strip().casefold() == name.casefold()]


def choose(
    source: str, columns: Collection[str], textual: list[str], wanted: str | None, hint: str = ""
) -> str:
    """`textual` are the columns that hold strings or arrays."""
    outer = [name for name in textual if not any(name.startswith(f"{c}.") for c in columns)]
    found = named(columns, wanted) or ([] if wanted else outer or textual)
    if len(found) == 1:
        return found[0]
    problem = f"has no column {wanted!r}" if wanted and not found else "has no one column of text"
    raise InputError(f"{source} {problem}. {listed(columns)} {hint}".strip())


def listed(columns: Collection[str]) -> str:
    names = ", ".join(repr(column[:40]) for column in list(columns)[:30])
    return f"Its columns are {names}; name one with --text-column."


def none_in_text() -> InputError:
    return InputError(
        "Plain text has no columns. Remove --id-column and --keep-columns: `position` is the line."
    )


@dataclass(frozen=True)
class Keys:
    """The columns that `embed` copies to its output."""

    columns: dict[str, str]  # by their names there
    has_id: bool  # The first one becomes a string, whatever it was.

    @staticmethod
    def of(settings: ReadSettings) -> "Keys | None":
        if isinstance(settings, EmbedSettings) and settings.carried:
            return Keys(settings.carried, bool(settings.id_column))
        return None

    def is_id(self, name: str) -> bool:
        return self.has_id and name == "id"

    def among(self, source: str, columns: Collection[str]) -> dict[str, str]:
        """As this source spells them."""
        for name, wanted in self.columns.items():
            if not named(columns, wanted):
                flag = "--id-column" if self.is_id(name) else "--keep-columns"
                raise InputError(f"{source} has no column {wanted!r}. Check {flag}.")
        return {name: named(columns, wanted)[0] for name, wanted in self.columns.items()}
