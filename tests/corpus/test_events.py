"""Rows, times and histories, without Spark."""

from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spark_embed.config.settings import TextSettings, for_stage
from spark_embed.corpus.events import times
from spark_embed.corpus.events.grouping import usual_limit
from spark_embed.corpus.events.histories import Histories, group_names, hashes
from spark_embed.corpus.rows import as_ids
from spark_embed.corpus.text.columns import Keys
from spark_embed.corpus.text.records import Records
from spark_embed.errors import InputError

NOON = datetime(2026, 6, 2, 12, tzinfo=UTC).timestamp()
EVENTS = {"item_column": "item", "group_by": "user"}


def rows_of(name, data, **options):
    settings = TextSettings(**options)
    arrays = Records(name, settings, Keys.of(settings)).from_small_file(data)
    return [tuple(row.values()) for array in arrays for row in array.field("key").to_pylist()]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", b"user,item\n007,A b\n9007199254740993,x\n"),
        ("a.csv", b'\xef\xbb\xbf"User";"Item";x\r\n"007";"A b";\r\n\r\n9007199254740993;x;1'),
        ("a.csv", b"sep=;\nOrders of June;\nuser;item\n007;A b\n9007199254740993;x\n;\n"),
        ("a.txt", b"# A log\n# user\titem\n007\tA b\n9007199254740993\tx\n# the end\n"),
        ("a.jsonl", b'{"user": "007", "item": "A b"}\n{"item": "x", "user": 9007199254740993}\n'),
    ],
)
def test_ids_stay_as_they_are_however_the_file_is_saved(name, data):
    found = [row for row in rows_of(name, data, **EVENTS) if any(row)]
    assert found == [("A b", "007"), ("x", "9007199254740993")]


def test_numbers_name_the_columns_of_a_file_without_a_header():
    for data in b"1\t2\n2\t3\n", b"# Nodes: 3\n1 2\n2  3\n", b"1,2,9\n2,3,9\n":
        assert rows_of("graph.txt", data, edges="1,2") == [("1", "2"), ("2", "3")]
    with pytest.raises(InputError, match="seems to start with a header"):
        rows_of("a.csv", b"from,to\n1,2\n2,3\n3,4\n", edges="1,2")


@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("a.csv", b"customer,item\n1,2\n", "no column 'user'. Its columns are 'customer', 'item'"),
        ("a.csv", b"user,item\n1,caf\xe9\n", "is not utf-8"),
        ("a.csv", b"user,item\n1,2\n3\n", "has 1 fields"),
        ("a.jsonl", b'{"user": 1, "item": [1, 2]}\n', "not one value"),
    ],
)
def test_bad_rows_are_explained(name, data, said):
    with pytest.raises(InputError, match=said):
        rows_of(name, data, **EVENTS)


def test_whole_floats_are_ids_and_other_floats_are_not():
    assert as_ids(pa.array([17850.0, np.nan, None]), "c").to_pylist() == ["17850", None, None]
    assert as_ids(pa.array([2**63 - 1]), "c").to_pylist() == ["9223372036854775807"]
    for wrong in 0.5, 2.0**60:
        with pytest.raises(InputError, match="holds no ids"):
            as_ids(pa.array([wrong]), "c")


@pytest.mark.parametrize(
    ("value", "time_format"),
    [
        ("2026-06-02 12:00:00", None),
        ("2026-06-02T14:00:00.000+02:00", None),
        ("2026-06-02 12:00:00 UTC", None),
        (str(int(NOON)), None),
        (int(NOON) * 1000, None),
        (int(NOON) * 10**9, None),
        (datetime(2026, 6, 2, 12), None),
        ("02/06/2026 12:00", "%d/%m/%Y %H:%M"),
        (2026060212, "%Y%m%d%H"),
    ],
)
def test_every_spelling_gives_the_same_time(value, time_format):
    found, span = times.parse(pa.array([value, None]), "t", time_format)
    assert found[0] * times.unit([span], "t", time_format) == pytest.approx(NOON, abs=1e-3)
    assert np.isnan(found[1])


