"""What a file's name, or else its first lines, say about its contents."""

import re
from itertools import islice, repeat

from spark_embed.config.settings import ReadSettings
from spark_embed.errors import InputError

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd", ".xz": "xz"}
COMPRESSIONS |= {".snappy": "snappy", ".lz4": "lz4", ".deflate": "gzip"}  # gzip takes zlib too.
_ARCHIVES = {".zip", ".tar", ".tgz", ".7z", ".rar"}
_FORMATS = {".json": "jsonl", ".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "tsv"}
_FORMATS |= {".parquet": "parquet", ".pq": "parquet"}
_JSON_LINE = re.compile(r'\{\s*"[^"]*"\s*:|\[\s*(\{\s*"|".*"\s*\]$|\[.*\]\s*\]$|[\d.,\s]*\]$)')
_ARRAY = re.compile(r'\[\s*\{\s*"')
_SAMPLE_LINES = 50


def format_of(name: str, settings: ReadSettings) -> str:
    stem = name.lower().removesuffix(packing(name))
    suffix = stem[stem.rfind(".") :]
    if suffix in _ARCHIVES:
        raise InputError(f"{name} is an archive of files. Unpack it, or leave it out.")
    kind = settings.input_format or _FORMATS.get(suffix, "text")
    if kind == "text" and settings.row_columns:  # such as u.data or graph.txt
        return "tsv"
    by_lines = kind == "text" or (kind in ("csv", "tsv") and not settings.text_column)
    return "baskets" if settings.item_separator and by_lines else kind


def holds_json(source: str, top: list[str], at_start: bool) -> bool | None:
    """Of a file whose name says nothing, from some lines of it. None if they are blank."""
    lines = list(islice(filter(None, map(str.strip, top, repeat("\ufeff \t\n"))), _SAMPLE_LINES))
    if not lines:
        return None
    if at_start and lines[0].startswith(("<mediawiki", "<?xml")):
        raise InputError(
            f"{source} is XML, whose markup would become words. Extract the text first; for a "
            "Wikipedia dump, run `wikiextractor --json DUMP -o FOLDER` and give that folder. "
            "Or read it as it stands with --input-format text."
        )
    if at_start and lines[0].startswith("PAR1\x15"):
        raise InputError(f"{source} is Parquet, unlike its name. Give --input-format parquet.")
    if at_start and lines[0][0] == "[" and _ARRAY.match("".join(line[:20] for line in lines[:3])):
        return True
    return 2 * sum(map(bool, map(_JSON_LINE.match, lines))) > len(lines)


def needs_one_reader(name: str, settings: ReadSettings) -> bool:
    """Whether a part of the file, cut at a line feed, makes no sense alone."""
    kind = format_of(name, settings)
    return (
        kind in ("csv", "tsv")
        or (kind == "text" and settings.document != "line")
        or not name.endswith(packing(name))  # Spark 3.5 takes a.GZ for plain text.
        or not "a\n".encode(settings.encoding).endswith(b"a\n")
    )


def packing(name: str) -> str:
    """The extension of a packed file, in lower case, or else nothing."""
    extension = name[name.rfind(".") :].lower()
    return extension if extension in COMPRESSIONS else ""
