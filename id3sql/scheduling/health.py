"""What schedules have done, and whether they still do it. All of this needs only SELECT."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from id3sql.arguments import checked
from id3sql.display import Displayed
from id3sql.engines.database import Connectable, Database
from id3sql.engines.session import Session
from id3sql.errors import DatabaseError, UsageError
from id3sql.scheduling.copies import copy_problem, is_away
from id3sql.scheduling.event_builder import event_name
from id3sql.scheduling.events import events_in, has_event, is_outdated
from id3sql.scoring.job import ScoringJob, place_of
from id3sql.scoring.runner import RunManager
from id3sql.store import Store, tables
from id3sql.store.runs import Outcome, Runs, ScoringRun, find_runs, last_run
from id3sql.store.schedules import Runner, Schedule, find_schedules, schedule_named
from id3sql.store.tables import store_time
from id3sql.store.timetable import duration

_MIN_GRACE = timedelta(seconds=10)
_MAX_GRACE = timedelta(hours=1)
_RUN = tables.runs.c
_MAX_RUNS_TO_COUNT = 100


@dataclass(frozen=True, slots=True)
class Health:
    schedule: Schedule
    last_run: ScoringRun | None
    problems: tuple[str, ...]
    """Each with its mend; empty if all is well."""
    warnings: tuple[str, ...] = ()
    """Worth a look, though the schedule does its job."""

    @property
    def ok(self) -> bool:
        return not self.problems

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.schedule.name,
            "ok": self.ok,
            "paused": self.schedule.paused,
            "problems": list(self.problems),
            "warnings": list(self.warnings),
            "last_run": self.last_run and self.last_run.to_dict(),
        }


class Healths(Displayed, list[Health]):
    """By the schedule's name."""


def lateness(
    schedule: Schedule,
    now: datetime,
    last: ScoringRun | None,
    under_way: ScoringRun | None,
    grace: timedelta | None,
) -> str | None:
    """What to say of a schedule that is overdue.

    By default a tick may be one period late, from 10 seconds to an hour, and a run may take an
    hour. Twice the time of the last run comes on top.
    """
    due, usual = schedule.due_at, 2 * last.took if last else timedelta()
    if under_way is not None:
        if now <= under_way.started_at + (grace or _MAX_GRACE + usual):
            return None
        return f"overdue: a run has been under way for {now - under_way.started_at}."
    period = schedule.timetable.next_after(due) - due
    if now <= due + (grace or min(max(period, _MIN_GRACE), _MAX_GRACE) + usual):
        return None
    mend = "Check that `id3sql worker` is running."
    if schedule.runner is Runner.EVENT:
        mend = f"See the server's error log, and run `{schedule.resume_command}`."
    return f"overdue by {now - due}. {mend}"


@checked
def runs(store: Store, name: str | None = None, *, limit: int = 20) -> Runs:
    """The latest runs, newest first: all of them, or those on one schedule's scores table."""
    if not 0 < limit < 2**31:
        raise UsageError(f"--limit must be 1 or more, not {limit}.")
    with store.monitoring_session() as store_session:
        if name is None:
            return Runs(find_runs(store_session, limit=limit))
        destination = schedule_named(store_session, name).destination
        return Runs(find_runs(store_session, _RUN.destination == destination, limit=limit))


@checked
def check(
    store: Store,
    name: str | None = None,
    *,
    db: Connectable | None = None,
    grace: str | None = None,
) -> Healths:
    """The health of one schedule or of all. `grace`, such as "30m", is how late a run may be."""
    allowed = None if grace is None else timedelta(seconds=duration(grace, "--grace"))
    database = store.database if db is None else Database.of(db)
    with store.monitoring_session() as store_session:
        chosen = (
            find_schedules(store_session) if name is None else [schedule_named(store_session, name)]
        )
        return Healths(
            _Checkup(store, store_session, database, each).health(allowed) for each in chosen
        )


