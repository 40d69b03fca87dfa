"""From paths or a DataFrame to documents: rows of (source, split, text)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from spark_embed.errors import InputError
from spark_embed.progress import log
from spark_embed.spark.files import Entry, Path

_COLUMNS = "source", "split", "text"


@dataclass(frozen=True)
class Documents:
    """Sorted by the source's name and then by split, the rows are in the corpus's own order."""

    frame: DataFrame
    inputs: list[dict[str, Any]] = field(default_factory=list)
    originals: dict[str, str] = field(default_factory=dict)  # of the files read through a copy


def source_name(uri: str, originals: dict[str, str]) -> str:
    path = unquote(uri)
    return originals.get(path.rpartition("/")[2]) or path.removeprefix("file:")


def from_frame(frame: DataFrame) -> Documents:
    texts = [column.name for column in frame.schema if isinstance(column.dataType, StringType)]
    if len(texts) != 1:
        raise InputError(
            f"The DataFrame has {len(texts)} columns of strings among {', '.join(frame.columns)}. "
            "Select the one that holds the text, or give the columns word, context and weight."
        )
    text = frame["`" + texts[0].replace("`", "``") + "`"]
    split = F.spark_partition_id().cast("long")
    columns = F.lit("the DataFrame"), split, F.coalesce(text, F.lit("")).cast("binary")
    return Documents(frame.select(*columns).toDF(*_COLUMNS))


def from_paths(paths: Sequence[Path], scratch: Path) -> Documents:
    files = {entry.path.uri: entry for path in paths for entry in _find(path)}
    if not files:
        raise InputError(
            f"There is no text in {', '.join(map(str, paths))}. Name a file with text."
        )
    patterns, originals, inputs = [], {}, []
    for number, (_, entry) in enumerate(sorted(files.items())):
        path = entry.path
        inputs.append({"path": str(path), "bytes": entry.size, "modified": entry.modified})
        if path.name.startswith(("_", ".")):  # Spark would skip it without a word.
            path = scratch / f"copy-{number}{path.name}"
            entry.path.copy_to(path)
            originals[path.name] = str(entry.path)
        patterns.append(path.pattern)
    lines = scratch.spark.read.text(patterns)
    columns = "_metadata.file_path", "_metadata.file_block_start", "binary(value)"
    return Documents(lines.selectExpr(*columns).toDF(*_COLUMNS), inputs, originals)


def _find(path: Path) -> Iterator[Entry]:
    if path.exists():
        return _walk(path.entries(), named=not path.is_folder())
    if matches := path.matches():
        return _walk(matches, named=False)
    raise InputError(f"{path} does not exist. Check the path.")


def _walk(entries: list[Entry], named: bool) -> Iterator[Entry]:
    for entry in entries:
        if not entry.is_folder and entry.size == 0:
            continue
        if not named and (entry.path.name.startswith(".") or ".spark-embed-" in entry.path.name):
            log.warning("Skipping the hidden %s; name it as an input to read it.", entry.path)
        elif entry.is_folder:
            yield from _walk(entry.path.entries(), named=False)
        else:
            yield entry
