"""From an event log to sequences, recommendations, scores and a published model."""

import json

import pandas as pd
import pytest
from corpora import ring_log

import spark_embed
from spark_embed.corpus.events import grouping
from spark_embed.engine import dealing
from spark_embed.errors import InputError
from spark_embed.ml import Word2VecModel
from spark_embed.storage.folder import Folder

COLUMNS = {"item_column": "item", "group_by": "user", "order_by": "time"}


def documents(result):
    return [row for batch in Folder(result).token_lists() for row in batch.to_pylist()]


def table(result, name):
    return Folder(result).table(name).to_pandas()


def test_every_form_of_a_log_gives_the_same_sequences(spark, log_file, tmp_path, monkeypatch):
    log = ring_log()
    first = documents(spark_embed.tokenize(log_file, **COLUMNS))
    assert sorted(first) == sorted(log.sort_values("time").groupby("user")["item"].agg(list))
    (folder := tmp_path / "mixed").mkdir()
    moments = pd.to_datetime(log["time"], unit="s")
    log.assign(time=moments.astype("datetime64[ns]"))[:900].to_parquet(folder / "a.parquet")
    log.assign(time=log["time"] * 10**9)[900:].to_json(
        folder / "b.jsonl", orient="records", lines=True
    )
    monkeypatch.setattr(grouping, "BUCKET_EVENTS", 300)
    monkeypatch.setattr(dealing, "DIRECT_BUCKETS", 2)
    frame = spark.createDataFrame(log).selectExpr("user", "item", "timestamp_seconds(time) time")
    for source in folder, frame.repartition(3):
        stored = table(spark_embed.tokenize(source, **COLUMNS), "tokens").sort_values("document")
        assert [*map(len, stored["ids"])] == [*map(len, first)]


def test_sessions_nulls_and_a_crawler(spark):
    rows = [("a", 1, item, time) for item, time in enumerate([0, 60, 4000, 4010])]
    rows += [
        ("a", 2, 7, 30),
        ("a", 2, 8, 20),
        (None, 1, 1, 1),
        ("a", 1, None, 1),
        ("a", 1, 1, None),
    ]
    rows += [("bot", 1, 2**62 + time % 2, time) for time in range(3000)]
    frame = spark.createDataFrame(rows, "user string, device int, item long, time int")
    options = COLUMNS | {"group_by": ["user", "device"], "session_gap": "30m"}
    with pytest.raises(InputError, match="time_format"):
        spark_embed.tokenize(frame, **options)
    result = spark_embed.tokenize(frame, time_format="seconds", **options)
    *usual, crawled = sorted(documents(result), key=lambda items: (len(items), items))
    assert usual == [["0", "1"], ["2", "3"], ["8", "7"]]
    assert crawled == [str(2**62), str(2**62 + 1)] * 500
    nulls = {"user": 1, "item": 1, "time": 1}
    skipped = {"incomplete_rows": 3, "nulls": nulls, "events_of_huge_groups": 2000}
    assert result.manifest["skipped"] == skipped


def test_a_basket_pairs_all_its_items_and_an_order_favours_later_ones(spark):
    frame = spark.createDataFrame([(1, item, t) for t, item in enumerate("abca")], [*"git"])

    def cells(**more):
        result = spark_embed.cooccur(frame, item_column="i", group_by="g", **more)
        words = table(result, "vocabulary")["word"]
        return {words[w] + words[c]: n for w, c, n in table(result, "cooccurrence").to_numpy()}

    assert cells() == dict.fromkeys(["ab", "ac", "ba", "bc", "ca", "cb"], 1)
    ordered = cells(order_by="t")
    assert (ordered["bc"], ordered["cb"], ordered["aa"]) == pytest.approx((1, 0.3, 1.3 / 3))


