"""The traps of SQLite."""

import random
import threading
import time
from datetime import date, datetime, timedelta

import pytest
import sqlalchemy as sa

import id3sql
from id3sql.engines.database import Database
from tests.awkward import sql_scores, stored_counts, walked_counts

pytestmark = pytest.mark.engines("sqlite")

TRAPS = {
    "junk among numbers": ("REAL", [1.5, 2.5, "NA"]),
    "fractions among integers": ("INTEGER", [1, 1.5, 2, ""]),
    "infinities": ("REAL", [float("-inf"), 0.0, float("inf")]),
    "no case": ("TEXT COLLATE NOCASE", ["a", "A", "a\0b", "a\0c", "a\r"]),
    "untyped numbers": ("", [1, 2.5, 3]),
    "untyped mixture": ("", [1, "a", 2.5]),
    "words as booleans": ("BOOLEAN", ["true", "false"]),
    "seconds as times": ("DATETIME", [1_700_000_000, 1_700_000_001]),
    "local dates": ("DATE", ["01/02/2024", "02/01/2024"]),
    "spellings": ("DATETIME", ["2024-01-01T10:00:00.9999", "2024-01-01 11:00:01+01:00", "now"]),
}


def fill(db, sql_type, values):
    rows = [(at, values[at % len(values)], at % len(values)) for at in range(120)]
    db.create("t", {"id": sa.Integer, "x": sql_type, "y": sa.Integer}, rows)
    return id3sql.Table(db.url, "t")


@pytest.mark.parametrize("trap", TRAPS)
@pytest.mark.parametrize("classic", [False, True])
def test_what_a_column_really_holds_is_told_apart_alike_in_sql_and_python(db, trap, classic):
    table = fill(db, *TRAPS[trap])
    tree, rows = id3sql.train(table, "y", classic=classic), list(table.rows())
    assert list(tree.predict_many(rows)) == [row["y"] for row in rows]
    assert {row["id"]: tree.locate(row).id for row in rows} == sql_scores(db, tree, table)


def test_junk_among_numbers_is_null_with_a_note(db):
    tree = id3sql.train(fill(db, "REAL", [1.5, 2.5, "NA"]), "y")
    assert "other than numbers in 40" in tree.training.notes[0]
    assert tree.predict({"x": "NA"}) == tree.predict({"x": None}) == 2


def test_neighbouring_floats_are_written_exactly(db):
    values = [random.Random(seed).random() for seed in range(900)]
    db.create("t", {"x": sa.Double, "y": sa.Integer}, [(x, at % 2) for at, x in enumerate(values)])
    table = id3sql.Table(db.url, "t")
    assert id3sql.evaluate(id3sql.train(table, "y", classic=True), table).accuracy == 1


