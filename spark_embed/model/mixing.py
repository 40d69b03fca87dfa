"""Final vectors from a model's word and context matrices."""

from collections.abc import Mapping, Sequence

import numpy as np

from spark_embed.config.settings import ModelSettings
from spark_embed.errors import InputError


def check_mix(settings: ModelSettings, two_vocabularies: bool) -> None:
    if (mix := settings.vectors) != "word" and (two_vocabularies or not settings.has_contexts):
        raise InputError(
            f"--vectors {mix} needs a context vector for each word, and this model has none "
            "(tree nodes, an n-gram network's outputs or a second vocabulary). Use --vectors word."
        )
    if mix != "word" and getattr(settings, "subwords", False):
        raise InputError(
            f"With --subwords, --vectors {mix} would leave unseen words in another space, since "
            "they have no context vector. Use --vectors word."
        )


def final_vectors(
    matrices: Mapping[str, Sequence[np.ndarray]], mix: str
) -> tuple[np.ndarray, np.ndarray]:
    """(ids, vectors) of the trained words, from each matrix's (ids, rows) in rising order."""
    ids, words = matrices["word"]
    trained = words.any(axis=1)
    ids, words = ids[trained], words[trained]
    if mix == "word":
        return ids, words
    context_ids, rows = matrices["context"]
    contexts = rows[np.searchsorted(context_ids, ids)]
    if mix == "concat":
        return ids, np.hstack([words, contexts])
    return ids, contexts if mix == "context" else (words + contexts) / (1 + (mix == "mean"))
