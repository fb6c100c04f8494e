"""Puts a workload's rows into a database, unless they are there already."""

import sys
from itertools import chain

import sqlalchemy as sa

from tests.servers.database import connect, run_sql

SQL_TYPES = {"i": sa.Integer, "f": sa.Double}
TEXT = sa.String(32)
ANALYZE = {"mysql": "ANALYZE TABLE", "postgresql": "VACUUM ANALYZE", "sqlite": "ANALYZE"}


def load(url, workload):
    engine = connect(url, poolclass=sa.NullPool)
    parts = {workload.table: workload.chunks, workload.test_table: workload.test_chunks}
    for name, chunks in parts.items():
        if not sa.inspect(engine).has_table(name):
            print(f"Loading {name}", file=sys.stderr)
            _load_table(engine, name, chunks())


def _load_table(engine, name, chunks):
    first = next(chunks)
    # It gets its name only once full, so an interrupted load is never reused.
    table = sa.Table(
        f"{name}_loading",
        sa.MetaData(),
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *(sa.Column(column, SQL_TYPES.get(first[column].dtype.kind, TEXT)) for column in first),
        mysql_charset="utf8mb4",
    )
    table.drop(engine, checkfirst=True)
    table.create(engine)
    loaded = 0
    for chunk in chain([first], chunks):
        ids = range(loaded + 1, loaded + 1 + len(chunk))
        rows = list(zip(ids, *(chunk[column].tolist() for column in chunk), strict=True))
        with engine.begin() as connection:
            _insert(connection, table, rows)
        loaded += len(chunk)
    run_sql(engine, f"ALTER TABLE {table.name} RENAME TO {name}")
    run_sql(engine, f"{ANALYZE[engine.name]} {name}")


def _insert(connection, table, rows):
    if connection.dialect.name == "postgresql":
        with connection.connection.cursor().copy(f"COPY {table.name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    else:
        mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
        marks = ", ".join([mark] * len(table.columns))
        connection.exec_driver_sql(f"INSERT INTO {table.name} VALUES ({marks})", rows)
