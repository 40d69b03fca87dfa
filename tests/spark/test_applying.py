"""The two jobs that apply a model: `embed` and `nearest`."""

import json

import numpy as np
import pandas as pd
import pytest

import spark_embed
from spark_embed.engine.output import Output
from spark_embed.engine.settings import configured
from spark_embed.errors import InputError
from spark_embed.kernels.norms import unit_rows
from spark_embed.model import lookup, nearest
from spark_embed.model.embed import pooler

TEXTS = ["T1w1, t1w2 the!", "", "nothing known", "t5w5 unknown t5w5 of"]


def documents(output):
    return pd.read_parquet(f"{output}/documents").sort_values(["source", "position"])


def imported(folder, matrix):
    """Row i belongs to the word `wi`."""
    rows = (b"w%d %b\n" % (i, row.tobytes()) for i, row in enumerate(matrix))
    (folder / "v.bin").write_bytes(b"%d %d\n" % matrix.shape + b"".join(rows))
    spark_embed.import_vectors(folder / "v.bin", folder / "m")
    return folder / "m"


def test_each_line_gets_its_vector_whatever_the_splits(spark, run, model, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("\n".join(TEXTS * 300))
    with configured(spark, {"spark.sql.files.maxPartitionBytes": 5000}):
        arguments = tmp_path / "*.txt", "--model", model.path, "--output", tmp_path / "out"
        assert run("embed", *arguments)[0] == 0
    found, vectors = documents(tmp_path / "out"), spark_embed.load(model)
    assert found["position"].tolist() == [*range(1200)] * 2
    assert found["source"].tolist() == [
        str(tmp_path / f"{n}.txt") for n in "ab" for _ in range(1200)
    ]
    assert found["known_tokens"].tolist() == [3, 0, 0, 3] * 600
    expected = [sum(vectors[w] for w in ("t1w1", "t1w2", "the")) / 3, *np.zeros((2, 20))]
    expected.append((2 * vectors["t5w5"] + vectors["of"]) / 3)
    assert np.stack(found["vector"]) == pytest.approx(np.tile(expected, (600, 1)), abs=1e-6)


def test_ids_stay_with_their_documents_past_bad_records(spark, model, tmp_path):
    lines = [json.dumps({"key": i, "text": text}).encode() for i, text in enumerate(TEXTS)]
    (tmp_path / "a.jsonl").write_bytes(b"\n".join([b'{"key": 9, "text": "\xff"}', b"{", *lines]))
    table = pd.DataFrame({"text": TEXTS, "Key": range(4, 8)})
    table.to_csv(tmp_path / "b.csv", index=False)
    table.assign(Key=range(8, 12)).to_parquet(tmp_path / "c.parquet")
    output = spark_embed.embed(tmp_path, model=model, id_column="key", skip_bad=True)
    found = documents(output.path)
    assert found["id"].tolist() == list(map(str, range(12)))
    assert found["known_tokens"].tolist() == [3, 0, 0, 3] * 3
    with pytest.raises(InputError, match="no column 'name'"):
        spark_embed.embed(spark.createDataFrame(table), model=model, id_column="name")


def test_a_model_too_large_to_hold_is_joined_with_the_text(spark, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    words, matrix = [f"w{i}" for i in range(300)], np.float32(random.normal(size=(300, 8)))
    model = imported(tmp_path, matrix)
    ids = [random.integers(330, size=size) for size in [*random.integers(30, size=200), 900]]
    rows = [(str(n), " ".join(f"w{i}" for i in row)) for n, row in enumerate(ids)]
    frame = spark.createDataFrame(rows, "key string, text string")
    whole = documents(spark_embed.embed(frame, model=model, id_column="key").path)

    def refuse(self, name, columns=None, usual=Output.table):
        assert name != "vectors", "The model passes through the driver."
        return usual(self, name, columns)

    monkeypatch.setattr(Output, "table", refuse)
    monkeypatch.setattr(pooler, "HELD_BYTES", matrix.nbytes // 3)
    monkeypatch.setattr(lookup, "OWNER_BYTES", matrix.nbytes // 3)
    found = documents(spark_embed.embed(frame, model=model, id_column="key").path)
    known = [row[row < len(words)] for row in ids]
    expected = [matrix[row].sum(axis=0) / max(len(row), 1) for row in known]
    assert found["id"].tolist() == [key for key, _ in rows]
    assert found["known_tokens"].tolist() == list(map(len, known))
    assert np.stack(found["vector"]) == pytest.approx(np.array(expected), abs=1e-6)
    assert np.array_equal(np.stack(found["vector"]), np.stack(whole["vector"]))


def test_nearest_agrees_with_single_queries(spark, model, monkeypatch):
    monkeypatch.setattr(nearest, "BLOCK_ROWS", 30)
    with configured(spark, {"spark.embed.tasks": 4}):
        found = pd.read_parquet(f"{spark_embed.nearest(model, top=4).path}/neighbors")
    vectors = spark_embed.load(model)
    expected = [
        (w, rank, *near)
        for w in vectors.words
        for rank, near in enumerate(vectors.neighbors(w, 4), 1)
    ]
    assert found.values[:, :3].tolist() == [list(row[:3]) for row in expected]
    assert found["cosine"].tolist() == pytest.approx([row[3] for row in expected], abs=1e-5)


def test_an_approximate_search_reaches_and_records_its_recall(spark, run, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    centres = random.normal(size=(40, 15))[random.integers(40, size=3000)]
    model = imported(tmp_path, matrix := np.float32(centres + random.normal(size=centres.shape)))
    monkeypatch.setattr(nearest, "BLOCK_ROWS", 500)
    monkeypatch.setattr(nearest, "SHARD_BYTES", matrix.nbytes // 2)
    monkeypatch.setattr(nearest, "SAMPLE", 300)
    monkeypatch.setattr(nearest, "AFFORDABLE_SECONDS", 0)
    status, _, error = run("nearest", model, "--output", out := tmp_path / "out")
    assert status == 2 and "hours on 2 cores. Use --search approximate" in error
    status, told, _ = run("nearest", model, "--search", "approximate", "--output", out)
    recorded = json.loads((out / "manifest.json").read_text())["approximation"]
    assert status == 0 and f"{recorded['recall']:.3f} on a sample" in told

    found, cosines = pd.read_parquet(out / "neighbors"), unit_rows(matrix) @ unit_rows(matrix).T
    np.fill_diagonal(cosines, -1)
    words, near = (found[name].str[1:].astype(int) for name in ("word", "neighbor"))
    assert words.tolist() == np.repeat(range(3000), 10).tolist()
    assert not found.duplicated(["word", "neighbor"]).any()
    assert np.allclose(found["cosine"], cosines[words, near], atol=1e-5)
    recall = np.mean(cosines[words, near] >= np.sort(cosines)[:, -10][words])
    assert 0.95 <= recall < 1 and recorded["recall"] == pytest.approx(recall, abs=0.015)
    with configured(spark, {"spark.embed.tasks": 5}):
        again = spark_embed.nearest(model, search="approximate")
    assert pd.read_parquet(f"{again.path}/neighbors").equals(found)


def test_an_exact_search_can_be_insisted_on(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(nearest, "AFFORDABLE_SECONDS", 0)
    found = spark_embed.nearest(imported(tmp_path, np.eye(3, dtype="f4")), search="exact")
    assert [row.neighbor for row in found["neighbors"].collect()][:4] == ["w1", "w2", "w0", "w2"]
    with pytest.raises(InputError, match="recall has no effect"):
        spark_embed.nearest(tmp_path / "m", recall=0.5)


def test_an_imported_model_finds_its_own_words_in_text_but_not_in_lists(spark, tmp_path):
    (tmp_path / "v").write_text("東京 1 0\n東 9 9\nsan_jose 0 1\nsan 9 9\n", "utf-8")
    spark_embed.import_vectors(tmp_path / "v", tmp_path / "m")
    for row, expected in ("東京, San_Jose", [0.5, 0.5]), (["東京", "san diego"], [1, 0]):
        output = spark_embed.embed(spark.createDataFrame([(row,)]), model=tmp_path / "m")
        assert documents(output.path)["vector"][0].tolist() == expected


def test_a_model_of_the_rdd_api_imports_with_its_empty_token(spark, tmp_path):
    from pyspark.mllib.feature import Word2Vec

    rows = spark.sparkContext.parallelize([["oak", "", "elm"]] * 9, 1)
    (theirs := Word2Vec().setVectorSize(2).fit(rows)).save(spark.sparkContext, f"{tmp_path}/rdd")
    spark_embed.import_vectors(tmp_path / "rdd", tmp_path / "m")
    ours = spark_embed.load(tmp_path / "m")
    assert sorted(ours.words) == ["", "elm", "oak"]
    assert all(ours[word].tolist() == list(theirs.transform(word)) for word in ours.words)
