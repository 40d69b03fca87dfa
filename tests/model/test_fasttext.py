"""fastText's .bin, against gensim's reader and against files that fastText wrote."""

import gzip
import shutil
import subprocess

import numpy as np
import pytest

import spark_embed
from spark_embed.errors import InputError
from spark_embed.model.exchange import fasttext_import, fasttext_layout

UNSEEN = ["apfelheit", "größer", "деревом", "wolke😀"]


def same(ours, theirs, words):
    return np.array([ours[w] for w in words]) == pytest.approx(
        np.array([theirs[w] for w in words]), abs=2e-5
    )


def test_gensim_and_an_import_give_the_exported_vectors(gensim, run, subword_model, tmp_path):
    assert run("export", subword_model.path, tmp_path / "m.bin", "--format", "fasttext")[0] == 0
    ours, theirs = (
        spark_embed.load(subword_model),
        gensim.models.fasttext.load_facebook_model(tmp_path / "m.bin"),
    )
    assert theirs.wv.index_to_key == ours.words and same(ours, theirs.wv, ours.words + UNSEEN)
    assert theirs.syn1neg.any(axis=1).all()
    status, printed, _ = run("import", tmp_path / "m.bin", "--output", tmp_path / "back")
    back = spark_embed.load(tmp_path / "back")
    assert status == 0 and "fasttext" in printed and same(ours, back, ours.words + UNSEEN)
    assert np.array_equal(back.counts, ours.counts) and np.array_equal(
        back.ngrams.rows, ours.ngrams.rows
    )


@pytest.mark.skipif(not shutil.which("fasttext"), reason="needs the fastText program")
def test_fasttext_gives_the_exported_vectors(subword_model, model, tmp_path):
    for trained, unseen in (subword_model, UNSEEN), (model, []):
        (file,) = spark_embed.export(trained, tmp_path / "m.bin", "fasttext", overwrite=True)
        words = (ours := spark_embed.load(trained)).words + unseen
        printed = subprocess.check_output(
            ["fasttext", "print-word-vectors", file], input="\n".join(words), text=True
        )
        theirs = np.float32([line.split()[1:] for line in printed.splitlines()])
        assert theirs == pytest.approx(np.array([ours[word] for word in words]), abs=1e-3)


def test_a_model_of_whole_words_has_no_buckets(gensim, model, tmp_path):
    spark_embed.export(model, tmp_path / "m.bin", "fasttext")
    ours = spark_embed.load(model)
    assert same(ours, gensim.models.fasttext.load_facebook_model(tmp_path / "m.bin").wv, ours.words)
    assert "ngrams" not in spark_embed.import_vectors(tmp_path / "m.bin", tmp_path / "m")["tables"]
    assert np.array_equal(spark_embed.load(tmp_path / "m").matrix, ours.matrix)


def test_fasttexts_own_file_is_read_in_parts_even_when_packed(
    gensim, sample_file, tmp_path, monkeypatch
):
    file = sample_file("lee_fasttext_new.bin")
    monkeypatch.setattr(fasttext_import, "MAPPED_BYTES", 300 << 10)
    (packed := tmp_path / "m.bin.gz").write_bytes(gzip.compress(file.read_bytes()))
    spark_embed.import_vectors(packed, tmp_path / "m")
    ours, theirs = (
        spark_embed.load(tmp_path / "m"),
        gensim.models.fasttext.load_facebook_model(file).wv,
    )
    words = [word for word in ours.words if word != "</s>"]  # gensim gives that mark n-grams.
    assert len(ours) == len(theirs) and same(ours, theirs, words + UNSEEN)
    assert ours.counts[0] == theirs.get_vecattr(ours.words[0], "count")
    spark_embed.import_vectors(file, tmp_path / "few", limit=5)
    few = spark_embed.load(tmp_path / "few")
    assert len(few) == 5 and same(few, theirs, few.words + UNSEEN)


def test_other_and_damaged_models_are_named(subword_model, tmp_path):
    (whole,) = spark_embed.export(subword_model, tmp_path / "whole.bin", "fasttext")
    data, layout = whole.read_bytes(), fasttext_layout
    header = layout.Header(*layout.HEADER.unpack_from(data))
    matrix = layout.MATRIX.pack(False, header.words + header.buckets, header.dim)

    def changed(**values):
        return layout.HEADER.pack(*header._replace(**values)) + data[layout.HEADER.size :]

    for content, cause in [
        (changed(model=layout.SUPERVISED), "supervised"),
        (data.replace(matrix, b"\1" + matrix[1:]), "quantized"),
        (changed(version=13), "version 13"),
        (changed(entries=2**31 - 1), "damaged, or has over"),
        (changed(buckets=5), "damaged"),
        *((data[:size], "cut short") for size in (40, 300, len(data) // 2)),
    ]:
        (tmp_path / "m.bin").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            spark_embed.import_vectors(tmp_path / "m.bin", tmp_path / "m")
        assert not (tmp_path / "m").exists()
