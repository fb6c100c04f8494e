"""Runs that a database server makes by itself, on the engines that have events."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from id3sql.engines.session import Session
from id3sql.engines.steps import Action, Steps
from id3sql.sql.compose import Part, Sql
from id3sql.sql.schema import TableName


@dataclass(frozen=True, slots=True)
class Definition:
    """A column's type and collation, as the server's catalog gives them."""

    schema: str
    table: str
    column: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Event:
    """A schedule as SQL, which may use the variables of `Events`."""

    name: str
    about: str
    tick: datetime
    every: int
    """From `tick` on, it wakes at least once in so many seconds."""
    lock: str
    lock_schema: TableName
    is_due: Sql
    set_due: Sql
    """Moves the schedule on, to its first tick after `clock`."""
    version: Part
    """Picks among the `steps`."""
    steps: Mapping[int, Steps]
    tries: int
    log_start: Sequence[Sql]
    run_id: Sql
    last_rows: Sql
    watermark: Sequence[Sql]
    """A query for each of `Events.watermark`, or none."""
    log_success: Sequence[Sql]
    log_failure: Callable[[Action, Sql], Sql]
    mend: str
    """What to do about an event that no longer suits its database."""


class Events(ABC):
    # Variables: the first three hold an Event's values of those names.
    version: ClassVar[Sql]
    run_id: ClassVar[Sql]
    last_rows: ClassVar[Sql]
    clock: ClassVar[Sql]
    """The time, in seconds since 1970."""
    written: ClassVar[Sql]
    warnings: ClassVar[Sql]
    watermark: ClassVar[Sequence[Sql]]

    def __init__(self, session: Session) -> None:
        self.session = session

    @abstractmethod
    def is_scores_table(self, table: TableName, comment: str) -> Sql:
        """Whether the table is there, can roll back, and has this in its comment."""

    @abstractmethod
    def definitions(self, schemas: Collection[str], tables: Collection[str]) -> list[Definition]:
        """Those of all columns of any of these tables and views, in any of these schemas."""

    @abstractmethod
    def changes(self, definitions: Sequence[Definition], mend: str) -> list[Sql]:
        """Queries that name a column which is no longer so defined, and else give no row."""

    @abstractmethod
    def obstacle(self) -> str | None:
        """Why this account cannot have an event run now."""

    @abstractmethod
    def install(self, event: Event, *, keep_account: bool = False) -> None:
        """Create or replace an event in one step. It runs as this account unless it is kept."""

    @abstractmethod
    def check_can_change(self, name: str) -> None:
        """Fail unless this account could `install` it."""

    @abstractmethod
    def disable(self, name: str) -> None: ...

    @abstractmethod
    def drop(self, name: str) -> None: ...

    @abstractmethod
    def problem(self, name: str) -> str | None:
        """Why an event will not run, as far as this account can see."""