@pytest.mark.slow
def test_a_deep_tree_on_dates_fits_the_parser(db):
    """Datetimes are read by the more deeply nested SQL."""
    choose, start = random.Random(0), datetime(2020, 1, 1, 5)
    days = [(choose.randrange(600), choose.randrange(600)) for _ in range(15_000)]
    rows = [
        (at, start + timedelta(a), start + timedelta(b), (a // 19 + b // 23) % 3)
        for at, (a, b) in enumerate(days)
    ]
    db.create("t", {"id": sa.Integer, "a": sa.DateTime, "b": sa.DateTime, "y": sa.Integer}, rows)
    table = id3sql.Table(db.url, "t")
    tree = id3sql.train(
        table,
        "y",
        classic=True,
        bins={c: [start + timedelta(d) for d in range(0, 600, 2)] for c in "ab"},
    )
    assert walked_counts(tree, table.rows()) == stored_counts(tree)
    assert id3sql.evaluate(tree, table).rows == 15_000


def test_a_full_tree_too_nested_for_the_parser_is_scored_right(db):
    bits = [f"b{at}" for at in range(13)]
    rows = [(n, *(n >> at & 1 for at in range(13)), n.bit_count() % 2) for n in range(2**13)]
    rows += [(n + 2**13, *row[1:]) for n, row in enumerate(rows) if random.Random(n).random() < 0.5]
    db.create("t", dict.fromkeys(["id", *bits, "y"], sa.Integer), rows)
    table = id3sql.Table(db.url, "t")
    tree = id3sql.train(table, "y", classic=True, min_gain=0)
    assert tree.leaves > 4000
    assert {row["id"]: tree.locate(row).id for row in table.rows()} == sql_scores(db, tree, table)


@pytest.mark.parametrize("target", ["amount", "label"])
def test_so_is_a_sum_of_trees_on_dates(db, target):
    choose, start = random.Random(0), datetime(2024, 1, 1)
    days = [(choose.randrange(64), choose.randrange(64), choose.random()) for _ in range(6000)]
    rows = [
        (
            at,
            start + timedelta(a),
            start + timedelta(b),
            a + b + noise,
            int(a + b + 9 * noise) // 5 % 3,
        )
        for at, (a, b, noise) in enumerate(days)
    ]
    columns = {
        "id": sa.Integer,
        "a": sa.DateTime,
        "b": sa.DateTime,
        "amount": sa.Double,
        "label": sa.Integer,
    }
    db.create("t", columns, rows)
    table, store = id3sql.Table(db.url, "t"), id3sql.Store(db.url)
    options = {"features": ["a", "b"], "prune": False, "min_samples_leaf": 1, "max_depth": 11}
    store.save("m", tree := id3sql.train(table, target, boost=2, **options))
    assert (
        tree.leaves > 300,
        id3sql.evaluate(tree, table).rows,
        id3sql.drift(tree, table).rows,
    ) == (True, 6000, 6000)
    assert {row["id"]: tree.locate(row).id for row in table.rows()} == sql_scores(db, tree, table)
    assert (
        id3sql.score(store, "m", table.filter("id >= 0"), into="s", updated_column="a").rows == 6000
    )


def test_a_mistyped_name_in_double_quotes_is_no_string(db):
    table = fill(db, "TEXT", ["a", 'say "b" = c'])
    assert table.count(where='"x" = "a"') == table.count(where="""x = 'say "b" = c'""") == 60
    with pytest.raises(id3sql.DatabaseError, match="no such column: xx"):
        table.count(where='"xx" > 3')


def test_a_mistyped_path_creates_no_file(db):
    typo = db.path.with_name("tset.db")
    with pytest.raises(id3sql.DatabaseError, match=r"no SQLite file.*Did you mean 'test.db'"):
        id3sql.Table(f"sqlite:///{typo}", "t").count()
    assert not typo.exists()


def test_training_leaves_the_file_as_it_was(db):
    fill(db, "INTEGER", [1, 2])
    before = db.path.read_bytes()
    assert id3sql.train(id3sql.Table(db.user("SELECT"), "SELECT * FROM t"), "y").leaves == 2
    assert id3sql.train(id3sql.Table(db.url, "t"), "y").leaves == 2
    assert db.path.read_bytes() == before
    assert list(db.path.parent.iterdir()) == [db.path]


def test_a_lock_has_one_holder_at_a_time_and_leaves_no_file(db):
    database, holders, most = Database(db.url), [], []

    def hold():
        with database.session() as session:
            for _ in range(25):
                with session.lock("name", wait=60) as held:
                    holders.append(held)
                    time.sleep(0.001)
                    most.append(list(holders))
                    holders.pop()

    threads = [threading.Thread(target=hold) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert most == [[True]] * 100
    assert list(db.path.parent.iterdir()) == [db.path]


def test_computed_columns_take_the_kind_of_their_values_or_of_the_model(db):
    days = [date(2024, 1, 1), date(2024, 6, 1)]
    tree = id3sql.train(fill(db, sa.Date, days), "y")
    computed = "SELECT id, date(x) AS x, y + 0 AS y FROM t"
    assert id3sql.train(id3sql.Table(db.url, computed, key=["id"]), "y") == tree
    store = id3sql.Store(db.url)
    store.save("m", tree)
    empty = id3sql.Table(db.url, f"{computed} WHERE id < 0", key=["id"])
    assert id3sql.score(store, "m", empty, into="scores").rows_written == 0


def test_a_blob_in_a_text_column_is_its_text(db):
    assert fill(db, "TEXT", ["p", b"p", "q"]).count_by("x") == {("p",): 80, ("q",): 40}


def test_a_shared_database_in_memory_outlives_a_read():
    engine = sa.create_engine("sqlite:///file::memory:?cache=shared&uri=true")
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE t AS SELECT 1 AS x")
    assert [id3sql.Table(engine, "t").count() for _ in range(2)] == [1, 1]
    engine.dispose()
