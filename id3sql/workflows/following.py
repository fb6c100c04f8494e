"""Keeping the bodies of events in step with the live version and the baselines."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import false, update

from id3sql.engines.compose import Sql, join, sql
from id3sql.engines.events import Events
from id3sql.engines.session import Session
from id3sql.errors import DatabaseError, Id3sqlError, RefusedError
from id3sql.scoring.baselines import Baselines
from id3sql.scoring.destination import SCORE_COLUMNS, Destination, find_destination
from id3sql.scoring.event_body import EventBody
from id3sql.scoring.jobs import Job
from id3sql.scoring.publishing import Publication
from id3sql.scoring.running import reading
from id3sql.scoring.steps import Steps
from id3sql.scoring.tally import training_tally
from id3sql.store import Store
from id3sql.store.run_tables import runs, schedules, store_time
from id3sql.store.schedules import Runner, Schedule, find_schedules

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
            if has_event(each) and each.pinned_version is None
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


@contextmanager
def changing_schedules(ledger: Session) -> Iterator[None]:
    """One process at a time, so that no event is installed from a state that has passed."""
    with ledger.dialect.lock(ledger, "change schedules", _SECONDS_TO_WAIT) as held:
        if not held:
            raise Id3sqlError("Another process is still changing schedules. Run it again later.")
        yield


def has_event(schedule: Schedule) -> bool:
    """Whether an event should be running it now."""
    return schedule.runner is Runner.EVENT and not schedule.paused


def event_name(schedule: Schedule) -> str:
    return f"id3sql_{schedule.destination[:16]}"


def events_in(ledger: Session) -> Events:
    if (events := ledger.dialect.events()) is None:
        raise Id3sqlError("This database has no events. Remove the schedule, and add it again.")
    return events


def install_event(
    store: Store, ledger: Session, schedule: Schedule, coming: int | None = None
) -> None:
    """Give the event the schedule's version, and any that is about to go live."""
    events, job = events_in(ledger), Job.scheduled(ledger, schedule)
    bodies: dict[int, Steps] = {}
    if coming is not None:
        bodies |= _steps(store, ledger, job, f"{schedule.model}@{coming}")
    try:
        bodies |= _steps(store, ledger, job, schedule.reference)
    except Id3sqlError as error:
        # A version is often replaced just because the source no longer suits it.
        if coming is None or isinstance(error, DatabaseError):
            raise
    _rehearse(ledger, job)
    now, every = store_time(ledger), schedule.timetable.every
    assert every is not None
    body = EventBody(events, ledger.dialect, schedule, job).holding(bodies, now)
    about = f"id3sql schedule {schedule.name}"
    events.install(ledger, event_name(schedule), about, schedule.due_at, every, body)


def _steps(store: Store, session: Session, job: Job, reference: str) -> dict[int, Steps]:
    version, tree = store.load_version(reference)
    with reading(session, job) as reader:
        name = find_destination(session, job, reader.source, tree).name
        publication = Publication(reader.source, tree, version.number, Destination(name, True))
        baseline = Baselines(store, session, job, version, tree).current(reader)
    # An event cannot set its own baseline, and must not go on for ever without one.
    return {version.number: publication.steps(baseline or training_tally(tree))}


def _rehearse(session: Session, job: Job) -> None:
    """An event has the grants of whoever last installed it, and misses them only when it runs."""
    dialect, probe = session.dialect, Sql("id3sql_probe")
    session.run(dialect.create_work_table(probe, [Sql("n INTEGER")], [Sql("n")]))
    session.run(dialect.drop_work_table(probe))
    session.run(update(schedules).where(false()).values(paused=0))
    tables = {dialect.quote(runs.name): runs.c.keys()}
    if (scores := dialect.describe_table(session, job.scores_name)) is not None:
        tables[dialect.quote(*job.scores_name)] = [*scores.primary_key, *SCORE_COLUMNS]
    for table, names in tables.items():
        columns = [dialect.quote(name) for name in names]
        session.run(
            sql("INSERT INTO {0} ({1}) SELECT {1} FROM {0} WHERE 1 = 0", table, join(columns))
        )
        session.run(sql("UPDATE {0} SET {1} = {1} WHERE 1 = 0", table, columns[-1]))
        session.run(sql("DELETE FROM {} WHERE 1 = 0", table))
