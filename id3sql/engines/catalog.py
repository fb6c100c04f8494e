"""What a database says of its tables, and what their columns can hold."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import ClassVar

from id3sql.engines.session import Session
from id3sql.sql.compose import Sql
from id3sql.sql.schema import Column, Schema, TableName, TypeName
from id3sql.tree import Kind

VOLATILE_DEFAULT = (
    "^(?!.*(interval|[-+] ?[0-9])).*(current_(time|date)|localtime|nextval|'now'"
    "|(now|curdate|curtime|sysdate|timestamp|utc_[a-z]+|unixepoch|uuid[a-z0-9_]*|rand[a-z]*)[(])"
)
"""Matches a default by which the server stamps a row. One that adds to the time is a due date."""


class Catalog(ABC):
    default_time_digits: ClassVar[float] = math.inf
    """The decimals of a second in a type that names none."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.dialect = session.dialect

    @abstractmethod
    def table_names(self, schema: TableName = ()) -> list[str]:
        """The tables and views that the user can see."""

    @abstractmethod
    def describe_table(self, table: TableName) -> Schema | None:
        """None if there is no such table or view."""

    @abstractmethod
    def describe_query(self, query: Sql) -> Schema:
        """The columns of a SELECT."""

    @abstractmethod
    def table_comment(self, table: TableName) -> str:
        """A text that holds any comment that the table was created with."""

    def own_schema(self) -> TableName:
        """Where a table is if its name does not say."""
        return (self.session.connection.dialect.default_schema_name or "",)

    def full_name(self, name: TableName) -> TableName:
        """With its schema, and in one case where the server ignores case."""
        own = self.own_schema()
        parts = (*own[: max(len(own) + 1 - len(name), 0)], *name)
        return tuple(map(str.lower, parts)) if self.session.ignores_case else parts

    def database_of(self, schema: TableName = ()) -> str | None:
        """The schema as a URL would name its database, on an engine where schemas are databases."""
        return None

    def databases(self) -> list[str]:
        """Those that this session's SQL can reach by name."""
        return []

    def check_can_create(self) -> None:
        """Fail unless this account may create a table. It leaves none."""
        with suppress(_ProbedError), self.session.transaction():
            self.session.run(Sql("CREATE TABLE id3sql_probe (once INTEGER)"))
            raise _ProbedError

    def check_can_publish(self, table: TableName) -> None:
        """Refuse a place where readers could see half of a write."""
        return

    def indexed_columns(self, table: TableName) -> set[str] | None:
        """The first column of each of its indexes. None on an engine that has none."""
        return None

    def hides_rows(self, query: Sql) -> bool:
        """Whether the server may keep some of a query's rows from this account."""
        return False

    @abstractmethod
    def user_values_test(self, table: TableName, own_columns: Collection[str]) -> Sql:
        """A query for the text of a condition, never NULL, on the table's row `old`.

        It holds where deleting the row would lose a value that the user wrote: one other than
        the default in a further column, or in a row that refers to this one. It is a query so
        that an event can ask too, since columns are added after an event is made.
        """

    def key_types(self, key: Sequence[Column]) -> list[Sql]:
        """The `key_type` of each column, narrowed until one index covers them all."""
        return [column.key_type for column in key]

    def holds_key(self, held: Column, key: Column) -> bool:
        """Whether copying the key's values into that column either keeps them or fails."""
        if held.is_blank or key.is_blank:
            return True
        ours, theirs = TypeName.of(held.key_type), TypeName.of(key.key_type)
        is_whole = key.kind in (Kind.INTEGER, Kind.BOOLEAN)
        if is_whole and held.kind in (Kind.INTEGER, Kind.BOOLEAN, Kind.DECIMAL):
            return ours.base not in ("year", "bit") or ours.base == theirs.base
        if (held.kind, key.kind) == (Kind.FLOAT, Kind.FLOAT32):
            return not ours.sizes
        if ours.base == "binary":  # it pads
            return ours == theirs
        forms = {each.unsized.replace("character varying", "text") for each in (ours, theirs)}
        return len(forms) == 1 and self._decimals(ours) >= self._decimals(TypeName.of(key.type))

    def _decimals(self, name: TypeName) -> float:
        if "time" in name.base:
            return name.sizes[0] if name.sizes else self.default_time_digits
        return name.sizes[1] if len(name.sizes) > 1 else math.inf


class _ProbedError(Exception):
    """Rolls the probe back."""
