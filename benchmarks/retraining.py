"""Aligning and continuing. Scores only. CORPUS is lower-case tokens."""

from pathlib import Path

from harness import SCRATCH, main, scores

import spark_embed


def align(corpus: Path) -> None:
    tokens = spark_embed.tokenize(corpus)
    first = spark_embed.train(tokens, epochs=5, sample=1e-3)
    second = spark_embed.train(tokens, epochs=5, sample=1e-3, seed=2, align_to=first)
    print("two seeds:", second.manifest["alignment"], scores(spark_embed.load(second)), flush=True)


def continued(corpus: Path) -> None:
    """The first four fifths of the lines, and then the rest."""
    lines = corpus.read_text().splitlines(keepends=True)
    old, new = SCRATCH / "old.txt", SCRATCH / "new.txt"
    old.write_text("".join(lines[: len(lines) * 4 // 5]))
    new.write_text("".join(lines[len(lines) * 4 // 5 :]))
    first = spark_embed.train(old)
    print("the old text:", scores(spark_embed.load(first)), flush=True)
    for rate in (None, 0.05):
        later = spark_embed.train(new, init_from=first, align_to=first, learning_rate=rate)
        cosine = later.manifest["alignment"]["mean_cosine"]
        print(
            f"continued at {later.manifest['settings']['learning_rate']:.3g}:",
            scores(spark_embed.load(later)),
            cosine,
            flush=True,
        )


if __name__ == "__main__":
    main(__doc__, align, continued)
