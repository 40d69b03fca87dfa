"""Scores on analogy and similarity sets."""

from pathlib import Path
from typing import Any

import numpy as np

from spark_embed.settings import ANALOGY_WORDS
from spark_embed.vectors.model import Vectors
from spark_embed.vectors.quality.question_files import read_analogies, read_similarities

_BATCH = 1024


def _right(unit: np.ndarray, questions: np.ndarray) -> int:
    """3CosAdd: for how many is d the word nearest to b - a + c, other than those three?

    A question is dropped once it is lost, and the section's own words are the likeliest winners.
    """
    a, b, c, d = (unit[column] for column in questions.T)
    targets, own = b - a + c, np.unique(questions)
    to_beat = np.einsum("ij,ij->i", targets, d)
    scores = targets @ unit[own].T
    np.put_along_axis(scores, np.searchsorted(own, questions), -np.inf, axis=1)
    answerable = (questions[:, :3] != questions[:, 3:]).all(axis=1)
    alive = answerable & (scores < to_beat[:, None]).all(axis=1)
    others = np.delete(np.arange(len(unit)), own)
    for rows in np.array_split(others, len(others) // _BATCH + 1):
        alive[alive] = (unit[rows] @ targets[alive].T).max(axis=0, initial=-np.inf) < to_beat[alive]
    return int(alive.sum())


def _coverage(asked: int, skipped: int) -> dict[str, Any]:
    percent = round(100 * asked / max(asked + skipped, 1), 2)
    return {"asked": asked, "skipped": skipped, "coverage": percent}


def _accuracy(correct: int, asked: int, skipped: int) -> dict[str, Any]:
    accuracy = round(100 * correct / asked, 2) if asked else None
    return {"accuracy": accuracy, "correct": correct, **_coverage(asked, skipped)}


def analogies(vectors: Vectors, path: Path, limit: int = ANALOGY_WORDS) -> dict[str, Any]:
    """Percent right, with questions and answers among the `limit` most frequent words."""
    read, sections = read_analogies(path), {}
    words = {word for questions in read.values() for question in questions for word in question}
    rows = {word: limit if (row := vectors.find(word)) is None else row for word in words}
    for name, questions in read.items():
        asked = np.array([[rows[word] for word in question] for question in questions])
        asked = asked[(asked < limit).all(axis=1)]
        batches = np.array_split(asked, len(asked) // 4096 + 1)
        correct = sum(_right(vectors.unit[:limit], batch) for batch in batches)
        sections[name] = correct, len(asked), len(questions) - len(asked)
    return {
        **_accuracy(*map(sum, zip(*sections.values(), strict=True))),
        "vocabulary_limit": limit,
        "sections": {name: _accuracy(*counts) for name, counts in sections.items()},
    }


def similarity(vectors: Vectors, path: Path) -> dict[str, Any]:
    """Spearman's rho between cosines and scores, over the pairs whose words are both known."""
    from scipy.stats import spearmanr  # slow to import, and queries do not need it

    pairs = [(vectors.find(a), vectors.find(b), score) for a, b, score in read_similarities(path)]
    known = [(vectors.unit[a] @ vectors.unit[b], s) for a, b, s in pairs if None not in (a, b)]
    columns = list(zip(*known, strict=True))
    defined = known and all(len(set(column)) > 1 for column in columns)
    rho = round(float(spearmanr(*columns)[0]), 4) if defined else None
    return {"spearman": rho, **_coverage(len(known), len(pairs) - len(known))}
