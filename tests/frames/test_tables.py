"""A frame as a table to train on."""

import asyncio
import gc
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sqlalchemy as sa
from hypothesis import given, settings

import id3sql
from id3sql import aio
from tests.awkward import examples, shape
from tests.frames.libraries import EACH_LIBRARY, frame_of
from tests.orders import MODELS, options_of, orders, orders_table

from_frame = id3sql.Table.from_frame


@EACH_LIBRARY
@pytest.mark.engines("mysql")
@settings(max_examples=15)
@given(example=examples())
def test_a_frame_and_its_rows_in_mysql_give_one_tree(db, library, example):
    table = example.create(db)
    if table.count() == table.count_by(example.target).get((None,)):
        return
    frame = frame_of(library, [{"id": at, **row} for at, row in enumerate(example.rows)])
    options = {"prune": False, "task": "classification"}
    ours, theirs = (id3sql.train(t, example.target, **options) for t in (from_frame(frame), table))
    assert ours.root == theirs.root


@pytest.mark.engines("mysql")
def test_so_do_many_rows_in_any_order_for_any_model(db):
    table = orders_table(db, orders(24_000))
    frame = pd.DataFrame(table.rows()).sample(frac=1, random_state=0)
    for source in (frame, frame.set_index("id")):
        assert from_frame(source).key == ["id"]
    for model in ("regression", "boosted two"):
        options = options_of(model, holdout=0.1, max_depth=5)
        ours, theirs = (id3sql.train(each, **options) for each in (from_frame(frame), table))
        assert (shape(ours), ours.boosting) == (shape(theirs), theirs.boosting)
        assert ours.training.evaluations == theirs.training.evaluations


@pytest.mark.engines("mysql")
def test_single_precision_is_that_of_a_float_column(db):
    values = [0.1, 0.7, 0.70001, 2.5] * 20
    rows = [(at, value, "ab"[value > 0.7]) for at, value in enumerate(values)]
    db.create("t", {"id": sa.Integer, "x": sa.Float(24), "y": sa.String(1)}, rows)
    frame = pd.DataFrame(rows, columns=["id", "x", "y"]).astype({"x": "float32"})
    tree = id3sql.train(from_frame(frame), "y")
    assert shape(tree) == shape(id3sql.train(id3sql.Table(db.url, "t"), "y"))
    assert tree.predict_frame(frame)["prediction"].tolist() == frame["y"].tolist()


PANDAS_COLUMNS = [
    (pd.array([2**53 + 1, None], "Int64"), 2**53 + 1),
    (pd.array([200, None], "UInt8"), 200),
    (pd.array([True, None], "boolean"), 1),
    (pd.array([0.5, None], "Float64"), 0.5),
    (np.array([np.inf, np.nan]), np.inf),
    (np.array([0.5, np.nan], "float16"), 0.5),
    (pd.array(["a", None], "string"), "a"),
    (pd.Series(["a", np.nan], dtype=object), "a"),
    (pd.Series([np.int64(3), pd.NA], dtype=object), 3),
    (pd.Categorical(["b", None], ["a", "b"]), "b"),
    (pd.Categorical([7, None]), 7),
    (pd.cut([1, np.nan], [0.5, 5.5]), "(0.5, 5.5]"),
    (pd.arrays.SparseArray([2.0, np.nan]), 2),
    ([Decimal("1.25"), None], Decimal("1.25")),
    ([date(1066, 10, 14), pd.NaT], date(1066, 10, 14)),
    (pd.to_datetime(["1969-12-31 23:59:59.999999999", None]), datetime(1969, 12, 31, 23, 59, 59)),
    (
        pd.to_datetime(["2024-07-01 01:30", None]).tz_localize("Asia/Tokyo"),
        datetime(2024, 6, 30, 16, 30),
    ),
    (pd.Series([datetime(2024, 1, 1, tzinfo=UTC), None], dtype=object), datetime(2024, 1, 1)),
]
POLARS_COLUMNS = [
    (pl.Series([0.5, float("nan")]), 0.5),
    (pl.Series([3, None], dtype=pl.Int128), 3),
    (pl.Series(["b", None], dtype=pl.Categorical), "b"),
    (pl.Series(["b", None], dtype=pl.Enum(["a", "b"])), "b"),
    (pl.Series([date(2024, 2, 29), None]), date(2024, 2, 29)),
    (
        pl.Series([datetime(2024, 1, 1, 9), None]).dt.replace_time_zone("Asia/Tokyo"),
        datetime(2024, 1, 1),
    ),
]


