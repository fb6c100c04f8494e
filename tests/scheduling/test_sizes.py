"""A table of any size is published, and runs that keep dying are reported as that."""

import pytest

import id3sql
from id3sql import schedules
from tests.shop import Shop

ROWS = 150_000  # at 2 KB each in memory, over the budget


@pytest.mark.engines("mysql", "mariadb")
@pytest.mark.slow
def test_an_event_publishes_a_table_that_has_outgrown_the_servers_memory(event_db):
    shop, db = Shop(event_db), event_db
    db.execute(
        "CREATE TABLE wide (code VARCHAR(255) CHARACTER SET utf8mb4 PRIMARY KEY, plan VARCHAR(20),"
        " tenure INTEGER) SELECT CONCAT('-', id) AS code, plan, tenure FROM customers"
    )
    schedules.add(shop.store, "churn", id3sql.Table(db.url, "wide"), into="scores", every="1s")
    with shop.holding_the_lock():
        db.execute(
            "INSERT INTO wide SELECT CONCAT(a.id, '-', b.id) AS code, b.plan, b.tenure"
            f" FROM customers AS a, customers AS b WHERE a.id < {ROWS // 600} ORDER BY code"
        )
    run = shop.next_run()
    assert (run.outcome, run.rows) == ("ok", ROWS + 600)
    # An earlier run may have got in as the lock was let go.
    assert ROWS in [each.rows_written for each in shop.runs()]
    db.execute("DELETE FROM wide WHERE code = '-7'")
    assert shop.next_run().rows == ROWS + 599
    schedules.pause(shop.store, "scores")


@pytest.mark.engines("mysql")
def test_a_server_that_caps_its_memory_tables_gets_tables_on_disk(private_server):
    db = private_server("mysql", "--maximum-max-heap-table-size=16384").database()
    shop = Shop(db, rows=3000)
    shop.schedule()
    shop.churn_a_little()
    assert (shop.next_run().outcome, shop.scores()) == ("ok", shop.expected())


@pytest.mark.engines("sqlite")
def test_runs_that_keep_dying_are_not_said_to_mend_themselves(db):
    shop = Shop(db)
    shop.schedule(every="1d")
    shop.tick(), shop.tick(), shop.tick()
    db.execute("UPDATE id3sql_runs SET outcome = 'killed' WHERE id IN (2, 3)")
    db.execute("UPDATE id3sql_runs SET outcome = 'running', ended_at = NULL WHERE id = 4")
    assert "the last 3 runs were killed" in shop.problems()
    assert "will do its work" not in shop.problems()
    shop.tick()
    assert shop.problems() == ""
