"""A store, scores tables and a schedule of format 1 go on, before and after `db upgrade`.

Each dump is of a `Shop` of 120 rows: a schedule into `scores`, `leads` scored by hand into
`lead_scores`, and `archive`, which was scored under another name.
"""

import json

import pytest
import sqlalchemy as sa

import id3sql
from id3sql import schedules
from tests.shop import Shop
from tests.store.test_golden import GOLDEN
from tests.support import run_cli


class OldShop(Shop):
    def __init__(self, db, url=None):
        self.db = db
        self.table = self.scored = id3sql.Table(db.url, "customers")
        self.store = id3sql.Store(db.url)
        dump = (GOLDEN / f"shop-0002-{db.name}.sql").read_text(encoding="utf-8")
        engine = id3sql.Store(url or db.url).database.engine
        for statement in dump.split(";\n--\n")[:-1]:
            with engine.begin() as connection:
                connection.execution_options(no_parameters=True).exec_driver_sql(statement)

    def revision(self):
        return self.db.rows("SELECT version_num FROM id3sql_alembic_version")[0][0]

    def upgrade(self):
        done = run_cli("db", "upgrade", "--json", "--db", self.db.url)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["events"]


def test_the_scores_stay_the_same(event_db):
    shop = OldShop(event_db)
    before = event_db.rows("SELECT * FROM scores ORDER BY id")
    assert shop.scores() == shop.expected()
    assert shop.upgrade() == ["scores"] * (event_db.name in ("mysql", "mariadb"))
    assert shop.tick().outcome == "ok"
    assert shop.score().rows_written == 0
    assert event_db.rows("SELECT * FROM scores ORDER BY id") == before
    shop.churn_a_little()
    assert (shop.tick().outcome, shop.scores()) == ("ok", shop.expected())
    assert shop.upgrade() == []
    assert schedules.check(shop.store, grace="1h")[0].warnings == ()


@pytest.mark.engines("mysql", "mariadb")
def test_an_old_event_runs_until_the_upgrade_gives_it_the_new_checks(event_db):
    db, owner = event_db, event_db.user("ALL")
    shop = OldShop(db, owner)
    shop.churn_a_little()
    assert (shop.next_run().outcome, shop.scores()) == ("ok", shop.expected())
    (health,) = schedules.check(id3sql.Store(db.user("SELECT")), grace="1h")
    assert (health.ok, shop.revision()) == (True, "0002") and "db upgrade" in health.warnings[0]

    shop.train()  # which upgrades the tables
    db.execute("DELETE FROM customers WHERE id = 8")
    assert (shop.next_run().outcome, shop.scores()) == ("ok", shop.expected())

    shop.upgrade()
    assert db.rows("SHOW EVENTS")[0][2].startswith(sa.make_url(owner).username)
    assert shop.next_run().outcome == "ok"
    db.execute("ALTER TABLE customers MODIFY tenure VARCHAR(2)")
    assert "'tenure'" in shop.next_run().error


@pytest.mark.engines("mysql")
def test_an_event_that_cannot_be_upgraded_is_named_and_left_for_the_next_try(db):
    shop = OldShop(db)
    db.execute("ALTER TABLE customers RENAME COLUMN tenure TO months")
    done = run_cli("db", "upgrade", "--db", db.url)
    assert done.returncode == 1 and "The event of 'scores' keeps its old SQL" in done.stderr
    db.execute("ALTER TABLE customers RENAME COLUMN months TO tenure")
    assert shop.upgrade() == ["scores"]


@pytest.mark.parametrize("by_dba", [False, True])
def test_the_owners_of_old_tables_are_worked_out(event_db, by_dba):
    shop, db = OldShop(event_db), event_db
    if by_dba:
        for statement in shop.store.upgrade_sql("0002").split(";")[:-1]:
            db.execute(statement)
    shop.store.save("other", shop.store.load("churn"))
    schedules.remove(shop.store, "scores")
    leads = id3sql.Table(db.url, "leads")
    for model, table, into in (
        ("churn", shop.table, "archive"),
        ("churn", shop.table, "lead_scores"),
        ("other", leads, "lead_scores"),
        ("churn", leads, "scores"),
        ("other", shop.table, "scores"),
    ):
        with pytest.raises(id3sql.RefusedError, match="left alone"):
            id3sql.score(shop.store, model, table, into=into)
    assert id3sql.score(shop.store, "churn", leads, into="lead_scores").rows_written == 0
    assert shop.score().rows_written == 0
