"""Schedules that the worker runs, and what `check` says of them."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import id3sql
from id3sql.workflows import schedules
from tests.servers.database import SQLiteDatabase
from tests.shop import Shop, eventually
from tests.support import run_cli

on_sqlite = pytest.mark.engines("sqlite")


@pytest.fixture
def shop(db):
    return Shop(db)


@contextmanager
def worker_process(url, log):
    command = [sys.executable, "-m", "id3sql", "worker", "--db", url]
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as process:
        try:
            yield process
        finally:
            process.terminate()


def tick(shop):
    shop.make_due()
    (only,) = schedules.run_due(shop.store, shop.db.url)
    return only


@pytest.mark.engines("sqlite", "postgresql", "mariadb")
def test_a_worker_keeps_scores_current(shop, tmp_path):
    if shop.db.name == "mariadb" and shop.db.rows("SELECT @@event_scheduler") == [("ON",)]:
        pytest.skip("needs the event scheduler off, as it is by default")
    added = shop.schedule()
    reason = "scheduler is off" if shop.db.name == "mariadb" else "has no events"
    assert added.schedule.runner == "worker" and reason in added.reason
    with worker_process(shop.db.url, tmp_path / "log"):
        shop.churn_a_little()
        assert shop.next_run().runner == "worker"
        assert shop.scores() == shop.expected()
        shop.promote_another()
        assert shop.next_run().version == 2
        assert shop.scores() == shop.expected()
    assert "scores: Scored 600 rows with churn@1" in (tmp_path / "log").read_text()


def test_a_worker_outlasts_a_restart(private_server, tmp_path):
    server, log = private_server("postgresql"), tmp_path / "log"
    shop = Shop(server.database())
    shop.schedule()
    with worker_process(shop.db.url, log):
        shop.next_run()
        server.kill()
        eventually(lambda: "Cannot connect" in log.read_text())
        server.start()
        shop.churn_a_little()
        eventually(lambda: shop.scores() == shop.expected())


def test_a_tick_runs_once_however_many_workers_see_it(shop):
    shop.schedule(cron="0 0 1 1 *", every=None)
    assert schedules.run_due(shop.store) == []
    shop.make_due()
    with shop.holding_the_lock():
        assert schedules.run_due(shop.store) == []
    with ThreadPoolExecutor(4) as threads:
        rounds = list(threads.map(schedules.run_due, [shop.store] * 8))
    assert [each.run.outcome for ticks in rounds for each in ticks] == ["ok"]
    assert [run.runner for run in shop.runs()] == ["worker", "command"]


@pytest.mark.engines("sqlite", "postgresql")
def test_a_refusal_lasts_until_it_is_accepted(shop):
    shop.schedule(every="1d")
    before = shop.scores()
    shop.rename_plan()
    assert "schedule resume scores --accept" in str(tick(shop).error)
    assert schedules.run_due(shop.store) == []
    assert "was refused" in shop.problems() and shop.scores() == before
    with pytest.raises(id3sql.RefusedError):
        schedules.resume(shop.store, "scores")
    schedules.resume(shop.store, "scores", accept=True)
    assert shop.problems() == ""
    assert tick(shop).run.outcome == "ok"


@on_sqlite
def test_one_failing_schedule_does_not_stop_the_rest(shop):
    shop.db.execute("CREATE VIEW doomed AS SELECT * FROM customers")
    doomed = id3sql.Table(shop.db.url, "doomed", key=["id"])
    schedules.add(shop.store, "churn", doomed, into="a", every="1d")
    shop.schedule(every="1d")
    shop.db.execute("DROP VIEW doomed")
    shop.db.execute("DROP TABLE scores")
    shop.make_due()
    done = run_cli("worker", "--once", "--json", "--db", shop.db.url)
    failed, good = json.loads(done.stdout)["ticks"]
    assert done.returncode == 1 and "no table 'doomed'" in failed["error"]
    assert good["run"]["rows_written"] == 600
    assert "the last run failed: There is no table 'doomed'" in shop.problems()


@on_sqlite
def test_check_sees_overdue_killed_and_paused(shop):
    shop.schedule(every="1d")
    assert shop.problems(grace=None) == ""
    shop.db.execute("UPDATE id3sql_schedules SET due_at = datetime('now', '-2 hours')")
    assert "overdue by 2:0" in shop.problems(grace=None)
    assert shop.problems(grace="3h") == ""
    schedules.pause(shop.store, "scores")
    assert (shop.problems(), schedules.run_due(shop.store)) == ("", [])
    schedules.resume(shop.store, "scores")

    shop.db.execute("UPDATE id3sql_runs SET outcome = 'running', ended_at = NULL WHERE id = 2")
    with shop.holding_the_lock():
        assert shop.problems() == ""
    assert "was killed" in shop.problems()
    tick(shop)
    assert [run.outcome for run in shop.runs()] == ["ok", "killed", "ok"]


@pytest.mark.engines("mysql", "postgresql")
def test_a_store_apart_keeps_no_password_and_needs_the_right_database(db, tmp_path):
    models, other = SQLiteDatabase(tmp_path / "models.db"), SQLiteDatabase(tmp_path / "other.db")
    shop, url = Shop(db, store_url=models.url), db.user("ALL")
    table = id3sql.Table(url, "customers")
    added = schedules.add(shop.store, "churn", table, into="scores", every="1d")
    assert added.schedule.runner == "worker"
    assert table.database.engine.url.password.encode() not in models.path.read_bytes()

    shop.churn_a_little()
    models.execute("UPDATE id3sql_schedules SET due_at = '2001-01-01 00:00:00'")
    assert schedules.run_due(shop.store) == schedules.run_due(shop.store, other.url) == []
    with pytest.raises(id3sql.UsageError, match="Give that as --db"):
        schedules.resume(shop.store, "scores")
    assert schedules.run_due(shop.store, db.url)[0].run.rows_written == 3


@on_sqlite
def test_a_scores_table_has_one_schedule_and_its_model(shop):
    shop.schedule()
    shop.store.save("other", shop.store.load("churn"))
    with pytest.raises(id3sql.Id3sqlError, match="already fills"):
        shop.schedule(into="main.SCORES", name="second")
    with pytest.raises(id3sql.Id3sqlError, match="another --name"):
        shop.schedule(into="more", name="scores")
    with pytest.raises(id3sql.RefusedError, match="fills 'scores' with the model 'churn'"):
        shop.score("other")
    schedules.remove(shop.store, "scores")
    assert shop.score("other", force=True).model == "other"


@on_sqlite
def test_a_refused_trial_adds_nothing(shop):
    with pytest.raises(id3sql.Id3sqlError, match="has no events"):
        shop.schedule(runner="event")
    shop.rename_plan()
    with pytest.raises(id3sql.RefusedError, match="Nothing was published"):
        shop.schedule()
    assert schedules.list(shop.store) == []


@on_sqlite
def test_the_commands(shop):
    def schedule(*arguments, code=0):
        done = run_cli("schedule", *arguments, "--db", shop.db.url)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    when = ("--every", "1d", "--at", "02:30", "--time-zone", "Asia/Kolkata")
    added = schedule("add", "churn@latest", "customers", "--into", "scores", *when)
    assert "every 1d at 02:30 Asia/Kolkata" in added and "21:00:00 UTC" in added
    assert "The worker runs it, as this database has no events" in added
    assert "scores: ok" in schedule("check")
    shop.make_due()
    assert json.loads(schedule("check", "--json", code=1))["ok"] is False
    assert "Did you mean 'scores'" in schedule("pause", "score", code=1)
    schedule("pause", "scores")
    assert schedule("list").split()[-1] == "paused"
    assert "churn@1" in schedule("resume", "scores")
    assert schedule("runs", "scores").count(" ok") == 2
    schedule("remove", "scores")
    assert schedules.list(shop.store) == []
