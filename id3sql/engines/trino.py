"""Trino."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING, Any, ClassVar

from sqlalchemy import event

from id3sql.engines.base import Dialect, ErrorCode
from id3sql.engines.compose import NULL, Part, Sql, case, join, sql
from id3sql.engines.counting import CountsForm
from id3sql.engines.expressions import Walk
from id3sql.engines.schema import Column, Schema
from id3sql.engines.writing import TableName
from id3sql.errors import DatabaseError, RefusedError, UsageError
from id3sql.tree import Kind, Value
from id3sql.tree.values import to_seconds

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection, ExceptionContext

    from id3sql.engines.session import Session

_KINDS = {
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint"), Kind.INTEGER),
    **dict.fromkeys(("varchar", "char", "uuid", "ipaddress"), Kind.TEXT),
    "boolean": Kind.BOOLEAN,
    "decimal": Kind.DECIMAL,
    "real": Kind.FLOAT32,
    "double": Kind.FLOAT,
    "date": Kind.DATE,
    "timestamp": Kind.DATETIME,
}
# Iceberg has only the widest of these types.
_KEY_TYPES = {
    **dict.fromkeys(("tinyint", "smallint"), "integer"),
    **dict.fromkeys(("varchar", "char"), "varchar"),
    "time": "time(6){zone}",
    "timestamp": "timestamp(6){zone}",
}
_ATOMIC_CONNECTOR = "iceberg"
_MOST_ARGUMENTS = 254
_SHORT_LIST = 16
_DOUBLE = re.compile(r"-?[\d.]+e[-+]?\d+")
_URL_FORM = "Name the catalog and the schema in the URL: trino://user@host:8080/catalog/schema."


class Trino(Dialect):
    name = "trino"
    driver = ""
    extras: ClassVar = {"": "trino"}
    oldest_versions: ClassVar = {"Trino": (393,)}  # for MERGE
    name_parts = 3
    lowers_names = True
    holds_store = False
    has_locks = False

    begin = begin_snapshot = ()
    hints: ClassVar = {
        **dict.fromkeys(("MISSING_CATALOG_NAME", "MISSING_SCHEMA_NAME"), _URL_FORM),
        "connection": "Check the host and port in the URL. A password needs TLS on that port.",
        **dict.fromkeys((401, 403), "Check the user name and password in the URL."),
        "ICEBERG_COMMIT_ERROR": "If another run wrote the table at the same time, run it again.",
        "PERMISSION_DENIED": "Ask for that grant, or use an account that has it.",
        "QUERY_TEXT_TOO_LARGE": "Raise query.max-length, or use a smaller tree (--max-leaves).",
    }
    no_table_errors = frozenset({"CATALOG_NOT_FOUND", "SCHEMA_NOT_FOUND", "TABLE_NOT_FOUND"})

    types: ClassVar = {
        Kind.TEXT: Sql("VARCHAR"),
        Kind.BOOLEAN: Sql("BOOLEAN"),
        Kind.INTEGER: Sql("BIGINT"),
        Kind.DECIMAL: Sql("DECIMAL(38, 18)"),
        Kind.FLOAT: Sql("DOUBLE"),
        Kind.FLOAT32: Sql("REAL"),
        Kind.DATE: Sql("DATE"),
        Kind.DATETIME: Sql("TIMESTAMP(6)"),
    }
    has_strict_types = True
    now = Sql("CAST(date_trunc('second', current_timestamp AT TIME ZONE 'UTC') AS TIMESTAMP(6))")
    max_case_branches = 32
    max_position_options = _MOST_ARGUMENTS**2

    codes_into_work_table = False
    scans_in_parallel = True
    has_snapshots = False
    has_grouping_sets = True
    listing = Sql("array_join(array_agg(CAST(k AS VARCHAR) || ',' || CAST(n AS VARCHAR)), ',')")

    has_temporary_tables = False
    has_transactions = False
    enforces_keys = False

    def engine_arguments(self, url: URL) -> tuple[URL, dict[str, Any]]:
        if (url.database or "").count("/") > 1:
            raise UsageError(f"A Trino URL has at most two names after the host. {_URL_FORM}")
        options = {"source": url.query.get("source", "id3sql")}
        # SQLAlchemy's driver would use TLS only on port 443.
        has_secret = url.password or "access_token" in url.query or "cert" in url.query
        if scheme := url.query.get("http_scheme", "https" if has_secret else ""):
            options["http_scheme"] = scheme
        return url, {"connect_args": options}

    def prepare(self, session: Session) -> None:
        def remember(connection: Connection, cursor: Any, *_: Any) -> None:
            session.server_id = cursor

        connection = session.connection.execution_options(id3sql=True)
        event.listen(connection, "before_cursor_execute", remember)
        if not event.contains(connection.engine, "handle_error", _as_driver_error):
            event.listen(connection.engine, "handle_error", _as_driver_error, retval=True)
        try:  # the driver connects only for a statement
            version = session.value(Sql("SELECT version()"))
        except DatabaseError as error:
            address = session.database.address
            raise DatabaseError(f"Cannot connect to {address}: {error}", error.code) from None
        self.check_version("Trino", [int(each) for each in re.findall(r"^\d{3,}", version)])

    def interrupt(self, session: Session) -> None:
        from trino.exceptions import Error, HttpError

        if session.server_id is not None:
            with suppress(Error, HttpError):  # it may have ended by itself
                session.server_id.cancel()

    def read_error(self, error: BaseException) -> tuple[ErrorCode, str]:
        if code := getattr(error, "error_name", None):
            return code, re.sub(r"^line \d+:\d+: ", "", error.message)  # type: ignore[attr-defined]
        if type(error).__name__ == "TrinoConnectionError":
            return "connection", "The coordinator does not answer"
        if status := re.match(r"error (\d+)", str(error)):
            return int(status[1]), f"The server answers with HTTP status {status[1]}"
        return None, str(error)

    def lock(self, session: Session, name: str, wait: float) -> AbstractContextManager[bool]:
        return nullcontext(True)

    def table_names(self, session: Session, schema: TableName = ()) -> list[str]:
        where = sql(" FROM {}", self.quote(*schema)) if schema else Sql("")
        return [row[0] for row in session.rows(sql("SHOW TABLES{}", where))]

    def describe_table(self, session: Session, table: TableName) -> Schema | None:
        try:
            return self.describe_query(session, self.quote(*table))
        except DatabaseError as error:
            may_be_qualified = len(table) == 1 and "." in table[0]
            if error.code in self.no_table_errors or (
                may_be_qualified and str(error.code).startswith("MISSING_")
            ):
                return None
            raise

    def describe_query(self, session: Session, query: Sql) -> Schema:
        described = session.description(sql("SELECT * FROM {} AS source LIMIT 0", query))
        return Schema(tuple(self._column(name, declared) for name, declared, *_ in described))

    def table_comment(self, session: Session, table: TableName) -> str:
        comment = sql(
            "SELECT comment FROM system.metadata.table_comments"
            " WHERE catalog_name = {} AND schema_name = {} AND table_name = {}",
            *self._full_name(table),
        )
        return session.value(comment) or ""

    def own_schema(self, session: Session) -> TableName:
        catalog, _, schema = (session.database.engine.url.database or "").partition("/")
        return catalog, schema

    def text(self, value: str) -> Sql:
        """Control characters are spelled out, as a shell would drop or obey them."""
        if not re.search("[\0-\x1f]", value):
            return super().text(value)
        spelled = re.sub(r"[\0-\x1f\\]", lambda found: f"\\{ord(found[0]):04X}", value)
        return sql("U&{}", super().text(spelled))

    def double(self, value: float) -> Sql:
        if math.isinf(value):
            return Sql("infinity()" if value > 0 else "-infinity()")
        return super().double(value)

    def literal(self, value: Value, kind: Kind) -> Sql:
        digits = super().literal(value, kind)
        is_plain_number = re.fullmatch(r"-?[\d.]+", digits)
        return sql("DECIMAL '{}'", digits) if is_plain_number and abs(value) >= 2**63 else digits

    def label_type(self, kind: Kind, labels: Sequence[Value], room: int = 255) -> Sql:
        if kind is not Kind.DECIMAL:
            return super().label_type(kind, labels)
        spelled = [format(abs(label), "f").partition(".") for label in labels]
        whole = max(len(each[0].lstrip("0")) for each in spelled)
        return sql("DECIMAL(38, {})", max(min(18, 38 - whole), *(len(each[2]) for each in spelled)))

    def byte_length(self, text: Sql) -> Sql:
        return sql("length(to_utf8({}))", text)

    def whole_part(self, number: Sql, kind: Kind) -> Sql:
        if kind in (Kind.FLOAT, Kind.FLOAT32):
            return sql("IF(is_finite({0}), truncate({0}))", number)
        return sql("truncate({})", number) if kind is Kind.DECIMAL else number

    def seconds(self, moment: Sql) -> Sql:
        return sql("date_diff('second', TIMESTAMP '1970-01-01 00:00:00', {})", moment)

    def digest(self, column: Column) -> Sql:
        data = column.raw if column.is_binary else sql("to_utf8({})", column.exact)
        return sql("from_base(substr(to_hex(sha256({})), 1, 7), 16)", data)

    def bin_code(self, column: Column, edges: Sequence[Value]) -> Sql:
        assert column.kind is not None
        subject, kind = column.exact, column.kind
        if not edges:
            return super().bin_code(column, edges)
        if kind.is_temporal:
            subject, kind, edges = self.seconds(subject), Kind.INTEGER, list(map(to_seconds, edges))
        largest = max(-edges[0], edges[-1])
        if kind in (Kind.INTEGER, Kind.BOOLEAN) and largest < 2**53:
            kind = Kind.FLOAT
        bounds = _array([self.literal(edge, kind) for edge in edges])
        if kind in (Kind.FLOAT, Kind.FLOAT32) and math.isfinite(largest):
            return sql("coalesce(width_bucket({}, {}) + 1, 0)", subject, bounds)
        search = sql(  # a binary search, as width_bucket takes only finite doubles
            "reduce({steps}, 0, (id3sql_at, id3sql_step) -> IF(element_at({bounds},"
            " id3sql_at + id3sql_step) <= {subject}, id3sql_at + id3sql_step, id3sql_at),"
            " id3sql_at -> id3sql_at + 1)",
            steps=_array([2**power for power in reversed(range(len(edges).bit_length()))]),
            bounds=bounds,
            subject=subject,
        )
        return case([(sql("{} IS NULL", subject), 0)], search)

    def position(self, subject: Sql, options: Sequence[Sql]) -> Sql:
        """Never a CASE: those of all a tree's columns would not compile as one expression."""
        if len(options) <= _SHORT_LIST:
            return sql("coalesce(array_position({}, {}), 0)", _array(options), subject)
        places = sql("map({}, sequence(1, {}))", _array(options), len(options))
        return sql("coalesce(element_at({}, {}), 0)", places, subject)

    def walk(self, walk: Walk) -> Sql:
        return sql(
            "{results}[-transform(ARRAY[{codes}], codes -> reduce(sequence(1, {depth}), 1,"
            " (fork, step) -> IF(fork < 0, fork,"
            " {moves}[width_bucket(fork * {width}e0 + codes[{tested}[fork]], {starts})]),"
            " fork -> fork))[1]]",
            results=_array(walk.results),
            codes=_array(walk.codes),
            depth=walk.depth,
            moves=_array(walk.moves),
            width=walk.width,
            tested=_array(walk.tested),
            starts=_numbers(walk.starts, Sql("DOUBLE")),
        )

    def look_up(self, index: Sql, outputs: Mapping[Sql, Sequence[Part]]) -> Sql:
        picks = join(sql("\n  {}[place]", _array(each)) for each in outputs.values())
        return sql(
            "\n  transform(ARRAY[{} + 1], place -> ROW({}))[1].* AS ({})",
            index,
            picks,
            join(outputs),
        )

    def fingerprinted_counts(
        self, rows: Sql, wanted: Sql, keys: Sequence[Sql], content: Sql, form: CountsForm
    ) -> Sql:
        """One integer for all the keys groups faster than GROUPING SETS do."""
        counts = sql(
            "SELECT IF(tagged < 0, {count}, tagged % {count}) AS tag, IF(tagged < 0,"
            " from_big_endian_64(checksum(IF(tagged < 0, {content}))), tagged / {count}) AS k,"
            " COUNT(*) AS n FROM ({rows}) AS id3sql_rows"
            " CROSS JOIN UNNEST(IF({wanted}, ARRAY[-1, {keys}], ARRAY[-1])) AS keyed (tagged)"
            " GROUP BY tagged",
            count=len(keys),
            content=content,
            rows=rows,
            wanted=wanted,
            keys=join(sql("{} * {} + {}", key, len(keys), at) for at, key in enumerate(keys)),
        )
        return self._in_form(counts, form)

    def prepare_counting(self, session: Session, query_memory: int) -> None:
        """Until the session ends. Iceberg then keeps each table at the snapshot first read."""

        def begin(connection: Connection) -> None:
            driver: Any = connection.connection.dbapi_connection
            if driver.transaction is None:
                driver.start_transaction()

        session.call(begin)

    def check_can_publish(self, session: Session, table: TableName) -> None:
        found = session.rows(
            sql(
                "SELECT catalog_name, connector_name FROM system.metadata.catalogs"
                " WHERE catalog_name = {}",
                self._full_name(table)[0],
            )
        )
        if found and found[0][1] != _ATOMIC_CONNECTOR:
            raise RefusedError(
                f"The catalog {found[0][0]!r} uses the {found[0][1]} connector, on which id3sql"
                " cannot publish scores atomically. Give --into a table of an Iceberg catalog,"
                " as catalog.schema.table."
            )

    def constant_rows(self, rows: Sequence[Sequence[Part]]) -> Sql:
        """A long VALUES list takes minutes to plan."""
        return sql("SELECT * FROM UNNEST({})", join(map(_array, zip(*rows, strict=True))))

    def create_work_table(
        self,
        name: Sql,
        columns: Sequence[Sql],
        key: Sequence[Sql] = (),
        *,
        in_memory: bool = False,
    ) -> Sql:
        """NULL is let in, so that the run's own check reports it."""
        nullable = (Sql(each.removesuffix(" NOT NULL")) for each in columns)
        return sql("CREATE TABLE {} ({})", name, join(nullable))

    def drop_work_table(self, name: Sql) -> Sql:
        return sql("DROP TABLE IF EXISTS {}", name)

    def user_values_test(self, table: TableName, own_columns: Collection[str]) -> Sql:
        return sql(
            "SELECT coalesce(array_join(array_agg(format('old.\"%s\" IS NOT NULL',"
            " replace(column_name, '\"', '\"\"'))), ' OR '), '1 = 0') FROM {}"
            " WHERE table_schema = {} AND table_name = {} AND column_name NOT IN ({})",
            self.quote(*table[:-2], "information_schema", "columns"),
            *self._full_name(table)[1:],
            join(map(self.text, own_columns)),
        )

    def create_scores_table(
        self, table: TableName, comment: str, columns: Sequence[Sql], key: Sequence[Sql], rows: Sql
    ) -> list[Sql]:
        name = self.quote(*table)
        return [sql("CREATE TABLE {} COMMENT {} AS {}", name, self.text(comment), rows)]

    def _full_name(self, table: TableName) -> list[Sql]:
        defaults = [Sql("current_catalog"), Sql("current_schema")][: 3 - len(table)]
        return [*defaults, *(self.text(part.lower()) for part in table)]

    def _column(self, name: str, declared: str) -> Column:
        base = re.split(r"\W", declared, maxsplit=1)[0]
        kind, is_binary = _KINDS.get(base), base == "varbinary"
        zone = " with time zone" if declared.endswith("with time zone") else ""
        raw = fetched = exact = self.quote(name)
        if base == "char":
            fetched = exact = sql("rtrim(CAST({} AS VARCHAR), ' ')", raw)
        elif kind is Kind.TEXT:
            fetched = exact = sql("CAST({} AS VARCHAR)", raw) if base != "varchar" else raw
        elif kind is Kind.BOOLEAN:
            exact = sql("CAST({} AS INTEGER)", raw)
        elif kind in (Kind.FLOAT, Kind.FLOAT32):  # adding zero turns -0.0 into 0.0
            fetched = exact = sql("IF(NOT is_nan({0}), {0} + 0e0)", raw)
        elif kind is not None and kind.is_temporal:
            moment = sql("CAST({} AT TIME ZONE 'UTC' AS TIMESTAMP(12))", raw) if zone else raw
            is_ordinary = sql("year({}) BETWEEN 1 AND 9999", moment)
            fetched = exact = sql("IF({}, {})", is_ordinary, moment)
            if kind is Kind.DATETIME:
                exact = sql("CAST(date_trunc('second', {}) AS TIMESTAMP(0))", fetched)
                # The driver would round a finer fraction, perhaps up to the next second.
                is_too_fine = re.match(r"timestamp\(([7-9]|1\d)\)", declared)
                fetched = exact if is_too_fine else sql("CAST({} AS TIMESTAMP(6))", fetched)
        elif kind is None and not is_binary:
            exact = sql("CAST({} AS VARCHAR)", raw)
        key_type = Sql(_KEY_TYPES[base].format(zone=zone) if base in _KEY_TYPES else declared)
        return Column(name, kind, declared, raw, fetched, exact, key_type, is_binary)


