"""No run deletes a value that the user wrote, or most of the scores."""

from contextlib import closing

import pytest
import sqlalchemy as sa

import id3sql
from tests.servers.database import changed_url, fresh_database
from tests.shop import Shop, customers

ALL = ("sqlite", "mysql", "mariadb", "postgresql", "trino")
# A column that a user adds, and a value for it.
COLUMNS = {
    "note": ("VARCHAR(20)", "'call back'"),
    "it's `done`": ("INTEGER NOT NULL DEFAULT 0", "1"),
    "state": ("VARCHAR(9) DEFAULT 'random'", "'Random'"),
    "remark": ("TEXT DEFAULT ('it''s')", "''"),
}


@pytest.fixture
def shop(event_db):
    shop = Shop(event_db)
    shop.scored = id3sql.Table(event_db.url, "customers", key=["id"])
    return shop


def reload_up_to(shop, rows):
    with shop.holding_the_lock():
        shop.db.execute(
            "TRUNCATE customers" if shop.db.name != "sqlite" else "DELETE FROM customers"
        )
        shop.insert(customers(rows))


@pytest.mark.engines(*ALL)
def test_a_source_that_has_shrunk_by_over_a_fifth_is_refused(shop):
    shop.score()
    before = shop.scores()
    shop.db.execute("DELETE FROM customers WHERE id >= 479")
    with pytest.raises(id3sql.RefusedError, match="shrunk by over a fifth: it has 479 rows"):
        shop.score()
    assert shop.scores() == before
    shop.insert([(479, "yearly", 1, "no")])
    assert shop.score().rows_written >= 120


def test_a_reload_caught_at_any_point_costs_no_note(shop):
    db = shop.db
    shop.schedule()
    db.execute("ALTER TABLE scores ADD note VARCHAR(20)")
    db.execute("UPDATE scores SET note = 'called' WHERE id % 2 = 0")
    for rows, outcome, scores in ((36, "refused", 600), (540, "ok", 570), (600, "ok", 600)):
        reload_up_to(shop, rows)
        run = shop.tick()
        assert (run.outcome, len(shop.scores())) == (outcome, scores)
        assert db.rows("SELECT COUNT(*) FROM scores WHERE note = 'called'") == [(300,)]
        assert ["yours: 30." in each for each in run.warnings] == [True] * (rows == 540)
    assert shop.scores() == shop.expected()


def test_only_a_value_other_than_the_default_keeps_a_row(shop):
    db = shop.db
    shop.schedule()
    for key, (name, (definition, value)) in enumerate(COLUMNS.items()):
        db.execute(f"ALTER TABLE scores ADD {db.quote(name)} {definition}")
        db.execute(f"UPDATE scores SET {db.quote(name)} = {value} WHERE id = {key}")
    stored = "STORED" if db.name == "postgresql" else "VIRTUAL"
    db.execute(
        f"ALTER TABLE scores ADD percent REAL GENERATED ALWAYS AS (100 * confidence) {stored}"
    )
    if db.name != "sqlite":
        db.execute("ALTER TABLE scores ADD first_seen TIMESTAMP DEFAULT CURRENT_TIMESTAMP")
    db.execute("DELETE FROM customers WHERE id < 10")
    assert shop.tick().outcome == "ok"
    assert sorted(key for key in shop.scores() if key < 10) == list(range(len(COLUMNS)))
    assert "hold values of yours" in id3sql.schedules.check(shop.store)[0].warnings[0]

    db.execute("UPDATE scores SET note = NULL")
    assert shop.score().outcome == "ok"
    assert min(shop.scores()) == 1


@pytest.mark.engines(*ALL)
def test_force_keeps_them_too_and_they_do_not_count_as_a_shrink(shop):
    shop.score()
    shop.db.execute("ALTER TABLE scores ADD COLUMN note VARCHAR(20)")
    shop.db.execute("UPDATE scores SET note = 'called' WHERE id > 0")
    shop.db.execute("DELETE FROM customers WHERE id < 300")
    assert shop.score(force=True).rows_written == 1
    again = shop.score()
    assert (again.rows, again.rows_written, len(shop.scores())) == (300, 0, 599)
    assert "yours: 299." in again.warnings[0]


