"""Scores on analogy and similarity sets."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spark_embed.config.settings import ANALOGY_WORDS, PoolingSettings
from spark_embed.kernels.norms import unit_rows
from spark_embed.model.evaluate.question_files import (
    Analogy,
    Pairs,
    read_analogies,
    read_similarities,
)
from spark_embed.model.query.vectors import Vectors

_BATCH = 1024
_RIVALS = 1000  # A pair of words is ranked against at most this many others.


class Graded(NamedTuple):
    """The scores on one file."""

    figures: dict[str, Any]
    marks: np.ndarray  # from 0 to 1 for every question, in order; 0 if a word is unknown

    @staticmethod
    def of(figures: dict[str, Any], marks: np.ndarray) -> "Graded":
        return Graded(figures | {"overall": round(100 * float(marks.mean()), 2)}, marks)


def _right(unit: np.ndarray, leaders: np.ndarray, questions: np.ndarray) -> np.ndarray:
    """3CosAdd: for which is an answer the word nearest to b - a + c, other than those three?

    Words that differ only in case count as one: `leaders` has the first such row for each row.
    A question is dropped once it is lost, and the section's own words are the likeliest winners.
    """
    if not len(questions):
        return np.zeros(0, bool)
    a, b, c = (unit[column] for column in questions.T[:3])
    targets, words = b - a + c, np.unique(questions)
    is_own = np.isin(leaders, words)
    own, others = np.flatnonzero(is_own), np.flatnonzero(~is_own)
    own = own[np.argsort(leaders[own])]
    scores = np.maximum.reduceat(targets @ unit[own].T, np.searchsorted(leaders[own], words), 1)
    given, answers = np.hsplit(np.searchsorted(words, questions), [3])
    np.put_along_axis(scores, given, -np.inf, axis=1)
    to_beat = np.take_along_axis(scores, answers, axis=1).max(axis=1)
    np.put_along_axis(scores, answers, -np.inf, axis=1)
    alive: np.ndarray = (scores < to_beat[:, None]).all(axis=1)
    for rows in np.array_split(others, len(others) // _BATCH + 1):
        alive[alive] = (unit[rows] @ targets[alive].T).max(axis=0, initial=-np.inf) < to_beat[alive]
    return alive


def _coverage(asked: int, skipped: int) -> dict[str, Any]:
    percent = round(100 * asked / max(asked + skipped, 1), 2)
    return {"asked": asked, "skipped": skipped, "coverage": percent}


def _example(words: Sequence[str], unknown: str) -> dict[str, Any]:
    return {"words": list(words), "unknown": unknown}


def _accuracy(correct: int, asked: int, skipped: int) -> dict[str, Any]:
    accuracy = round(100 * correct / asked, 2) if asked else None
    return {"accuracy": accuracy, "correct": correct, **_coverage(asked, skipped)}


def _as_rows(questions: list[Analogy], rows: dict[str, int]) -> np.ndarray:
    """-1 marks an unknown word. A known answer fills a question up to the common length."""
    table = np.full((len(questions), max(map(len, questions))), -1)
    for cells, question in zip(table, questions, strict=True):
        cells[: len(question)] = [rows[word] for word in question]
    answers = table[:, 3:]
    answers[:] = np.where(answers < 0, answers.max(axis=1, keepdims=True), answers)
    return table


def grade_analogies(vectors: Vectors, path: Path, limit: int) -> Graded:
    """Percent right among the `limit` most frequent words, whatever their case, as in gensim."""
    first: dict[str, int] = {}
    leaders = np.array(
        [first.setdefault(w.upper(), n) for n, w in enumerate(vectors.words[:limit])]
    )

    def row_of(word: str) -> int:
        row = first[word.upper()] if word.upper() in first else vectors.find(word)
        return -1 if row is None or row >= limit else int(leaders[row])

    read, sections, marks, skipped = read_analogies(path), {}, [], None
    words = {word for questions in read.values() for question in questions for word in question}
    rows, unit = {word: row_of(word) for word in words}, vectors.unit[:limit]
    for name, questions in read.items():
        every = _as_rows(questions, rows)
        right = every.min(axis=1) >= 0
        if not (skipped or right.all()):
            question = questions[right.argmin()]
            skipped = _example(question[:4], next(word for word in question if rows[word] < 0))
        asked = every[right]
        batches = np.array_split(asked, len(asked) // 4096 + 1)
        right[right] = np.concatenate([_right(unit, leaders, batch) for batch in batches])
        sections[name] = int(right.sum()), len(asked), len(questions) - len(asked)
        marks.append(right)
    figures = {
        **_accuracy(*map(sum, zip(*sections.values(), strict=True))),
        "first_skipped": skipped,
        "vocabulary_limit": limit,
        "sections": {name: _accuracy(*counts) for name, counts in sections.items()},
    }
    return Graded.of(figures, np.concatenate(marks).astype(float))


def _in_order(cosines: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each pair, the share of the others against which its cosine ranks it as its score does.

    Unlike a correlation, this cannot rise when a cosine is missing: NaN is in no order.
    """
    right, rivals = np.zeros(len(scores)), np.zeros(len(scores))
    for rival in range(0, len(scores), len(scores) // _RIVALS + 1):
        right += (cosines - cosines[rival]) * (scores - scores[rival]) > 0
        rivals += scores != scores[rival]
    return right / np.maximum(rivals, 1)


def _correlated(cosines: np.ndarray, pairs: Pairs, figures: dict[str, Any]) -> Graded:
    """Spearman's rho between cosines and scores, over the pairs that have a cosine."""
    from scipy.stats import spearmanr  # slow to import, and queries do not need it

    known, scores = np.isfinite(cosines), np.array(pairs.scores)
    columns = cosines[known], scores[known]
    defined = all(len(set(column)) > 1 for column in columns)
    rho = round(float(spearmanr(*columns)[0]), 4) if defined else None
    found = {"spearman": rho, **_coverage(int(known.sum()), int((~known).sum()))}
    return Graded.of(found | {"columns": pairs.columns} | figures, _in_order(cosines, scores))


def grade_similarity(vectors: Vectors, pairs: Pairs) -> Graded:
    # A model of tagged words is asked for the tagged ones.
    knows_some = any(a in vectors and b in vectors for a, b in pairs.words)
    words = pairs.words if knows_some else pairs.untagged()
    rows = {word: vectors.find(word) for pair in words for word in pair}
    made = {word: vector for word in rows if (vector := vectors.composed(word)) is not None}
    unit = {word: vectors.unit[row] for word, row in rows.items() if row is not None}
    unit |= {word: unit_rows(vector[None])[0] for word, vector in made.items()}
    cosines = np.array([unit[a] @ unit[b] if a in unit and b in unit else np.nan for a, b in words])
    skipped = (_example(pair, word) for pair in words for word in pair if word not in unit)
    figures: dict[str, Any] = {"first_skipped": next(skipped, None)}
    figures["tags_removed"] = words != pairs.words
    if vectors.ngrams:
        figures["composed"] = sum(
            a in unit and b in unit and (a in made or b in made) for a, b in words
        )
    return _correlated(cosines, pairs, figures)


def grade_sentences(vectors: Vectors, pairs: Pairs, settings: PoolingSettings) -> Graded:
    """The pooling is fitted to the file's own sentences, unless a stored one is named."""
    texts = [text for pair in pairs.words for text in pair]
    pooling = vectors.texts.fit(texts, settings)
    unit = vectors.texts.vectors(texts, pooling, unit_length=True)
    is_empty = np.count_nonzero(unit, axis=1) == 0
    cosines = np.where(is_empty[::2] | is_empty[1::2], np.nan, (unit[::2] * unit[1::2]).sum(axis=1))
    skipped = (_example(pairs.words[at // 2], texts[at]) for at in np.flatnonzero(is_empty))
    about = {"pooling": pooling.settings.pooling, "frequencies": pooling.frequencies}
    return _correlated(cosines, pairs, {"first_skipped": next(skipped, None), **about})


def analogies(vectors: Vectors, path: Path, limit: int = ANALOGY_WORDS) -> dict[str, Any]:
    return grade_analogies(vectors, path, limit).figures


def similarity(vectors: Vectors, path: Path) -> dict[str, Any]:
    return grade_similarity(vectors, read_similarities(path)).figures
