"""Node vectors. CORPUS is a CSV file of source,target. `pecanpy` needs that package in .venv-peers.

LABELS names a file with a node and its labels on each line.
"""

import os
from pathlib import Path

import numpy as np
from harness import Run, compare, main, ours, peer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

SHARED = dict(dim=128, walks=80, walk_length=40, window=10, epochs=1)


def _scored(run: Run) -> Run:
    """Micro-F1 with 90% of the nodes labelled, over ten splits (Perozzi et al., 2014)."""
    vectors = run.vectors()
    rows = [line.split() for line in Path(os.environ["LABELS"]).read_text().splitlines()]
    nodes, labels = [row[0] for row in rows], [row[1:] for row in rows]
    features = np.pad(vectors.unit, ((0, 1), (0, 0)))[vectors.rows_of(nodes)]
    truth, scores = MultiLabelBinarizer().fit_transform(labels), []
    for seed in range(10):
        order = np.random.default_rng(seed).permutation(len(nodes))
        asked, taught = order[: len(order) // 10], order[len(order) // 10 :]
        judge = OneVsRestClassifier(LogisticRegression(solver="liblinear"))
        chances = judge.fit(features[taught], truth[taught]).predict_proba(features[asked])
        # A node is given as many labels as it has.
        is_given = (-chances).argsort().argsort() < truth[asked].sum(axis=1)[:, None]
        scores.append(truth[asked][is_given].mean())
    print(f"  Micro-F1 {100 * np.mean(scores):.1f}", flush=True)
    return run


def defaults(edges: Path) -> None:
    for method in "skipgram", "svd":
        _scored(ours(method, edges, score=False, edges="source,target", method=method, dim=128))


def pecanpy(edges: Path) -> None:
    options = dict(edges="source,target", method="skipgram", **SHARED)
    mine = _scored(ours("the command", edges, score=False, **options))
    compare(mine, _scored(peer("PecanPy", "pecanpy_walks.py", edges, score=False, **SHARED)))


if __name__ == "__main__":
    main(__doc__, defaults, pecanpy)