@pytest.mark.parametrize(("column", "value"), PANDAS_COLUMNS + POLARS_COLUMNS)
def test_each_type_keeps_its_value_and_its_null(column, value):
    frame = (pl if isinstance(column, pl.Series) else pd).DataFrame({"x": column, "y": ["a", "b"]})
    table = from_frame(frame)
    assert [row["x"] for row in table.rows()] == [value, None]
    tree = id3sql.train(table, "y", classic=True)
    assert list(tree.predict_frame(frame)["prediction"]) == ["a", "b"]


@pytest.mark.parametrize(
    "column",
    [
        [[1], []],
        [b"a", b"b"],
        pd.to_timedelta([1, 2], "s"),
        np.array([1, 2**63], "uint64"),
        [1j, 2j],
    ],
)
def test_a_column_that_no_tree_can_use_is_left_out_by_name(column):
    tree = id3sql.train(from_frame(pd.DataFrame({"x": column, "y": ["a", "b"]})), "y")
    assert tree.training.left_out["x"].startswith("unusable type")


@pytest.mark.parametrize(("is_ordered", "leaves"), [(False, 2), (True, 6)])
def test_numbered_categories_are_split_as_sets_unless_they_are_ordered(is_ordered, leaves):
    shops = np.arange(600) % 6
    frame = pd.DataFrame({"shop": pd.Categorical(shops, ordered=is_ordered), "y": shops % 2})
    tree = id3sql.train(from_frame(frame), "y")
    assert (tree.leaves, "shop" in tree.settings.categorical) == (leaves, not is_ordered)


def test_the_key_is_what_identifies_a_row_or_else_its_number():
    frame = pd.DataFrame({"shop_id": [1, 1, 2], "day": [1, 2, 1], 7: ["a", "b", "c"]})
    assert (from_frame(frame).key, from_frame(frame).columns) == (
        ["id"],
        ["id", "shop_id", "day", "7"],
    )
    assert from_frame(frame.iloc[1:]).key == ["shop_id"]
    assert from_frame(frame, key=["shop_id", "day"]).key == ["shop_id", "day"]
    assert from_frame(frame.set_index(["shop_id", "day"])).key == ["shop_id", "day"]
    assert from_frame(frame.iloc[:0]).count() == 0


@pytest.mark.parametrize(
    ("frame", "key", "words"),
    [
        (pd.DataFrame({"x": [1, "a"]}), [], r"'x' mixes numbers \(1\) and text \('a'\)"),
        (pd.DataFrame({"x": ["\ud800"]}, dtype=object), [], "'x' has text that is not valid"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), [], "two columns of one name"),
        (pd.DataFrame({"x": [1], "X": [2]}), [], "cannot tell 'x' from 'X'"),
        (pd.DataFrame(), [], "from 1 to 1,999 columns"),
        (pd.DataFrame({"x": [1, 1]}), ["x"], "repeats or lacks"),
        (pd.DataFrame({"name": [1]}), ["nam"], "Did you mean 'name'"),
        (pl.LazyFrame({"x": [1]}), [], "collect"),
        ({"x": [1]}, [], "not dict"),
    ],
)
def test_a_bad_frame_is_refused(frame, key, words):
    with pytest.raises(id3sql.UsageError, match=words):
        from_frame(frame, key=key)


