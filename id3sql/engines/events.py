"""Jobs that a database server runs by itself, on the engines that have them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import ClassVar

from id3sql.engines.base import ErrorCode, TableName
from id3sql.engines.compose import Part, Sql
from id3sql.engines.session import Session

Block = Sequence[Sql]
"""Statements that run in turn."""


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

    @abstractmethod
    def is_scores_table(self, table: TableName) -> Sql:
        """`Dialect.is_scores_table` as a condition."""

    # Managing events

    @abstractmethod
    def obstacle(self, session: Session) -> str | None:
        """Why this account cannot have an event run now."""

    @abstractmethod
    def install(
        self, session: Session, name: str, about: str, tick: datetime, every: int, body: Block
    ) -> None:
        """Create or replace an event in one step. From `tick` on it wakes at least at each."""

    @abstractmethod
    def disable(self, session: Session, name: str) -> None: ...

    @abstractmethod
    def drop(self, session: Session, name: str) -> None: ...

    @abstractmethod
    def problem(self, session: Session, name: str) -> str | None:
        """Why an event will not run, as far as this account can see."""
