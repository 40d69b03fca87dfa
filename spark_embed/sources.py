"""What a stage starts from: text, a DataFrame of cells, or the output of an earlier stage."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from itertools import filterfalse
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame

from spark_embed.config import resolve
from spark_embed.config.defaults import kind_of
from spark_embed.config.settings import (
    MAX_WINDOW,
    CountSettings,
    MixSettings,
    PmiSettings,
    TextSettings,
    for_stage,
)
from spark_embed.corpus import corpus, readers
from spark_embed.corpus.corpus import Corpus
from spark_embed.corpus.events import held_out
from spark_embed.corpus.listing import Inputs
from spark_embed.corpus.readers import Documents
from spark_embed.corpus.snapshots import is_table
from spark_embed.corpus.vocabulary import Vocabulary
from spark_embed.engine import output as store
from spark_embed.engine.adapter import adopted, is_relative, locate
from spark_embed.engine.output import Output
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError
from spark_embed.progress import log
from spark_embed.storage.attempts import resolved
from spark_embed.storage.manifest import NEXT, digest
from spark_embed.storage.paths import Location, StoragePath
from spark_embed.training import block_matrix, cells, pmi
from spark_embed.training import cooccurrence as counts
from spark_embed.training.block_matrix import BlockMatrix, checkpointed
from spark_embed.training.continuing import with_old_words
from spark_embed.training.word2vec import pairs

Input = DataFrame | Location | Sequence[Location]

_CARRIED = ["read", "skipped", "most_frequent", "events"]
_CARRIED += ["loss", "singular_values", "last_round", "passes"]
_FROM_A_MODEL = "combine", "align", "nearest"
_RARE = 100  # The default subsampling leaves a word alone that occurs less often.


def _lies_in(place: StoragePath, folder: StoragePath) -> bool:
    return f"{resolved(place).uri}/".startswith(f"{resolved(folder).uri}/")


class Source:
    """A stage's input, and its settings once the input has had its say."""

    def __init__(self, stage: str, given: Input, options: dict[str, Any]):
        self.stage, self._options = stage, options
        self._frame = given if isinstance(given, DataFrame) else None
        self.spark = adopted(getattr(given, "sparkSession", getattr(given, "spark", None)))
        names_rows = options.keys() & {"item_column", "edges", "pairs"}
        may_be_cells = stage not in ("embed", "recommend") and not names_rows
        if may_be_cells and self._frame is not None and cells.is_cells(self._frame):
            self._frame = cells.as_pairs(self._frame)
            self._options = options | {"pairs": ",".join(cells.COLUMNS)}
        self._is_cells = bool(self._options.get("pairs"))
        self._locations: list[str] = []
        if not isinstance(given, DataFrame):
            locations = [given] if isinstance(given, str | os.PathLike) else given
            self._locations = [os.fspath(location) for location in locations]
            if not (self._locations and all(self._locations)):  # "" would read the whole folder.
                raise InputError("An input is empty. Name a file, a folder or a table.")
            self._locations = [
                str(locate(self.spark, at)) if is_relative(at) and not is_table(at) else at
                for at in self._locations
            ]
        self.earlier = self._earlier()
        self.models = self._models()
        self.settings = self._settings()

    def _earlier(self) -> Output | None:
        if self.stage in _FROM_A_MODEL:
            if len(self._locations) != 1:
                raise InputError(f"The input of `{self.stage}` is one model. Name its folder.")
            return store.load_model(self.spark, self._locations[0])
        for location in filterfalse(is_table, self._locations):
            if output := store.open_output(self.spark, locate(self.spark, location)):
                if len(self._locations) > 1:
                    raise InputError(
                        f"{output.name} is an earlier stage's output. Give it as the only input."
                    )
                return output
        return None

    def _models(self) -> dict[str, Output]:
        """Those that the options name. A pointer is followed once, since it may move."""
        named = {n: self._options.get(n) for n in ("init_from", "align_to", "model")}
        if self._options.get("align_if_exists"):
            if not named["align_to"]:
                raise InputError("--align-if-exists has no effect without --align-to. Remove it.")
            if not locate(self.spark, named["align_to"]).exists():
                del named["align_to"]
        models = {name: store.load_model(self.spark, at) for name, at in named.items() if at}
        if self.stage == "embed" and (earlier := self._options.get("pooling_from")):
            models["pooling_from"] = store.load_documents(self.spark, earlier)
        return models

    def _settings(self) -> Any:
        given, earlier = self._options, self.earlier
        if start := self.models.get("init_from"):
            if self._is_cells:
                raise InputError("--init-from takes text, not cells. Use --align-to.")
            settings = resolve.for_continuing(given, start, earlier)
        elif self.stage == "recommend" and "model" in self.models and not earlier:
            settings = resolve.for_recommending(given, self.models["model"])
        else:
            kind = kind_of(earlier.manifest["settings"]) if earlier else None
            settings = for_stage(self.stage, given, kind)
            if self.stage == "align" and not given.get("align_to"):
                raise InputError("There is no model to align to. Give --align-to.")
            if earlier and self.stage in ("combine", "align"):
                settings = resolve.for_rewriting(settings, earlier)
            elif earlier and self.stage != "nearest":
                settings = resolve.from_stage(self.stage, settings, given, earlier)
            elif self._is_cells:
                settings = resolve.for_cells(settings, given)
            if self.stage == "train" and self.has_two_vocabularies:
                settings = replace(settings, vectors=given.get("vectors", MixSettings.vectors))
        if reference := self.models.get("align_to"):
            resolve.check_alignable(settings, reference)
        elif given.get("align_to"):
            settings = replace(settings, align_to=None)
        return replace(settings, **{name: model.path.uri for name, model in self.models.items()})

    @property
    def has_two_vocabularies(self) -> bool:
        return self._is_cells or self._has("contexts")

    @property
    def may_shrink(self) -> bool:
        """Whether the length of the vectors is only the default for a catalogue of items."""
        is_chosen = "dim" in self._options or self.settings.align_to
        return bool(self.settings.item_column) and not is_chosen

    def _has(self, table: str) -> bool:
        return self.earlier is not None and self.earlier.has(table)

    @cached_property
    def _listed(self) -> Inputs:
        return Inputs(self.spark, self._locations, self.settings)

    def command(self) -> str | None:
        """What tells repeats of one command from others. None if a change would not show."""
        if self._frame is not None:
            return None
        has_tables = any(map(is_table, self._locations))
        if has_tables and not all(table.state for table in self._listed.tables.values()):
            return None
        places = [at if is_table(at) else locate(self.spark, at).uri for at in self._locations]
        folders = [output.manifest for output in (self.earlier, *self.models.values()) if output]
        return digest(
            [
                self.stage,
                asdict(self.settings),
                sorted(self._options.keys() & {"sample", "dim"}),
                places,
                folders,
            ]
        )

    def inputs(self) -> list[dict[str, Any]]:
        if self.earlier:
            return [{"path": self.earlier.name, "stage": self.earlier.manifest["stage"]}]
        return self._listed.described(self.settings) if self._locations else []

    def check_apart(self, output: StoragePath) -> None:
        """Refuse an output that would replace what this stage reads, or lie in a table of it."""
        results = [result for result in (self.earlier, *self.models.values()) if result]
        read = [result.path.at(result.path.uri.removesuffix(NEXT)) for result in results]
        for result, folder in zip(results, read, strict=True):
            if any(_lies_in(output, folder / table) for table in result.manifest["tables"]):
                raise InputError(f"{output} is in a table of {folder}. Choose another --output.")
        if output.exists():  # Otherwise a long list of files need not be gone through.
            read += self._files(output.name)
        for place in read:
            if _lies_in(place, output):
                raise InputError(
                    f"{output} is both input and output. Choose a new folder for --output."
                )

    def _files(self, name: str) -> list[StoragePath]:
        if self.earlier:
            return []
        if self._frame is not None:
            frames, files = [self._frame], []
        else:
            frames = [table.frame for table in self._listed.tables.values()]
            files = self._listed.places(name)
        folders = {uri.rpartition("/")[0] for frame in frames for uri in frame.inputFiles()}
        return files + [locate(self.spark, unquote(uri) + "/") for uri in folders]

    def summary(self) -> dict[str, Any]:
        """Of the files and tables. An earlier stage's output is a part of the command."""
        return self._listed.summary() if self._locations and not self.earlier else {"files": 0}

    def keep_to(self, summary: dict[str, Any]) -> int | None:
        """Leave out and count the files that arrived after the summary. None if one has changed."""
        if "sums" not in summary:
            return 0
        listed = len(self._listed.files)
        return listed - len(self._listed.files) if self._listed.keep_to(summary) else None

    def describe(self, space: Workspace) -> None:
        """Carry an earlier stage's results into this one's manifest."""
        if self.earlier and self.stage != "nearest":
            stored, results = self.earlier.manifest, space.results
            carried: Any = {key: stored[key] for key in _CARRIED if key in stored}
            results.counts, results.details = (
                stored["counts"] | results.counts,
                carried | results.details,
            )

    def documents(self, space: Workspace) -> Documents:
        if self._frame is not None:
            return readers.from_frame(space, self._frame, self.settings)
        return readers.from_inputs(space, self._listed, self.settings)

    def corpus(self, space: Workspace) -> Corpus:
        start = self.models.get("init_from")
        old = Vocabulary.stored(start) if start else None
        if self.earlier:
            text = corpus.load(space, self.earlier)
        else:
            read, is_stored = partial(self.documents, space), self.stage in ("tokenize", "phrases")
            text = corpus.from_documents(space, read, self.settings, old, is_stored)
        if start and (seen := start.manifest.get("events")):
            details = space.results.details
            details["events"] = held_out.continued(seen, details.get("events", seen))
        return with_old_words(space, text, old, self.settings) if old else text

    def windowed(self, space: Workspace) -> tuple[Corpus, Any]:
        """The corpus, and the settings with the window and the subsampling that suit it."""
        if self._is_cells:
            chosen = dict(space.results.settings)
            text = pairs.as_corpus(space, self.counts(space), self.settings.seed)
            space.results.settings = chosen  # without the matrix's own partitions
            return text, self.settings
        text, settings = self.corpus(space), self.settings
        changes: dict[str, Any] = {}
        lowest = min(_RARE / int(text.vocabulary.value.counts.sum()), 1)
        if "sample" not in self._options and 0 < settings.sample < lowest:
            changes["sample"] = lowest
        if settings.whole_row:
            figures, most = space.results.counts, MAX_WINDOW + 1
            if (mean := figures["tokens"] // figures["documents"]) > most:
                raise InputError(
                    f"--whole-row suits rows of up to {most:,} tokens, and these have {mean:,} "
                    "on average. Use --window."
                )
            if (longest := figures["longest_document"]) > most:
                log.warning(
                    "The longest row has %d tokens. In rows of over %d, only tokens up to %d "
                    "places apart are paired.",
                    *(longest, most, MAX_WINDOW),
                )
            changes |= {"window": min(max(longest - 1, 1), MAX_WINDOW), "weighting": "uniform"}
        space.results.settings |= changes
        settings = replace(settings, **changes)
        return text.spread(space, settings), settings

    def counts(self, space: Workspace) -> BlockMatrix:
        settings = self.settings
        if not isinstance(settings, CountSettings):  # Its partitions are replicas, not shards.
            settings = CountSettings.within(vars(TextSettings.within(vars(settings))))

        def compute() -> BlockMatrix:
            if self.earlier and self._has("cooccurrence"):
                return block_matrix.load(space, self.earlier, "cooccurrence", settings)
            if self._is_cells:
                return cells.read(space, self.documents(space), settings)
            return counts.count(space, *self.windowed(space))

        return checkpointed(space, "counts", compute)

    def associations(self, space: Workspace) -> BlockMatrix:
        settings: PmiSettings = self.settings

        def compute() -> BlockMatrix:
            if self.earlier and self._has("pmi"):
                return block_matrix.load(space, self.earlier, "pmi", settings)
            return pmi.associations(space, self.counts(space), settings)

        return checkpointed(space, "pmi", compute)
