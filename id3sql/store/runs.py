"""The log of scoring runs."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, delete, select

from id3sql.display import Displayed
from id3sql.engines.session import Session
from id3sql.sql.compose import NULL, Part, Sql, join, sql
from id3sql.sql.dialect import Dialect
from id3sql.store.tables import plain_text, runs, utc_now

KEPT_RUNS = 1000
"""For each scores table, this many good runs are kept, and as many of the others."""
KEPT_FOR = timedelta(days=400)
"""How long runs that belong to no schedule are kept."""

_LONGEST_ERROR = 2000


class Outcome(StrEnum):
    RUNNING = "running"
    OK = "ok"
    REFUSED = "refused"
    FAILED = "failed"
    KILLED = "killed"


@dataclass(frozen=True, slots=True)
class ScoringRun(Displayed):
    """One attempt to make a scores table match its source."""

    id: int
    scores_table: str
    schedule: str | None
    runner: str
    """`command`, `event` or `worker`."""
    model: str
    version: int | None
    started_at: datetime
    ended_at: datetime | None
    rows: int | None
    """The source's rows, all of which have a score after the run."""
    rows_written: int | None
    """Scores that were added, changed or removed."""
    outcome: Outcome
    error: str | None
    warnings: tuple[str, ...] = ()
    """What the checks found, and published all the same."""

    @property
    def took(self) -> timedelta:
        return (self.ended_at or self.started_at) - self.started_at

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self) | {"warnings": list(self.warnings)}
        return {
            name: value.isoformat() if isinstance(value, datetime) else value
            for name, value in fields.items()
        }


class Runs(Displayed, list[ScoringRun]):
    """The latest first."""


class RunLog:
    """The statements that log runs on one scores table, for Python and for events alike.

    They are for the holder of that table's lock, whose run is the only one under way.
    """

    def __init__(self, dialect: Dialect, destination: str) -> None:
        self._dialect = dialect
        self._destination = dialect.text(destination)
        self._table = dialect.quote(runs.name)

    def start(
        self, scores_table: str, schedule: str | None, runner: str, model: str, version: Part
    ) -> list[Sql]:
        text = self._dialect.text
        values = {
            "destination": self._destination,
            "scores_table": text(scores_table),
            "schedule": NULL if schedule is None else text(schedule),
            "runner": text(runner),
            "model": text(model),
            "version": version,
            "started_at": self._dialect.now,
            "outcome": text(Outcome.RUNNING),
        }
        names = join(map(self._dialect.quote, values))
        return [
            sql(
                "UPDATE {} SET outcome = {}, error = {} WHERE {}",
                self._table,
                text(Outcome.KILLED),
                text("The run's process, connection or server ended before it did."),
                self._with_outcome("=", Outcome.RUNNING),
            ),
            *(self._trim(self._with_outcome(test, Outcome.OK)) for test in ("=", "<>")),
            sql("INSERT INTO {} ({}) VALUES ({})", self._table, names, join(values.values())),
        ]

    @property
    def current(self) -> Sql:
        """A query for the id of the run that has just started."""
        running = self._with_outcome("=", Outcome.RUNNING)
        return sql("SELECT MAX(id) FROM {} WHERE {}", self._table, running)

    @property
    def last_rows(self) -> Sql:
        """A query for the source's rows at the last good run, if there was one."""
        good = self._with_outcome("=", Outcome.OK)
        return sql("SELECT row_count FROM {} WHERE {} ORDER BY id DESC LIMIT 1", self._table, good)

    @property
    def last_good(self) -> Sql:
        """A query for the id of the last good run."""
        good = self._with_outcome("=", Outcome.OK)
        return sql("SELECT MAX(id) FROM {} WHERE {}", self._table, good)

    def succeed(self, run: Part, rows: Part, written: Part, warnings: Sql) -> Sql:
        """The warnings are a text with one on each line, or NULL."""
        return sql(
            "UPDATE {} SET outcome = {}, ended_at = {}, row_count = {}, rows_written = {},"
            " error = {} WHERE id = {}",
            self._table,
            self._dialect.text(Outcome.OK),
            self._dialect.now,
            rows,
            written,
            warnings,
            run,
        )

    def fail(self, run: Part, outcome: Outcome, error: str) -> Sql:
        """A run that has published stays a good one. The error is SQL, or else plain text."""
        text = self._dialect.text
        return sql(
            "UPDATE {} SET outcome = {}, ended_at = {}, rows_written = 0, error = {}"
            " WHERE id = {} AND outcome <> {}",
            self._table,
            text(outcome),
            self._dialect.now,
            error if isinstance(error, Sql) else text(plain_text(error)[:_LONGEST_ERROR]),
            run,
            text(Outcome.OK),
        )

    def _with_outcome(self, test: str, outcome: Outcome) -> Sql:
        word = self._dialect.text(outcome)
        return sql("destination = {} AND outcome {} {}", self._destination, Sql(test), word)

    def _trim(self, these: Sql) -> Sql:
        return sql(
            "DELETE FROM {table} WHERE {these} AND id <= (SELECT id FROM (SELECT id FROM {table}"
            " WHERE {these} ORDER BY id DESC LIMIT 1 OFFSET {kept}) AS oldest)",
            table=self._table,
            these=these,
            kept=KEPT_RUNS - 1,
        )


def forget_old_runs(session: Session) -> None:
    """So that scoring into a new table every day does not grow the log without end."""
    is_old = runs.c.started_at < utc_now() - KEPT_FOR
    session.run(delete(runs).where(runs.c.schedule.is_(None), is_old))


def find_runs(session: Session, *conditions: ColumnElement[bool], limit: int) -> list[ScoringRun]:
    """Newest first."""
    found = select(runs).where(*conditions).order_by(runs.c.id.desc()).limit(limit)
    return [
        ScoringRun(
            id=row.id,
            scores_table=row.scores_table,
            schedule=row.schedule,
            runner=row.runner,
            model=row.model,
            version=row.version,
            started_at=row.started_at.replace(tzinfo=UTC),
            ended_at=row.ended_at and row.ended_at.replace(tzinfo=UTC),
            rows=row.row_count,
            rows_written=row.rows_written,
            outcome=Outcome(row.outcome),
            error=None if row.outcome == Outcome.OK else row.error,
            warnings=tuple(row.error.split("\n"))
            if row.outcome == Outcome.OK and row.error
            else (),
        )
        for row in session.rows(found)
    ]


def last_run(session: Session, *conditions: ColumnElement[bool]) -> ScoringRun | None:
    return next(iter(find_runs(session, *conditions, limit=1)), None)
