"""Jobs that a database server runs by itself, on the engines that have them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from id3sql.engines.base import ErrorCode
from id3sql.engines.compose import Part, Sql
from id3sql.engines.session import Session
from id3sql.engines.writing import TableName

Block = Sequence[Sql]
"""Statements that run in turn."""


@dataclass(frozen=True, slots=True)
class Definition:
    """A column's type and collation, as the server's catalog gives them."""

    schema: str
    table: str
    column: str
    text: str


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    about: str
    tick: datetime
    every: int
    """From `tick` on, it wakes at least once in so many seconds."""
    body: Block


class Events(ABC):
    """An engine's procedural SQL, and the care of its events."""

    error: ClassVar[Sql]
    """The message of the error that `guarded` caught."""
    rows_written: ClassVar[Sql]
    """The rows that the statement before wrote."""

    # Writing a body

    @abstractmethod
    def variable(self, name: Sql) -> Sql:
        """One that cannot be mistaken for a column."""

    @abstractmethod
    def assign(self, variable: Sql, value: Part) -> Sql: ...

    @abstractmethod
    def branch(self, condition: Sql, then: Block, otherwise: Block = ()) -> Sql: ...

    @abstractmethod
    def add_line(self, variable: Sql, line: Sql) -> Sql:
        """Add a line to a text, which starts as NULL."""

    @abstractmethod
    def dynamic(self, parts: Sequence[Sql], then: Block) -> Block:
        """Run the statement that these texts spell, and straight after it the block."""

    @abstractmethod
    def atomic(self, block: Block) -> Block:
        """One transaction."""

    @abstractmethod
    def attempt(self, block: Block, errors: Collection[ErrorCode], fallback: Block) -> Block:
        """If the block meets one of these errors, the fall-back runs instead."""

    @abstractmethod
    def retrying(self, block: Block, errors: Collection[ErrorCode], tries: int) -> Block:
        """Roll back and start again after one of these errors, but for the last time."""

    @abstractmethod
    def guarded(self, block: Block, on_error: Block) -> Sql:
        """After any error in the block, roll back and run the other."""

    @abstractmethod
    def locked(self, schema: TableName, name: str, block: Block) -> Sql:
        """Run the block under `Dialect.lock_in`, or not at all if that is taken."""

    @property
    @abstractmethod
    def stop(self) -> Sql:
        """Leaves the `guarded` block."""

    @abstractmethod
    def moment_at(self, seconds: Sql) -> Sql:
        """The moment, in UTC, so many seconds after 1970."""

    # Confirming what a body was made for

    @abstractmethod
    def is_in(self, session: Session) -> Sql:
        """Whether the event is in this session's database, and not a copy in another."""

    @abstractmethod
    def is_scores_table(self, table: TableName, comment: str) -> Sql:
        """Whether the table is there, can roll back, and has this in its comment."""

    @abstractmethod
    def definitions(
        self, session: Session, schemas: Collection[str], tables: Collection[str]
    ) -> list[Definition]:
        """Those of all columns of any of these tables and views, in any of these schemas."""

    @abstractmethod
    def changes(self, definitions: Sequence[Definition], mend: str) -> list[Sql]:
        """Queries that name a column which is no longer so defined, and else give no row."""

    # Managing events

    @abstractmethod
    def obstacle(self, session: Session) -> str | None:
        """Why this account cannot have an event run now."""

    @abstractmethod
    def install(self, session: Session, event: Event, *, keep_account: bool = False) -> None:
        """Create or replace an event in one step. It runs as this account unless it is kept."""

    @abstractmethod
    def check_can_change(self, session: Session, name: str) -> None:
        """Fail unless this account could `install` it."""

    @abstractmethod
    def disable(self, session: Session, name: str) -> None: ...

    @abstractmethod
    def drop(self, session: Session, name: str) -> None: ...

    @abstractmethod
    def problem(self, session: Session, name: str) -> str | None:
        """Why an event will not run, as far as this account can see."""
