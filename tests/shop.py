"""A small table of customers with a model, for tests of scoring and schedules."""

import random
import time
from contextlib import contextmanager

import id3sql
from id3sql.scoring.job import ScoringJob
from id3sql.workflows import models, schedules

COLUMNS = {"id": "INTEGER", "plan": "VARCHAR(20)", "tenure": "INTEGER", "churned": "VARCHAR(3)"}
PLANS = ("monthly", "monthly", "yearly", "forever")


def customers(count, first=0, seed=0):
    chance = random.Random(seed)
    for number in range(first, first + count):
        plan, tenure = chance.choice(PLANS), chance.randrange(72)
        leaves = chance.random() < (0.9 if plan == "monthly" and tenure < 36 else 0.05)
        yield number, plan, tenure, "yes" if leaves else "no"


def eventually(condition, seconds=90):
    """Wait for a true value and give it. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never came about."
        time.sleep(0.05)
    return value


class Shop:
    """`customers`, and version 1 of the model `churn` trained on it."""

    def __init__(self, db, rows=600, store_url=None):
        self.db = db
        db.create("customers", COLUMNS, customers(rows))
        self.table = self.scored = id3sql.Table(db.url, "customers")
        self.store = id3sql.Store(store_url or db.store_url)
        self.train()

    def train(self, **settings):
        return self.store.save("churn", id3sql.train(self.table, target="churned", **settings))

    def promote_another(self, **settings):
        version = self.train(**{"features": ["plan"], "classic": True} | settings)
        models.promote(self.store, f"churn@{version}", force=True)
        return version

    def score(self, model="churn", **options):
        return id3sql.score(self.store, model, self.scored, **{"into": "scores"} | options)

    def schedule(self, model="churn", **options):
        options = {"into": "scores", "every": "1s"} | options
        return schedules.add(self.store, model, self.table, **options)

    def insert(self, rows, table="customers"):
        self.db.execute(f"INSERT INTO {table} VALUES {', '.join(map(repr, rows))}")

    def churn_a_little(self):
        """Insert, update and delete one row each."""
        self.insert([(5000, "monthly", 1, "no")])
        (loyal,) = self.db.rows("SELECT MIN(id) FROM customers WHERE plan = 'forever' AND id > 9")
        self.db.execute(f"UPDATE customers SET plan = 'monthly', tenure = 2 WHERE id = {loyal[0]}")
        self.db.execute("DELETE FROM customers WHERE id = 7")

    def rename_plan(self, old="monthly", new="Monthly"):
        self.db.execute(f"UPDATE customers SET plan = '{new}' WHERE plan = '{old}'")

    def make_due(self):
        with self.store.database.engine.begin() as connection:
            connection.exec_driver_sql("UPDATE id3sql_schedules SET due_at = '2001-01-01 00:00:00'")

    def scores(self, table="scores"):
        rows = self.db.rows(f"SELECT id, prediction, node_id, model_version FROM {table}")
        return {row[0]: row[1:] for row in rows}

    def expected(self, model="churn", where=None):
        """What `scores` should give, worked out in Python."""
        version, tree = self.store.load_version(model)
        places = {row["id"]: tree.locate(row) for row in self.table.rows(where=where)}
        return {key: (place.label, place.id, version.number) for key, place in places.items()}

    def runs(self):
        return schedules.runs(self.store, limit=10_000)

    @contextmanager
    def holding_the_lock(self):
        """As a run into `scores` does."""
        with self.table.database.session() as session:
            job = ScoringJob.of(session, self.store, self.table, "scores")
            with session.lock(job.lock, 60, job.schema) as held:
                assert held
                yield

    def next_run(self):
        """The first run to start from now, once it has ended."""
        # Under the lock, so that none is in the midst of starting.
        with self.holding_the_lock():
            ((seen,),) = self.db.rows("SELECT MAX(id) FROM id3sql_runs")
        later = f"SELECT MIN(id) FROM id3sql_runs WHERE id > {seen} AND outcome <> 'running'"
        number = eventually(lambda: self.db.rows(later)[0][0])
        return next(run for run in self.runs() if run.id == number)

    def tick(self):
        """The schedule's next run, by whichever runner it has."""
        if schedules.list(self.store)[0].runner == "event":
            return self.next_run()
        self.make_due()
        schedules.run_due(self.store, self.db.url)
        return self.runs()[0]

    def problems(self, **options):
        """With a grace that no busy machine uses up."""
        healths = schedules.check(self.store, **{"grace": "1h"} | options)
        return " ".join(problem for health in healths for problem in health.problems)
