import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from spark_embed.config.events import ChoiceSettings
from spark_embed.corpus.text.tokenized import Tokenized
from spark_embed.kernels.norms import unit_rows
from spark_embed.model.evaluate import baselines
from spark_embed.model.query.recommender import Catalogue, Recommender

RANDOM = np.random.default_rng(0)
WORDS, CONTEXTS = (unit_rows(RANDOM.standard_normal((150, 8), np.float32)) for _ in range(2))
COUNTS = np.arange(150, 0, -1)
CATALOGUE = Catalogue(pa.array([*map(str, range(150))]), COUNTS, WORDS, CONTEXTS)


@given(
    st.lists(st.lists(st.integers(0, 160), max_size=6), min_size=1, max_size=3),
    st.none() | st.sets(st.integers(0, 149), min_size=1),
    st.integers(1, 12),
    st.booleans(),
)
def test_lists_follow_the_formula(histories, allowed, top, seen):
    settings = ChoiceSettings(recency=0.5, popularity=0.2, likeness=0.4, include_seen=seen)
    recommender = Recommender(CATALOGUE, settings, allowed and [*map(str, allowed)])
    lists = pa.array([[*map(str, items)] for items in histories], pa.list_(pa.string()))
    (found,) = recommender(Tokenized.from_lists(lists), top)
    for row, history in enumerate(histories):
        known, scores = [item for item in history if item < 150], COUNTS / COUNTS.sum()
        if known:
            query = sum(0.5**age * WORDS[item] for age, item in enumerate(reversed(known)))
            scores = (
                (CONTEXTS + 0.4 * WORDS) @ query / np.linalg.norm(query) * (COUNTS / 150) ** 0.2
            )
        offered = [item for item in allowed or range(150) if seen or item not in known]
        best, there = (
            sorted(offered, key=lambda i: -scores[i])[:top],
            np.isfinite(found.scores[row]),
        )
        assert found.items[row, there].tolist() == best and found.is_popular[row] == (not known)
        assert found.scores[row, there] == pytest.approx(scores[best], abs=1e-5)


def test_the_baselines_agree_with_dense_sums():
    dense = np.float32(RANDOM.random((300, 40)) < RANDOM.random(40) / 3)
    every, asked = sparse.csr_array(dense), sparse.csr_array(dense[:50])
    unit = unit_rows(dense.T)
    scores = dense[:50] @ (unit @ unit.T) * (1 - dense[:50])
    for row, items in enumerate(baselines.item_knn(every, asked, 5, False)):
        found = np.where(items >= 0, scores[row, items], 0)
        assert found == pytest.approx(np.sort(scores[row])[::-1][:5], abs=1e-5)
    for row, items in enumerate(baselines.popular(counts := dense.sum(axis=0), asked, 5, False)):
        assert [*counts[items]] == sorted(counts[dense[row] == 0], reverse=True)[:5]