class _Checkup:
    def __init__(
        self, store: Store, store_session: Session, database: Database, schedule: Schedule
    ) -> None:
        self._store = store
        self._store_session = store_session
        self._database = database
        self._schedule = schedule
        self._on_its_table = _RUN.destination == schedule.destination
        self._its_own = self._on_its_table, _RUN.schedule == schedule.name

    def health(self, grace: timedelta | None) -> Health:
        schedule = self._schedule
        last = last_run(self._store_session, *self._its_own, _RUN.outcome != Outcome.RUNNING.value)
        if schedule.paused:
            return Health(schedule, last, ())
        problems = tuple(self._problems(last, grace))
        return Health(schedule, last, problems, tuple(self._warnings()))

    def _warnings(self) -> Iterator[str]:
        """Those of the run whose scores are published, whoever made it."""
        published = last_run(
            self._store_session, self._on_its_table, _RUN.outcome == Outcome.OK.value
        )
        yield from published.warnings if published else ()
        if is_outdated(self._schedule):
            yield "Its event was made by an earlier release. Run `id3sql db upgrade`."

    def _problems(self, last: ScoringRun | None, grace: timedelta | None) -> Iterator[str]:
        schedule, under_way = self._schedule, self._under_way()
        if not schedule.database and (
            problem := copy_problem(self._store_session, self._store, schedule)
        ):
            yield problem
            return
        has_died = under_way is not None and self._was_killed(under_way)
        if killed := self._killed_in_a_row(under_way if has_died else None):
            yield _killed_words(killed)
        elif last is not None and last.outcome is not Outcome.OK and not self._was_mended(last):
            verb = "failed" if last.outcome is Outcome.FAILED else f"was {last.outcome}"
            yield f"the last run {verb}: {last.error}"
        under_way = None if has_died else under_way
        if has_event(schedule) and (
            problem := events_in(self._store_session).problem(event_name(schedule))
        ):
            yield f"{problem}. With the scheduler on, `{schedule.resume_command}` puts it back."
        if has_event(schedule) and is_away(self._store_session, schedule):
            yield f"its event was made for {schedule.home!r}. Run `{schedule.resume_command}`."
        if late := lateness(schedule, store_time(self._store_session), last, under_way, grace):
            yield late

    def _under_way(self) -> ScoringRun | None:
        return last_run(
            self._store_session, self._on_its_table, _RUN.outcome == Outcome.RUNNING.value
        )

    def _killed_in_a_row(self, unmarked: ScoringRun | None) -> int:
        """How many of its latest runs died. `unmarked` has, but is still logged as running."""
        latest = find_runs(self._store_session, *self._its_own, limit=_MAX_RUNS_TO_COUNT)
        ended = [run for run in latest if run.outcome is not Outcome.RUNNING or run == unmarked]
        return len(
            [*takewhile(lambda run: run.outcome is Outcome.KILLED or run == unmarked, ended)]
        )

    def _was_mended(self, last: ScoringRun) -> bool:
        """A refusal is about the rows, so a later run by hand settles it. A failure may recur."""
        is_later_success = _RUN.id > last.id, _RUN.outcome == Outcome.OK.value
        return last.outcome is Outcome.REFUSED and bool(
            last_run(self._store_session, self._on_its_table, *is_later_success)
        )

    def _was_killed(self, run: ScoringRun) -> bool:
        """Whether nobody holds its lock. Where that cannot be seen, it is overdue in the end."""
        if place_of(self._database, self._store) == self._schedule.database:
            with suppress(DatabaseError), self._database.session() as session:
                job = ScoringJob.scheduled(self._database, session, self._schedule)
                with RunManager(self._store, session, self._store_session).try_turn(job) as held:
                    return held and self._under_way() == run
        return False


def _killed_words(runs: int) -> str:
    if runs == 1:
        return "the last run was killed. The next one will do its work."
    return (
        f"the last {runs} runs were killed, so the next is likely to be too. The server's error"
        " log, or the worker's, says what ends them; `id3sql score` by hand may too."
    )
