"""Time against cores: the command on the real ones, and replays of event logs on more.

EVENT_LOGS may name a folder in which to keep the logs.
"""

import json
import subprocess
from pathlib import Path

from harness import BIN, Run, flags_of, logged, main, ours

SIZING = "method", "dim", "sample", "epochs", "loss", "window"


def planned(run: Run, cores: int) -> dict:
    """What `plan` says of a run that has ended."""
    counts, settings = run.manifest["counts"], run.manifest["settings"]
    sizes = dict(vocabulary=counts["vocabulary"], tokens=counts["known_tokens"], cores=cores)
    flags = flags_of(sizes | {name: settings[name] for name in SIZING if name in settings})
    flags += ["--subwords"] * bool(settings.get("subwords"))
    return json.loads(
        subprocess.check_output([BIN / "spark-embed", "plan", "--json", *map(str, flags)])
    )


def _describe(run: Run, cores: int) -> None:
    told = run.manifest["settings"] | run.manifest["counts"] | run.manifest
    shown = "partitions", "rounds", "passes", "cells", "seconds", "last_round"
    print("  measured:", {name: told[name] for name in shown if name in told})
    print("  planned: ", planned(run, cores), flush=True)


def _against_the_command(corpus: Path, sizes: tuple[int, ...], **options) -> None:
    _describe(command := ours("the command", corpus, **options), 2)
    for cores in sizes:
        run, log = logged(corpus, cores, **options)
        _describe(run, cores)
        ratio = command.seconds / log.seconds(run.seconds, cores)
        print(f"  {ratio:.2f}x the command", flush=True)


def skipgram(corpus: Path) -> None:
    _against_the_command(corpus, (16,))


def cbow(corpus: Path) -> None:
    _against_the_command(corpus, (16,), method="cbow")


def subwords(corpus: Path) -> None:
    _against_the_command(corpus, (16,), subwords=True, epochs=5)


def large(corpus: Path) -> None:
    _against_the_command(corpus, (16, 64), dim=300, epochs=2)


def svd(corpus: Path) -> None:
    _against_the_command(corpus, (16,), method="svd")


def svd_large(corpus: Path) -> None:
    _against_the_command(corpus, (16,), method="svd", dim=300)


def glove_large(corpus: Path) -> None:
    _against_the_command(corpus, (16,), method="glove", dim=300)


def small(corpus: Path) -> None:
    """More cores than the job can use."""
    _against_the_command(corpus, (16, 256), epochs=1)


if __name__ == "__main__":
    main(__doc__, skipgram, cbow, subwords, large, small, svd, svd_large, glove_large)
