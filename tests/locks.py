"""Other connections that get in a run's way."""

from contextlib import suppress

import sqlalchemy as sa

from tests.shop import eventually

_WAITING = {
    "postgresql": "SELECT COUNT(*) FROM pg_stat_activity"
    " WHERE datname = current_database() AND wait_event IN ('transactionid', 'tuple')",
    # The list of InnoDB's transactions is a cache that goes stale while it is polled.
    "mysql": "SELECT COUNT(*) FROM information_schema.processlist"
    " WHERE db = DATABASE() AND info LIKE 'DELETE old FROM%'",
}


class Deadlocker:
    """Holds one row of `scores`; then asks for another, which the run that waits for it holds."""

    def __init__(self, db, first, second):
        self._db = db
        self._first = first
        self._connection = db.engine.connect()
        if db.name == "postgresql":
            # The one that looks for a deadlock first is its victim.
            self._connection.exec_driver_sql("SET LOCAL deadlock_timeout = '1min'")
        # InnoDB's victim is the one that has written less.
        self._touch("id BETWEEN 100 AND 300")
        self._touch(f"id = {second}")

    def strike(self):
        """Whether the run was the victim."""
        waiting = _WAITING.get(self._db.name, _WAITING["mysql"])
        with self._connection, suppress(sa.exc.OperationalError):
            eventually(lambda: self._db.rows(waiting)[0][0])
            self._touch(f"id = {self._first}")
            return True
        return False

    def _touch(self, condition):
        self._connection.exec_driver_sql(f"UPDATE scores SET node_id = -1 WHERE {condition}")
