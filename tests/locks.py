"""Other connections that get in a run's way."""

import re
from contextlib import suppress

import sqlalchemy as sa

from tests.shop import eventually


def waiting_for_scores(db):
    """The server's number for the connection that waits for a row of `scores`, if one does."""
    if db.name == "postgresql":
        return db.rows(
            "SELECT MAX(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND wait_event IN ('transactionid', 'tuple')"
        )[0][0]
    # InnoDB's tables of transactions are a cache that goes stale while it is polled.
    for transaction in _innodb_status(db).split("---TRANSACTION")[1:]:
        if re.search(rf"HAS BEEN WAITING.*\n.*`{db.database}`\.`scores`", transaction):
            return int(re.search(r"thread id (\d+)", transaction)[1])
    return None


def last_deadlock(db):
    """InnoDB's account of the latest one in this database, with its time."""
    found = re.search(r"LATEST DETECTED DEADLOCK.*?WE ROLL BACK", _innodb_status(db), re.DOTALL)
    return found[0] if found and db.database in found[0] else None


class Deadlocker:
    """Holds the row `second` of `scores`. Once a run waits for it, asks for all from `first` on."""

    def __init__(self, db, first, second):
        self._db = db
        self._first = first
        if db.name != "postgresql":
            db.create("ballast", {"id": sa.Integer}, [(number,) for number in range(2000)])
        self._connection = db.engine.connect()
        if db.name == "postgresql":
            # The one that looks for a deadlock first is its victim, and a run looks after 1 s.
            self._connection.exec_driver_sql("SET LOCAL deadlock_timeout = '10s'")
        else:
            # InnoDB's victim is the one that has written less.
            self._connection.exec_driver_sql("DELETE FROM ballast")
        self._touch(f"id = {second}")

    def strike(self):
        """Whether the run was the victim."""
        with self._connection, suppress(sa.exc.OperationalError):
            eventually(lambda: waiting_for_scores(self._db))
            self._touch(f"id >= {self._first}")
            return True
        return False

    def _touch(self, condition):
        self._connection.exec_driver_sql(f"UPDATE scores SET node_id = -1 WHERE {condition}")


def _innodb_status(db):
    return db.rows("SHOW ENGINE INNODB STATUS")[0][2]
