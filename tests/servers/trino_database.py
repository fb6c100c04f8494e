"""A test's own schema on Trino."""

import json
from decimal import Decimal

import sqlalchemy as sa

from tests.servers.database import Database, SQLiteDatabase, changed_url, unique_name

# Trino takes 1,000,000 characters a statement, and quoting can double the text.
CHARACTERS_PER_INSERT = 450_000


class TrinoDatabase(Database):
    """A schema in the URL's catalog. Trino has no primary keys, and cannot hold the models."""

    def __init__(self, server_url, store_path):
        self.database = unique_name()
        catalog = sa.make_url(server_url).database.split("/")[0]
        super().__init__("trino", changed_url(server_url, database=f"{catalog}/{self.database}"))
        self.store_url = SQLiteDatabase(store_path).url
        self.execute(f"CREATE SCHEMA {self.database}")

    def close(self):
        self.execute(f"DROP SCHEMA IF EXISTS {self.database} CASCADE")
        super().close()

    def _key_constraints(self, key):
        return []

    def _insert(self, connection, table, records):
        # Trino plans a long VALUES list at about 100 rows a second; one JSON text is far faster.
        kinds = [column.type.compile(connection.dialect) for column in table.columns]
        cells = ", ".join(
            f"from_hex(cells[{place}])"
            if kind.upper() == "VARBINARY"
            else f"CAST(cells[{place}] AS {kind})"
            for place, kind in enumerate(kinds, 1)
        )
        insert = (
            f"INSERT INTO {self.quote(table.name)} SELECT {cells}"
            " FROM UNNEST(CAST(json_parse(?) AS ARRAY(ARRAY(VARCHAR)))) AS given (cells)"
        )
        rows = [json.dumps([_as_text(value) for value in record]) for record in records]
        batch_size = max(1, CHARACTERS_PER_INSERT // max(map(len, rows)))
        for start in range(0, len(rows), batch_size):
            batch = ",".join(rows[start : start + batch_size])
            connection.exec_driver_sql(insert, (f"[{batch}]",)).all()


def _as_text(value):
    """A value as Trino's CAST reads it."""
    match value:
        case None:
            return None
        case bytes():
            return value.hex()
        case float():
            return json.dumps(value)
        case Decimal():
            return format(value, "f")
    return str(value)
