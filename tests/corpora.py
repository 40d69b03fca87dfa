"""Small corpora with a known structure."""

import numpy as np

from spark_embed.kernels.chunks import cut
from spark_embed.kernels.hashing import salt

TOPICS, WORDS = 8, 12


def planted_topics(lines=2400, seed=0):
    """Each line keeps mostly to one topic, among filler words. The lines are sorted by topic."""
    rng = np.random.default_rng(seed)
    for line in range(lines):
        size = rng.integers(5, 25)
        topics = np.where(
            rng.random(size) < 0.9, line * TOPICS // lines, rng.integers(TOPICS, size=size)
        )
        words = [f"t{topic}w{rng.integers(WORDS)}" for topic in topics]
        yield " ".join(w if rng.random() < 0.8 else rng.choice(["the", "of"]) for w in words)


def topic_purity(vectors):
    """The share of each word's five nearest neighbours that are of its own topic."""
    words = [word for word in vectors.words if word[1].isdigit()]
    assert len(words) == TOPICS * WORDS
    return np.mean([near[:2] == w[:2] for w in words for near, _ in vectors.neighbors(w, 5)])


def chunks_of(documents, margin):
    ids = np.array([word for document in documents for word in document], np.int32)
    lengths = np.array([len(document) for document in documents], np.int32)
    return cut(ids, lengths, np.arange(len(documents)), margin, salt(0))


STEMS = "apfel", "größe", "kuchen", "wolke", "дерево", "zimmer"
ENDINGS = "", "n", "es", "chen", "lein", "haft", "los", "bar"


def inflected_topics(lines=1500, seed=0, stems=STEMS):
    """Each line holds forms of one stem, so an unseen form belongs with its stem's others."""
    rng = np.random.default_rng(seed)
    for line in range(lines):
        yield " ".join(stems[line % len(stems)] + end for end in rng.choice(ENDINGS, 12))


def ring_log(users=400, items=60, seed=0):
    """Each user goes round a ring of items, a minute a step, so the next item is known."""
    import pandas as pd  # The kernels' tests run without it on Arm.

    rng = np.random.default_rng(seed)
    rows = [
        (f"u{user}", f"i{(start + step) % items}", 1_700_000_000 + 1000 * user + 60 * step)
        for user, start in enumerate(rng.integers(items, size=users))
        for step in range(rng.integers(3, 12))
    ]
    return pd.DataFrame(rows, columns=["user", "item", "time"]).sample(frac=1, random_state=seed)
