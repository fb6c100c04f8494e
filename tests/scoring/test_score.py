"""A run makes the scores table match the source."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

import id3sql
from id3sql.store import runs
from tests.locks import Deadlocker
from tests.shop import PLANS, Shop, customers
from tests.support import run_cli

SERVERS = ("mysql", "mariadb", "postgresql")


@pytest.fixture
def shop(db):
    return Shop(db)


def test_a_run_writes_only_what_changed(shop):
    first = shop.score()
    assert (first.rows, first.rows_written, first.version, first.outcome) == (600, 600, 1, "ok")
    shop.db.execute("UPDATE scores SET scored_at = '2001-01-01 00:00:00'")
    assert shop.score().rows_written == 0
    shop.churn_a_little()
    assert shop.score().rows_written == 3
    assert shop.scores() == shop.expected()
    assert shop.db.rows("SELECT COUNT(*) FROM scores WHERE scored_at > '2002-01-01'") == [(2,)]
    assert [run.rows_written for run in shop.runs()] == [3, 0, 600]


@pytest.mark.engines("sqlite", "mysql")
def test_any_changes_leave_the_scores_equal_to_pythons(db):
    shop = Shop(db, rows=100)
    shop.score()
    row = st.none() | st.tuples(st.sampled_from([*PLANS, "new"]), st.integers(-5, 200))

    @settings(max_examples=10)
    @given(st.dictionaries(st.integers(-5, 110), row), st.sampled_from([None, "tenure > 30"]))
    def check(changes, where):
        db.execute(f"DELETE FROM customers WHERE id IN ({', '.join(map(str, [-9, *changes]))})")
        if kept := [(key, *values, "no") for key, values in changes.items() if values]:
            shop.insert(kept)
        before, after = shop.scores(), shop.expected(where=where)
        run = shop.score(where=where, force=True)
        assert shop.scores() == after
        assert run.rows_written == sum(before.get(k) != after.get(k) for k in before | after)

    check()


@pytest.mark.engines(*SERVERS)
def test_a_row_that_commits_late_is_not_missed(shop):
    with shop.db.engine.begin() as slow:
        slow.exec_driver_sql("INSERT INTO customers VALUES (700, 'yearly', 3, 'no')")
        shop.insert([(701, "yearly", 3, "no")])
        assert shop.score().rows == 601
    assert shop.score().rows_written == 1
    assert shop.scores() == shop.expected()


@pytest.mark.parametrize("sort", ["composite", "text", "binary"])
def test_any_key(shop, sort):
    db = shop.db
    binary = "VARBINARY(9)" if db.name in ("mysql", "mariadb") else sa.LargeBinary
    columns, key_of = {
        "composite": ({"a": "INTEGER", "b": "VARCHAR(9)"}, lambda n: (n // 3, "xyz"[n % 3])),
        "text": ({"a": "VARCHAR(9)"}, lambda n: (f"é'%{n}",)),
        "binary": ({"a": binary}, lambda n: (bytes([0, 255, n]),)),
    }[sort]
    tree, table = shop.store.load("churn"), id3sql.Table(db.url, "keyed")
    rows = {key_of(n): {"plan": plan, "tenure": tenure} for n, plan, tenure, _ in customers(25)}

    def publish():
        keyed = [(*key, *row.values()) for key, row in rows.items()]
        features = {"plan": "VARCHAR(20)", "tenure": "INTEGER"}
        db.create("keyed", columns | features, keyed, key=tuple(columns))
        run = id3sql.score(shop.store, "churn", table, into="scores")
        found = db.rows(f"SELECT {', '.join(columns)}, node_id FROM scores")
        assert {r[:-1]: r[-1] for r in found} == {k: tree.locate(r).id for k, r in rows.items()}
        return run.rows_written

    rows[key_of(1)] = {"plan": "forever", "tenure": 70}
    late = rows.pop(key_of(0))
    assert publish() == 24
    del rows[key_of(2)]
    rows |= {key_of(0): late, key_of(1): {"plan": "monthly", "tenure": 1}}
    assert publish() == 3


def test_the_users_index_column_and_grant_survive_good_and_failed_runs(shop):
    db = shop.db
    shop.score()
    db.execute("ALTER TABLE scores ADD COLUMN called INTEGER")
    db.execute("CREATE UNIQUE INDEX own ON scores (called)")
    db.execute("UPDATE scores SET called = id WHERE id < 3")
    reader = db.url
    if db.name != "sqlite":
        reader = db.user()
        db.execute(f"GRANT SELECT ON scores TO {sa.make_url(reader).username}")
    shop.promote_another()
    assert shop.score().rows_written == 600

    before = shop.scores()
    shop.churn_a_little()
    if db.name == "sqlite":
        db.execute("CREATE TRIGGER t BEFORE INSERT ON scores BEGIN SELECT RAISE(FAIL, 'low'); END")
    else:
        db.execute("ALTER TABLE scores ADD CONSTRAINT low CHECK (id < 5000)")
    with pytest.raises(id3sql.Id3sqlError, match="low"):
        shop.score()
    assert (shop.scores(), shop.runs()[0].outcome) == (before, "failed")
    assert "own" in {index["name"] for index in sa.inspect(db.engine).get_indexes("scores")}
    assert id3sql.Table(reader, "scores").count("called IS NOT NULL") == 3


def test_a_table_of_the_users_is_never_overwritten(shop):
    with pytest.raises(id3sql.RefusedError, match="did not create it"):
        shop.score(into="customers", force=True)
    assert shop.table.count() == 600


def test_runs_take_turns(shop):
    with ThreadPoolExecutor(3) as threads:
        written = threads.map(lambda into: shop.score(into=into).rows_written, ["scores"] * 3)
    assert sorted(written) == [0, 0, 600]
    assert {run.outcome for run in shop.runs()} == {"ok"}


@pytest.mark.engines(*SERVERS)
def test_a_deadlock_is_retried(shop):
    shop.score()
    shop.db.execute("DELETE FROM customers WHERE id IN (1, 2)")
    rival = Deadlocker(shop.db, first=1, second=2)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(shop.score)
        assert rival.strike()
    assert running.result().rows_written == 2
    assert shop.scores() == shop.expected()


def test_the_log_is_bounded_and_keeps_failures_apart(shop, monkeypatch):
    monkeypatch.setattr(runs, "KEPT_RUNS", 2)
    shop.score(into="old")
    shop.db.execute("UPDATE id3sql_runs SET started_at = '2001-01-01 00:00:00'")
    with pytest.raises(id3sql.DatabaseError):
        shop.score(where="nothing > 1")
    for _ in range(4):
        shop.score()
    assert [run.outcome for run in shop.runs()] == ["ok", "ok", "failed"]


@pytest.mark.engines(*SERVERS)
def test_the_least_grants(shop):
    def score(*grants):
        url = shop.db.user("SELECT", "INSERT", "UPDATE", "DELETE", *grants)
        return id3sql.score(id3sql.Store(url), "churn", id3sql.Table(url, "customers"), into="s")

    with pytest.raises(id3sql.DatabaseError, match="grant"):
        score("CREATE")
    assert score("CREATE", "CREATE TEMPORARY TABLES").rows_written == 600
    shop.churn_a_little()
    assert score("CREATE TEMPORARY TABLES").rows_written == 3


def test_a_database_in_memory():
    engine = sa.create_engine("sqlite://", poolclass=sa.StaticPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE t AS SELECT 1 AS id, 'a' AS y")
    table, store = id3sql.Table(engine, "t", key=["id"]), id3sql.Store(engine)
    store.save("m", id3sql.train(table, target="y"))
    assert id3sql.score(store, "m", table, into="scores").rows_written == 1


@pytest.mark.engines("sqlite")
def test_the_command(shop):
    command = ("score", "churn", "customers", "--into", "scores", "--db", shop.db.url)
    assert run_cli(*command).stdout == (
        "Scored 600 rows with churn@1 into scores: 600 added, changed or removed.\n"
    )
    shop.rename_plan()
    refused = run_cli(*command)
    assert refused.returncode == 3 and "--force" in refused.stderr
    assert json.loads(run_cli(*command, "--force", "--json").stdout)["outcome"] == "ok"
