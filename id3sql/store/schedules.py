"""Schedules as rows."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, delete, false, insert, select, update

from id3sql.display import Displayed
from id3sql.engines.backend import catalog_of
from id3sql.engines.session import Session
from id3sql.errors import Id3sqlError, did_you_mean
from id3sql.sql.compose import Sql, sql
from id3sql.sql.dialect import Dialect
from id3sql.store.tables import models, schedule_options, schedules
from id3sql.store.timetable import Timetable

_OPTIONS = ("checks", "updated_column", "reasons", "home", "event_format")
"""The fields of a Schedule that are kept in `schedule_options`."""
_IS_OPTION = schedule_options.c.name.in_(_OPTIONS)


class Runner(StrEnum):
    EVENT = "event"
    WORKER = "worker"


@dataclass(frozen=True, slots=True, kw_only=True)
class Schedule:
    """A standing order to keep one scores table up to date."""

    name: str
    model: str
    pinned_version: int | None
    """None to follow the live version."""
    database: str
    """Where the source is, with no user or password; empty if it is in the store's database."""
    source: str
    where: str | None
    key: tuple[str, ...]
    into: str
    destination: str
    """Stands for the scores table, however its name is spelled."""
    runner: Runner
    timetable: Timetable
    due_at: datetime
    paused: bool = False
    checks: Mapping[str, str] = field(default_factory=dict)
    """What each check does, where the user has said."""
    updated_column: str | None = None
    reasons: int | None = None
    home: str | None = None
    """The database that it was made for, where a copy of the store could reach that."""
    event_format: int | None = None
    """The `EVENT_FORMAT` of its event's body."""

    @property
    def reference(self) -> str:
        pin = "" if self.pinned_version is None else f"@{self.pinned_version}"
        return self.model + pin

    @property
    def resume_command(self) -> str:
        return f"id3sql schedule resume {shlex.quote(self.name)}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "model": self.reference,
            "database": self.database or None,
            "source": self.source,
            "where": self.where,
            "key": list(self.key),
            "scores_table": self.into,
            "runner": self.runner,
            "every_seconds": self.timetable.every,
            "cron": self.timetable.cron,
            "time_zone": self.timetable.zone,
            "checks": dict(self.checks),
            "updated_column": self.updated_column,
            "reasons": self.reasons,
            "paused": self.paused,
            "due_at": None if self.paused else self.due_at.isoformat(),
        }


class Schedules(Displayed, list[Schedule]):
    """By name."""


def find_schedules(session: Session, *conditions: ColumnElement[bool]) -> list[Schedule]:
    rows = session.rows(select(schedules).where(*conditions))
    options = _options(session) if rows else {}
    found = [
        Schedule(
            name=row.name,
            model=row.model,
            pinned_version=row.pinned_version,
            database=row.source_database,
            source=row.source,
            where=row.source_filter,
            key=tuple(json.loads(row.key_columns)),
            into=row.scores_table,
            destination=row.destination,
            runner=Runner(row.runner),
            timetable=Timetable(row.every_seconds, row.cron, row.time_zone, row.local_start),
            due_at=row.due_at.replace(tzinfo=UTC),
            paused=bool(row.paused),
            **options.get(row.destination, {}),
        )
        for row in rows
    ]
    return sorted(found, key=lambda schedule: schedule.name)


def schedule_named(session: Session, name: str) -> Schedule:
    known = {each.name: each for each in find_schedules(session)}
    if name not in known:
        raise Id3sqlError(f"There is no schedule {name!r}. {did_you_mean(name, known)}")
    return known[name]


def schedule_into(session: Session, destination: str) -> Schedule | None:
    """The schedule that owns a scores table."""
    return next(iter(find_schedules(session, schedules.c.destination == destination)), None)


def versions_in_use(session: Session, model: str) -> dict[int, str]:
    """The versions that schedules score with, paused ones too, each with a schedule's name."""
    live = session.value(select(models.c.live_version).where(models.c.name == model))
    using = find_schedules(session, schedules.c.model == model)
    return {number: each.name for each in using if (number := each.pinned_version or live)}


def insert_schedule(session: Session, schedule: Schedule) -> None:
    row = {
        "name": schedule.name,
        "destination": schedule.destination,
        "model": schedule.model,
        "pinned_version": schedule.pinned_version,
        "source_database": schedule.database,
        "source": schedule.source,
        "source_filter": schedule.where,
        "key_columns": json.dumps(schedule.key),
        "scores_table": schedule.into,
        "runner": schedule.runner.value,
        "every_seconds": schedule.timetable.every,
        "cron": schedule.timetable.cron,
        "time_zone": schedule.timetable.zone,
        "local_start": schedule.timetable.local_start,
    }
    with session.transaction():
        session.run(insert(schedules).values(row | _state(schedule)))
        _write_options(session, schedule)


def save_state(session: Session, schedule: Schedule) -> None:
    """Whether it is paused, and when it is due."""
    its_row = schedules.c.name == schedule.name
    session.run(update(schedules).where(its_row).values(_state(schedule)))


def save_options(session: Session, schedule: Schedule) -> None:
    with session.transaction():
        _write_options(session, schedule)


def delete_schedule(session: Session, schedule: Schedule) -> None:
    with session.transaction():
        session.run(delete(schedules).where(schedules.c.destination == schedule.destination))
        _delete_options(session, schedule.destination)


def check_can_change_schedules(session: Session, *, deleting: bool = False) -> None:
    """Before a change to an event, which cannot be taken back."""
    session.run(update(schedules).where(false()).values(paused=0))
    for table in (schedules, schedule_options) if deleting else ():
        session.run(delete(table).where(false()))


def is_due_sql(dialect: Dialect, schedule: Schedule) -> Sql:
    return sql(
        "EXISTS (SELECT 1 FROM {} WHERE destination = {} AND runner = {}"
        " AND paused = 0 AND due_at <= {})",
        dialect.quote(schedules.name),
        dialect.text(schedule.destination),
        dialect.text(schedule.runner),
        dialect.now,
    )


def set_due_sql(dialect: Dialect, schedule: Schedule, moment: Sql) -> Sql:
    table, destination = dialect.quote(schedules.name), dialect.text(schedule.destination)
    return sql("UPDATE {} SET due_at = {} WHERE destination = {}", table, moment, destination)


def _options(session: Session) -> dict[str, dict[str, Any]]:
    """By destination. A store from before revision 0003 is read as it is, with none."""
    options: dict[str, dict[str, Any]] = {}
    if catalog_of(session).describe_table((schedule_options.name,)) is not None:
        for row in session.rows(select(schedule_options).where(_IS_OPTION)):
            options.setdefault(row.destination, {})[row.name] = json.loads(row.content)
    return options


def _write_options(session: Session, schedule: Schedule) -> None:
    destination = schedule.destination
    _delete_options(session, destination)
    for name in _OPTIONS:
        if (value := getattr(schedule, name)) not in (None, {}):
            row = {"destination": destination, "name": name, "content": json.dumps(value)}
            session.run(insert(schedule_options).values(row))


def _delete_options(session: Session, destination: str) -> None:
    """The table's other rows there are about the scores table, which outlives its schedule."""
    its_rows = schedule_options.c.destination == destination
    session.run(delete(schedule_options).where(its_rows, _IS_OPTION))


def _state(schedule: Schedule) -> dict[str, Any]:
    return {"paused": int(schedule.paused), "due_at": schedule.due_at.replace(tzinfo=None)}
