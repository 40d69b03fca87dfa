import numpy as np
import pyarrow as pa
import pytest
from corpora import chunks_of
from hypothesis import given
from hypothesis import strategies as st

from spark_embed.config.settings import for_stage
from spark_embed.kernels.lanes import aligned_copy
from spark_embed.kernels.ngrams import Hasher, NgramRows, places
from spark_embed.kernels.word2vec.network import Network, TrainStats, Words
from spark_embed.kernels.word2vec.subwords import SHARERS, Subwords

WORDS = [f"item-{number:02}" for number in range(30)] + ["a", "größe", "aaaaaaaaaaaaaaaaaaaaaaaaa"]
COUNTS = 1000 // np.arange(1, len(WORDS) + 1)


def buckets_of(word, hasher):
    """Letter by letter, as fastText's description has it."""
    marked, found = f"<{word}>", []
    for start in range(len(marked) * (word != "</s>")):
        for n in range(hasher.min_n, min(hasher.max_n, len(marked) - start) + 1):
            if n > 1 or 0 < start < len(marked) - 1:
                code = 2166136261
                for byte in marked[start : start + n].encode():
                    code = (code ^ (byte | 0xFFFFFF00 * (byte > 127))) * 16777619 % 2**32
                found.append(code % hasher.buckets)
    return found


@given(
    st.lists(st.text(max_size=9) | st.sampled_from(["</s>", "größe", "中文😀"]), max_size=6),
    st.integers(1, 5),
    st.integers(0, 8),
    st.sampled_from([1, 97, 2_000_000]),
)
def test_the_buckets_are_fasttexts(words, min_n, more, buckets):
    hasher = Hasher(min_n, min_n + more, buckets)
    first, ids = hasher(pa.array(["skipped", *words])[1:])
    found = [some.tolist() for some in np.split(ids, first[1:])[:-1]]
    assert found == [buckets_of(word, hasher) for word in words]


@given(st.lists(st.integers(-1, 300)), st.sets(st.integers(0, 200)))
def test_ids_are_found_among_rising_ones(ids, held):
    rising = sorted(held)
    found = places(np.array(ids, np.int32), np.array(rising, np.int32))
    assert found.tolist() == [rising.index(one) if one in held else -1 for one in ids]


def test_a_vector_is_the_mean_of_its_rows():
    random, hasher = np.random.default_rng(0), Hasher(3, 6, 50)
    whole, own = random.normal(size=(2, 50, 4)).astype(np.float32)
    whole[1::2], own, words = 0, own[: len(WORDS)], pa.array(WORDS)
    rows = NgramRows(hasher, np.arange(0, 50, 2), whole[::2])
    each = [whole[buckets_of(word, hasher)] for word in WORDS]
    assert rows.unseen(words) == pytest.approx(np.array([r.mean(axis=0) for r in each]), abs=1e-6)
    expected = np.array([np.vstack(both).mean(axis=0) for both in zip(each, own, strict=True)])
    assert rows.composed(words, own) == pytest.approx(expected, abs=1e-6)
    assert rows.own(words, np.float32(expected)) == pytest.approx(own, abs=1e-4)


@pytest.mark.parametrize("loss", ["negative", "hierarchical"])
@pytest.mark.parametrize("method", ["skipgram", "cbow"])
def test_each_row_takes_the_step_of_its_words_and_a_crowded_row_less(method, loss):
    settings = for_stage("train", {"method": method, "loss": loss, "dim": 11, "sample": 0})
    subwords = Subwords.of(pa.array(WORDS), hasher := Hasher(3, 6, 100_000), COUNTS)
    assert set(subwords.buckets) == {b for word in WORDS for b in buckets_of(word, hasher)}
    plain = Words.of(settings, COUNTS, None)
    network, random = Network(settings, plain._replace(subwords=subwords)), np.random.default_rng(0)
    own, outputs, ngrams = (random.normal(size=shape[1:]) / 2 for shape in network.shapes)
    spelled = np.zeros((len(WORDS), len(ngrams)))
    for row, word in zip(spelled, WORDS, strict=True):
        np.add.at(row, subwords.rows[buckets_of(word, hasher)], 1)
    composed = (own + spelled @ ngrams) / (1 + spelled.sum(axis=1, keepdims=True))
    seen = [*range(2, len(WORDS))]
    text = chunks_of([seen, seen[::-2]], settings.window)

    expected = [aligned_copy(composed), aligned_copy(outputs)]
    Network(settings, plain).train(expected, text, (0.05, 0.05), TrainStats())
    found = [aligned_copy(matrix) for matrix in (own, outputs, ngrams)]
    network.train(found, text, (0.05, 0.05), TrainStats())
    steps, sharers = expected[0][:, :11] - composed, spelled[seen].sum(axis=0)
    assert sharers.max() > SHARERS and abs(steps[seen]).max(axis=1).min() > 1e-3
    scales = SHARERS / np.maximum(sharers, SHARERS)
    assert found[0][:, :11] == pytest.approx(own + steps, abs=1e-4)
    assert found[1] == pytest.approx(expected[1], abs=1e-4)
    assert found[2][:, :11] == pytest.approx(ngrams + (spelled * scales).T @ steps, abs=1e-4)


def test_a_row_that_many_words_share_is_less_stiff_than_their_visits_say():
    words, hasher = [f"{letter}ung" for letter in "abcdefgh"], Hasher(3, 6, 100_000)
    subwords = Subwords.of(pa.array(words), hasher, np.full(8, 5))
    first, *_, last = subwords.stiffness[subwords.rows[buckets_of("aung", hasher)]]
    assert (first, last) == pytest.approx((1, 1 / 8 + 1 / 11))  # <au, and ng> in words of 11 rows
