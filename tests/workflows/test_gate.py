"""The check before a promotion."""

import json
from dataclasses import replace

import pytest
from sklearn.metrics import balanced_accuracy_score

import id3sql
from id3sql import Id3sqlError, RefusedError
from id3sql.tree import Training
from id3sql.workflows import models
from tests.customers import customers
from tests.support import run_cli, shared_data

one_engine = pytest.mark.engines("sqlite")


def refusal(shop, match, *arguments, **options):
    """The verdict on the latest version, which must be refused and change nothing."""
    live = shop.live
    with pytest.raises(RefusedError, match=match) as refused:
        models.promote(shop.store, "churn", *arguments, **options)
    assert shop.live == live
    return refused.value.promotion.verdict


def comparison(shop, *arguments, **options):
    """What the latest version, which must go live, was judged by."""
    promotion = models.promote(shop.store, "churn", *arguments, **options)
    assert shop.live == shop.store.version("churn@latest").number
    return promotion.verdict.comparison


def save_as_imported(shop, **options):
    tree = id3sql.train(shop.table, "churned", **options)
    shop.store.save("churn", replace(tree, training=Training()))


@pytest.mark.parametrize("options", [[], ["--holdout", "0.2"]], ids=["all rows", "holdout"])
@one_engine
def test_late_labels_win_on_accuracy_but_are_refused(db, options):
    db.load_csv("telco", shared_data("telco-churn.csv.gz"))
    run_cli("train", "telco", "--target", "Churn", *options, "--db", db.url, check=True)
    db.execute("UPDATE telco SET Churn = 'No' WHERE id % 10 < 7")
    result = run_cli("models", "retrain", "telco", "--json", "--db", db.url)
    document = json.loads(result.stdout)
    assert (result.returncode, document["version"], document["live"]) == (3, 2, False)
    accuracy = document["comparison"]["accuracy"]
    assert accuracy["candidate"] > 0.9 > accuracy["live"]
    assert "telco@2 --force" in result.stderr
    assert [each.is_live for each in id3sql.Store(db.url).versions()] == [True, False]


def test_new_rows_that_all_lack_their_label_do_not_let_a_guess_win(shop):
    shop.train()
    shop.train(max_depth=0)
    fresh = [row | {"churned": "no"} for row in customers(500, seed=1, first_id=2000)]
    shop.fill(shop.rows + fresh)
    assert refusal(shop, "every row the same label").comparison.rows == 2500


def test_rows_that_came_after_both_trainings_are_the_ones_compared(shop):
    live = shop.train(features=["age"])
    shop.fill(shop.rows + customers(300, seed=1, first_id=2000))
    candidate = shop.train()
    fresh = customers(600, seed=2, first_id=2300)
    shop.fill(shop.rows + customers(300, seed=1, first_id=2000) + fresh)
    found = comparison(shop)
    assert (found.rows, found.is_fair, found.is_better) == (600, True, True)
    truth = [row["churned"] for row in fresh]
    measure = found.measures["balanced_accuracy"]
    assert [measure.live, measure.candidate] == pytest.approx(
        [balanced_accuracy_score(truth, [*each.predict_many(fresh)]) for each in (live, candidate)]
    )


def test_rows_that_both_held_out_are_compared(shop):
    live = shop.train(holdout=0.3)
    shop.train(holdout=0.5, features=["age"])
    found = refusal(shop, "neither version was trained on").comparison
    assert found.rows == live.training.evaluations[0]["rows"]
    assert models.promote(shop.store, "churn@2", force=True).verdict is None
    assert shop.live == 2


def test_rows_outside_both_filters_are_compared(shop):
    shop.train(where="id % 4 <> 0", features=["age"])
    shop.train(where="id % 4 <> 0")
    assert comparison(shop).rows == 500


def test_a_handful_of_new_rows_does_not_excuse_a_far_worse_tree(shop):
    shop.train()
    shop.train(features=["age"])
    tied = [
        {"id": 2000 + at, "plan": "yearly", "age": 60, "region": 1, "churned": label}
        for at, label in enumerate(["yes", "no"] * 6)
    ]
    shop.fill(shop.rows + tied)
    assert not refusal(shop, "clearly worse").comparison.is_fair


