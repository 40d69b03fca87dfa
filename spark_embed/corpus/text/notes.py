"""What readers saw. A task sees only a part of the input, so their sum is what is judged."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.corpus.text import columns
from spark_embed.corpus.text.spreadsheets import BASKETS
from spark_embed.corpus.text.tokenized import Tokenized
from spark_embed.errors import InputError

FRAME = ""  # stands for a column that Spark has read
_ALMOST_ALL = 0.95
_SAMPLE = 200  # values of a column, from each part of the input
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"  # scripts without spaces
_NO_TEXT = re.compile(rf"[^\s{_UNSPACED}]+|\d+[-/.]\d+[-/.]\d+ [\d:.+-]+( ?[A-Z]+)?")  # id, time
_FULL_STOP = rf" \S+ .*[.!?]\W*$|[{_UNSPACED}].*" + "[\u3002\uff01\uff1f]$"


def mixed_kinds(source: str) -> InputError:
    return InputError(f"{source} holds both texts and lists of tokens. Give one kind only.")


@dataclass
class Notes:
    skipped: Counter[str] = field(default_factory=Counter)  # records, by source
    readings: Counter[str] = field(default_factory=Counter)  # for the summary
    columns: Counter[str] = field(default_factory=Counter)  # of JSON, CSV and TSV files
    as_json: Counter[str] = field(default_factory=Counter)  # sources, judged by their lines
    as_text: Counter[str] = field(default_factory=Counter)
    values: Counter[str] = field(default_factory=Counter)  # sampled, by column
    single_values: Counter[str] = field(default_factory=Counter)
    types: Counter[str] = field(default_factory=Counter)
    tally: Counter[str] = field(default_factory=Counter)
    # For each column that was taken only because no other could be: what to say if it is no text.
    doubts: dict[str, str] = field(default_factory=dict)
    examples: dict[str, str] = field(default_factory=dict)

    def dumps(self) -> str:
        return json.dumps(vars(self))

    def add(self, dumped: str) -> None:
        for name, theirs in json.loads(dumped).items():
            getattr(self, name).update(theirs)

    def took(
        self, source: str, name: str, names: list[str], wanted: str | None, key: str | None = None
    ) -> None:
        self.readings[f"column {name.strip()!r}"] += 1
        if len(names) > 1 and not columns.named([name], wanted):
            self.doubts[name if key is None else key] = (
                f"{source} has no column of text: {name!r} holds single values, such as ids or "
                f"labels. {columns.listed(names)} {columns.GROUP}."
                + (f" {BASKETS}" if source.lower().endswith((".csv", ".tsv")) else "")
            )

    def met_type(self, column: str, kind: str) -> None:
        """Of a carried column: a type of SQL's, with `json ` before it if a value suggests it."""
        self.types[f"{column}\0{kind}"] += 1

    def types_of(self, column: str) -> set[str]:
        return {key.partition("\0")[2] for key in self.types if key.startswith(f"{column}\0")}

    def sample(self, column: str, array: pa.Array) -> None:
        if pa.types.is_string(array.type):
            some = array.take(np.arange(0, len(array), len(array) // _SAMPLE + 1))
            heads = pc.utf8_slice_codeunits(some, 0, 1000).drop_null().to_pylist()
            values = list(filter(None, map(str.strip, heads)))
            self.values[column] += len(values)
            self.single_values[column] += sum(bool(_NO_TEXT.fullmatch(value)) for value in values)

    def count_sentences(self, lists: Tokenized) -> None:
        """A product's name may be as long as a sentence, but it recurs or has capitals."""
        counts = np.bincount(lists.ids, minlength=len(lists.words))
        spaces = pc.count_substring(lists.words, " ").to_numpy()
        found = np.asarray(pc.match_substring_regex(lists.words, _FULL_STOP))
        is_name = np.asarray(pc.or_(pc.utf8_is_upper(lists.words), pc.utf8_is_title(lists.words)))
        found = found | (spaces >= 30) | ((spaces >= 3) & (counts == 1) & ~is_name)
        self.tally.update(items=len(lists.ids), sentences=int(counts[found].sum()))
        if found.any():
            self.examples["sentence"] = lists.words[int(found.argmax())].as_py()[:60]

    def check(self) -> None:
        for source in sorted(self.as_json.keys() & self.as_text.keys()):
            raise InputError(
                f"{source} is partly JSON and partly not. Give --input-format jsonl or text."
            )
        if len(taken := sorted(self.columns)) > 1:
            raise InputError(
                f"The text is in the column {taken[0]!r} here and {taken[1]!r} there. "
                "Name one with --text-column."
            )
        for column, message in sorted(self.doubts.items()):
            if self.single_values[column] > _ALMOST_ALL * self.values[column]:
                raise InputError(message)
        tally = self.tally
        if tally["texts"] and tally["lists"]:
            raise mixed_kinds("The input")
        if 2 * tally["sentences"] > tally["items"]:
            raise InputError(
                "The lists seem to hold sentences or paragraphs, not words, such as "
                f"{self.examples['sentence']!r}. Give --lists texts to cut them into words, "
                "or --lists tokens to keep each one whole."
            )


def check_rows(single: int, rows: int) -> None:
    """`single` of the rows have one token, and the others have more."""
    if single > _ALMOST_ALL * rows:
        raise InputError(
            f"There is nothing to train on: {single:,} of {rows:,} rows hold a single token, "
            f"which has no context. {columns.GROUP}. If a row holds several, "
            "check --text-column, --tokenizer or --item-separator."
        )
