"""Times with a zone never meet times with none, where a frame is on either side."""

import pandas as pd
import polars as pl
import pytest
import sqlalchemy as sa

import id3sql
from id3sql.sklearn import ID3Classifier
from tests.servers.database import changed_url, connect

ZONE = "Asia/Tokyo"


def shifts(zone=None):
    """The night shift is from 00:00 to 06:00 in Tokyo."""
    started = pd.date_range("2024-01-01", periods=24 * 20, freq="h", tz=zone)
    shift = ["night" if each.hour < 6 else "day" for each in started]
    return pd.DataFrame({"id": range(len(started)), "started": started, "shift": shift})


def trained(frame):
    return id3sql.train(id3sql.Table.from_frame(frame), "shift")


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, lambda frame: frame.astype(object)]
)
@pytest.mark.parametrize(
    ("then", "now", "mend"),
    [(ZONE, None, "with dt.tz_localize"), (None, ZONE, "with dt.tz_convert")],
)
def test_a_frame_has_a_zone_if_training_had_one(convert, then, now, mend):
    tree = id3sql.Tree.from_dict(trained(convert(shifts(then))).to_dict())
    assert [*tree.predict_frame(convert(shifts(then)))["prediction"]] == [*shifts(then)["shift"]]
    other = convert(shifts(now))
    with pytest.raises(id3sql.UsageError, match=f"'started' had .* Change the frame {mend}"):
        tree.predict_frame(other)
    with pytest.raises(id3sql.UsageError, match=mend):
        id3sql.evaluate(tree, id3sql.Table.from_frame(other))


@pytest.mark.parametrize(("then", "now"), [(ZONE, None), (None, ZONE), (None, "America/Lima")])
def test_times_as_text_are_checked_too(then, now):
    tree = trained(shifts(then))
    assert [*tree.predict_frame(shifts(then).astype(str))["prediction"]] == [*shifts()["shift"]]
    with pytest.raises(id3sql.UsageError, match="time zone in training"):
        tree.predict_frame(shifts(now).astype(str))


def test_any_zone_will_do_and_missing_times_need_none():
    frame, tree = shifts(ZONE), trained(shifts(ZONE))
    moved = frame.assign(started=frame["started"].dt.tz_convert("America/Lima"))
    assert [*tree.predict_frame(moved)["prediction"]] == [*frame["shift"]]
    assert len(tree.predict_frame(frame.assign(started=pd.NaT))) == len(frame)


def test_objects_with_and_without_a_zone_are_refused():
    mixed = pd.concat([shifts(ZONE).astype(object), shifts().astype(object)])
    with pytest.raises(id3sql.UsageError, match="'started' mixes times with and without a zone"):
        id3sql.Table.from_frame(mixed)


@pytest.mark.engines("mysql", "mariadb")
def test_a_timestamp_that_read_sql_gave_in_local_time_is_not_taken_for_utc(db):
    url = changed_url(db.url, query={"init_command": "SET time_zone = '+09:00'"})
    engine = connect(url, poolclass=sa.NullPool)
    types = {"started": sa.TIMESTAMP}
    shifts().to_sql("shifts", engine, index=False, dtype=types)
    table, store = id3sql.Table(engine, "shifts", key=["id"]), id3sql.Store(engine)
    local = pd.read_sql("SELECT * FROM shifts ORDER BY id", engine)
    zoned = local.assign(started=local["started"].dt.tz_localize(ZONE))

    store.save("from_table", id3sql.train(table, "shift"))
    with pytest.raises(id3sql.UsageError, match=r"none in the frame.*tz_localize"):
        store.load("from_table").predict_frame(local)
    assert [*store.load("from_table").predict_frame(zoned)["prediction"]] == [*local["shift"]]

    for name, frame in {"local": local, "zoned": zoned}.items():
        store.save(name, ID3Classifier().fit(frame[["started"]], frame["shift"]).tree_)
    with pytest.raises(id3sql.UsageError, match=r"one in the table.*Train again.*tz_localize"):
        id3sql.schedules.add(store, "local", table, into="scores", every="1d")
    id3sql.score(store, "zoned", table, into="scores")
    assert [row[0] for row in db.rows("SELECT prediction FROM scores ORDER BY id")] == [
        *local["shift"]
    ]


@pytest.mark.engines("mysql")
def test_a_tree_from_sqlite_scores_a_timestamp(db, tmp_path):
    """SQLite has no type with a zone."""
    lite = f"sqlite:///{tmp_path / 'test.db'}"
    url = changed_url(db.url, query={"init_command": "SET time_zone = '+00:00'"})
    for each in (lite, url):
        engine = connect(each, poolclass=sa.NullPool)
        shifts().to_sql("shifts", engine, index=False, dtype={"started": sa.TIMESTAMP})
    tree = id3sql.train(id3sql.Table(lite, "shifts"), "shift", exclude=["id"])
    assert id3sql.evaluate(tree, id3sql.Table(url, "shifts")).accuracy == 1
