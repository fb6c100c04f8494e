"""One trial of an event's run. It has no process to pause, so a held row stops it mid-merge."""

from contextlib import ExitStack

from id3sql.workflows import schedules
from tests.faults.trials import OUTAGES, Trials
from tests.locks import last_deadlock, waiting_for_scores
from tests.shop import eventually


class EventTrials(Trials):
    def run(self, fault, mid_write):
        """Gives True: each fault has to leave its mark on the run that it was aimed at."""
        shop, db = self._shop, self._db
        shop.schedule(runner="event")
        trees, old = [*self._trees().values()], shop.scores()
        with ExitStack() as trial:
            with shop.holding_the_lock():
                self._draw_rows()
                self._load_source()
                new, earlier = shop.expected(), {run.id for run in shop.runs()}
                trial.enter_context(self._watching(trees, [old, new], may_fail=fault in OUTAGES))
                if fault == "lock timeout":
                    db.execute("SET GLOBAL innodb_lock_wait_timeout = 1")
                    trial.callback(db.execute, "SET GLOBAL innodb_lock_wait_timeout = DEFAULT")
                if fault == "deadlock":
                    rival = self._deadlocker()
                else:
                    holder = trial.enter_context(self._holding_a_row())

            def first_to_end():
                later = [run for run in shop.runs() if run.id not in earlier]
                return later and later[-1].outcome != "running" and later[-1]

            match fault:
                case "cut connection":
                    db.execute(f"KILL {eventually(lambda: waiting_for_scores(db))}")
                    assert eventually(first_to_end).outcome == "killed"
                    assert shop.scores() == old
                case "restart":
                    eventually(lambda: waiting_for_scores(db))
                    self._crash()
                    holder.invalidate()
                    assert eventually(first_to_end).outcome == "killed"
                case "deadlock":
                    before = last_deadlock(db)
                    assert rival.strike()
                    assert last_deadlock(db) not in (None, before)
                    assert eventually(first_to_end).outcome == "ok"
                    assert shop.scores() == new
                case "lock timeout":
                    run = eventually(first_to_end)
                    assert run.outcome == "failed" and "Lock wait timeout" in run.error
                    assert shop.scores() == old
        print(f"{fault} in event: {first_to_end().outcome}")

        run = shop.next_run()
        assert (run.runner, run.outcome) == ("event", "ok")
        assert shop.scores() == new
        assert shop.problems() == ""
        assert db.rows("SELECT * FROM customers ORDER BY id") == self._rows
        shop.store.check()
        schedules.remove(shop.store, "scores")
        self._check_scoring_goes_on()
        return True
