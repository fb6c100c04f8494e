"""How far a table has moved from training."""

import json
import random
from collections import Counter

import pytest
import sqlalchemy as sa
from hypothesis import given, settings

import id3sql
from id3sql.evaluation.drift import Level, bands, level_of, stability_index
from id3sql.report.evaluation import drift_text
from id3sql.tree import Feature, Kind
from tests.awkward import examples
from tests.customers import customers
from tests.report.trees import tennis
from tests.support import run_cli

one_engine = pytest.mark.engines("sqlite")


def levels(drift):
    return {name: each.level for name, each in drift.columns.items()}


@settings(max_examples=15)
@given(example=examples())
def test_the_training_rows_have_not_moved_at_all(db, example):
    table = example.create(db)
    tree = id3sql.train(table, example.target, classic=len(example.rows) % 2 == 0)
    drift = id3sql.drift(tree, table, where=f"{db.quote(example.target)} IS NOT NULL")
    assert (drift.rows, drift.level) == (tree.rows, Level.STABLE)
    assert all(before == after for before, after in drift.mix.values())
    for each in drift.columns.values():
        assert (each.psi, each.largest_change) == (0, None)


def test_a_renamed_value_and_changed_units_are_far_and_named(shop):
    tree = shop.train(features=["plan", "age"])
    monthly = sum(row["plan"] == "monthly" for row in shop.rows)
    shop.db.execute(
        f"UPDATE customers SET {shop.db.quote('plan')} = 'Monthly' WHERE plan = 'monthly'"
    )
    renamed = id3sql.drift(tree, shop.table)
    assert levels(renamed) == {"plan": Level.FAR, "age": Level.STABLE}
    assert renamed.columns["plan"].unseen_values == (("Monthly", monthly),)
    assert renamed.predictions.level is Level.FAR
    shop.fill([row | {"age": row["age"] * 12} for row in shop.rows])
    rescaled = id3sql.drift(tree, shop.table)
    assert levels(rescaled) == {"age": Level.FAR, "plan": Level.STABLE}
    assert rescaled.columns["age"].unseen_rows == 2000


def test_only_the_commonest_unseen_values_are_named(shop):
    tree = shop.train()
    plans = [None] * 9 + ["B", "a", "a "] * 3 + [f"new {at:03}" for at in range(300)]
    shop.fill([row | {"plan": plan} for row, plan in zip(shop.rows, plans, strict=False)])
    drift = id3sql.drift(tree, shop.table)
    plan = drift.columns["plan"]
    assert (plan.unseen_rows, len(plan.unseen_values)) == (318, 10)
    assert plan.unseen_values[:5] == ((None, 9), ("B", 3), ("a", 3), ("a ", 3), ("new 000", 1))
    assert "others (294)" in drift_text(drift)


@one_engine
def test_fresh_rows_of_the_same_kind_are_stable_however_few(shop):
    tree = shop.train(classic=True)
    for count in (1, 5, 20, 100, 3000):
        table = shop.fill(customers(count, seed=count))
        assert id3sql.drift(tree, table).level is Level.STABLE


def test_chance_alone_raises_no_alarm_on_thin_bins_or_many_categories():
    chance = random.Random(0)
    for shape in ({"edges": tuple(range(254))}, {"values": tuple(range(254))}):
        for trained, now in [(300, 10), (300, 300), (5000, 30), (5000, 200), (900, 3000)] * 20:
            before, after = (Counter(chance.choices(range(1, 255), k=k)) for k in (trained, now))
            counts = tuple(before[code] for code in range(256))
            groups = bands(Feature("x", Kind.INTEGER, counts=counts, **shape))
            banded = ([sum(side[c] for c in group) for group in groups] for side in (before, after))
            assert level_of(*banded) is Level.STABLE


def test_on_large_tables_the_index_is_the_textbook_one():
    # (0.7 - 0.5) ln(0.7 / 0.5) + (0.3 - 0.5) ln(0.3 / 0.5)
    before, after = [500_000, 500_000], [700_000, 300_000]
    assert stability_index(before, after) == pytest.approx(0.1695, abs=1e-4)
    assert level_of(before, after) is Level.MOVED


@one_engine
def test_a_rare_prediction_that_vanishes_is_far(db):
    rows = [(at, at % 200, int(at % 200 == 0)) for at in range(8000)]
    db.create("t", {"id": sa.Integer, "x": sa.Integer, "fraud": sa.Integer}, rows)
    table = id3sql.Table(db.url, "t")
    drift = id3sql.drift(id3sql.train(table, "fraud"), table, where="x > 0")
    assert (drift.mix[1], drift.predictions.level) == ((40, 0), Level.FAR)


def test_many_columns_share_one_scan_and_select_is_enough(shop, caplog):
    tree = shop.train(classic=True)
    with caplog.at_level("DEBUG", "id3sql.sql"):
        drift = id3sql.drift(tree, id3sql.Table(shop.db.user("SELECT"), "customers"))
    assert len(drift.columns) == 3
    assert sum("COUNT(*)" in message for message in caplog.messages) == 1
    with pytest.raises(id3sql.Id3sqlError, match="no rows"):
        id3sql.drift(tree, shop.table, where="id < 0")


@pytest.mark.engines("mysql", "mariadb")
def test_the_server_too_reads_the_table_once_for_all_columns(shop, caplog):
    """MariaDB would run a WITH query again for each query that reads it."""
    tree = shop.train(classic=True)
    with caplog.at_level("DEBUG", "id3sql.sql"):
        id3sql.drift(tree, shop.table)
    [query] = [message for message in caplog.messages if "COUNT(*)" in message]
    assert sum("customers" in step for step in shop.db.rows(f"EXPLAIN {query}")) == 1


@one_engine
def test_a_model_without_training_counts_still_has_its_predictions_watched(db):
    columns = dict.fromkeys(("outlook", "humidity", "windy"), sa.String(9))
    db.create("t", columns, [("sunny", "high", "TRUE")] * 200)
    drift = id3sql.drift(tennis(), id3sql.Table(db.url, "t"))
    assert (set(levels(drift).values()), drift.level) == ({Level.UNKNOWN}, Level.FAR)
    assert "no training counts" in drift_text(drift)


@one_engine
def test_the_command_fails_only_when_asked_to_check(shop):
    shop.train()
    command = ["drift", "churn", "customers", "--where", "age < 30", "--db", shop.db.url]
    plain, checked = run_cli(*command), run_cli(*command, "--check", "--json")
    assert (plain.returncode, "moved far" in plain.stdout) == (0, True)
    assert (checked.returncode, json.loads(checked.stdout)["columns"][0]["column"]) == (3, "age")
