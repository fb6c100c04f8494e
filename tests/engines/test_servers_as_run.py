"""Idle timeouts, balancers, strict settings and old versions."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

import id3sql
from id3sql import models, schedules
from tests.servers.database import changed_url, connect
from tests.servers.proxy import balancer
from tests.shop import Shop, eventually
from tests.support import run_cli

SERVERS = ("mysql", "mariadb", "postgresql")
IDLE = 1


def impatient_url(db):
    """Of a session that the server ends after a second of silence."""
    if db.name == "postgresql":
        return changed_url(db.url, query={"options": f"-c idle_session_timeout={IDLE}s"})
    return changed_url(db.url, query={"init_command": f"SET wait_timeout = {IDLE}"})


def dawdle(table, before):
    """Make the first such statement on the table's database outlast the timeout."""
    waits = [IDLE + 0.7]

    @sa.event.listens_for(table.database.engine, "after_cursor_execute")
    def wait(connection, cursor, statement, *_):
        if waits and before in statement:
            for _ in range(int(waits.pop() * 10)):  # its own connection stays busy
                cursor.connection.cursor().execute("SELECT 1")
                time.sleep(0.1)

    return waits


@pytest.fixture(params=["server", "balancer"])
def idle_store(request, db):
    if request.param == "server":
        yield id3sql.Store(impatient_url(db))
        return
    with balancer(sa.make_url(db.url).port, idle_seconds=IDLE) as port:
        yield id3sql.Store(changed_url(db.url, port=port))


@pytest.mark.engines(*SERVERS)
def test_a_store_apart_outlasts_a_run_that_is_longer_than_its_idle_timeout(db, idle_store):
    shop = Shop(db)
    waits = dawdle(shop.table, "INSERT INTO id3sql_stage")
    schedules.add(idle_store, "churn", shop.table, into="scores", every="1d")
    assert waits == []
    shop.make_due()
    waits.append(IDLE + 0.7)
    (tick,) = schedules.run_due(idle_store, shop.table.database)
    assert (tick.error, waits, schedules.run_due(idle_store, db.url)) == (None, [], [])
    assert [run.outcome for run in shop.runs()] == ["ok", "ok"]


@pytest.mark.engines(*SERVERS)
def test_so_does_a_promotion(db, idle_store):
    shop = Shop(db)
    shop.train(max_depth=3)
    waits = dawdle(shop.table, "COUNT(*)")
    assert models.promote(idle_store, "churn@2", shop.table).version.is_live
    assert waits == []


@pytest.mark.engines(*SERVERS)
def test_training_outlasts_the_servers_idle_timeout(db):
    Shop(db)
    waits = [IDLE + 0.5]

    def wait(doing, share):
        if waits and doing == "Growing the tree":
            time.sleep(waits.pop())

    assert id3sql.train(id3sql.Table(impatient_url(db), "customers"), "churned", progress=wait)
    assert waits == []


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=getattr(pytest.mark, n)) for n in SERVERS[:2]]
)
def test_behind_a_balancer_only_our_own_query_is_stopped(private_server, name):
    ours, theirs = private_server(name), private_server(name)
    for server in (ours, theirs):
        server.execute("CREATE DATABASE shop")
        server.execute("CREATE TABLE shop.t (n INTEGER)")
        server.execute(f"INSERT INTO shop.t VALUES {', '.join(['(1)'] * 2000)}")
    endless = "SELECT REPEAT('x', 999) AS x FROM t AS a, t AS b, t AS endless"
    running = "SELECT id FROM information_schema.processlist WHERE info LIKE 'SELECT %{}%'"
    running += " AND id <> CONNECTION_ID()"
    admins = [connect(each.url, poolclass=sa.NullPool) for each in (ours, theirs)]

    def ids(admin, words):
        with admin.connect() as connection:
            return connection.scalars(sa.text(running.format(words))).all()

    def connection_id(connection):
        return connection.exec_driver_sql("SELECT CONNECTION_ID()").scalar()

    # So that the other server has not yet given out the number that ours will.
    while connection_id(admins[0].connect()) < connection_id(admins[1].connect()) + 3:
        with admins[0].connect():
            pass
    with balancer(ours.port, theirs.port) as port, ThreadPoolExecutor(1) as thread:
        rows = id3sql.Table(changed_url(ours.url, port=port, database="shop"), endless).rows()
        next(rows)
        (number,) = ids(admins[0], "endless")
        while connection_id(bystander := admins[1].connect()) != number:
            assert connection_id(bystander) < number
            bystander.close()
        slept = thread.submit(lambda: bystander.exec_driver_sql("SELECT SLEEP(2)").scalar())
        eventually(lambda: ids(admins[1], "SLEEP"))
        threading.Thread(target=rows.close, daemon=True).start()
        assert slept.result() == 0
        eventually(lambda: not ids(admins[0], "endless"))
        bystander.close()


