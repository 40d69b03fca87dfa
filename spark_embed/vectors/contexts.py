"""Reading one row of a stored PMI matrix."""

import os

from spark_embed.vectors.folder import Folder
from spark_embed.vectors.lexicon import Lexicon


def strongest_contexts(
    location: str | os.PathLike[str], word: str, top: int = 10
) -> list[tuple[str, float]]:
    """The contexts with the highest PMI, from the output of the `pmi` stage."""
    folder = Folder(location)
    words = folder.vocabulary()["word"].to_pylist()
    row = Lexicon(words, folder.tokenizer()).row(word)
    cells = folder.table("pmi", filters=[("word_id", "=", row)])
    cells = cells.sort_by([("pmi", "descending"), ("context_id", "ascending")])[:top]
    names = (
        folder.vocabulary("contexts")["word"].to_pylist()
        if "contexts" in folder.manifest["tables"]
        else words
    )
    return [(names[cell["context_id"]], cell["pmi"]) for cell in cells.to_pylist()]
