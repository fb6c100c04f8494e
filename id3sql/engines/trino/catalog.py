"""Trino's tables and types."""

import re
from collections.abc import Collection

from id3sql.engines.catalog import Catalog
from id3sql.errors import DatabaseError, ErrorKind, RefusedError
from id3sql.sql.compose import Sql, join, sql
from id3sql.sql.schema import Column, Schema, TableName
from id3sql.tree import Kind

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


class TrinoCatalog(Catalog):
    def table_names(self, schema: TableName = ()) -> list[str]:
        where = sql(" FROM {}", self.dialect.quote(*schema)) if schema else Sql("")
        return [row[0] for row in self.session.rows(sql("SHOW TABLES{}", where))]

    def describe_table(self, table: TableName) -> Schema | None:
        try:
            return self.describe_query(self.dialect.quote(*table))
        except DatabaseError as error:
            may_be_qualified = len(table) == 1 and "." in table[0]
            if error.kind is ErrorKind.NO_TABLE or (
                may_be_qualified and str(error.code).startswith("MISSING_")
            ):
                return None
            raise

    def describe_query(self, query: Sql) -> Schema:
        described = self.session.description(sql("SELECT * FROM {} AS source LIMIT 0", query))
        return Schema(tuple(self._column(name, declared) for name, declared, *_ in described))

    def table_comment(self, table: TableName) -> str:
        comment = sql(
            "SELECT comment FROM system.metadata.table_comments"
            " WHERE catalog_name = {} AND schema_name = {} AND table_name = {}",
            *self._name_parts(table),
        )
        return self.session.value(comment) or ""

    def own_schema(self) -> TableName:
        catalog, _, schema = (self.session.connector.engine.url.database or "").partition("/")
        return catalog, schema

    def check_can_publish(self, table: TableName) -> None:
        found = self.session.rows(
            sql(
                "SELECT catalog_name, connector_name FROM system.metadata.catalogs"
                " WHERE catalog_name = {}",
                self._name_parts(table)[0],
            )
        )
        if found and found[0][1] != _ATOMIC_CONNECTOR:
            raise RefusedError(
                f"The catalog {found[0][0]!r} uses the {found[0][1]} connector, on which id3sql"
                " cannot publish scores atomically. Give --into a table of an Iceberg catalog,"
                " as catalog.schema.table."
            )

    def user_values_test(self, table: TableName, own_columns: Collection[str]) -> Sql:
        return sql(
            "SELECT coalesce(array_join(array_agg(format('old.\"%s\" IS NOT NULL',"
            " replace(column_name, '\"', '\"\"'))), ' OR '), '1 = 0') FROM {}"
            " WHERE table_schema = {} AND table_name = {} AND column_name NOT IN ({})",
            self.dialect.quote(*table[:-2], "information_schema", "columns"),
            *self._name_parts(table)[1:],
            join(map(self.dialect.text, own_columns)),
        )

    def _name_parts(self, table: TableName) -> list[Sql]:
        defaults = [Sql("current_catalog"), Sql("current_schema")][: 3 - len(table)]
        return [*defaults, *(self.dialect.text(part.lower()) for part in table)]

    def _column(self, name: str, declared: str) -> Column:
        base = re.split(r"\W", declared, maxsplit=1)[0]
        kind, is_binary = _KINDS.get(base), base == "varbinary"
        zone = " with time zone" if declared.endswith("with time zone") else ""
        raw = fetched = exact = self.dialect.quote(name)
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
        forms = raw, fetched, exact
        return Column(name, kind, declared, *forms, key_type, is_binary, has_zone=bool(zone))
