"""Files as other programs write them: read right, or named with a way forward."""

import base64
import gzip
import io
import lzma
import pickle
import struct
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from scipy import sparse

import spark_embed
from spark_embed.cli.main import cli
from spark_embed.errors import InputError
from spark_embed.model.exchange import foreign

TEXT = b"oak 0.5 0.25\nelm -1.5 2.5\n"
ROWS = {"oak": [0.5, 0.25], "elm": [-1.5, 2.5]}


@pytest.fixture
def read(tmp_path):
    def imported(data, name="v", **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        spark_embed.import_vectors(tmp_path / name, tmp_path / "m", overwrite=True, **options)
        vectors = spark_embed.load(tmp_path / "m")
        return dict(zip(vectors.words, vectors.matrix.tolist(), strict=True))

    return imported


def binary(rows, encoding="utf-8", end=b"", count=None):
    entries = [w.encode(encoding) + b" " + np.float32(v).tobytes() + end for w, v in rows.items()]
    return b"%d %d\n" % (count or len(rows), len(next(iter(rows.values())))) + b"".join(entries)


def archive(name, files):
    data = io.BytesIO()
    if name.endswith("zip"):
        with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as packed:
            for member, content in files.items():
                packed.writestr(member, content)
        return data.getvalue()
    with tarfile.open(fileobj=data, mode="w") as packed:
        for member, content in files.items():
            (about := tarfile.TarInfo(member)).size = len(content)
            packed.addfile(about, io.BytesIO(content))
    return {"ar": bytes, "gz": gzip.compress, "xz": lzma.compress}[name[-2:]](data.getvalue())


@pytest.mark.parametrize("dim", [4, 50])
@pytest.mark.parametrize("end", [b"", b"\n"])
def test_binary_words_keep_their_spaces(read, monkeypatch, dim, end):
    monkeypatch.setattr(foreign, "BLOCK_BYTES", 1000)
    forms = "w{}", "San Jose{}", "{} b", "Route {}", "{} Bay Area", "{} Bay x", "{} 東 京", "é{}"
    words = [form.format(n) for n in range(250) for form in forms]
    matrix = np.float32(np.random.default_rng(0).normal(0, 0.2, (len(words), dim)))
    rows = dict(zip(words, matrix.tolist(), strict=True))
    assert read(binary(rows, end=end)) == rows


@pytest.mark.parametrize("header", [b"", b"3 2\n"])
def test_a_word_may_end_in_a_number(read, header):
    assert read(header + b"Route 66 1.5 0.5\n" + TEXT) == {"Route 66": [1.5, 0.5]} | ROWS
    unclear = header + TEXT + b"Web 2.0 1.5 0.5\n"
    with pytest.raises(InputError, match=r"entry 3 .* 'Web 2\.0'.*dim=2"):
        read(unclear)
    assert read(unclear, dim=2) == ROWS | {"Web 2.0": [1.5, 0.5]}


@pytest.mark.parametrize("count", [1, 3])
def test_a_wrong_count_names_the_limit_that_reads_the_file(read, count):
    for data in b"%d 2\n" % count + TEXT, binary(ROWS, count=count):
        with pytest.raises(InputError, match="limit=2"):
            read(data)
        assert read(data, limit=2) == ROWS


def test_a_limit_stops_before_damage_and_may_pass_the_end(read):
    for data in b"2 2\n" + TEXT[:-5], binary(ROWS)[:-3]:
        assert read(data, limit=1) == {"oak": ROWS["oak"]}
    assert read(TEXT, limit=9) == read(binary(ROWS), limit=9) == ROWS


@pytest.mark.parametrize(("word", "encoding"), [("thé", "latin-1"), ("茶叶", "gbk")])
def test_another_encoding_must_be_named(read, tmp_path, word, encoding):
    rows = ROWS | {word: [1, 2]}
    for data in TEXT + f"{word} 1 2".encode(encoding), binary(rows, encoding):
        with pytest.raises(InputError, match=r"entry 3 .*encoding"):
            read(data)
        assert read(data, encoding=encoding) == rows
        assert read(data, skip_bad=True) == ROWS
        assert "1 bad records" in command("import", tmp_path / "v", "--skip-bad", *into(tmp_path))
    assert read(f"{TEXT.decode()}{word} 1 2".encode("utf-16"), encoding="utf-16") == rows


def into(folder):
    return "--output", folder / "m", "--overwrite"


def command(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    return result.output


@pytest.mark.parametrize("name", ["v.zip", "v.tar", "v.tgz", "v.tar.gz", "v.tar.xz"])
def test_archives(read, tmp_path, name):
    files = {"README": b"Trees.", "in/small.txt": TEXT, "__MACOSX/in/._small.txt": b"\0"}
    assert read(archive(name, files), name) == ROWS
    assert "glove, 2 numbers a word, from in/small.txt" in command(
        "import", tmp_path / name, *into(tmp_path)
    )
    both = archive(name, files | {"large.bin.gz": gzip.compress(binary({"ash": [1, 2, 3]}))})
    with pytest.raises(InputError, match=r"in/small\.txt, large\.bin\.gz.*member"):
        read(both, name)
    assert read(both, name, member="large.bin.gz") == {"ash": [1, 2, 3]}
    with pytest.raises(InputError, match="damaged"):
        read(both[:100], name)


def saved(save, value):
    save(data := io.BytesIO(), value)
    return data.getvalue()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pickle.dumps(ROWS), "pickle.*save_word2vec_format"),
        (struct.pack("<3i", 793712314, 12, 100), "fastText model that is cut short"),
        (saved(np.save, np.eye(2)), "NumPy"),
        (saved(sparse.save_npz, sparse.csr_array(np.eye(2))), "sparse"),
        ("2 7\noak 1:0.5 6:0.1\nelm 2:1\n", "sparse"),
        ("Word,V1,V2\noak,1,0.5\n", "table with commas"),
        (TEXT.decode().encode("utf-16"), "UTF-16.*encoding"),
        (gzip.compress(TEXT), "extension"),
        ("0.5\t0.25\n1\t2.5\n", "labels.*format=.glove"),
        (b"2 3\n" + TEXT, "dim=2"),
        ("2 2\noak 0,5 0,25\nelm 1,5 2,5\n", "decimal commas"),
        ("oak\t0,5\t0,25\n", "decimal commas"),
        (TEXT + b"ash 1 2 fir 3 4\n", "entry 3 .* has over 2 numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named(read, data, message):
    with pytest.raises(InputError, match=message):
        read(data)


@pytest.mark.parametrize("header", [b"", b"2 2 70\n"])
def test_dl4j(read, header):
    word = base64.b64encode("érable rouge".encode())
    rows = read(header + b"B64:%b 1 2\nB64:b2Fr 3 4\n" % word)
    assert rows == {"érable rouge": [1, 2], "oak": [3, 4]}


def test_numbers_as_words_and_projector_labels(read, tmp_path):
    assert read("17 0.5 1\n4 2 3\n") == {"17": [0.5, 1], "4": [2, 3]}
    (labels := tmp_path / "labels").write_text("oak\r\nelm\r\n")
    assert read("0.5\t0.25\n-1.5\t2.5\n", labels=labels) == ROWS
    with pytest.raises(InputError, match="2 lines"):
        read("0.5\t0.25\n", labels=labels)


@pytest.mark.parametrize("format", ["word2vec-text", "word2vec-binary", "glove", "projector"])
@pytest.mark.parametrize("words", [["", "-", "'=a"], ["7", "", "8"]])
def test_mllibs_empty_word_comes_in_and_goes_round(tmp_path, format, words):
    (tmp_path / "saved/data").mkdir(parents=True)
    rows = pa.array([[1, 0], [0.5, 2], [3, 4]], pa.list_(pa.float32()))
    table = pa.table({"word": words, "vector": rows})
    pq.write_table(table[:0], tmp_path / "saved/data/part-0.parquet")
    pq.write_table(table, tmp_path / "saved/data/part-1.parquet")
    spark_embed.import_vectors(tmp_path / "saved", tmp_path / "m")
    spark_embed.export(tmp_path / "m", tmp_path / "out", format)
    spark_embed.import_vectors(tmp_path / "out", tmp_path / "back")
    back = spark_embed.load(tmp_path / "back")
    assert back.words == words and back.matrix.tolist() == rows.to_pylist()
