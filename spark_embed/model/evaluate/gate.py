"""What a model must pass before a pointer names it."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from spark_embed.config.fields import flag_name
from spark_embed.config.settings import GateSettings
from spark_embed.errors import InputError
from spark_embed.model.evaluate.comparison import Comparison, compare
from spark_embed.model.evaluate.scoring import Questions, Scores, opened
from spark_embed.model.evaluate.stored_scores import read_scores, unreadable
from spark_embed.storage.folder import Tables
from spark_embed.storage.manifest import Manifest, digest, vector_length
from spark_embed.storage.paths import Location, StoragePath, local_path
from spark_embed.storage.pointers import move_pointer, read_pointer

Opener = Callable[[str], Tables | Location]  # from a URI; only Spark can reach some folders

_ENOUGH_ANCHORS = 5000
# The kinds of file that each threshold applies to, and the score that it limits.
_FLOORS = {
    "min_analogy": (["analogies"], "accuracy"),
    "min_similarity": (["similarity"], "spearman"),
    "min_recall": (["held_out"], "recall"),
    "min_hit_rate": (["events"], "hit_rate"),
    "min_ndcg": (["events"], "ndcg"),
    "min_coverage": (["analogies", "similarity", "held_out", "events"], "coverage"),
}


def _model(uri: str, load_model: Opener) -> Tables:
    """A pointer may name a model on another file system than its own."""
    found = load_model(uri)
    model = opened(_plain(found) if isinstance(found, str) else found)
    model.require("vectors")
    return model


def _plain(uri: str) -> str:
    return str(local_path(uri) or uri)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _shortfalls(scores: Scores | None, gate: GateSettings) -> Iterator[str]:
    for name, (kinds, key) in _FLOORS.items():
        if (least := getattr(gate, name)) is None:
            continue
        if scores is None:
            raise InputError(
                f"{flag_name(name)} needs --scores. Write them with `evaluate --output`."
            )
        found = [(file, about.get(key)) for kind in kinds for file, about in scores[kind].items()]
        for file, value in found or [("any file", None)]:
            if not _is_number(value) or value < least:
                told = "missing" if value is None else value
                yield f"{key} on {file} is {told}, and {flag_name(name)} is {least}"


def _drift(model: Manifest, live: Tables, most: float) -> Iterator[str]:
    alignment = model.get("alignment", {})
    anchors, cosine = alignment.get("anchors"), alignment.get("mean_cosine")
    # A rotation fits any few words, and a few words say little about the rest.
    half = min(live.manifest["counts"]["vectors"] // 2, _ENOUGH_ANCHORS)
    needed = max(2 * vector_length(model), half)
    if alignment.get("reference") != digest(live.manifest):
        yield f"it is not aligned to {live.name}, which is published now"
    elif not _is_number(anchors) or anchors < needed:
        yield f"it shares {anchors} words with {live.name}, and --max-drift needs {needed}"
    elif not _is_number(cosine):
        yield f"the drift is not a number, and --max-drift is {most}"
    elif 1 - cosine > most:
        yield f"the drift is {1 - cosine:.4f}, and --max-drift is {most}"


def _compared(new: Tables, live: str, load_model: Opener, asked: Questions) -> list[Comparison]:
    try:
        for path in unreadable(asked):
            raise InputError(
                f"{path} is not a file here. Score a file or a table that `publish` can read."
            )
        return list(compare(new, _model(live, load_model), asked))
    except InputError as error:
        raise InputError(
            f"{new.name} cannot be compared with the published model. {error} "
            "Or add --allow-worse, to publish without comparing."
        ) from None


def publish(
    model: StoragePath,
    pointer: StoragePath,
    scores: StoragePath | None,
    gate: GateSettings,
    load_model: Opener = str,
) -> list[Comparison]:
    """Returns how the model compares with the one that was published."""
    if model.is_file():
        raise InputError(f"{model} is a file. Name the --output folder of a run that ended.")
    new, history = _model(model.uri, load_model), (seen := read_pointer(pointer)).models
    new.verify()
    figures, questions = read_scores(scores, new) if scores else (None, None)
    faults, comparisons = list(_shortfalls(figures, gate)), []
    is_live = history[:1] == [model.uri]  # as in a retry
    if history and not is_live:
        live = history[0]
        if gate.max_drift is not None:
            faults += _drift(new.manifest, _model(live, load_model), gate.max_drift)
        if questions and not gate.allow_worse:
            comparisons = _compared(new, live, load_model, questions)
    worse = [str(comparison) for comparison in comparisons if comparison.is_worse]
    if worse or faults:
        remedy = " To publish a worse model, add --allow-worse." if worse else ""
        told = "; ".join(worse + faults)
        raise InputError(f"{model} is not published: {told}. {pointer} stays as it was.{remedy}")
    if not is_live:
        move_pointer(pointer, seen, [model.uri, *history])
    return comparisons


def rollback(pointer: StoragePath, load_model: Opener = str) -> str:
    """Returns the model that is published now."""
    earlier = (seen := read_pointer(pointer)).models[1:]
    if not earlier:
        raise InputError(f"{pointer} names no earlier model. Publish the one that you want.")
    try:
        _model(earlier[0], load_model).verify()
    except InputError as error:
        raise InputError(f"{error} Or publish another model; {pointer} stays as it was.") from None
    move_pointer(pointer, seen, earlier)
    return _plain(earlier[0])
