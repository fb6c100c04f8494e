"""Broken rows are refused, and ordinary ones are not."""

import random
from datetime import date, timedelta

import pytest

import id3sql
from id3sql.workflows import models
from tests.shop import COLUMNS, Shop, customers
from tests.support import shared_data

pytestmark = pytest.mark.engines("sqlite")
everywhere = pytest.mark.engines("sqlite", "mysql", "mariadb", "postgresql")


@pytest.fixture
def shop(db):
    return Shop(db, rows=2000)


@pytest.fixture
def elsewhere(shop):
    """The shop, scoring a table that has fewer churners than training had, and rightly so."""
    rows = [row for row in customers(4000, seed=1) if row[1] != "monthly" or row[0] % 5 == 0]
    shop.db.create("current", COLUMNS, rows)
    shop.scored = id3sql.Table(shop.db.url, "current")
    shop.score()
    return shop


@pytest.fixture
def telco(db):
    db.load_csv("telco", shared_data("with-ids/telco-churn.csv.gz"))
    table, store = id3sql.Table(db.url, "telco"), id3sql.Store(db.url)

    def publish(model="churn", **settings):
        if settings or not store.versions():
            store.save(model, id3sql.train(table, target="Churn", **settings))
        id3sql.score(store, model, table, into="scores", force=model != "churn")

    publish()
    return publish


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("Contract = 'Monthly' WHERE Contract = 'Month-to-month'", r"Monthly \(3,875 rows\)"),
        ("tenure = tenure * 30", "'tenure'"),
    ],
)
def test_the_telco_faults_are_refused(db, telco, change, words):
    before = db.rows("SELECT * FROM scores")
    db.execute(f"UPDATE telco SET {change}")
    with pytest.raises(id3sql.RefusedError, match=words):
        telco()
    assert db.rows("SELECT * FROM scores") == before


def test_p_positive_ranks_churners_and_stays_calibrated_under_weights(db, telco):
    top = "SELECT Churn FROM telco JOIN scores USING (id) ORDER BY p_positive DESC LIMIT 500"
    assert db.rows(top).count(("Yes",)) > 340
    telco("weighted", class_weight="balanced")
    assert db.rows("SELECT AVG(p_positive) FROM scores")[0][0] == pytest.approx(0.265, abs=0.01)


@everywhere
def test_each_fault_is_refused_and_logged(db):
    shop = Shop(db, rows=1200)
    shop.score()
    before = shop.scores()
    faults = {
        "UPDATE customers SET plan = 'Monthly' WHERE plan = 'monthly'": "commonest: Monthly",
        "UPDATE customers SET plan = NULL WHERE id > 800": r"commonest: NULL \(399 rows",
        "UPDATE customers SET tenure = tenure * 30": "'tenure' that it never had",
        "UPDATE customers SET tenure = tenure / 12": "mix of predictions",
        "DELETE FROM customers WHERE id > 20": "shrunk by over a fifth",
        "DELETE FROM customers": "is empty",
    }
    db.execute("CREATE TABLE sound AS SELECT * FROM customers")
    for fault, words in faults.items():
        db.execute(fault)
        with pytest.raises(id3sql.RefusedError, match=f"{words}.*old scores stay.*--force") as why:
            shop.score()
        db.execute("DELETE FROM customers")
        db.execute("INSERT INTO customers SELECT * FROM sound")
        assert (shop.runs()[0].outcome, shop.runs()[0].error) == ("refused", str(why.value))
    assert shop.scores() == before


def test_a_first_run_is_held_to_training_and_force_resets_that(shop):
    shop.db.execute("UPDATE customers SET plan = 'yearly'")
    assert "mix of predictions" in shop.score().warnings[0]
    shop.score(force=True)
    assert shop.score().warnings == ()
    shop.db.create("customers", COLUMNS, customers(2000))
    with pytest.raises(id3sql.RefusedError, match=r"% at the baseline"):
        shop.score()


@pytest.mark.parametrize("decayed", ["yearly", "new"])
def test_slow_decay_trips_in_the_end(shop, decayed):
    passed = 0
    with pytest.raises(id3sql.RefusedError):
        for passed in range(20):
            shop.db.execute(f"UPDATE customers SET plan = '{decayed}' WHERE id < {passed * 100}")
            shop.score()
    assert passed >= 2


