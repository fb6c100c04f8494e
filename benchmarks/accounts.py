"""A MySQL table with UUID keys, made on the server, and an application that keeps writing to it."""

import hashlib
import random
import threading
import time
import uuid

_ROWS_PER_INSERT = 100_000
_SECONDS_BETWEEN_WRITES = 0.005


def create_accounts(db, rows):
    """Keys spread over all UUIDs, but rise with the row's number, which makes loading quick."""
    db.execute(
        "CREATE TABLE accounts (id CHAR(36) PRIMARY KEY, plan VARCHAR(10), tenure INT,"
        " spend DECIMAL(6, 2), calls INT, churned VARCHAR(3)) CHARACTER SET utf8mb4"
    )
    db.create("numbers", {"id": "INT"}, zip(range(min(rows, _ROWS_PER_INSERT))))

    def draw(place, below):
        return f"CONV(SUBSTR(digest, {25 + 4 * place}, 4), 16, 10) % {below}"

    plan, tenure, spend, calls = draw(0, 4), draw(1, 72), draw(2, 16384), draw(3, 8)
    risk = f"2 + 50 * ({plan} < 2 AND {tenure} < 36) + 3 * ({calls}) + 20 * ({spend} > 12000)"
    for first in range(0, rows, _ROWS_PER_INSERT):
        db.execute(
            "INSERT INTO accounts SELECT CONCAT_WS('-',"
            f" LOWER(LPAD(HEX(number * {2**32 // rows}), 8, '0')), SUBSTR(digest, 1, 4),"
            " SUBSTR(digest, 5, 4), SUBSTR(digest, 9, 4), SUBSTR(digest, 13, 12)),"
            f" ELT(1 + {plan}, 'monthly', 'monthly', 'yearly', 'forever'),"
            f" {tenure}, {spend} / 100, {calls}, IF({draw(4, 100)} < {risk}, 'yes', 'no')"
            f" FROM (SELECT id + {first} AS number, SHA2(id + {first}, 256) AS digest"
            f" FROM numbers ORDER BY id LIMIT {rows - first}) AS drawn"
        )
    db.execute("DROP TABLE numbers")
    db.execute("ANALYZE TABLE accounts")


def key_of(number, rows):
    digest = hashlib.sha256(str(number).encode()).hexdigest()
    return uuid.UUID(f"{number * (2**32 // rows):08x}{digest[:24]}")


class SteadyWriter:
    """Updates, inserts and deletes random keys. It locks with NOWAIT, so a wait is an error."""

    def __init__(self, db, rows):
        self.writes, self.slowest, self.errors = 0, 0.0, []
        self._db = db
        self._rows = rows
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._write)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()

    def _changes(self):
        chance = random.Random(0)
        while True:
            changed, gone = (key_of(chance.randrange(self._rows), self._rows) for _ in range(2))
            new = uuid.UUID(int=chance.getrandbits(128))
            plan = chance.choice(["monthly", "monthly", "yearly", "forever"])
            values = plan, chance.randrange(72), chance.randrange(164), chance.randrange(8), "no"
            yield changed, f"UPDATE accounts SET tenure = 71 - tenure WHERE id = '{changed}'"
            yield new, f"INSERT INTO accounts VALUES {(str(new), *values)}"
            yield gone, f"DELETE FROM accounts WHERE id = '{gone}'"

    def _write(self):
        for key, change in self._changes():
            if self._done.wait(_SECONDS_BETWEEN_WRITES):
                return
            started = time.perf_counter()
            try:
                with self._db.engine.begin() as connection:
                    lock = f"SELECT 1 FROM accounts WHERE id = '{key}' FOR UPDATE NOWAIT"
                    connection.exec_driver_sql(lock)
                    self.writes += connection.exec_driver_sql(change).rowcount
            except Exception as error:
                self.errors.append(str(error))
            self.slowest = max(self.slowest, time.perf_counter() - started)
