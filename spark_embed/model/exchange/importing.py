"""Other programs' vectors as an output folder."""

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa

from spark_embed import __version__
from spark_embed.config.settings import MAX_VOCABULARY, TextSettings
from spark_embed.corpus.text.files import check_input
from spark_embed.errors import InputError
from spark_embed.kernels.ngrams import NGRAMS
from spark_embed.model.exchange import fasttext_import, foreign, projector
from spark_embed.model.exchange.entries import Batch, Contents, ImportSettings
from spark_embed.progress import log
from spark_embed.storage import attempts, integrity
from spark_embed.storage.folder import as_lists, gathered
from spark_embed.storage.manifest import SCHEMAS, Manifest, digest
from spark_embed.storage.parts import parquet_writer
from spark_embed.storage.paths import LocalPath, Location, StoragePath
from spark_embed.storage.threads import mapped

# word2vec.c cuts a word at 98 bytes, and word2phrase.c at 58, even inside a character.
_CUT_BYTES = 58


def import_vectors(
    file: Location,
    output: Location,
    format: str | None = None,
    overwrite: bool = False,
    tokenizer: str = "words",
    **options: Any,
) -> Manifest:
    """Only fastText's .bin keeps counts. Otherwise a word's `count` is its rank from the end.

    `options` are the fields of ImportSettings.
    """
    options = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in options.items()}
    settings = ImportSettings.from_options({"format": format, **options}, "import")
    TextSettings.within({"tokenizer": tokenizer})  # refuses an unknown one
    check_input(path := Path(file))
    folder, given = attempts.prepare(LocalPath(output)), LocalPath(file)
    entries = [*(given / "data" if (given / "data").exists() else given).entries()]
    if path.is_file() and (labels := Path(settings.labels or projector.labels_file(path))).exists():
        entries += LocalPath(labels).entries()
    inputs = [{"path": str(e.path), "bytes": e.size, "modified": e.modified} for e in entries]
    chosen = {k: v for k, v in asdict(settings).items() if v != getattr(ImportSettings, k)}
    chosen.pop("format", None)
    extras = [extra for extra in (chosen, tokenizer) if extra not in ({}, "words")]
    command = digest([format, sorted(inputs, key=str), *extras])
    if not overwrite and (done := attempts.repeated(folder, command, command=command)):
        return done
    found = foreign.read(path, format, **chosen)
    model = found if isinstance(found, fasttext_import.Model) else None
    if isinstance(found, Contents):
        contents = _limited(
            found, lambda: cast(Contents, foreign.read(path, format, **chosen)), settings.limit
        )
    else:
        contents = found.contents(settings.limit)
    if contents.size > MAX_VOCABULARY:
        raise InputError(f"{file} has over {MAX_VOCABULARY:,} words. Keep the first with --limit.")
    with attempts.attempt(folder, overwrite, command) as attempt:
        words = _Words(str(file), contents, settings.skip_bad)
        files, subwords, ngrams = {}, {}, {}
        if model:
            batches = model.ngram_batches(Path(str(attempt.new_scratch() / "rows")))
            files = _write(attempt.result / NGRAMS, batches)
            if model.hasher:
                subwords = {"subwords": True, **model.hasher._asdict()}
                ngrams = {NGRAMS: model.ngrams}
        files |= _write(attempt.result / "vectors", words.batches())
        columns = {"word": list(words.counts), "count": list(words.counts.values())}
        size, letters = len(words.counts), "".join(words.counts)
        vocabulary = pa.table({"id": np.arange(size, dtype=np.int32), **columns})
        files |= _write(attempt.result / "vocabulary", iter(vocabulary.to_batches()))
        if repeated := contents.size - size - words.bad:
            log.warning("%d words are in the file more than once; the first is kept.", repeated)
        if words.cut:
            log.warning("%d long words are cut inside a character, and end in escapes.", words.cut)
        taken = {"format": contents.format} | ({"member": m} if (m := contents.member) else {})
        return attempt.commit(
            {
                "stage": "import",
                "versions": {"spark-embed": __version__},
                "command": command,
                "settings": {
                    "dim": contents.dim,
                    "tokenizer": tokenizer,
                    "keep_case": letters != letters.lower(),
                    "own_words": tokenizer != "whitespace",
                    **subwords,
                },
                "tables": {name: SCHEMAS[name] for name in ("vocabulary", "vectors", *ngrams)},
                "counts": {"vocabulary": size, "vectors": size, **ngrams}
                | ({"known_tokens": sum(words.counts.values())} if model else {}),
                "files": files,
                "skipped": {"repeated_words": repeated}
                | ({"records": {str(file): words.bad}} if words.bad else {}),
                "inputs": [about | taken for about in inputs],
            }
        )


