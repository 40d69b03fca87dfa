"""Subwords against fastText, at its defaults. CORPUS is lower-case tokens.

QUESTIONS may name a file of analogies, and PAIRS one of similarities such as Rare Words.
FT_MOD names the program of FT-Submit/ft-mod.
"""

import os
import tempfile
import time
from collections import Counter
from itertools import chain, pairwise, product
from pathlib import Path

import numpy as np
import pyarrow as pa
from harness import BIN, SCRATCH, Run, compare, datapath, main, measure, on_standalone, ours

import spark_embed
from spark_embed.config.settings import Word2VecSettings
from spark_embed.corpus.text.tokenizer import Tokenizer
from spark_embed.kernels.chunks import cut
from spark_embed.kernels.hashing import salt
from spark_embed.kernels.lanes import aligned_copy
from spark_embed.kernels.ngrams import Hasher, NgramRows
from spark_embed.kernels.word2vec.network import Network, TrainStats, Words, initial_rows
from spark_embed.kernels.word2vec.subwords import Subwords
from spark_embed.model.evaluate import evaluation
from spark_embed.model.exchange import fasttext_layout as layout
from spark_embed.model.query.vectors import Vectors

QUESTIONS = os.environ.get("QUESTIONS", datapath("questions-words.txt"))
OURS = dict(subwords=True, tokenizer="whitespace", epochs=5, sample=1e-4, noise_exponent=0.5)


def _scored(run: Run) -> Run:
    found = spark_embed.evaluate(run.output, QUESTIONS, os.environ.get("PAIRS", ()))
    figures = [f"analogy {found['analogies'][QUESTIONS]['accuracy']}"]
    figures += [f"pairs {pairs['spearman']}" for pairs in found["similarity"].values()]
    print(f"  {run.name}: {', '.join(figures)}", flush=True)
    return run


def _program(name: str, program: str, corpus: Path, saved: str, *flags: object) -> Run:
    """Its vectors are imported from the file with the extension `saved`, and scored as ours."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH))
    arguments = "-input", corpus, "-output", folder / "model", "-thread", os.cpu_count(), *flags
    run = measure(name, [program, "skipgram", *arguments], folder / "imported", score=False)
    spark_embed.import_vectors(folder / f"model.{saved}", run.output)
    return _scored(run)


def fasttext(corpus: Path) -> None:
    mine = [_scored(ours("the command", corpus, **OURS)), _scored(on_standalone(corpus, **OURS))]
    theirs = _program("fastText", "fasttext", corpus, "bin")
    for run in mine:
        compare(run, theirs)


def ft_mod(corpus: Path, dim: int = 128) -> None:
    mine = _scored(ours("the command", corpus, dim=dim, **OURS))
    flags = "-mode", "ns", "-dim", dim
    compare(mine, _program("ft-mod", os.environ["FT_MOD"], corpus, "vec", *flags))


def replicas(corpus: Path) -> None:
    """The machine need not be quiet."""
    for method, count in product(("skipgram", "cbow"), (2, 64)):
        _scored(ours(f"{method} on {count}", corpus, method=method, partitions=count, **OURS))


def designs(corpus: Path, epochs: int = 2) -> None:
    """One replica in this process, which composes its words often or seldom."""
    lines = [line.split() for line in corpus.read_text().splitlines()]
    counts = Counter(chain.from_iterable(lines))
    known = {word: count for word, count in counts.most_common() if count >= 5}
    rows, spelled = {word: row for row, word in enumerate(known)}, pa.array(list(known))
    ids = np.array([rows.get(word, -1) for line in lines for word in line], np.int32)
    text = cut(ids, np.int32([*map(len, lines)]), np.arange(len(lines)), 5, salt("deal"))
    settings = Word2VecSettings(**OURS)
    hasher, counts = Hasher.of(vars(settings)), np.array([*known.values()])
    words = Words(counts, None, subwords=(subwords := Subwords.of(spelled, hasher, counts)))
    run = epochs * len(ids)
    for tokens in 200, None, run // 40, run // 6:
        network, began = Network(settings, words), time.process_time()
        network._batch = tokens = tokens or network._batch
        starts = (initial_rows(1, shape, np.arange(shape.rows)) for shape in network.shapes)
        matrices = [*map(aligned_copy, starts)]
        for epoch, rates in enumerate(pairwise(np.linspace(0.05, 0, epochs + 1))):
            network.train(matrices, text.shuffled(salt(epoch)), rates, TrainStats())
        seconds = time.process_time() - began
        composed = NgramRows(hasher, subwords.buckets, matrices[2]).composed(spelled, matrices[0])
        vectors = Vectors(list(known), composed, Tokenizer(settings))
        score = evaluation.analogies(vectors, Path(QUESTIONS))["accuracy"]
        print(f"every {tokens:,} tokens: {seconds:.1f} s of one core, analogy {score}", flush=True)


def importing(_: Path, words: int = 2_000_000, buckets: int = 2_000_000, dim: int = 300) -> None:
    """Random numbers, in the sizes of fastText's published models. It takes 17 GB of disk."""
    random, file = np.random.default_rng(0), SCRATCH / "published.bin"
    training = 5, 5, 5, 5, 1, layout.NEGATIVE_SAMPLING, layout.CBOW
    sizes = buckets, 5, 5, 100, 1e-4, words, words, 0, words, -1
    block = random.random((100_000, dim), np.float32)
    with file.open("wb") as output:
        output.write(layout.HEADER.pack(layout.MAGIC, layout.VERSION, dim, *training, *sizes))
        entries = (b"word%d\0%b" % (n, layout.ENTRY.pack(words - n, 0)) for n in range(words))
        output.writelines(entries)
        for rows in words + buckets, words:
            output.write(layout.MATRIX.pack(False, rows, dim))
            output.writelines(block[: rows - start].data for start in range(0, rows, len(block)))
    command = [BIN / "spark-embed", "import", file, "--output", SCRATCH / "published"]
    measure(f"import of {file.stat().st_size / 1e9:.1f} GB", command, SCRATCH, score=False)


if __name__ == "__main__":
    main(__doc__, fasttext, ft_mod, replicas, designs, importing)