@pytest.mark.engines("postgresql")
def test_a_postgresql_query_is_known_by_more_than_its_process_number(db):
    """Two servers on one machine never share a number, so the session is given another's."""
    with id3sql.Table(db.url, "t").database.session() as session, db.engine.connect() as other:
        own = str(session.value(sa.text("SELECT pg_backend_pid()")))
        theirs = other.exec_driver_sql("SELECT pg_backend_pid()").scalar()
        session.backend = type(session.backend)(str(session.backend).replace(own, str(theirs), 1))
        with ThreadPoolExecutor(1) as thread:
            sleeping = thread.submit(other.exec_driver_sql, "SELECT pg_sleep(1)")
            eventually(
                lambda: db.rows("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
            )
            session.interrupt()
            assert sleeping.result().all() == [("",)]


@pytest.mark.mysql
def test_a_server_that_requires_primary_keys_keeps_the_fast_path(private_server):
    db = private_server("mysql", "--sql-require-primary-key=ON").database()
    shop, url = Shop(db, rows=25_000), db.user("ALL")
    table = id3sql.Table(url, "customers")
    assert id3sql.plan_training(table, "churned").counting_path == "memory"
    tree = id3sql.train(table, "churned", cv=2)
    assert tree.training.counting_path == "memory"
    assert tree.root == id3sql.train(table, "churned", server_memory=0).root
    shop.schedule()
    db.execute("DELETE FROM customers WHERE id = 7")
    assert (shop.next_run().outcome, shop.scores()) == ("ok", shop.expected())


@pytest.mark.mariadb
@pytest.mark.parametrize(
    ("version", "words"),
    [("5.7.19", "MySQL 5.7.19, and id3sql needs MySQL 8.0.17"), ("10.2.9-MariaDB", "MariaDB 10.4")],
)
def test_an_old_server_is_refused_before_anything_is_written(private_server, version, words):
    """MariaDB can be told what version to give."""
    server = private_server("mariadb", f"--version={version}")
    server.execute("CREATE DATABASE shop")
    url = changed_url(server.url, database="shop")
    done = run_cli("demo", "--db", url)
    assert (done.returncode, words in done.stderr) == (1, True)
    assert sa.inspect(connect(url, poolclass=sa.NullPool)).get_table_names() == []


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=getattr(pytest.mark, n)) for n in SERVERS[:2]]
)
def test_a_statement_over_max_allowed_packet_says_so(private_server, name):
    shop = Shop(private_server(name, "--max-allowed-packet=1M").database())
    for megabytes in (1.1, 4):
        with pytest.raises(id3sql.DatabaseError, match="max_allowed_packet") as failure:
            shop.table.count(f"plan <> '{'x' * int(megabytes * 2**20)}'")
        assert "Run it again" not in str(failure.value)[-300:]


@pytest.mark.parametrize(
    "query",
    ["select * from t; -- all", "select * from t /* ; */ ; /* a */ ;\n", "select * from t -- ;"],
)
def test_a_select_may_end_in_a_semicolon_and_comments(db, query):
    db.create("t", {"id": "INTEGER", "x": "VARCHAR(9)"}, [(1, "a; -- b"), (2, "it's")])
    assert id3sql.Table(db.url, query).count() == 2
    assert id3sql.Table(db.url, query, where="x = 'a; -- b'").count() == 1
    assert id3sql.Table(db.url, "SELECT * FROM t WHERE x = 'it''s'; -- it's").count() == 1


@pytest.mark.engines("sqlite")
def test_ctrl_c_while_sqlite_hashes_a_text_key_is_a_clean_stop(db):
    db.execute(
        "CREATE TABLE t AS WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n"
        " LIMIT 200000) SELECT 'k' || i AS code, i % 7 AS x, i % 2 AS y FROM n"
    )
    table = id3sql.Table(db.url, "t", key=["code"])

    @sa.event.listens_for(table.database.engine, "before_cursor_execute")
    def interrupt_soon(connection, cursor, statement, *_):
        if "id3sql_digest" in statement and "COUNT" in statement and not timers:
            timers.append(threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)))
            timers[0].start()

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for _ in range(5):
            timers = []
            with pytest.raises(KeyboardInterrupt):
                id3sql.train(table, "y", holdout=0.2)
    finally:
        signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize("pool", [sa.StaticPool, sa.SingletonThreadPool])
def test_a_transaction_on_a_shared_sqlite_connection_is_neither_committed_nor_lost(pool):
    engine = sa.create_engine("sqlite://", poolclass=pool)
    with engine.connect() as own:
        own.exec_driver_sql("CREATE TABLE t (n INTEGER)")
        own.exec_driver_sql("INSERT INTO t VALUES (1)")
        with pytest.raises(id3sql.Id3sqlError, match="transaction of yours is open"):
            id3sql.Table(engine, "t").count()
        assert own.exec_driver_sql("SELECT COUNT(*) FROM t").scalar() == 1
        own.rollback()
    assert id3sql.Table(engine, "t").count() == 0