def _limited(contents: Contents, again: Callable[[], Contents], limit: int | None) -> Contents:
    """Under a limit that the file reaches, the count in its header does not matter."""
    if not limit:
        return contents

    def first(batches: Iterator[Batch], left: int) -> Iterator[Batch]:
        for words, rows in batches:
            yield words[:left], rows[:left]
            if (left := left - len(words)) <= 0:
                return

    if limit > contents.size:
        if sum(len(words) for words, _ in first(contents.batches, limit)) < limit:
            return again()
        contents = again()
    return contents._replace(size=limit, batches=first(contents.batches, limit))


class _Words:
    """Decodes and checks the entries, and keeps the first of each word."""

    def __init__(self, file: str, contents: Contents, skip_bad: bool):
        self._file, self._contents, self._skip_bad = file, contents, skip_bad
        self.counts: dict[str, int] = {}
        self.cut = self.bad = 0

    def batches(self) -> Iterator[pa.RecordBatch]:
        count = size = self._contents.size
        seen, encoding = self.counts, self._contents.encoding
        for names, rows in self._contents.batches:
            try:
                words: list[Any] = [name.decode(encoding) for name in names]
            except UnicodeError:
                words = [self._decoded(name, n) for n, name in enumerate(names, size - count + 1)]
            if not np.isfinite(rows).all():
                word = words[np.isfinite(rows).all(axis=1).argmin()]
                raise InputError(
                    f"{self._file}: the vector of {word!r} is not finite. Remove that entry."
                )
            counts: Any = range(count, count - len(words), -1)
            if self._contents.counts is not None:
                counts = self._contents.counts[size - count :][: len(words)].tolist()
            count -= len(words)
            first = [
                word is not None and word not in seen and seen.setdefault(word, n) == n
                for word, n in zip(words, counts, strict=True)
            ]
            columns = pa.array(words, pa.string()), np.array(counts), as_lists(rows)
            batch = pa.record_batch(list(columns), ["word", "count", "vector"])
            yield batch if all(first) else batch.filter(first)
        if count:
            raise InputError(
                f"{self._file} says that it has {size:,} words, and has {size - count:,}. "
                f"Copy it again or, if it is whole, read them with --limit {size - count}."
            )
        if not seen:
            raise InputError(f"{self._file} has no word in {encoding}. Check --encoding.")

    def _decoded(self, name: bytes, number: int) -> str | None:
        encoding = self._contents.encoding
        try:
            return name.decode(encoding)
        except UnicodeDecodeError as error:
            is_unfinished = error.reason.startswith(("unexpected end", "incomplete"))
        if is_unfinished and len(name) >= _CUT_BYTES:
            self.cut += 1
            return name.decode(encoding, "backslashreplace")  # Escapes keep such words apart.
        if not self._skip_bad:
            raise InputError(
                f"{self._file}: the word of entry {number:,} ({name[:40]!r}) is not {encoding}. "
                "Name the file's --encoding, such as cp1252 or gbk, or leave such words out with "
                "--skip-bad."
            )
        self.bad += 1
        return None


def _write(folder: StoragePath, batches: Iterator[pa.RecordBatch]) -> integrity.Files:
    def write(numbered: tuple[int, pa.RecordBatch]) -> integrity.Files:
        number, batch = numbered
        folder.make_folder()
        with parquet_writer(file := str(folder / f"part-{number:05}.parquet"), batch.schema) as to:
            to.write_batch(batch)
        return {f"{folder.name}/{Path(file).name}": integrity.measured(file)}

    written = mapped(write, enumerate(gathered(batches)))
    return {file: about for part in written for file, about in part.items()}
