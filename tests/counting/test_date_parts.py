"""A date's weekday, month and hour."""

import random
from datetime import datetime, timedelta

import pytest
import sqlalchemy as sa

import id3sql
from id3sql.report.summary import summary_text
from id3sql.tree import DatePart, Feature
from tests.awkward import shape, sql_scores, stored_counts, walked_counts
from tests.memory import train_in_memory
from tests.payments import COLUMNS, START, payments, payments_table
from tests.support import run_cli

EVERY_ENGINE = pytest.mark.engines("sqlite", "mysql", "mariadb", "postgresql", "trino")
ON_SQLITE = pytest.mark.engines("sqlite")


def in_memory(rows, **options):
    columns = dict(zip(COLUMNS, zip(*rows, strict=True), strict=True))
    return train_in_memory(columns, "status", exclude=["id"], **options)


@pytest.mark.parametrize("seed", range(4))
def test_two_planted_causes_lead_the_segments(seed):
    found = id3sql.segments(in_memory(payments(20_000, seed=seed), positive="failed"))
    leading = " | ".join(each.rule for each in found[:2])
    assert "weekday(created_at) in (Sat, Sun)" in leading
    assert "2 <= hour(created_at) < 4" in leading


def test_the_pieces_of_a_cause_are_named_as_one():
    found = id3sql.segments(in_memory(payments(20_000, seed=2), positive="failed"))
    [union] = found.combined
    assert union.rule in (
        "method = bank and weekday(created_at) in (Sat, Sun)",
        "method = wallet and 2 <= hour(created_at) < 4",
    )
    assert union.rows == sum(each.rows for each in found if each.node_id in union.node_ids)


@pytest.mark.parametrize("seed", range(6))
def test_no_effect_of_time_gives_no_date_part(seed):
    def risk(created_at, method, country, amount):
        return min(0.002 * amount * (1 + (method == "bank") + (country < "G")), 0.9)

    tree = in_memory(payments(20_000, risk, seed))
    assert (tree.leaves > 5, "created_at" in tree.columns) == (True, False)


@EVERY_ENGINE
def test_every_engine_reads_the_parts_as_python_does(db):
    chance = random.Random(0)
    moments = [datetime(1000, 1, 1), datetime(1969, 12, 31, 23, 59, 59), datetime(9999, 12, 31, 23)]
    moments += [START + timedelta(seconds=chance.randrange(10**8)) for _ in range(200)]
    rows = [(at, each, each and each.date()) for at, each in enumerate([*moments, None])]
    db.create("t", {"id": sa.Integer, "at": sa.DateTime, "day": sa.Date}, rows)
    parts = [*((part, "at") for part in DatePart), *((part, "day") for part in [*DatePart][:2])]
    with id3sql.Table(db.url, "t").open() as reader:
        columns = [reader.source.column_for(Feature.of_part(*each)).exact for each in parts]
        found = reader.session.rows(
            reader.source.select([reader.source.column("id").raw, *columns])
        )
    assert sorted(map(tuple, found)) == [
        (at, *(moment and part.of(moment) for part, _ in parts)) for at, moment, _ in rows
    ]


@EVERY_ENGINE
@pytest.mark.parametrize("sample", ["all", 3000])
def test_python_and_sql_give_one_answer_and_every_path_one_tree(db, sample):
    rows = payments(8000, lambda at, *_: 0.8 if (at.weekday() > 4) != (at.hour < 6) else 0.1)
    table = payments_table(db, rows)
    tree = id3sql.train(table, "status", sample=sample)
    assert {"weekday(created_at)", "hour(created_at)"} <= set(tree.features)
    assert shape(tree) == shape(id3sql.train(table, "status", sample=sample, server_memory=0))
    assert sample != "all" or shape(tree) == shape(in_memory(rows))
    assert walked_counts(tree, table.rows()) == stored_counts(tree)
    assert sql_scores(db, tree, table) == {row["id"]: tree.locate(row).id for row in table.rows()}
    assert sorted(tree.predict_many(table.rows())) == sorted(map(tree.predict, table.rows()))
    assert id3sql.Tree.from_dict(tree.to_dict()) == tree
    assert id3sql.drift(tree, table).level == "stable"


@pytest.mark.engines("mysql", "postgresql")
def test_the_hour_of_an_instant_is_that_in_utc(db):
    is_mysql = db.name == "mysql"
    db.execute(f"CREATE TABLE t (at {'TIMESTAMP' if is_mysql else 'timestamptz'}, y INTEGER)")
    values = (
        f"('2026-01-{d:02} {h:02}:30:00+05:00', {int(h == 7)})"
        for d in range(1, 29)
        for h in range(24)
    )
    db.execute(f"INSERT INTO t VALUES {', '.join(values)}")
    [segment] = id3sql.segments(id3sql.train(id3sql.Table(db.url, "t"), "y"))
    assert segment.rule == "hour(at) = 2"


@ON_SQLITE
def test_a_missing_date_is_about_the_date_and_not_a_part(db):
    rows = [(row[0], None if row[-1] == "failed" else row[1], *row[2:]) for row in payments(3000)]
    tree = id3sql.train(payments_table(db, rows), "status")
    assert (id3sql.segments(tree)[0].rule, tree.training.notes) == ("created_at is NULL", ())
    assert tree.training.giveaways == ("created_at",)


@ON_SQLITE
def test_an_absolute_date_is_noted_with_a_mend_that_keeps_the_parts(db):
    def risk(at, *_):
        return 0.1 + 0.4 * (at >= datetime(2026, 5, 17)) + 0.4 * (at.hour < 6)

    table = payments_table(db, payments(5000, risk))
    assert "--exclude 'date(created_at)'" in summary_text(id3sql.train(table, "status"))
    mended = id3sql.train(table, "status", exclude=["date(created_at)"])
    assert list(mended.features) == ["month(created_at)", "hour(created_at)"]
    [note] = mended.training.notes
    assert "--exclude 'month(created_at)'" in note
    assert id3sql.train(table, "status", exclude=["created_at"]).leaves == 1
    assert list(id3sql.train(table, "status", features=["hour(created_at)"]).features) == [
        "hour(created_at)"
    ]
    assert list(id3sql.train(table, "status", bins={"created_at": ["2026-05-17"]}).features) == [
        "created_at"
    ]


@ON_SQLITE
def test_predict_takes_the_date_and_a_column_of_days_has_no_hour(db):
    table = payments_table(db, payments(3000, lambda at, *_: at.hour < 6))
    tree = id3sql.train(table, "status")
    id3sql.Store(db.url).save("m", tree)
    answer = run_cli("predict", "m", "created_at=2031-01-01T07:00+03:00", "--db", db.url)
    assert "because hour(created_at) < 6" in answer.stdout
    days = id3sql.Table(db.url, "SELECT date(created_at) AS created_at, status FROM payments")
    with pytest.raises(id3sql.Id3sqlError, match="uses the hour of 'created_at', which is date"):
        id3sql.evaluate(tree, days)
