"""What is special to Trino. `make test-trino` runs these on a cluster of three nodes."""

import logging
import math
import random
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from datetime import datetime
from decimal import Decimal

import pytest
import sqlalchemy as sa

import id3sql
from id3sql.engines.session import statement_log
from tests.awkward import shape, sql_scores, stored_counts, walked_counts
from tests.servers.base import HOST, free_port
from tests.servers.database import SQLiteDatabase, changed_url
from tests.slow import wait_until

pytestmark = pytest.mark.engines("trino")

NUMBERS = (
    "SELECT id, id % 10 AS a, id % 7 AS b, (id % 10 > 4) = (id % 7 > 0) AND id % 10 <> 2 AS y"
    " FROM UNNEST(sequence(1, 700)) AS numbers (id)"
)
SLOW = (
    "SELECT orderkey * 10 + linenumber AS id, partkey % 10 AS a, suppkey % 7 AS b"
    " FROM tpch.sf1000.lineitem"
)


@pytest.fixture
def numbers(db):
    db.execute(f"CREATE TABLE t AS {NUMBERS}")
    return id3sql.Table(db.url, "t", key=["id"])


@pytest.fixture
def sqlite(tmp_path):
    with closing(SQLiteDatabase(tmp_path / "other.db")) as other:
        yield other


@pytest.fixture
def tree(db, sqlite):
    """The tree of NUMBERS, which is also the store's `model`."""
    columns = {"id": sa.Integer, "a": sa.Integer, "b": sa.Integer, "y": sa.Boolean}
    sqlite.create("t", columns, db.rows(NUMBERS))
    tree = id3sql.train(id3sql.Table(sqlite.url, "t"), "y")
    id3sql.Store(db.store_url).save("model", tree)
    return tree


@pytest.fixture
def in_memory(db):
    """A schema of a connector that has neither snapshots nor atomic writes."""
    schema = f"memory.{db.database}"
    db.execute(f"CREATE SCHEMA {schema}")
    yield schema
    db.execute(f"DROP SCHEMA {schema} CASCADE")


def score(db, table, into="scores", **options):
    return id3sql.score(id3sql.Store(db.store_url), "model", table, into=into, **options)


def tables(db):
    return sorted(name for (name,) in db.rows("SHOW TABLES"))


@contextmanager
def before_statement(words, action, *, after=0):
    """Act once, just before id3sql sends a statement with these words, when so many have gone."""
    seen = []

    class Hook(logging.Handler):
        def handle(self, record):
            if words in record.getMessage():
                seen.append(record)
                if len(seen) == after + 1:
                    action()

    hook, level = Hook(), statement_log.level
    statement_log.addHandler(hook)
    statement_log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        statement_log.removeHandler(hook)
        statement_log.setLevel(level)
    assert len(seen) > after


def test_types_are_read_exactly(db):
    moment = datetime(2024, 3, 31, 0, 30)
    cases = {
        "char(4)": (["a", "a  ", " a"], [" a", "a"]),
        "real": (["0.671", "NaN", "-Infinity"], [None, -math.inf, 0.671]),
        "double": (["-0.0", "0", "Infinity"], [0, math.inf]),
        "decimal(38, 2)": (["1e30", "1.5", "-1"], [-1, Decimal("1.5"), 10**30]),
        "boolean": (["true", "false", "true"], [0, 1]),
        "timestamp(9) with time zone": (
            ["2024-03-31 02:30:00.999999999 +02:00", "2024-03-31 00:30 UTC", "-0044-03-15 UTC"],
            [None, moment],
        ),
    }
    outputs = [
        f"CAST(ARRAY{texts}[id % 3 + 1] AS {declared}) AS c{at}"
        for at, (declared, (texts, _)) in enumerate(cases.items())
    ]
    query = f"SELECT id, id % 3 AS y, {', '.join(outputs)} FROM UNNEST(sequence(1, 90)) AS n (id)"
    table = id3sql.Table(db.url, query, key=["id"])
    rows = list(table.rows())
    for at, (_, values) in enumerate(cases.values()):
        assert [value for (value,) in table.count_by(f"c{at}")] == values
        tree = id3sql.train(table, "y", features=[f"c{at}"])
        assert tree.leaves == len(values)
        assert walked_counts(tree, rows) == stored_counts(tree)
        assert sql_scores(db, tree, table) == {row["id"]: tree.locate(row).id for row in rows}


