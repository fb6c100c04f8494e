"""Running schedules from Python, where the database cannot."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NoReturn

from id3sql.arguments import checked
from id3sql.engines.database import Connectable, Database
from id3sql.errors import Id3sqlError, RefusedError
from id3sql.scheduling.copies import copy_problem
from id3sql.scoring.job import ScoringJob, place_of
from id3sql.scoring.runner import scoring_in
from id3sql.sql.compose import Sql
from id3sql.store import Store
from id3sql.store.runs import ScoringRun
from id3sql.store.schedules import Runner, Schedule, find_schedules, schedule_into, set_due_sql
from id3sql.store.tables import store_time

_LONGEST_SLEEP = 5.0
"""Seconds until a new schedule is noticed, or a database that was away is tried again."""
_SHORTEST_SLEEP = 0.5


@dataclass(frozen=True, slots=True)
class Tick:
    """What came of a schedule that was due: a good run, or an error."""

    schedule: str | None
    """None where the schedules themselves could not be read."""
    run: ScoringRun | None = None
    error: Id3sqlError | None = None

    def to_dict(self) -> dict[str, Any]:
        run, error = self.run and self.run.to_dict(), self.error and str(self.error)
        return {"schedule": self.schedule, "run": run, "error": error}


@checked
def run_due(store: Store, db: Connectable | None = None) -> list[Tick]:
    """Run once each of the database's worker schedules that is due. `db` defaults to the store's.

    One that another worker is running is left to it. One that fails does not stop the rest.
    """
    return list(Worker(store, db).round())


@checked
def work(
    store: Store, db: Connectable | None = None, report: Callable[[Tick], object] = lambda _: None
) -> NoReturn:
    """Run schedules as they come due, until interrupted. It outlasts the database's restarts."""
    worker = Worker(store, db)
    worker.look()  # a wrong URL fails now, and is not tried for ever
    while True:
        try:
            for tick in worker.round():
                report(tick)
            sleep = worker.seconds_to_sleep()
        except Id3sqlError as error:
            report(Tick(None, error=error))
            sleep = _LONGEST_SLEEP
        time.sleep(sleep)


class Worker:
    """It keeps no connection and no state between rounds."""

    def __init__(self, store: Store, db: Connectable | None) -> None:
        self._store = store
        self._database = store.database if db is None else Database.of(db)

    def look(self) -> tuple[datetime, list[Schedule]]:
        """The time, and this worker's schedules, the soonest first."""
        with self._store.session() as store_session:
            own = filter(self._is_own, find_schedules(store_session))
            return store_time(store_session), sorted(own, key=lambda schedule: schedule.due_at)

    def round(self) -> Iterator[Tick]:
        now, schedules = self.look()
        for schedule in schedules:
            try:
                if schedule.due_at <= now and (run := self._run(schedule)):
                    yield Tick(schedule.name, run)
            except Id3sqlError as error:
                yield Tick(schedule.name, error=error)

    def seconds_to_sleep(self) -> float:
        now, schedules = self.look()
        waits = [(schedule.due_at - now).total_seconds() for schedule in schedules]
        # One that is still due is with another worker, or its database is away.
        return min([_LONGEST_SLEEP, *(wait - _SHORTEST_SLEEP if wait > 0 else 1 for wait in waits)])

    def _is_own(self, schedule: Schedule) -> bool:
        is_here = schedule.database == place_of(self._database, self._store)
        return is_here and schedule.runner is Runner.WORKER and not schedule.paused

    def _run(self, seen: Schedule) -> ScoringRun | None:
        with scoring_in(self._database, self._store) as manager:
            store_session, job = (
                manager.store_session,
                ScoringJob.scheduled(self._database, manager.session, seen),
            )

            def move_on() -> list[Sql]:
                due_at = seen.timetable.next_after(store_time(store_session)).replace(tzinfo=None)
                return [
                    set_due_sql(store_session.dialect, seen, store_session.dialect.moment(due_at))
                ]

            if problem := copy_problem(manager.session, self._store, seen):
                store_session.run(move_on()[0])
                raise RefusedError(problem)
            with manager.try_turn(job) as held:
                # Another worker may have run this very tick since it was read.
                if not held or schedule_into(store_session, seen.destination) != seen:
                    return None
                return manager.run(job, seen.reference, runner=Runner.WORKER, at_end=move_on)
