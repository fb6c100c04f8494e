"""What MySQL and MariaDB say of their tables."""

import time
from collections.abc import Collection, Sequence
from typing import Any

from id3sql.engines.catalog import VOLATILE_DEFAULT, Catalog
from id3sql.engines.mysql.columns import indexable, query_column, table_column
from id3sql.engines.mysql.dialect import MySQLDialect, hex_literal
from id3sql.engines.mysql.session import MySQLSession
from id3sql.errors import DatabaseError, ErrorKind, RefusedError
from id3sql.sql.compose import Sql, join, sql
from id3sql.sql.schema import Column, Schema, TableName

_TABLE_SKIPPED = 1684
_SECONDS_FOR_DDL = 60
_REPEATED_COLUMN = 1060
# DEFAULT() is exact, but only MariaDB takes it for an expression. MySQL lists that escaped.
_USER_VALUES_TEST = """SELECT COALESCE(GROUP_CONCAT(test SEPARATOR ' OR '), '1 = 0') FROM (
SELECT CONVERT(IF(usual IS NULL OR usual = 'NULL' AND is_listed_as_sql,
  CONCAT(name, ' IS NOT NULL'),
  CONCAT('NOT (CAST(', name, ' AS BINARY) <=> CAST(', IF(is_escaped,
    REPLACE(REPLACE(usual, {escaped_quote}, {quote}), {escaped_backslash}, {backslash}),
    CONCAT('DEFAULT(', name, ')')), ' AS BINARY))')) USING utf8mb4) AS test
FROM (SELECT CONCAT('old.`', REPLACE(CONVERT(column_name USING utf8mb4), '`', '``'), '`') AS name,
    CONVERT(column_default USING utf8mb4) AS usual, INSTR(extra, 'DEFAULT_GENERATED') AS is_escaped,
    INSTR(VERSION(), 'MariaDB') AS is_listed_as_sql
  FROM information_schema.columns WHERE table_schema = {schema} AND table_name = {table}
    AND CAST(column_name AS BINARY) NOT IN ({own})
    AND NOT LOWER(extra) REGEXP 'auto_increment|on update|(virtual|stored) generated') AS further
WHERE NOT ((is_escaped OR is_listed_as_sql AND ASCII(usual) <> 39)
  AND LOWER(usual) REGEXP {volatile}) OR usual IS NULL
UNION ALL
SELECT CONVERT(CONCAT('EXISTS (SELECT 1 FROM `', REPLACE(table_schema, '`', '``'), '`.`',
  REPLACE(table_name, '`', '``'), '` AS child WHERE ', GROUP_CONCAT('child.`',
    REPLACE(column_name, '`', '``'), '` = old.`', REPLACE(referenced_column_name, '`', '``'), '`'
    SEPARATOR ' AND '), ')') USING utf8mb4)
FROM information_schema.key_column_usage
WHERE referenced_table_schema = {schema} AND referenced_table_name = {table}
  AND (table_schema, table_name) <> (referenced_table_schema, referenced_table_name)
GROUP BY table_schema, table_name, constraint_name) AS tests"""


class MySQLCatalog(Catalog):
    session: MySQLSession
    dialect: MySQLDialect
    default_time_digits = 0

    def table_names(self, schema: TableName = ()) -> list[str]:
        where = sql(" FROM {}", self.dialect.quote(*schema)) if schema else Sql("")
        return [row[0] for row in self.session.rows(sql("SHOW TABLES{}", where))]

    def describe_table(self, table: TableName) -> Schema | None:
        name = self.dialect.quote(*table)
        try:
            described = self.rows(sql("SHOW FULL COLUMNS FROM {}", name))
        except DatabaseError as error:
            if error.kind is ErrorKind.NO_TABLE:
                return None
            raise
        columns = tuple(
            table_column(self.dialect, row[0], _decoded(row[1]), row[2]) for row in described
        )
        key = [row[0] for row in described if row[4] == "PRI"]
        if key:  # PRI also marks a unique index that stands in for a primary key
            indexes = self.rows(sql("SHOW KEYS FROM {} WHERE Key_name = 'PRIMARY'", name))
            key = [row[4] for row in indexes] or key
        return Schema(columns, tuple(key) if set(key) <= {row[0] for row in described} else ())

    def indexed_columns(self, table: TableName) -> set[str]:
        query = sql("SHOW KEYS FROM {} WHERE Seq_in_index = 1", self.dialect.quote(*table))
        return {row[4] for row in self.rows(query)}

    def describe_query(self, query: Sql) -> Schema:
        no_rows = sql("(SELECT * FROM {} AS source LIMIT 0) AS source", query)
        described = self.session.description(sql("SELECT * FROM {}", no_rows))
        probes = join(sql("COLLATION({})", self.dialect.quote(each[0])) for each in described)
        one_row = sql("SELECT {} FROM (SELECT 1) AS one LEFT JOIN {} ON TRUE", probes, no_rows)
        pairs = zip(described, self.session.rows(one_row)[0], strict=True)
        return Schema(tuple(query_column(self.dialect, *pair) for pair in pairs))

    def table_comment(self, table: TableName) -> str:
        found = self.rows(self.dialect.about_table(Sql("table_comment"), table))
        return found[0][0] if found else ""

    def database_of(self, schema: TableName = ()) -> str:
        return (schema or self.own_schema())[-1]

    def databases(self) -> list[str]:
        return [row[0] for row in self.session.rows(Sql("SHOW DATABASES"))]

    def check_can_create(self) -> None:
        """DDL cannot be taken back, so ask for a table that cannot be made: grants come first."""
        try:
            self.session.run(Sql("CREATE TABLE id3sql_probe (n INTEGER PRIMARY KEY, n INTEGER)"))
        except DatabaseError as error:
            if error.code != _REPEATED_COLUMN:
                raise

    def key_types(self, key: Sequence[Column]) -> list[Sql]:
        return indexable(super().key_types(key))

    def check_can_publish(self, table: TableName) -> None:
        if self.session.value(self.dialect.lacks_transactions(table)):
            raise RefusedError(
                f"{table[-1]!r} has a storage engine with no transactions, so readers could see"
                " half of a run. Alter it to ENGINE = InnoDB."
            )

    def user_values_test(self, table: TableName, own_columns: Collection[str]) -> Sql:
        return sql(
            _USER_VALUES_TEST,
            schema=self.dialect.schema_name(table[:-1]),
            table=self.dialect.text(table[-1]),
            own=join(hex_literal(name.encode()) for name in own_columns),
            volatile=self.dialect.text(VOLATILE_DEFAULT),
            quote=self.dialect.text("'"),
            escaped_quote=self.dialect.text("\\'"),
            backslash=self.dialect.text("\\"),
            escaped_backslash=self.dialect.text("\\\\"),
        )

    def rows(self, query: Sql) -> Sequence[Any]:
        """For a session that holds a lock, MariaDB skips a table that DDL is busy with."""
        deadline = time.monotonic() + _SECONDS_FOR_DDL
        while time.monotonic() < deadline:
            try:
                rows = self.session.rows(query)
            except DatabaseError as error:
                if error.code != _TABLE_SKIPPED:
                    raise
            else:
                may_have_skipped = self.session.is_mariadb and not query.startswith("SHOW")
                warnings = self.session.rows(Sql("SHOW WARNINGS")) if may_have_skipped else ()
                if all(each.Code != _TABLE_SKIPPED for each in warnings):
                    return rows
            time.sleep(0.05)
        raise DatabaseError("Another connection is still altering the table. Run it again.")


def _decoded(text: str | bytes) -> str:
    return text.decode() if isinstance(text, bytes) else text
