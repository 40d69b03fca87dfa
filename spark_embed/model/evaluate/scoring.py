"""All the scores of a model. Only the rows that the questions need are read into memory."""

import glob
import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.config.events import ChoiceSettings, EventSettings
from spark_embed.config.fields import flag_name
from spark_embed.config.settings import ANALOGY_WORDS, Mix, PoolingSettings, ReadSettings
from spark_embed.errors import InputError
from spark_embed.kernels.ngrams import Hasher
from spark_embed.model.evaluate.evaluation import (
    Graded,
    grade_analogies,
    grade_sentences,
    grade_similarity,
)
from spark_embed.model.evaluate.held_out import HeldOut, Source, source_of
from spark_embed.model.evaluate.question_files import read_similarities
from spark_embed.model.evaluate.recall import Sample, draw, recall
from spark_embed.model.query.lexicon import Lexicon, spelling
from spark_embed.model.query.own_words import OwnWords
from spark_embed.model.query.stored_ngrams import ngrams_of
from spark_embed.model.query.stored_tokenizer import tokenizer_of
from spark_embed.model.query.vectors import Vectors, load
from spark_embed.storage.folder import BY_FREQUENCY, Folder, Tables
from spark_embed.storage.paths import Location

Scores = dict[str, Any]
KINDS = "analogies", "similarity", "held_out", "perplexity", "events"


@dataclass(frozen=True)
class Questions:
    files: dict[str, dict[str, Source]]  # by kind, and by the name that the user gave
    top: int
    limit: int
    columns: dict[str, list[str]] = field(default_factory=dict)  # of similarity files, if named
    reading: dict[str, Any] = field(default_factory=dict)  # the options for held-out text
    pooling: dict[str, Any] = field(default_factory=dict)  # the options for pairs of sentences
    ranking: dict[str, Any] = field(default_factory=dict)  # the options for recommendations
    # Drawn once, so that two models get the same questions even from a table that changes.
    samples: dict[str, Sample] = field(default_factory=dict)
    splits: dict[str, Any] = field(default_factory=dict)


def matches(path: Path) -> list[Path]:
    """The files and folders that a name or a glob stands for. A pipe is none of them."""
    found = [path] if path.exists() else map(Path, sorted(glob.glob(str(path))))
    return [match for match in found if match.is_file() or match.is_dir()]


def file_digest(path: Source) -> str | None:
    """None unless it stands for local files."""
    if not (isinstance(path, Path) and (roots := matches(path))):
        return None
    whole, paths = hashlib.sha256(), (p for root in roots for p in [root, *sorted(root.rglob("*"))])
    try:
        for file in filter(Path.is_file, paths):
            with file.open("rb") as stream:
                whole.update(hashlib.file_digest(stream, "sha256").digest())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    return whole.hexdigest()[:16]


def frequent(
    model: Tables, limit: int, named: Sequence[str] = (), texts: Sequence[str] = ()
) -> tuple[Vectors, pa.Array]:
    """The vectors of the most frequent words, of those named and of the texts' tokens.

    Also all words that have one.
    """
    listed = model.table("vectors", ["word", "count"]).sort_by(BY_FREQUENCY)
    known, tokenizer = listed["word"].combine_chunks(), tokenizer_of(model)
    tokens = tokenizer.encode_texts(list(texts)).words.to_pylist() if texts else []
    spellings = [*named, *(spelling(word, tokenizer) for word in named)]
    if named and isinstance(tokenizer, OwnWords):  # It has more ways to find a word.
        whole = Lexicon(known.to_pylist(), tokenizer)
        spellings = [whole.words[row] for row in map(whole.find, named) if row is not None]
    rarer = known[limit:].filter(pc.is_in(known[limit:], pa.array(spellings + tokens, pa.string())))
    wanted = pa.concat_arrays([known[:limit], rarer])
    vectors = Vectors.of(model.rows_of("vectors", wanted), tokenizer, model.manifest)
    vectors.tokens = pc.sum(listed["count"]).as_py()
    if (hasher := Hasher.of(model.manifest["settings"])) and (named or texts):
        unseen = [vectors.as_unseen(word) for word in named if word not in vectors]
        unseen += compress(tokens, vectors.rows_of(tokens) < 0)
        vectors.ngrams = ngrams_of(model, np.unique(hasher(pa.array(unseen, pa.string())).ids))
    return vectors, known


