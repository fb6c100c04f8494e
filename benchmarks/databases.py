"""The databases that are timed, and the scratch tables and users that a run makes on them."""

import secrets
import sys
from contextlib import ExitStack, contextmanager

import sqlalchemy as sa

from tests.servers.base import Unavailable
from tests.servers.database import changed_url, connect, run_sql, unique_name
from tests.servers.local import INSTALLS, LocalMySQL


def sql(url, statement):
    return run_sql(connect(url, poolclass=sa.NullPool), statement)


@contextmanager
def default_urls(buffer_pool_gb):
    """A SQLite file that is kept between runs, and a throwaway MySQL with stock settings."""
    INSTALLS.mkdir(exist_ok=True)
    urls = [f"sqlite:///{INSTALLS / 'benchmark.db'}"]
    with ExitStack() as cleanup:
        try:
            server = LocalMySQL([f"--innodb-buffer-pool-size={buffer_pool_gb}G"])
            urls.append(cleanup.enter_context(server).database().url)
        except Unavailable as reason:
            print(f"Skipping MySQL: {reason}. Name a server with --db.", file=sys.stderr)
        yield urls


def describe(url):
    with connect(url, poolclass=sa.NullPool).connect() as connection:
        dialect = connection.dialect
    names = {"mysql": "MySQL", "postgresql": "PostgreSQL", "sqlite": "SQLite"}
    name = "MariaDB" if getattr(dialect, "is_mariadb", False) else names[dialect.name]
    return f"{name} {'.'.join(map(str, dialect.server_version_info[:3]))}"


@contextmanager
def scratch_table(url):
    """A name for a table, which is dropped afterwards."""
    name = unique_name()
    try:
        yield name
    finally:
        sql(url, f"DROP TABLE IF EXISTS {name}")


@contextmanager
def select_only(url, *tables):
    """The URL of a user who can only read these tables. For SQLite, the file opened read-only."""
    parts = sa.make_url(url)
    if parts.get_backend_name() == "sqlite":
        yield f"sqlite:///file:{parts.database}?mode=ro&uri=true"
        return
    user, password = unique_name(), secrets.token_hex(12)
    is_postgresql = parts.get_backend_name() == "postgresql"
    sql(url, f"CREATE USER {user} {'PASSWORD' if is_postgresql else 'IDENTIFIED BY'} '{password}'")
    with ExitStack() as cleanup:
        cleanup.callback(sql, url, f"DROP USER {user}")
        for table in tables:
            sql(url, f"GRANT SELECT ON {table} TO {user}")
            cleanup.callback(sql, url, f"REVOKE SELECT ON {table} FROM {user}")
        if is_postgresql:
            # Everyone may make temporary tables there, and revoking that would affect others.
            sql(url, f"ALTER USER {user} SET default_transaction_read_only = on")
        yield changed_url(url, username=user, password=password)
