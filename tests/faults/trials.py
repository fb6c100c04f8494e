"""One trial: a job meets a fault while a reader watches, and then runs again."""

import itertools
import threading
from contextlib import contextmanager, suppress

import sqlalchemy as sa

import id3sql
from id3sql.workflows import schedules
from tests.faults import victim
from tests.faults.victim import Fault, Victim
from tests.locks import Deadlocker
from tests.servers.database import changed_url
from tests.shop import COLUMNS, Shop, customers

ROWS = 400
JOBS = {
    "train": victim.train,
    "save": victim.save,
    "promote": victim.promote,
    "migrate": victim.train,
    "first score": victim.score,
    "score": victim.score,
    "work": victim.work,
}
OUTAGES = ("restart", "full disk")
"""Faults under which the reader may fail, as long as it sees nothing wrong."""


class Trials:
    def __init__(self, db, chance, server=None):
        self._db = db
        self._chance = chance
        self._server = server
        self._shop = Shop(db, ROWS)
        self._shop.score()
        self._lengths = {}
        self._first_keys = itertools.cycle([30, 20, 10, 0])

    def run(self, fault, job):
        """Gives how the job ended."""
        shop, db = self._shop, self._db
        if job not in self._lengths:
            with self._set_up(job):
                self._lengths[job] = self._succeed(job).statements
        with self._set_up(job):
            trees, scores = self._trees(), self._scores()
            source = db.rows("SELECT * FROM customers ORDER BY id")
            sound_trees = [*trees.values(), id3sql.train(shop.table, target="churned")]
            if fault == "dropped column":  # it may go before training has looked
                sound_trees.append(id3sql.train(shop.table, target="churned", exclude=["plan"]))
            sound_scores = [scores, shop.expected()] if trees else [scores]
            if job == "promote":
                sound_scores.append(shop.expected("churn@latest"))
            with self._watching(sound_trees, sound_scores, may_fail=fault in OUTAGES):
                endings = self._strike(fault, job)
            assert all(each.how != "crash" for each in endings), endings

            after = self._trees()
            assert all(after[number] == tree for number, tree in trees.items())
            assert all(tree in sound_trees for tree in after.values())
            assert db.rows("SELECT * FROM customers ORDER BY id") == source
            if JOBS[job] in (victim.train, victim.save):
                assert len(after) >= len(trees) + sum(each.how == "done" for each in endings)
            if job == "promote":
                self._check_schedule_follows()
            self._succeed(job)
            shop.store.check()
        shop.score()
        assert shop.scores() == shop.expected()
        assert "running" not in {run.outcome for run in shop.runs()}
        return endings[0].how

    @contextmanager
    def _set_up(self, job):
        """New rows, and whatever else gives the job something to do."""
        shop, db = self._shop, self._db
        self._rows = list(customers(ROWS, next(self._first_keys), self._chance.random()))
        self._load_source()
        if job == "promote":
            shop.train(max_depth=self._chance.choice([2, 3]))
        elif job == "first score":
            db.execute("DROP TABLE scores")
        elif job == "migrate":
            db.execute("DROP VIEW id3sql_rules")
            for name in sa.inspect(db.engine).get_table_names():
                if name.startswith("id3sql_"):
                    db.execute(f"DROP TABLE {name}")
        if job == "promote":
            shop.schedule()
        elif job == "work":
            shop.schedule(every="1d", runner="worker")
            db.execute("DELETE FROM scores WHERE id % 2 = 0")
            shop.make_due()
        yield
        if job in ("promote", "work"):
            schedules.remove(shop.store, "scores")

    def _load_source(self):
        self._db.create("customers", COLUMNS, self._rows)

    def _strike(self, fault, job):
        chance, url = self._chance, self._db.url
        statement = chance.randrange(self._lengths[job])

        def meet(kind, amount=0, on_signal=None):
            return [Victim(JOBS[job], url, Fault(kind, statement, amount)).ending(on_signal)]

        match fault:
            case "kill" | "cut connection":
                return meet(fault)
            case "timed kill":
                return meet(fault, chance.uniform(0, 0.01))
            case "full disk":
                return meet(fault, chance.choice([0, 4096, self._db.path.stat().st_size // 2]))
            case "restart":
                return meet("signal", 300, lambda: (self._server.kill(), self._server.start()))
            case "dropped column":
                drop = "ALTER TABLE customers DROP COLUMN plan"
                endings = meet("signal", 0.5, lambda: self._db.execute(drop))
                self._load_source()
                return endings
            case "two at once":
                return self._race(job)
            case "deadlock" | "lock timeout":
                return self._contend(fault)

    def _race(self, job):
        shop = self._shop
        before = len(shop.runs()) if job == "work" else 0
        endings = [each.ending() for each in [Victim(JOBS[job], self._db.url) for _ in range(2)]]
        assert [each.how for each in endings] == ["done", "done"], endings
        assert job != "work" or len(shop.runs()) == before + 1
        return endings

    def _contend(self, fault):
        db = self._db
        gone = sorted(self._shop.scores().keys() - self._shop.expected().keys())
        if fault == "lock timeout":
            url = changed_url(db.url, query={"init_command": "SET innodb_lock_wait_timeout = 1"})
            with db.engine.connect() as holder:
                holder.exec_driver_sql("SELECT 1 FROM scores WHERE id > 200 FOR UPDATE")
                ending = Victim(victim.score, url).ending()
            assert "held a lock" in ending.message
            return [ending]
        rival = Deadlocker(db, *gone[:2])
        running = Victim(victim.score, db.url)
        rival.strike()
        ending = running.ending()
        assert ending.how == "done", ending
        return [ending]

    def _check_schedule_follows(self):
        shop = self._shop
        if schedules.list(shop.store)[0].runner == "event":
            run = shop.next_run()
        else:
            shop.make_due()
            run = schedules.run_due(shop.store)[0].run
        assert (run.outcome, run.version) == ("ok", shop.store.version("churn").number)

    def _succeed(self, job):
        ending = Victim(JOBS[job], self._db.url).ending()
        assert ending.how == "done", ending
        return ending

    def _trees(self):
        store = self._shop.store
        return {each.number: store.load(str(each)) for each in store.versions()}

    def _scores(self):
        return self._shop.scores() if sa.inspect(self._db.engine).has_table("scores") else None

    @contextmanager
    def _watching(self, sound_trees, sound_scores, *, may_fail):
        wrong, done = [], threading.Event()
        store, had_models = self._shop.store, len(sound_trees) > 1

        # The test's own connection may raise the driver's errors, but id3sql only its own.
        plain_errors = sa.exc.DBAPIError, self._db.engine.dialect.loaded_dbapi.Error

        def look(may_fail):
            with suppress(*plain_errors if may_fail else ()):
                if self._scores() not in sound_scores:
                    wrong.append("partial scores")
            with suppress(*[id3sql.DatabaseError] if may_fail else ()):
                if had_models or store.versions():
                    trees = map(store.load, ("churn", "churn@latest"))
                    wrong.extend("a partial model" for tree in trees if tree not in sound_trees)

        def watch():
            try:
                while not done.wait(0.002):
                    look(may_fail)
                look(may_fail=False)
            except Exception as error:
                wrong.append(error)

        reader = threading.Thread(target=watch)
        reader.start()
        try:
            yield
        finally:
            done.set()
            reader.join()
        assert wrong == []
