"""SQLite's tables, and what their columns hold, whatever they were declared as."""

import re
from collections.abc import Collection

from id3sql.engines.catalog import VOLATILE_DEFAULT, Catalog
from id3sql.engines.session import Session
from id3sql.engines.sqlite.dialect import is_number
from id3sql.sql.compose import Sql, case, join, sql
from id3sql.sql.schema import Column, Schema, TableName
from id3sql.tree import Kind

FLOAT32_TYPE = Sql("ID3SQL_FLOAT32")
"""SQLite has no single precision, so only a column that id3sql filled is known to hold it."""
ZONED_TYPE = Sql("ID3SQL_UTC_DATETIME")
"""Likewise for times that had a zone."""

# Declared types are free text. The first pattern that matches says what one means.
_DECLARED_KINDS = (
    (FLOAT32_TYPE, Kind.FLOAT32),
    ("INT", Kind.INTEGER),
    ("CHAR|CLOB|TEXT", Kind.TEXT),
    ("REAL|FLOA|DOUB", Kind.FLOAT),
    ("DECIMAL|NUMERIC|NUMBER", Kind.DECIMAL),
    ("BOOL", Kind.BOOLEAN),
    ("DATETIME|TIMESTAMP", Kind.DATETIME),
    ("DATE", Kind.DATE),
)
_UNUSABLE_TYPES = re.compile(r"BLOB|BINARY|JSON|TIME$|INTERVAL|POINT|GEOMETRY")
# Rows that refer to a deleted one are touched only where foreign keys are turned on.
_USER_VALUES_TEST = """SELECT coalesce(group_concat(test, ' OR '), '1 = 0') FROM (
SELECT printf('old."%w" IS NOT (%s) COLLATE BINARY', name, coalesce(dflt_value, 'NULL')) AS test
FROM pragma_table_xinfo({table}, {schema})
WHERE hidden = 0 AND name NOT IN ({own}) AND NOT coalesce(dflt_value, '') REGEXP {volatile}
UNION ALL
SELECT printf('EXISTS (SELECT 1 FROM "%w"."%w" AS child WHERE %s)', {schema}, child.name,
  group_concat(printf('child."%w" = old."%w"', link."from", parent.name), ' AND '))
FROM {tables} AS child, pragma_foreign_key_list(child.name, {schema}) AS link,
  pragma_table_info({table}, {schema}) AS parent, pragma_foreign_keys
WHERE foreign_keys AND child.type = 'table' AND link."table" = {table} COLLATE NOCASE
  AND coalesce(parent.name = link."to" COLLATE NOCASE, parent.pk = link.seq + 1)
GROUP BY child.name, link.id)"""


