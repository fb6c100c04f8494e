"""Whatever happens to a scheduled table, each tick leaves the right scores or the old ones.

ID3SQL_HISTORIES sets how many histories are tried on each engine.
"""

import os
import random
from contextlib import suppress

import pytest
import sqlalchemy as sa

import id3sql
from id3sql import models, schedules
from tests.shop import COLUMNS, PLANS, Shop, customers

pytestmark = pytest.mark.slow

ROWS = 200
TICKS = 12
DIGITS = ", ".join(f"'{n}'" for n in range(72))
ALTERS = {
    "mysql": [
        "MODIFY tenure BIGINT",
        "MODIFY tenure DECIMAL(6, 2)",
        f"MODIFY tenure VARCHAR(9); MODIFY tenure ENUM({DIGITS})",
        "MODIFY plan VARCHAR(30) CHARACTER SET utf16",
        "CONVERT TO CHARACTER SET latin1",
        "MODIFY id BIGINT",
        "MODIFY id VARCHAR(9)",
        "MODIFY id DECIMAL(9, 2)",
    ],
    "postgresql": [
        "ALTER tenure TYPE NUMERIC(6, 2)",
        "ALTER tenure TYPE TEXT",
        "ALTER plan TYPE CHAR(30)",
        "ALTER id TYPE BIGINT",
        "ALTER id TYPE TEXT",
        "ALTER id TYPE NUMERIC(9, 2)",
    ],
}
EVERYWHERE = ["ADD more INTEGER", "RENAME COLUMN tenure TO months", "DROP COLUMN plan"]


class History:
    """Each public method but `tick` is something that can happen between two ticks."""

    def __init__(self, db, chance):
        self._db, self._chance = db, chance
        self._shop = shop = Shop(db, ROWS)
        self._reload(ROWS)
        shop.promote_another(features=["plan", "tenure"], classic=False)
        shop.schedule(check=chance.choice([{}, dict.fromkeys(("shrink", "unseen", "mix"), "off")]))
        db.execute("ALTER TABLE scores ADD note VARCHAR(9)")
        self._notes = set()

    def write(self):
        chance = self._chance
        key = chance.choice([f"{chance.randrange(900)}", f"00{chance.randrange(900)}", "5000.60"])
        self._try(f"UPDATE customers SET plan = 'Köln' WHERE tenure = '{chance.randrange(72)}'")
        self._try(f"DELETE FROM customers WHERE id = '{chance.randrange(ROWS)}'")
        values = f"'{key}', '{chance.choice(PLANS)}', '{chance.randrange(72)}'"
        self._try(f"INSERT INTO customers (id, plan, tenure) VALUES ({values})")

    def alter(self):
        own = ALTERS.get(self._db.name.replace("mariadb", "mysql"), [])
        for change in self._chance.choice([*own, *EVERYWHERE]).split("; "):
            self._try(f"ALTER TABLE customers {change}")

    def swap_columns(self):
        for old, new in (("plan", "aside"), ("churned", "plan"), ("aside", "churned")):
            self._try(f"ALTER TABLE customers RENAME COLUMN {old} TO {new}")

    def rename_away(self):
        self._try(f"ALTER TABLE customers RENAME TO old{self._chance.randrange(10**6)}")

    def reload_partly(self):
        self._reload(self._chance.choice([0, 12, 150, 180, 199]))

    def reload(self):
        self._reload(ROWS)

    def promote(self):
        with suppress(id3sql.Id3sqlError):
            self._shop.promote_another(
                features=None, classic=False, max_depth=self._chance.randint(1, 3)
            )

    def roll_back(self):
        with suppress(id3sql.Id3sqlError):
            models.rollback(self._shop.store, "churn")

    def resume(self):
        with suppress(id3sql.Id3sqlError):
            schedules.resume(self._shop.store, "scores")

    def write_notes(self):
        for key in self._chance.sample(sorted(self._scores()), 5):
            self._db.execute(f"UPDATE scores SET note = 'mine' WHERE id = {key}")
            self._notes.add(key)

    def tick(self, happening):
        """Gives the outcome. Nothing else runs, so each change of the scores is this tick's."""
        shop = self._shop
        if happening in ("promote", "roll_back", "resume"):
            getattr(self, happening)()
        else:
            with shop.holding_the_lock():
                getattr(self, happening)()
        with shop.holding_the_lock():
            before = self._scores()
        run = shop.tick()
        with shop.holding_the_lock():
            after = self._scores()
        if run.outcome == "ok":
            kept = {key: before[key] for key in self._notes}
            assert after == kept | shop.expected()
        else:
            assert (run.outcome in ("failed", "refused"), after) == (True, before)
        assert {key for (key,) in self._db.rows("SELECT id FROM scores WHERE note = 'mine'")} == (
            self._notes
        )
        return run.outcome

    def _reload(self, rows):
        renamed = [
            (*row[:1], row[1].replace("monthly", "Köln"), *row[2:]) for row in customers(rows)
        ]
        self._db.create("customers", COLUMNS, renamed)

    def _scores(self):
        return self._shop.scores()

    def _try(self, statement):
        """Earlier changes may have made it impossible."""
        with suppress(sa.exc.DBAPIError):
            self._db.execute(statement)


WEIGHTS = {"write": 5, "alter": 5, "reload": 3, "resume": 3, "reload_partly": 2, "promote": 2}
WEIGHTS |= {"write_notes": 2, "roll_back": 1, "swap_columns": 1, "rename_away": 1}


@pytest.mark.parametrize("seed", range(int(os.environ.get("ID3SQL_HISTORIES", "2"))))
def test_each_tick_leaves_the_right_scores_or_the_old_ones(event_db, seed):
    chance = random.Random(f"{seed} {event_db.name}")
    history = History(event_db, chance)
    for happening in chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=TICKS):
        print(happening, history.tick(happening))
