from contextlib import ExitStack

import pytest

from tests.conftest import _server


@pytest.fixture(scope="session")
def scheduling_server():
    """Gives a server of the run's own whose event scheduler is on, starting it when first asked."""
    servers = {}
    with ExitStack() as stack:

        def named(name):
            if name not in servers:
                servers[name] = stack.enter_context(_server(name, ["--event-scheduler=ON"]))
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
