"""What a stage starts from: text, a DataFrame of cells, or the output of an earlier stage."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from itertools import filterfalse
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from spark_embed.declaring import Settings, flag_name
from spark_embed.errors import InputError
from spark_embed.settings import (
    MAX_WINDOW,
    CountSettings,
    MixSettings,
    PmiSettings,
    TextSettings,
    for_model,
)
from spark_embed.spark import block_matrix, cells, corpus, counts, pmi, readers, session, store
from spark_embed.spark.block_matrix import BlockMatrix
from spark_embed.spark.corpus import Corpus
from spark_embed.spark.files import Path
from spark_embed.spark.workspace import Workspace

Location = str | os.PathLike[str]
Input = DataFrame | Location | Sequence[Location]

# An earlier stage's output serves whatever has all of that stage's settings.
_NEEDS = {
    "tokenize": TextSettings,
    "phrases": TextSettings,
    "cooccur": CountSettings,
    "pmi": PmiSettings,
}
_CARRIED = "skipped", "most_frequent", "loss", "singular_values"
_FREE = {"seed", "partitions"}  # A later stage may choose these again.
_FOR_TEXT = set(CountSettings.names()) - _FREE - {"min_count", "max_vocab", "min_weight"}


class Source:
    def __init__(self, given: Input):
        self._frame = given if isinstance(given, DataFrame) else None
        self.spark: SparkSession = (
            given.sparkSession if isinstance(given, DataFrame) else session.current()
        )
        self._locations: list[str] = []
        self.earlier: store.Output | None = None
        if not isinstance(given, DataFrame):
            locations = [given] if isinstance(given, str | os.PathLike) else given
            self._locations = [os.fspath(location) for location in locations]
            if not (self._locations and all(self._locations)):  # "" would read the whole folder.
                raise InputError("An input is empty. Name a file, a folder or a table.")
            self.earlier = self._earlier()
        self._is_cells = self._frame is not None and cells.is_cells(self._frame)

    def _earlier(self) -> store.Output | None:
        for location in filterfalse(readers.is_table, self._locations):
            if output := store.open_output(path := Path(self.spark, location)):
                if len(self._locations) > 1:
                    raise InputError(
                        f"{path} is an earlier stage's output. Give it as the only input."
                    )
                return output
        return None

    def _has(self, table: str) -> bool:
        return self.earlier is not None and table in self.earlier.manifest["tables"]

    @property
    def has_two_vocabularies(self) -> bool:
        return self._is_cells or self._has("contexts")

    def completed(self, stage: str, settings: Settings, given: Mapping[str, Any]) -> Any:
        """The settings, with those that this input has decided already."""
        if isinstance(settings, MixSettings) and stage == "combine":
            if not (self.earlier and self._has("parameters")):
                raise InputError("The input is not a model. Name the output of `train`.")
            return for_model(self.earlier.manifest["settings"] | {"vectors": settings.vectors})
        if self.has_two_vocabularies and isinstance(settings, MixSettings):
            settings = dataclasses.replace(settings, vectors=given.get("vectors", "word"))
        if self._is_cells:
            if not isinstance(settings, CountSettings):
                raise InputError(
                    "Cells can be factorized, not read as text. Use method svd or glove."
                )
            for name in _FOR_TEXT & given.keys():
                raise InputError(f"{flag_name(name)} has no effect on cells. Remove it.")
            fixed = {"tokenizer": "whitespace", "min_count": given.get("min_count", 1)}
            return dataclasses.replace(settings, **fixed)
        if self.earlier is None:
            return settings
        path, manifest = self.earlier.path, self.earlier.manifest
        needs = _NEEDS.get(manifest["stage"], ())
        if stage in (manifest["stage"], "tokenize", "phrases") or not isinstance(settings, needs):
            raise InputError(
                f"{path} is the output of `{manifest['stage']}`, which this stage or method "
                "cannot start from. Give the text, or the output of a stage before it."
            )
        fixed = {name: value for name, value in manifest["settings"].items() if name not in _FREE}
        inherited = dataclasses.replace(settings, **fixed)
        for name in fixed.keys() & given.keys():
            if getattr(settings, name) != getattr(inherited, name):
                raise InputError(
                    f"{path} was made with {flag_name(name)} {fixed[name]}. "
                    "Remove the option, or start from the text."
                )
        return inherited

    def describe(self, space: Workspace) -> None:
        """Carry an earlier stage's facts into this one's manifest."""
        if self.earlier:
            space.counts.update(self.earlier.manifest["counts"])
            stored = self.earlier.manifest
            space.results = {key: stored[key] for key in _CARRIED if key in stored}
            space.inputs = [
                {"path": str(self.earlier.path), "stage": self.earlier.manifest["stage"]}
            ]

    def corpus(self, space: Workspace, settings: Any) -> Corpus:
        if self.earlier:
            return corpus.load(space, self.earlier)
        if self._frame is not None:
            documents = readers.from_frame(self._frame, settings)
        else:
            documents = readers.from_locations(space, self._locations, settings)
        space.inputs = documents.inputs
        return corpus.from_documents(space, documents, settings)

    def windowed(self, space: Workspace, settings: Any) -> tuple[Corpus, Any]:
        """The corpus, and the settings with a window that spans its rows if that was asked for."""
        text = self.corpus(space, settings)
        if not settings.whole_row:
            return text, settings
        if (longest := space.counts["longest_document"]) > MAX_WINDOW + 1:
            raise InputError(
                f"--whole-row takes rows of up to {MAX_WINDOW + 1:,} tokens, and one has "
                f"{longest:,}. Leave such rows out, or use --window."
            )
        spanning = {"window": max(longest - 1, 1), "weighting": "uniform"}
        space.chosen |= spanning
        return text, dataclasses.replace(settings, **spanning)

    def counts(self, space: Workspace, settings: CountSettings) -> BlockMatrix:
        if self.earlier and self._has("cooccurrence"):
            return block_matrix.load(space, self.earlier, "cooccurrence", settings.partitions)
        if self._frame is not None and self._is_cells:
            return cells.from_frame(space, self._frame, settings)
        return counts.count(space, *self.windowed(space, settings))

    def associations(self, space: Workspace, settings: PmiSettings) -> BlockMatrix:
        if self.earlier and self._has("pmi"):
            return block_matrix.load(space, self.earlier, "pmi", settings.partitions)
        return pmi.associations(space, self.counts(space, settings), settings)