def test_a_wide_table_and_a_model_from_elsewhere(db, sqlite):
    draw = random.Random(5)
    names = [f"Column {at}" for at in range(130)]
    kinds = [sa.String(4), sa.Numeric(4, 1)] * 65
    pools = [list("abcdefg"), [Decimal(at) / 2 for at in range(7)]] * 65
    columns = {"id": sa.Integer, **dict(zip(names, kinds, strict=True)), "y": sa.Integer}
    rows = [(key, *map(draw.choice, pools), draw.randrange(5)) for key in range(4000)]
    for each in (db, sqlite):
        each.create("t", columns, rows)
    table, original = (id3sql.Table(each.url, "t", key=["id"]) for each in (db, sqlite))
    shallow = [id3sql.train(each, "y", classic=True, max_depth=2) for each in (table, original)]
    assert str(shape(shallow[0])) == str(shape(shallow[1])).replace("Column", "column")
    tree = id3sql.train(original, "y", classic=True)
    assert len(tree.features) > 100
    id3sql.Store(db.store_url).save("model", tree)
    score(db, table)
    assert dict(db.rows("SELECT id, node_id FROM scores")) == sql_scores(sqlite, tree, original)
    assert id3sql.drift(tree, table) == id3sql.drift(tree, original)


def test_iceberg_is_read_at_one_snapshot(db, numbers, tree):
    db.execute("CREATE VIEW v AS SELECT * FROM t")
    with before_statement("tagged", lambda: db.execute("UPDATE t SET y = NOT y"), after=1):
        assert shape(id3sql.train(id3sql.Table(db.url, "v", key=["id"]), "y")) == shape(tree)


def test_rows_that_change_during_training_are_counted_as_they_end_up(db, in_memory, tree):
    db.execute(f"CREATE TABLE {in_memory}.t AS {NUMBERS}")
    db.execute(f"CREATE TABLE {in_memory}.changes (id BIGINT)")
    # Rows 1 and 3 have one label, and only trade their values of a.
    swapped = (
        f"SELECT id, IF(id IN (SELECT id FROM {in_memory}.changes), 4 - a, a) AS a, b, y"
        f" FROM {in_memory}.t"
    )
    table = id3sql.Table(db.url, swapped, key=["id"])
    assert shape(id3sql.train(table, "y")) == shape(tree)
    change = f"INSERT INTO {in_memory}.changes VALUES 1, 3"
    with before_statement("tagged", lambda: db.execute(change), after=1):
        grown = id3sql.train(table, "y")
    assert walked_counts(grown, table.rows()) == stored_counts(grown)


def test_training_starts_again_where_no_work_table_can_be_made(db):
    rows = "SELECT orderkey AS id, orderkey % 10 AS a, IF(orderkey = 35, 2, orderkey % 10 / 5) AS y"
    no_schema = changed_url(db.url, database="iceberg")
    table = id3sql.Table(
        no_schema, f"{rows} FROM tpch.sf1.orders WHERE orderkey < 90000", key=["id"]
    )
    tree = id3sql.train(table, "y", sample=1000, max_depth=1)
    assert (tree.training.counting_path, tree.root.counts[2]) == ("source", 1)


def test_a_run_writes_only_what_changed_in_one_commit(db, numbers, tree):
    assert score(db, numbers).rows_written == 700
    commits = 'SELECT COUNT(*) FROM "scores$snapshots"'
    assert db.rows(commits) == [(1,)]
    assert "COMMENT 'id3sql scores " in db.rows("SHOW CREATE TABLE scores")[0][0]
    changed = id3sql.Table(
        db.url, "SELECT IF(id = 1, 999, id) AS id, IF(id = 3, 9, a) AS a, b FROM t", key=["id"]
    )
    assert score(db, changed, force=True).rows_written == 3
    assert db.rows(commits) == [(2,)]
    assert dict(db.rows("SELECT id, node_id FROM scores")) == sql_scores(db, tree, changed)
    assert score(db, changed).rows_written == 0
    assert tables(db) == ["scores", "t"]


