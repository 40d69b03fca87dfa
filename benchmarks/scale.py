"""Large models, traffic and rounds. CORPUS is lower-case tokens; `million` makes its own."""

import json
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
from harness import BIN, SCRATCH, cluster, compare, flags_of, main, ours, scores, submitted

import spark_embed
from spark_embed.kernels import demand

WORDS, TOKENS = 1_000_000, 8_000_000
SGNS = dict(epochs=5, sample=1e-3)
LARGE = {
    "skipgram": dict(dim=300, epochs=1, partitions=2, sample=1e-3),
    "glove": dict(dim=300, epochs=1, window=2),
    "svd": dict(dim=300, window=2),
}
CAPPED = "--driver-memory", "1g", "--executor-memory", "2g"


def _zipf() -> Path:
    random, weights = np.random.default_rng(0), 1 / (np.arange(WORDS) + 2.7)
    drawn = random.choice(WORDS, TOKENS - WORDS, p=weights / weights.sum())
    ids = random.permutation(np.append(np.arange(WORDS), drawn))
    np.savetxt(path := SCRATCH / "zipf.txt", ids.reshape(-1, 50), "w%d")
    return path


def _planned(words: int, tokens: int, **options: object) -> dict:
    sizes = dict(vocabulary=words, tokens=tokens, executors=2, cores=1, **options)
    command = BIN / "spark-embed", "plan", "--json", *map(str, flags_of(sizes))
    return json.loads(subprocess.check_output(command))


def _large(name: str, source: Path, running: tuple, shared: bool, **options: object) -> Path:
    """The driver's JVM has a heap of 1 GB, and its Python is killed above 1 GB."""
    spark = "--master", running[0], *CAPPED, "--conf", f"spark.embed.sharedDisk={shared}"
    run = submitted(name, source, spark=spark, cluster_pid=running[1], driver_limit=1e9, **options)
    if method := options.get("method"):
        print(
            "  measured:",
            {key: run.manifest.get(key) for key in ("last_round", "seconds", "counts")},
        )
        print(
            "  planned: ",
            _planned(WORDS, TOKENS, **LARGE[method], method=method, min_count=1),
            flush=True,
        )
    return run.output


def million(_: Path, methods=("skipgram", "glove", "svd"), shared=True) -> None:
    """1M words x 300 on a standalone cluster."""
    text, held, models = _zipf(), SCRATCH / "held.txt", []
    held.write_text("".join(text.read_text().splitlines(keepends=True)[:2000]))
    with cluster() as running:
        for method in methods:
            options = dict(LARGE[method], method=method, min_count=1)
            options |= {"tolerance": 1} if method == "svd" else {}
            models.append(_large(method, text, running, shared, **options))
        if len(models) > 1:
            _large("align", models[0], running, shared, job="align", align_to=models[1])
            _large("evaluate", models[0], running, shared, job="evaluate", held_out=held)


def million_unshared(corpus: Path) -> None:
    million(corpus, ("skipgram",), shared=False)


def planned(corpus: Path) -> None:
    for options in (dict(), dict(partitions=32, dim=300, epochs=1), dict(method="svd")):
        run = ours(str(options), corpus, **options)
        counts, rounds = run.manifest["counts"], run.manifest["settings"].get("rounds")
        print("  measured:", rounds or run.manifest["passes"], run.manifest.get("last_round"))
        print("  planned: ", _planned(counts["vocabulary"], counts["known_tokens"], **options))


def threads(corpus: Path) -> None:
    apart, shared = (
        submitted(
            f"{n} threads a replica", corpus, spark=("--conf", f"spark.task.cpus={n}"), **SGNS
        )
        for n in (1, 2)
    )
    compare(shared, apart)
    print("  training:", [run.manifest["seconds"]["train"] for run in (apart, shared)])


def pool(corpus: Path) -> None:
    """Scores only. A small model is treated as a large one, to see what pooled noise costs."""
    tokens, usual = spark_embed.tokenize(corpus), demand.SMALL_MODEL_BYTES
    for demand.SMALL_MODEL_BYTES in (usual, 0):
        model = spark_embed.train(tokens, partitions=32, **SGNS)
        print(model.manifest["last_round"], scores(spark_embed.load(model)), flush=True)


def rounds(corpus: Path) -> None:
    """Scores only: two epochs, by the tokens between two merges."""
    tokens = spark_embed.tokenize(corpus)
    for count, merges in [(1, 1), *product([2], (1, 2, 4)), *product([32], (3, 6, 12, 24))]:
        model = spark_embed.train(tokens, partitions=count, rounds=merges, epochs=2, sample=1e-3)
        print(f"{count} partitions, {merges} rounds:", scores(spark_embed.load(model)), flush=True)


def automatic(corpus: Path) -> None:
    for count in (2, 32):
        run = ours(f"{count} partitions", corpus, partitions=count, **SGNS)
        print(" ", run.manifest["settings"]["rounds"], "rounds", run.manifest["seconds"])


if __name__ == "__main__":
    main(__doc__, million, million_unshared, planned, threads, pool, rounds, automatic)
