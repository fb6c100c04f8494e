"""The steps of a run as the body of an event, which needs no Python to run them."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from id3sql.engines.base import Dialect
from id3sql.engines.compose import NULL, Sql, sql
from id3sql.engines.events import Block, Events
from id3sql.engines.writing import TableName
from id3sql.scoring.jobs import Job
from id3sql.scoring.running import TRIES, refusal_advice
from id3sql.scoring.steps import (
    Action,
    Atomic,
    Attempt,
    Call,
    Check,
    If,
    Run,
    RunDynamic,
    Steps,
    committed_with,
)
from id3sql.scoring.tally import TALLY_TABLE
from id3sql.store.runs import Outcome, RunLog
from id3sql.store.schedules import Runner, Schedule, is_due_sql, set_due_sql
from id3sql.store.versions import live_version_sql

EVENT_FORMAT = 2
"""Raised whenever `db upgrade` should make existing events afresh."""


class EventBody:
    def __init__(self, events: Events, dialect: Dialect, schedule: Schedule, job: Job) -> None:
        self.events = events
        self._dialect = dialect
        self.schedule = schedule
        self.job = job
        self._log = RunLog(dialect, schedule.destination)
        self._run, self._version, self._written, self._warnings, self._reason, self._clock = (
            events.variable(Sql(name))
            for name in ("run", "version", "written", "warnings", "reason", "clock")
        )
        self.last_rows = events.variable(Sql("last_rows"))
        """Holds `RunLog.last_rows` while the steps run."""
        self.mend = f"Run `{schedule.resume_command}`."

    def holding(self, versions: Mapping[int, Steps], now: datetime, is_at_home: Sql) -> Block:
        """A body that runs the steps of whichever of these versions is live, or pinned.

        A copy in another database only logs that it is one, in its own store and under its lock.
        """
        events = self.events
        next_due = events.moment_at(self.schedule.timetable.next_as_sql(self._clock, now))
        move_on = [
            events.assign(self._clock, self._dialect.seconds(self._dialect.now)),
            set_due_sql(self._dialect, self.schedule, next_due),
        ]
        is_copy = f"The event was made for another database, and copied to this one. {self.mend}"
        at_home = self._tick(self.job.schema, self._publishing(versions, move_on), move_on)
        elsewhere = self._tick((), self._ending(Outcome.FAILED, is_copy), move_on)
        return [events.branch(is_at_home, [at_home], [elsewhere])]

    def _tick(self, lock_schema: TableName, work: Block, move_on: Block) -> Sql:
        events, dialect, schedule = self.events, self._dialect, self.schedule
        version = schedule.pinned_version or live_version_sql(dialect, schedule.model)
        start = self._log.start(
            schedule.into, schedule.name, Runner.EVENT, schedule.model, self._version
        )
        logged = [
            events.assign(self._version, version),
            *events.atomic(start),
            events.assign(self._run, self._log.current),
            *work,
        ]
        on_error = [self._log.fail(self._run, Outcome.FAILED, events.error)]
        # One that finds the lock taken, or cannot even log, stays due and shows as overdue.
        was_logged = sql("{} IS NOT NULL", self._run)
        run = [events.guarded(logged, on_error), events.branch(was_logged, move_on)]
        if_due = events.branch(is_due_sql(dialect, schedule), run)
        return events.locked(lock_schema, self.job.lock, [if_due])

    def _publishing(self, versions: Mapping[int, Steps], move_on: Block) -> Block:
        events = self.events
        rows = sql("(SELECT total FROM {})", TALLY_TABLE)
        success = self._log.succeed(self._run, rows, self._written, self._warnings)
        reset = [events.assign(self._written, 0), events.assign(self._warnings, NULL)]
        block = self._ending(Outcome.FAILED, f"The event lacks the live version. {self.mend}")
        for number, steps in versions.items():
            statements = self._statements(committed_with(steps, [*map(Run, [success, *move_on])]))
            patiently = events.retrying([*reset, *statements], self._dialect.passing_errors, TRIES)
            block = [events.branch(sql("{} = {}", self._version, number), patiently, block)]
        return [events.assign(self.last_rows, self._log.last_rows), *block]

    def _statements(self, steps: Steps) -> list[Sql]:
        return list(self._translated(steps))

    def _translated(self, steps: Steps) -> Iterator[Sql]:
        events, text = self.events, self._dialect.text
        count = [events.assign(self._written, sql("{} + {}", self._written, events.rows_written))]
        for step in steps:
            match step:
                case Run(statement, writes_scores):
                    yield from [statement, *count * writes_scores]
                case RunDynamic(start, query, end, writes_scores):
                    parts = text(start), sql("({})", query), text(end)
                    yield from events.dynamic(parts, count * writes_scores)
                case If(condition, then):
                    yield events.branch(condition, self._statements(then))
                case Attempt(first, errors, fallback):
                    yield from events.attempt(
                        self._statements(first), errors, self._statements(fallback)
                    )
                case Check(query, action):
                    yield events.assign(self._reason, query)
                    yield events.branch(sql("{} IS NOT NULL", self._reason), self._acting(action))
                case Atomic(inner):
                    yield from events.atomic(self._statements(inner))
                case Call():
                    raise TypeError("An event cannot call Python.")

    def _acting(self, action: Action) -> Block:
        if action is Action.WARN:
            return [self.events.add_line(self._warnings, self._reason)]
        if action is Action.FAIL:
            return self._ending(Outcome.FAILED, self._reason)
        advice = self._dialect.text(f" {refusal_advice(self.job)}")
        return self._ending(Outcome.REFUSED, self._dialect.concat([self._reason, advice]))

    def _ending(self, outcome: Outcome, error: str) -> Block:
        return [self._log.fail(self._run, outcome, error), self.events.stop]
