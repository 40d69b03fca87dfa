"""The settings that say how an input is read."""

from dataclasses import dataclass
from typing import Literal

from spark_embed.config.events import EventSettings
from spark_embed.config.fields import flag_name, option
from spark_embed.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ReadSettings(EventSettings):
    input_format: Literal["text", "jsonl", "csv", "tsv", "parquet", None] = option(
        None, "By default, each file's extension decides, or else its first lines."
    )
    text_column: str | None = option(
        None, "By default `text`, or the only column that could be. `data.text` is a nested field."
    )
    lists: Literal["tokens", "texts", None] = option(
        None, "What lists hold. By default tokens, and lists of sentences are an error."
    )
    item_separator: str | None = option(
        None, "Cut each line, or each value of --text-column, into items at this character."
    )
    encoding: str = option("utf-8", "Of text, JSON Lines, CSV and TSV files.")
    document: Literal["line", "paragraph", "file"] = option(
        "line", "In plain text, what no window crosses. Blank lines end paragraphs."
    )
    quotes: bool = option(True, "Whether CSV and TSV fields may be quoted.")
    where: str | None = option(None, "SQL filter on partition folders, Parquet or table columns.")
    skip_bad: bool = option(False, "Leave out, and count, records that cannot be read.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("text_column", "lists", "item_separator", "document") * bool(self.row_columns):
            if getattr(self, name) != getattr(ReadSettings, name):
                rows = flag_name(next(iter(self.row_columns)))
                raise InputError(f"{flag_name(name)} has no effect with {rows}. Remove one.")
        if self.item_separator in ("tab", r"\t"):
            object.__setattr__(self, "item_separator", "\t")
        if self.item_separator is not None:
            if len(self.item_separator) != 1 or self.item_separator in '"\r\n':
                raise InputError("--item-separator takes one character, such as a comma, or `tab`.")
            if self.document != "line":
                raise InputError("--document has no effect with --item-separator. Remove it.")
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise InputError(
                f"--encoding {self.encoding} is unknown. Use a name such as cp1252 or utf-16."
            ) from None
