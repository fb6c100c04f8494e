"""The other tests rely on these properties of the fixtures."""

import math
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import pytest
import sqlalchemy as sa

from tests.servers.database import connect, fresh_database, run_sql
from tests.servers.replication import binlog_mark, binlog_since, replicated

SERVERS = ("mysql", "mariadb", "postgresql")


def test_the_engine_is_the_one_named(db):
    assert db.engine.dialect.name == db.name.replace("mariadb", "mysql")
    if db.engine.dialect.name == "mysql":
        assert ("MariaDB" in db.rows("SELECT VERSION()")[0][0]) == (db.name == "mariadb")
    assert sa.inspect(db.engine).get_table_names() == []


@pytest.mark.engines("sqlite", *SERVERS, "trino")
def test_odd_names_and_values_arrive_unchanged(db):
    name = 'a% :b `"'
    db.create("t", {"other": sa.Integer}, [(1,)])
    db.create(
        "t", {"id": sa.Integer, name: "VARCHAR(20)"}, [(0, "5% :x 🌳"), {"id": 1, name: None}]
    )
    assert db.rows(f"SELECT * FROM t WHERE {db.quote(name)} LIKE '%:x%'") == [(0, "5% :x 🌳")]
    assert db.rows("SELECT COUNT(*) FROM t") == [(2,)]


@pytest.mark.engines("sqlite", *SERVERS, "trino")
def test_csv_columns_are_typed(db, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("n,x,word\n1,1.5,nan\n,2,\n")
    db.load_csv("t", path)
    assert db.rows("SELECT * FROM t ORDER BY id") == [(0, 1, 1.5, "nan"), (1, None, 2.0, None)]
    db.load_csv("t", path, key=False, all_text=True)
    assert set(db.rows("SELECT * FROM t")) == {("1", "1.5", "nan"), (None, "2", None)}


def test_a_user_has_only_the_given_privileges(db):
    reader = connect(db.user("SELECT"), poolclass=sa.NullPool)
    db.create("t", {"id": sa.Integer}, [(1,)])
    assert run_sql(reader, "SELECT id FROM t") == [(1,)]
    with pytest.raises(sa.exc.DBAPIError):
        run_sql(reader, "DELETE FROM t")
    if db.name in SERVERS:
        temporary = "CREATE TEMPORARY TABLE scratch (id INT)"
        with pytest.raises(sa.exc.DBAPIError):
            run_sql(reader, temporary)
        run_sql(connect(db.user("CREATE TEMPORARY TABLES"), poolclass=sa.NullPool), temporary)


@pytest.mark.engines(*SERVERS)
def test_a_database_is_dropped_despite_an_open_transaction(db, server_url):
    with closing(fresh_database(db.name, server_url(db.name))) as other:
        other.create("t", {"id": sa.Integer})
        forgotten = other.engine.connect()
        forgotten.exec_driver_sql("INSERT INTO t VALUES (1)")
    forgotten.invalidate()
    with pytest.raises(sa.exc.OperationalError, match=other.database):
        other.rows("SELECT 1")


@pytest.mark.mariadb
def test_a_private_server_keeps_its_options_and_data_over_a_crash(private_server):
    server = private_server("mariadb", "--event-scheduler=ON")
    db = server.database()
    db.create("t", {"id": sa.Integer}, [(1,)])
    server.kill()
    with pytest.raises(sa.exc.OperationalError):
        db.rows("SELECT 1")
    server.restart()
    assert db.rows("SELECT id, @@event_scheduler FROM t") == [(1, "ON")]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("mysql", "mariadb")]
)
@pytest.mark.slow
def test_a_replica_follows_over_a_restart_and_says_why_it_stopped(name):
    with replicated(name) as pair:
        db = pair.primary.database()
        copy = pair.on_replica(db)
        db.create("t", {"id": sa.Integer}, [(1,)])
        pair.catch_up()
        assert copy.rows("SELECT id, @@event_scheduler FROM t") == [(1, "ON")]

        mark = binlog_mark(pair.replica)
        assert binlog_since(pair.replica, mark) == []
        pair.replica.restart()
        db.execute("CREATE TABLE passed_on (id INT)")
        pair.catch_up()
        copy.execute("CREATE TABLE stray (id INT)")
        logged, own = (" ".join(binlog_since(pair.replica, mark, only)) for only in (False, True))
        assert "passed_on" in logged
        assert "stray" in own and "passed_on" not in own

        db.execute("CREATE TABLE stray (id INT)")
        with pytest.raises(AssertionError, match=r"already exists|out-of-order"):
            pair.catch_up()


@pytest.mark.engines("trino")
def test_trino_has_two_workers_and_a_catalog_that_can_publish(db):
    assert db.rows("SELECT COUNT(*) FROM system.runtime.nodes WHERE NOT coordinator") == [(2,)]
    assert db.rows("SELECT COUNT(*) FROM tpch.tiny.orders") == [(15000,)]
    db.create("t", {"id": sa.Integer, "word": sa.Text}, [(1, "old"), (2, "gone")])
    db.execute(
        "MERGE INTO t USING (VALUES (1, 'new'), (2, NULL), (3, 'added')) AS s (id, word)"
        " ON t.id = s.id WHEN MATCHED AND s.word IS NULL THEN DELETE"
        " WHEN MATCHED THEN UPDATE SET word = s.word"
        " WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.word)"
    )
    db.execute("COMMENT ON TABLE t IS 'scores'")
    db.execute("ALTER TABLE t RENAME TO u")
    assert db.rows("SELECT * FROM u ORDER BY id") == [(1, "new"), (3, "added")]
    assert sa.inspect(db.engine).get_table_comment("u") == {"text": "scores"}


@pytest.mark.engines("trino")
def test_values_of_every_type_reach_trino_unchanged(db):
    values = {
        "BOOLEAN": True,
        "BIGINT": 2**63 - 1,
        "DOUBLE": -math.inf,
        "DECIMAL(20, 10)": Decimal("1E-9"),
        "DATE": date(2024, 2, 29),
        "TIMESTAMP(6)": datetime(2024, 2, 29, 1, 2, 3, 4),
        "VARCHAR": "don't \\ ? \n",
        "VARBINARY": b"\x00\xff",
    }
    rows = [tuple(values.values()), (None,) * len(values)]
    db.create("t", {f"c{index}": kind for index, kind in enumerate(values)}, rows)
    assert db.rows("SELECT * FROM t ORDER BY c0") == rows
