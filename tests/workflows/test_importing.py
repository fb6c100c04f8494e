"""A file into a table, on each engine."""

import json
import signal
import subprocess
import sys
import tracemalloc
from datetime import date, datetime

import pytest
import sqlalchemy as sa

import id3sql
from tests.support import run_cli

AWKWARD = """\
customerID,"a ""b"" `c` 5% :d ?",zip,big,ratio,day,at
ab,"O'Neil \\ 😀 %s :x
next",02102,9223372036854775807,0.1,0001-01-01,2024-01-02 03:04:05.678901
AB,None,10001,-1,1e-300,2024-03-25,2024-03-25 00:00:00
áb,,,n/a,,,
"""
AWKWARD_ROWS = {
    (
        *("ab", "O'Neil \\ 😀 %s :x\nnext", "02102", 2**63 - 1, 0.1),
        *(date(1, 1, 1), datetime(2024, 1, 2, 3, 4, 5)),
    ),
    ("AB", "None", "10001", -1, 1e-300, date(2024, 3, 25), datetime(2024, 3, 25)),
    ("áb", *[None] * 6),
}
# Imports, and sends itself a signal once some rows have gone to the database.
STOPPED_IMPORT = """
import os, sys, id3sql
path, url, number = sys.argv[1:]
stop = lambda doing, share: share and share > 0.5 and os.kill(os.getpid(), int(number))
id3sql.import_file(path, url, "t", replace=True, progress=stop)
"""


@pytest.fixture
def numbers(tmp_path):
    def write(rows, name="t.csv"):
        path = tmp_path / name
        path.write_text("id,label\n" + "".join(f"{n},v{n}\n" for n in range(rows)))
        return path

    return write


def tables(db):
    return sa.inspect(db.engine).get_table_names()


def test_values_are_stored_exactly(db, tmp_path):
    path = tmp_path / "My Orders-2024.CSV"
    path.write_text(AWKWARD, encoding="utf-8")
    result = id3sql.import_file(path, db.url)
    table = id3sql.Table(db.url, "my_orders_2024")
    assert (result.rows, table.key, tables(db)) == (3, ["customerID"], ["my_orders_2024"])
    assert table.columns[1] == 'a "b" `c` 5% :d ?'
    rows = [list(row.values()) for row in table.rows()]
    assert {(*row[:6], row[6] and row[6].replace(microsecond=0)) for row in rows} == AWKWARD_ROWS
    latest = db.rows(f"SELECT MIN({db.quote('at')}) FROM my_orders_2024")[0][0]
    assert str(latest) == "2024-01-02 03:04:05.678901"


@pytest.mark.parametrize(("width", "length"), [(2, 200_000), (60, 250), (150, 30), (300, 3)])
def test_wide_tables_and_long_texts(db, tmp_path, width, length):
    path = tmp_path / "t.csv"
    row = ["é" * length] * width
    path.write_text(",".join(f"c{n}" for n in range(width)) + "\n" + ",".join(row), "utf-8")
    id3sql.import_file(path, db.url)
    assert db.rows("SELECT * FROM t") == [(1, *row)]


def test_a_table_is_replaced_only_on_request(db, numbers):
    id3sql.import_file(numbers(2), db.url)
    with pytest.raises(id3sql.RefusedError, match="--replace"):
        id3sql.import_file(numbers(3), db.url)
    assert id3sql.import_file(numbers(3), db.url, replace=True, dry_run=True).replaced
    assert db.rows("SELECT COUNT(*) FROM t") == [(2,)]
    id3sql.import_file(numbers(1500), db.url, replace=True)
    assert db.rows("SELECT * FROM t ORDER BY id") == [(n, f"v{n}") for n in range(1500)]
    assert tables(db) == ["t"]


def test_views_and_referenced_tables_are_not_replaced(db, numbers):
    id3sql.import_file(numbers(2), db.url)
    db.execute("CREATE TABLE child (t_id BIGINT, FOREIGN KEY (t_id) REFERENCES t (id))")
    db.execute("CREATE VIEW v AS SELECT 1 AS one")
    for name, message in (("t", "child"), ("v", "view"), ("id3sql_models", "taken")):
        with pytest.raises(id3sql.Id3sqlError, match=message):
            id3sql.import_file(numbers(3), db.url, name, replace=True)
    assert (sorted(tables(db)), db.rows("SELECT COUNT(*) FROM t")) == (["child", "t"], [(2,)])


