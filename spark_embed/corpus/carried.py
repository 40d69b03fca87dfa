"""The user's own columns, which `embed` carries from the input to the output."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from spark_embed.config.settings import EmbedSettings
from spark_embed.corpus.text.notes import Notes
from spark_embed.errors import InputError

_FROM_JSON = {"bigint": pa.int64(), "double": pa.float64(), "boolean": pa.bool_()}
_STORABLE = T.NumericType, T.StringType, T.BinaryType, T.BooleanType, T.DateType
_STORABLE += T.TimestampType, T.TimestampNTZType  # type: ignore[assignment]


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def sql_type(column: str, kind: T.DataType) -> str:
    """As `simpleString`, but with any name in a struct."""
    if isinstance(kind, T.StructType):
        members = (f"{_quoted(f.name)}:{sql_type(column, f.dataType)}" for f in kind)
        return f"struct<{','.join(members)}>"
    if isinstance(kind, T.ArrayType):
        return f"array<{sql_type(column, kind.elementType)}>"
    if isinstance(kind, T.MapType):
        return f"map<{sql_type(column, kind.keyType)},{sql_type(column, kind.valueType)}>"
    if not isinstance(kind, _STORABLE):
        raise InputError(
            f"The column {column!r} holds {kind.simpleString()}, which cannot be carried through. "
            "Cast it, or leave it out of --keep-columns."
        )
    return "string" if isinstance(kind, T.StringType) else kind.simpleString()


@dataclass(frozen=True)
class Carried:
    types: dict[str, str]  # in SQL, by the name in the output

    @staticmethod
    def of(settings: EmbedSettings, notes: Notes) -> "Carried":
        """Once all is read, since a JSON field's type shows only in its values."""
        types = {}
        for name in settings.carried:
            found = notes.types_of(name)
            if found == {"json bigint", "json double"}:
                found = {"json double"}
            elif len(found) > 1 and all(kind.startswith("json ") for kind in found):
                found = {"string"}
            if len(kinds := {kind.removeprefix("json ") for kind in found} or {"string"}) > 1:
                raise InputError(
                    f"The column {name!r} is {' in one input and '.join(sorted(kinds))} in "
                    "another. Give it one type, or embed the inputs one by one."
                )
            types[name] = kinds.pop()
        return Carried(types)

    @property
    def schema(self) -> list[str]:
        plain = {name: name if name == "id" else _quoted(name) for name in self.types}
        return [f"{plain[name]} {kind}" for name, kind in self.types.items()]

    def columns(self, keys: pa.Array) -> dict[str, pa.Array]:
        """From the readers' structs, in which a JSON value is still text."""
        members = keys.flatten() if self.types else []
        return {
            name: pc.cast(values, _FROM_JSON[kind]) if kind in _FROM_JSON else values
            for (name, kind), values in zip(self.types.items(), members, strict=True)
        }
