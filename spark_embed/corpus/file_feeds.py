"""How Spark reads files: which together, and which in splits.

Spark reads Parquet and tables as columns. Of every other file it delivers the bytes, cut at line
feeds, and `text/` unpacks and parses them: Spark's own parsers would turn bad bytes and broken
records into replacement characters and nulls. Spark unpacks only the bzip2 files that tasks share.
Many small local files are opened by the tasks themselves.
"""

import re
from heapq import nlargest
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrameReader, SparkSession

from spark_embed.config.settings import MAX_RECORD_BYTES, ReadSettings
from spark_embed.corpus import checks
from spark_embed.corpus.feeds import Rows, explained_read_errors, source_name
from spark_embed.corpus.frames import Documents, Feed, column_feed
from spark_embed.corpus.listing import MANY_FILES, Inputs, bundled
from spark_embed.corpus.sql import explained, filtered
from spark_embed.corpus.text.formats import COMPRESSIONS, format_of, needs_one_reader, packing
from spark_embed.corpus.text.listing import File, Listing, spark_hides
from spark_embed.corpus.text.notes import Notes
from spark_embed.engine.adapter import copy, through_spark
from spark_embed.engine.settings import configured
from spark_embed.engine.workspace import Workspace
from spark_embed.progress import log
from spark_embed.storage.paths import pattern

_OPEN_COST = 32 << 10  # At Spark's 4 MB, tiny files would make thousands of tiny pieces.
_WORTH_SHARING = 1 << 20  # bytes of bzip2
_BYTE_SECONDS = 2e-7  # of a core, to read a packed file
_SMALL, _SPLIT = 1 << 20, 128 << 20  # bytes of a file, and of a task
_PEEKED = 32  # The largest array sets the size of all splits, so a few files are enough.
_FROM_FILE = "_metadata.file_path", "_metadata.file_block_start"


def add_files(
    space: Workspace, documents: Documents, inputs: Inputs, settings: ReadSettings
) -> None:
    """A packed file is read by one task, unless it is bzip2, over a core's share, and sound."""
    spark, originals = space.spark, documents.originals
    size = sum(file.size + _OPEN_COST for file in inputs.files)
    tasks = documents.tasks = space.tasks(size * _BYTE_SECONDS)
    if not (files := _add_small_files(space, documents, inputs.files, settings)):
        return
    texts = [file for file in files if format_of(file.path, settings) != "parquet"]
    share = max(size / tasks, _WORTH_SHARING)
    large = [file for file in texts if file.size > MAX_RECORD_BYTES]
    shared = {
        path
        for path, size, _ in texts
        if size > share and path.endswith(".bz2") and not needs_one_reader(path, settings)
    }
    unpacked = (file for file in texts if file.path in shared or not packing(file.path))
    named = [file for file in unpacked if file.path.lower().removesuffix(".bz2").endswith(".json")]
    arrays = checks.json_arrays(spark, nlargest(_PEEKED, named, lambda file: file.size))
    shared -= arrays
    uncut = _plan_splits(documents, files, shared, arrays, tasks, settings)
    with configured(spark, documents.spark_settings) as allowed, explained_read_errors(originals):
        visible = _visible(space, files, originals)
        # Where the size of a split cannot be set, such a file has to come as one row.
        whole = uncut if len(allowed) < len(documents.spark_settings) else set()
        groups = _groups(space, inputs.listings, visible, shared, whole, settings)
        if settings.where and (large or shared):  # What the filter leaves out is not checked.
            kept = {name for group in groups for name in _kept(spark, group, originals, settings)}
            large, shared = [file for file in large if file.path in kept], shared & kept
        checks.probe_lines(spark, large)
        if shared:
            patterns = [pattern(visible[name]) for name in sorted(shared)]
            packed = _file_feed(
                spark, _Group(".bz2", None, patterns), ReadSettings(), Notes()
            ).frame
            if doubtful := checks.doubtful_bzip2(space, packed, originals):
                log.warning("%s seems damaged, so one task reads all of it.", min(doubtful))
                groups = _groups(
                    space, inputs.listings, visible, shared - doubtful, whole, settings
                )
        documents.feeds += [_file_feed(spark, group, settings, documents.notes) for group in groups]


