"""Holding out the latest rows, and calling rows unseen only where that is known."""

import random
from datetime import datetime, timedelta
from decimal import Decimal

import pytest
import sqlalchemy as sa

import id3sql
from id3sql.report.summary import summary_text
from id3sql.sql.compose import TRUE
from id3sql.table.latest import start_of_latest
from id3sql.workflows import models
from tests.payments import START, payments, payments_table

ON_SQLITE = pytest.mark.engines("sqlite")


@pytest.mark.engines("sqlite", "mysql", "mariadb", "postgresql", "trino")
def test_the_latest_rows_begin_where_they_come_nearest_to_the_share(db, monkeypatch):
    monkeypatch.setattr("id3sql.table.latest._MAX_VALUES", 5)
    monkeypatch.setattr("id3sql.table.latest._BUCKETS", 20)
    chance = random.Random(0)
    makers = {
        "at": (sa.DateTime, lambda: START + timedelta(seconds=chance.randrange(10**7))),
        "day": (sa.Date, lambda: (START + timedelta(chance.randrange(7))).date()),
        "big": (sa.BigInteger, lambda: 2**62 + chance.randrange(900)),
        "skewed": (sa.Double, lambda: chance.lognormvariate(0, 5)),
        "price": (sa.Numeric(9, 2), lambda: Decimal(chance.randrange(-500, 500)) / 100),
    }
    columns = {name: [None, *(make() for _ in range(300))] for name, (_, make) in makers.items()}
    types = {name: each for name, (each, _) in makers.items()}
    db.create("t", {"id": sa.Integer, **types}, zip(range(301), *columns.values(), strict=True))
    with id3sql.Table(db.url, "t").open() as reader:
        for (name, (_, *values)), share in zip(
            columns.items(), [0.2, 0.999, 0.5, 0.71, 0.001], strict=True
        ):
            misses = {v: abs(sum(each >= v for each in values) - share * 300) for v in values}
            del misses[min(values)]
            assert misses[start_of_latest(reader, name, share, TRUE)] == min(misses.values())


def test_the_holdout_is_stored_moves_on_and_is_what_the_gate_uses(db):
    rows = payments(5000, lambda at, method, *_: 0.7 if method == "bank" else 0.1)
    table, store = payments_table(db, rows[:4000]), id3sql.Store(db.url)
    store.save("m", id3sql.train(table, "status", holdout=0.25, holdout_last="created_at"))
    tree = store.load("m")
    assert (tree.rows, id3sql.evaluate(tree, table, held_out=True).rows) == (3000, 1000)
    assert f"latest: created_at >= {rows[3000][1]}." in summary_text(tree)
    assert f"latest: created_at &gt;= {rows[3000][1]}." in id3sql.render(tree, "html")
    payments_table(db, rows)
    found = models.retrain(store, "m").verdict.comparison
    assert (store.load("m").rows, found.rows, found.is_fair) == (3750, 1250, True)


@ON_SQLITE
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"holdout_last": "method"}, "'method' is text"),
        ({"holdout_last": "amount", "where": "amount = 5"}, "has one value"),
        ({"holdout_last": "created"}, "Did you mean 'created_at'"),
        ({"holdout_last": "id", "holdout_by": "country"}, "Keep one"),
    ],
)
def test_a_column_that_cannot_order_the_rows_is_refused(db, options, words):
    with pytest.raises(id3sql.Id3sqlError, match=words):
        id3sql.train(payments_table(db, payments(500)), "status", **options)


def memorised(db, where, key):
    """Random labels that the live version has learned by heart, in the rows of batch 1."""
    chance = random.Random(0)
    rows = [
        (
            key(n),
            1 + n // 400,
            datetime.now() - timedelta(days=30 * (n >= 400)),
            chance.random(),
            chance.randrange(2),
        )
        for n in range(800)
    ]
    types = {"id": sa.Integer if key is int else sa.String(9), "batch": sa.Integer}
    db.create("t", types | {"at": sa.DateTime, "x": sa.Double, "y": sa.Integer}, rows)
    table, store = id3sql.Table(db.url, "t"), id3sql.Store(db.url)
    store.save("m", id3sql.train(table, "y", where=where, features=["x"], prune=False))
    return table, store


@pytest.mark.engines("sqlite", "mysql")
@pytest.mark.parametrize("key", [int, str])
@pytest.mark.parametrize("by_clock", [True, False])
def test_rows_that_have_left_the_training_filter_are_not_called_unseen(db, key, by_clock):
    week_ago = "NOW() - INTERVAL 7 DAY" if db.name == "mysql" else "datetime('now', '-7 days')"
    where = f"at > {week_ago}" if by_clock else "batch = 1"
    table, store = memorised(db, where, key)
    now = datetime.now().replace(microsecond=0)
    db.execute(f"UPDATE t SET at = CASE batch WHEN 1 THEN '2020-01-01' ELSE '{now}' END")
    db.execute("UPDATE t SET batch = 3 - batch")
    found = id3sql.evaluate(store.load("m"), table, where="batch = 2")
    assert (found.auc > 0.9, found.basis) == (True, "may-include-training")
    assert not models.retrain(store, "m").verdict.comparison.is_fair


@ON_SQLITE
@pytest.mark.parametrize("key", [int, str])
def test_rows_outside_a_filter_that_still_holds_are_unseen(db, key):
    table, store = memorised(db, "batch = 1", key)
    assert id3sql.evaluate(store.load("m"), table, where="batch = 2").basis == "holdout"
