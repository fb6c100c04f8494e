"""The traps of MySQL and MariaDB."""

from datetime import date, datetime

import pytest
import sqlalchemy as sa

import id3sql
from tests.awkward import sql_scores, stored_counts, walked_counts

pytestmark = pytest.mark.engines("mysql", "mariadb")

TRAPS = {
    "latin1": ("VARCHAR(9) CHARACTER SET latin1", ["'é'", "'e'", "'E'", "'e '"]),
    "utf16": ("VARCHAR(9) CHARACTER SET utf16", ["'é'", "'😀'", "'😁'"]),
    "enum": ("ENUM('2', '1', 'x')", ["'1'", "'2'", "'x'"]),
    "set": ("SET('a', 'b')", ["'a'", "'a,b'", "''"]),
    "bit": ("BIT(1)", ["0", "1"]),
    "wide bit": ("BIT(64)", ["1", "300", "18446744073709551615"]),
    "tinyint": ("TINYINT(1)", ["0", "1", "5", "-1"]),
    "unsigned": ("BIGINT UNSIGNED", ["0", "18446744073709551614", "18446744073709551615"]),
    "zerofill": ("INT(5) ZEROFILL", ["7", "8"]),
    "year": ("YEAR", ["1970", "2024", "0"]),
    "float": ("FLOAT", ["1234567.875", "1234568", "0.1", "0.7"]),
    "rounded double": ("DOUBLE(8, 2)", ["0.67", "0.68"]),
    "decimal": ("DECIMAL(30, 2)", ["0.1", "0.11", "1234567890123456789012.5"]),
    "zero date": ("DATE", ["'0000-00-00'", "'2024-01-01'", "'2024-01-02'"]),
    "microseconds": ("DATETIME(6)", ["'2024-01-01 00:00:00.9999'", "'2024-01-01 00:00:01'"]),
    "timestamp": ("TIMESTAMP(3) NULL", ["'2024-01-01 10:00:00.9'", "'2024-01-01 10:00:01'", "0"]),
    "long text": ("MEDIUMTEXT", [f"CONCAT(REPEAT('x', 5000), {n})" for n in range(3)]),
    "NUL": ("VARCHAR(9)", ["'a'", "'a\\0'", "'a\\0b'"]),
}


def fill(db, sql_type, literals):
    rows = ", ".join(
        f"({at}, {literals[at % len(literals)]}, {at % len(literals)})" for at in range(120)
    )
    db.execute(f"CREATE TABLE t (id INT PRIMARY KEY, x {sql_type}, y INT) CHARSET utf8mb4")
    db.execute(f"INSERT IGNORE INTO t VALUES {rows}")


@pytest.mark.parametrize("trap", TRAPS)
def test_every_value_of_a_type_is_told_apart_alike_in_sql_and_python(db, trap):
    fill(db, *TRAPS[trap])
    for source in ("t", "SELECT * FROM t"):
        table = id3sql.Table(db.url, source, key=["id"])
        for options in ({}, {"classic": True}, {"server_memory": 0}):
            tree = id3sql.train(table, "y", **options)
            rows = list(table.rows())
            assert list(tree.predict_many(rows)) == [row["y"] for row in rows]
            assert {row["id"]: tree.locate(row).id for row in rows} == sql_scores(db, tree, table)


@pytest.mark.parametrize("trap", TRAPS)
def test_every_type_can_be_the_target(db, trap):
    fill(db, *TRAPS[trap])
    table, store = id3sql.Table(db.url, "t"), id3sql.Store(db.url)
    tree = id3sql.train(table, "x", classic=True)
    assert id3sql.evaluate(tree, table).accuracy == 1
    store.save("m", tree)
    id3sql.score(store, "m", table, into="scores", where="y < 2", force=True)
    labels = id3sql.Table(db.url, "scores").count_by("prediction")
    assert {label for (label,) in labels} == set(tree.predict_many(table.rows(where="y < 2")))
    assert id3sql.score(store, "m", table, into="scores", where="y < 2").rows_written == 0


def test_a_zero_date_counts_as_null_with_a_note(db):
    fill(db, "DATE", ["'0000-00-00'", "'2024-00-05'", "'2024-01-01'"])
    table = id3sql.Table(db.url, "t")
    assert table.count_by("x") == {(None,): 80, (date(2024, 1, 1),): 40}
    assert "other than dates in 80" in id3sql.train(table, "y").training.notes[-1]


