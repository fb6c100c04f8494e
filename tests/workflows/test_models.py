"""Promoting, rolling back, retraining, comparing and deleting versions."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from hypothesis import given, settings

import id3sql
from id3sql import Id3sqlError, RefusedError, UsageError
from id3sql.workflows import models
from tests.awkward import examples
from tests.customers import customers
from tests.memory import train_in_memory
from tests.report.trees import tennis
from tests.support import run_cli, shared_data

one_engine = pytest.mark.engines("sqlite")


def store_with(db, versions, *promoted):
    store = id3sql.Store(db.url)
    for _ in range(versions):
        store.save("m", tennis())
    for number in promoted:
        models.promote(store, f"m@{number}", force=True)
    return store


def test_each_rollback_goes_one_promotion_further_back(db):
    store = store_with(db, 4, 3, 2, 2, 3)
    assert [models.rollback(store, "m").version.number for _ in range(3)] == [2, 3, 1]
    with pytest.raises(Id3sqlError, match="No stored version was live before m@1"):
        models.rollback(store, "m")
    assert db.rows("SELECT live_version FROM id3sql_models") == [(1,)]


def test_a_rollback_passes_over_a_deleted_version(db):
    store = store_with(db, 3, 2, 3)
    models.delete(store, "m@2")
    assert models.rollback(store, "m").version.number == 1


def test_numbers_are_never_used_again(db):
    store = store_with(db, 2)
    models.delete(store, "m@2")
    assert store.save("m", tennis()) == 3
    assert [each.number for each in models.delete(store, "m", all_versions=True)] == [1, 3]
    assert models.list(store) == []
    assert db.rows("SELECT COUNT(*) FROM id3sql_nodes") == [(0,)]
    assert store.save("m", tennis()) == store.version("m").number == 4


def test_the_live_version_is_not_deleted(db):
    store = store_with(db, 2)
    with pytest.raises(RefusedError, match="is live"):
        models.delete(store, "m@1")
    with pytest.raises(UsageError, match="--all"):
        models.delete(store, "m")
    assert len(store.versions("m")) == 2


@one_engine
def test_a_version_that_a_schedule_uses_is_not_deleted(shop):
    shop.train()
    shop.train()
    schedule = ["schedule", "add", "churn@2", "customers", "--into", "scores", "--every", "1d"]
    run_cli(*schedule, "--db", shop.db.url, check=True)
    with pytest.raises(RefusedError, match="churn@2 is in use by the schedule"):
        models.delete(shop.store, "churn@2")
    with pytest.raises(RefusedError, match="churn@2 is in use by the schedule"):
        models.delete(shop.store, "churn", all_versions=True)
    assert (shop.live, len(shop.store.versions())) == (1, 2)


def test_promotions_at_once_each_see_what_the_one_before_left(shop):
    for _ in range(4):
        shop.train(max_depth=2)
    with ThreadPoolExecutor(3) as threads:
        done = list(threads.map(lambda n: models.promote(shop.store, f"churn@{n}"), (2, 3, 4)))
    history = [
        row[0] for row in shop.db.rows("SELECT version FROM id3sql_promotions ORDER BY step")
    ]
    replaced = {each.version.number: each.previous.number for each in done}
    assert replaced == dict(zip(history[1:], history, strict=False))
    assert (len(history), shop.live) == (4, history[-1])


def test_retraining_uses_the_stored_source_filter_key_and_settings(shop, tmp_path):
    store = id3sql.Store(f"sqlite:///{tmp_path}/store.db")
    table = id3sql.Table(shop.db.url, "SELECT * FROM customers", where="age < 70", key=["id"])
    options = {"max_depth": 3, "bins": {"age": [35, 50]}, "class_weight": {"yes": 2}}
    options |= {"holdout": 0.2, "exclude": ["region"]}
    store.save("churn", id3sql.train(table, "churned", **options))
    shop.fill(shop.rows + customers(500, seed=1, first_id=2000))
    promotion = models.retrain(store, "churn", db=shop.db.url)
    assert (promotion.version.number, promotion.verdict.comparison.is_fair) == (2, True)
    assert store.load("churn") == id3sql.train(table, "churned", **options) != store.load("churn@1")


@one_engine
def test_settings_with_dates_and_integer_labels_survive_for_retraining(db):
    rows = [(at, date(2024, 1 + at % 12, 1), int(at % 12 > 5)) for at in range(120)]
    db.create(
        "t", {"id": "INTEGER", "day": "DATE", "y": "INTEGER"}, [(a, str(b), c) for a, b, c in rows]
    )
    options = {"bins": {"day": [date(2024, 7, 1)]}, "class_weight": {1: 3}, "positive": 0}
    store = id3sql.Store(db.url)
    store.save("m", id3sql.train(id3sql.Table(db.url, "t"), "y", **options))
    models.retrain(store, "m")
    assert store.load("m@2") == store.load("m@1")


@one_engine
def test_diff_counts_the_customers_whose_prediction_changes_at_equal_accuracy(db):
    db.load_csv("telco", shared_data("telco-churn.csv.gz"))
    store, table = id3sql.Store(db.url), id3sql.Table(db.url, "telco")
    old, new = (id3sql.train(table, "Churn", where=where) for where in ("id % 2 = 0", None))
    store.save("churn", old)
    store.save("churn", new)
    accuracy = [id3sql.evaluate(tree, table).accuracy for tree in (old, new)]
    changed = sum(old.predict(row) != new.predict(row) for row in table.rows())
    assert (accuracy[0], changed > 200) == (pytest.approx(accuracy[1], abs=0.02), True)
    document = json.loads(run_cli("models", "diff", "churn", "--json", "--db", db.url).stdout)
    assert (document["rows"], document["rows_changed"]) == (7043, changed)


@settings(max_examples=12)
@given(example=examples())
def test_diff_agrees_with_predicting_each_row(db, example):
    table, store = example.create(db), id3sql.Store(db.url)
    half = {name: values[::2] for name, values in example.columns.items()}
    old = train_in_memory(half, example.target, classic=True)
    new = train_in_memory(example.columns, example.target)
    names = [f"m@{store.save('m', tree)}" for tree in (old, new)]
    expected = Counter((old.predict(row), new.predict(row)) for row in example.rows)
    assert models.diff(store, *names, table).answers == expected


@one_engine
def test_diff_names_the_rules_that_changed(shop):
    shop.train(features=["plan"])
    shop.train(features=["plan"], threshold=0.9)
    shop.train(features=["age"], max_depth=1)
    relabelled = models.diff(shop.store, "churn@2")
    assert [(each.rule, each.old, each.new) for each in relabelled.rules] == [
        ("plan = monthly", "yes", "no")
    ]
    assert (relabelled.rules_unchanged, relabelled.settings) == (1, {"threshold": (None, 0.9)})
    shop.db.execute("DROP TABLE customers")
    replaced = models.diff(shop.store, "churn")
    assert Counter(each.change for each in replaced.rules) == {"added": 2, "removed": 2}
    assert (replaced.columns_added, replaced.columns_removed) == (("age",), ("plan",))
    assert (replaced.rows_changed, "no table 'customers'" in replaced.note) == (None, True)


@one_engine
def test_the_commands_tell_the_story_in_words(shop, tmp_path):
    def said(*arguments, code=0):
        result = run_cli("models", *arguments, "--db", shop.db.url)
        assert result.returncode == code, result.stderr
        return " ".join((result.stdout + result.stderr).split())

    shop.train(features=["age"])
    shop.train()
    assert "training rows among them" in said("promote", "churn")
    assert "churn@2 live churned 2,000" in said("list", "churn")
    assert "From churn@1 to churn@2" in said("diff", "churn")
    assert "churn@2 stays live" in said("promote", "churn@1", code=3)
    assert "churn@1 is now live, in place of churn@2" in said("rollback", "churn")
    said("export", "churn@2", "-o", tmp_path / "copy.json")
    assert said("import", tmp_path / "copy.json") == "Saved as copy@1, which is live."
    assert said("delete", "churn@2") == "Deleted churn@2."
    listed = json.loads(said("list", "--json"))["models"]
    assert [(each["model"], each["live_version"]) for each in listed] == [("churn", 1), ("copy", 1)]
