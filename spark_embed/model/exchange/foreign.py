"""Which layout another program's file has, and so which reader it takes."""

import base64
import binascii
import codecs
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from spark_embed.config.settings import MAX_DIM
from spark_embed.errors import InputError
from spark_embed.model.exchange import (
    archives,
    binary_entries,
    fasttext_import,
    fasttext_layout,
    mllib,
    projector,
    text_entries,
)
from spark_embed.model.exchange.entries import MAX_ENTRY_BYTES, Batch, Contents, ImportSettings
from spark_embed.model.exchange.text_entries import INTEGER, NUMBER, Parser, closing_numbers

BLOCK_BYTES = 8 << 20
_SAMPLE_LINES = 20
_HEADER = re.compile(rb"(\d+)[ \t]+(\d+)[ \t]*\r?\n")
_DL4J_HEADER = re.compile(rb"(\d+) (\d+)(?: \d+)?[ \t]*\r?\n(?=B64:)")
_ENDS_IN_FIGURES = re.compile(rb"[ \t]([-+.]?\d[-+\d.,:e]*|-?nan|-?inf)$", re.IGNORECASE)
# How other files start, what they are, and the way forward.
_OTHER_FILES = {
    rb"\x80[\x02-\x05][c\x95}\](]": "a Python pickle, such as gensim's `save` writes, and opening "
    "one can run code. Load it in gensim, and import what `save_word2vec_format` writes",
    rb"\x93NUMPY": "a NumPy array, which has no words. Write each word and its numbers on a line",
    rb"(?s)PK\x03\x04.{26}(indices|row|data)\.npy": "a sparse matrix of SciPy's. Reduce it to "
    "dense vectors, as by SVD, and write each word and its numbers on a line",
    rb"%%MatrixMarket|(\d+ \d+\s+)?\S+([ \t]\d+:[-+.\deE]+)+\s*\n": "a sparse matrix. Reduce it to "
    "dense vectors, as by SVD, and write each word and its numbers on a line",
    rb"PK\x03\x04|\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "packed, "
    "but not named .zip, .tar, .gz, .bz2, .xz or .zst. Unpack it, or give it its extension",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text. Give --encoding utf-16",
}
_TABLE = re.compile(rb"[^,;]*([,;] ?[-+]?\.?\d[-+\d.eE]*)+")
_SPREADSHEET_NUMBER = re.compile(rb'\s(-?\d+,\d+|"-?[\d.,]+")$')


def _stream(path: Path, member: str | None, encoding: str) -> tuple[bytes, Iterator[bytes], str]:
    """The start of the file, its other blocks, and their encoding, in which ASCII is ASCII."""
    blocks = archives.read(path, member, BLOCK_BYTES)
    if not "a\n".encode(encoding).endswith(b"a\n"):
        blocks, encoding = _as_utf8(path, blocks, encoding), "utf-8"
    start = b""
    while len(start) < MAX_ENTRY_BYTES and (block := next(blocks, None)) is not None:
        start += block
    if b"\n" not in start:  # Lines may end in carriage returns, but a binary header never does.
        start, blocks = start.replace(b"\r", b"\n"), (b.replace(b"\r", b"\n") for b in blocks)
    return start.removeprefix(codecs.BOM_UTF8), blocks, encoding


