import json

import numpy as np
import pytest

import spark_embed
from spark_embed.config.settings import TextSettings
from spark_embed.corpus.text.tokenizer import Tokenizer
from spark_embed.errors import InputError
from spark_embed.model.query.vectors import Vectors

WORDS = [f"w{i}" for i in range(200)]
MATRIX = np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32)
OURS = Vectors(WORDS, MATRIX, Tokenizer(TextSettings()))


def alike(ours, theirs):
    same_words = [word for word, _ in ours] == [word for word, _ in theirs]
    return same_words and dict(ours) == pytest.approx(dict(theirs), rel=1e-3)


def test_answers_agree_with_gensim(gensim):
    (judge := gensim.models.KeyedVectors(8)).add_vectors(WORDS, MATRIX)
    assert OURS.similarity("W1", "w2") == pytest.approx(judge.similarity("w1", "w2"), abs=1e-6)
    assert alike(
        OURS.neighbors(["w1", "w2"], minus=["w3"]), judge.most_similar(["w1", "w2"], ["w3"])
    )
    assert alike(OURS.analogy("w3", "w1", "w2"), judge.most_similar(["w1", "w2"], ["w3"]))
    theirs = judge.most_similar_cosmul(["w1", "w2"], ["w3"])
    assert alike(OURS.analogy("w3", "w1", "w2", rule="mul"), theirs)
    assert OURS.odd_one_out(WORDS[:6]) == judge.doesnt_match(WORDS[:6])


def test_a_query_by_vector_keeps_its_best_match():
    assert OURS.neighbors(3 * MATRIX[7], 1) == [("w7", pytest.approx(1))]
    assert OURS.neighbors(np.zeros(8), 1) == [("w0", 0)]
    for wrong in (np.ones(9), np.full(8, np.nan)):
        with pytest.raises(InputError, match="8 finite numbers"):
            OURS.neighbors(wrong)


def test_the_vector_of_a_text_is_the_mean_of_its_known_words():
    assert OURS.text_vector("W1, w1 and w5!") == pytest.approx(MATRIX[[1, 1, 5]].mean(axis=0))
    assert not OURS.text_vector("nothing known").any()


def test_the_analogy_command(run, model):
    (answers,) = json.loads(
        run("analogy", model.path, "t1w1", "t1w2", "t5w1", "--json")[1]
    ).values()
    assert answers[0]["word"][:2] == "t5" and answers[0]["word"] != "t5w1"


@pytest.fixture(scope="module")
def items(spark):
    rows = [(["new york", "new_york", "a\nb", "é\u00a0"] * 9,)] * 50
    return spark_embed.train(spark.createDataFrame(rows), dim=5, sample=0, rounds=1, epochs=1)


@pytest.mark.parametrize("format", ["word2vec-text", "word2vec-binary", "glove"])
def test_gensim_reads_an_export_exactly(gensim, run, items, tmp_path, format):
    assert run("export", items.path, tmp_path / "out", "--format", format)[0] == 0
    options = dict(binary=format.endswith("binary"), no_header=format == "glove")
    read = gensim.models.KeyedVectors.load_word2vec_format(tmp_path / "out", **options)
    assert read.index_to_key == ["a_b", "new_york_", "new_york", "é_"]
    assert np.array_equal(read.vectors, spark_embed.load(items).matrix)
    assert run("export", items.path, tmp_path / "out", "--format", format)[0] == 2


def test_the_projector_gets_two_files(model, tmp_path):
    tensor, labels = spark_embed.export(model, tmp_path / "out.tsv", "projector")
    vectors = spark_embed.load(model)
    assert labels.read_text().splitlines() == vectors.words
    assert np.array_equal(np.loadtxt(tensor, np.float32, delimiter="\t"), vectors.matrix)
    assert sorted(tmp_path.iterdir()) == [labels, tensor]
