"""Keeping the bodies of events in step with the live version, the baselines and this release."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace

from id3sql.arguments import checked
from id3sql.engines.backend import backend_of, catalog_of
from id3sql.engines.events import Events
from id3sql.engines.session import Session
from id3sql.engines.steps import Execution
from id3sql.errors import DatabaseError, Id3sqlError, RefusedError
from id3sql.scheduling.copies import copy_problem, home_database
from id3sql.scheduling.event_builder import EVENT_FORMAT, EventBuilder, event_name
from id3sql.scoring.destination import SCORE_COLUMNS
from id3sql.scoring.job import ScoringJob
from id3sql.sql.compose import Sql, join, sql
from id3sql.store import Store
from id3sql.store.schedules import (
    Runner,
    Schedule,
    check_can_change_schedules,
    find_schedules,
    save_options,
)
from id3sql.store.tables import runs, schedules
from id3sql.table.marks import scores_mark


@contextmanager
def syncing_events(store: Store, model: str, version: int) -> Iterator[None]:
    """Move a model's live pointer to this version inside the block, and its events follow.

    DDL commits by itself, so they first get both versions, and pick by the pointer. Whenever
    the process dies, they hold the live one. A worker needs no help, as it reads the pointer.
    """
    with store.session() as session, changing_schedules(session):
        followers = [
            each
            for each in find_schedules(session, schedules.c.model == model)
            if has_event(each)
            and each.pinned_version is None
            and not copy_problem(session, store, each)
        ]
        for schedule in followers:
            try:
                install_event(store, session, schedule, coming=version)
            except Id3sqlError as error:
                raise RefusedError(
                    f"The schedule {schedule.name!r} could not follow to {model}@{version}, so the"
                    f" live version stays. {error} To go on without the schedule, pause it."
                ) from None
        yield
        for schedule in followers:
            with suppress(Id3sqlError):  # a body with both versions is only larger
                install_event(store, session, schedule)


@checked
def upgrade_events(store: Store) -> list[Schedule]:
    """Upgrade the store, and make afresh the events of earlier releases. Gives their schedules.

    One that fails does not stop the rest.
    """
    upgraded, failures = [], []
    with store.session() as session:
        if not any(map(is_outdated, find_schedules(session))):
            return []
        with changing_schedules(session):
            for schedule in filter(is_outdated, find_schedules(session)):
                try:
                    if copy_problem(session, store, schedule):
                        events_in(session).disable(event_name(schedule))
                    else:
                        install_event(store, session, schedule)
                        upgraded.append(schedule)
                except Id3sqlError as error:
                    failures.append(f"The event of {schedule.name!r} keeps its old SQL: {error}")
    if failures:
        raise Id3sqlError(
            f"The store's tables are up to date. {' '.join(failures)}"
            " Then run `id3sql db upgrade` again."
        )
    return upgraded


def changing_schedules(session: Session) -> AbstractContextManager[None]:
    """One process at a time, so that no event is installed from a state that has passed."""
    session.check_can_write()
    return session.locked("change schedules", "changing schedules")


def has_event(schedule: Schedule) -> bool:
    """Whether an event should be running it now."""
    return schedule.runner is Runner.EVENT and not schedule.paused


def is_outdated(schedule: Schedule) -> bool:
    return has_event(schedule) and schedule.event_format != EVENT_FORMAT


def events_in(session: Session) -> Events:
    if (events := backend_of(session).events) is None:
        raise Id3sqlError("This database has no events. Remove the schedule, and add it again.")
    return events(session)


def check_can_install(store: Store, session: Session, schedule: Schedule) -> None:
    """Before a run after which an event is made afresh, so that a failure changes nothing."""
    _check_grants(session, ScoringJob.scheduled(store.database, session, schedule))
    events_in(session).check_can_change(event_name(schedule))


def install_event(
    store: Store,
    session: Session,
    schedule: Schedule,
    coming: int | None = None,
    *,
    take_over: bool = False,
) -> None:
    """Give the event the schedule's version, and any that is about to go live.

    It keeps its account, where this one may see to that, unless this one is to `take_over`.
    """
    events, job = events_in(session), ScoringJob.scheduled(store.database, session, schedule)
    _check_grants(session, job)
    builder = EventBuilder(store, events, schedule, job)
    steps = {} if coming is None else builder.steps(f"{schedule.model}@{coming}")
    try:
        steps |= builder.steps(schedule.reference)
    except Id3sqlError as error:
        # A version is often replaced just because the source no longer suits it.
        if coming is None or isinstance(error, DatabaseError):
            raise
    events.install(builder.event(steps), keep_account=not take_over)
    installed = replace(schedule, event_format=EVENT_FORMAT, home=home_database(session, ""))
    if installed != schedule:
        save_options(session, installed)


def _check_grants(session: Session, job: ScoringJob) -> None:
    """An event has the grants of whoever last installed it, and misses them only when it runs."""
    dialect, work = session.dialect, backend_of(session).work_tables(session, job.scores_name)
    probe = work.create(work.name(Sql("id3sql_probe")), {Sql("n"): Sql("INTEGER")}, [Sql("n")])
    with work.in_use():
        Execution(session).run([*work.prepare(), *probe])
    check_can_change_schedules(session)
    tables = {dialect.quote(runs.name): runs.c.keys()}
    scores = catalog_of(session).describe_table(job.scores_name)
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