@pytest.mark.parametrize("key", ["id % 699", "NULLIF(id, 5)"])
def test_a_repeated_or_null_key_publishes_nothing(db, tree, key):
    table = id3sql.Table(db.url, f"SELECT {key} AS id, a, b FROM ({NUMBERS})", key=["id"])
    with pytest.raises(id3sql.Id3sqlError, match=r"\(id\) is repeated or NULL"):
        score(db, table)
    assert tables(db) == []


def test_refusals(db, numbers, tree, in_memory):
    with pytest.raises(id3sql.RefusedError, match="memory connector"):
        score(db, numbers, into=f"{in_memory}.scores")
    with pytest.raises(id3sql.RefusedError, match="did not create it"):
        score(db, numbers, into="T")
    with pytest.raises(id3sql.UsageError, match="--key"):
        score(db, id3sql.Table(db.url, "SELECT a, b FROM t"))
    with pytest.raises(id3sql.Id3sqlError, match="--store"):
        id3sql.Store(db.url).save("model", tree)
    with pytest.raises(id3sql.Id3sqlError, match="Did you mean 'orders'"):
        id3sql.Table(db.url, "tpch.tiny.order").count()
    with pytest.raises(id3sql.Id3sqlError, match="catalog and the schema"):
        id3sql.Table(db.url.rpartition("/")[0], "t").count()
    with pytest.raises(id3sql.DatabaseError, match=r"Cannot connect.*host and port"):
        id3sql.Table(f"trino://test@{HOST}:{free_port()}/a/b", "t").count()


def test_a_login_that_fails_is_explained(db):
    url = sa.make_url(db.url)
    with pytest.raises(id3sql.DatabaseError, match=r"status 401.*user name"):
        id3sql.Table(url._replace(username=None), "t").count()
    with pytest.raises(id3sql.DatabaseError, match="needs TLS") as caught:
        id3sql.Table(url.set(password="hunter2"), "t").count()
    assert "hunter2" not in str(caught.value)


def test_runs_that_share_no_store_do_not_collide(db, numbers, tree, sqlite):
    other_store = id3sql.Store(sqlite.url)
    other_store.save("model", tree)

    def run_into(name):
        few = numbers.filter("id <= 70")
        return lambda: id3sql.score(other_store, "model", few, into=name, force=True)

    with before_statement("HAVING", run_into("others")):
        assert score(db, numbers).rows_written == 700
    with (
        before_statement("MERGE", run_into("scores")),
        pytest.raises(id3sql.Id3sqlError, match="took over"),
    ):
        score(db, numbers)
    assert db.rows("SELECT COUNT(*) FROM scores") == [(70,)]
    assert tables(db) == ["others", "scores", "t"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing_for_long(db, numbers, tree, how):
    running = (
        "SELECT query_id FROM system.runtime.queries"
        " WHERE state = 'RUNNING' AND query LIKE 'INSERT%sf1000%'"
    )
    command = ["score", "model", SLOW, "--key", "id", "--into", "scores", "--force"]
    command += ["--db", db.url, "--store", db.store_url]
    with subprocess.Popen([sys.executable, "-m", "id3sql", *command]) as client:
        try:
            wait_until(lambda: db.rows(running))
            client.send_signal(how)
            client.wait(120)
            if how == signal.SIGINT:
                assert db.rows(running) == []
        finally:
            client.kill()
            for (query,) in db.rows(running):
                db.execute(f"CALL system.runtime.kill_query('{query}', 'The test is over')")
    if how == signal.SIGINT:
        assert tables(db) == ["t"]
    else:
        assert len(tables(db)) > 1
        score(db, numbers)
        assert tables(db) == ["scores", "t"]
