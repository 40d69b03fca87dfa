"""Whether one model is worse than another on the same questions, by more than noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spark_embed.corpus.text.files import read_batches
from spark_embed.corpus.text.tokenized import lookup
from spark_embed.errors import InputError
from spark_embed.model.evaluate.evaluation import Graded
from spark_embed.model.evaluate.scoring import Questions, grade
from spark_embed.model.query.stored_tokenizer import tokenizer_of
from spark_embed.storage.folder import Tables

# A fall is noise up to this share of the score, or up to this many standard errors.
SEED_SHARE = 0.05
STANDARD_ERRORS = 2.5
_ORDER_SHARE = 0.02  # Chance alone puts half of the similarity pairs in order.
_PREDICTED = "method", "window", "whole_row", "weighting", "sample"
_MEASURES = {
    "analogies": "percent right",
    "similarity": "percent in order",
    "held_out": "percent found",
    "events": "hit rate",
    "perplexity": "gain in perplexity over unigrams",
}


@dataclass(frozen=True)
class Comparison:
    measure: str
    new: float
    live: float
    noise: float

    @property
    def is_worse(self) -> bool:
        return not self.new >= self.live - self.noise  # NaN is worse.

    def __str__(self) -> str:
        return (
            f"{self.measure} is {self.new:.2f}, and {self.live:.2f} for the published model "
            f"(noise explains a fall of {self.noise:.2f})"
        )


def noise(kind: str, new: Graded, live: Graded) -> float:
    """On a large file the seed moves the whole score; on a small one, single questions flip."""
    changes = 100 * (new.marks - live.marks)
    error = float(changes.std() / np.sqrt(len(changes))) if len(changes) else 0.0
    # A similarity pair takes part in the others' marks too, which doubles the error.
    share, error = (_ORDER_SHARE, 2 * error) if kind == "similarity" else (SEED_SHARE, error)
    return float(max(share * live.figures["overall"], STANDARD_ERRORS * error))


def _over_unigrams(model: Tables, path: Path, graded: Graded) -> Graded:
    """Perplexity falls with the vocabulary. Its gain does not, if unknown words gain nothing."""
    known, figures = model.table("vocabulary", ["word"])["word"].combine_chunks(), graded.figures
    texts = map(tokenizer_of(model).encode_texts, read_batches(path))
    covered = sum(int((lookup(text.words, known)[text.ids] >= 0).sum()) for text in texts)
    share = covered / (figures["asked"] + figures["skipped"])
    gain = figures["unigram_perplexity"] / figures["perplexity"]
    return Graded({"coverage": 100 * share, "overall": min(gain, gain**share)}, graded.marks)


def compare(new: Tables, live: Tables, questions: Questions) -> Iterator[Comparison]:
    """Coverage counts as well, since fewer words also means fewer wrong answers to choose from."""
    ours, theirs = ([m.manifest["settings"].get(name) for name in _PREDICTED] for m in (new, live))
    if questions.files["perplexity"] and ours != theirs:
        raise InputError(
            "Perplexities of another method, window or --sample are not of the same predictions. "
            "Evaluate without --perplexity."
        )
    before = grade(live, questions, live)
    for kind, files in grade(new, questions, live).items():
        for name, graded in files.items():
            old = before[kind][name]
            if kind == "perplexity":
                path = questions.files[kind][name]
                graded, old = _over_unigrams(new, path, graded), _over_unigrams(live, path, old)
            now, then = graded.figures, old.figures
            if not then["coverage"] and not now["coverage"]:
                raise InputError(f"Neither model knows the words of {name}. Give other questions.")
            measure = f"{_MEASURES[kind]} on {name}"
            yield Comparison(measure, now["overall"], then["overall"], noise(kind, graded, old))
            allowed = SEED_SHARE * then["coverage"]
            yield Comparison(f"coverage on {name}", now["coverage"], then["coverage"], allowed)
