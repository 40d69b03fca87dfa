"""Reading analogy and similarity files."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from spark_embed.errors import InputError
from spark_embed.model.evaluate.question_rows import Row, broken, read_rows
from spark_embed.model.evaluate.similarity_columns import as_number, choose, columns_of, is_header

MAX_RELATED_PAIRS = 500  # Each is asked with every other one.
_PHRASE_TOKENS = 3
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")

Analogy = list[str]  # a, b and c; then every right answer


def _related(path: Path, rows: list[Row]) -> list[Analogy]:
    """BATS: a word and its answers, such as `cat kitten/kit`. The first answer sets the example."""
    if len(rows) > MAX_RELATED_PAIRS:
        raise InputError(
            f"{path} has over {MAX_RELATED_PAIRS} pairs of one relation, and each would be asked "
            "with every other. Split the file, or give four words on each line."
        )
    pairs = [(row.filled[0], re.findall("[^/]+", row.filled[1]) or ["/"]) for row in rows]
    return [[a, b[0], c, *d] for (a, b), (c, d) in permutations(pairs, 2)]


def _sections(path: Path, section: str) -> dict[str, list[Analogy]]:
    sections: dict[str, list[Row]] = {}
    for row in read_rows(path, lambda row: len(row.filled) in (2, 4)):
        if "".join(row.fields).startswith(":"):
            section = " ".join(row.filled).lstrip(": ")
        else:
            sections.setdefault(section, []).append(row)
    rows = [row for some in sections.values() for row in some]
    is_bats = 2 * sum(len(row.filled) == 2 for row in rows) > len(rows) > 1
    for row in rows:
        if is_bats and len(row.filled) != 2:
            raise broken(path, row, "expected a word and its answers, such as `cat kitten/kit`")
        if not is_bats and len(row.filled) != 4:
            raise broken(path, row, "an analogy is four words, such as `man king woman queen`")
    return {
        name: _related(path, some) if is_bats else [row.filled for row in some]
        for name, some in sections.items()
    }


def read_analogies(path: Path) -> dict[str, list[Analogy]]:
    """By section, which a line `: name` opens. So does each .txt file under a folder."""
    files = {path: "all"}
    if path.is_dir():
        files = {f: f.stem for f in sorted(path.rglob("*.txt")) if not f.name.startswith(".")}
    sections: dict[str, list[Analogy]] = {}
    for file, first in files.items():
        for name, questions in _sections(file, first).items():
            if questions:
                sections.setdefault(name, []).extend(questions)
    if not sections:
        raise InputError(
            f"{path} has no analogies. Give four words on each line, or a folder of .txt files."
        )
    return sections


class Pairs(NamedTuple):
    words: list[tuple[str, str]]
    scores: list[float]
    columns: list[str]  # the three that were read, by name or by number

    def are_sentences(self, tokenize: Callable[[str], list[str]]) -> bool:
        """Most entries have more tokens than a name or a phrase."""
        sample = [text for pair in self.words[:: len(self.words) // 200 + 1] for text in pair]
        return 2 * sum(len(tokenize(text)) > _PHRASE_TOKENS for text in sample) > len(sample)

    def untagged(self) -> list[tuple[str, str]]:
        """Without the part of speech, if every word ends in one, as in `sun-n`."""
        if all(re.fullmatch(r".+-[nvajr]", word) for pair in self.words for word in pair):
            return [(a[:-2], b[:-2]) for a, b in self.words]
        return self.words


def read_similarities(path: Path, wanted: Sequence[str] = ()) -> Pairs:
    """Under any titles and at most one header. `wanted` are three names, or numbers from 1."""
    rows = read_rows(path, lambda row: len(row.filled) > 2)
    widths = Counter(len(row.fields) for row in reversed(rows) if len(row.filled) > 2)
    if not widths:
        raise InputError(f"{path} has no pairs. Give two words and a score on each line.")
    usual = widths.most_common(1)[0][0]
    start = next(at for at, r in enumerate(rows) if len(r.filled) > 2 and len(r.fields) == usual)
    above, first, body = rows[:start], rows[start], rows[start + 1 :]
    names, body = (first.fields, body) if is_header(first, body) else ([], [first, *body])
    chosen = choose(path, columns_of(names, body), wanted)

    def cells(row: Row) -> list[str]:
        return ["".join(row.fields[column.place : column.place + 1]) for column in chosen]

    words, scores = [], []
    # What stands above is a title, unless it has a score.
    for row in [r for r in above if not names and as_number(cells(r)[2]) is not None] + body:
        a, b, score = cells(row)
        if not (a and b) or (value := as_number(score)) is None:
            raise broken(path, row, "expected two words and a score")
        words.append((a, b))
        scores.append(value)
    commas = [cell for cell in chosen[2].cells if "," in cell]
    if 0 < len(commas) < len(body) and all(map(_THOUSANDS.fullmatch, commas)):
        raise InputError(
            f"{path}: the comma in the score {commas[0]} may mark decimals or thousands. "
            "Save the scores with a decimal point, and with no other mark."
        )
    return Pairs(words, scores, [column.name or str(column.place + 1) for column in chosen])
