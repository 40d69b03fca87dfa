"""Corpora as other programs leave them: each has one right reading, or an error that says why."""

import json
import zlib

import pyarrow as pa
import pytest

from spark_embed.config.settings import ReadSettings
from spark_embed.corpus.text import streams
from spark_embed.corpus.text.notes import Notes, check_rows
from spark_embed.corpus.text.records import Records
from spark_embed.corpus.text.tokenized import Tokenized
from spark_embed.errors import InputError

TEXTS = ["Café au lait", "rain falls"]
BASKETS = [["whole milk", "jam, red"], ["tea"]]
OBJECTS = [{"id": f"a{i}", "text": text} for i, text in enumerate(TEXTS)]
WIKI = "".join(f'<doc id="1" url="u" title="T">\n{text}\n</doc>\n' for text in TEXTS)


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(name, content, **options):
    arrays = Records(name, ReadSettings(**options)).from_blocks([content.encode()])
    values = (value for array in arrays for value in array.to_pylist())
    return list(filter(None, (v.strip() if isinstance(v, str) else v for v in values)))


NESTED = lines({"id": row["id"], "Data": row} for row in OBJECTS)


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("wiki_00", lines(OBJECTS), {}, TEXTS),
        ("part-0.txt", "\ufeff" + lines(OBJECTS), {"text_column": "id"}, ["a0", "a1"]),
        ("wiki_00", lines(OBJECTS), {"input_format": "text"}, lines(OBJECTS).splitlines()),
        ("a", '{"a": 1}\n[1] a note\nsome text', {}, ['{"a": 1}', "[1] a note", "some text"]),
        ("wiki_00", WIKI, {}, TEXTS),
        ("wiki_00", WIKI.replace("</doc>", "\n</doc>"), {"document": "paragraph"}, TEXTS),
        ("a.json", json.dumps(OBJECTS), {}, TEXTS),
        ("a.json", json.dumps(OBJECTS, indent=2), {}, TEXTS),
        ("a", json.dumps(OBJECTS, indent=2), {}, TEXTS),
        ("a.json", json.dumps(TEXTS), {}, TEXTS),
        ("a.json", json.dumps(OBJECTS[0], indent=2), {}, TEXTS[:1]),
        ("a.json", json.dumps(BASKETS), {}, BASKETS),
        ("a.json", lines(BASKETS), {}, BASKETS),
        ("a.jsonl", lines(BASKETS[:1]), {}, BASKETS[:1]),
        ("part-0", lines([[1, 2], [3]]), {}, [["1", "2"], ["3"]]),
        ("a.jsonl", NESTED, {"text_column": "data.text"}, TEXTS),
        ("a.jsonl", lines({"body": t, "meta": {"url": "u"}} for t in TEXTS), {}, TEXTS),
        ("a.jsonl", lines({"n": 1, "body": t} for t in ["下雨了"]), {}, ["下雨了"]),
        ("a.jsonl", lines([{"turns": OBJECTS}]), {"text_column": "turns.text"}, [TEXTS]),
        ("a.jsonl", lines([{"text": TEXTS}]), {"lists": "texts"}, ["\n".join(TEXTS)]),
        ("a.csv", '\ufeffwhole milk, "jam, red"\r\n\r\ntea,,', {"item_separator": ","}, BASKETS),
        ("a", "whole milk\tjam, red\ntea", {"item_separator": "tab"}, BASKETS),
        (
            "a.csv",
            'day,items\nmon,"whole milk | jam, red"\ntue,tea',
            {"item_separator": "|", "text_column": "items"},
            BASKETS,
        ),
    ],
)
def test_the_one_sensible_reading_is_taken(name, content, options, expected):
    assert read(name, content, **options) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("dump.xml", '<mediawiki xmlns="x">\n<page>', "wikiextractor --json"),
        ("a.json", json.dumps(OBJECTS, indent=2)[:-5], "not one whole JSON value"),
        ("a.jsonl", NESTED, "'id' holds single values.*'Data.text'"),
        ("a.csv", "day,items\nmon,101 102\ntue,102 104", "'day' holds single values.*'items'"),
        ("a.jsonl", lines([{"n": 1, "at": "2026-01-02 10:00:00"}]), "'at' holds single values"),
        ("a.csv", "1,good film\n2,bad film", "no one column"),
        ("a.csv", "whole milk,jam\ntea", "--item-separator"),
        ("a.csv", "tea\nwhole milk,jam", "--item-separator"),
        ("a.jsonl", lines([{"items": [1.0, 2.0]}]), "cast them to integers"),
        ("a.jsonl", lines([{"user": 1, "text": 7}]), "item.column"),
    ],
)
def test_anything_else_is_refused_with_the_way_forward(name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_the_parts_of_a_file_must_agree_on_its_format():
    total = Notes()
    for part in lines(OBJECTS), "<?xml is only text here":
        notes = Notes()
        list(Records("a", ReadSettings(), None, notes).from_blocks([part.encode()], at_start=False))
        total.add(notes.dumps())
    with pytest.raises(InputError, match="a is partly JSON"):
        total.check()


@pytest.mark.parametrize(
    ("rows", "refused"),
    [
        ([[f"rain falls on hill {i}"] for i in range(9)], True),
        ([["It is hot.", "It is cold!"]] * 9, True),
        ([["下雨了\u3002", "天晴了\u3002"]] * 9, True),
        ([["large red enamel tea pot", "set of six blue cups"]] * 9, False),
        ([["LARGE RED TEA POT", "Set Of Six Cups"]], False),
        ([["New York", "is", "big", "."]], False),
    ],
)
def test_sentences_are_told_from_tokens(rows, refused):
    notes = Notes()
    notes.count_sentences(Tokenized.from_lists(pa.array(rows)))
    if refused:
        with pytest.raises(InputError, match="--lists texts"):
            notes.check()
    else:
        assert notes.tally["sentences"] == 0


def test_rows_of_one_token_are_refused_only_if_almost_all_are():
    check_rows(90, 100)
    with pytest.raises(InputError, match=r"99 of 100 rows.*item.column"):
        check_rows(99, 100)


def hadoop_block(codec, *texts):
    chunks = [pa.compress(text, codec, asbytes=True) for text in texts]
    return sum(map(len, texts)).to_bytes(4) + b"".join(len(c).to_bytes(4) + c for c in chunks)


PARTS = b"one two " * 9, b"three\n", b"x"


@pytest.mark.parametrize(
    ("suffix", "data"),
    [
        ("snappy", hadoop_block("snappy", *PARTS)),
        ("lz4", hadoop_block("lz4_raw", *PARTS)),
        ("lz4", pa.compress(b"".join(PARTS), "lz4", asbytes=True)),
        ("deflate", zlib.compress(b"".join(PARTS))),
    ],
    ids=["snappy", "lz4", "lz4 frame", "deflate"],
)
def test_hadoops_codecs_are_unpacked_and_a_cut_is_noticed(suffix, data):
    assert b"".join(streams.unpacked(f"a.{suffix}", [data, data])) == b"".join(PARTS) * 2
    for size in range(1, len(data)):
        with pytest.raises(InputError, match="is damaged"):
            list(streams.unpacked(f"a.{suffix}", [data[:size]]))
