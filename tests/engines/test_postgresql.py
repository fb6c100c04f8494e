"""What is special to PostgreSQL."""

import asyncio
import math
import signal
import subprocess
import sys
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pytest
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import create_async_engine

import id3sql
from id3sql.counting.profile import Profile
from id3sql.counting.selection import select_columns
from id3sql.engines.database import Database
from tests.awkward import TEXTS, shape, sql_scores, stored_counts, walked_counts
from tests.servers.database import SQLiteDatabase, changed_url, connect, run_sql
from tests.slow import wait_until

pytestmark = pytest.mark.engines("postgresql")

SLEEPING = (
    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
)


def column_of(db, declared, *literals):
    """A table whose every row has a label of its own."""
    db.execute("DROP TABLE IF EXISTS t")
    db.execute(f"CREATE TABLE t (id serial PRIMARY KEY, x {declared}, y serial)")
    db.execute(f"INSERT INTO t (x) VALUES {', '.join(f'({each})' for each in literals * 30)}")
    db.execute(f"UPDATE t SET y = (id - 1) % {len(literals)}")
    return id3sql.Table(db.url, "t")


def check_one_answer(db, table, **settings):
    tree = id3sql.train(table, "y", **settings)
    rows = list(table.rows())
    assert walked_counts(tree, rows) == stored_counts(tree)
    assert sql_scores(db, tree, table) == {row["id"]: tree.locate(row).id for row in rows}
    return tree


def score(db, tree, table, into="scores"):
    store = id3sql.Store(db.url)
    store.save("model", tree)
    return id3sql.score(store, "model@latest", table, into=into, force=True)


@pytest.fixture
def numbers(db):
    db.execute(
        "CREATE TABLE t AS SELECT id, id % 10 AS x, id % 10 > 6 AS y"
        " FROM generate_series(1, 200) id"
    )
    db.execute("ALTER TABLE t ADD PRIMARY KEY (id)")
    return id3sql.Table(db.url, "t")


UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
TYPED_VALUES = [
    ("citext", ["'a'", "'A'", "'a '"], ["A", "a", "a "]),
    ("text COLLATE folded", ["'a'", "'A'", "'á'"], ["A", "a", "á"]),
    ("char(4)", ["'a'", "'a  '", "' a'"], [" a", "a"]),
    ("mood", ["'sad'", "'glad'"], ["glad", "sad"]),
    ("uuid", [f"'{UUID.upper()}'", "NULL"], [None, UUID]),
    ("small_price", ["1.5", "2"], [Decimal("1.5"), 2]),
    ("boolean", ["TRUE", "FALSE", "NULL"], [None, 0, 1]),
    ("real", ["0.671", "0.1", "'NaN'", "'-Infinity'"], [None, -math.inf, 0.1, 0.671]),
    ("float8", ["'-0'", "0", "'NaN'", "'Infinity'", "5e-324"], [None, 0, 5e-324, math.inf]),
    ("numeric", ["1.0", "1.00", "'NaN'", "'Infinity'", "1e30"], [None, 1, 10**30, math.inf]),
    (
        "date",
        ["'infinity'", "'0044-03-15 BC'", "'10000-01-01'", "'2024-02-01'"],
        [None, date(2024, 2, 1)],
    ),
    (
        "timestamptz",
        ["'2024-03-31 02:30:00.999+02'", "'-infinity'", "'1969-12-31 23:59:59.5Z'"],
        [None, datetime(1969, 12, 31, 23, 59, 59), datetime(2024, 3, 31, 0, 30)],
    ),
]


@pytest.mark.parametrize(
    ("declared", "literals", "values"), TYPED_VALUES, ids=[t[0] for t in TYPED_VALUES]
)
def test_types_are_read_exactly_under_any_settings(db, declared, literals, values):
    db.execute(
        "CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('sad', 'glad');"
        " CREATE DOMAIN price AS numeric(5, 2); CREATE DOMAIN small_price AS price;"
        " CREATE COLLATION folded"
        " (provider = icu, locale = 'und-u-ks-level1', deterministic = FALSE)"
    )
    table = column_of(db, declared, *literals)
    for setting in ("TimeZone = 'Asia/Tokyo'", "DateStyle = German", "extra_float_digits = -3"):
        db.execute(f"ALTER DATABASE {db.database} SET {setting}")
    for source in (table, id3sql.Table(db.url, "SELECT * FROM t")):
        assert [value for (value,) in source.count_by("x")] == values
    assert check_one_answer(db, table, classic=True).leaves == len(values)
    assert check_one_answer(db, table).leaves > 1
    keyed = id3sql.Table(db.url, "SELECT DISTINCT x, 1 AS y FROM t WHERE x IS NOT NULL", key=["x"])
    score(db, id3sql.train(keyed, "y"), keyed)
    assert db.rows("SELECT COUNT(*) FROM t JOIN scores USING (x)") == db.rows(
        "SELECT COUNT(x) FROM t"
    )


