from collections import Counter

import numpy as np
import pandas as pd
import pytest
from corpora import planted_topics, topic_purity

import spark_embed
from spark_embed.errors import InputError
from spark_embed.storage.folder import Folder

NEW = [line.replace("t0w0", "fresh") for line in planted_topics(seed=1)][:300]
NEW = [" ".join(word for word in line.split() if word[:2] != "t7") for line in NEW] + ["t6w6 t6w7"]


@pytest.fixture(scope="module")
def new_text(tmp_path_factory):
    (path := tmp_path_factory.mktemp("new") / "new.txt").write_text("\n".join(NEW))
    return path


def counts(output):
    return dict(pd.read_parquet(f"{output.path}/vocabulary")[["word", "count"]].values)


@pytest.mark.parametrize("method", ["skipgram", "glove"])
def test_continuing_adds_words_and_keeps_the_rest(model, topics_file, new_text, method):
    if method == "glove":
        model = spark_embed.train(topics_file, method="glove", dim=20, epochs=4)
    later = spark_embed.train(new_text, init_from=model, epochs=3)
    assert counts(later) == Counter(counts(model)) + Counter(" ".join(NEW).split())
    old, new = spark_embed.load(model), spark_embed.load(later)
    assert np.array_equal(
        spark_embed.load(later, "word")["t7w1"], spark_embed.load(model, "word")["t7w1"]
    )
    assert not np.array_equal(new["t0w1"], old["t0w1"]) and topic_purity(new) > 0.85
    assert new.neighbors("fresh", 1)[0][0][:2] == "t0"
    assert later.manifest["counts"]["new_words"] == 1


def test_decay_lets_stale_words_go(model, new_text):
    options = dict(decay=0.01, max_vocab=14, sample=0.01, epochs=1, rounds=1)
    later = spark_embed.train(
        spark_embed.tokenize(new_text, max_vocab=14), init_from=model, **options
    )
    assert set(counts(later)) == {"the", "of", "fresh", *(f"t0w{i}" for i in range(1, 12))}
    assert counts(later)["the"] == counts(model)["the"] // 100 + " ".join(NEW).split().count("the")
    assert later.manifest["counts"]["evicted_words"] == 85


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dim": 7}, "dim=20"),
        ({"keep_case": True}, "without keep_case"),
        ({"method": "cbow"}, 'method="skipgram"'),
    ],
)
def test_continuing_cannot_change_the_shape(model, new_text, options, message):
    with pytest.raises(InputError, match=message):
        spark_embed.train(new_text, init_from=model, **options)


def test_aligning_turns_both_matrices_and_names_what_moved(spark, run, model, tmp_path):
    swapped = {"t1w1": "t2w2", "t2w2": "t1w1"}
    lines = (" ".join(swapped.get(w, w) for w in line.split()) for line in planted_topics())
    (tmp_path / "text").write_text("\n".join(lines))
    plain = spark_embed.train(tmp_path / "text", dim=20, seed=2, sample=0, rounds=1)
    status, out, _ = run("align", plain.path, "--align-to", model.path, "--output", tmp_path / "a")
    alignment = Folder(tmp_path / "a").manifest["alignment"]
    assert status == 0 and set(list(alignment["moved_most"])[:2]) == set(swapped) and "t1w1" in out

    old, before, after = map(spark_embed.load, (model, plain, tmp_path / "a"))
    cosines = {word: after.unit[after.row(word)] @ old.unit[old.row(word)] for word in old.words}
    drift = dict(pd.read_parquet(tmp_path / "a/drift")[["word", "cosine"]].values)
    assert drift == pytest.approx(cosines, abs=1e-5)
    assert alignment["mean_cosine"] == pytest.approx(np.mean([*cosines.values()]), abs=1e-3)
    assert alignment["mean_cosine"] > 0.9
    contexts = [spark_embed.load(folder, "context").matrix for folder in (plain, tmp_path / "a")]
    assert after.matrix @ contexts[1].T == pytest.approx(before.matrix @ contexts[0].T, abs=1e-4)
    with pytest.raises(InputError, match="have 20 numbers"):
        spark_embed.train(tmp_path / "text", dim=8, align_to=model)


def test_an_aligned_language_model_predicts_as_before(model, topics_file):
    options = dict(method="nplm", dim=20, hidden=8, epochs=1, rounds=1)
    both = (spark_embed.train(topics_file, **options, **more) for more in ({}, {"align_to": model}))
    plain, turned = (spark_embed.LanguageModel(m).probabilities("t1w1 t1w2") for m in both)
    assert turned == pytest.approx(plain, rel=1e-3)
