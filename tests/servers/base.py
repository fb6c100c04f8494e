"""What every throwaway server has in common."""

import socket
import time
from contextlib import ExitStack

import sqlalchemy as sa

from tests.servers.database import connect, fresh_database, run_sql

HOST = "127.0.0.1"
START_SECONDS = 180


class Unavailable(Exception):
    """This machine has no way to run the server."""


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def wait_until(is_ready, is_running, log):
    deadline = time.monotonic() + START_SECONDS
    while not is_ready():
        if not is_running() or time.monotonic() > deadline:
            raise RuntimeError(f"The server did not start. Its log ends:\n{log()[-3000:]}")
        time.sleep(0.1)


class Server:
    """A server that exists for the length of a `with` block, on one port throughout.

    Subclasses give `_create`, `_launch`, `_is_running`, `_log`, `stop` and `kill`.
    """

    def __init__(self, name, options=(), password=None):
        self.name = name
        self.options = list(options)
        self.port = free_port()
        secret = f":{password}" if password else ""
        self.url = (
            f"postgresql://postgres{secret}@{HOST}:{self.port}/postgres"
            if name == "postgresql"
            else f"mysql://root{secret}@{HOST}:{self.port}"
        )
        self._admin = connect(self.url, poolclass=sa.NullPool)
        self._cleanup = ExitStack()

    def __enter__(self):
        with self._cleanup:
            self._create()
            self.start()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def start(self):
        self._launch()
        wait_until(self._answers, self._is_running, self._log)

    def restart(self):
        """Shut down cleanly, unless killed already, and start again on the same data."""
        self.stop()
        self.start()

    def execute(self, sql):
        run_sql(self._admin, sql)

    def database(self):
        """A fresh database like the `db` fixture's, which lasts as long as the server."""
        database = fresh_database(self.name, self.url)
        self._cleanup.callback(database.engine.dispose)
        return database

    def _answers(self):
        try:
            self.execute("SELECT 1")
        except sa.exc.OperationalError:
            return False
        return True