def grade(
    model: Tables, questions: Questions, reference: Tables, mix: Mix | None = None
) -> dict[str, dict[str, Graded]]:
    """By kind and by file. Held-out text is cut into questions as `reference` would cut it."""
    limit, files = questions.limit, questions.files
    pairs = {
        name: read_similarities(path, questions.columns.get(name, ()))
        for name, path in files["similarity"].items()
    }
    split = tokenizer_of(reference).split if pairs else str.split
    sentences = {name for name, read in pairs.items() if read.are_sentences(split)}
    if questions.pooling and not sentences:  # Then short ones are meant.
        sentences = set(pairs)
    if mix:
        chosen = load(model.name, mix)
        known = pa.array(chosen.words)
    else:
        of_words = (read.words + read.untagged() for n, read in pairs.items() if n not in sentences)
        named = {word for some in of_words for pair in some for word in pair}
        texts = [text for name in sentences for pair in pairs[name].words for text in pair]
        chosen, known = frequent(model, limit, list(named), texts)

    def similarity(name: str) -> Graded:
        if name in sentences:
            return grade_sentences(chosen, pairs[name], PoolingSettings(**questions.pooling))
        return grade_similarity(chosen, pairs[name])

    def held_out(name: str) -> Graded:
        if name not in questions.samples:
            trained = reference.manifest["settings"]
            documents = HeldOut(files["held_out"][name], questions.reading, trained)
            questions.samples[name] = draw(name, documents, tokenizer_of(reference))
        return recall(chosen, known, questions.samples[name], questions.top, limit)

    def perplexity(name: str) -> Graded:
        from spark_embed.model.query.language_model import LanguageModel  # slow to import

        return Graded(LanguageModel(model.name).perplexity(files["perplexity"][name]), np.zeros(0))

    def events(name: str) -> Graded:
        from spark_embed.model.evaluate.next_items import Split  # slow to import

        if name not in questions.splits:
            trained = reference.manifest["settings"]
            questions.splits[name] = Split.of(files["events"][name], questions.reading, trained)
        return questions.splits[name].grade(model, questions.ranking, questions.top)

    graders: dict[str, Callable[[str], Graded]] = {
        "analogies": lambda name: grade_analogies(chosen, files["analogies"][name], limit),
        "similarity": similarity,
        "held_out": held_out,
        "perplexity": perplexity,
        "events": events,
    }
    return {kind: {name: graders[kind](name) for name in files[kind]} for kind in KINDS}


def figures_of(graded: dict[str, dict[str, Graded]]) -> Scores:
    return {kind: {name: g.figures for name, g in files.items()} for kind, files in graded.items()}


def opened(model: Tables | Location) -> Tables:
    return model if isinstance(model, Tables) else Folder(model)


def _by_name(kind: str, given: Any) -> dict[str, Source]:
    """One input will do in place of a list."""
    is_one = isinstance(given, str | os.PathLike) or hasattr(given, "sparkSession")
    found = {}
    for number, one in enumerate([given] if is_one else given or (), 1):
        name = os.fspath(one) if isinstance(one, str | os.PathLike) else f"DataFrame {number}"
        if not name:  # It would stand for the current folder.
            raise InputError(f"{flag_name(kind)} is empty. Name a file.")
        found[name] = source_of(one) if kind in ("held_out", "events") else Path(one)
    return found


