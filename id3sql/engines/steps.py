"""A run as a list of SQL steps. Python executes the list, and an event wraps it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from id3sql.engines.session import Session
from id3sql.errors import DatabaseError, ErrorKind, Id3sqlError
from id3sql.sql.compose import Sql, join, sql


class Action(StrEnum):
    """What a check does when it finds something."""

    REFUSE = "refuse"
    WARN = "warn"
    OFF = "off"
    FAIL = "fail"
    """Unlike a refusal, the user cannot override it."""


@dataclass(frozen=True, slots=True)
class Statement:
    statement: Sql
    writes_scores: bool = False
    """Whether the rows that it writes count as the run's."""


@dataclass(frozen=True, slots=True)
class DynamicStatement:
    """Runs a statement whose middle is the text that a query gives."""

    start: Sql
    query: Sql
    end: Sql
    writes_scores: bool = False


@dataclass(frozen=True, slots=True)
class If:
    condition: Sql
    then: "Steps"
    otherwise: "Steps" = ()


@dataclass(frozen=True, slots=True)
class Attempt:
    """Steps that may meet an error of this kind, after which the fall-back runs instead."""

    steps: "Steps"
    error: ErrorKind
    fallback: "Steps"


@dataclass(frozen=True, slots=True)
class Check:
    """Acts if the query gives a reason, and not NULL or no row."""

    query: Sql
    action: Action = Action.FAIL
    code: str = ""
    """Which check it is, for a runner that can say more."""
    column: str | None = None


@dataclass(frozen=True, slots=True)
class Atomic:
    """One transaction."""

    steps: "Steps"


@dataclass(frozen=True, slots=True)
class Call:
    """A step in Python, which no event has."""

    function: Callable[[], object]


Steps: TypeAlias = Sequence[Statement | DynamicStatement | If | Attempt | Check | Atomic | Call]


class CheckFailedError(Id3sqlError):
    """A Check ended the run."""

    def __init__(self, reason: str, check: Check) -> None:
        super().__init__(reason)
        self.check = check


class Execution:
    """Runs steps from Python, and keeps what an event keeps in its variables."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.written = 0
        self.warnings: list[tuple[str, Check]] = []
        self.caught: DatabaseError | None = None
        """The error behind the latest fall-back."""

    def run(self, steps: Steps) -> None:
        session = self._session
        for step in steps:
            match step:
                case Statement(statement, writes_scores):
                    rows = session.run(statement)
                    self.written += rows if writes_scores else 0
                case DynamicStatement(start, query, end, writes_scores):
                    statement = join([start, Sql(session.value(query)), end], "")
                    self.run([Statement(statement, writes_scores)])
                case If(condition, then, otherwise):
                    holds = session.value(sql("SELECT CASE WHEN {} THEN 1 ELSE 0 END", condition))
                    self.run(then if holds else otherwise)
                case Attempt(first, kind, fallback):
                    try:
                        self.run(first)
                    except DatabaseError as error:
                        if error.kind is not kind:
                            raise
                        self.caught = error
                        self.run(fallback)
                case Check(query, action) if (reason := session.value(query)) is not None:
                    if action is not Action.WARN:
                        raise CheckFailedError(reason, step)
                    self.warnings.append((reason, step))
                case Atomic(inner):
                    with session.transaction():
                        self.run(inner)
                case Call(function):
                    function()


def committed_with(steps: Steps, more: Steps) -> Steps:
    """The steps, with more in the transaction that they end on."""
    *before, last = steps
    if isinstance(last, If) and last.otherwise:
        either = (committed_with(each, more) for each in (last.then, last.otherwise))
        return [*before, If(last.condition, *either)]
    return [*before, Atomic([*last.steps, *more])] if isinstance(last, Atomic) else [*steps, *more]
