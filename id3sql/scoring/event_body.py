"""The steps of a run as the body of an event, which needs no Python to run them."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from id3sql.engines.base import Dialect
from id3sql.engines.compose import Sql, sql
from id3sql.engines.events import Block, Events
from id3sql.scoring.jobs import Job
from id3sql.scoring.running import TRIES, committed_with, refusal_advice
from id3sql.scoring.steps import Atomic, Attempt, Check, If, Run, Steps
from id3sql.scoring.tally import TALLY_TABLE
from id3sql.store.runs import Outcome, RunLog
from id3sql.store.schedules import Runner, Schedule, is_due_sql, set_due_sql
from id3sql.store.versions import live_version_sql


class EventBody:
    def __init__(self, events: Events, dialect: Dialect, schedule: Schedule, job: Job) -> None:
        self._events = events
        self._dialect = dialect
        self._schedule = schedule
        self._job = job
        self._log = RunLog(dialect, schedule.destination)
        self._run, self._version, self._written, self._reason, self._clock = (
            events.variable(Sql(name)) for name in ("run", "version", "written", "reason", "clock")
        )

    def holding(self, versions: Mapping[int, Steps], now: datetime) -> Block:
        """A body that runs the steps of whichever of these versions is live, or pinned."""
        events, dialect, schedule = self._events, self._dialect, self._schedule
        version = schedule.pinned_version or live_version_sql(dialect, schedule.model)
        start = self._log.start(
            schedule.into, schedule.name, Runner.EVENT, schedule.model, self._version
        )
        next_due = events.moment_at(schedule.timetable.next_as_sql(self._clock, now))
        move_on = [
            events.assign(self._clock, dialect.seconds(dialect.now)),
            set_due_sql(dialect, schedule, next_due),
        ]
        work = [
            events.assign(self._version, version),
            *events.atomic(start),
            events.assign(self._run, self._log.current),
            *self._publishing(versions, move_on),
        ]
        on_error = [self._log.fail(self._run, Outcome.FAILED, events.error)]
        # One that finds the lock taken, or cannot even log, stays due and shows as overdue.
        was_logged = sql("{} IS NOT NULL", self._run)
        run = [events.guarded(work, on_error), events.branch(was_logged, move_on)]
        if_due = events.branch(is_due_sql(dialect, schedule), run)
        return [events.locked(self._job.schema, self._job.lock, [if_due])]

    def _publishing(self, versions: Mapping[int, Steps], move_on: Block) -> Block:
        events = self._events
        mend = f"Run `{self._schedule.resume_command}`."
        rows = sql("(SELECT total FROM {})", TALLY_TABLE)
        with_scores = [self._log.succeed(self._run, rows, self._written), *move_on]
        block = self._ending(Outcome.FAILED, f"The event lacks the live version. {mend}")
        for number, steps in versions.items():
            statements = self._statements(committed_with(steps, with_scores))
            attempt = [events.assign(self._written, 0), *statements]
            patiently = events.retrying(attempt, self._dialect.passing_errors, TRIES)
            block = [events.branch(sql("{} = {}", self._version, number), patiently, block)]
        is_gone = f"The scores table {self._job.into!r} was dropped or replaced. {mend}"
        is_there = events.is_scores_table(self._job.scores_name)
        return [events.branch(is_there, block, self._ending(Outcome.FAILED, is_gone))]

    def _statements(self, steps: Steps) -> list[Sql]:
        return list(self._translated(steps))

    def _translated(self, steps: Steps) -> Iterator[Sql]:
        events = self._events
        for step in steps:
            match step:
                case Run(statement, writes_scores):
                    yield statement
                    if writes_scores:
                        more = sql("{} + {}", self._written, events.rows_written)
                        yield events.assign(self._written, more)
                case If(condition, then, otherwise):
                    yield events.branch(condition, *map(self._statements, (then, otherwise)))
                case Attempt(first, errors, fallback):
                    yield from events.attempt(
                        self._statements(first), errors, self._statements(fallback)
                    )
                case Check(query, refuses):
                    yield events.assign(self._reason, query)
                    yield events.branch(sql("{} IS NOT NULL", self._reason), self._stop(refuses))
                case Atomic(inner):
                    yield from events.atomic(self._statements(inner))

    def _stop(self, refuses: bool) -> Block:
        if not refuses:
            return self._ending(Outcome.FAILED, self._reason)
        advice = self._dialect.text(f" {refusal_advice(self._job)}")
        return self._ending(Outcome.REFUSED, self._dialect.concat([self._reason, advice]))

    def _ending(self, outcome: Outcome, error: str) -> Block:
        return [self._log.fail(self._run, outcome, error), self._events.stop]
