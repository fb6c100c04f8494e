"""A test's own database: plain SQL, tables and users, alike on every engine."""

import csv
import gzip
import math
import secrets
from collections.abc import Mapping
from pathlib import Path

import sqlalchemy as sa

DRIVERS = {"mysql": "mysql+pymysql", "postgresql": "postgresql+psycopg"}
# Numbers in the public data sets that are really categories.
CODED_CATEGORIES = {"deg-malig"}


def connect(url, **options):
    """An Engine for a URL as a user would type it."""
    url = sa.make_url(url)
    driver = DRIVERS.get(url.drivername, url.drivername)
    return sa.create_engine(url.set(drivername=driver), **options)


def run_sql(engine, sql):
    """Run one statement as written, commit it, and return its rows if it has any."""
    with engine.connect() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT", no_parameters=True)
        result = connection.exec_driver_sql(sql)
        return [tuple(row) for row in result] if result.returns_rows else []


def changed_url(url, **parts):
    return sa.make_url(url).set(**parts).render_as_string(hide_password=False)


def unique_name():
    # No underscore: in a MySQL GRANT it is a wildcard.
    return f"id3test{secrets.token_hex(6)}"


class Database:
    """An empty database that `close` drops. Subclasses say how on their engine."""

    quote_mark = '"'

    def __init__(self, name, url):
        self.name = name
        self.url = url
        self.store_url = url
        self.engine = connect(url, pool_pre_ping=True)

    def execute(self, sql):
        run_sql(self.engine, sql)

    def rows(self, sql):
        return run_sql(self.engine, sql)

    def quote(self, name):
        mark = self.quote_mark
        return mark + name.replace(mark, mark * 2) + mark

    def create(self, table, columns, rows=(), key=None):
        """Make or replace a table. Rows are sequences in column order, or mappings by name.

        `key` names the primary key's columns: by default `id`, if there is such a column.
        """
        if key is None:
            key = ("id",) if "id" in columns else ()
        definition = sa.Table(
            table,
            sa.MetaData(),
            *(
                sa.Column(name, _sql_type(kind), autoincrement=False, quote=True)
                for name, kind in columns.items()
            ),
            *self._key_constraints(key),
            quote=True,
            mysql_charset="utf8mb4",
        )
        records = [_in_order(row, columns) for row in rows]
        self.execute(f"DROP TABLE IF EXISTS {self.quote(table)}")
        with self.engine.begin() as connection:
            definition.create(connection)
            if records:
                self._insert(connection, definition, records)

    def load_csv(self, table, path, key=True, all_text=False):
        """Load a CSV or CSV.gz file. An empty cell is NULL, and a column of numbers is numeric.

        An `id` column holds each row's index from 0. `key=False` leaves it out.
        """
        opener = gzip.open if Path(path).suffix == ".gz" else open
        with opener(path, "rt", encoding="utf-8", newline="") as file:
            header, *lines = csv.reader(file)
        columns = {"id": sa.Integer} if key else {}
        values = [range(len(lines))] if key else []
        for index, name in enumerate(header):
            cells = [line[index] for line in lines]
            columns[name], parse = _cell_type(cells, all_text or name in CODED_CATEGORIES)
            values.append([parse(cell) if cell else None for cell in cells])
        self.create(table, columns, zip(*values, strict=True), key=("id",) if key else ())

    def user(self, *grants):
        """The URL of a new user who has just these privileges, named as MySQL names them."""
        raise NotImplementedError(f"{self.name} has no user with just {grants}")

    def close(self):
        self.engine.dispose()

    def _key_constraints(self, key):
        return [sa.PrimaryKeyConstraint(*key)] if key else []

    def _insert(self, connection, table, records):
        """Straight to the driver, as filling tables is a tenth of the tests' time."""
        dialect = connection.dialect
        slots = ", ".join(["?" if dialect.paramstyle == "qmark" else "%s"] * len(table.columns))
        insert = f"INSERT INTO {dialect.identifier_preparer.format_table(table)} VALUES ({slots})"
        connection.exec_driver_sql(insert, _bound(dialect, table, records))


class SQLiteDatabase(Database):
    def __init__(self, path):
        self.path = path
        path.touch()
        super().__init__("sqlite", f"sqlite:///{path}")

    def user(self, *grants):
        """SQLite has no users; the nearest to SELECT rights is a file opened read-only."""
        if grants != ("SELECT",):
            return super().user(*grants)
        return f"sqlite:///file:{self.path}?mode=ro&uri=true"


