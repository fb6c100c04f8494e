"""Schedules that came with a copy of their database, as from production into staging."""

from id3sql.engines.backend import catalog_of
from id3sql.engines.session import Session
from id3sql.scoring.job import ScoringJob
from id3sql.store import Store
from id3sql.store.schedules import Schedule
from id3sql.table import Table
from id3sql.table.source import is_query


def home_database(session: Session, place: str) -> str | None:
    """For a new schedule: the database in which its names mean what they were meant to."""
    return None if place else catalog_of(session).database_of()


def is_away(session: Session, schedule: Schedule) -> bool:
    """Whether it is in another database than the one that it was made for."""
    here = catalog_of(session).full_name(("",))
    return schedule.home is not None and catalog_of(session).full_name((schedule.home, "")) != here


def copy_problem(session: Session, store: Store, schedule: Schedule) -> str | None:
    """Why a schedule must not run here: it is a copy, and names tables of another database."""
    if schedule.home is None:
        return None

    def folded(database: str) -> str:
        return catalog_of(session).full_name((database, ""))[0]

    here = folded(catalog_of(session).own_schema()[-1])
    # A store that was copied before revision 0003 took the copy for its home.
    table = Table(store.database, schedule.source)
    is_same_table = (
        ScoringJob.of(session, store, table, schedule.into).destination == schedule.destination
    )
    if is_same_table and not is_away(session, schedule):
        return None
    named = schema_names(session, schedule)
    databases = set(map(folded, catalog_of(session).databases()))
    if not (outside := (set(map(folded, named)) & (databases | {folded(schedule.home)})) - {here}):
        return None
    return (
        f"The schedule {schedule.name!r} was copied here with its database, and names tables in"
        f" {min(outside)!r}, so it does not run. Remove it, and add one for this database."
    )


def schema_names(session: Session, schedule: Schedule) -> set[str]:
    """Every name in a schedule that could be that of a schema."""
    texts = [schedule.where or ""]
    names = {schedule.into.rpartition(".")[0]}
    if is_query(schedule.source):
        texts.append(schedule.source)
    else:
        names.add(schedule.source.rpartition(".")[0])
    return names.union(*map(session.dialect.tokenizer.qualifiers, texts)) - {""}
