"""What marks a folder as finished, and what it says about the folder."""

import hashlib
import json
from typing import Any

from spark_embed.errors import InputError

FILE = "manifest.json"
PRODUCT = "spark-embed"
FORMAT_VERSION = 2
NEXT = ".spark-embed-next"  # suffix of a finished folder that is about to take its place

SCHEMAS = {
    "vocabulary": "id int, word string, count long",
    "vectors": "word string, count long, vector array<float>",
    "ngrams": "bucket int, vector array<float>",
}

Manifest = dict[str, Any]


def damaged(file: str, fault: str) -> InputError:
    return InputError(
        f"{file} is damaged: {fault}. Copy the whole folder again, or compute it again."
    )


def dumps(entries: Manifest) -> bytes:
    """Version 2 adds `files` and `digest`. A pointer has no files, so any release reads it."""
    version = FORMAT_VERSION if "files" in entries else 1
    whole = {"product": PRODUCT, "format_version": version, **entries}
    if "files" in entries:
        whole.pop("digest", None)
        whole["digest"] = digest(json.loads(json.dumps(whole)))  # of the values as they are read
    return json.dumps(whole, indent=1, allow_nan=False).encode() + b"\n"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def loads(data: bytes, folder: str) -> Manifest | None:
    """The manifest, or None if the file is another program's."""
    file = folder if folder.endswith(".json") else f"{folder}/{FILE}"
    try:
        manifest = json.loads(data)
    except ValueError:
        if f'"product": "{PRODUCT}"'.encode() in data[:64]:
            raise damaged(file, "it is not whole JSON") from None
        return None
    if not isinstance(manifest, dict) or manifest.get("product") != PRODUCT:
        return None
    if not isinstance(manifest.get("format_version"), int):
        raise damaged(file, "it has no format version")
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {manifest['format_version']}, and this release reads "
            f"up to {FORMAT_VERSION}. Upgrade spark-embed."
        )
    if manifest["format_version"] > 1 or "files" in manifest:
        rest = {key: value for key, value in manifest.items() if key != "digest"}
        if manifest.get("digest") != digest(rest):
            raise damaged(file, "it has changed since it was written")
    return manifest


def check_entries(manifest: Manifest, folder: str) -> None:
    """Those that every reader needs. In format 1, no digest vouches for them."""
    for key, kind in ("stage", str), ("settings", dict), ("tables", dict), ("counts", dict):
        if not isinstance(manifest.get(key), kind):
            raise damaged(f"{folder}/{FILE}", f"it has no `{key}`")


def has_counts(manifest: Manifest) -> bool:
    """Most imported files keep none, and then `count` is a rank from the end."""
    return bool(manifest["stage"] != "import" or "known_tokens" in manifest["counts"])


def is_from_mllib(manifest: Manifest) -> bool:
    return any(about.get("format") == "mllib" for about in manifest.get("inputs", ()))


def vector_length(manifest: Manifest) -> int:
    settings = manifest["settings"]
    return int(settings["dim"] * (2 if settings.get("vectors") == "concat" else 1))
