"""The least that the database and its driver can do: the floor under id3sql's times."""

import sqlalchemy as sa

from benchmarks.measure import measured
from tests.servers.database import connect, run_sql


def fetch(url, table):
    with measured(url) as result, connect(url).connect() as connection:
        connection.execution_options(stream_results=True)
        rows = connection.exec_driver_sql(f"SELECT * FROM {table}")
        while rows.cursor.fetchmany(10_000):
            pass
    return result


def scan(url, table):
    """One pass on the server that reads every column."""
    columns = sa.inspect(connect(url)).get_columns(table)
    counts = ", ".join(f"COUNT({column['name']})" for column in columns)
    with measured(url) as result:
        run_sql(connect(url), f"SELECT {counts} FROM {table}")
    return result
