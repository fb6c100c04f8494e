"""One suite for every engine: a test that takes `db` runs once on each."""

import gc
import os
import signal
from contextlib import ExitStack, closing
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from tests.servers.base import Unavailable
from tests.servers.database import SQLiteDatabase, fresh_database
from tests.servers.sources import given_url, throwaway_server, url_variable
from tests.servers.trino_database import TrinoDatabase

DEFAULT_ENGINES = ("sqlite", "mysql", "mariadb", "postgresql")
ENGINES = (*DEFAULT_ENGINES, "trino")
# TLS is most of the cost of a connection. The private and scheduling servers keep it.
SHARED_OPTIONS = {"mysql": ["--tls-version=", "--performance-schema=OFF"]}

settings.register_profile(
    "id3sql",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("id3sql")


def pytest_configure(config):
    config.addinivalue_line("markers", "engines(*names): give `db` only these engines")
    config.addinivalue_line("markers", "slow: injects faults, starts its own servers, or is large")
    for name in ENGINES:
        config.addinivalue_line("markers", f"{name}: runs on {name}")
    # PyMySQL loads the system's CAs for each connection, in a quarter of the tests' time.
    os.environ["SSL_CERT_FILE"] = os.devnull
    # Unwind as on Ctrl-C, so that servers and databases are still cleaned up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_itemcollected(item):
    if "private_server" in item.fixturenames:
        item.add_marker("slow")


def pytest_collection_finish():
    gc.freeze()  # or each full collection would go through every library and test again


def pytest_generate_tests(metafunc):
    if "db" not in metafunc.fixturenames:
        return
    mark = metafunc.definition.get_closest_marker("engines")
    names = mark.args if mark else DEFAULT_ENGINES
    if unknown := set(names) - set(ENGINES):
        raise ValueError(f"Unknown engines {sorted(unknown)}: choose among {ENGINES}")
    if not given_url("trino"):
        names = [name for name in names if name != "trino"]
    no_trino = pytest.mark.skip(reason="needs a Trino cluster: run `make test-trino`")
    engines = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in names]
    engines = engines or [pytest.param("trino", marks=[pytest.mark.trino, no_trino])]
    metafunc.parametrize("db", engines, indirect=True)


@pytest.fixture(scope="session")
def server_url():
    """Gives the URL of the run's server for an engine, starting it when first asked."""
    with ExitStack() as servers:

        @cache
        def url_of(name):
            advice = f" Or set {url_variable(name)}."
            options = SHARED_OPTIONS.get(name, ())
            return given_url(name) or servers.enter_context(_server(name, options, advice)).url

        yield url_of


@pytest.fixture
def db(request, server_url, tmp_path_factory):
    """A fresh, empty database on each engine in turn."""
    name = request.param
    if name == "sqlite":
        database = SQLiteDatabase(tmp_path_factory.mktemp("db") / "test.db")
    elif name == "trino":
        database = TrinoDatabase(given_url(name), tmp_path_factory.mktemp("db") / "store.db")
    else:
        database = fresh_database(name, server_url(name))
    with closing(database):
        yield database


@pytest.fixture
def private_server():
    """Starts servers of the test's own: `private_server("mysql", "--event-scheduler=OFF")`.

    Each has `url`, `database()`, `execute(sql)`, `stop()`, `kill()`, `start()` and `restart()`.
    """
    with ExitStack() as servers:
        yield lambda name="mysql", *options: servers.enter_context(_server(name, options))


@pytest.fixture(scope="session")
def scheduling_server():
    """Gives a server of the run's own, with any event scheduler on, starting it when first asked.

    A test may crash it, if it starts it again.
    """
    servers = {}
    with ExitStack() as stack:

        def named(name):
            if name not in servers:
                options = [] if name == "postgresql" else ["--event-scheduler=ON"]
                servers[name] = stack.enter_context(_server(name, options))
            return servers[name]

        yield named


@pytest.fixture
def event_db(db, scheduling_server):
    """`db`, or another like it where its server runs no events, as MariaDB does not by default."""
    if db.name not in ("mysql", "mariadb") or db.rows("SELECT @@event_scheduler") == [("ON",)]:
        yield db
        return
    database = scheduling_server(db.name).database()
    yield database
    database.close()


def _server(name, options, advice=""):
    try:
        return throwaway_server(name, options)
    except Unavailable as reason:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"No {name} server: {reason}. Start Docker or install the server.{advice}")
