"""Corpora as Spark, WikiExtractor and table formats leave them."""

import json

import pandas as pd
import pytest
from corpora import planted_topics

import spark_embed
from spark_embed.corpus.listing import Inputs
from spark_embed.engine.settings import configured
from spark_embed.errors import InputError

LINES = list(planted_topics())[:600]


def words(output):
    return pd.read_parquet(f"{output.path}/vocabulary").set_index("word")["count"].to_dict()


def test_files_of_other_programs_give_the_same_words(spark, run, tmp_path):
    texts = [*LINES, " ".join(LINES * 12)]  # A long line is a block of several chunks.
    frame = spark.createDataFrame([(text,) for text in texts], "text string").coalesce(1)
    for codec in "snappy", "lz4", "deflate":
        frame.write.text(str(tmp_path / "in" / codec), compression=codec)
    objects = [{"revid": "7", "text": text} for text in texts]
    (tmp_path / "in/wiki_00").write_text("\n".join(map(json.dumps, objects)))
    tagged = (f'<doc id="1" url="u" title="T">\n{text}\n</doc>\n' for text in texts)
    (tmp_path / "in/wiki_01").write_text("".join(tagged))
    (tmp_path / "in/array.json").write_text(json.dumps(objects, indent=1))
    status, out, _ = run("tokenize", tmp_path / "in", "--output", tmp_path / "o", "--min-count", 1)
    assert status == 0 and "jsonl, text, column 'text', without WikiExtractor's tags" in out
    expected = 6 * pd.Series(" ".join(texts).split()).value_counts()
    found = pd.read_parquet(tmp_path / "o/vocabulary").set_index("word")["count"]
    assert found.to_dict() == expected.to_dict()


def test_each_split_of_a_file_without_an_extension_finds_its_column(spark, tmp_path):
    rows = (json.dumps({"id": "x", "data": {"parts": ["a b.", "b"]}}) for _ in range(300))
    (tmp_path / "part-0").write_text("\n".join(rows))
    with configured(spark, {"spark.sql.files.maxPartitionBytes": 5000}):
        output = spark_embed.tokenize(tmp_path, text_column="data.parts", lists="texts")
    assert words(output) == {"a": 300, "b": 600}


def test_columns_of_a_dataframe(spark):
    rows = [(f"u{i}", ("rain falls", [f"it rains on hill {i}"]), [1.0]) for i in range(5)]
    schema = "id string, data struct<text: string, parts: array<string>>, items array<double>"
    frame = spark.createDataFrame(rows, schema).coalesce(1)
    output = spark_embed.tokenize(frame, text_column="data.text")
    assert words(output) == {"rain": 5, "falls": 5}
    assert output.manifest["read"] == "column 'data.text'"
    for column, message in (
        (None, "'id' holds single values.*'data.text'"),
        ("id", "5 of 5 rows.*item.column"),
        ("data.parts", "sentences or paragraphs"),
        ("items", "cast them to integers"),
    ):
        with pytest.raises(InputError, match=message):
            spark_embed.tokenize(frame, text_column=column)


def test_one_huge_basket_is_paired_within_the_widest_window(spark, tmp_path):
    huge = ",".join(f"item {i}" for i in range(1200))
    (tmp_path / "a.csv").write_text("whole milk,jam\n" * 9 + huge)
    output = spark_embed.cooccur(tmp_path, item_separator=",", whole_row=True, min_count=1)
    assert words(output)["whole milk"] == 9
    cells = pd.read_parquet(f"{output.path}/cooccurrence")
    assert len(cells) == 2 + 1200 * 1199 - 199 * 200


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "delta"),
        (".hoodie/a", "hudi"),
        ("metadata/v1.metadata.json", "iceberg"),
    ],
)
def test_no_part_of_a_table_is_read_as_plain_parquet(spark, tmp_path, log, kind):
    for name in log, "data/day=1/a.parquet":
        (tmp_path / "t" / name).parent.mkdir(parents=True)
        (tmp_path / "t" / name).write_text("x")
    for location in "", "t", "t/data", "t/data/day=1/a.parquet", "*/data/*/*.parquet":
        with pytest.raises(InputError, match=rf"/t is a table.*format\('{kind}'\)"):
            Inputs(spark, [str(tmp_path / location)])


def test_a_folder_named_metadata_does_not_make_a_table(spark, tmp_path):
    for name in "metadata/a.json", "data/a.parquet":
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("x")
    assert len(Inputs(spark, [str(tmp_path), str(tmp_path / "data")]).files) == 2
