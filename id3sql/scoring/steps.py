"""A run as a list of SQL steps. Python executes the list, and a MySQL event wraps it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from id3sql.engines.base import ErrorCode
from id3sql.engines.compose import Sql, join, sql
from id3sql.engines.session import Session
from id3sql.errors import DatabaseError, Id3sqlError, RefusedError


class Action(StrEnum):
    """What a check does when it finds something."""

    REFUSE = "refuse"
    WARN = "warn"
    OFF = "off"
    FAIL = "fail"
    """Unlike a refusal, the user cannot override it."""


@dataclass(frozen=True, slots=True)
class Run:
    statement: Sql
    writes_scores: bool = False
    """Whether the rows that it writes count as the run's."""


@dataclass(frozen=True, slots=True)
class RunDynamic:
    """Runs a statement whose middle is the text that a query gives."""

    start: Sql
    query: Sql
    end: Sql
    writes_scores: bool = False


@dataclass(frozen=True, slots=True)
class If:
    condition: Sql
    then: "Steps"


@dataclass(frozen=True, slots=True)
class Attempt:
    """Steps that may meet one of these errors, after which the fall-back runs instead."""

    steps: "Steps"
    errors: frozenset[ErrorCode]
    fallback: "Steps"


@dataclass(frozen=True, slots=True)
class Check:
    """Acts if the query gives a reason, and not NULL or no row."""

    query: Sql
    action: Action


@dataclass(frozen=True, slots=True)
class Atomic:
    """One transaction."""

    steps: "Steps"


@dataclass(frozen=True, slots=True)
class Call:
    """A step in Python, which no event has."""

    function: Callable[[], object]


Steps: TypeAlias = Sequence[Run | RunDynamic | If | Attempt | Check | Atomic | Call]


class CheckFailedError(Id3sqlError):
    """A Check that cannot be overridden gave a reason."""


class Execution:
    """Runs steps from Python, and keeps what an event keeps in its variables."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.written = 0
        self.warnings: list[str] = []
        self.caught: DatabaseError | None = None
        """The error behind the latest fall-back."""

    def run(self, steps: Steps) -> None:
        session = self._session
        for step in steps:
            match step:
                case Run(statement, writes_scores):
                    rows = session.run(statement)
                    self.written += rows if writes_scores else 0
                case RunDynamic(start, query, end, writes_scores):
                    statement = join([start, Sql(session.value(query)), end], "")
                    self.run([Run(statement, writes_scores)])
                case If(condition, then):
                    if session.value(sql("SELECT CASE WHEN {} THEN 1 ELSE 0 END", condition)):
                        self.run(then)
                case Attempt(first, errors, fallback):
                    try:
                        self.run(first)
                    except DatabaseError as error:
                        if error.code not in errors:
                            raise
                        self.caught = error
                        self.run(fallback)
                case Check(query, action):
                    if (reason := session.value(query)) is not None:
                        self._act(action, reason)
                case Atomic(inner):
                    with session.transaction():
                        self.run(inner)
                case Call(function):
                    function()

    def _act(self, action: Action, reason: str) -> None:
        if action is not Action.WARN:
            raise RefusedError(reason) if action is Action.REFUSE else CheckFailedError(reason)
        self.warnings.append(reason)


def committed_with(steps: Steps, more: Steps) -> Steps:
    """The steps, with more in the transaction that they end on."""
    *before, last = steps
    return [*before, Atomic([*last.steps, *more])] if isinstance(last, Atomic) else [*steps, *more]
