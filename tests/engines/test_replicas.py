"""No work table reaches a binary log, and replication never stops."""

import pytest
import sqlalchemy as sa

import id3sql
from id3sql import schedules
from tests.servers.replication import binlog_mark, binlog_since, replicated
from tests.shop import Shop, eventually

pytestmark = pytest.mark.slow

ENGINES = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("mysql", "mariadb")]


@pytest.fixture(scope="module", params=ENGINES)
def pair(request):
    with replicated(request.param, "--binlog-format=MIXED") as servers:
        yield servers


@pytest.fixture
def shop(pair):
    db = pair.primary.database()
    yield Shop(db, rows=2000)
    db.close()


@pytest.fixture
def logging_statements(pair):
    pair.primary.execute("SET GLOBAL binlog_format = 'STATEMENT'")
    yield
    pair.primary.execute("SET GLOBAL binlog_format = 'MIXED'")


def logged_work_tables(pair, mark):
    """A row event's annotation is only a comment."""
    events = binlog_since(pair.primary, mark)
    names = ("TEMPORARY", "id3sql_stage", "id3sql_answers", "id3sql_changed", "id3sql_unlogged")
    return [
        each
        for each in events
        if each.startswith("Query") and " EVENT " not in each and any(n in each for n in names)
    ]


def checksums(db):
    tables = ("scores", "id3sql_runs", "id3sql_owners", "id3sql_nodes", "id3sql_baselines")
    return [row[1] for row in db.rows(f"CHECKSUM TABLE {', '.join(tables)}")]


@pytest.mark.parametrize("grants", [None, ("SELECT", "CREATE TEMPORARY TABLES")])
def test_training_on_a_writable_replica_logs_nothing(pair, shop, grants):
    url = sa.make_url(shop.db.user(*grants) if grants else shop.db.url)
    pair.catch_up()
    mark = binlog_mark(pair.replica)
    table = id3sql.Table(url.set(port=pair.replica.port), "customers")
    tree = id3sql.train(table, "churned", cv=2, holdout=0.2)
    assert tree.training.counting_path == "memory"
    shop.churn_a_little()
    pair.catch_up()
    assert binlog_since(pair.replica, mark, own_only=True) == []


def test_scoring_by_hand_and_by_event_logs_only_rows_of_real_tables(pair, shop):
    url, mark = shop.db.user("ALL"), binlog_mark(pair.primary)
    store, table = id3sql.Store(url), id3sql.Table(url, "customers")
    schedules.add(store, "churn", table, into="scores", every="1s")
    shop.db.execute("ALTER TABLE scores ADD note TEXT")
    shop.churn_a_little()
    assert shop.next_run().outcome == "ok"
    shop.promote_another()
    assert shop.next_run().version == 2
    schedules.pause(shop.store, "scores")
    with shop.holding_the_lock():
        pair.catch_up()
        assert checksums(pair.on_replica(shop.db)) == checksums(shop.db)
    assert logged_work_tables(pair, mark) == []


def test_a_replica_that_restarts_in_the_midst_of_a_run_goes_on(pair, shop):
    shop.score()
    shop.churn_a_little()
    restarts = [pair.replica.restart]

    @sa.event.listens_for(shop.table.database.engine, "before_cursor_execute")
    def restart(connection, cursor, statement, *_):
        if restarts and statement.startswith("INSERT INTO id3sql_changed"):
            pair.catch_up()
            restarts.pop()()

    assert (shop.score().rows_written, restarts) == (3, [])
    pair.catch_up()
    assert checksums(pair.on_replica(shop.db)) == checksums(shop.db)


def test_under_statement_logging_it_trains_and_saves_and_refuses_to_score(pair, shop, request):
    shop.schedule()
    url = shop.db.user("ALL")
    request.getfixturevalue("logging_statements")
    mark = binlog_mark(pair.primary)
    assert "binlog_format" in id3sql.plan_training(id3sql.Table(url, "customers"), "churned").reason
    trees = [
        id3sql.train(id3sql.Table(each, "customers"), "churned") for each in (url, shop.db.url)
    ]
    assert [each.training.counting_path for each in trees] == ["source", "memory"]
    assert id3sql.Store(url).save("churn", trees[0]) == 2
    with pytest.raises(id3sql.Id3sqlError, match="ROW or MIXED"):
        shop.score()
    assert "ROW or MIXED" in shop.next_run().error
    assert logged_work_tables(pair, mark) == []
    pair.catch_up()


def test_not_even_an_administrator_writes_to_a_replica(pair, shop, tmp_path):
    pair.catch_up()
    url, mark = pair.on_replica(shop.db).url, binlog_mark(pair.replica)
    store, table = id3sql.Store(url), id3sql.Table(url, "customers")
    (file := tmp_path / "t.csv").write_text("a,b\n1,2\n")
    # MariaDB's strict replica would stop even if it is writable.
    pair.replica.execute(f"SET GLOBAL read_only = {shop.db.name == 'mysql'}")
    try:
        for write in (
            lambda: store.prepare("churn"),
            lambda: store.save("churn", shop.store.load("churn")),
            lambda: id3sql.score(shop.store, "churn", table, into="scores"),
            lambda: id3sql.import_file(file, url),
        ):
            with pytest.raises(id3sql.DatabaseError, match="Write to the primary"):
                write()
    finally:
        pair.replica.execute("SET GLOBAL read_only = OFF")
    assert binlog_since(pair.replica, mark, own_only=True) == []


def test_an_administrators_event_rests_on_a_primary_that_became_read_only(pair, shop):
    shop.schedule()
    wakings, woke = set(), "SELECT last_executed FROM information_schema.events"
    woke += " WHERE event_schema = DATABASE()"
    with shop.holding_the_lock():
        pair.primary.execute("SET GLOBAL read_only = ON")
    try:
        eventually(lambda: wakings.add(shop.db.rows(woke)[0]) or len(wakings) > 1)
        runs = len(shop.runs())
        eventually(lambda: wakings.add(shop.db.rows(woke)[0]) or len(wakings) > 3)
        assert len(shop.runs()) == runs
    finally:
        pair.primary.execute("SET GLOBAL read_only = OFF")