def _add_small_files(
    space: Workspace, documents: Documents, files: list[File], settings: ReadSettings
) -> list[File]:
    """Python opens a local file fifty times as fast as Spark. Gives the files that are left."""
    is_small = [
        file.size <= _SMALL and file.is_local and format_of(file.path, settings) != "parquet"
        for file in files
    ]
    if settings.where or len(small := list(compress(files, is_small))) <= MANY_FILES:
        return files
    ends = np.cumsum([file.size + _OPEN_COST // 16 for file in small])
    tasks = max(documents.tasks or 1, ends[-1] // _SPLIT)
    cuts = np.unique(np.searchsorted(ends, np.linspace(0, ends[-1], tasks + 1), "right"))
    bundles = [bundled(small[start:stop]) for start, stop in pairwise(cuts)]
    numbers = space.spark.range(0, len(bundles), 1, len(bundles))
    documents.feeds.append(Feed(numbers, Rows.FILES, space.broadcast(bundles)))
    return [file for file, taken in zip(files, is_small, strict=True) if not taken]


def _plan_splits(
    documents: Documents,
    files: list[File],
    shared: set[str],
    arrays: set[str],
    cores: int,
    settings: ReadSettings,
) -> set[str]:
    """Gives the files that Spark could cut, but must not."""
    uncut = set()
    total = sum(file.size + _OPEN_COST for file in files)
    whole = single = 0  # the largest that Spark must not cut, and that one task may have to read
    for path, size, _ in files:
        is_cuttable = not path.endswith(tuple(COMPRESSIONS))
        if is_cuttable and (path in arrays or needs_one_reader(path, settings)):
            uncut.add(path)
            whole = max(whole, size)
        if (packing(path) and path not in shared) or format_of(path, settings) == "parquet":
            single = max(single, size)  # A Parquet file may be one row group.
    documents.lopsided |= max(whole, single) > max(1.25 * total / cores, 1 << 20)
    documents.spark_settings = {
        "spark.sql.files.openCostInBytes": _OPEN_COST,
        "spark.sql.files.minPartitionNum": cores,
    }
    if settings.row_columns:  # pandas writes times in nanoseconds, which Spark reads only so.
        documents.spark_settings["spark.sql.legacy.parquet.nanosAsLong"] = "true"
    if whole:  # Spark cuts files at min(maxPartitionBytes, total / minPartitionNum).
        documents.spark_settings |= {
            "spark.sql.files.maxPartitionBytes": max(whole, min(total // cores, _SPLIT)),
            "spark.sql.files.minPartitionNum": 1,
        }
    if files[0].is_local:  # Listing a local disk needs no job.
        documents.spark_settings["spark.sql.sources.parallelPartitionDiscovery.threshold"] = 2**30
    return uncut


class _Group(NamedTuple):
    """Files that Spark reads in one way."""

    kind: str  # "parquet", "lines", "whole", or the extension of files that are delivered packed
    base: str | None  # the partitioned folder
    patterns: list[str]


def _visible(space: Workspace, files: list[File], originals: dict[str, str]) -> dict[str, str]:
    """The URI at which Spark reads each file: its own, or a copy's if Spark would pass it over."""
    places = {file.path: "file:" * file.is_local + file.path for file in files}
    for file in files:
        if spark_hides(file.name):
            target = space.scratch / f"copy-{len(originals)}{file.name}"
            copy(space.spark, through_spark(space.spark, places[file.path]), target)
            places[file.path], originals[target.name] = target.uri, file.path
    return places


def _groups(
    space: Workspace,
    listings: list[Listing],
    visible: dict[str, str],
    shared: set[str],
    whole: set[str],
    settings: ReadSettings,
) -> list[_Group]:
    """One of each kind; with a filter, for each partitioned folder."""

    def kind_of(path: str) -> str:
        if format_of(path, settings) == "parquet":
            return "parquet"
        if path in whole:
            return "whole"
        return "lines" if path in shared else packing(path) or "lines"

    groups: dict[tuple[str, str | None], list[str]] = {}
    unseen = dict(visible)
    for listing in listings:
        root = listing.root
        fresh = [(kind_of(at), unseen.pop(at)) for at, _, _ in listing.files if at in unseen]
        kinds = {kind for kind, _ in fresh}
        base = root.uri if settings.where and listing.is_folder else None
        reach = re.split(r"[*?[{\\]", root.uri)[0] if listing.is_glob else root.uri + "/"
        agrees = listing.spark_agrees and not space.run.uri.startswith(reach)
        agrees &= len(fresh) > MANY_FILES or not listing.is_glob
        if agrees and len(fresh) == len(listing.files) and len(kinds) == 1:  # far quicker
            every = root.uri if listing.is_glob else root.pattern
            groups.setdefault((kinds.pop(), base), []).append(every)
        else:
            for kind, uri in fresh:
                groups.setdefault((kind, base), []).append(pattern(uri))
    return [_Group(*key, patterns) for key, patterns in groups.items()]


def _reader(spark: SparkSession, base: str | None) -> DataFrameReader:
    return spark.read.option(*(("basePath", base) if base else ("recursiveFileLookup", "true")))


def _kept(
    spark: SparkSession, group: _Group, originals: dict[str, str], settings: ReadSettings
) -> list[str]:
    """The text files that pass the filter. None of them is opened."""
    if group.kind == "parquet":
        return []
    files = _reader(spark, group.base).format("binaryFile").load(group.patterns)
    rows = filtered(files, settings).select(_FROM_FILE[0]).collect()
    return [source_name(uri, originals) for (uri,) in rows]


def _file_feed(spark: SparkSession, group: _Group, settings: ReadSettings, notes: Notes) -> Feed:
    reader, place, rows = _reader(spark, group.base), _FROM_FILE, Rows.LINES
    if group.kind == "parquet":
        source = group.patterns[0].removeprefix("file:")
        with explained(source, "Give Parquet files of one schema."):
            frame = reader.option("mergeSchema", "true").parquet(*group.patterns)
        return column_feed(source, frame, place, settings, notes)
    if group.kind != "lines":
        # This codec takes the extension over, and neither unpacks nor splits.
        reader.option("io.compression.codecs", "org.apache.hadoop.io.compress.PassthroughCodec")
        for prefix in (
            "",
            "org.apache.hadoop.shaded.",
        ):  # Shading has renamed the key in Spark's jars.
            reader.option(prefix + "io.compress.passthrough.extension", group.kind)
        place, rows = (place[0], "_metadata.file_size"), Rows.PACKED
    lines = reader.text(group.patterns, wholetext=group.kind == "whole", lineSep="\n")
    lines = filtered(lines.withColumnRenamed("value", " bytes"), settings).selectExpr(
        *place, "binary(` bytes`)"
    )
    return Feed(lines.toDF("source", "split", "data"), rows)