def test_a_filter_keeps_the_sessions_time_zone(db):
    table = column_of(db, "timestamptz", "'2024-01-01 20:00Z'")
    db.execute(f"ALTER DATABASE {db.database} SET TimeZone = 'Asia/Tokyo'")
    assert table.count("x::date = '2024-01-02'") == 30


def test_unusable_types_are_left_out(db, numbers):
    db.execute("ALTER TABLE t ADD j jsonb, ADD a int[], ADD b bytea, ADD i interval")
    assert set(id3sql.train(numbers, "y").training.left_out) == {"id", "j", "a", "b", "i"}


def test_backslashes_under_old_string_rules(db):
    db.create(
        "t",
        {"id": sa.Integer, "x": sa.Text, "y": sa.Text},
        [(at, x, x) for at, x in enumerate([*TEXTS, "\\", "\\'"])],
    )
    db.execute(f"ALTER DATABASE {db.database} SET standard_conforming_strings = off")
    table = id3sql.Table(db.url, "t")
    score(db, check_one_answer(db, table, classic=True), table)
    assert db.rows("SELECT x FROM t JOIN scores USING (id) WHERE x <> prediction") == []


@pytest.fixture
def elsewhere(tmp_path):
    """Trains on SQLite, which holds values that PostgreSQL cannot."""

    def train(x, y, label_type=sa.Integer):
        with closing(SQLiteDatabase(tmp_path / "other.db")) as other:
            other.create("t", {"x": sa.Text, "y": label_type}, zip(x, y, strict=True))
            return id3sql.train(id3sql.Table(other.url, "t"), "y", classic=True)

    return train


def test_a_model_with_values_that_cannot_be_held(db, elsewhere):
    table = column_of(db, "text", "'a'", "'b'")
    tree = elsewhere(["a", "a\0", "b"], [0, 5, 1], "BOOLEAN")
    assert id3sql.evaluate(tree, table).accuracy == 1
    assert id3sql.drift(tree, table).columns["x"].unseen_rows == 0
    with pytest.raises(id3sql.Id3sqlError, match="NUL"):
        id3sql.to_sql(elsewhere(["a", "b"], ["\0", "b"], sa.Text), table)


