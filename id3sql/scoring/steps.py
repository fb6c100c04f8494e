"""A run as a list of SQL steps. Python executes the list, and a MySQL event wraps it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from id3sql.engines.base import ErrorCode
from id3sql.engines.compose import Sql, sql
from id3sql.engines.session import Session
from id3sql.errors import DatabaseError, Id3sqlError, RefusedError


@dataclass(frozen=True, slots=True)
class Run:
    statement: Sql
    writes_scores: bool = False
    """Whether the rows that it writes count as the run's."""


@dataclass(frozen=True, slots=True)
class If:
    condition: Sql
    then: "Steps"
    otherwise: "Steps" = ()


@dataclass(frozen=True, slots=True)
class Attempt:
    """Steps that may meet one of these errors, after which the fall-back runs instead."""

    steps: "Steps"
    errors: frozenset[ErrorCode]
    fallback: "Steps"


@dataclass(frozen=True, slots=True)
class Check:
    """Ends the run if the query gives a reason, and not NULL."""

    query: Sql
    refuses: bool = True
    """A refusal, which the user can override, and not a failure."""


@dataclass(frozen=True, slots=True)
class Atomic:
    """One transaction."""

    steps: "Steps"


Steps: TypeAlias = Sequence[Run | If | Attempt | Check | Atomic]


class CheckFailedError(Id3sqlError):
    """A Check that cannot be overridden gave a reason."""


def execute(session: Session, steps: Steps) -> int:
    """Run the steps, and give the number of scores that they wrote."""
    written = 0
    for step in steps:
        match step:
            case Run(statement, writes_scores):
                rows = session.run(statement)
                written += rows if writes_scores else 0
            case If(condition, then, otherwise):
                holds = session.value(sql("SELECT CASE WHEN {} THEN 1 ELSE 0 END", condition))
                written += execute(session, then if holds else otherwise)
            case Attempt(first, errors, fallback):
                try:
                    written += execute(session, first)
                except DatabaseError as error:
                    if error.code not in errors:
                        raise
                    written += execute(session, fallback)
            case Check(query, refuses):
                if (reason := session.value(query)) is not None:
                    raise RefusedError(reason) if refuses else CheckFailedError(reason)
            case Atomic(inner):
                with session.transaction():
                    written += execute(session, inner)
    return written