class ServerDatabase(Database):
    def __init__(self, name, server_url):
        self.database = unique_name()
        self._users = []
        self._server = connect(server_url, poolclass=sa.NullPool)
        run_sql(self._server, f"CREATE DATABASE {self.database}")
        super().__init__(name, changed_url(server_url, database=self.database))

    def user(self, *grants):
        user, password = unique_name(), secrets.token_hex(12)
        self._users.append(user)
        self._create_user(user, password, grants)
        return changed_url(self.url, username=user, password=password)

    def close(self):
        super().close()
        self._drop_database()
        for user in self._users:
            run_sql(self._server, f"DROP USER IF EXISTS {user}")


class MySQLDatabase(ServerDatabase):
    quote_mark = "`"
    UNKNOWN_THREAD = 1094

    def _create_user(self, user, password, grants):
        self.execute(f"CREATE USER {user} IDENTIFIED BY '{password}'")
        if grants:
            self.execute(f"GRANT {', '.join(grants)} ON {self.database}.* TO {user}")

    def _drop_database(self):
        # A transaction that the test left open would hold up the DROP for ever.
        sessions = f"SELECT id FROM information_schema.processlist WHERE db = '{self.database}'"
        for (session,) in run_sql(self._server, sessions):
            try:
                run_sql(self._server, f"KILL {session}")
            except sa.exc.DBAPIError as error:
                if error.orig.args[0] != self.UNKNOWN_THREAD:
                    raise
        run_sql(self._server, f"DROP DATABASE IF EXISTS {self.database}")


class PostgreSQLDatabase(ServerDatabase):
    def _insert(self, connection, table, records):
        cursor = connection.connection.cursor()
        with cursor, cursor.copy(f"COPY {self.quote(table.name)} FROM STDIN") as copy:
            for row in _bound(connection.dialect, table, records):
                copy.write_row(row)

    def _create_user(self, user, password, grants):
        self.execute(f"CREATE USER {user} PASSWORD '{password}'")
        # Everyone has these two unless they are taken away.
        self.execute(f"REVOKE TEMPORARY ON DATABASE {self.database} FROM PUBLIC")
        self.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        for grant in grants:
            if grant in ("CREATE TEMPORARY TABLES", "TEMPORARY", "ALL"):
                self.execute(f"GRANT TEMPORARY ON DATABASE {self.database} TO {user}")
            if grant in ("CREATE", "ALL"):
                self.execute(f"GRANT CREATE ON SCHEMA public TO {user}")
            if grant not in ("CREATE TEMPORARY TABLES", "TEMPORARY", "CREATE"):
                self.execute(f"GRANT {grant} ON ALL TABLES IN SCHEMA public TO {user}")
                self.execute(f"ALTER DEFAULT PRIVILEGES GRANT {grant} ON TABLES TO {user}")

    def _drop_database(self):
        run_sql(self._server, f"DROP DATABASE IF EXISTS {self.database} WITH (FORCE)")


def fresh_database(name, server_url):
    kind = PostgreSQLDatabase if name == "postgresql" else MySQLDatabase
    return kind(name, server_url)


class _AsWritten(sa.types.UserDefinedType):
    cache_ok = True

    def __init__(self, ddl):
        self.ddl = ddl

    def get_col_spec(self, **_):
        return self.ddl


def _sql_type(kind):
    return _AsWritten(kind) if isinstance(kind, str) else kind


def _bound(dialect, table, records):
    """The rows as SQLAlchemy would hand them to the driver."""
    converters = (each.type.dialect_impl(dialect).bind_processor(dialect) for each in table.columns)
    columns = zip(converters, zip(*records, strict=True), strict=True)
    converted = (map(convert, values) if convert else values for convert, values in columns)
    return [*zip(*converted, strict=True)]


def _in_order(row, columns):
    return [row[name] for name in columns] if isinstance(row, Mapping) else row


def _cell_type(cells, as_text):
    """The SQL type of a CSV column, and the function that parses its cells."""
    filled = set(cells) - {""}
    if not as_text:
        for kind, parse in ((sa.BigInteger, int), (sa.Double, float)):
            try:
                if all(math.isfinite(parse(cell)) for cell in filled):
                    return kind, parse
            except ValueError:
                continue
    return sa.String(max([64, *map(len, filled)])), str
