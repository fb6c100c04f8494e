"""A query that would run for hours, to stop part-way."""

import time

SLOW_SELECT = (
    "SELECT a.age, a.churned FROM customers AS a, customers AS b, customers AS slow"
    " WHERE a.age + b.age + slow.age <> 77"
)


def running_slow_queries(db):
    if db.name == "sqlite":
        return 0
    if db.name == "postgresql":
        running = (
            "SELECT query FROM pg_stat_activity"
            " WHERE state = 'active' AND datname = current_database()"
        )
    else:
        running = "SELECT info FROM information_schema.processlist WHERE db = DATABASE()"
    return sum("COUNT(*)" in (text or "") and "AS slow" in text for (text,) in db.rows(running))


def wait_until(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