@pytest.mark.parametrize(
    ("batches", "said"),
    [
        ([["02/06/2026"]], "--time-format"),
        ([["2026-06-02 12:00", "2026-06-02 12:00Z"]], "ISO times of one kind"),
        ([["2026-06-02 12:00"], ["2026-06-02 12:00Z"]], "mixes times with a zone"),
        ([[int(NOON)], [int(NOON) * 1000]], "seconds and milliseconds"),
    ],
)
def test_an_ambiguous_time_is_an_error(batches, said):
    with pytest.raises(InputError, match=said):
        times.unit([times.parse(pa.array(some), "t", None)[1] for some in batches], "t", None)


def test_positions_give_only_an_order():
    assert times.unit([times.parse(pa.array([0, 1, 2]), "t", None)[1]], "t", None) is None


def histories(rows):
    groups, items, moments = map(pa.array, zip(*rows, strict=True))
    columns = {"item": items, "time": moments.cast("double"), "owner": hashes(groups)}
    return Histories.of(pa.RecordBatch.from_pydict(columns))


ROWS = st.lists(st.tuples(*[st.sampled_from("abcd")] * 2, st.integers(0, 3)), min_size=1)


@given(ROWS, st.randoms(use_true_random=False), st.integers(1, 4))
def test_histories_do_not_depend_on_the_order_of_the_rows(rows, random, most):
    other = random.sample(rows, len(rows))
    ours, theirs = (
        [some[at] for at in histories(some).latest(most).rows] for some in (rows, other)
    )
    assert ours == theirs
    for group in {row[0] for row in rows}:
        moments = sorted(time for own, _, time in rows if own == group)
        assert [time for own, _, time in ours if own == group] == moments[-most:]


@given(ROWS)
def test_the_last_event_is_held_with_its_repeats_but_never_a_whole_group(rows):
    every = histories(rows)
    held, kept = ({rows[at] for at in every.rows[m]} for m in (every.are_last(), ~every.are_last()))
    assert not held & kept and {row[0] for row in kept} == {row[0] for row in rows}
    assert sorted(row[0] for row in held) == [
        g for g in "abcd" if sum(r[0] == g for r in {*rows}) > 1
    ]


def test_the_hashes_that_models_store_never_change():
    assert hashes(pa.array(["a"])).tolist() == [13950350942979735504]
    assert histories([("a", "b", 5)]).stamps.tolist() == [3866597950147719499]


def test_several_columns_make_a_group_without_doubt():
    names = group_names([pa.array(["a,b", "a"]), pa.array(["c", "b,c"])])
    assert names.to_pylist() == ['["a,b","c"]', '["a","b,c"]']


def test_only_an_outlier_is_cut():
    assert usual_limit(np.array([8, 10**7]), np.array([50, 1])) == 1000
    assert usual_limit(np.array([5000, 30_000]), np.array([900, 100])) == 600_000


def test_events_have_defaults_of_their_own():
    ordered = for_stage("train", EVENTS | {"order_by": "t", "hold_out": date(2026, 6, 2)})
    assert (ordered.method, ordered.matrix, ordered.min_count) == ("svd", "log", 1)
    assert (for_stage("train", EVENTS).recency, for_stage("train", {}).method) == (1, "skipgram")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"item_column": "a"}, "needs the column of the user"),
        ({"group_by": "a"}, "--group-by has no effect without --item-column"),
        (EVENTS | {"session_gap": "30m"}, "has no effect without --order-by"),
        (EVENTS | {"order_by": "t", "session_gap": "30"}, "such as 90s"),
        (EVENTS | {"hold_out": "yesterday"}, "Give `last`"),
        (EVENTS | {"edges": "a,b"}, "A row is one thing"),
        ({"edges": "a"}, "takes two columns"),
        ({"walks": 3}, "without --edges"),
    ],
)
def test_bad_settings_are_explained(options, said):
    with pytest.raises(InputError, match=said):
        for_stage("train", options)
