"""Queries, jobs and exchange formats, on a model of CORPUS (lower-case tokens)."""

import json
import shutil
import sys
from functools import cache
from pathlib import Path

import numpy as np
from harness import BIN, HERE, PEERS, SCRATCH, Run, compare, datapath, main, measure, ours

import spark_embed

COMMAND, QUESTIONS = BIN / "spark-embed", datapath("questions-words.txt")


def timed(name: str, *command: object) -> Run:
    return measure(name, list(command), SCRATCH, score=False)


def gensim(*arguments: object) -> Run:
    return timed("gensim", PEERS / "bin/python", HERE / "peers/gensim_vectors.py", *arguments)


def mllib(*arguments: object) -> Run:
    return timed("MLlib", sys.executable, HERE / "peers/mllib_model.py", *arguments)


@cache
def model(corpus: Path) -> Path:
    """Ours. gensim gets the same vectors in its own format, which it loads fastest."""
    folder = ours("the model", corpus, epochs=5, sample=1e-3).output
    (file,) = spark_embed.export(folder, SCRATCH / "model.bin", "word2vec-binary")
    gensim("import", file, SCRATCH / "model.kv", "binary")
    return folder


def queries(corpus: Path) -> None:
    mine = timed("neighbors", COMMAND, "neighbors", model(corpus), "king")
    compare(mine, gensim("neighbors", SCRATCH / "model.kv", "king"))
    arguments = model(corpus), "--analogies", QUESTIONS, "--output", SCRATCH / "scores.json"
    mine = timed("analogies", COMMAND, "evaluate", *arguments)
    compare(mine, gensim("analogies", SCRATCH / "model.kv", QUESTIONS, SCRATCH / "theirs.json"))
    sections = json.loads((SCRATCH / "scores.json").read_text())["analogies"][QUESTIONS]["sections"]
    counts = {name: [part["correct"], part["asked"]] for name, part in sections.items()}
    print(
        "  the same in each section:", counts == json.loads((SCRATCH / "theirs.json").read_text())
    )


@cache
def converted(corpus: Path) -> Path:
    mllib("convert", model(corpus), SCRATCH / "mllib")
    return SCRATCH / "mllib"


def nearest(corpus: Path) -> None:
    saved, figures = converted(corpus), SCRATCH / "figures.json"
    mine = ours("nearest", model(corpus), "nearest")
    theirs = mllib("synonyms", saved, figures)
    sample = json.loads(figures.read_text())
    theirs.seconds += sample["seconds"] * (sample["words"] / sample["asked"] - 1)
    print(f"  {sample}; for all words, {theirs.seconds:.0f} s")
    compare(mine, theirs)


def transform(corpus: Path) -> None:
    saved = converted(corpus)
    runs = [ours("embed", corpus, "embed", model=model(corpus))]
    script = sys.executable, HERE / "peers/mllib_model.py", "transform_ours", model(corpus)
    runs.append(timed("spark_embed.ml", *script, corpus, SCRATCH / "ours"))
    theirs = mllib("transform", saved, corpus, SCRATCH / "theirs")
    runs.append(timed("no model", *script[:2], "floor", saved, corpus, SCRATCH / "floor"))
    for run in runs:
        compare(run, theirs)


def _exchange(kind: str, words: int = 1_000_000, dim: int = 300) -> None:
    """Random vectors. Each side goes between the file and its own format."""
    file, folder, native = (SCRATCH / f"{kind}.{end}" for end in ("file", "ours", "kv"))
    random = np.random.default_rng(0)
    with file.open("wb") as output:
        output.write(b"%d %d\n" % (words, dim))
        for word in range(words):
            output.write(b"w%d %b\n" % (word, random.standard_normal(dim, np.float32).tobytes()))
    if kind == "text":
        spark_embed.import_vectors(file, folder)
        spark_embed.export(folder, file, "word2vec-text", overwrite=True)
        shutil.rmtree(folder)
    mine = timed(f"import {kind}", COMMAND, "import", file, "--output", folder)
    compare(mine, gensim("import", file, native, kind))
    file.unlink()
    mine = timed(f"export {kind}", COMMAND, "export", folder, file, "--format", f"word2vec-{kind}")
    file.unlink()
    compare(mine, gensim("export", native, file, kind))


def binary(_: Path) -> None:
    _exchange("binary")


def text(_: Path) -> None:
    _exchange("text")


if __name__ == "__main__":
    main(__doc__, queries, nearest, transform, binary, text)
