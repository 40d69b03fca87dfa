"""What `evaluate --output` wrote, checked against the model and the question files of today."""

import json
from pathlib import Path
from typing import Any

from spark_embed.config.events import ChoiceSettings
from spark_embed.config.settings import ANALOGY_WORDS, PoolingSettings, ReadSettings
from spark_embed.errors import InputError
from spark_embed.model.evaluate.held_out import Source, source_of
from spark_embed.model.evaluate.scoring import (
    KINDS,
    Questions,
    Scores,
    figures_of,
    file_digest,
    grade,
    matches,
)
from spark_embed.storage.folder import Tables
from spark_embed.storage.manifest import digest
from spark_embed.storage.paths import StoragePath

_AGAIN = "Write them with `evaluate --output`."


def read_scores(file: StoragePath, model: Tables) -> tuple[Scores, Questions]:
    try:
        scores = _own(json.loads(file.read()), model) if file.exists() else None
        questions = _questions(scores) if scores else None
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{file} cannot be read as scores. {_AGAIN}") from None
    if not (scores and questions and any(questions.files.values())):
        raise InputError(f"--scores does not name this model's scores. {_AGAIN}")
    if scores.get("vectors") not in (None, model.manifest["settings"].get("vectors")):
        raise InputError(f"{file} scores other vectors than the stored ones. Leave out --vectors.")
    if "questions" not in scores and not unreadable(questions):
        # Format 1 has no digest of the questions, so its figures may be stale.
        scores = figures_of(grade(model, questions, model))
    return scores, questions


def unreadable(questions: Questions) -> list[Source]:
    """Spark will say for itself if it finds no table or URI."""
    sources = (source for files in questions.files.values() for source in files.values())
    return [source for source in sources if isinstance(source, Path) and not matches(source)]


def _own(stored: Any, model: Tables) -> Scores | None:
    """The file holds one model's scores, or several by name. Format 1 digests the manifest."""
    content, manifest = model.content_digest(), digest(model.manifest)
    for scores in [stored] if isinstance(stored.get("model"), str) else stored.values():
        if scores["model"] == (content if "questions" in scores else manifest):
            return {"events": {}, **scores}
    return None


def _questions(scores: Scores) -> Questions:
    if about := scores.get("questions"):
        sources, reading = about["files"], about.get("reading", {})
        ReadSettings(**({} if scores["events"] else reading))
        ChoiceSettings(**(ranking := about.get("ranking", {})))
        PoolingSettings(**(pooling := about.get("pooling", {})))
        files = {kind: {n: _unchanged(n, sources[n]) for n in scores[kind]} for kind in KINDS}
        columns = {name: [*map(str, three)] for name, three in about.get("columns", {}).items()}
        sizes = int(about["top"]), int(about["limit"])
        return Questions(files, *sizes, columns, reading, pooling, ranking)
    files = {kind: {name: Path(name) for name in scores[kind]} for kind in KINDS}
    top = min((found["top"] for found in scores["held_out"].values()), default=10)
    limits = (found["vocabulary_limit"] for found in scores["analogies"].values())
    return Questions(files, int(top), int(min(limits, default=ANALOGY_WORDS)))


def _unchanged(name: str, stored: dict[str, Any]) -> Source:
    """Where the file was or, if the folder has moved, where its name leads now."""
    source = source_of(stored["path"] or name)
    if isinstance(source, Path) and not matches(source):
        source = Path(name)
    if file_digest(source) not in (None, stored["digest"]):
        raise InputError(f"The scores are stale: {source} has changed since. {_AGAIN}")
    return source