def test_the_sessions_settings_do_not_change_the_tree(db):
    fill(db, "TIMESTAMP NULL", ["'2024-01-01 10:00:00'", "'2024-01-01 11:00:00'"])
    db.execute("ALTER TABLE t ADD note VARCHAR(9)")
    db.execute("UPDATE t SET note = IF(id % 3, 'a\\\\b', 'it''s'), y = y + (id % 3 = 0) * 2")
    settings = (
        "SET time_zone = '+05:30', sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,TRADITIONAL',"
        " sql_safe_updates = 1, sql_select_limit = 1, group_concat_max_len = 4"
    )
    engine = sa.create_engine(db.engine.url, connect_args={"init_command": settings})
    tree = id3sql.train(id3sql.Table(db.url, "t"), "y")
    odd = id3sql.Table(engine, "t", where='"note" || 1 <> 5')
    assert tree.leaves == 4
    assert id3sql.train(odd, "y") == tree
    assert isinstance(next(odd.rows())["x"], datetime)
    assert walked_counts(tree, odd.rows()) == stored_counts(tree)


def test_a_table_over_the_budget_is_counted_from_the_source(db):
    db.create(
        "t", dict.fromkeys(("id", "x", "y"), sa.Integer), [(n, n % 9, n % 3) for n in range(70_000)]
    )
    table = id3sql.Table(db.url, "t")
    roomy, tight = (id3sql.plan_training(table, "y", server_memory=mb) for mb in (64, 1))
    assert (roomy.counting_path, roomy.connections, tight.counting_path) == ("memory", 2, "source")
    assert tight.server_memory <= 2**20 < roomy.server_memory <= 64 * 2**20
    assert "--server-memory" in tight.reason


def test_a_work_table_that_runs_full_falls_back_to_the_source(db):
    db.create(
        "t", dict.fromkeys(("id", "x", "y"), sa.Integer), [(n, n % 9, n % 3) for n in range(900)]
    )

    def grow_the_table(doing, share):
        if doing == "Coding rows":
            db.execute(
                "INSERT INTO t SELECT a.id + 1000 * (b.id + 1), a.x, a.y"
                " FROM t a, t b WHERE b.id < 99"
            )

    tree = id3sql.train(id3sql.Table(db.url, "t"), "y", server_memory=1, progress=grow_the_table)
    assert (tree.training.counting_path, tree.rows) == ("source", 90_000)


def test_a_wrong_password_or_grant_is_named(db):
    fill(db, "INT", ["1", "2"])
    url = sa.make_url(db.user("INSERT"))
    with pytest.raises(id3sql.DatabaseError, match=r"SELECT command denied.*Ask for that grant"):
        id3sql.train(id3sql.Table(url, "t"), "y")
    with pytest.raises(id3sql.DatabaseError, match=r"Cannot connect.*user name and password"):
        id3sql.train(id3sql.Table(url.set(password="wrong"), "t"), "y")


@pytest.mark.mysql
def test_strict_and_read_only_servers_still_train(private_server):
    server = private_server("mysql")
    db = server.database()
    fill(db, "INT", ["1", "2"])
    table = id3sql.Table(db.url, "t")
    server.execute("SET GLOBAL super_read_only = ON")
    tree = id3sql.train(table, "y")
    assert (tree.training.counting_path, tree.leaves) == ("memory", 2)
    server.execute("SET GLOBAL super_read_only = OFF, GLOBAL read_only = OFF")
    server.execute("SET GLOBAL sql_require_primary_key = ON")
    assert id3sql.train(table, "y") == tree
    store = id3sql.Store(db.url)
    store.save("m", tree)
    assert id3sql.score(store, "m", table, into="scores").rows_written == 120


def test_an_impossible_date_counts_as_null(db):
    fill(db, "DATE", ["'2024-02-29'", "'2024-01-31'"])
    with db.engine.begin() as connection:
        connection.exec_driver_sql("SET sql_mode = 'ALLOW_INVALID_DATES'")
        connection.exec_driver_sql("UPDATE t SET x = '2021-02-30' WHERE id < 2")
    for form in ("date(x)", "weekday(x)", "month(x)"):
        tree = id3sql.train(id3sql.Table(db.url, "t"), "y", features=[form])
        assert [each.counts[0] for each in tree.features.values()] == [2]


def test_a_timestamp_key_is_not_moved_by_a_later_run(db):
    db.execute("CREATE TABLE t (at TIMESTAMP DEFAULT '2020-01-01' PRIMARY KEY, y INT)")
    db.execute("INSERT INTO t VALUES ('2024-01-01 10:00:00', 1)")
    old_ways = {"init_command": "SET explicit_defaults_for_timestamp = OFF"}
    table = id3sql.Table(sa.create_engine(db.engine.url, connect_args=old_ways), "t")
    store = id3sql.Store(db.url)
    for version in (1, 2):
        store.save("m", id3sql.train(table, "y"))
        assert id3sql.score(store, f"m@{version}", table, into="scores").rows_written == 1
    assert db.rows("SELECT at FROM scores") == db.rows("SELECT at FROM t")
