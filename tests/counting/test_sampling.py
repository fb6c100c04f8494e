"""Growing from a sample, then counting all rows."""

import json
import logging
import threading

import numpy as np
import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

import id3sql
from id3sql.report.summary import plan_text, summary_text
from id3sql.workflows import models
from tests.awkward import Example, examples, shape, stored_counts, walked_counts
from tests.counting.test_promises import LOAN_COLUMNS, loans
from tests.counting.test_rare import RULES, in_sqlite, mistakes, payments
from tests.memory import train_in_memory
from tests.servers.database import SQLiteDatabase
from tests.shop import eventually
from tests.support import run_cli

ON_SQLITE = pytest.mark.engines("sqlite")


def labelled_rows(table, tree):
    return [row for row in table.rows() if row[tree.target] is not None]


def odd_loans(size):
    """With a value, a NULL and a missing class that a sample will not have."""
    rows = [list(row) for row in loans(size)]
    rows[size // 2 + 40][3], rows[size // 3 + 40][1], rows[44][5] = "once", None, None
    return rows


@pytest.mark.engines("mysql", "mariadb", "postgresql", "trino")
def test_every_engine_and_path_gives_one_tree_with_the_counts_of_all_rows(
    db, from_source, tmp_path
):
    reference, options = SQLiteDatabase(tmp_path / "t.db"), {"sample": 3000, "max_depth": 5}
    for each in (db, reference):
        each.create("loans", LOAN_COLUMNS, odd_loans(24_000))
    table = id3sql.Table(reference.url, "loans")
    expected = id3sql.train(table, "risk", **options)
    assert walked_counts(expected, labelled_rows(table, expected)) == stored_counts(expected)
    assert (expected.rows, expected.training.rows_without_target) == (23_999, 1)
    assert 2700 < expected.training.sample_rows < 3300
    assert "once" in expected.features["plan"].values
    assert {sum(each.counts) for each in expected.features.values()} == {23_999}
    assert id3sql.Tree.from_dict(expected.to_dict()) == expected
    reference.close()

    table = id3sql.Table(db.url, "loans", key=["id"])
    tree = id3sql.train(table, "risk", **options)
    assert (
        shape(tree)
        == shape(from_source(table, "risk", connections=1, **options))
        == shape(expected)
    )
    if db.name == "trino":
        assert (tree.training.counting_path, db.rows("SHOW TABLES")) == ("temporary", [("loans",)])


@ON_SQLITE
@settings(max_examples=25)
@given(example=examples(), copies=st.integers(20, 60), least=st.sampled_from([1, 30]))
def test_any_table_s_stored_counts_are_of_all_its_rows(db, example, copies, least):
    example.create(db)
    [(size,)] = db.rows("SELECT COUNT(*) FROM t")
    names = ", ".join(map(db.quote, example.types))
    for copy in range(1, copies):
        db.execute(
            f"INSERT INTO t (id, {names}) SELECT id + {copy * size}, {names}"
            f" FROM t WHERE id < {size} AND (id * 7 + {copy}) % 5 <= id % 5"
        )
    table = id3sql.Table(db.url, "t")
    tree = id3sql.train(table, example.target, sample=100, min_samples_leaf=least)
    assert id3sql.Tree.from_dict(tree.to_dict()) == tree
    counted = id3sql.evaluate(tree, table)
    assert [sum(row) for row in counted.confusion] == list(tree.root.counts)
    assert counted.accuracy == pytest.approx(1 - mistakes(tree) / tree.rows)
    assert min(place.rows for place in tree.places) >= min(least, tree.rows)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Enough rows that they are not counted first."""
    rng = np.random.default_rng(0)
    columns = {"x": rng.random(260_000), "z": rng.integers(0, 5, 260_000).astype(str)}
    labels = (columns["x"] + (columns["z"] == "3") / 4 > 0.6) ^ (rng.random(260_000) < 0.1)
    return in_sqlite(tmp_path_factory, columns, labels)


def test_a_large_table_is_sampled_by_default_and_read_once(large, caplog):
    plan = id3sql.plan_training(large, "fraud", max_depth=4)
    with caplog.at_level(logging.DEBUG, "id3sql.sql"):
        tree = id3sql.train(large, "fraud", max_depth=4)
    reads = [
        each
        for each in caplog.messages
        if "FROM `t`" in each and "LIMIT 1" not in each.replace("LIMIT 1000001", "")
    ]
    scans = [each for each in reads if "likelihood" not in each]
    assert (len(scans), tree.training.scans, plan.scans) == (2, 1, 1)  # a half a connection
    assert (tree.rows, tree.leaves) == (260_000, 4)
    assert tree.training.sample_rows == pytest.approx(200_000, rel=0.01)
    assert plan.sample_rows == pytest.approx(200_000, rel=0.01)
    assert "Splits from:    a sample of about" in plan_text(plan)
    assert "rows chose the splits, and all 260,000 were counted, in 1 scan" in summary_text(tree)
    unindexed = id3sql.Table(large.database, "SELECT * FROM t", key=["id"])
    assert shape(id3sql.train(unindexed, "fraud", max_depth=4)) == shape(tree)


@ON_SQLITE
@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("loans", {"sample": "all"}),
        ("loans", {"sample": 500, "classic": True, "features": ["plan"]}),
        ("loans", {"sample": 500, "on_unseen": "error"}),
        ("SELECT age, plan, risk FROM loans", {"sample": 500}),
        ("loans", {"sample": 3000}),
    ],
)
def test_what_counts_all_rows(db, source, options):
    db.create("loans", LOAN_COLUMNS, loans(3000))
    tree = id3sql.train(id3sql.Table(db.url, source), "risk", **options)
    assert tree.training.sample_rows == 3000
    assert "All rows chose the splits" in summary_text(tree)


@pytest.mark.parametrize("rule", RULES)
def test_a_planted_rule_is_found_from_a_small_sample(tmp_path_factory, rule):
    table = in_sqlite(tmp_path_factory, *payments(1, 60_000, 20, rule))
    tree = id3sql.train(table, "fraud", sample=1000)
    assert tree.training.sample_rows < 1600
    assert (mistakes(tree), tree.rows) == (0, 60_000)


def test_a_class_that_no_sample_has_is_found_by_the_last_scan(tmp_path_factory):
    columns, _ = payments(1, 60_000, 20, "tail")
    columns["amount"][1040:1050] = 10_000  # between two runs of keys
    labels = np.where(columns["amount"] == 10_000, 2, columns["other"] > 0.5)
    tree = id3sql.train(in_sqlite(tmp_path_factory, columns, labels), "fraud", sample=1000)
    assert tree.classes == (0, 1, 2)
    assert tree.predict({"amount": 10_000, "other": 0.1}) == 2


@pytest.mark.engines("sqlite", "mysql", "trino")
def test_holdout_cv_and_the_gate_work_on_a_sample(db):
    db.create("loans", LOAN_COLUMNS, loans(12_000))
    options = ("--db", db.url, "--store", db.store_url, "--key", "id", "--target", "risk", "--json")
    options += ("--holdout", "0.2", "--cv", "3", "--max-depth", "5")
    summary = json.loads(run_cli("train", "loans", *options, "--sample", "3000").stdout)
    held_out, folds = summary["evaluations"]
    assert (folds["rows"], held_out["rows"] + summary["rows"]) == (summary["rows"], 12_000)
    assert 2700 < summary["sample_rows"] < 3300
    assert min(held_out["accuracy"], folds["accuracy"]) > 0.88
    store = id3sql.Store(db.store_url)
    models.retrain(store, "loans", db=db.url)
    assert store.version("loans").number == 2
    assert store.load("loans").training.sample_rows == summary["sample_rows"]


@pytest.mark.parametrize("sample", [0, 99, 1.5, True, "some"])
def test_a_sample_must_be_all_or_enough_rows(sample):
    with pytest.raises(id3sql.UsageError, match="--sample takes 'all' or 100 rows or more"):
        id3sql.train(id3sql.Table("sqlite://", "t"), "y", sample=sample)


@pytest.mark.engines("mysql", "mariadb", "postgresql")
@pytest.mark.parametrize("sample", ["all", 2000])
def test_an_alter_gets_through_while_a_select_only_account_trains(db, sample):
    db.create("loans", LOAN_COLUMNS, loans(6000))
    altered = []

    def alter(doing, share):
        if share and not altered:
            altered.append(
                threading.Thread(target=db.execute, args=["ALTER TABLE loans ADD x INT"])
            )
            altered[0].start()
            eventually(lambda: not altered[0].is_alive(), 20)

    table = id3sql.Table(db.user("SELECT"), "loans")
    tree = id3sql.train(table, "risk", sample=sample, progress=alter)
    assert (tree.training.counting_path, tree.rows, len(altered)) == ("source", 6000, 1)


@pytest.mark.engines("sqlite", "mysql")
@pytest.mark.parametrize("sample", ["all", 1500])
@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM loans WHERE id % 7 = {level} OR plan = 'max'",
        "UPDATE loans SET age = 98 - age, salary = 90000 - salary WHERE id % 3 = {level} % 3",
        "UPDATE loans SET plan = 'p{level}', age = NULL WHERE id % 11 = {level}",
        "INSERT INTO loans SELECT id + 9000 * {level}, 99, 1, plan, 'new', risk FROM loans"
        " WHERE id < 900",
    ],
    ids=["deletes", "updates", "new values", "inserts"],
)
def test_rows_that_change_between_levels_are_counted_as_they_end_up(
    db, from_source, sample, change
):
    db.create("loans", LOAN_COLUMNS, loans(4000))
    levels = iter(range(1, 6))

    def write(doing, share):
        if share and (level := next(levels, None)):
            db.execute(change.format(level=level))

    table = id3sql.Table(db.url, "loans")
    tree = from_source(table, "risk", sample=sample, progress=write)
    assert walked_counts(tree, table.rows()) == stored_counts(tree)
    assert id3sql.Tree.from_dict(tree.to_dict()) == tree


@ON_SQLITE
def test_a_wide_table_stops_counting_the_columns_that_show_nothing(db, from_source, monkeypatch):
    monkeypatch.setattr("id3sql.learn.screening._MIN_ROWS", 5000)
    rng = np.random.default_rng(0)
    values = rng.integers(0, 6, (40, 6000))
    labels = (values[[3, 9, 20, 33]].sum(axis=0) > 10) ^ (rng.random(6000) < 0.05)
    columns = {f"c{at}": each.tolist() for at, each in enumerate(values)} | {"y": labels.tolist()}
    table = Example(dict.fromkeys(columns, sa.Integer), columns, "y").create(db)
    tree, whole = (id3sql.train(table, "y", sample=each) for each in (None, "all"))
    assert shape(tree) == shape(from_source(table, "y")) == shape(train_in_memory(columns, "y"))
    deepest = max((at for at in tree.places if at.children), key=lambda at: at.depth)
    assert len(deepest.node.gains) <= 6 < len(tree.root.gains) == 40
    assert tree.training.queries < whole.training.queries
    assert mistakes(tree) <= 1.05 * mistakes(whole)


def test_a_row_that_is_null_in_every_column_is_counted(tmp_path_factory):
    values = np.random.default_rng(0).integers(0, 2, (9, 30_000))
    columns = {f"c{at}": each.astype([int, str][at % 2]) for at, each in enumerate(values)}
    table = in_sqlite(tmp_path_factory, columns, values.sum(axis=0) > 4)
    with table.open() as reader:
        reader.session.run(
            sa.text(f"UPDATE t SET {' = NULL, '.join(columns)} = NULL WHERE id = 70")
        )
    tree = id3sql.train(table, "fraud", sample=6000)
    assert walked_counts(tree, table.rows()) == stored_counts(tree)
    assert not any(each.is_pooled for each in tree.features.values())


@ON_SQLITE
def test_keys_that_span_all_of_bigint_are_not_probed(db):
    rows = [((n - 500) * 2**54, n % 100, int(n % 100 < 50)) for n in range(1000)]
    db.create("t", {"id": sa.BigInteger, "x": sa.Integer, "y": sa.Integer}, rows)
    table = id3sql.Table(db.url, "t")
    sampled, whole = id3sql.train(table, "y"), id3sql.train(table, "y", sample="all")
    assert (shape(sampled), sampled.training.scans) == (shape(whole), whole.training.scans)
