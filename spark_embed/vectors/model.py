"""Trained vectors in memory, and the questions they answer."""

import os
from functools import cached_property

import numpy as np

from spark_embed.settings import Mix, for_model
from spark_embed.text.tokenizer import Tokenizer
from spark_embed.vectors.folder import Folder, as_matrix
from spark_embed.vectors.lexicon import Lexicon
from spark_embed.vectors.mixing import check_mix, final_vectors


class Vectors(Lexicon):
    """Row i of `matrix` belongs to `words[i]`."""

    def __init__(self, words: list[str], matrix: np.ndarray, tokenizer: Tokenizer):
        super().__init__(words, tokenizer)
        self.matrix = matrix

    @cached_property
    def unit(self) -> np.ndarray:
        """The rows at length one; a zero row stays zero."""
        norms = np.sqrt(np.einsum("ij,ij->i", self.matrix, self.matrix))
        return self.matrix / np.maximum(norms, np.float32(1e-20))[:, None]

    def __getitem__(self, word: str) -> np.ndarray:
        return self.matrix[self.row(word)]

    def neighbors(self, word: str, top: int = 10) -> list[tuple[str, float]]:
        """The nearest other words, with their cosines."""
        row = self.row(word)
        cosines = np.clip(self.unit @ self.unit[row], -1, 1)
        best = [other for other in np.argsort(-cosines, kind="stable")[: top + 1] if other != row]
        return [(self.words[other], float(cosines[other])) for other in best[:top]]


def load(location: str | os.PathLike[str], vectors: Mix | None = None) -> Vectors:
    """Open a trained model, without Spark. `vectors` chooses another mix than the stored one."""
    folder = Folder(location)
    if vectors is None:
        table = folder.table("vectors").sort_by([("count", "descending"), ("word", "ascending")])
        return Vectors(table["word"].to_pylist(), as_matrix(table["vector"]), folder.tokenizer())
    words, stored = folder.vocabulary()["word"], folder.manifest["settings"]
    settings = for_model(stored | {"vectors": vectors})
    check_mix(settings, "contexts" in folder.manifest["tables"])
    names = ["word"] if vectors == "word" else ["word", "context"]
    ids, matrix = final_vectors({name: folder.parameters(name) for name in names}, vectors)
    return Vectors(words.take(ids).to_pylist(), matrix, folder.tokenizer())
