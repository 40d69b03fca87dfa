"""Sizes, settings and interfaces that nothing was tuned to, each against its peer."""

from functools import partial
from pathlib import Path

from harness import compare, main, on_standalone, ours, peer, through


def _against_gensim(interface, corpus: Path, method, dim, negative, partitions, epochs) -> None:
    shared = dict(negative=negative, epochs=epochs, sample=1e-3)
    print(f"{method}, dim {dim}, {partitions} partitions, {shared}", flush=True)
    run = interface(corpus, method=method, dim=dim, partitions=partitions, **shared)
    theirs = dict(sg=int(method == "skipgram"), vector_size=dim, alpha=0.05, **shared)
    compare(run, peer("gensim", "gensim_word2vec.py", corpus, **theirs))


def word2vec(corpus: Path) -> None:
    """CORPUS is lower-case tokens."""
    _against_gensim(partial(through, "function"), corpus, "skipgram", 50, 15, 32, epochs=2)
    _against_gensim(on_standalone, corpus, "cbow", 300, 5, 2, epochs=5)
    _against_gensim(partial(through, "ml"), corpus, "cbow", 50, 15, 2, epochs=5)


def svd(corpus: Path) -> None:
    """CORPUS may be raw text."""
    run = ours(
        "SVD, dim 300, 32 partitions", corpus, method="svd", sample=0, dim=300, partitions=32
    )
    compare(run, peer("SciPy", "scipy_svd.py", corpus, window=5, dim=300, solver="random"))


if __name__ == "__main__":
    main(__doc__, word2vec, svd)