def test_the_copy_is_private_and_goes_with_the_last_table():
    table = from_frame(pd.DataFrame({"x": [1, 2]})).filter("x > 1")
    folder = Path(table.database.engine.url.database).parent
    gc.collect()
    assert (table.count(), folder.stat().st_mode & 0o077) == (1, 0)
    del table
    gc.collect()
    assert not folder.exists()


@pytest.mark.engines("sqlite")
def test_its_tree_claims_no_table_and_it_takes_no_scores(db):
    rows, store = orders(300), id3sql.Store(db.url)
    frame, table = from_frame(pd.DataFrame(rows)), orders_table(db, rows, name="frame")
    store.save("m", tree := id3sql.train(frame, **options_of("regression")))
    assert id3sql.evaluate(tree, table).basis.is_optimistic
    with pytest.raises(id3sql.Id3sqlError, match="trained on a frame"):
        id3sql.models.retrain(store, "m")
    with pytest.raises(id3sql.UsageError, match="predict_frame"):
        id3sql.schedules.add(store, "m", frame, into="s", every="1d")


@pytest.mark.engines("sqlite")
@pytest.mark.parametrize("model", MODELS)
def test_held_out_rows_are_doubted_where_the_key_is_not_that_of_training(db, model):
    table, frame = orders_table(db, orders(400)), pd.DataFrame(orders(400))
    for given_frame, is_sure in ((frame, True), (frame.drop(columns="id")[::-1], False)):
        tree = id3sql.train(from_frame(given_frame), **options_of(model, holdout=0.3))
        assert id3sql.evaluate(tree, table, held_out=True).basis.is_optimistic != is_sure


def test_it_trains_from_asyncio_too():
    frame, options = pd.DataFrame(orders(200)), options_of("regression")

    async def train():
        return await aio.train(await aio.Table.from_frame(frame), **options)

    assert asyncio.run(train()) == id3sql.train(from_frame(frame), **options)


@pytest.mark.engines("mysql")
@pytest.mark.parametrize("kind", [sa.Date, sa.DateTime])
def test_a_filter_on_dates_finds_the_rows_that_mysql_does(db, kind):
    times = pd.date_range("2024-01-29", periods=12, freq="D" if kind is sa.Date else "8h")
    values = [*(times.date if kind is sa.Date else times.to_pydatetime()), None]
    db.create("t", {"id": sa.Integer, "t": kind}, enumerate(values))
    ours, theirs = from_frame(pd.DataFrame({"t": values})), id3sql.Table(db.url, "t")
    for moment in ("", " 00:00:00", " 08:00", "T08:00:00", " 07:59:59.5"):
        for test in (
            "= {}",
            "<= {}",
            "> {}",
            "IN ({}, '2024-01-29')",
            "BETWEEN '2024-01-30' AND {}",
        ):
            where = "t " + test.format(f"'2024-01-31{moment}'")
            assert ours.count(where) == theirs.count(where), where
    for where in ("t >= '2024-2-1'", "t < '2024/01/31'", "t <= '2024-1-31 8:00'"):
        assert ours.count(where) == theirs.count(where), where


def test_errors_give_a_frames_own_mend():
    days = pd.date_range("2024-01-01", periods=200)
    frame = pd.DataFrame({"wear": days, "y": days.month > 3})
    with pytest.raises(id3sql.Id3sqlError, match=r"Cast it (to a date and time )?in the frame"):
        id3sql.evaluate(id3sql.train(from_frame(frame), "y"), from_frame(frame.assign(wear="x")))
    with pytest.raises(id3sql.Id3sqlError, match=r"no such function: year\W+Write it"):
        from_frame(frame).count("year(wear) = 2024")


def test_a_note_gives_a_frames_own_mend_and_the_cell_lists_what_was_left_out():
    days = pd.date_range("2024-01-01", periods=200)
    frame = pd.DataFrame({"due": days.astype(str), "wait": days - days[0], "y": days.month > 3})
    cell = id3sql.train(from_frame(frame), "y")._repr_html_()
    assert "pandas.to_datetime" in cell and "unusable type timedelta" in cell.lower()
