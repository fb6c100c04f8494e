"""An event publishes only from the columns, and in the database, that it was made for."""

import re
from contextlib import closing

import pytest
import sqlalchemy as sa

import id3sql
from id3sql import models, schedules
from tests.servers.database import changed_url, fresh_database
from tests.shop import Shop, eventually

pytestmark = pytest.mark.engines("mysql", "mariadb")

DIGITS = ", ".join(f"'{n}'" for n in range(72))
CHANGES = {
    "tenure": [
        "MODIFY tenure VARCHAR(2)",
        f"MODIFY tenure ENUM({DIGITS})",
    ],
    "id": ["MODIFY id VARCHAR(9)"],
    "plan": ["CONVERT TO CHARACTER SET latin1"],
}
SOURCES = ("customers", "everyone", "SELECT c.* FROM customers AS c; -- all")


@pytest.fixture
def shop(event_db):
    shop = Shop(event_db)
    shop.rename_plan("monthly", "Köln")
    shop.promote_another(features=["plan", "tenure"], classic=False)
    return shop


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("column", CHANGES)
def test_a_changed_column_fails_the_run_and_is_named(shop, column, source):
    db = shop.db
    db.execute("CREATE VIEW everyone AS SELECT * FROM customers")
    schedules.add(
        shop.store, "churn", id3sql.Table(db.url, source, key=["id"]), into="scores", every="1s"
    )
    before = shop.scores()
    with shop.holding_the_lock():
        for change in CHANGES[column]:
            db.execute(f"ALTER TABLE customers {change}")
    run = shop.next_run()
    assert (run.outcome, shop.scores()) == ("failed", before)
    assert re.search(f"column '{column}' .* and is now .*schedule resume scores", run.error)
    if column == "plan":
        assert schedules.resume(shop.store, "scores").rows_written == 0
        assert (shop.next_run().outcome, shop.scores()) == ("ok", before)


def test_a_filters_column_and_the_scores_table_count_and_other_columns_do_not(shop):
    db = shop.db
    db.execute("ALTER TABLE customers ADD active INTEGER DEFAULT 1")
    shop.schedule(where="active = 1")
    db.execute("ALTER TABLE customers MODIFY churned TEXT, ADD more INTEGER, ADD INDEX (plan)")
    db.execute("ALTER TABLE scores ADD note TEXT, ADD INDEX (p_positive)")
    assert shop.next_run().outcome == "ok"
    for change, undo, words in (
        ("customers MODIFY active BIGINT", "customers MODIFY active INTEGER", "'active'"),
        ("scores MODIFY p_positive FLOAT", "scores MODIFY p_positive DOUBLE", "'p_positive'"),
        ("scores ENGINE = MyISAM", "scores ENGINE = InnoDB", "dropped or replaced"),
    ):
        db.execute(f"ALTER TABLE {change}")
        assert words in shop.next_run().error
        if "MyISAM" in change:
            with pytest.raises(id3sql.RefusedError, match="ENGINE = InnoDB"):
                shop.score(where="active = 1")
        db.execute(f"ALTER TABLE {undo}")
    assert shop.next_run().outcome == "ok"


def test_a_column_that_changes_as_a_run_by_hand_starts_fails_it(shop):
    shop.score()
    before, changes = shop.scores(), CHANGES["tenure"].copy()

    @sa.event.listens_for(shop.table.database.engine, "before_cursor_execute")
    def alter(connection, cursor, statement, *_):
        while changes and statement.startswith("INSERT INTO id3sql_stage"):
            shop.db.execute(f"ALTER TABLE customers {changes.pop(0)}")

    with pytest.raises(id3sql.Id3sqlError, match="'tenure' changed during the run"):
        shop.score()
    assert shop.scores() == before


def copy_database(db, copy):
    """As `mysqldump --events` does."""
    for table, kind in db.rows("SHOW FULL TABLES"):
        if kind != "VIEW":
            copy.execute(f"CREATE TABLE {table} LIKE {db.database}.{table}")
            copy.execute(f"INSERT INTO {table} SELECT * FROM {db.database}.{table}")
    for event in db.rows("SHOW EVENTS"):
        copy.execute(db.rows(f"SHOW CREATE EVENT {event[1]}")[0][3])


@pytest.fixture
def staging(shop):
    with closing(fresh_database(shop.db.name, changed_url(shop.db.url, database=""))) as copy:
        yield copy


@pytest.mark.parametrize("runner", ["event", "worker"])
@pytest.mark.parametrize("scores_are_apart", [False, True])
def test_a_copied_schedule_touches_nothing_outside_its_database(
    shop, staging, runner, scores_are_apart
):
    db = shop.db
    with closing(fresh_database(db.name, changed_url(db.url, database=""))) as third:
        into = f"{(third if scores_are_apart else db).database}.scores"
        table = id3sql.Table(db.url, f"{db.database}.customers")
        schedules.add(shop.store, "churn", table, into=into, every="1s", runner=runner)
        copy_database(db, staging)
        schedules.pause(shop.store, into)
        before, store = shop.scores(into), id3sql.Store(staging.url)
        ((seen,),) = staging.rows("SELECT MAX(id) FROM id3sql_runs")
        promoted = store.save("churn", store.load("churn"))
        models.promote(store, f"churn@{promoted}", force=True)
        staging.execute("UPDATE id3sql_schedules SET due_at = '2001-01-01'")
        if runner == "worker":
            assert "was copied here" in str(schedules.run_due(store)[0].error)
        else:
            ended = f"SELECT error FROM id3sql_runs WHERE id > {seen + 1} AND ended_at IS NOT NULL"
            assert "another database" in str(eventually(lambda: staging.rows(ended))[0])
        with pytest.raises(id3sql.RefusedError, match="was copied here"):
            schedules.resume(store, into)
        assert "was copied here" in schedules.check(store)[0].problems[0]
        assert shop.scores(into) == before


def test_a_copy_that_names_only_its_own_tables_goes_on_once_resumed(shop, staging):
    shop.schedule()
    with shop.holding_the_lock():
        copy_database(shop.db, staging)
    store = id3sql.Store(staging.url)
    eventually(lambda: "another database" in str(schedules.runs(store)[0].error))
    assert "its event was made for" in " ".join(schedules.check(store)[0].problems)
    schedules.resume(store, "scores")
    assert schedules.check(store, grace="1h")[0].schedule.home == staging.database
    staging.execute("DELETE FROM customers WHERE id = 7")
    eventually(lambda: staging.rows("SELECT COUNT(*) FROM scores") == [(599,)])
    assert len(shop.scores()) == 600
