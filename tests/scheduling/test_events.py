"""Schedules that the server runs by itself."""

import re
from pathlib import Path

import pytest

import id3sql
from id3sql.scheduling.events import syncing_events
from id3sql.store.versions import push_live
from id3sql.workflows import models, schedules
from tests.locks import Deadlocker
from tests.servers.database import changed_url
from tests.shop import COLUMNS, Shop, customers, eventually
from tests.support import run_cli

SCORING = ("SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "CREATE TEMPORARY TABLES")

on_servers = pytest.mark.engines("mysql", "mariadb")


@pytest.fixture
def shop(event_db):
    return Shop(event_db)


def events(db):
    listed = (
        "SELECT status, event_definition, last_executed FROM information_schema.events"
        " WHERE event_schema = DATABASE()"
    )
    return db.rows(listed)


@on_servers
def test_an_event_keeps_scores_current_with_no_process_alive(shop):
    db = shop.db
    arguments = ("churn", "customers", "--into", "scores", "--every", "1s", "--db", db.url)
    added = run_cli("schedule", "add", *arguments)
    assert "An event in the database runs it" in added.stdout, added.stderr

    shop.churn_a_little()
    assert shop.next_run().outcome == "ok"
    assert shop.scores() == shop.expected()
    by_event = [run for run in shop.runs() if run.runner == "event" and run.ended_at]
    assert sum(run.rows_written for run in by_event) == 3
    assert (by_event[0].rows, by_event[0].version, by_event[0].schedule) == (600, 1, "scores")

    shop.promote_another()
    eventually(lambda: shop.scores() == shop.expected("churn@2"))
    assert "`tenure`" not in events(db)[0][1]
    models.rollback(shop.store, "churn")
    eventually(lambda: shop.scores() == shop.expected("churn@1"))
    assert shop.problems() == ""


@on_servers
def test_an_event_refuses_broken_rows_until_they_are_accepted(shop):
    shop.schedule()
    before = shop.scores()
    shop.rename_plan()
    run = shop.next_run()
    assert (run.outcome, run.rows_written) == ("refused", 0)
    assert "in 'plan'" in run.error and "old scores stay" in run.error
    assert "id3sql schedule resume scores --accept" in run.error
    assert shop.scores() == before
    assert "was refused" in shop.problems()

    schedules.resume(shop.store, "scores", accept=True)
    assert shop.next_run().outcome == "ok"
    assert shop.scores() == shop.expected()


@pytest.mark.engines("mysql")
def test_score_force_resets_the_baseline_of_the_event(shop):
    shop.schedule()
    shop.db.execute("UPDATE customers SET tenure = tenure * 30")
    assert shop.next_run().outcome == "refused"
    shop.score(force=True)
    assert shop.next_run().outcome == "ok"


@on_servers
def test_failures_are_logged_and_resume_mends_them(shop):
    db = shop.db
    shop.schedule()
    db.execute("ALTER TABLE customers RENAME COLUMN tenure TO months")
    run = shop.next_run()
    assert run.outcome == "failed" and "tenure" in run.error
    db.execute("ALTER TABLE customers RENAME COLUMN months TO tenure")

    db.execute("DROP TABLE scores")
    assert "'scores' was dropped or replaced" in shop.next_run().error
    schedules.resume(shop.store, "scores")
    assert shop.next_run().outcome == "ok"

    db.execute("CREATE TABLE own AS SELECT * FROM scores WHERE id < 5")
    db.execute("RENAME TABLE scores TO aside, own TO scores")
    assert shop.next_run().outcome == "failed"
    assert len(shop.scores()) == 5


@pytest.mark.engines("mysql")
def test_a_merge_that_fails_half_way_is_rolled_back(shop):
    shop.schedule()
    shop.db.execute("ALTER TABLE scores ADD CONSTRAINT low CHECK (id < 5000)")
    before = shop.scores()
    with shop.db.engine.begin() as connection:
        connection.exec_driver_sql("DELETE FROM customers WHERE id = 7")
        connection.exec_driver_sql("INSERT INTO customers VALUES (5000, 'yearly', 1, 'no')")
    run = shop.next_run()
    assert run.outcome == "failed" and "low" in run.error
    assert shop.scores() == before


@pytest.mark.engines("mysql")
def test_the_body_follows_the_pointer_or_says_that_it_cannot(shop):
    shop.schedule()
    shop.train(max_depth=1), shop.train(max_depth=2)
    with pytest.raises(KeyboardInterrupt), syncing_events(shop.store, "churn", 2):
        assert (shop.next_run().version, shop.scores()) == (1, shop.expected("churn@1"))
        with shop.store.session() as session:
            push_live(session, "churn", 2)
        raise KeyboardInterrupt
    eventually(lambda: shop.scores() == shop.expected("churn@2"))

    shop.db.execute("UPDATE id3sql_models SET live_version = 3")
    run = shop.next_run()
    assert (run.outcome, run.version) == ("failed", 3)
    assert "lacks the live version" in run.error


@pytest.mark.engines("mysql")
def test_a_pinned_version_stays(shop):
    shop.schedule("churn@1")
    shop.promote_another()
    assert shop.next_run().version == 1
    with pytest.raises(id3sql.RefusedError, match="schedule 'scores'"):
        models.delete(shop.store, "churn@1")


@pytest.mark.engines("mysql")
def test_a_promotion_that_the_event_cannot_follow_is_refused(shop):
    db = shop.db
    shop.schedule(every="1d")
    shop.train(features=["plan"], classic=True)
    cannot_delete = id3sql.Store(db.user(*set(SCORING) - {"DELETE"}, "EVENT"))
    for store in (id3sql.Store(db.user(*SCORING)), cannot_delete):
        with pytest.raises(id3sql.RefusedError, match="could not follow"):
            models.promote(store, "churn@2", force=True)
    assert shop.store.version("churn").number == 1

    # The version that is being replaced need not suit the source any more.
    db.execute("ALTER TABLE customers DROP COLUMN tenure")
    models.promote(shop.store, "churn@2", force=True)
    with pytest.raises(id3sql.RefusedError, match="no column 'tenure'"):
        models.rollback(shop.store, "churn")


@pytest.mark.engines("mysql")
def test_a_promotion_does_not_launder_broken_rows(shop):
    shop.db.create("current", COLUMNS, customers(600, seed=1))
    current = id3sql.Table(shop.db.url, "current")
    schedules.add(shop.store, "churn", current, into="scores", every="1s")
    shop.db.execute("UPDATE current SET plan = 'yearly'")
    shop.promote_another(features=["plan", "tenure"], classic=False)
    run = shop.next_run()
    assert (run.outcome, run.version) == ("refused", 2)


@on_servers
def test_pause_resume_and_remove(shop):
    db = shop.db
    shop.schedule(every="1d", at="02:30", time_zone="Europe/Berlin", name="night's")
    db.execute("ALTER TABLE scores ADD percent DOUBLE AS (100 * p_positive)")
    schedules.pause(shop.store, "night's")
    assert events(db)[0][0] == "DISABLED"
    shop.promote_another()
    assert (events(db)[0][0], shop.problems()) == ("DISABLED", "")
    assert schedules.resume(shop.store, "night's").version == 2
    assert events(db)[0][0] == "ENABLED"

    db.execute(f"DROP EVENT {db.rows('SHOW EVENTS')[0][1]}")
    assert "its event is gone" in shop.problems()
    schedules.resume(shop.store, "night's")
    assert shop.problems() == ""
    schedules.remove(shop.store, "night's")
    assert (events(db), schedules.list(shop.store), len(shop.scores())) == ([], [], 600)


@on_servers
def test_awkward_names_and_values_survive_in_an_event(event_db):
    db, values = event_db, ["don't", "a\\b", "50%", "a;b", " :x", "</svg>", "😀", "a", "A", "a "]
    columns = {
        "order": "VARCHAR(9) COLLATE utf8mb4_bin",
        "年龄 %s": "VARCHAR(9)",
        "y": "VARCHAR(9)",
    }
    rows = [(f"k{at}", values[at % 10], values[(at + 1) % 10]) for at in range(60)]
    db.create("it's `x`", columns, rows, key=("order",))
    table, store = id3sql.Table(db.url, "it's `x`"), id3sql.Store(db.url)
    store.save("o'k 😀", id3sql.train(table, target="y", classic=True))
    where = "`order` NOT IN ('😀;', '50%', 'k3') -- but for these"
    schedules.add(store, "o'k 😀", table, into="sc`o'res", every="1s", where=where)
    db.execute("DELETE FROM `sc``o'res`")
    published = eventually(lambda: db.rows("SELECT `order`, prediction FROM `sc``o'res`"))
    assert dict(published) == {key: label for key, _, label in rows if key != "k3"}


@on_servers
def test_an_event_falls_back_from_memory_tables_and_keeps_the_servers_zone(event_db):
    # A MEMORY table cannot hold a label this long.
    db, long = event_db, "x" * 800
    rows = [(at, at % 2, long if at % 2 else "n") for at in range(60)]
    db.create("t", {"id": "INTEGER", "x": "INTEGER", "y": "TEXT"}, rows)
    url = changed_url(db.url, query={"init_command": "SET time_zone = '+05:00'"})
    table, store = id3sql.Table(url, "t"), id3sql.Store(url)
    store.save("m", id3sql.train(table, target="y"))
    where = "id < TIMESTAMPDIFF(HOUR, UTC_TIMESTAMP(), NOW())"
    schedules.add(store, "m", table, into="scores", every="1s", where=where)
    db.execute("DELETE FROM scores")
    published = eventually(lambda: db.rows("SELECT id, prediction FROM scores ORDER BY id"))
    assert published == [(key, label) for key, _, label in rows[:5]]


@on_servers
def test_an_event_needs_only_the_documented_grants(shop):
    db, url = shop.db, shop.db.user()
    table = id3sql.Table(url, "customers")
    user = table.database.engine.url.username
    manual = (Path(__file__).parents[2] / "docs" / "production.md").read_text(encoding="utf-8")
    for grant in re.findall(r"^(GRANT .*) TO scorer;", manual, re.MULTILINE):
        db.execute(f"{grant.replace('shop', db.database).replace('churn_', '')} TO {user}")

    def add(**options):
        return schedules.add(id3sql.Store(url), "churn", table, into="scores", **options)

    db.execute(f"REVOKE EVENT ON {db.database}.* FROM {user}")
    with pytest.raises(id3sql.Id3sqlError, match="lacks the EVENT grant"):
        add(every="1s", runner="event")
    assert "lacks the EVENT grant" in add(every="1s").reason
    schedules.remove(id3sql.Store(url), "scores")
    db.execute(f"GRANT EVENT ON {db.database}.* TO {user}")
    assert add(every="1s").schedule.runner == "event"
    shop.churn_a_little()
    eventually(lambda: shop.scores() == shop.expected())
    monitor = id3sql.Store(shop.db.user("SELECT"))
    assert schedules.check(monitor, "scores", grace="1h")[0].ok


@pytest.mark.engines("mysql")
def test_an_event_waits_its_turn_and_retries_a_deadlock(shop):
    db = shop.db
    shop.schedule()
    with shop.holding_the_lock():
        count, wakings = len(shop.runs()), set()
        eventually(lambda: wakings.add(events(db)[0][2]) or len(wakings) > 2)
        assert len(shop.runs()) == count
        db.execute("DELETE FROM customers WHERE id IN (1, 2)")
        rival = Deadlocker(db, first=1, second=2)
    assert rival.strike()
    eventually(lambda: shop.scores() == shop.expected())
    assert {run.outcome for run in shop.runs()} <= {"ok", "running"}
    assert sum(run.rows_written or 0 for run in shop.runs() if run.runner == "event") == 2


@on_servers
def test_a_daily_event_keeps_to_its_zones_clock(shop):
    timetable = shop.schedule(every="1d", at="02:30", time_zone="Europe/Berlin").schedule.timetable
    shop.make_due()
    shop.db.execute(f"ALTER EVENT {shop.db.rows('SHOW EVENTS')[0][1]} ON SCHEDULE EVERY 1 SECOND")
    run = eventually(lambda: [each for each in shop.runs() if each.runner == "event"])[0]
    due_at = eventually(lambda: (due := schedules.list(shop.store)[0].due_at).year > 2001 and due)
    assert due_at == timetable.next_after(run.started_at)