def _as_utf8(path: Path, blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    try:
        yield from map(str.encode, codecs.iterdecode(blocks, encoding))
    except UnicodeError:
        raise InputError(f"{path} is not {encoding} text. Check --encoding.") from None


def _sample(start: bytes) -> list[bytes]:
    found = start[: 2 * MAX_ENTRY_BYTES].split(b"\n")
    whole = found[:-1] if len(start) >= MAX_ENTRY_BYTES else found
    return [line for line in map(bytes.rstrip, whole) if line][:_SAMPLE_LINES]


def _format(path: Path, sample: list[bytes], has_header: bool) -> str:
    if sample and all(line.startswith(b"B64:") for line in sample):
        return "dl4j"
    if has_header:  # A line of the wrong length is still text, so that its error can say so.
        texts = sum(bool(_ENDS_IN_FIGURES.search(line)) for line in sample)
        return "word2vec-text" if 2 * texts > len(sample) else "word2vec-binary"
    rows = [line.split() for line in sample]
    if len({line.startswith(b" ") for line in sample}) > 1 and len(set(map(len, rows))) > 1:
        return "glove"  # One word is empty.
    if not rows or not all(NUMBER.fullmatch(field) for row in rows for field in row):
        return "glove"
    are_ids = all(INTEGER.fullmatch(row[0]) for row in rows)
    has_fractions = not all(INTEGER.fullmatch(field) for row in rows for field in row)
    if are_ids and (has_fractions or b"\t" not in sample[0]):
        return "glove"
    raise InputError(
        f"{path} has only numbers, as the Embedding Projector's vectors do. Name the file of "
        f"their words with --labels or, if {rows[0][0].decode()} is a word, give --format glove."
    )


def _usual_length(name: str, sample: list[bytes], stated: int | None) -> int:
    """The numbers on most lines, since a word may end in one."""
    lengths = Counter(map(closing_numbers, sample))
    if stated in lengths:
        return stated or 0
    dim = min(lengths, key=lambda length: (not length, -lengths[length], length), default=0)
    if stated and dim:
        raise InputError(
            f"{name} says that a vector has {stated} numbers, and its lines have {dim}. "
            f"Mend its first line, or give --dim {dim}."
        )
    if not dim and sample and _TABLE.fullmatch(sample[-1]):
        raise InputError(
            f"{name} is a table with commas or semicolons. Save it with tabs or spaces between "
            "the columns, and without its header."
        )
    if not dim and sample and _SPREADSHEET_NUMBER.search(sample[-1]):
        raise InputError(
            f"{name} has numbers with quotes or decimal commas. Save them plainly, as in 0.25."
        )
    return stated or dim


def _from_base64(name: str, batches: Iterator[Batch]) -> Iterator[Batch]:
    try:
        for words, rows in batches:
            yield [base64.b64decode(w[4:]) if w[:4] == b"B64:" else w for w in words], rows
    except binascii.Error:
        raise InputError(f"{name} has a B64: word that is not Base64. Copy it again.") from None


def read(path: Path, format: str | None, **options: Any) -> Contents | fasttext_import.Model:
    """`options` are the other fields of ImportSettings."""
    settings = ImportSettings(format=format, **options)  # type: ignore[arg-type]
    if format == "mllib" or path.is_dir():
        return mllib.read(path)
    member = archives.chosen_member(path, settings.member)
    name = f"{member} in {path}" if member else str(path)
    start, blocks, encoding = _stream(path, member, settings.encoding)
    if format == "fasttext" or start.startswith(fasttext_layout.MAGIC.to_bytes(4, "little")):
        if format not in (None, "fasttext") or settings.dim or settings.labels:
            raise InputError(f"{name} is a fastText model. Remove --format, --dim and --labels.")
        if settings.encoding != ImportSettings.encoding:
            raise InputError("fastText hashes a word's bytes as UTF-8. Remove --encoding.")
        return fasttext_import.Model(name, member, archives.read(path, member, BLOCK_BYTES))
    for pattern, kind in _OTHER_FILES.items():
        if re.match(pattern, start[:MAX_ENTRY_BYTES]):
            raise InputError(f"{name} is {kind}.")
    if settings.labels and (format := format or "projector") != "projector":
        raise InputError(f"--labels has no effect with --format {format}. Remove it.")
    start = start.lstrip(b"\r\n")
    if not format and projector.is_labelled(path, _sample(start)):
        format = "projector"
    is_bare = format in ("glove", "projector")
    header = None if is_bare else _DL4J_HEADER.match(start) or _HEADER.match(start)
    size, stated = (int(header[1]), int(header[2])) if header else (0, None)
    sample = _sample(start := start[header.end() :] if header else start)
    format = format or _format(path, sample, bool(header))
    if format.startswith("word2vec") and not header:
        raise InputError(f"{name} does not start with its two sizes. Try --format glove.")
    if format == "word2vec-binary":
        dim = settings.dim or stated or 0
    elif format == "projector":
        dim = _usual_length(name, [b"_ " + line for line in sample], None)
    else:
        dim = settings.dim or _usual_length(name, sample, stated)
    if not (start.strip() and 0 < dim <= MAX_DIM):
        raise InputError(
            f"{name} does not start with a word and 1 to {MAX_DIM:,} numbers. Give word2vec's, "
            "GloVe's or fastText's .vec file, or the folder of a saved Word2VecModel."
        )
    if not header:
        first, others, _ = _stream(path, member, settings.encoding)
        counted = text_entries.lines(name, chain([first], others), settings.limit)
        size = sum(len(lines) for _, lines in counted)

    blocks = chain([start], blocks)
    lines = text_entries.lines(name, blocks, settings.limit)
    parser = Parser(name, dim, bool(header), is_told=bool(settings.dim))
    if format == "word2vec-binary":
        batches = binary_entries.read(name, blocks, dim, encoding)
    elif format == "projector":
        batches, encoding = _labelled(path, settings, size, parser, lines)
    elif format == "dl4j":
        batches = _from_base64(name, parser.read(lines))
    else:
        batches = parser.read(lines)
    return Contents(format, size, dim, batches, encoding, member)


def _labelled(
    path: Path, settings: ImportSettings, size: int, parser: Parser, lines: text_entries.Lines
) -> tuple[Iterator[Batch], str]:
    if not (file := Path(settings.labels or projector.labels_file(path))).exists():
        raise InputError(f"There is no {file}. Name the file of the words with --labels.")
    start, blocks, encoding = _stream(file, None, settings.encoding)
    words = projector.words(file, b"".join([start, *blocks]))[: settings.limit]
    if len(words) != size:
        raise InputError(
            f"{file} has {len(words):,} lines, and {path} has {size:,} vectors. "
            "Give --labels one word for each vector, without a header."
        )
    return projector.read(parser, lines, words), encoding
