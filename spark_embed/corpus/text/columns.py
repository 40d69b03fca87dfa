"""Which column holds the text."""

from collections.abc import Collection
from dataclasses import dataclass

from spark_embed.config.fields import flag_name
from spark_embed.config.settings import ApplySettings, ReadSettings
from spark_embed.errors import InputError

USUAL = "text"
GROUP = "If each row is one event, give --item-column and --group-by"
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


def _names(columns: Collection[str]) -> str:
    return ", ".join(repr(column[:40]) for column in list(columns)[:30])


def listed(columns: Collection[str]) -> str:
    return f"Its columns are {_names(columns)}; name one with --text-column."


def none_in_text() -> InputError:
    return InputError(
        "Plain text has no columns. Remove --id-column and --keep-columns: `position` is the line."
    )


@dataclass(frozen=True)
class Keys:
    """The columns that are read beside the text or, for rows, in its place."""

    columns: dict[str, str]  # by their names in the output; for rows, by setting and number
    has_id: bool = False  # The first one becomes a string, whatever it was.
    are_rows: bool = False

    @staticmethod
    def of(settings: ReadSettings) -> "Keys | None":
        if rows := settings.row_columns.items():
            numbered = {f"{key}_{n}": name for key, names in rows for n, name in enumerate(names)}
            return Keys(numbered, are_rows=True)
        if isinstance(settings, ApplySettings) and settings.carried:
            return Keys(settings.carried, bool(settings.id_column))
        return None

    def is_id(self, name: str) -> bool:
        return self.has_id and name == "id"

    def among(self, source: str, columns: Collection[str]) -> dict[str, str]:
        """As this source spells them."""
        for name, wanted in self.columns.items():
            if not named(columns, wanted):
                flag = "--id-column" if self.is_id(name) else "--keep-columns"
                remedy = f"Check {flag}."
                if self.are_rows:
                    flag = flag_name(name.rpartition("_")[0])
                    remedy = f"Its columns are {_names(columns)}. Check {flag}; "
                    remedy += "in a file without a header, give the columns' numbers from 1."
                raise InputError(f"{source} has no column {wanted!r}. {remedy}")
        return {name: named(columns, wanted)[0] for name, wanted in self.columns.items()}
