"""A key is published as it is in the source, or the run fails and names it."""

import pytest

import id3sql
from id3sql import schedules
from tests.shop import Shop
from tests.support import run_cli

MYSQL = ("mysql", "mariadb")
# The type that a key had, a value of it, the type that it has now, and a value that needs that.
WIDENINGS = {
    "decimal": ("DECIMAL(10,0)", "7", "DECIMAL(10,2)", "5000.60"),
    "fraction": (
        "TIMESTAMP(0)",
        "'2020-01-01 00:00:00'",
        "TIMESTAMP(3)",
        "'2021-01-01 00:00:00.6'",
    ),
    "time": ("TIME(0)", "'10:00:00'", "TIME(3)", "'11:00:00.6'"),
    "text": ("INTEGER", "7", "VARCHAR(9)", "'0020001'"),
    "date": ("DATE", "'2020-01-01'", "TIMESTAMP(0)", "'2021-01-01 10:00:00'"),
    "padding": ("CHAR(3)", "'a'", "VARCHAR(3)", "'b '"),
    "spaces": ("VARCHAR(3)", "'a'", "VARCHAR(9)", "'abc  '"),
}
MYSQL_WIDENINGS = {
    "datetime": ("DATETIME", "'2020-01-01'", "DATETIME(3)", "'2021-01-01 00:00:00.6'"),
    "year": ("YEAR", "2020", "INTEGER", "5"),
    "bytes": ("BINARY(3)", "'abc'", "VARBINARY(3)", "'b'"),
    "case": (
        "VARCHAR(3) COLLATE utf8mb4_general_ci",
        "'a'",
        "VARCHAR(3) COLLATE utf8mb4_bin",
        "'A'",
    ),
}


def keyed_by(db, sql_type, *values, key="PRIMARY KEY"):
    charset = "CHARSET utf8mb4" if db.name in MYSQL else ""
    db.execute(f"CREATE TABLE t (code {sql_type} {key}, y INTEGER) {charset}")
    db.execute(f"INSERT INTO t VALUES {', '.join(f'({each}, 1)' for each in values)}")
    table, store = id3sql.Table(db.url, "t", key=["code"]), id3sql.Store(db.url)
    store.save("m", id3sql.train(table, "y"))
    return lambda: id3sql.score(store, "m", table, into="scores")


def retype(db, table, sql_type):
    change = f"ALTER code TYPE {sql_type}" if db.name == "postgresql" else f"MODIFY code {sql_type}"
    db.execute(f"ALTER TABLE {table} {change}")


def check_widening(db, was, old_value, now, new_value):
    score = keyed_by(db, was, old_value)
    score()
    before = db.rows("SELECT * FROM scores")
    retype(db, "t", now)
    db.execute(f"INSERT INTO t VALUES ({new_value}, 1)")
    with pytest.raises(id3sql.Id3sqlError, match=r"key 'code'.*(Change|Widen) that column"):
        score()
    assert db.rows("SELECT * FROM scores") == before
    retype(db, "scores", now)
    score()
    assert sorted(db.rows("SELECT code FROM scores")) == sorted(db.rows("SELECT code FROM t"))


@pytest.mark.engines(*MYSQL, "postgresql")
@pytest.mark.parametrize("case", WIDENINGS)
def test_a_key_that_the_scores_table_would_alter_is_named(db, case):
    check_widening(db, *WIDENINGS[case])


@pytest.mark.engines(*MYSQL)
@pytest.mark.parametrize("case", MYSQL_WIDENINGS)
def test_so_are_those_of_mysqls_own_types(db, case):
    check_widening(db, *MYSQL_WIDENINGS[case])


@pytest.mark.engines(*MYSQL, "postgresql")
@pytest.mark.parametrize(("was", "now"), [("INTEGER", "BIGINT"), ("VARCHAR(3)", "VARCHAR(30)")])
def test_a_wider_key_goes_on_while_its_values_fit(db, was, now):
    score = keyed_by(db, was, "'1'")
    score()
    retype(db, "t", now)
    db.execute("INSERT INTO t VALUES ('2', 1)")
    assert score().rows_written == 1


@pytest.mark.engines(*MYSQL)
@pytest.mark.parametrize("sql_type", ["TEXT", "VARCHAR(2000)"])
def test_a_long_key_is_published_up_to_what_an_index_holds(db, sql_type):
    long = [f"CONCAT(REPEAT('é', 700), {n})" for n in range(3)]
    score = keyed_by(db, f"{sql_type} CHARACTER SET utf8mb4", *long, key="")
    assert score().rows_written == 3
    for start in ("x", "y"):
        db.execute(f"INSERT INTO t VALUES (CONCAT(REPEAT('x', 768), '{start}'), 1)")
        with pytest.raises(id3sql.Id3sqlError, match="over 768 characters") as failure:
            score()
        assert "Widen" not in str(failure.value)


@pytest.mark.parametrize("extra", ["NULL", "1"])
def test_a_null_or_repeated_key_is_named(db, extra):
    score = keyed_by(db, "INTEGER", 1, 2, extra, key="")
    with pytest.raises(id3sql.Id3sqlError, match=r"key \(code\) is repeated or NULL"):
        score()


def test_score_and_schedule_take_the_key_that_training_was_given(db):
    Shop(db)
    db.execute("CREATE VIEW unkeyed AS SELECT * FROM customers")
    store, table = id3sql.Store(db.url), id3sql.Table(db.url, "unkeyed")
    store.save("m", id3sql.train(id3sql.Table(db.url, "unkeyed", key=["id"]), "churned"))
    assert run_cli("score", "m", "unkeyed", "--into", "scores", "--db", db.url).returncode == 0
    assert schedules.add(store, "m", table, into="scores", every="1d").schedule.key == ("id",)
    assert id3sql.score(store, "m", table, into="scores").rows == 600


@pytest.mark.engines(*MYSQL)
@pytest.mark.parametrize(
    ("source", "where"),
    [("lossy", None), ("customers", "CAST(plan AS SIGNED) = 0 AND 1 / tenure IS NOT NULL")],
)
def test_a_lossy_cast_means_in_scoring_what_it_means_in_training(event_db, source, where):
    shop = Shop(event_db)
    event_db.execute(
        "CREATE VIEW lossy AS SELECT id, plan, churned,"
        " CAST(CONCAT(tenure, ' months') AS SIGNED) AS tenure FROM customers"
    )
    shop.table = shop.scored = id3sql.Table(event_db.url, source, where=where, key=["id"])
    shop.promote_another(features=["plan", "tenure"], classic=False)
    shop.schedule()
    shop.churn_a_little()
    assert shop.next_run().outcome == "ok"
    assert shop.scores() == shop.expected()


@pytest.mark.engines(*MYSQL)
def test_a_key_that_is_respelled_within_its_collation_is_respelled_in_the_scores(db):
    score = keyed_by(db, "VARCHAR(9)", "'Köln'", "'Bonn'")
    score()
    db.execute("UPDATE t SET code = 'KOLN' WHERE code = 'Köln'")
    assert [score().rows_written for _ in range(2)] == [1, 0]
    assert sorted(db.rows("SELECT code FROM scores")) == [("Bonn",), ("KOLN",)]
