"""Whether a key repeats, in bounded memory."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing

LONGEST_KEY = 255

_FIRST_REPEAT = """SELECT key, min(line), (SELECT line FROM keys WHERE key = every.key
ORDER BY line LIMIT 1, 1) AS again FROM keys AS every GROUP BY key HAVING count(*) > 1
ORDER BY again LIMIT 1"""


def find_repeat(keys: Iterable[tuple[str, int]]) -> tuple[str, int, int] | None:
    """A key that comes twice, and both its lines. A nameless database spills to disk."""
    with closing(sqlite3.connect("")) as scratch:
        scratch.execute("CREATE TABLE keys (key, line)")
        scratch.executemany("INSERT INTO keys VALUES (?, ?)", keys)
        scratch.execute("CREATE INDEX by_key ON keys (key, line)")
        repeat: tuple[str, int, int] | None = scratch.execute(_FIRST_REPEAT).fetchone()
    return repeat
