"""One trial: a job meets a fault while a reader watches, and then runs again."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress

import sqlalchemy as sa

import id3sql
from id3sql.workflows import schedules
from tests.faults import victim
from tests.faults.victim import Aim, Fault, Victim
from tests.locks import Deadlocker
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
SIGNS = {
    "cut connection": "lost connection|gone away|was killed|terminating connection|closed the",
    "full disk": "disk",
    "deadlock": "deadlock",
    "lock timeout": "lock (wait )?timeout|is locked",
}
"""What the driver says when a fault has struck."""
# On MySQL, the table that an UPDATE or a DELETE writes may come last in a join.
_WRITE = r"(INSERT INTO|CREATE TABLE( IF NOT EXISTS)?|(UPDATE|DELETE)(?s:.*))"


class Trials:
    def __init__(self, db, job, chance, server=None):
        self._db = db
        self._job = job
        self._chance = chance
        self._server = server
        self._shop = Shop(db, ROWS)
        self._shop.score()
        self._statements = None

    def run(self, fault, mid_write):
        """Gives whether the fault struck. All else must hold even if it did not."""
        shop, db, job = self._shop, self._db, self._job
        if self._statements is None:
            self._rehearse()
        with self._set_up():
            trees, scores = self._trees(), self._scores()
            source = db.rows("SELECT * FROM customers ORDER BY id")
            sound_trees, sound_scores = [*trees.values()], [scores]
            if JOBS[job] is victim.train:
                sound_trees.append(id3sql.train(shop.table, target="churned"))
                if fault == "dropped column":  # it may go before training has looked
                    sound_trees.append(id3sql.train(shop.table, target="churned", exclude=["plan"]))
            if trees:
                sound_scores.append(shop.expected())
            if job == "promote":
                sound_scores.append(shop.expected("churn@latest"))
            with self._watching(sound_trees, sound_scores, may_fail=fault in OUTAGES):
                has_struck, *endings = self._strike(fault, mid_write)
            print(f"{fault} in {job}: {endings[0].how}{'' if has_struck else ', but it missed'}")
            assert all(each.how != "crash" for each in endings), endings

            after = self._trees()
            assert all(after[number] == tree for number, tree in trees.items())
            assert all(tree in sound_trees for tree in after.values())
            assert db.rows("SELECT * FROM customers ORDER BY id") == source
            if JOBS[job] in (victim.train, victim.save):
                assert len(after) >= len(trees) + sum(each.how == "done" for each in endings)
            elif job != "promote" and endings[0].how == "done":
                assert self._scores() == sound_scores[-1]
            if job == "promote":
                self._check_schedule_follows()
            self._succeed()
            shop.store.check()
        self._check_scoring_goes_on()
        return has_struck

    def _rehearse(self):
        """Learn what the job sends, so as to aim at it."""
        with self._set_up():
            self._statements = self._succeed().statements
        is_scoring = JOBS[self._job] in (victim.score, victim.work)
        tables = "scores" if is_scoring else "|".join(self._store_tables())
        # Writes of no rows only try a grant.
        self._after_a_write = Aim(rf"^\s*({_WRITE} \W?({tables})\b(?!.*WHERE 1 = 0)|ALTER EVENT)")
        if self._job in ("score", "work"):
            # A pattern that missed the update or the delete would never split a merge.
            assert self._after_a_write.count(self._statements) >= 3, self._statements

    @contextmanager
    def _set_up(self):
        """New rows, and whatever else gives the job something to do."""
        shop, db, job = self._shop, self._db, self._job
        if job == "work":
            shop.schedule(every="1d", runner="worker")
            shop.make_due()
        self._draw_rows()
        self._load_source()
        if job == "promote":
            shop.train(max_depth=self._chance.choice([2, 3]))
            shop.schedule()
        if job in ("first score", "migrate"):
            db.execute("DROP TABLE IF EXISTS scores")
        if job == "migrate":
            for name in sa.inspect(db.engine).get_view_names():
                db.execute(f"DROP VIEW {name}")
            for name in self._store_tables():
                db.execute(f"DROP TABLE {name}")
        yield
        if job in ("promote", "work"):
            schedules.remove(shop.store, "scores")

    def _draw_rows(self):
        """As many as before, so that a merge has some each to update, delete and insert."""
        candidates = list(customers(ROWS + ROWS // 10, seed=self._chance.random()))
        self._rows = sorted(self._chance.sample(candidates, ROWS))

    def _load_source(self):
        self._db.create("customers", COLUMNS, self._rows)

    def _store_tables(self):
        names = sa.inspect(self._db.engine).get_table_names()
        return [name for name in names if name.startswith("id3sql_")]

    def _strike(self, fault, mid_write):
        """Gives whether it struck, and then how each process ended."""
        chance, aim = self._chance, self._after_a_write if mid_write else Aim()
        match fault:
            case "kill":
                ending = self._start(self._fault(fault, aim)).ending()
                return ending.how == "killed", ending
            case "timed kill":
                during, delay = Aim(before=aim.after), chance.uniform(0.0001, 0.002)
                ending = self._start(self._fault(fault, during, delay)).ending()
                return ending.how == "killed", ending
            case "cut connection":
                ending = self._start(self._fault(fault, aim)).ending()
            case "full disk":
                room = chance.choice([0, 4096, self._db.path.stat().st_size // 2])
                ending = self._start(self._fault(fault, aim, room)).ending()
            case "deadlock":
                rival = self._deadlocker()
                running = self._start()
                rival.strike()
                ending = running.ending()
                assert ending.how == "done", ending
            case "lock timeout":
                ending = self._time_out()
            case "restart":
                return self._interrupt(aim, self._crash, patience=None)
            case "dropped column":
                drop = "ALTER TABLE customers DROP COLUMN plan"
                before_a_read = Aim(before=r"FROM \W?customers")
                # The job may hold a lock that the drop waits for, which is then a miss.
                result = self._interrupt(before_a_read, lambda: self._db.execute(drop), patience=2)
                self._load_source()
                return result
            case "two at once":
                return self._race(mid_write)
        return ending.met(SIGNS[fault]), ending

    def _fault(self, kind, aim, amount=0):
        gaps = aim.count(self._statements)
        assert gaps, f"The job sends nothing that fits {aim}."
        return Fault(kind, aim, self._chance.randrange(gaps), amount)

    def _interrupt(self, aim, action, patience):
        """It has struck if the action was over while the job stood still."""
        running = self._start(self._fault("pause", aim))
        if not running.has_paused():
            return False, running.ending()
        with ThreadPoolExecutor(1) as thread:
            acting = thread.submit(action)
            has_struck = bool(wait([acting], patience).done)
            running.go_on()
            ending = running.ending()
        acting.result()
        return has_struck, ending

    def _crash(self):
        self._server.kill()
        self._server.start()

    def _race(self, mid_write):
        """The second starts while the first is half way, or else both start together."""
        shop, is_work = self._shop, self._job == "work"
        before = len(shop.runs()) if is_work else 0
        at_start = Fault("pause")
        first = self._start(self._fault("pause", self._after_a_write) if mid_write else at_start)
        assert first.has_paused(), first.ending()
        second = self._start(at_start)
        assert second.has_paused(), second.ending()
        second.go_on()
        second.stirs_within(0.3 if mid_write else 0)
        first.go_on()
        endings = first.ending(), second.ending()
        assert [each.how for each in endings] == ["done", "done"], endings
        assert not is_work or len(shop.runs()) == before + 1
        return True, *endings

    def _last_key_to_go(self):
        """When a merge comes to its row, it has written others, in whatever order it works."""
        return max(self._shop.scores().keys() - {row[0] for row in self._rows})

    def _deadlocker(self):
        return Deadlocker(self._db, first=0, second=self._last_key_to_go())

    @contextmanager
    def _holding_a_row(self):
        with self._db.engine.connect() as holder:
            row = f"SELECT 1 FROM scores WHERE id = {self._last_key_to_go()}"
            if self._db.name == "sqlite":  # where a reader keeps a writer from committing
                holder.exec_driver_sql("BEGIN")
                holder.exec_driver_sql(row).all()
            else:
                holder.exec_driver_sql(f"{row} FOR UPDATE")
            yield holder

    def _time_out(self):
        old, is_sqlite = self._scores(), self._db.name == "sqlite"
        running = self._start(Fault("short waits", self._after_a_write if is_sqlite else Aim()))
        assert running.has_paused(), running.ending()
        with self._holding_a_row():
            running.go_on()
            ending = running.ending()
        assert ("kept writing" if is_sqlite else "held a lock") in ending.message, ending
        assert self._scores() == old
        return ending

    def _check_scoring_goes_on(self):
        shop = self._shop
        shop.score()
        assert shop.scores() == shop.expected()
        assert "running" not in {run.outcome for run in shop.runs()}

    def _check_schedule_follows(self):
        shop = self._shop
        if schedules.list(shop.store)[0].runner == "event":
            run = shop.next_run()
        else:
            shop.make_due()
            run = schedules.run_due(shop.store)[0].run
        assert (run.outcome, run.version) == ("ok", shop.store.version("churn").number)

    def _start(self, fault=None):
        return Victim(JOBS[self._job], self._db.url, fault)

    def _succeed(self):
        ending = self._start().ending()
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
        store, had_models = self._shop.store, self._job != "migrate"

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
            start = time.monotonic()
            try:
                # Less often as time passes, since a long trial is mostly spent waiting.
                while not done.wait(0.002 + (time.monotonic() - start) / 50):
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