@pytest.mark.parametrize("encoding", ["WIN1252", "SQL_ASCII"])
def test_a_database_that_is_not_utf8(db, elsewhere, encoding):
    name = db.database + "x"
    db.execute(f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
    try:
        url = changed_url(db.url, database=name)
        texts = ["€", "é", "z", "é" * 200]
        rows = ", ".join(f"('{text}', {at})" for at, text in enumerate(texts))
        engine = connect(f"{url}?client_encoding=utf8", poolclass=sa.NullPool)
        run_sql(engine, f"CREATE TABLE t (x, y) AS VALUES {rows}")
        table = id3sql.Table(url, "t")
        assert shape(id3sql.train(table, "y", classic=True)) == shape(elsewhere(texts, range(4)))
        assert id3sql.evaluate(elsewhere([*texts, "😀"], range(5)), table).accuracy == 1
        # All values tie, and the two encodings sort € and é differently.
        many = "SELECT x || n AS x, y FROM t, generate_series(1, 600) AS n WHERE y < 2"
        with id3sql.Table(url, many).open() as reader:
            source, settings = reader.source, id3sql.Settings()
            survey = Profile(reader, source, select_columns(source, "y", settings), settings)
        assert sum(value[0] == "é" for value in survey.features[0].values) == 600
    finally:
        db.execute(f"DROP DATABASE {name} WITH (FORCE)")


def test_predictions_of_a_boolean_are_boolean(db, numbers):
    tree = id3sql.train(numbers, "y")
    assert [type(label) for label in tree.classes] == [int, int]
    score(db, tree, numbers)
    db.execute("UPDATE t SET x = 9 WHERE id = 1")
    score(db, tree, numbers)
    assert db.rows("SELECT COUNT(*) FROM scores WHERE prediction") == [(61,)]


def test_packed_keys_pass_32_bits(db):
    db.execute(
        "CREATE TABLE t AS SELECT id, "
        + ", ".join(f"(id / {2**at} % 2)::smallint AS c{at}" for at in range(16))
        + ", (id % 4 = 0)::int AS y FROM generate_series(0, 65535) id"
    )
    tree = id3sql.train(id3sql.Table(db.url, "t", key=["id"]), "y", holdout=0.01)
    assert (tree.leaves, set(tree.features)) == (3, {"c0", "c1"})


def test_a_level_is_one_parallel_scan(db, numbers, caplog):
    for setting in ("parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"):
        db.execute(f"ALTER DATABASE {db.database} SET {setting} = 0")
    with caplog.at_level("DEBUG", "id3sql.sql"):
        id3sql.train(numbers, "y")
    level = next(each for each in caplog.messages if "AS routed" in each)
    plan = str(run_sql(connect(db.url, poolclass=sa.NullPool), f"EXPLAIN {level}"))
    assert plan.count("Scan on t ") == plan.count("Parallel Seq Scan on t ") == 1


def test_a_long_name_is_not_cut_to_another_tables(db, numbers):
    tree, longest = id3sql.train(numbers, "y"), "s" * 63
    score(db, tree, numbers, into=longest)
    with pytest.raises(id3sql.UsageError, match="63 bytes"):
        score(db, tree, numbers.filter("id < 9"), into=longest + "2")
    assert id3sql.Table(db.url, f"public.{longest}").count() == 200


def test_views_partitions_and_schemas(db, numbers):
    db.execute(
        'CREATE SCHEMA "Other"; CREATE VIEW v AS SELECT * FROM t;'
        ' CREATE MATERIALIZED VIEW "Other"."M v" AS SELECT * FROM t;'
        " CREATE TABLE p (LIKE t INCLUDING ALL) PARTITION BY RANGE (id);"
        " CREATE TABLE p0 PARTITION OF p DEFAULT; INSERT INTO p SELECT * FROM t"
    )
    expected = id3sql.train(numbers, "y")
    for name in ("v", "Other.M v", "p"):
        assert id3sql.train(id3sql.Table(db.url, name, key=["id"]), "y") == expected
    with pytest.raises(id3sql.Id3sqlError, match="Did you mean 'M v'"):
        id3sql.Table(db.url, "Other.m v").count()


def test_least_rights(db, numbers):
    tree = id3sql.train(numbers, "y")
    limited = id3sql.Table(db.user("SELECT", "CREATE"), "t")
    assert id3sql.train(limited, "y") == tree
    with pytest.raises(id3sql.DatabaseError, match=r"temporary tables.*Ask for that grant"):
        score(db, tree, limited)
    url = db.user()
    with pytest.raises(id3sql.DatabaseError, match=r"permission denied.*Ask for that grant"):
        id3sql.train(id3sql.Table(url, "t"), "y")
    db.execute(f"GRANT SELECT (x, y) ON t TO {sa.make_url(url).username}")
    assert shape(id3sql.train(id3sql.Table(url, "t"), "y")) == shape(tree)


def test_a_standby_trains_and_says_where_to_write(db, private_server):
    server = private_server("postgresql")
    server.execute(
        "CREATE TABLE t AS SELECT id, id % 2 AS x, id % 2 AS y FROM generate_series(1, 99) id"
    )
    folder = Path(run_sql(connect(server.url, poolclass=sa.NullPool), "SHOW data_directory")[0][0])
    if not folder.is_dir():
        pytest.skip("needs a server outside a container")
    (folder / "standby.signal").touch()
    server.restart()
    table = id3sql.Table(server.url, "t", key=["id"])
    tree = id3sql.train(table, "y")
    assert tree.leaves == 2
    with pytest.raises(id3sql.DatabaseError, match="Write to the primary"):
        score(db, tree, table)


def test_a_lock_keeps_others_out_until_its_holder_ends(db):
    database = Database(db.url)
    with database.session() as other, database.session() as holder, holder.lock("a", 0) as held:
        with other.lock("a", 0.1) as same, other.lock("b", 0) as another:
            assert (held, same, another) == (True, False, True)
        db.execute(f"SELECT pg_terminate_backend({holder.backend.split()[0]})")
        with other.lock("a", 30) as after_death:
            assert after_death


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_query_ends_with_its_client(db, numbers, how):
    slow = "pg_sleep(600) IS NOT NULL"
    command = ["train", "t", "--target", "y", "--where", slow, "--db", db.url]
    with subprocess.Popen([sys.executable, "-m", "id3sql", *command]) as client:
        try:
            wait_until(lambda: db.rows(SLEEPING))
            client.send_signal(how)
            wait_until(lambda: not db.rows(SLEEPING))
        finally:
            client.kill()


def test_rows_are_streamed(db):
    endless = id3sql.Table(db.url, "SELECT generate_series(1, 1e15::bigint) AS n FROM (SELECT) one")
    with closing(endless.rows()) as rows:
        assert next(rows) == {"n": 1}


def test_the_async_driver_trains_scores_and_cancels(db, numbers):
    async def work():
        engine = create_async_engine(sa.make_url(db.url).set(drivername="postgresql+psycopg"))
        table, store = id3sql.aio.Table(engine, "t"), id3sql.aio.Store(engine)
        tree = await id3sql.aio.train(table, "y")
        await store.save("model", tree)
        await id3sql.aio.score(store, "model", table, into="scores")
        assert len([row async for row in table.rows()]) == 200
        slow = asyncio.create_task(table.count("pg_sleep(600) IS NOT NULL"))
        await asyncio.to_thread(wait_until, lambda: db.rows(SLEEPING))
        slow.cancel()
        await asyncio.wait([slow])
        await engine.dispose()
        return tree

    assert asyncio.run(work()) == id3sql.train(numbers, "y")
    assert db.rows(SLEEPING) == []
    assert db.rows("SELECT COUNT(*) FROM scores") == [(200,)]


def test_a_wrong_address_is_explained_without_the_password(db):
    url = changed_url(db.url, database="absent", password="hunter2")
    with pytest.raises(id3sql.DatabaseError, match="Check the host, port, database") as caught:
        id3sql.Table(url, "t").count()
    assert "hunter2" not in str(caught.value)