def test_no_delete_cascades_into_a_table_of_the_users(shop):
    db = shop.db
    shop.score()
    db.execute(
        "CREATE TABLE calls (customer INTEGER, note VARCHAR(9),"
        " FOREIGN KEY (customer) REFERENCES scores (id) ON DELETE CASCADE)"
    )
    db.execute("INSERT INTO calls VALUES (1, 'called')")
    db.execute("DELETE FROM customers WHERE id < 3")
    if db.name == "sqlite":
        engine = sa.create_engine(db.url)
        sa.event.listen(engine, "connect", lambda own, _: own.execute("PRAGMA foreign_keys = ON"))
        shop.scored = id3sql.Table(engine, "customers")
    assert shop.score().rows_written == 2
    assert db.rows("SELECT * FROM calls") == [(1, "called")]


@pytest.mark.engines("postgresql")
@pytest.mark.parametrize("source", ["customers", "SELECT * FROM customers"])
@pytest.mark.parametrize("shown", [450, 599])
def test_rows_that_a_policy_hides_keep_their_scores(shop, source, shown):
    db = shop.db
    id3sql.score(shop.store, "churn", id3sql.Table(db.url, source, key=["id"]), into="scores")
    url = db.user("ALL")
    db.execute("ALTER TABLE customers ENABLE ROW LEVEL SECURITY")
    db.execute(f"CREATE POLICY tenant ON customers USING (id < {shown})")
    store, table = id3sql.Store(url), id3sql.Table(url, source, key=["id"])
    with pytest.raises(id3sql.RefusedError, match=r"shrunk|Row-level security"):
        id3sql.score(store, "churn", table, into="scores")
    assert len(shop.scores()) == 600
    for written in (shown, 0):
        assert id3sql.score(store, "churn", table, into="own").rows_written == written


@pytest.mark.engines("mysql", "mariadb", "postgresql")
def test_a_due_date_is_the_users_and_a_default_may_name_the_key(shop):
    db = shop.db
    shop.schedule()
    db.execute("ALTER TABLE scores ADD due DATE DEFAULT (CURRENT_DATE + INTERVAL '7' DAY)")
    if db.name != "postgresql":
        db.execute("ALTER TABLE scores ADD twice INTEGER DEFAULT (id * 2)")
    db.execute("UPDATE scores SET due = '2090-05-05' WHERE id = 1")
    db.execute("DELETE FROM customers WHERE id < 3")
    assert shop.tick().outcome == "ok"
    assert db.rows("SELECT id FROM scores WHERE due > '2080-01-01'") == [(1,)]


@pytest.mark.engines("mysql", "mariadb")
def test_no_delete_cascades_through_a_foreign_key_that_the_account_cannot_see(shop):
    db, url = shop.db, shop.db.user("ALL")
    id3sql.schedules.add(
        id3sql.Store(url), "churn", id3sql.Table(url, "customers"), into="scores", every="1s"
    )
    with closing(fresh_database(db.name, changed_url(db.url, database=""))) as crm:
        crm.execute(
            "CREATE TABLE calls (customer INTEGER, FOREIGN KEY (customer)"
            f" REFERENCES {db.database}.scores (id) ON DELETE CASCADE)"
        )
        crm.execute("INSERT INTO calls VALUES (1)")
        db.execute("DELETE FROM customers WHERE id = 1")
        assert (shop.tick().outcome, crm.rows("SELECT * FROM calls")) == ("ok", [(1,)])


@pytest.mark.engines("mysql", "mariadb")
@pytest.mark.parametrize("sql_type", ["INTEGER", "FLOAT", "DECIMAL(3, 2)", "DOUBLE(3, 2)"])
def test_a_column_that_would_round_the_scores_is_named(shop, sql_type):
    shop.score()
    shop.db.execute(f"ALTER TABLE scores MODIFY confidence {sql_type}")
    with pytest.raises(id3sql.RefusedError, match=r"would round 'confidence'.*to DOUBLE"):
        shop.score()
