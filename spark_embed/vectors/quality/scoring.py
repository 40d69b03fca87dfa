"""All the scores of a model. Only the rows that the questions need are read into memory."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.errors import InputError
from spark_embed.settings import ANALOGY_WORDS, Mix
from spark_embed.storage.manifest import digest
from spark_embed.storage.places import Location
from spark_embed.vectors.folder import BY_FREQUENCY, Folder, Tables
from spark_embed.vectors.lexicon import spelling
from spark_embed.vectors.model import Vectors, load
from spark_embed.vectors.quality import evaluation
from spark_embed.vectors.quality.question_files import read_similarities

Scores = dict[str, Any]


def frequent(model: Tables, limit: int, named: Sequence[str] = ()) -> tuple[Vectors, pa.Array]:
    """The vectors of the most frequent words and of those named; and all words that have one."""
    tokenizer = model.tokenizer()
    known = model.table("vectors", ["word", "count"]).sort_by(BY_FREQUENCY)["word"].combine_chunks()
    spellings = [*named, *(spelling(word, tokenizer) for word in named)]
    rarer = known[limit:].filter(pc.is_in(known[limit:], pa.array(spellings, pa.string())))
    wanted = pa.concat_arrays([known[:limit], rarer])
    return Vectors.of(model.vectors_of(wanted), tokenizer), known


def evaluate(
    model: Tables | Location,
    analogies: Sequence[Location] = (),
    similarity: Sequence[Location] = (),
    held_out: Sequence[Location] = (),
    perplexity: Sequence[Location] = (),
    top: int = 10,
    limit: int = ANALOGY_WORDS,
    vectors: Mix | None = None,
) -> Scores:
    """The scores by kind and by file. Rankings keep to the `limit` most frequent words."""
    if not (analogies or similarity or held_out or perplexity):
        raise InputError(
            "There is nothing to score. Give --analogies, --similarity, --held-out or --perplexity."
        )
    tables = model if isinstance(model, Tables) else Folder(model)
    if vectors:
        chosen = load(tables.name, vectors)
        known = pa.array(chosen.words)
    else:
        pairs = [pair for path in similarity for pair in read_similarities(Path(path))]
        chosen, known = frequent(tables, limit, [word for pair in pairs for word in pair[:2]])
    scores: Scores = {
        "model": digest(tables.manifest),
        "analogies": {str(p): evaluation.analogies(chosen, Path(p), limit) for p in analogies},
        "similarity": {str(p): evaluation.similarity(chosen, Path(p)) for p in similarity},
        "held_out": {},
        "perplexity": {},
    }
    if held_out:  # These two are slow to import.
        from spark_embed.vectors.quality.recall import recall

        for path in held_out:
            stored = tables.manifest["settings"]
            scores["held_out"][str(path)] = recall(chosen, known, Path(path), stored, top, limit)
    if perplexity:
        from spark_embed.vectors.language_model import LanguageModel

        language = LanguageModel(tables.name)
        scores["perplexity"] = {str(path): language.perplexity(path) for path in perplexity}
    return scores


def score_rows(scores: Scores) -> dict[tuple[str, str], str]:
    """The scores as text, by file and by measure."""
    rows = {}

    def add(file: str, measure: str, found: Scores, key: str, form: str) -> None:
        value = "no score" if found[key] is None else form.format(found[key])
        rows[file, measure] = f"{value} ({found['asked']:,} asked, {found['skipped']:,} skipped)"

    for file, found in scores["analogies"].items():
        overall = f"all, in the top {found['vocabulary_limit']:,} words"
        add(file, overall, found, "accuracy", "{:.1f}%")
        for section, part in found["sections"].items():
            add(file, section, part, "accuracy", "{:.1f}%")
        rows[file, "coverage"] = f"{found['coverage']:.1f}% of the questions"
    for file, found in scores["similarity"].items():
        add(file, "Spearman", found, "spearman", "{:.3f}")
        rows[file, "coverage"] = f"{found['coverage']:.1f}% of the pairs"
    for file, found in scores["held_out"].items():
        add(file, f"recall@{found['top']}", found, "recall", "{:.1f}%")
        add(file, "the same by frequency alone", found, "most_frequent_recall", "{:.1f}%")
        rows[file, "coverage"] = f"{found['coverage']:.1f}% of the tokens"
    for file, found in scores["perplexity"].items():
        add(file, "perplexity", found, "perplexity", "{:.1f}")
        add(file, "the same for unigrams", found, "unigram_perplexity", "{:.1f}")
    return rows
