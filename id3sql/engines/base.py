"""What every engine does unless its own file says otherwise."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, ClassVar

from id3sql.engines.compose import Sql
from id3sql.engines.counting import Counting, CountsForm
from id3sql.engines.schema import Schema
from id3sql.engines.writing import TableName, Writing
from id3sql.errors import DatabaseError, Id3sqlError
from id3sql.tree import Kind

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

    from id3sql.engines.database import Database
    from id3sql.engines.events import Events
    from id3sql.engines.loading import Loader
    from id3sql.engines.session import Session

__all__ = ["CountsForm", "Dialect", "ErrorCode", "TableName"]

ErrorCode = int | str | None


class Dialect(Counting, Writing):
    """One engine's SQL and habits. A method runs statements only if it takes a session."""

    name: ClassVar[str]
    driver: ClassVar[str]
    """The driver of a URL that names none."""
    extras: ClassVar[Mapping[str, str]] = {}
    """The extra of id3sql that installs each optional driver."""
    oldest_versions: ClassVar[Mapping[str, tuple[int, ...]]]
    """For each product that this dialect serves."""
    name_parts: ClassVar[int] = 2
    """The most parts that a table's name has."""
    schemas_are_databases: ClassVar[bool] = False
    """Whether the `shop` of `shop.scores` is what a URL names as its database."""
    lowers_names: ClassVar[bool] = False
    """Whether it turns every column's name into lower case."""
    holds_store: ClassVar[bool] = True
    """Whether it has the keys and transactions that models and schedules are kept with."""
    undoes_ddl: ClassVar[bool] = True
    """Whether a rollback takes back a CREATE TABLE."""
    has_locks: ClassVar[bool] = True
    """Whether `lock` keeps anyone out."""

    begin: ClassVar[tuple[Sql, ...]] = (Sql("BEGIN"),)
    """Starts a transaction that will write."""
    begin_snapshot: ClassVar[tuple[Sql, ...]] = (Sql("BEGIN"),)
    """Starts a transaction whose reads all see one state."""
    begin_stream: ClassVar[tuple[Sql, ...]] = ()
    """Starts any transaction that the driver needs in order to stream rows."""
    hints: ClassVar[Mapping[ErrorCode, str]] = {}
    """The mend for each error that users meet."""
    passing_errors: ClassVar[frozenset[ErrorCode]] = frozenset()
    """Errors, such as a deadlock, after which the same transaction may well succeed."""
    bad_key_errors: ClassVar[frozenset[ErrorCode]] = frozenset()
    """Errors that say that a key is repeated or NULL."""
    no_table_errors: ClassVar[frozenset[ErrorCode]] = frozenset()
    """Errors that say that a table is not there, where work tables can be taken away."""
    no_work_table_errors: ClassVar[frozenset[ErrorCode]] = frozenset()
    """Errors that say that a work table in memory is forbidden or full."""
    converted_kinds: ClassVar[frozenset[Kind]] = frozenset({Kind.FLOAT32})
    """Kinds that the driver does not fetch in their Python form."""

    # Connecting

    def engine_arguments(self, url: URL) -> tuple[URL, dict[str, Any]]:
        """The URL and the options to give `create_engine`."""
        return url, {}

    def adapt(self, engine: Engine) -> None:
        """Finish an Engine that was made from `engine_arguments`."""

    def exists(self, url: URL) -> bool:
        """False where connecting would create the database. An error where it could not."""
        return True

    def check_exists(self, url: URL) -> None:
        """Fail where connecting would create the database."""

    def has_one_connection(self, engine: Engine) -> bool:
        """Whether the database lives in a single connection, which all work must share."""
        return False

    def check_is_free(self, engine: Engine) -> None:
        """Fail where connecting would end a transaction of the user's."""

    @abstractmethod
    def prepare(self, session: Session) -> None:
        """Check the server's version, and set up a new connection."""

    def check_version(self, product: str, found: Sequence[object] | None) -> None:
        oldest = self.oldest_versions[product]
        numbers = tuple(part for part in found or () if isinstance(part, int))[:3]
        if numbers and numbers < oldest:
            has, needs = (".".join(map(str, each)) for each in (numbers, oldest))
            raise DatabaseError(
                f"This is {product} {has}, and id3sql needs {product} {needs} or later."
                f" Upgrade {product}, or work on a copy of the table in a newer one."
            )

    def check_can_write(self, session: Session) -> None:
        """Fail on a replica that a write would harm."""

    def release(self, session: Session) -> None:
        """Undo `prepare` on a connection that goes back to its owner."""

    @abstractmethod
    def interrupt(self, session: Session) -> None:
        """Stop the session's running statement, from any thread."""

    @abstractmethod
    def read_error(self, error: BaseException) -> tuple[ErrorCode, str]:
        """The code and message of a driver's error."""

    def too_long_error(self, error: DatabaseError, size: int, limit: int) -> DatabaseError:
        """What an error means when its statement was over the server's limit in bytes."""
        return error

    @abstractmethod
    def lock(self, session: Session, name: str, wait: float) -> AbstractContextManager[bool]:
        """Hold a lock of this database that dies with its holder. Gives False if it is taken."""

    def lock_in(
        self, session: Session, schema: TableName, name: str, wait: float
    ) -> AbstractContextManager[bool]:
        """A `lock` that all sessions which reach this schema share. Empty is the session's own."""
        return self.lock(session, name, wait)

    # Tables

    @abstractmethod
    def table_names(self, session: Session, schema: TableName = ()) -> list[str]:
        """The tables and views that the user can see."""

    @abstractmethod
    def describe_table(self, session: Session, table: TableName) -> Schema | None:
        """None if there is no such table or view."""

    @abstractmethod
    def describe_query(self, session: Session, query: Sql) -> Schema:
        """The columns of a SELECT."""

    @abstractmethod
    def table_comment(self, session: Session, table: TableName) -> str:
        """A text that holds any comment that `create_scores_table` gave the table."""

    def own_schema(self, session: Session) -> TableName:
        """Where a table is if its name does not say."""
        return (session.connection.dialect.default_schema_name or "",)

    def events(self) -> Events | None:
        """None where the server runs nothing by itself."""
        return None

    def loader(self, database: Database) -> Loader:
        """What imports a file."""
        raise Id3sqlError(f"id3sql cannot import a file into {self.name}. Use the engine's tools.")
