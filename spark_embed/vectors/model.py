"""Trained vectors in memory, and the questions they answer."""

import difflib
import os
from functools import cached_property

import numpy as np

from spark_embed.errors import InputError
from spark_embed.settings import TextSettings
from spark_embed.text.tokenizer import Tokenizer
from spark_embed.vectors.folder import Folder, as_matrix


class Vectors:
    """Row i of `matrix` belongs to `words[i]`; the most frequent word comes first."""

    def __init__(self, words: list[str], matrix: np.ndarray, tokenizer: Tokenizer):
        self.words, self.matrix, self._tokenizer = words, matrix, tokenizer
        self._rows = {word: row for row, word in enumerate(words)}

    @cached_property
    def unit(self) -> np.ndarray:
        """The rows at length one; a zero row stays zero."""
        norms = np.sqrt(np.einsum("ij,ij->i", self.matrix, self.matrix))
        return self.matrix / np.maximum(norms, np.float32(1e-20))[:, None]

    def find(self, word: str) -> int | None:
        """A word's row. A word that is not there as typed goes through the model's tokenizer."""
        if word in self._rows:
            return self._rows[word]
        tokens = self._tokenizer(word)
        return self._rows.get(tokens[0]) if len(tokens) == 1 else None

    def row(self, word: str) -> int:
        if (row := self.find(word)) is not None:
            return row
        near = difflib.get_close_matches(word.lower(), self.words[:100_000], 5, 0.75)
        remedy = f"Near spellings: {', '.join(near)}." if near else "Try a more frequent word."
        raise InputError(f"{word!r} is not in the vocabulary. {remedy}")

    def __getitem__(self, word: str) -> np.ndarray:
        return self.matrix[self.row(word)]

    def __contains__(self, word: str) -> bool:
        return self.find(word) is not None

    def __len__(self) -> int:
        return len(self.words)

    def neighbors(self, word: str, top: int = 10) -> list[tuple[str, float]]:
        """The nearest other words, with their cosines."""
        row = self.row(word)
        cosines = np.clip(self.unit @ self.unit[row], -1, 1)
        best = [other for other in np.argsort(-cosines, kind="stable")[: top + 1] if other != row]
        return [(self.words[other], float(cosines[other])) for other in best[:top]]


def load(location: str | os.PathLike[str]) -> Vectors:
    """Open a trained model, without Spark."""
    folder = Folder(location)
    table = folder.table("vectors")
    if len(table) != folder.manifest["counts"]["vectors"]:
        raise InputError(f"{folder.name}/vectors has lost some of its files. Copy it again.")
    table = table.sort_by([("count", "descending"), ("word", "ascending")])
    tokenizer = Tokenizer(TextSettings.within(folder.manifest["settings"]))
    return Vectors(table["word"].to_pylist(), as_matrix(table["vector"]), tokenizer)
