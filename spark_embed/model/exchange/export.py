"""Writing vectors in other programs' formats, a batch at a time."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.config.settings import EXPORT_FORMATS
from spark_embed.corpus.text.files import new_files
from spark_embed.errors import InputError
from spark_embed.model.exchange import fasttext_export, projector
from spark_embed.progress import log
from spark_embed.storage import manifest
from spark_embed.storage.folder import Folder
from spark_embed.storage.ownership import check_spared
from spark_embed.storage.threads import mapped

_BATCH_ROWS = 1024


def _without_spaces(words: pa.ChunkedArray) -> dict[str, str]:
    """New spellings, all different, for the words that would break a line or a field."""
    broken = words.filter(
        pc.match_substring_regex(words, r"[\s\pZ\x00\x0b\x1c-\x1f\x85]")
    ).to_pylist()
    taken, renamed = set(words.to_pylist() if broken else ()), {}
    for word in broken:
        name = "".join("_" if c.isspace() or c == "\0" else c for c in word)
        while name in taken:
            name += "_"
        taken.add(name)
        renamed[word] = name
    return renamed


def _as_text(vectors: pa.ListArray, separator: str) -> list[bytes]:
    """Each number in the fewest digits that give the same float32 back."""
    numbers = vectors.cast(pa.list_(pa.string()))
    return list(pc.binary_join(numbers, separator).cast(pa.binary()).to_pylist())


def _contents(words: list[bytes], vectors: pa.ListArray, format: str) -> Iterator[bytes]:
    """What a batch adds to each of the format's files."""
    if format == "projector":
        yield b"\n".join([*_as_text(vectors, "\t"), b""])
        yield b"".join(projector.label(word) + b"\n" for word in words)
        return
    rows: Iterable[Any]
    if format == "word2vec-binary":
        rows = np.asarray(vectors.flatten(), "<f4").reshape(len(words), -1)
    else:
        rows = _as_text(vectors, " ")
    lines: Any = zip(words, repeat(b" "), rows, repeat(b"\n"), strict=False)
    yield b"".join(chain.from_iterable(lines))


def export(
    location: str | os.PathLike[str],
    file: str | os.PathLike[str],
    format: str,
    overwrite: bool = False,
) -> list[Path]:
    """Write a model's vectors, most frequent word first. Returns the files."""
    if format not in EXPORT_FORMATS:
        raise InputError(f"--format is {format!r}; it must be one of {', '.join(EXPORT_FORMATS)}.")
    folder, targets = Folder(location), [Path(file)]
    targets += [projector.labels_file(Path(file))] * (format == "projector")
    check_spared(targets, [location])
    words = folder.table("vectors", ["word"])["word"]
    if renamed := _without_spaces(words):
        log.warning("%d words have white space, which is written as _.", len(renamed))

    def convert(batch: pa.RecordBatch) -> list[bytes]:
        names = [renamed.get(word, word).encode() for word in batch["word"].to_pylist()]
        return list(_contents(names, batch["vector"], format))

    with new_files(targets, overwrite) as files:
        if format == "fasttext":
            fasttext_export.write(folder, renamed, files[0])
            return targets
        if format.startswith("word2vec"):
            files[0].write(b"%d %d\n" % (len(words), manifest.vector_length(folder.manifest)))
        for parts in mapped(convert, folder.batches("vectors", ["word", "vector"], _BATCH_ROWS)):
            for output, data in zip(files, parts, strict=True):
                output.write(data)
    return targets