def test_the_old_table_can_be_read_and_written_during_a_load(db, numbers):
    id3sql.import_file(numbers(2), db.url)
    seen = set()

    def use_old_table(doing, share):
        db.execute("UPDATE t SET label = 'x'")
        seen.update(db.rows("SELECT COUNT(*) FROM t"))

    id3sql.import_file(numbers(1500), db.url, replace=True, progress=use_old_table)
    assert seen == {(2,)}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_a_stopped_import_keeps_the_old_table(db, numbers, stop):
    id3sql.import_file(numbers(2), db.url)
    path = numbers(3000)
    command = [sys.executable, "-c", STOPPED_IMPORT, path, db.url, str(stop.value)]
    assert subprocess.run(command, capture_output=True).returncode == -stop
    assert db.rows("SELECT COUNT(*) FROM t") == [(2,)]
    if stop is signal.SIGINT:
        assert tables(db) == ["t"]
    id3sql.import_file(path, db.url, replace=True)
    assert (tables(db), db.rows("SELECT COUNT(*) FROM t")) == (["t"], [(3000,)])


def test_a_table_that_appears_meanwhile_is_kept(db, numbers):
    def create(doing, share):
        if share == 1:
            db.create("t", {"mine": sa.Integer}, [(7,)])

    with pytest.raises(id3sql.DatabaseError, match="already exists"):
        id3sql.import_file(numbers(2), db.url, progress=create)
    assert (tables(db), db.rows("SELECT * FROM t")) == (["t"], [(7,)])


def test_a_sqlite_file_is_created_only_by_success(tmp_path, numbers):
    path, url = numbers(3000), f"sqlite:///{tmp_path}/new.db"
    id3sql.import_file(path, url, dry_run=True)
    with pytest.raises(id3sql.DatabaseError, match="reserved"):
        id3sql.import_file(path, url, "sqlite_t")
    subprocess.run([sys.executable, "-c", STOPPED_IMPORT, path, url, "9"])
    assert list(tmp_path.iterdir()) == [path]
    id3sql.import_file(path, url)
    assert id3sql.Table(url, "t").count() == 3000


def test_an_engine_in_memory(numbers):
    engine = sa.create_engine("sqlite://")
    for rows in (2, 3):
        id3sql.import_file(numbers(rows), engine, replace=True)
    assert id3sql.Table(engine, "t").count() == 3


def test_memory_does_not_grow_with_the_file(tmp_path, numbers, monkeypatch):
    monkeypatch.setattr("id3sql.files.typed_file._REMEMBERED_CELLS", 100)
    peaks = []
    for rows in (2, 5_000, 30_000):
        path = numbers(rows)
        tracemalloc.start()
        id3sql.import_file(path, f"sqlite:///{tmp_path}/{rows}.db")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_the_command(tmp_path):
    path, url = tmp_path / "t.csv", f"sqlite:///{tmp_path}/new.db"
    path.write_text("Report\nzip;day;n\n02102;01/02/2024;2,5\n")
    refused = run_cli("import", path, "--db", url)
    assert (refused.returncode, "line 3: '01/02/2024'" in refused.stderr) == (1, True)
    printed = run_cli("import", path, "--dry-run", "--date-order", "dmy").stdout
    for words in ("semicolons", "line 1: 'Report'", "day first", "decimal comma", "Would import"):
        assert words in printed
    done = run_cli("import", path, "--db", url, "--type", "day=text", "--key", "zip", "--json")
    document = json.loads(done.stdout)
    assert (document["table"], document["rows"], document["key"]) == ("t", 1, ["zip"])
    assert [each["type"] for each in document["columns"]] == ["text", "text", "float"]


@pytest.mark.parametrize("statement", ["INSERT", "CREATE TABLE"])
def test_ctrl_c_inside_a_statement_leaves_nothing(db, numbers, tmp_path, statement):
    def interrupt(connection, cursor, text, *_):
        if text.startswith(statement):
            raise KeyboardInterrupt

    path = numbers(3)
    sa.event.listen(sa.Engine, "after_cursor_execute", interrupt)
    try:
        for url in (db.url, f"sqlite:///{tmp_path}/new.db"):
            with pytest.raises(KeyboardInterrupt):
                id3sql.import_file(path, url)
    finally:
        sa.event.remove(sa.Engine, "after_cursor_execute", interrupt)
    assert (tables(db), list(tmp_path.iterdir())) == ([], [path])
