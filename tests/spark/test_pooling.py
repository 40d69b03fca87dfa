"""Weighted document vectors, in the three interfaces, and the columns that go with them."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from corpora import planted_topics
from pyspark.ml import Pipeline, PipelineModel

import spark_embed
from spark_embed import ml
from spark_embed.engine.settings import configured
from spark_embed.errors import InputError
from spark_embed.model.embed import pooler
from spark_embed.model.query import pooling

TEXTS = [*planted_topics(60, seed=1), "", "unknown the"]
LATER = ["t1w1 the t1w2", "of t5w5 unknown"]


def frame_of(spark, texts):
    return spark.createDataFrame([[text] for text in texts], ["text"])


def vectors_in(output):
    return np.stack(pd.read_parquet(f"{output.path}/documents").sort_values("position")["vector"])


def reference(vectors, kind, shares=None):
    """Of TEXTS and LATER, fitted to TEXTS."""
    known = [[word for word in text.split() if word in vectors] for text in TEXTS + LATER]
    seen = Counter(word for words in known[: len(TEXTS)] for word in set(words))

    def weight(word):
        if kind == "idf":
            return np.log((1 + len(TEXTS)) / (1 + seen[word])) + 1
        return 1e-3 / (1e-3 + shares[word])

    rows = np.zeros((len(known), vectors.matrix.shape[1]))
    for row, words in zip(rows, known, strict=True):
        total = sum(map(weight, words)) if kind == "idf" else len(words)
        row += sum(weight(word) * vectors[word] / total for word in words)
    first = np.linalg.svd(rows[: len(TEXTS)])[2][0] * (kind == "sif")
    return rows - np.outer(rows @ first, first)


@pytest.mark.parametrize(("kind", "frequencies"), [("idf", None), ("sif", None), ("sif", "model")])
def test_later_documents_and_queries_land_in_the_fitted_space(spark, model, kind, frequencies):
    vectors, options = spark_embed.load(model), {"frequencies": frequencies} if frequencies else {}
    counts = Counter(dict(zip(vectors.words, vectors.counts, strict=True)))
    if not frequencies:
        counts = Counter(word for text in TEXTS for word in text.split() if word in vectors)
    expected = reference(
        vectors, kind, {word: counts[word] / counts.total() for word in vectors.words}
    )
    fitted = spark_embed.embed(frame_of(spark, TEXTS), model=model, pooling=kind, **options)
    later = spark_embed.embed(frame_of(spark, LATER), model=model, pooling_from=fitted)
    found = np.vstack([vectors_in(fitted), vectors_in(later)])
    assert found == pytest.approx(expected, abs=1e-5)
    assert np.array_equal(vectors.text_vector(LATER[0], later), found[-2])
    assert np.array_equal(
        vectors.text_vectors(TEXTS + LATER, vectors.fit_pooling(TEXTS, kind, **options)), found
    )
    stage = ml.Word2VecModel(model).setInputCol("text").setOutputCol("v").withPooling(fitted)
    assert np.array_equal(
        [row.v for row in stage.transform(frame_of(spark, LATER)).collect()], found[-2:]
    )


def test_the_fit_depends_neither_on_the_tasks_nor_on_the_models_size(spark, model, monkeypatch):
    monkeypatch.setattr(pooling, "SAMPLE_DOCUMENTS", 20)
    vectors = spark_embed.load(model)
    expected = vectors.text_vectors(TEXTS, vectors.fit_pooling(TEXTS, unit_length=True))
    assert np.linalg.norm(expected, axis=1) == pytest.approx([1] * 60 + [0, 1])
    monkeypatch.setattr(pooler, "HELD_BYTES", 3000)
    with configured(spark, {"spark.embed.tasks": 3}):
        output = spark_embed.embed(
            frame_of(spark, TEXTS), model=model, pooling="sif", unit_length=True
        )
    assert np.array_equal(vectors_in(output), expected)


def test_an_imported_model_takes_frequencies_from_its_ranks(run, model, tmp_path):
    spark_embed.export(model, tmp_path / "v.txt", "word2vec-text")
    spark_embed.import_vectors(tmp_path / "v.txt", tmp_path / "m")
    (tmp_path / "text").write_text("\n".join(TEXTS))
    arguments = tmp_path / "text", "--model", tmp_path / "m", "--pooling", "sif"
    arguments += "--frequencies", "model"
    status, printed, _ = run("embed", *arguments, "--output", tmp_path / "out")
    assert status == 0 and "sif, with frequencies from the model's ranks" in printed
    weights = pd.read_parquet(tmp_path / "out/weights")["weight"].to_numpy()
    shares = 1e-3 / weights - 1e-3
    assert shares.sum() == pytest.approx(1, abs=0.02) and (np.diff(shares) < 0).all()
    with pytest.raises(InputError, match="another model"):
        spark_embed.load(model).text_vector("the", tmp_path / "out")
    arguments = tmp_path / "text", "--model", model.path, "--pooling-from", tmp_path / "out"
    assert "another model" in run("embed", *arguments, "--output", tmp_path / "no")[2]
    assert "no effect" in run("embed", *arguments, "--unit-length", "--output", tmp_path / "no")[2]


def test_a_pooling_that_is_not_fitted_is_an_error(spark, model):
    with pytest.raises(InputError, match="fit_pooling"):
        spark_embed.load(model).text_vector("the", "sif")
    with pytest.raises(InputError, match="needs several"):
        spark_embed.embed(frame_of(spark, ["the"]), model=model, pooling="sif")
    stage = ml.Word2VecModel(model).setInputCol("text").setOutputCol("v").setPooling("idf")
    with pytest.raises(InputError, match="fitPooling"):
        stage.transform(frame_of(spark, LATER))


def test_a_pipeline_fits_its_pooling_and_saves_it(spark, tmp_path):
    estimator = ml.Word2Vec(inputCol="text", outputCol="v", vectorSize=8, rounds=1, minCount=1)
    fitted = Pipeline(stages=[estimator.setPooling("sif").setUnitLength(True)]).fit(
        frame_of(spark, TEXTS)
    )
    vectors = spark_embed.load(fitted.stages[0].output)
    expected = vectors.text_vectors(LATER, vectors.fit_pooling(TEXTS, unit_length=True))
    fitted.save(saved := str(tmp_path / "saved"))
    PipelineModel.load(saved).write().overwrite().save(saved)
    found = PipelineModel.load(saved).transform(frame_of(spark, LATER)).collect()
    assert np.array_equal([row.v for row in found], expected)


def test_pairs_of_sentences_are_scored(run, model, tmp_path):
    pairs = [
        (TEXTS[a], TEXTS[b], (a + b) % 7)
        for a, b in zip(range(0, 40, 2), range(60, 0, -3), strict=True)
    ]
    vectors, texts = spark_embed.load(model), [text for pair in pairs for text in pair[:2]]
    pairs = [(a or "unknown", b or "unknown", score) for a, b, score in pairs]
    pd.DataFrame(pairs).to_csv(file := tmp_path / "pairs.csv", header=False, index=False)
    for kind in "mean", "sif":
        unit = vectors.text_vectors(texts, vectors.fit_pooling(texts, kind), unit_length=True)
        table = pd.DataFrame(
            {"cosine": (unit[::2] * unit[1::2]).sum(axis=1), "score": [p[2] for p in pairs]}
        )
        flags = ["--pooling", kind] * (kind != "mean")
        printed = run("evaluate", model.path, "--similarity", file, "--limit", 5, "--json", *flags)[
            1
        ]
        (found,) = json.loads(printed)["similarity"].values()
        assert (found["asked"], found["skipped"], found["pooling"]) == (19, 1, kind)
        assert found["spearman"] == pytest.approx(table[1:].corr("spearman").iloc[0, 1], abs=1e-4)


def test_a_frames_columns_keep_their_types(spark, model):
    frame = spark.sql(
        "select id, if(id = 1, null, 'the') text, if(id = 2, null, id * 1.5) `the price`, "
        "timestamp'2020-03-29 01:02:03.000004' + make_interval(0, 0, 0, int(id)) source, "
        "date'1999-12-31' day, array(float(id), null) list, map('k', id > 1) flags, "
        "named_struct('a b', binary('x'), 'c', tinyint(id)) nested from range(4)"
    )
    kept = ["id", "the price", "source=when", "day", "list", "flags", "nested"]
    found = spark_embed.embed(frame, model=model, keep_columns=kept)["documents"]
    expected = frame.drop("text").withColumnRenamed("source", "when")
    assert found.dtypes[:7] == expected.dtypes
    assert found.sort("position").select(expected.columns).collect() == expected.collect()
    for options, cause in [
        ({"keep_columns": "source"}, "source=my_source"),
        ({"keep_columns": "id", "id_column": "day"}, "column 'id' already"),
        ({"keep_columns": "label"}, "no column 'label'. Check keep_columns"),
    ]:
        with pytest.raises(InputError, match=cause):
            spark_embed.embed(frame, model=model, **options)


def test_json_fields_get_the_types_of_their_values_and_csv_stays_text(run, model, tmp_path):
    columns = {
        "n": [2**60 + 1, None],
        "x": [1, 0.5],
        "ok": [True, False],
        "mixed": [7, "a"],
        "o": [[1], {"k": "é"}],
    }
    records = [
        {"text": "the", **{name: some[at] for name, some in columns.items()}} for at in (0, 1)
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    found = spark_embed.embed(tmp_path / "a.jsonl", model=model, keep_columns=list(columns))[
        "documents"
    ]
    assert [kind for _, kind in found.dtypes[:5]] == [
        "bigint",
        "double",
        "boolean",
        "string",
        "string",
    ]
    assert [row[:5] for row in found.collect()] == [
        (2**60 + 1, 1.0, True, "7", "[1]"),
        (None, 0.5, False, "a", '{"k": "é"}'),
    ]
    (tmp_path / "b.csv").write_text("text,n\nthe,007\nof\n")
    found = spark_embed.embed(tmp_path / "b.csv", model=model, keep_columns="n")["documents"]
    assert [row.n for row in found.collect()] == ["007", None]
    arguments = "--model", model.path, "--keep-columns", "n", "--output", tmp_path / "out"
    assert "bigint in one input and string" in run("embed", tmp_path / "?.*", *arguments)[2]