def _as_driver_error(context: ExceptionContext) -> Exception | None:
    """The driver's HTTP errors are outside its own family of errors."""
    from trino.exceptions import HttpError, OperationalError

    is_ours = context.connection and context.connection.get_execution_options().get("id3sql")
    error = context.original_exception
    return OperationalError(str(error)) if is_ours and isinstance(error, HttpError) else None


def _array(items: Sequence[Part]) -> Sql:
    """An array of any length. Numbers go as one JSON text, which is far quicker to plan."""
    if len(items) > _SHORT_LIST:
        present = [each for each in items if each != NULL]
        if present and all(isinstance(each, int) for each in present):
            return _numbers(items, Sql("BIGINT"))
        if all(_DOUBLE.fullmatch(str(each)) for each in present):
            return _numbers(items, Sql("DOUBLE"))
    if len(items) <= _MOST_ARGUMENTS:
        return sql("ARRAY[{}]", join(items))
    distinct = {item: at for at, item in enumerate(dict.fromkeys(items), 1)}
    if len(distinct) < len(items) / 2:  # such as the label of each node
        places = _array([distinct[item] for item in items])
        return sql("transform({}, item -> {}[item])", places, _array(list(distinct)))
    pieces = (items[at : at + _MOST_ARGUMENTS] for at in range(0, len(items), _MOST_ARGUMENTS))
    return sql("flatten({})", _array(list(map(_array, pieces))))


def _numbers(numbers: Sequence[Part], type_name: Sql) -> Sql:
    listed = Sql(join(numbers, ",").lower())
    return sql("CAST(JSON '[{}]' AS ARRAY({}))", listed, type_name)


DIALECT = Trino()
