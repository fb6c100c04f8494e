"""A MySQL or MariaDB primary with one replica."""

import os
import time
from contextlib import ExitStack, contextmanager
from unittest import SkipTest

import sqlalchemy as sa

from tests.servers.base import HOST, Unavailable
from tests.servers.database import Database, changed_url, connect
from tests.servers.local import LOCAL_SERVERS
from tests.servers.sources import FAST_OPTIONS

_BOTH = ["--log-bin=binlog", "--relay-log=relay", "--event-scheduler=ON"]
_OPTIONS = {
    "mysql": [*_BOTH, "--gtid-mode=ON", "--enforce-gtid-consistency=ON"],
    "mariadb": [*_BOTH, "--gtid-strict-mode=ON", "--log-slave-updates"],
}
_FOLLOW = {
    "mysql": "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '{host}', SOURCE_PORT = {port},"
    " SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1, SOURCE_CONNECT_RETRY = 1,"
    " SOURCE_RETRY_COUNT = 1000",
    "mariadb": "CHANGE MASTER TO MASTER_HOST = '{host}', MASTER_PORT = {port},"
    " MASTER_USER = 'root', MASTER_USE_GTID = slave_pos, MASTER_CONNECT_RETRY = 1",
}
# The variable that says what a server has logged, and the function that waits for as much.
_GTIDS = {
    "mysql": ("@@global.gtid_executed", "WAIT_FOR_EXECUTED_GTID_SET"),
    "mariadb": ("@@global.gtid_binlog_pos", "MASTER_GTID_WAIT"),
}


@contextmanager
def replicated(name, *options, replica_options=()):
    """Yields a `Pair`. Both servers get `options`. The replica is left writable."""
    options = [*FAST_OPTIONS[name], *_OPTIONS[name], *options]
    with ExitStack() as cleanup:
        primary = cleanup.enter_context(_local(name, [*options, "--server-id=1"]))
        replica = cleanup.enter_context(_local(name, [*options, "--server-id=2", *replica_options]))
        replica.execute(_FOLLOW[name].format(host=HOST, port=primary.port))
        replica.execute("START REPLICA")
        yield Pair(primary, replica, cleanup)


class Pair:
    def __init__(self, primary, replica, cleanup):
        self.primary = primary
        self.replica = replica
        self._cleanup = cleanup

    def catch_up(self, seconds=180):
        """Wait until the replica has applied all that the primary has logged so far."""
        logged, wait = _GTIDS[self.primary.name]
        gtids = _ask(self.primary, f"SELECT {logged} AS gtids")[0]["gtids"]
        deadline = time.monotonic() + seconds
        while _ask(self.replica, f"SELECT {wait}('{gtids}', 1) AS late")[0]["late"]:
            self._check_running()
            assert time.monotonic() < deadline, f"The replica is still behind after {seconds} s."

    def on_replica(self, db):
        """The replica's copy of a database of the primary's."""
        copy = Database(db.name, changed_url(db.url, port=self.replica.port))
        copy.quote_mark, copy.database = db.quote_mark, db.database
        self._cleanup.callback(copy.close)
        return copy

    def _check_running(self):
        (status,) = _ask(self.replica, "SHOW REPLICA STATUS")
        if "No" in [state for column, state in status.items() if column.endswith("_Running")]:
            errors = [status["Last_SQL_Error"], status["Last_IO_Error"]]
            if self.replica.name == "mysql":  # whose status only points to this table
                workers = "performance_schema.replication_applier_status_by_worker"
                found = _ask(self.replica, f"SELECT last_error_message AS error FROM {workers}")
                errors += [each["error"] for each in found]
            raise AssertionError(f"Replication stopped: {' '.join(filter(None, errors))}")


def binlog_mark(server):
    """Where the server's binary log ends now."""
    last = _ask(server, "SHOW BINARY LOGS")[-1]
    return last["Log_name"], last["File_size"]


def binlog_since(server, mark, own_only=False):
    """The events after a mark, each as its type and then its text.

    `own_only` leaves out those that a replica only passed on.
    """
    first, start = mark
    own_id = _ask(server, "SELECT @@server_id AS id")[0]["id"]
    files = [each["Log_name"] for each in _ask(server, "SHOW BINARY LOGS")]
    events = _ask(server, f"SHOW BINLOG EVENTS IN '{first}' FROM {start}")
    for later in files[files.index(first) + 1 :]:
        events += _ask(server, f"SHOW BINLOG EVENTS IN '{later}'")
    return [
        f"{each['Event_type']} {each['Info']}"
        for each in events
        if not own_only or each["Server_id"] == own_id
    ]


def _ask(server, sql):
    with connect(server.url, poolclass=sa.NullPool).connect() as connection:
        return list(connection.exec_driver_sql(sql).mappings())


def _local(name, options):
    try:
        return LOCAL_SERVERS[name](options)
    except Unavailable as reason:
        # pytest takes SkipTest for a skip, and the benchmarks run without pytest.
        give_up = Unavailable if os.environ.get("CI") else SkipTest
        raise give_up(
            f"No {name} replica: {reason}, and containers on {HOST} cannot reach each other."
        ) from None
