"""Training and scoring never make a writer of the source wait."""

import itertools
import threading
from contextlib import contextmanager

import pytest

from tests.shop import Shop

ROWS = 30_000


@contextmanager
def steady_writer(db):
    """Gives its errors. It asks for every lock with NOWAIT, so a wait would be one."""
    errors, writes, done = [], [], threading.Event()

    def write():
        with db.engine.connect() as connection:
            for turn in itertools.count():
                key = turn * 7919 % ROWS
                try:
                    connection.exec_driver_sql(
                        f"SELECT 1 FROM customers WHERE id = {key} FOR UPDATE NOWAIT"
                    )
                    connection.exec_driver_sql(
                        f"UPDATE customers SET tenure = 71 - tenure WHERE id = {key}"
                    )
                    connection.exec_driver_sql(
                        f"INSERT INTO customers VALUES ({ROWS + turn}, 'yearly', 1, 'no')"
                    )
                    connection.commit()
                except Exception as error:
                    errors.append(error)
                writes.append(key)
                if done.wait(0.002):
                    return

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield errors
    finally:
        done.set()
        thread.join()
    assert len(writes) > 10


@pytest.mark.engines("mysql", "mariadb")
def test_no_write_waits(event_db):
    db = event_db
    shop = Shop(db, rows=ROWS)
    with steady_writer(db) as errors, db.engine.connect() as idle:
        # Any locking read of the source would wait for this row, and fail in the end.
        idle.exec_driver_sql("INSERT INTO customers VALUES (-1, 'yearly', 1, 'no')")
        shop.train()
        shop.score()
        assert shop.schedule().schedule.runner == "event"
        run = shop.next_run()
    assert (run.runner, run.outcome) == ("event", "ok")
    assert errors == []