class SQLiteCatalog(Catalog):
    def table_names(self, schema: TableName = ()) -> list[str]:
        names = sql(
            "SELECT name FROM {} WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite_%'",
            self.dialect.quote(*schema, "sqlite_master"),
        )
        return [row[0] for row in self.session.rows(names)]

    def describe_table(self, table: TableName) -> Schema | None:
        attached = {row[1] for row in self.session.rows(Sql("PRAGMA database_list"))}
        if len(table) > 2 or not attached.issuperset(table[:-1]):
            return None
        info = sql(
            "SELECT name, upper(type), pk FROM pragma_table_xinfo({}) WHERE hidden <> 1",
            join(map(self.dialect.text, reversed(table))),
        )
        if not (described := self.session.rows(info)):
            return None
        source = self.dialect.quote(*table)
        columns = tuple(self._column(source, *row[:2]) for row in described)
        key = sorted((row for row in described if row[2]), key=lambda row: row[2])
        return Schema(columns, tuple(row[0] for row in key))

    def indexed_columns(self, table: TableName) -> set[str]:
        query = sql(
            "SELECT name FROM pragma_table_info({0}, {1}) WHERE pk = 1 UNION SELECT part.name FROM"
            " pragma_index_list({0}, {1}) AS list, pragma_index_info(list.name, {1}) AS part"
            " WHERE part.seqno = 0",
            self.dialect.text(table[-1]),
            self.dialect.text(table[0] if len(table) > 1 else "main"),
        )
        return {row[0] for row in self.session.rows(query)}

    def describe_query(self, query: Sql) -> Schema:
        # Only a view reports the declared types of a query's columns.
        self.session.run(sql("CREATE TEMPORARY VIEW id3sql_query AS SELECT * FROM {}", query))
        try:
            schema = self.describe_table(("temp", "id3sql_query"))
        finally:
            self.session.tidy(Sql("DROP VIEW temp.id3sql_query"))
        assert schema is not None
        return schema

    def table_comment(self, table: TableName) -> str:
        definition = sql(
            "SELECT sql FROM {} WHERE type = 'table' AND name = {} COLLATE NOCASE",
            self.dialect.quote(*table[:-1], "sqlite_master"),
            self.dialect.text(table[-1]),
        )
        return " ".join(re.findall(r"/\*(.*?)\*/", self.session.value(definition) or ""))

    def holds_key(self, held: Column, key: Column) -> bool:
        return held.key_type == "BLOB" or super().holds_key(held, key)

    def user_values_test(self, table: TableName, own_columns: Collection[str]) -> Sql:
        return sql(
            _USER_VALUES_TEST,
            table=self.dialect.text(table[-1]),
            schema=self.dialect.text(table[0] if len(table) > 1 else "main"),
            own=join(map(self.dialect.text, own_columns)),
            tables=self.dialect.quote(*table[:-1], "sqlite_master"),
            volatile=self.dialect.text(f"(?i){VOLATILE_DEFAULT}"),
        )

    def _column(self, source: Sql, name: str, declared: str) -> Column:
        raw = fetched = exact = self.dialect.quote(name)
        kind = next((kind for words, kind in _DECLARED_KINDS if re.search(words, declared)), None)
        holds_only_text, is_blank = kind is Kind.TEXT, False
        if kind is not Kind.DATETIME and _UNUSABLE_TYPES.search(declared):
            kind = None
        elif kind is None or kind is Kind.BOOLEAN or kind.is_temporal:
            kind, is_blank = _kind_of_values(self.session, source, raw, kind)
        if kind is Kind.TEXT:
            text = sql("CAST({} AS TEXT)", raw)  # even a TEXT column can hold a blob
            fetched, exact = raw if holds_only_text else text, sql("{} COLLATE BINARY", text)
        elif kind is not None:
            read = _read_moment(raw, kind) if kind.is_temporal else case([(is_number(raw), raw)])
            fetched = exact = read
        # Any spelling with the same affinity will do, and only INTEGER makes a key the rowid.
        is_mixed = kind is Kind.TEXT and not holds_only_text
        key_type = Sql("BLOB") if kind is None or is_mixed else self.dialect.types[kind]
        forms, has_zone = (raw, fetched, exact), declared == ZONED_TYPE
        return Column(name, kind, declared, *forms, key_type, kind is None, is_blank, has_zone)


def _kind_of_values(
    session: Session, source: Sql, raw: Sql, declared: Kind | None
) -> tuple[Kind | None, bool]:
    """The kind of a column whose declared type does not settle it, and whether it is all NULL."""

    def holds(condition: Sql) -> bool:
        return bool(session.value(sql("SELECT 1 FROM {} WHERE {} LIMIT 1", source, condition)))

    if declared is not None:
        is_such = (
            is_number(raw)
            if declared is Kind.BOOLEAN
            else sql("{} NOTNULL", _read_moment(raw, declared))
        )
        if holds(is_such):
            return declared, False
    # Numbers sort before text, and text before blobs.
    extremes = sql("SELECT typeof(min({0})), typeof(max({0})) FROM {1}", raw, source)
    found = set(session.rows(extremes)[0])
    if found == {"null"}:
        return declared or Kind.TEXT, True
    if found == {"text"}:  # such as what date() and datetime() give
        for kind in (Kind.DATE, Kind.DATETIME):
            if not holds(sql("{} IS NOT {}", raw, _read_moment(raw, kind))):
                return kind, False
    kinds = {"blob": None, "text": Kind.TEXT, "real": Kind.FLOAT, "integer": Kind.INTEGER}
    return next(kind for name, kind in kinds.items() if name in found), False


def _read_moment(raw: Sql, kind: Kind) -> Sql:
    """ISO 8601 text in one spelling, in UTC. Fractions are cut off, or SQLite would round them."""
    whole = sql(
        "iif(substr({0}, 20, 1) = '.',"
        " substr({0}, 1, 19) || ltrim(substr({0}, 21), '0123456789'), {0})",
        raw,
    )
    function = Sql("date" if kind is Kind.DATE else "datetime")
    is_date = sql("{0} >= '0001-' COLLATE BINARY AND substr({0}, 5, 1) = '-'", raw)
    return case([(is_date, sql("{}({}, '+0 days')", function, whole))])
