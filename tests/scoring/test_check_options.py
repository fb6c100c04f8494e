"""Checks that fit the job: what refuses, what warns, and where a warning shows."""

import json

import pytest

import id3sql
from id3sql import schedules
from tests.shop import COLUMNS, Shop, customers
from tests.support import run_cli, shared_data

FAULTS = {
    "shrink": ("DELETE FROM customers WHERE id >= 400", "shrunk"),
    "unseen": ("UPDATE customers SET plan = 'Yearly' WHERE plan = 'yearly'", "never had"),
    "mix": ("UPDATE customers SET tenure = 70", "mix of predictions"),
}


@pytest.fixture
def shop(event_db):
    return Shop(event_db)


def storm(first):
    return [(first + at, "monthly", at % 30, "no") for at in range(600)]


@pytest.mark.engines("sqlite", "mysql", "mariadb", "postgresql", "trino")
def test_a_batch_of_new_keys_is_published_with_a_warning(shop):
    shop.scored = id3sql.Table(shop.db.url, "customers", key=["id"])
    assert shop.score().warnings == ()
    shop.db.create("customers", COLUMNS, storm(1000))
    for _ in range(2):  # the second time its rows have scores, but have not moved
        (warning,) = shop.score().warnings
        assert "mix of predictions has swung: 600 of 600 rows are now yes" in warning or (
            "0 of 600 rows are now no" in warning
        )
    assert shop.scores() == shop.expected()
    shop.db.execute("UPDATE customers SET tenure = 70")
    with pytest.raises(id3sql.RefusedError, match="of 600 scored rows"):
        shop.score()


def test_new_keys_do_not_hide_a_swing_of_the_old_ones(shop):
    shop.schedule()
    with shop.holding_the_lock():
        shop.db.execute("UPDATE customers SET tenure = 70")
        shop.insert(customers(6000, first=600, seed=1))
    run = shop.tick()
    assert (run.outcome, len(shop.scores())) == ("refused", 600)


def test_a_warning_shows_in_the_run_its_json_and_the_check(shop):
    def cli(*arguments):
        done = run_cli("schedule", *arguments, "--db", shop.db.url)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    shop.schedule()
    shop.insert(storm(1000))
    run = shop.tick()
    assert (run.outcome, run.error, len(run.warnings)) == ("ok", None, 1)
    assert "scores: warning: The mix" in cli("check", "--grace", "1h")
    (health,) = json.loads(cli("check", "--grace", "1h", "--json"))["schedules"]
    assert (health["ok"], health["warnings"]) == (True, list(run.warnings))
    assert "ok, with a warning: The mix" in cli("runs")


@pytest.mark.parametrize("name", FAULTS)
def test_a_schedule_keeps_its_checks(shop, name):
    fault, words = FAULTS[name]
    others = dict.fromkeys(FAULTS, "off")
    shop.schedule(check=others | {name: "warn"})
    assert schedules.list(shop.store)[0].checks[name] == "warn"
    shop.promote_another(features=["plan", "tenure"], classic=False)
    shop.db.execute(fault)
    shop.tick()
    warnings = [each for run in shop.runs() for each in run.warnings]
    assert warnings and all(words in each or "only by case" in each for each in warnings)
    assert words in warnings[0]
    assert shop.scores() == shop.expected()
    assert shop.score().outcome == "ok"


@pytest.mark.engines("sqlite")
@pytest.mark.parametrize("name", FAULTS)
def test_the_option_of_score(shop, name):
    fault, words = FAULTS[name]
    shop.score()
    shop.db.execute(fault)
    command = ("score", "churn", "customers", "--into", "scores", "--db", shop.db.url)
    assert run_cli(*command, "--check", f"{name}=refuse").returncode == 3
    warned = run_cli(*command, "--check", f"{name}=warn")
    assert warned.returncode == 0 and "Warning: " in warned.stdout and words in warned.stdout
    quiet = run_cli(*command, "--check", "shrink=off,unseen=off", "--check", "mix=off", "--json")
    assert json.loads(quiet.stdout)["warnings"] == []


@pytest.mark.engines("sqlite")
@pytest.mark.parametrize(
    ("check", "words"),
    [
        ({"mx": "warn"}, "Did you mean 'mix'"),
        ({"mix": "fail"}, "The check .mix. cannot be"),
        ("mix", "dict"),
    ],
)
def test_a_wrong_check_is_named(shop, check, words):
    for work in (shop.score, shop.schedule):
        with pytest.raises(id3sql.UsageError, match=words):
            work(check=check)
    assert shop.runs() == []


@pytest.mark.engines("sqlite")
def test_no_day_of_flights_is_refused_for_its_mix(db):
    """Days differ: on the worst, many times as many flights are flagged."""
    db.load_csv("flights", shared_data("flights.csv.gz"))
    db.execute("DELETE FROM flights WHERE month <> 6")
    store = id3sql.Store(db.url)
    store.save("late", id3sql.train(id3sql.Table(db.url, "flights"), "late", threshold=0.3))
    today, runs = id3sql.Table(db.url, "today", key=["id"]), []
    for day in range(1, 15):
        db.execute("DROP TABLE IF EXISTS today")
        db.execute(f"CREATE TABLE today AS SELECT * FROM flights WHERE day = {day} LIMIT 700")
        runs.append(id3sql.score(store, "late", today, into="scores"))
    assert {run.rows for run in runs} == {700}
    assert 0 < sum(bool(run.warnings) for run in runs) < 14
