"""What the report says."""

import os
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from spark_embed.corpus.text.files import new_files
from spark_embed.model.evaluate.score_rows import score_rows
from spark_embed.model.evaluate.scoring import evaluate, frequent
from spark_embed.model.report import charts, ngrams
from spark_embed.storage.folder import Folder
from spark_embed.storage.manifest import has_counts
from spark_embed.storage.ownership import check_spared
from spark_embed.storage.paths import Location

SEARCH_WORDS, NEIGHBORS = 5000, 10
MAP_WORDS = 600


def _plots(folder: Folder) -> dict[str, str]:
    manifest, plots = folder.manifest, {}
    if seconds := manifest.get("seconds"):
        plots["Time by stage"] = charts.bars(seconds)
    step = "epoch" if manifest["settings"].get("method") == "glove" else "round"
    for key, title, x in (("loss", "Loss", step), ("singular_values", "Singular values", "rank")):
        if values := manifest.get(key):
            plots[title] = charts.curve(range(1, len(values) + 1), values, (x, title.lower()))
    if has_counts(manifest):
        counts = np.sort(folder.table("vocabulary", ["count"])["count"].to_numpy())[::-1]
        ranks = np.unique(np.geomspace(1, len(counts), 300).round().astype(int))
        points = ranks.tolist(), counts[ranks - 1].tolist()
        plots["Word frequencies"] = charts.curve(*points, ("rank", "count"), log=True)
    return plots


def _neighbors(unit: np.ndarray) -> list[list[tuple[int, float]]]:
    cosines = np.clip(unit @ unit.T, -1, 1)
    np.fill_diagonal(cosines, -np.inf)
    best = (np.argsort(-row)[: min(NEIGHBORS, len(unit) - 1)] for row in cosines)
    return [
        [(int(other), round(float(cosines[row, other]), 3)) for other in others]
        for row, others in enumerate(best)
    ]


def report(model: Location, file: Location, overwrite: bool = False, **questions: Any) -> Path:
    """Write the page. `questions` are the keywords of `evaluate`."""
    folder = Folder(model)
    lists = [files for files in questions.values() if isinstance(files, list | tuple)]
    named = (item for item in chain.from_iterable(lists) if isinstance(item, str | os.PathLike))
    check_spared([Path(file)], [model, *named])
    with new_files([Path(file)], overwrite) as (output,):
        vectors, known = frequent(folder, SEARCH_WORDS)
        # The most frequent words of a large vocabulary are grammar, which makes a dull map.
        shown = slice(100 * (len(vectors) > 2 * MAP_WORDS), None)
        templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
        page = templates.get_template("page.html").render(
            name=Path(folder.name).name,
            manifest=folder.manifest,
            plots=_plots(folder),
            scores=score_rows(evaluate(folder, **questions)) if any(questions.values()) else {},
            size=charts.MAP_SIZE,
            points=charts.word_map(
                vectors.words[shown][:MAP_WORDS], vectors.unit[shown][:MAP_WORDS]
            ),
            words=vectors.words,
            ngrams=ngrams.for_page(folder, vectors, known),
            neighbors=_neighbors(vectors.unit),
        )
        output.write(page.encode())
    return Path(file)
