"""What a finished stage prints, so that a user can trust the run."""

from collections.abc import Iterator
from typing import Any

from spark_embed.storage.manifest import Manifest
from spark_embed.terminal import shown


def _lines(manifest: Manifest) -> Iterator[tuple[str, str]]:
    counts, skipped = manifest["counts"], manifest.get("skipped", {})
    if manifest.get("read"):
        yield "read", manifest["read"]
    for name, number in counts.items():
        share = (
            f" ({number / counts['tokens']:.1%})"
            if name == "known_tokens" and "tokens" in counts
            else ""
        )
        yield name.replace("_", " "), f"{number:,}{share}"
    if "most_frequent" in manifest:
        yield "most frequent", " ".join(manifest["most_frequent"])
    if alignment := manifest.get("alignment"):
        yield "aligned", "mean cosine {mean_cosine:.3f} over {anchors:,} words".format(**alignment)
        yield "moved most", " ".join(list(alignment["moved_most"])[:10])
    if pooling := manifest.get("pooling"):
        source = {"documents": "the documents"}.get(
            kind := pooling["frequencies"], f"the model's {kind}"
        )
        yield "pooling", f"{manifest['settings']['pooling']}, with frequencies from {source}"
    if approximation := manifest.get("approximation"):
        yield "recall", "{recall:.3f} on a sample of {sample:,} words".format(**approximation)
    sizes = {
        "repeated words": skipped.get("repeated_words", 0),
        "bad records": sum(skipped.get("records", {}).values()),
        "rows that lack a value": skipped.get("incomplete_rows", 0),
        "older events of huge groups": skipped.get("events_of_huge_groups", 0),
        "over-long tokens": skipped.get("long_tokens", 0),
        "files without a token": _files(skipped, "without_tokens"),
        "hidden files": _files(skipped, "hidden_files"),
    }
    told = ", ".join(f"{size:,} {name}" for name, size in sizes.items() if size)
    yield "skipped", f"{told} (see manifest.json)" if told else "nothing"


def _files(skipped: dict[str, Any], reason: str) -> int:
    return len(skipped.get(reason, [])) + int(skipped.get(f"more_{reason}", 0))


def summary(folder: str, manifest: Manifest) -> str:
    lines = f"Wrote {folder}", *(f"  {name:<17} {told}" for name, told in _lines(manifest))
    return "\n".join(map(shown, lines))
