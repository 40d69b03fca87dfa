"""Writing vectors in other programs' formats, a batch at a time."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from spark_embed import manifest
from spark_embed.errors import InputError
from spark_embed.progress import log
from spark_embed.settings import EXPORT_FORMATS
from spark_embed.vectors.folder import Folder

_BATCH_ROWS = 4096


def _without_spaces(words: list[str]) -> dict[str, str]:
    """New spellings, all different, for the words that would break a line or a field."""
    taken = set(words)
    renamed: dict[str, str] = {}
    for word in words:
        if (name := "".join("_" if c.isspace() else c for c in word)) != word:
            while name in taken:
                name += "_"
            taken.add(renamed.setdefault(word, name))
    return renamed


def _as_text(vectors: pa.ListArray, separator: str) -> list[bytes]:
    """Each number in the fewest digits that give the same float32 back."""
    numbers = vectors.cast(pa.list_(pa.string()))
    return list(pc.binary_join(numbers, separator).cast(pa.binary()).to_pylist())


def _contents(words: list[bytes], vectors: pa.ListArray, format: str) -> Iterator[bytes]:
    """What a batch adds to each of the format's files."""
    if format == "projector":
        yield b"\n".join([*_as_text(vectors, "\t"), b""])
        yield b"\n".join([*words, b""])
        return
    if format == "word2vec-binary":
        matrix = vectors.flatten().to_numpy().astype("<f4").reshape(len(words), -1)
        rows = [row.tobytes() for row in matrix]
    else:
        rows = _as_text(vectors, " ")
    yield b"".join(b"%b %b\n" % pair for pair in zip(words, rows, strict=True))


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
    targets += [Path(file).with_suffix(".metadata.tsv")] * (format == "projector")
    for target in targets:
        if target.exists() and not overwrite:
            raise InputError(f"{target} exists. Add --overwrite, or choose another name.")
    words = [word for batch in folder.batches("vectors", ["word"]) for word in batch[0].to_pylist()]
    manifest.expect(folder.manifest, "vectors", len(words), folder.name)
    if renamed := _without_spaces(words):
        log.warning("%d words have white space, which is written as _.", len(renamed))
    try:
        with tempfile.TemporaryDirectory(dir=targets[0].parent) as scratch:
            drafts = [Path(scratch, target.name) for target in targets]
            _write(folder, drafts, format, len(words), renamed)
            for draft, target in zip(drafts, targets, strict=True):
                draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Choose another place.") from None
    return targets


def _write(
    folder: Folder, paths: list[Path], format: str, size: int, renamed: dict[str, str]
) -> None:
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("wb")) for path in paths]
        for number, (words, vectors) in enumerate(
            batch.columns for batch in folder.batches("vectors", ["word", "vector"], _BATCH_ROWS)
        ):
            if number == 0 and format.startswith("word2vec"):
                files[0].write(b"%d %d\n" % (size, len(vectors[0])))
            names = [renamed.get(word, word).encode() for word in words.to_pylist()]
            for output, data in zip(files, _contents(names, vectors, format), strict=True):
                output.write(data)
