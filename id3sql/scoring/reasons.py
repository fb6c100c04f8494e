"""The `reason_` columns of a scores table: which are id3sql's to write, and adding more."""

from collections.abc import Callable
from dataclasses import dataclass

from id3sql.engines.session import Session
from id3sql.errors import DatabaseError, RefusedError, UsageError
from id3sql.scoring.destination import Destination
from id3sql.scoring.job import ScoringJob
from id3sql.sql.compose import NULL, Sql, sql
from id3sql.sql.dialect import Dialect, Outputs
from id3sql.sql.schema import TypeName
from id3sql.store.reason_columns import own_reason_columns, save_reason_columns
from id3sql.store.schedules import schedule_into
from id3sql.tree import Kind, NodeView, Tree
from id3sql.tree.reasons import MAX_REASONS, REASON_LETTERS


def reason_type(dialect: Dialect) -> Sql:
    return dialect.label_type(Kind.TEXT, [""], REASON_LETTERS)


@dataclass(frozen=True, slots=True)
class ReasonColumns:
    """A run writes every one that is id3sql's, so that none goes stale."""

    numbers: tuple[int, ...] = ()
    filled: int = 0
    """Those beyond this number are NULL."""

    @property
    def names(self) -> list[str]:
        return [_name(number) for number in self.numbers]

    def outputs(self, dialect: Dialect, tree: Tree) -> Outputs:
        reasons = (
            [tree.reasons(each)[: self.filled] for each in tree.places] if self.numbers else []
        )

        def output(number: int) -> Callable[[NodeView], Sql]:
            return lambda place: (
                dialect.text(found[number - 1])
                if number <= len(found := reasons[place.id])
                else NULL
            )

        return {Sql(_name(number)): output(number) for number in self.numbers}


def held_reasons(
    store_session: Session, job: ScoringJob, destination: Destination
) -> ReasonColumns:
    """Those that the table has now. A run that asks for none fills them all."""
    numbers = [n for n in range(1, MAX_REASONS + 1) if _name(n) in destination.columns]
    own = own_reason_columns(store_session, job.destination) if numbers else 0
    for column in (destination.columns[_name(n)] for n in numbers if n <= own):
        room = TypeName.of(column.type).length or REASON_LETTERS
        if column.kind is not Kind.TEXT or room < REASON_LETTERS:
            raise RefusedError(
                f"{job.into!r} holds {column.name!r} as {column.type}, which a reason may not fit."
                f" Change that column to text of {REASON_LETTERS} characters, or drop it."
            )
    filled = own if job.reasons is None else job.reasons
    return ReasonColumns(tuple(n for n in numbers if n <= own), filled)


def claim_reasons(
    session: Session, store_session: Session, job: ScoringJob, destination: Destination, force: bool
) -> ReasonColumns:
    """Make room for all that the job asks for. The store learns of a column before it exists."""
    wanted = range(1, (job.reasons or 0) + 1)
    if clashes := {each.lower() for each in destination.key} & set(map(_name, wanted)):
        raise UsageError(f"The key {min(clashes)!r} is named like a reason. Rename it in a view.")
    if not destination.exists:
        if own_reason_columns(store_session, job.destination) != len(wanted):
            save_reason_columns(store_session, job.destination, len(wanted))
        return ReasonColumns(tuple(wanted), len(wanted))
    held = held_reasons(store_session, job, destination)
    if not (new := [_name(n) for n in wanted if n not in held.numbers]):
        return held
    schedule = schedule_into(store_session, job.destination)
    if schedule and schedule.name != job.schedule:
        raise RefusedError(
            f"The schedule {schedule.name!r} fills {job.into!r}, and would not keep more reasons"
            f" fresh. Remove it, and add it again with --reasons {job.reasons}."
        )
    table = session.dialect.quote(*destination.name)
    for name in new:
        has_value = sql("SELECT 1 FROM {} WHERE {} IS NOT NULL LIMIT 1", table, Sql(name))
        if name in destination.columns and not force and session.value(has_value):
            raise RefusedError(
                f"{job.into!r} has a column {name!r} with values of yours, so it is left alone."
                f" Rename that column, or {job.override} to replace them."
            )
    save_reason_columns(store_session, job.destination, max([len(wanted), *held.numbers]))
    additions = [
        sql("ALTER TABLE {} ADD COLUMN {} {}", table, Sql(name), reason_type(session.dialect))
        for name in new
        if name not in destination.columns
    ]
    for at, addition in enumerate(additions):
        try:
            session.run(addition)
        except DatabaseError as error:
            rest = "; ".join(additions[at:])
            raise error.reworded(f"Cannot add columns for reasons: {error} Run: {rest};") from None
    held = held_reasons(store_session, job, destination)
    return ReasonColumns(tuple(sorted({*wanted, *held.numbers})), len(wanted))


def _name(number: int) -> str:
    return f"reason_{number}"
