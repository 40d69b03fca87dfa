"""Many files, lopsided inputs and many tasks."""

import gzip
import os
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from corpora import planted_topics
from py4j.java_gateway import JavaMember

import spark_embed
from spark_embed.corpus import corpus, listing, sums, vocabulary
from spark_embed.corpus.listing import Inputs
from spark_embed.corpus.sums import Counts
from spark_embed.engine import dealing
from spark_embed.engine.classic import hadoop
from spark_embed.engine.settings import configured

LINES = list(planted_topics())


def documents(output):
    words = pd.read_parquet(f"{output.path}/vocabulary")["word"].to_numpy()
    rows = pd.read_parquet(f"{output.path}/tokens").sort_values("document")
    return [" ".join(words[ids]) for ids in rows["ids"]]


@pytest.fixture
def many(tmp_path):
    for number, line in enumerate(LINES[:1200]):
        (file := tmp_path / f"in/{number // 500}/{number:04}.txt").parent.mkdir(0o777, True, True)
        file.write_text(line)
    return tmp_path / "in"


def test_many_files_keep_their_order_and_are_summed_up(spark, many, monkeypatch):
    monkeypatch.setattr(listing, "_MEASURED_BY_THE_DRIVER", 500)
    (many / "_x.gz").write_bytes(gzip.compress(LINES[1].encode()))
    (many / "empty").touch()
    pd.DataFrame({"text": LINES[:2]}).to_parquet(many / "z.parquet")
    output = spark_embed.tokenize(many, many.parent / "out")
    assert documents(output) == [*LINES[:1200], LINES[1], *LINES[:2]]
    assert [about["files"] for about in output.manifest["inputs"]] == [1202]
    assert spark_embed.tokenize(many, output).manifest == output.manifest
    os.utime(many / "1/0700.txt", (5, 5))
    with pytest.raises(spark_embed.InputError, match="overwrite"):
        spark_embed.tokenize(many, output)


def test_a_resumed_run_keeps_to_the_many_files_that_it_began_with(spark, many, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(corpus, "_count", lambda *_: 1 / 0)
        spark_embed.tokenize(many, many.parent / "out")
    assert sum(file.stat().st_size for file in many.parent.glob("out.*/journal/*")) < 40_000
    for name in "new.txt", "moved.txt":
        (many / name).write_text("late words")
    os.utime(many / "moved.txt", (5, 5))
    assert documents(spark_embed.tokenize(many, many.parent / "out")) == LINES[:1200]


def test_a_remote_tree_is_listed_in_a_few_calls(spark, tmp_path, monkeypatch):
    names = [f"{n % 5}/deep/{n}; isDirectory=true, é.txt" for n in range(60)]
    for name in *names, "_SUCCESS", ".hidden/a.txt":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("a b")
    hadoop._configuration(spark).set("fs.viewfs.mounttable.far.link./data", f"file:{tmp_path}")
    calls, call = [], JavaMember.__call__
    monkeypatch.setattr(JavaMember, "__call__", lambda *a: calls.append(1) or call(*a))
    below = hadoop.HadoopPath(spark, str(tmp_path)).files_below()
    assert len(calls) < 20 and len(below) == 62
    assert {(str(e.path), e.size) for e in below} > {(str(tmp_path / n), 3) for n in names}
    inputs = Inputs(spark, ["viewfs://far/data"])  # whose statuses do not describe themselves
    assert [file[:2] for file in inputs.files] == [
        (f"viewfs://far/data/{name}", 3) for name in sorted(names)
    ]
    assert inputs.files[0].modified == (tmp_path / min(names)).stat().st_mtime_ns // 10**6
    assert inputs.listings[0].skipped == ["viewfs://far/data/.hidden"]
    assert Inputs(spark, ["viewfs://far/data/[0-9]/deep/*.txt"]).files == inputs.files


@pytest.mark.parametrize("shape", ["partition", "lists", "row group", "gzip"])
def test_one_reader_shares_the_tokenizing(spark, tmp_path, shape):
    noise = np.random.default_rng(0).integers(10**6, size=(80_000, 8)).astype(str)
    lines, source = list(map(" ".join, noise)), tmp_path / "a.parquet"
    pd.DataFrame({"text": lines}).to_parquet(source)
    if shape == "gzip":
        (source := tmp_path / "a.gz").write_bytes(gzip.compress("\n".join(lines).encode(), 1))
    elif shape != "row group":
        column = "split(text, ' ') text" if shape == "lists" else "text"
        source = spark.read.parquet(str(source)).coalesce(1).selectExpr(column)
    tasks, write = [], corpus.save

    def save(space, text):
        rows = text.pieces.frame.selectExpr("spark_partition_id()").collect()
        tasks.extend(rows), write(space, text)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corpus, "save", save)
        assert documents(spark_embed.tokenize(source, min_count=1)) == lines
    assert len(set(tasks)) > 1


def test_the_chunks_of_a_long_document_are_dealt_out(spark, tmp_path, monkeypatch):
    (text := tmp_path / "line").write_text(" ".join(LINES))
    sizes, spread = [], corpus.Corpus.spread

    def counted(self, *arguments):
        sizes.append((text := spread(self, *arguments)).pieces.frame.count())
        return text

    monkeypatch.setattr(corpus.Corpus, "spread", counted)
    cells = []
    for longest in 10**6, 1000:
        monkeypatch.setattr(corpus, "_LONG_DOCUMENT", longest)
        output = spark_embed.cooccur(text, weighting="uniform")
        cells.append(sorted(output["cooccurrence"].collect()))
    assert cells[0] == cells[1] and sizes[0] == 1 and sizes[1] >= 8


def test_sums_in_two_steps_give_the_same_words_and_phrases(spark, monkeypatch, tmp_path):
    words = np.random.default_rng(0).zipf(1.3, (3000, 10)).astype(str)
    (text := tmp_path / "text").write_text("\n".join(map(" ".join, words)))
    options = dict(phrase_threshold=0.5, max_vocab=60, min_count=1)
    direct = spark_embed.phrases(text, **options)
    monkeypatch.setattr(dealing, "DIRECT_BUCKETS", 2)
    monkeypatch.setattr(sums, "_KEY_SECONDS", 1)
    monkeypatch.setattr(vocabulary, "_SLACK", -10)  # so that a group leaves out too much
    with configured(spark, {"spark.embed.tasks": 5}):
        stepwise = spark_embed.phrases(text, **options)
    assert direct.manifest["counts"] == stepwise.manifest["counts"]
    for table in "vocabulary", "phrases":
        assert direct[table].collect() == stepwise[table].collect() != []


def test_a_task_combines_its_counts_within_a_bound_and_sends_few_messages(monkeypatch):
    monkeypatch.setattr(sums, "HELD_KEYS", 4000)
    random = np.random.default_rng(0)
    keys = [random.zipf(1.1, 1500) for _ in range(40)]
    parts = [Counts(0, *np.unique(some, return_counts=True)) for some in keys]
    assert max(map(len, sums._sums(parts, 2000))) < 2 * 4000 + 1500
    monkeypatch.setattr(dealing, "task_number", lambda: 7)
    first = list(sums.dealt(parts, 1600, 40))
    assert {part.group for part in first} == set(range(7, 1600, 40))
    assert sum(len(part.keys) for part in first) < 0.9 * sum(len(part.keys) for part in parts)
    second = list(sums.dealt((part for part in first if part.group == 47), 1600))
    assert {part.group for part in second} <= set(range(40, 80))
    total = sums.sum_by_key(first).to_pydict()
    assert dict(zip(*total.values(), strict=True)) == Counter(np.concatenate(keys).tolist())
