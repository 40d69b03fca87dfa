"""Edges to walks and node vectors, and skip-gram on given pairs."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest

import spark_embed
from spark_embed.corpus.graph import blocks
from spark_embed.errors import InputError
from spark_embed.storage.folder import Folder


def walks(result):
    stored = Folder(result)
    words, tokens = stored.vocabulary()["word"].to_pylist(), stored.table("tokens")
    return [[words[at] for at in ids] for ids in tokens.sort_by("document")["ids"].to_pylist()]


@pytest.mark.parametrize("directed", [False, True])
def test_walks_follow_the_edges_on_one_block_or_several(spark, monkeypatch, directed):
    edges = [("hub", f"n{n}", 1) for n in range(20)] + [("n1", "n2", 2), ("n1", "n2", 1)]
    edges += [
        ("n2", "hub", 1),
        ("loop", "loop", 1),
        ("x", "y", 1),
        ("x", "never", 0),
        (None, "x", 1),
    ]
    frame = spark.createDataFrame(edges, "a string, b string, w int")
    options = {"edges": "a,b,w", "directed": directed, "walks": 3, "walk_length": 3}
    options |= {"q": 0.8} if directed else {}
    result = spark_embed.tokenize(frame, **options)
    found, allowed = walks(result), {(a, b) for a, b, weight in edges if weight}
    allowed |= set() if directed else {(b, a) for a, b in allowed}
    assert len(found) == 3 * 24 and {step for walk in found for step in pairwise(walk)} <= allowed
    assert ["loop"] * 3 in found and (["x", "y"] if directed else ["x", "y", "x"]) in found
    assert result.manifest["skipped"] == {"incomplete_rows": 1}
    monkeypatch.setattr(blocks, "BLOCK_ARCS", 20)
    assert walks(spark_embed.tokenize(frame.repartition(3), **options)) == found


@pytest.mark.parametrize("method", ["skipgram", "svd"])
def test_nodes_lie_with_their_own_community(spark, tmp_path, method):
    cliques = [[f"{name}{n}" for n in range(8)] for name in "abcd"]
    edges = [pair for clique in cliques for pair in combinations(clique, 2)] + [("a0", "b0")]
    (tmp_path / "graph.txt").write_text("\n".join(map(" ".join, edges)))
    model = spark_embed.train(tmp_path / "graph.txt", edges="1,2", method=method, dim=4)
    vectors = spark_embed.load(model)
    assert len(vectors) == 32
    assert all(
        near[0] == node[0] for node in vectors.words for near, _ in vectors.neighbors(node, 5)
    )


def test_skipgram_on_pairs_reaches_shifted_pmi_from_a_file_as_from_a_frame(spark, tmp_path):
    weights = np.random.default_rng(0).integers(50, 2000, (5, 4))
    rows = [(f"w{w}", f"c{c}", int(weights[w, c])) for w, c in np.ndindex(5, 4)]
    cells = pd.DataFrame(rows, columns=["word", "context", "weight"])
    cells.set_axis([*"abn"], axis=1).to_csv(tmp_path / "pairs.csv", index=False)
    options = {"dim": 8, "negative": 1, "noise_exponent": 1, "partitions": 2, "epochs": 20}
    model = Folder(spark_embed.train(tmp_path / "pairs.csv", pairs="a,b,n", **options))
    assert model.vocabulary("contexts")["word"].to_pylist() == ["c0", "c1", "c2", "c3"]
    scores = model.parameters("word")[1] @ model.parameters("context")[1].T
    # A context is never its own noise, so a pair's own draws are missing from the usual optimum.
    noise = (weights.sum(1, keepdims=True) - weights) * weights.sum(0) / weights.sum()
    assert scores == pytest.approx(np.log(weights / noise), abs=0.25)
    again = spark_embed.train(spark.createDataFrame(cells).repartition(3), **options)
    assert np.array_equal(spark_embed.load(again).matrix, spark_embed.load(model.name).matrix)
    with pytest.raises(InputError, match="cannot be read as text"):
        spark_embed.train(tmp_path / "pairs.csv", pairs="a,b", method="cbow")
