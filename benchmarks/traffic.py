"""The bytes that each stage moves on 16 and on 256 tasks. The machine need not be quiet."""

from pathlib import Path

from harness import logged, main, ours


def _growth(corpus: Path, job: str, **options) -> None:
    few, many = (logged(corpus, tasks, job, **options)[1] for tasks in (16, 256))
    print(f"{job} {options}: {many.moved / few.moved:.2f}x the bytes", flush=True)


def text(corpus: Path) -> None:
    for job in "tokenize_text", "phrases":
        _growth(corpus, job)


def pmi(corpus: Path) -> None:
    _growth(corpus, "pmi")


def matrix(corpus: Path) -> None:
    for method in "svd", "glove":
        _growth(corpus, "train", method=method)


def applying(corpus: Path) -> None:
    model = ours("the model", corpus, epochs=1).output
    _growth(corpus, "embed", model=model)
    _growth(model, "nearest")


if __name__ == "__main__":
    main(__doc__, text, pmi, matrix, applying)
