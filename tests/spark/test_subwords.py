"""Unseen words, in every stage and query."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from corpora import ENDINGS, STEMS, inflected_topics

import spark_embed
from spark_embed import ml
from spark_embed.engine.settings import configured
from spark_embed.errors import InputError
from spark_embed.model import lookup, subwords
from spark_embed.model.embed import pooler

UNSEEN = [stem + "heit" for stem in STEMS]


def keeps_to_stems(vectors, stems=STEMS):
    nearest = {stem: vectors.neighbors(stem + "heit", 5) for stem in stems}
    return all(word.startswith(stem) for stem in stems for word, _ in nearest[stem])


def test_an_unseen_form_lands_among_its_stems_and_only_used_buckets_are_stored(subword_model):
    vectors = spark_embed.load(subword_model)
    assert keeps_to_stems(vectors) and "apfelheit" not in vectors
    assert np.array_equal(vectors["Größeheit"], vectors["größeheit"])
    assert vectors.similarity("apfelheit", "apfel") > vectors.similarity("apfelheit", "wolke")
    assert vectors.odd_one_out(["apfelheit", "apfel", "wolkeheit", "apfeln"]) == "wolkeheit"
    used = np.unique(vectors.ngrams.hasher(pa.array(vectors.words)).ids)
    assert [row.bucket for row in subword_model["ngrams"].sort("bucket").collect()] == used.tolist()
    with pytest.raises(InputError, match="not in the vocabulary"):
        vectors["q"]


def test_the_commands_say_what_is_composed(run, subword_model, tmp_path):
    status, printed, _ = run("neighbors", subword_model.path, "apfelheit", "apfel")
    assert status == 0 and printed.count("(composed from n-grams)") == 1
    _, printed, told = run("analogy", subword_model.path, "apfel", "apfeln", "wolkeheit", "--json")
    (answers,) = json.loads(printed).values()
    assert answers[0]["word"].startswith("wolke") and "composed" in told
    (tmp_path / "pairs").write_text(
        "apfel apfelheit 9\napfel apfeln 8\napfel wolkeheit 1\nq apfel 2"
    )
    (found,) = spark_embed.evaluate(subword_model.name, similarity=tmp_path / "pairs")[
        "similarity"
    ].values()
    assert (found["asked"], found["composed"], found["skipped"]) == (3, 2, 1)
    assert found["spearman"] >= 0.5


@pytest.mark.parametrize("options", [{"method": "cbow"}, {"loss": "hierarchical"}])
def test_the_bits_do_not_depend_on_the_tasks(spark, subword_model, options, monkeypatch):
    text = Path(subword_model).parent / "text.txt"
    options = options | {"subwords": True, "dim": 12, "partitions": 5, "rounds": 2, "sample": 0}
    usual = spark_embed.load(spark_embed.train(text, **options))
    monkeypatch.setattr(subwords, "BLOCK_BYTES", 480)
    monkeypatch.setattr(lookup, "OWNER_BYTES", 10_000)
    with configured(spark, {"spark.embed.tasks": 3}):
        other = spark_embed.load(spark_embed.train(text, **options))
    assert keeps_to_stems(usual) and np.array_equal(usual.matrix, other.matrix)
    assert np.array_equal(usual.ngrams.rows, other.ngrams.rows)


def test_continuing_keeps_the_ngrams_and_aligning_turns_them(spark, subword_model):
    old = spark_embed.load(subword_model)
    text = spark.createDataFrame(
        [[line] for line in inflected_topics(stems=["pinsel", "apfel"])], ["text"]
    )
    still = spark_embed.load(
        spark_embed.train(text, init_from=subword_model, learning_rate=1e-6, rounds=1, epochs=1)
    )
    for word in [*old.words, *UNSEEN]:
        assert still[word] == pytest.approx(old[word], abs=0.01)
    more = spark_embed.train(text, init_from=subword_model, rounds=2)
    assert keeps_to_stems(before := spark_embed.load(more), [*STEMS, "pinsel"])
    turned = spark_embed.load(spark_embed.align(more, align_to=subword_model))
    pairs = [(unseen, stem) for unseen in UNSEEN for stem in STEMS]
    assert [turned.similarity(*p) for p in pairs] == pytest.approx(
        [before.similarity(*p) for p in pairs], abs=1e-5
    )
    with pytest.raises(InputError, match="made with max_n=6"):
        spark_embed.train(text, init_from=subword_model, max_n=5)


def test_what_cannot_work_with_subwords_is_refused(model, subword_model, topics_file):
    for options, cause in [
        ({"min_n": 2}, "no effect"),
        ({"subwords": True, "min_n": 7}, "above max_n"),
        ({"subwords": True, "method": "nplm"}, "no effect"),
        ({"subwords": True, "vectors": "sum"}, "another space"),
        ({"subwords": True, "init_from": model}, "made without subwords"),
    ]:
        with pytest.raises(InputError, match=cause):
            spark_embed.train(topics_file, **options)


def test_an_unseen_phrase_is_composed_too(spark):
    lines = [[f"new york {line} old town"] for line in inflected_topics(300)]
    options = {"phrases": 1, "phrase_threshold": 1, "dim": 8, "rounds": 1, "subwords": True}
    vectors = spark_embed.load(spark_embed.train(spark.createDataFrame(lines, ["text"]), **options))
    assert "new_york" in vectors.words and vectors.neighbors("New Yorker", 1)[0][0] == "new_york"


def test_documents_use_unseen_words_in_every_interface(spark, subword_model, monkeypatch):
    texts = ["Apfelheit apfel q", "q", " ".join(UNSEEN), *(f"wolke{end}x wolke" for end in ENDINGS)]
    frame, vectors = (
        spark.createDataFrame([[t] for t in texts], ["text"]),
        spark_embed.load(subword_model),
    )
    expected = vectors.text_vectors(texts)
    assert expected[0] == pytest.approx((vectors["apfelheit"] + vectors["apfel"]) / 2)
    stage = ml.Word2VecModel(subword_model).setInputCol("text").setOutputCol("v")
    assert np.array_equal([row.v for row in stage.transform(frame).collect()], expected)
    assert stage.findSynonymsArray("apfelheit", 1)[0][0].startswith("apfel")
    for held in pooler.HELD_BYTES, 5000:
        monkeypatch.setattr(pooler, "HELD_BYTES", held)
        found = pd.read_parquet(f"{spark_embed.embed(frame, model=subword_model).path}/documents")
        found = found.sort_values("position")
        assert np.array_equal(np.stack(found["vector"]), expected)
        assert found[["known_tokens", "composed_tokens"]][:3].values.tolist() == [
            [1, 1],
            [0, 0],
            [0, 6],
        ]


def test_ids_that_all_share_their_ngrams_train(spark):
    random = np.random.default_rng(0)
    rows = [
        [[f"SKU-2026-EU-{group:02}{item:02}" for item in random.integers(40, size=30)]]
        for group in random.integers(20, size=3000)
    ]
    frame = spark.createDataFrame(rows, ["text"])
    vectors = spark_embed.load(
        spark_embed.train(frame, subwords=True, whole_row=True, dim=16, partitions=4, rounds=4)
    )
    assert (
        np.mean([vectors.neighbors(word, 1)[0][0][:-2] == word[:-2] for word in vectors.words])
        > 0.95
    )
