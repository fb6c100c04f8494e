"""The other tests rely on these properties of the fixtures."""

from contextlib import closing

import pytest
import sqlalchemy as sa

from tests.servers.database import connect, fresh_database, run_sql

SERVERS = ("mysql", "mariadb", "postgresql")


def test_the_engine_is_the_one_named(db):
    assert db.engine.dialect.name == db.name.replace("mariadb", "mysql")
    if db.engine.dialect.name == "mysql":
        assert ("MariaDB" in db.rows("SELECT VERSION()")[0][0]) == (db.name == "mariadb")
    assert sa.inspect(db.engine).get_table_names() == []


def test_odd_names_and_values_arrive_unchanged(db):
    name = 'a% :b `"'
    db.create("t", {"other": sa.Integer}, [(1,)])
    db.create(
        "t", {"id": sa.Integer, name: "VARCHAR(20)"}, [(0, "5% :x 🌳"), {"id": 1, name: None}]
    )
    assert db.rows(f"SELECT * FROM t WHERE {db.quote(name)} LIKE '%:x%'") == [(0, "5% :x 🌳")]
    assert db.rows("SELECT COUNT(*) FROM t") == [(2,)]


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
