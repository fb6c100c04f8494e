"""What every engine does unless its own file says otherwise."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar, Literal, cast

from id3sql.engines.compose import Part, Sql, all_of, bisect, case, join, sql
from id3sql.engines.costs import Costs
from id3sql.engines.schema import Column, Schema
from id3sql.tree import Kind, Value
from id3sql.tree.values import SECONDS_A_DAY, coerce, float32_bound, to_seconds

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

    from id3sql.engines.session import Session

ErrorCode = int | str | None
TableName = tuple[str, ...]
"""A table's name, after any schema and catalog."""

CountsForm = Literal["rows", "text", "list"]
"""How counts come back: as they are; with values `as_text`; or, for integers on an engine with a
`listing`, as one row a key that has the list and its number of pairs."""

SCORES_MARK = "id3sql scores"
"""Kept in a scores table's own definition, so that no other table is mistaken for one."""


class Dialect(ABC):
    """One engine's SQL and habits. A method runs statements only if it takes a session."""

    name: ClassVar[str]
    driver: ClassVar[str]
    """The driver of a URL that names none."""
    extras: ClassVar[Mapping[str, str]] = {}
    """The extra of id3sql that installs each optional driver."""
    name_quote: ClassVar[str] = '"'
    name_parts: ClassVar[int] = 2
    """The most parts that a table's name has."""
    holds_store: ClassVar[bool] = True
    """Whether it has the keys and transactions that models and schedules are kept with."""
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
    no_work_table_errors: ClassVar[frozenset[ErrorCode]] = frozenset()
    """Errors that say that a fast work table is forbidden or full."""

    types: ClassVar[Mapping[Kind, Sql]]
    """The column type that holds any value of each kind."""
    has_true_booleans: ClassVar[bool] = False
    """Whether BOOLEAN is a type of its own, and not a small integer."""
    has_narrow_integers: ClassVar[bool] = False
    """Whether arithmetic on small integer types overflows before 64 bits."""
    converted_kinds: ClassVar[frozenset[Kind]] = frozenset({Kind.FLOAT32})
    """Kinds that the driver does not fetch in their Python form."""
    now: ClassVar[Sql]
    """The current time in UTC."""
    ordered_join: ClassVar[Sql] = Sql("JOIN")
    """An inner join that keeps the order of the left table's rows, where that can be asked for."""
    max_case_nesting: ClassVar[int] = 100

    codes_into_work_table: ClassVar[bool] = True
    """Whether counting a coded copy of the rows beats counting the source."""
    uses_server_memory: ClassVar[bool] = False
    """Whether that copy is held in memory, under the budget."""
    scans_in_parallel: ClassVar[bool] = False
    """Whether one query already uses all cores, so that more connections gain nothing."""
    has_grouping_sets: ClassVar[bool] = False
    costs: ClassVar[Costs] = Costs()
    listing: ClassVar[Sql | None] = None
    """An aggregate that writes each k and n into one comma-separated text, which decodes faster."""
    shared_rows_hint: ClassVar[Sql] = Sql("")
    """Tells the planner to compute `id3sql_rows` once for all the queries that read it."""
    rereads_work_table: ClassVar[bool] = True
    """Whether one statement may read a work table more than once."""
    grouping_memory: ClassVar[int] = 0
    """Bytes of the server-memory budget that a connection needs for GROUP BY."""
    work_table_grant: ClassVar[str | None] = None

    # Connecting

    def engine_options(self, url: URL) -> dict[str, Any]:
        """Arguments for `create_engine`."""
        return {}

    def check_exists(self, url: URL) -> None:  # noqa: B027
        """Fail where connecting would create the database."""

    def has_one_connection(self, engine: Engine) -> bool:
        """Whether the database lives in a single connection, which all work must share."""
        return False

    @abstractmethod
    def prepare(self, session: Session) -> None:
        """Set up a new connection."""

    def release(self, session: Session) -> None:  # noqa: B027
        """Undo `prepare` on a connection that goes back to its owner."""

    @abstractmethod
    def interrupt(self, session: Session) -> None:
        """Stop the session's running statement, from any thread."""

    @abstractmethod
    def read_error(self, error: BaseException) -> tuple[ErrorCode, str]:
        """The code and message of a driver's error."""

    @abstractmethod
    def lock(self, session: Session, name: str, wait: float) -> AbstractContextManager[bool]:
        """Hold a lock of this database that dies with its holder. Gives False if it is taken."""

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
    def is_scores_table(self, session: Session, table: TableName) -> bool:
        """Whether `create_scores_table` made this table."""

    # Names and values

    def quote(self, *names: str) -> Sql:
        mark = self.name_quote
        return Sql(".".join(mark + name.replace(mark, mark * 2) + mark for name in names))

    def user_sql(self, text: str) -> Sql:
        """A filter or SELECT that the user wrote. The line break ends any comment in it."""
        return sql("({}\n)", Sql(text.strip().rstrip("; \t\r\n")))

    def text(self, value: str) -> Sql:
        return Sql("'" + value.replace("'", "''") + "'")

    def double(self, value: float) -> Sql:
        digits = repr(value)
        return Sql(digits if "e" in digits else digits + "e0")

    def moment(self, value: date) -> Sql:
        if isinstance(value, datetime):
            return sql("TIMESTAMP {}", Sql(f"'{value.isoformat(sep=' ')}'"))
        return sql("DATE {}", Sql(f"'{value.isoformat()}'"))

    def literal(self, value: Value, kind: Kind) -> Sql:
        """A value as it must be written to compare exactly with a column of this kind."""
        if kind is Kind.TEXT:
            return self.text(value)
        if kind.is_temporal:
            is_midnight = to_seconds(value) % SECONDS_A_DAY == 0
            return self.moment(cast(date, coerce(value, kind if is_midnight else Kind.DATETIME)))
        if kind is Kind.FLOAT32:
            return self.double(float32_bound(float(value)))
        if kind is Kind.FLOAT or not math.isfinite(value):
            return self.double(float(value))
        return Sql(format(Decimal(str(value)), "f"))

    def comparable(self, column: Column, values: Sequence[Value]) -> tuple[Sql, list[Sql]]:
        """A column and some values, in forms that compare exactly."""
        assert column.kind is not None
        return column.exact, [self.literal(value, column.kind) for value in values]

    def label_type(self, kind: Kind, labels: Sequence[Value], room: int = 255) -> Sql:
        """The type of a column of these labels, with room for later ones of so many letters."""
        if kind is Kind.BOOLEAN and self.has_true_booleans and not set(labels) <= {0, 1}:
            kind = Kind.INTEGER
        return self.types[Kind.DECIMAL if kind is Kind.INTEGER and labels[-1] >= 2**63 else kind]

    def label_literals(self, kind: Kind, labels: Sequence[Value]) -> list[Sql]:
        """The labels, as a column of their `label_type` takes them."""
        if self.has_true_booleans and self.label_type(kind, labels) == self.types[Kind.BOOLEAN]:
            return [Sql("TRUE" if label else "FALSE") for label in labels]
        return [self.literal(label, kind) for label in labels]

    def as_text(self, value: Sql) -> Sql:
        """An exact value in a form that any other can share a result column with, without loss."""
        return sql("CAST({} AS VARCHAR)", value)

    def concat(self, parts: Sequence[Sql]) -> Sql:
        return join(map(self.as_text, parts), " || ")

    def byte_length(self, text: Sql) -> Sql:
        return sql("OCTET_LENGTH({})", text)

    def text_start(self, text: Sql, length: int) -> Sql:
        """At least the first so many bytes of a text."""
        return sql("SUBSTR({}, 1, {})", text, length)

    def in_byte_order(self, text: Sql) -> Sql:
        """An exact text in a form that sorts by its UTF-8 bytes."""
        return text

    def widened(self, integer: Sql) -> Sql:
        """An integer in a form on which arithmetic has 64 bits."""
        return sql("CAST({} AS BIGINT)", integer) if self.has_narrow_integers else integer

    def whole_part(self, number: Sql, kind: Kind) -> Sql:
        """A number in the form that `remainder` takes."""
        return number

    def remainder(self, number: Sql, divisor: int) -> Sql:
        """Of a number's whole part, as a signed 64-bit integer with the number's sign."""
        return sql("CAST({} % {} AS BIGINT)", number, divisor)

    def differ(self, left: Sql, right: Sql, kind: Kind) -> Sql:
        """Whether two values differ at all, NULL being a value."""
        return sql("{} IS DISTINCT FROM {}", left, right)

    @abstractmethod
    def seconds(self, moment: Sql) -> Sql:
        """A date or time as whole seconds since 1970."""

    @abstractmethod
    def digest(self, column: Column) -> Sql:
        """The first 7 hex digits of the SHA-256 of a value's bytes or UTF-8 text, as a number."""

    # Counting

    def bin_code(self, column: Column, edges: Sequence[Value]) -> Sql:
        """0 for NULL, else 1 plus the number of edges at or below the value."""
        assert column.kind is not None
        bounds = [self.literal(edge, column.kind) for edge in edges]
        search = bisect(column.exact, bounds, range(1, len(edges) + 2))
        return case([(sql("{} IS NULL", column.exact), 0)], search)

    def position(self, subject: Sql, options: Sequence[Sql]) -> Sql:
        """Where a value stands among a few options, from 1; 0 if it is none of them or NULL."""
        arms = [sql("WHEN {} THEN {}", each, at) for at, each in enumerate(options, 1)]
        return sql("CASE {} {} ELSE 0 END", subject, join(arms, " "))

    def grouped_counts(self, rows: Sql, keys: Sequence[Sql], form: CountsForm) -> Sql:
        """Count a SELECT's rows by each key in turn, in one scan.

        A result row has a key's index, one of its values and the rows that have that value.
        """
        if self.has_grouping_sets:
            return self._grouping_sets(rows, keys, form)
        shared = Sql("id3sql_rows")
        arms = [self.counts_by(shared, key, tag, form) for tag, key in enumerate(keys)]
        return sql("WITH {} AS ({}) {}", shared, rows, join(arms, " UNION ALL "))

    def counts_by(self, relation: Sql, key: Sql, tag: int, form: CountsForm) -> Sql:
        """One key's part of `grouped_counts`, from a table and any WHERE clause."""
        if form == "list" and self.listing is not None:
            outputs = sql("{}, COUNT(*)", self.listing)
        else:
            outputs = sql("{}, n", self.as_text(Sql("k")) if form == "text" else Sql("k"))
        return sql(
            "SELECT {}, {} FROM (SELECT {}{} AS k, COUNT(*) AS n FROM {} GROUP BY 1) AS counted",
            tag,
            outputs,
            self.shared_rows_hint if relation == "id3sql_rows" else Sql(""),
            key,
            relation,
        )

    def _grouping_sets(self, rows: Sql, keys: Sequence[Sql], form: CountsForm) -> Sql:
        names = [sql("k{}", at) for at in range(len(keys))]
        values = [self.as_text(name) if form == "text" else name for name in names]
        counts = sql(
            "SELECT {tag} AS tag, COALESCE({values}, NULL) AS k, COUNT(*) AS n"
            " FROM (SELECT {keys} FROM ({rows}) AS id3sql_rows) AS keyed"
            " GROUP BY GROUPING SETS ({names})",
            tag=case((sql("GROUPING({}) = 0", name), at) for at, name in enumerate(names)),
            values=join(values),
            keys=join(sql("{} AS {}", *each) for each in zip(keys, names, strict=True)),
            rows=rows,
            names=join(sql("({})", name) for name in names),
        )
        if form != "list" or self.listing is None:
            return counts
        return sql("SELECT tag, {}, COUNT(*) FROM ({}) AS counted GROUP BY 1", self.listing, counts)

    def computed_once(self, rows: Sql) -> Sql:
        """A SELECT whose outputs the planner will not copy into each place that reads them."""
        return rows

    def prepare_counting(self, session: Session, query_memory: int) -> None:  # noqa: B027
        """Set up a connection that will count, with this many bytes for a query's own tables."""

    def integer_type(self, largest: int) -> tuple[Sql, int]:
        """The smallest column type for 0 up to this number, and its size in bytes."""
        return (Sql("INTEGER"), 4) if largest < 2**31 else (Sql("BIGINT"), 8)

    # Work tables and scores

    def create_work_table(
        self, name: Sql, columns: Sequence[Sql], key: Sequence[Sql] = (), *, fast: bool = False
    ) -> Sql:
        """A table that only this connection sees. A `fast` one may be refused or run full."""
        return sql("CREATE TEMPORARY TABLE {} ({})", name, self._definition(columns, key))

    @abstractmethod
    def drop_work_table(self, name: Sql) -> Sql:
        """Drop a work table if it exists, and never a real table of that name."""

    def limit_work_tables(self, memory: int) -> list[Sql]:
        """Statements that keep each later fast work table under this many bytes."""
        return []

    @abstractmethod
    def create_scores_table(
        self, table: TableName, columns: Sequence[Sql], key: Sequence[Sql], rows: Sql
    ) -> list[Sql]:
        """Statements for one transaction. The table has SCORES_MARK and rows from birth."""

    def update_from(
        self, table: Sql, values: Mapping[Sql, Sql], rows: Sql, key: Sequence[Sql]
    ) -> Sql:
        """Set `values` in the rows of a table whose key is among `rows`, which is named `fresh`."""
        settings = join(sql("{} = {}", *each) for each in values.items())
        return sql(
            "UPDATE {} AS old SET {} FROM ({}) AS fresh WHERE {}",
            table,
            settings,
            rows,
            self._same_key(key),
        )

    def delete_among(self, table: Sql, rows: Sql, key: Sequence[Sql]) -> Sql:
        """Delete the rows of a table whose key is among `rows`."""
        return sql("DELETE FROM {} WHERE ({}) IN ({})", table, join(key), rows)

    @staticmethod
    def _same_key(key: Sequence[Sql]) -> Sql:
        return all_of(sql("old.{0} = fresh.{0}", name) for name in key)

    @staticmethod
    def _definition(columns: Sequence[Part], key: Sequence[Sql]) -> Sql:
        return join([*columns, sql("PRIMARY KEY ({})", join(key))] if key else columns)
