import gzip
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import spark_embed
from spark_embed.errors import InputError
from spark_embed.model.exchange import foreign

WORDS, MATRIX = ["the", "2000", "é"], np.float32([[1, -2.5], [1e-3, 0], [7, 8]])
TEXT = "the 1 -2.5\n2000 1e-3 0\né 7 8\n"


def binary(words, matrix, end=b""):
    rows = (b"%b %b%b" % (w, row.tobytes(), end) for w, row in zip(words, matrix, strict=True))
    return b"%d %d\n" % matrix.shape + b"".join(rows)


def imported(folder, data, name="vectors"):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    spark_embed.import_vectors(folder / name, folder / "model", overwrite=True)
    return spark_embed.load(folder / "model")


@pytest.mark.parametrize("block", [foreign.BLOCK_BYTES, 32])
@pytest.mark.parametrize(
    "data",
    [
        TEXT,
        "3 2\n" + TEXT.replace("\n", " \n"),
        "\ufeff3 2\r\n" + TEXT.replace("\n", "\r\n\r\n"),
        TEXT.replace(" ", "\t").rstrip(),
        ("3 2\n" + TEXT).replace("\n", "\r"),
        *(binary([w.encode() for w in WORDS], MATRIX, end) for end in (b"", b"\n")),
    ],
)
def test_each_layout_gives_the_same_model(tmp_path, monkeypatch, data, block):
    monkeypatch.setattr(foreign, "BLOCK_BYTES", block)
    vectors = imported(tmp_path, data)
    assert vectors.words == WORDS and np.array_equal(vectors.matrix, MATRIX)
    assert pd.read_parquet(tmp_path / "model/vocabulary")["word"].tolist() == WORDS
    assert "THE" in vectors


def test_odd_words_stay_apart_and_the_first_of_two_wins(tmp_path):
    words = [b"a" * 96 + b"\xe5\xb9", b"a" * 96 + b"\xe5\xba", b"Twice", b"Twice"]
    vectors = imported(tmp_path, gzip.compress(binary(words, np.eye(4, dtype="f4"))), "v.bin.gz")
    assert [word[-8:] for word in vectors.words] == ["\\xe5\\xb9", "\\xe5\\xba", "Twice"]
    assert vectors["Twice"][2] == 1
    assert imported(tmp_path, "a 1 2\n. . . 3 4\n").words == ["a", ". . ."]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "does not start with a word"),
        ("some plain text\n", "does not start with a word"),
        ("4 2\n" + TEXT, "has 4 words, and has 3"),
        (TEXT + "short 1\n", "entry 4"),
        (TEXT + "long 1 2 3\n", "entry 4"),
        (TEXT + "bad nan 1\n", "'bad' is not finite"),
        (binary([b"a", b"b", b"c"], MATRIX)[:-3], "cut short"),
    ],
)
def test_a_broken_file_is_refused_and_leaves_nothing(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        imported(tmp_path, data)
    assert [path.name for path in tmp_path.iterdir()] == ["vectors"]


@pytest.mark.parametrize("name", ["euclidean_vectors.bin", "test_glove.txt", "toy-model.vec"])
def test_other_programs_files_read_as_gensim_reads_them(gensim, sample_file, run, tmp_path, name):
    options = dict(binary=name.endswith(".bin"), no_header="glove" in name)
    theirs = gensim.models.KeyedVectors.load_word2vec_format(sample_file(name), **options)
    for _ in range(2):
        assert run("import", sample_file(name), "--output", tmp_path / "m")[0] == 0
    ours = spark_embed.load(tmp_path / "m")
    assert ours.words == theirs.index_to_key and np.array_equal(ours.matrix, theirs.vectors)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters=" \n")),
        min_size=2,
        max_size=6,
        unique=True,
    ),
    st.sampled_from(["word2vec-text", "word2vec-binary", "glove", "projector"]),
    st.integers(0, 2**32),
)
def test_any_word_survives_a_round_trip(tmp_path, words, format, seed):
    bits = np.random.default_rng(seed).integers(2**32, size=(len(words), 5), dtype=np.uint32)
    matrix = np.nan_to_num(bits.view(np.float32))
    (tmp_path / "first").write_bytes(binary([word.encode() for word in words], matrix))
    spark_embed.import_vectors(tmp_path / "first", tmp_path / "m", "word2vec-binary", True)
    file = spark_embed.export(tmp_path / "m", tmp_path / format, format, overwrite=True)[0]
    back = imported(tmp_path, file.read_bytes(), file.name)
    assert np.array_equal(back.matrix, matrix)
    assert all(new == old for new, old in zip(back.words, words, strict=True) if old.isalnum())


def test_models_side_by_side_with_recall(run, model, tmp_path):
    ours = spark_embed.load(model)
    noise = np.random.default_rng(0).normal(size=(len(ours), 20)).astype("f4")
    imported(tmp_path, binary([word.encode() for word in ours.words], noise))
    baskets = [[f"t{t}w{w}" for w in range(i, i + 4)] for t in range(8) for i in range(8)]
    lines = [json.dumps({"items": basket}) for basket in [*baskets, ["new", "newer"]]]
    (held := tmp_path / "baskets.jsonl").write_text("\n".join(lines))
    arguments = "evaluate", model.path, tmp_path / "model", "--held-out", held, "--top", 9
    results = json.loads(run(*arguments, "--json")[1]).values()
    good, random = (scores["held_out"][str(held)] for scores in results)
    assert (good["recall"], good["asked"], good["skipped"]) == (100, 64, 1)
    assert good["coverage"] == round(100 * 256 / 258, 2) and random["recall"] < 25
    line = next(line for line in run(*arguments)[1].splitlines() if "recall@9" in line)
    assert "100.0%" in line and f"{random['recall']:.1f}%" in line


def test_rare_words_of_a_pair_are_read_beyond_the_limit(model, tmp_path):
    last = spark_embed.load(model).words[-1]
    (pairs := tmp_path / "pairs").write_text(f"{last.upper()} {last} 9\n{last} the 1")
    scores = spark_embed.evaluate(model, similarity=[pairs], limit=2)["similarity"][str(pairs)]
    assert (scores["asked"], scores["spearman"]) == (2, 1)
