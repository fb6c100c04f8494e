"""Keeping the bodies of events in step with the live version, the baselines and this release."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from id3sql.arguments import checked
from id3sql.engines.compose import Sql, join, sql
from id3sql.engines.events import Event, Events
from id3sql.engines.session import Session
from id3sql.errors import DatabaseError, Id3sqlError, RefusedError
from id3sql.scoring.copies import copy_problem, home_database
from id3sql.scoring.destination import SCORE_COLUMNS
from id3sql.scoring.event_body import EVENT_FORMAT, EventBody
from id3sql.scoring.event_steps import event_steps
from id3sql.scoring.jobs import Job
from id3sql.scoring.steps import Steps
from id3sql.store import Store
from id3sql.store.run_tables import runs, schedules, store_time
from id3sql.store.schedules import (
    Runner,
    Schedule,
    check_can_change_schedules,
    find_schedules,
    save_options,
)
from id3sql.table.marks import scores_mark

_SECONDS_TO_WAIT = 600


@contextmanager
def following(store: Store, model: str, version: int) -> Iterator[None]:
    """Move a model's live pointer to this version inside the block, and its events follow.

    DDL commits by itself, so they first get both versions, and pick by the pointer. Whenever
    the process dies, they hold the live one. A worker needs no help, as it reads the pointer.
    """
    with store.session() as ledger, changing_schedules(ledger):
        followers = [
            each
            for each in find_schedules(ledger, schedules.c.model == model)
            if has_event(each)
            and each.pinned_version is None
            and not copy_problem(ledger, store, each)
        ]
        for schedule in followers:
            try:
                install_event(store, ledger, schedule, coming=version)
            except Id3sqlError as error:
                raise RefusedError(
                    f"The schedule {schedule.name!r} could not follow to {model}@{version}, so the"
                    f" live version stays. {error} To go on without the schedule, pause it."
                ) from None
        yield
        for schedule in followers:
            with suppress(Id3sqlError):  # a body with both versions is only larger
                install_event(store, ledger, schedule)


@checked
def upgrade_events(store: Store) -> list[Schedule]:
    """Upgrade the store, and make afresh the events of earlier releases. Gives their schedules.

    One that fails does not stop the rest.
    """
    upgraded, failures = [], []
    with store.session() as ledger:
        if not any(map(is_outdated, find_schedules(ledger))):
            return []
        with changing_schedules(ledger):
            for schedule in filter(is_outdated, find_schedules(ledger)):
                try:
                    if copy_problem(ledger, store, schedule):
                        events_in(ledger).disable(ledger, event_name(schedule))
                    else:
                        install_event(store, ledger, schedule)
                        upgraded.append(schedule)
                except Id3sqlError as error:
                    failures.append(f"The event of {schedule.name!r} keeps its old SQL: {error}")
    if failures:
        raise Id3sqlError(
            f"The store's tables are up to date. {' '.join(failures)}"
            " Then run `id3sql db upgrade` again."
        )
    return upgraded


@contextmanager
def changing_schedules(ledger: Session) -> Iterator[None]:
    """One process at a time, so that no event is installed from a state that has passed."""
    ledger.check_can_write()
    with ledger.dialect.lock(ledger, "change schedules", _SECONDS_TO_WAIT) as held:
        if not held:
            raise Id3sqlError("Another process is still changing schedules. Run it again later.")
        yield


def has_event(schedule: Schedule) -> bool:
    """Whether an event should be running it now."""
    return schedule.runner is Runner.EVENT and not schedule.paused


def is_outdated(schedule: Schedule) -> bool:
    return has_event(schedule) and schedule.event_format != EVENT_FORMAT


def event_name(schedule: Schedule) -> str:
    return f"id3sql_{schedule.destination[:16]}"


def events_in(ledger: Session) -> Events:
    if (events := ledger.dialect.events()) is None:
        raise Id3sqlError("This database has no events. Remove the schedule, and add it again.")
    return events


def check_can_install(ledger: Session, schedule: Schedule) -> None:
    """Before a run after which an event is made afresh, so that a failure changes nothing."""
    _rehearse(ledger, Job.scheduled(ledger, schedule))
    events_in(ledger).check_can_change(ledger, event_name(schedule))


def install_event(
    store: Store,
    ledger: Session,
    schedule: Schedule,
    coming: int | None = None,
    *,
    take_over: bool = False,
) -> None:
    """Give the event the schedule's version, and any that is about to go live.

    It keeps its account, where this one may see to that, unless this one is to `take_over`.
    """
    events, job = events_in(ledger), Job.scheduled(ledger, schedule)
    _rehearse(ledger, job)
    body = EventBody(events, ledger.dialect, schedule, job)
    versions: dict[int, Steps] = {}
    if coming is not None:
        versions |= event_steps(store, ledger, body, f"{schedule.model}@{coming}")
    try:
        versions |= event_steps(store, ledger, body, schedule.reference)
    except Id3sqlError as error:
        # A version is often replaced just because the source no longer suits it.
        if coming is None or isinstance(error, DatabaseError):
            raise
    assert schedule.timetable.every is not None
    event = Event(
        name=event_name(schedule),
        about=f"id3sql schedule {schedule.name}",
        tick=schedule.due_at,
        every=schedule.timetable.every,
        body=body.holding(versions, store_time(ledger), events.is_in(ledger)),
    )
    events.install(ledger, event, keep_account=not take_over)
    installed = replace(schedule, event_format=EVENT_FORMAT, home=home_database(ledger, ""))
    if installed != schedule:
        save_options(ledger, installed)


def _rehearse(session: Session, job: Job) -> None:
    """An event has the grants of whoever last installed it, and misses them only when it runs."""
    dialect, probe = session.dialect, Sql("id3sql_probe")
    if dialect.work_table_obstacle and (
        obstacle := session.value(sql("SELECT {}", dialect.work_table_obstacle))
    ):
        raise Id3sqlError(obstacle)
    create = dialect.create_work_table(probe, [Sql("n INTEGER")], [Sql("n")])
    for statement in (*dialect.before_work_tables(session), create, dialect.drop_work_table(probe)):
        session.run(statement)
    check_can_change_schedules(session)
    tables = {dialect.quote(runs.name): runs.c.keys()}
    scores = dialect.describe_table(session, job.scores_name)
    if scores is not None and scores_mark(session, job.scores_name) is not None:
        own = [each.name for each in scores.columns if each.name in SCORE_COLUMNS]
        tables[dialect.quote(*job.scores_name)] = [*scores.primary_key, *own]
    for table, names in tables.items():
        columns = [dialect.quote(name) for name in names]
        session.run(
            sql("INSERT INTO {0} ({1}) SELECT {1} FROM {0} WHERE 1 = 0", table, join(columns))
        )
        session.run(sql("UPDATE {0} SET {1} = {1} WHERE 1 = 0", table, columns[-1]))
        session.run(sql("DELETE FROM {} WHERE 1 = 0", table))