@pytest.mark.parametrize("size", [1, 8, 30, 60, 300, 5000])
def test_fresh_rows_of_the_same_sort_never_trip(db, size):
    shop = Shop(db, rows=max(size, 30))
    for seed in range(1, 9):
        db.create("customers", COLUMNS, customers(size, seed=seed))
        assert shop.score().rows == size


def test_ordinary_change_does_not_trip(shop):
    shop.score()
    shop.db.execute("UPDATE customers SET tenure = tenure + 12")
    shop.db.execute("UPDATE customers SET plan = 'trial' WHERE id % 25 = 0")
    shop.db.execute("DELETE FROM customers WHERE id % 3 = 0")
    shop.insert(customers(3000, first=2000, seed=5))
    assert shop.score().outcome == "ok"


@pytest.mark.parametrize("values", [[0, 1], [0, 1, 2], [-999, *range(5)], [0] * 9 + [5, 900]])
def test_numbers_with_few_values_are_not_taken_for_unseen(db, values):
    rows = [(n, x := values[n % len(values)], values.index(x) % 2) for n in range(600)]
    db.create("t", {"id": "INTEGER", "x": "INTEGER", "y": "INTEGER"}, rows)
    table, store = id3sql.Table(db.url, "t"), id3sql.Store(db.url)
    store.save("m", id3sql.train(table, target="y"))
    assert id3sql.score(store, "m", table, into="scores").rows == 600


def test_later_dates_are_ordinary(db):
    chance, start = random.Random(0), date(2026, 1, 1)
    days = [chance.randrange(90) for _ in range(500)]
    rows = [(n, str(start + timedelta(day)), int(day < 20)) for n, day in enumerate(days)]
    db.create("t", {"id": "INTEGER", "joined": "DATE", "y": "INTEGER"}, rows)
    table, store = id3sql.Table(db.url, "t"), id3sql.Store(db.url)
    store.save("m", id3sql.train(table, target="y"))
    db.execute("INSERT INTO t SELECT id + 500, '2027-01-01', NULL FROM t WHERE id < 150")
    assert id3sql.score(store, "m", table, into="scores").rows == 650


def test_on_another_table_the_first_real_run_is_the_baseline(shop):
    shop.db.create("current", COLUMNS)
    shop.scored = id3sql.Table(shop.db.url, "current")
    shop.score()
    shop.insert([row for row in customers(500) if row[1] == "monthly"], "current")
    shop.score()
    shop.db.execute("UPDATE current SET tenure = 70")
    with pytest.raises(id3sql.RefusedError, match="mix of predictions"):
        shop.score()


def test_a_promotion_and_a_rollback_carry_the_baseline_over(elsewhere):
    elsewhere.promote_another()
    assert elsewhere.score().version == 2
    models.rollback(elsewhere.store, "churn")
    assert elsewhere.score().version == 1


def test_a_promotion_does_not_launder_broken_rows(elsewhere):
    elsewhere.db.execute("UPDATE current SET tenure = tenure * 30")
    elsewhere.promote_another(features=["plan", "tenure"], classic=False)
    with pytest.raises(id3sql.RefusedError, match="'tenure'"):
        elsewhere.score()
    elsewhere.db.execute("UPDATE current SET tenure = tenure / 30")
    assert elsewhere.score().version == 2


def test_nor_a_broken_column_that_only_the_new_version_reads(elsewhere):
    elsewhere.promote_another()
    elsewhere.score(force=True)
    elsewhere.db.execute("UPDATE current SET tenure = tenure * 30")
    elsewhere.promote_another(features=["plan", "tenure"], classic=False)
    with pytest.raises(id3sql.RefusedError, match="'tenure'"):
        elsewhere.score()
    elsewhere.db.execute("UPDATE current SET tenure = tenure / 30")
    assert elsewhere.score().version == 3


def test_a_rollback_keeps_what_was_accepted(shop):
    shop.score()
    shop.promote_another()
    shop.db.execute("DELETE FROM customers WHERE plan = 'monthly' AND id % 9 > 0")
    shop.score(force=True)
    models.rollback(shop.store, "churn")
    assert shop.score().version == 1


def test_a_model_that_allows_no_unseen_values_fails_even_when_forced(shop):
    shop.promote_another(on_unseen="error")
    shop.insert([(5000, "trial", 1, "no")])
    with pytest.raises(id3sql.UnseenValueError, match="trial"):
        shop.score(force=True)