@pytest.mark.parametrize("key", [("id",), ()], ids=["key", "no key"])
def test_memorising_the_training_rows_neither_wins_nor_defends_the_live_place(shop, key):
    shop.fill(shop.rows, key=key)
    shop.train(exclude=["id"])
    shop.train(features=["age", "region"], classic=True)
    found = refusal(shop, "memorised").comparison
    assert found.candidate.accuracy > found.live.accuracy
    models.promote(shop.store, "churn", force=True)
    shop.train(exclude=["id"])
    assert comparison(shop).is_better


@one_engine
@pytest.mark.parametrize("count", [60, 300, 3000])
def test_ordinary_retraining_gets_through(shop, count):
    rows = customers(count, seed=count)
    shop.fill(rows)
    shop.train()
    for month in range(4):
        rows += customers(count // 5, seed=month, first_id=len(rows))
        shop.fill(rows)
        assert models.retrain(shop.store, "churn").version.is_live


def test_a_given_table_and_filter_are_used(shop):
    shop.train()
    shop.train(features=["region"])
    other = shop.fill(customers(900, seed=5), "other").filter("id < 700")
    found = refusal(shop, "700 rows of 'other'", other).comparison
    assert found.is_fair
    with pytest.raises(Id3sqlError, match="Did you mean 'other'"):
        models.promote(shop.store, "churn", id3sql.Table(shop.db.url, "othre"))


def test_a_live_version_that_lost_a_column_does_not_block_its_replacement(shop):
    shop.train(where="plan <> 'lifetime'")
    shop.db.execute(f"ALTER TABLE customers DROP COLUMN {shop.db.quote('plan')}")
    shop.train(max_depth=0)
    refusal(shop, "no better than guessing")
    shop.train()
    assert "no column 'plan'" in models.promote(shop.store, "churn").verdict.note
    assert shop.live == 3


def test_a_live_version_whose_filter_lost_a_column_is_still_compared(shop):
    shop.train(where="region >= 0", exclude=["region"])
    shop.db.execute("ALTER TABLE customers DROP COLUMN region")
    shop.train(features=["age"])
    refusal(shop, "clearly worse")


@one_engine
def test_a_candidate_from_a_narrower_source_is_compared_on_the_live_ones_table(shop):
    shop.train()
    shop.train(table=id3sql.Table(shop.db.url, "SELECT age, churned FROM customers"))
    refusal(shop, "clearly worse on .* rows of 'customers'")


@one_engine
def test_a_change_of_meaning_is_refused(shop):
    shop.train()
    shop.train("plan")
    refusal(shop, "predicts 'plan', but the live version predicts 'churned'")
    shop.train(positive="no")
    refusal(shop, "p_positive")


def test_nothing_is_promoted_unchecked(shop):
    shop.train()
    shop.train(max_depth=1)
    shop.db.execute("UPDATE customers SET churned = 'no'")
    refusal(shop, "two different labels")
    shop.db.execute("DELETE FROM customers")
    refusal(shop, "two different labels")
    shop.db.execute("DROP TABLE customers")
    refusal(shop, "no table 'customers'.*--table")


@one_engine
def test_imported_versions_need_a_table(shop):
    save_as_imported(shop, max_depth=1)
    save_as_imported(shop)
    refusal(shop, "--table")
    assert not comparison(shop, shop.table).is_fair


@one_engine
def test_an_imported_version_does_not_win_by_memory_either(shop):
    shop.train()
    save_as_imported(shop, features=["age", "region"], classic=True)
    found = refusal(shop, "memorised").comparison
    assert found.candidate.accuracy > found.live.accuracy


@one_engine
def test_a_dry_run_changes_nothing(shop):
    shop.train(features=["age"])
    shop.train()
    promotion = models.promote(shop.store, "churn", dry_run=True)
    assert (promotion.verdict.comparison.is_better, promotion.version.is_live) == (True, False)
    assert shop.live == 1