def test_every_interface_recommends_the_next_item(spark, item_model, tmp_path, run):
    log = pd.concat(
        [ring_log(30, seed=1), pd.DataFrame([["new", "??", 1_700_000_000]], columns=[*ring_log(1)])]
    )
    log.to_csv(tmp_path / "today.csv", index=False)
    arguments = tmp_path / "today.csv", "--model", item_model.path, "--output", tmp_path / "out"
    status, printed, _ = run("recommend", *arguments, "--top", 3)
    assert status == 0 and "popular lists     1" in printed
    rows, vectors = table(tmp_path / "out", "recommendations"), spark_embed.load(item_model)
    assert [*rows] == ["group", "rank", "item", "score", "popular"] and len(rows) == 31 * 3
    histories, hits = log.sort_values("time").groupby("user")["item"].agg(list), 0
    for group, own in rows.groupby("group"):
        items, scores = zip(*vectors.recommend(history := histories[group], 3), strict=True)
        assert (tuple(own["item"]), [*own["rank"]]) == (items, [1, 2, 3])
        assert [*own["score"]] == pytest.approx(scores, abs=1e-5) and not {*items} & {*history}
        assert {*own["popular"]} == {group == "new"}
        hits += group != "new" and f"i{(int(history[-1][1:]) + 1) % 60}" in items
    assert hits >= 29

    lists = spark.createDataFrame([("x", ["i5", "i6"])], "name string, seen array<string>")
    model, allowed = Word2VecModel(item_model).setInputCol("seen"), ["i6", "i30", "gone"]
    found = model.recommend(lists, id_column="name", allowed=allowed, include_seen=True).collect()
    assert [(row.group, row.item) for row in found] == [("x", "i6"), ("x", "i30")]
    with pytest.raises(InputError, match="none of the allowed items"):
        vectors.recommend(["i5"], allowed=["gone"])


def test_embed_gives_a_vector_for_each_group(item_model, log_file):
    rows = table(spark_embed.embed(log_file, model=item_model, **COLUMNS), "documents")
    assert (
        rows.set_index("id")["known_tokens"].to_dict()
        == ring_log()["user"].value_counts().to_dict()
    )


def test_scores_stand_beside_the_baselines_and_gate_a_model(item_model, log_file, tmp_path, run):
    scores, model = tmp_path / "scores.json", item_model.path
    status, printed, _ = run(
        "evaluate", model, "--events", log_file, "--top", 2, "--output", scores
    )
    (found,) = json.loads(scores.read_text())["events"].values()
    assert status == 0 and "item-kNN" in printed and found["asked"] == 400
    usual = found["baselines"]
    assert (
        found["hit_rate"] > 95
        and usual["item_knn"]["hit_rate"] > 50 > 10 > usual["popularity"]["hit_rate"]
    )
    assert 63 < found["ndcg"] <= found["hit_rate"] and found["catalogue_coverage"] > 90
    gate = "publish", model, "--pointer", tmp_path / "live.json", "--scores", scores
    assert run(*gate, "--min-hit-rate", 100, "--min-ndcg", 100)[0] == 2 or found["ndcg"] == 100
    assert run(*gate, "--min-hit-rate", 90)[0] == 0


def test_events_that_the_model_has_seen_are_refused(item_model, log_file, tmp_path):
    log = ring_log()
    log[log["time"] % 1000 < 120].to_csv(tmp_path / "earlier.csv", index=False)
    for source, options in (
        (tmp_path / "earlier.csv", {}),
        (log_file, {"hold_out": 1_700_200_100}),
    ):
        with pytest.raises(InputError, match="was trained on events that are held out"):
            spark_embed.evaluate(item_model, events=source, **options)
    with pytest.raises(InputError, match="other columns"):
        spark_embed.evaluate(item_model, events=log_file, item_column="item", group_by="user")


def test_a_stored_split_serves_training_scoring_and_continuing(log_file, tmp_path):
    split = spark_embed.tokenize(log_file, tmp_path / "split", hold_out="last", **COLUMNS)
    model = spark_embed.train(split, method="skipgram", dim=16, epochs=30, window=2)
    (found,) = spark_embed.evaluate(model, events=split)["events"].values()
    assert found["hit_rate"] > 90
    continued = spark_embed.train(log_file, init_from=model, epochs=1)  # It remembers the columns.
    with pytest.raises(InputError, match="Train it with hold_out"):
        spark_embed.evaluate(continued, events=split)
