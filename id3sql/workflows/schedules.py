"""Scoring on a timetable, by an event in the database or by a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from id3sql.arguments import checked
from id3sql.display import Displayed
from id3sql.engines.backend import backend_of
from id3sql.engines.database import Connectable, Database
from id3sql.engines.session import Session
from id3sql.errors import Id3sqlError, RefusedError, UsageError, check_choice
from id3sql.report.runs import added_text
from id3sql.scheduling.copies import copy_problem, home_database
from id3sql.scheduling.event_builder import EVENT_FORMAT, event_name
from id3sql.scheduling.events import (
    changing_schedules,
    check_can_install,
    events_in,
    install_event,
    upgrade_events,
)
from id3sql.scheduling.health import check, runs
from id3sql.scheduling.worker import run_due, work
from id3sql.scoring.checks import CheckActions
from id3sql.scoring.job import ScoringJob, place_of
from id3sql.scoring.runner import RunManager, scoring_in
from id3sql.store import Store
from id3sql.store.names import Reference, name_problem
from id3sql.store.revisions import current_revision
from id3sql.store.runs import ScoringRun
from id3sql.store.schedules import (
    Runner,
    Schedule,
    Schedules,
    check_can_change_schedules,
    delete_schedule,
    find_schedules,
    insert_schedule,
    save_state,
    schedule_named,
)
from id3sql.store.tables import store_time
from id3sql.store.timetable import Timetable
from id3sql.store.versions import model_lock
from id3sql.table import Table
from id3sql.tree.reasons import check_reasons

__all__ = [
    "Added",
    "add",
    "check",
    "list",
    "pause",
    "remove",
    "resume",
    "run_due",
    "runs",
    "upgrade_events",
    "work",
]


@dataclass(frozen=True, slots=True)
class Added(Displayed):
    schedule: Schedule
    trial: ScoringRun
    reason: str
    """Why it has its runner."""

    def __str__(self) -> str:
        return added_text(self.schedule, self.trial, self.reason)


@checked
def add(
    store: Store,
    model: str,
    table: Table,
    *,
    into: str,
    every: str | None = None,
    at: str | None = None,
    cron: str | None = None,
    time_zone: str = "UTC",
    runner: str | None = None,
    name: str | None = None,
    where: str | None = None,
    check: Mapping[str, str] | None = None,
    updated_column: str | None = None,
    reasons: int | None = None,
) -> Added:
    """Score once, and if that succeeds, again `every` so long (such as "15m") or by `cron`.

    It follows the model's live version, unless `model` names one. `at` is a time of day.
    `check`, `updated_column` and `reasons` are as in `score`, and are kept with the schedule.
    """
    name = into if name is None else name
    if problem := name_problem(name):
        raise UsageError(f"A schedule's name cannot {problem}: {name!r}. Give another with --name.")
    checks = CheckActions().given(check)
    check_reasons(reasons)
    version = store.version(model)
    is_pinned = Reference.parse(model).version is not None
    with (
        scoring_in(table.database, store) as manager,
        model_lock(manager.store_session, version.model),
    ):
        store_session, now = manager.store_session, store_time(manager.store_session)
        timetable = Timetable.of(now, every=every, at=at, cron=cron, zone=time_zone)
        chosen, reason = _choose_runner(manager, timetable, runner)
        table, place = manager.keyed(table.filter(where), model), place_of(table.database, store)
        job = replace(
            ScoringJob.of(manager.session, store, table, into),
            schedule=name,
            checks=checks,
            updated_column=updated_column,
            reasons=reasons,
        )
        schedule = Schedule(
            name=name,
            model=version.model,
            pinned_version=version.number if is_pinned else None,
            database=place,
            source=table.source,
            where=table.where,
            key=table.given_key,
            into=into,
            destination=job.destination,
            runner=chosen,
            timetable=timetable,
            due_at=now,
            checks=dict(check or {}),
            updated_column=updated_column,
            reasons=reasons,
            home=home_database(manager.session, place),
            event_format=EVENT_FORMAT if chosen is Runner.EVENT else None,
        )
        _check_is_new(store_session, schedule)
        check_can_change_schedules(store_session, deleting=True)
        if chosen is Runner.EVENT:
            check_can_install(store, store_session, schedule)
        with manager.turn(job):
            trial = manager.run(job, schedule.reference, full_pass=True)
        with changing_schedules(store_session):
            _check_is_new(store_session, schedule)
            # An event does nothing until its row is there, so the row comes last.
            schedule = _started(store, store_session, schedule)
            insert_schedule(store_session, schedule)
    return Added(schedule, trial, reason)


@checked
def list(store: Store) -> Schedules:
    with store.database.session() as session:
        if current_revision(session) is None:
            return Schedules()
    with store.monitoring_session() as store_session:
        return Schedules(find_schedules(store_session))


@checked
def pause(store: Store, name: str) -> Schedule:
    """Start no more runs. One that is under way goes on to its end."""
    with store.session() as store_session, changing_schedules(store_session):
        schedule = replace(schedule_named(store_session, name), paused=True)
        check_can_change_schedules(store_session)
        if schedule.runner is Runner.EVENT:
            events_in(store_session).disable(event_name(schedule))
        save_state(store_session, schedule)
    return schedule


@checked
def resume(
    store: Store, name: str, *, db: "Connectable | None" = None, accept: bool = False
) -> ScoringRun:
    """Run a schedule now, and if that succeeds, set it going, with its event made afresh.

    `accept` publishes rows that a check refuses, and makes them the baseline. `db` is the
    source's database, if that is not the store's.
    """
    database = store.database if db is None else Database.of(db)
    with scoring_in(database, store) as manager:
        store_session = manager.store_session
        schedule = schedule_named(store_session, name)
        if place_of(database, store) != schedule.database:
            place = schedule.database or store.database.address
            raise UsageError(f"The schedule {name!r} scores in {place}. Give that as --db.")
        if problem := copy_problem(manager.session, store, schedule):
            raise RefusedError(problem)
        if schedule.runner is Runner.EVENT:
            check_can_install(store, store_session, schedule)
        job = ScoringJob.scheduled(database, manager.session, schedule)
        with manager.turn(job):
            run = manager.run(job, schedule.reference, force=accept, full_pass=True)
        with changing_schedules(store_session):
            save_state(
                store_session, _started(store, store_session, schedule_named(store_session, name))
            )
    return run


@checked
def remove(store: Store, name: str) -> Schedule:
    """Its scores table and its runs stay."""
    with store.session() as store_session, changing_schedules(store_session):
        schedule = schedule_named(store_session, name)
        check_can_change_schedules(store_session, deleting=True)
        if schedule.runner is Runner.EVENT and backend_of(store_session).events:
            events_in(store_session).drop(event_name(schedule))
        delete_schedule(store_session, schedule)
    return schedule


def _started(store: Store, store_session: Session, schedule: Schedule) -> Schedule:
    due_at = schedule.timetable.next_after(store_time(store_session))
    schedule = replace(schedule, paused=False, due_at=due_at)
    if schedule.runner is Runner.EVENT:
        install_event(store, store_session, schedule, take_over=True)
    return schedule


def _check_is_new(store_session: Session, schedule: Schedule) -> None:
    for other in find_schedules(store_session):
        if other.destination == schedule.destination:
            raise Id3sqlError(
                f"The schedule {other.name!r} already fills {other.into!r}."
                " Remove it first, or give --into another name."
            )
        if other.name == schedule.name:
            raise Id3sqlError(f"There is a schedule {other.name!r} already. Give another --name.")


def _choose_runner(
    manager: RunManager, timetable: Timetable, wanted: str | None
) -> tuple[Runner, str]:
    if wanted is not None:
        check_choice("--runner", wanted, [each.value for each in Runner])
    if wanted == Runner.WORKER:
        return Runner.WORKER, "you asked for it"
    if backend_of(manager.session).events is None:
        obstacle: str | None = "this database has no events"
    elif timetable.cron is not None:
        obstacle = "an event cannot follow a cron expression"
    elif manager.store_session is not manager.session:
        obstacle = "an event cannot reach a --store in another database or account"
    else:
        obstacle = events_in(manager.session).obstacle()
    if obstacle is None:
        return Runner.EVENT, "the server's event scheduler is on, and this account may use it"
    if wanted == Runner.EVENT:
        raise Id3sqlError(f"An event cannot run this: {obstacle}. Use --runner worker.")
    return Runner.WORKER, obstacle