def _columns_by_file(given: str | Sequence[str | int], files: list[str]) -> dict[str, list[str]]:
    """Three for all the files, or three for each."""
    parts = [given] if isinstance(given, str) else given
    names = [name.strip() for part in parts for name in str(part).split(",")]
    if not names:
        return {}
    if not files:
        raise InputError("--similarity-columns has no effect without --similarity. Remove it.")
    if len(names) not in (3, 3 * len(files)) or not all(names):
        raise InputError(
            "--similarity-columns takes three names or numbers, such as 2,4,8 for the two words "
            "and the score. Give them once, or once for each file of --similarity."
        )
    names *= len(files)
    return {file: names[3 * at : 3 * at + 3] for at, file in enumerate(files)}


def _described(source: Source) -> dict[str, Any]:
    """Where `publish` finds it again, which it cannot for a DataFrame."""
    path = str(source.absolute()) if isinstance(source, Path) else source
    return {"path": path if isinstance(path, str) else None, "digest": file_digest(source)}


def evaluate(
    model: Tables | Location,
    analogies: Sequence[Location] = (),
    similarity: Sequence[Location] = (),
    held_out: Sequence[Source] | Source = (),
    perplexity: Sequence[Location] = (),
    top: int = 10,
    limit: int = ANALOGY_WORDS,
    vectors: Mix | None = None,
    reference: Tables | Location | None = None,
    similarity_columns: str | Sequence[str | int] = (),
    events: Sequence[Source] | Source = (),
    **options: Any,
) -> Scores:
    """The scores by kind and by file. Rankings keep to the `limit` most frequent words.

    With a `reference`, held-out text gives the very questions that it gives for that model.
    `options` are those of `train` that say how to read it, such as `text_column`, and those of
    `embed` that say how to pool, for similarity files of sentences. `events` take the options of
    `recommend`, and `hold_out`.
    """
    given = zip(KINDS, (analogies, similarity, held_out, perplexity, events), strict=True)
    files = {kind: _by_name(kind, sources) for kind, sources in given}
    reading = {name: value for name, value in options.items() if value is not None}
    pooling = {name: reading.pop(name) for name in PoolingSettings.names() if name in reading}
    if "pooling_from" in pooling:
        pooling["pooling_from"] = os.path.abspath(pooling["pooling_from"])
    PoolingSettings.from_options(pooling, "evaluate")
    ranking = {name: reading.pop(name) for name in ChoiceSettings.names() if name in reading}
    ChoiceSettings.from_options(ranking, "evaluate")
    for name in () if files["events"] else [*ranking, *(reading.keys() & EventSettings.names())]:
        raise InputError(f"{flag_name(name)} applies only to --events. Name the log there.")
    if files["events"] and (files["held_out"] or vectors):
        raise InputError("--events takes neither --held-out nor --vectors. Score them apart.")
    if "hold_out" in reading:
        reading["hold_out"] = str(reading["hold_out"])
    if not files["events"]:  # Their options are checked with those that the model remembers.
        ReadSettings.from_options(reading, "evaluate")
    if not any(files.values()):
        raise InputError(
            "There is nothing to score. Give --analogies, --similarity, --held-out, --events "
            "or --perplexity."
        )
    for name in () if files["held_out"] or files["events"] else reading:
        raise InputError(f"{flag_name(name)} applies only to --held-out. Remove it.")
    for name in () if files["similarity"] else pooling:
        raise InputError(f"{flag_name(name)} applies only to --similarity. Remove it.")
    columns = _columns_by_file(similarity_columns, list(files["similarity"]))
    sources = {name: _described(one) for named in files.values() for name, one in named.items()}
    tables, questions = (
        opened(model),
        Questions(files, top, limit, columns, reading, pooling, ranking),
    )
    graded = grade(tables, questions, opened(reference or tables), vectors)
    asked = {"top": top, "limit": limit, "columns": columns, "reading": reading, "pooling": pooling}
    return {
        "model": tables.content_digest(),
        "vectors": vectors,
        "questions": asked | {"ranking": ranking, "files": sources},
        **figures_of(graded),
    }
