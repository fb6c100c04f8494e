"""PostgreSQL's tables and types."""

from collections.abc import Collection

from id3sql.engines.catalog import VOLATILE_DEFAULT, Catalog
from id3sql.engines.postgresql.dialect import MAX_NAME_BYTES, RecodedColumn
from id3sql.engines.postgresql.session import NOT_ALLOWED
from id3sql.errors import DatabaseError
from id3sql.sql.compose import Sql, case, join, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.schema import Column, Schema, TableName
from id3sql.tree import Kind

_KINDS = {
    **dict.fromkeys(("int2", "int4", "int8"), Kind.INTEGER),
    **dict.fromkeys(("text", "varchar", "bpchar", "char", "name", "citext"), Kind.TEXT),
    **dict.fromkeys(("enum", "uuid"), Kind.TEXT),
    **dict.fromkeys(("timestamp", "timestamptz"), Kind.DATETIME),
    "bool": Kind.BOOLEAN,
    "numeric": Kind.DECIMAL,
    "float4": Kind.FLOAT32,
    "float8": Kind.FLOAT,
    "date": Kind.DATE,
}
_TABLES_AND_VIEWS = Sql("relkind IN ('r', 'p', 'f', 'v', 'm')")
# Follows each of `given` (place, name, type, modifier, collation) through domains to a plain type.
_PLAIN_TYPES = (
    "WITH RECURSIVE typed (place, name, id, modifier, collated) AS ({given} UNION ALL"
    " SELECT place, name, typbasetype, typtypmod, collated"
    " FROM typed JOIN pg_type ON pg_type.oid = id WHERE typtype = 'd')"
    " SELECT name, CASE typtype WHEN 'e' THEN 'enum' ELSE typname END, format_type(id, modifier),"
    " (SELECT collnamespace::regnamespace || '.' || quote_ident(collname) FROM pg_collation"
    " WHERE oid = collated AND collated <> typcollation), getdatabaseencoding() = 'UTF8'"
    " FROM typed JOIN pg_type ON pg_type.oid = id WHERE typtype <> 'd' ORDER BY place"
)
# As text, because some types have no equality.
_USER_VALUES_TEST = """SELECT COALESCE(STRING_AGG(test, ' OR '), '1 = 0') FROM (
SELECT FORMAT('old.%I::text IS DISTINCT FROM (%s)::%s::text', attname, COALESCE(usual, 'NULL'),
  FORMAT_TYPE(atttypid, atttypmod)) AS test
FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
  PG_GET_EXPR(adbin, adrelid) AS usual
WHERE attrelid = {table} AND attnum > 0 AND NOT attisdropped AND attname NOT IN ({own})
  AND attgenerated = '' AND attidentity = '' AND COALESCE(usual, '') !~* {volatile}
UNION ALL
SELECT FORMAT('EXISTS (SELECT 1 FROM %s AS child WHERE %s)', conrelid::regclass,
  STRING_AGG(FORMAT('child.%I = old.%I', child.attname, parent.attname), ' AND '))
FROM pg_constraint, UNNEST(conkey, confkey) AS pair (referring, referred),
  pg_attribute AS child, pg_attribute AS parent
WHERE confrelid = {table} AND (child.attrelid, child.attnum) = (conrelid, referring)
  AND (parent.attrelid, parent.attnum) = (confrelid, referred)
GROUP BY pg_constraint.oid, conrelid) AS tests"""


class PostgreSQLCatalog(Catalog):
    def table_names(self, schema: TableName = ()) -> list[str]:
        schemas = sql("ARRAY[{}]", self.dialect.text(schema[-1])) if schema else None
        names = sql(
            "SELECT relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace"
            " WHERE {} AND nspname = ANY ({}) ORDER BY 1",
            _TABLES_AND_VIEWS,
            schemas or Sql("current_schemas(FALSE)"),
        )
        return [row[0] for row in self.session.rows(names)]

    def describe_table(self, table: TableName) -> Schema | None:
        if any(len(part.encode()) > MAX_NAME_BYTES for part in table):
            return None
        found = sql(
            "SELECT oid::bigint FROM pg_class WHERE oid = {} AND {}",
            self._table_id(table),
            _TABLES_AND_VIEWS,
        )
        if (table_id := self.session.value(found)) is None:
            return None
        # With no right to any column, all are listed, so that the first read says what is wrong.
        given = sql(
            "SELECT attnum, attname, atttypid, atttypmod, attcollation FROM pg_attribute"
            " WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped"
            " AND (has_column_privilege(attrelid, attnum, 'SELECT')"
            " OR NOT has_any_column_privilege(attrelid, 'SELECT'))",
            table_id,
        )
        columns = self._columns(given)
        key_columns = sql(
            "SELECT attname FROM pg_constraint JOIN pg_attribute"
            " ON attrelid = conrelid AND attnum = ANY (conkey)"
            " WHERE conrelid = {} AND contype = 'p' ORDER BY array_position(conkey, attnum)",
            table_id,
        )
        key = tuple(row[0] for row in self.session.rows(key_columns))
        return Schema(columns, key if set(key) <= {each.name for each in columns} else ())

    def indexed_columns(self, table: TableName) -> set[str]:
        query = sql(
            "SELECT attname FROM pg_index JOIN pg_attribute"
            " ON attrelid = indrelid AND attnum = indkey[0] WHERE indrelid = to_regclass({})",
            self.dialect.text(self.dialect.quote(*table)),
        )
        return {row[0] for row in self.session.rows(query)}

    def describe_query(self, query: Sql) -> Schema:
        described = self.session.description(sql("SELECT * FROM {} AS source LIMIT 0", query))
        rows = join(
            sql("({}, {}, {}::oid, -1, 0::oid)", at, self.dialect.text(each[0]), each[1])
            for at, each in enumerate(described)
        )
        return Schema(self._columns(sql("VALUES {}", rows)))

    def table_comment(self, table: TableName) -> str:
        comment = sql("SELECT obj_description({}, 'pg_class')", self._table_id(table))
        return self.session.value(comment) or ""

    def hides_rows(self, query: Sql) -> bool:
        """With row security off, a query that a policy would filter fails, through views too."""
        try:
            with self.session.snapshot():
                self.session.run(Sql("SET LOCAL row_security = off"))
                self.session.rows(sql("{} LIMIT 0", query))
        except DatabaseError as error:
            if error.code != NOT_ALLOWED:
                raise
            return True
        return False

    def user_values_test(self, table: TableName, own_columns: Collection[str]) -> Sql:
        return sql(
            _USER_VALUES_TEST,
            table=self._table_id(table),
            own=join(map(self.dialect.text, own_columns)),
            volatile=self.dialect.text(VOLATILE_DEFAULT),
        )

    def _table_id(self, table: TableName) -> Sql:
        return sql("to_regclass({})", self.dialect.text(self.dialect.quote(*table)))

    def _columns(self, given: Sql) -> tuple[Column, ...]:
        return tuple(
            self._column(*row) for row in self.session.rows(sql(_PLAIN_TYPES, given=given))
        )

    def _column(
        self, name: str, base: str, declared: str, collation: str | None, is_utf8: bool
    ) -> Column:
        kind, is_binary = _KINDS.get(base), base == "bytea"
        raw = fetched = exact = Dialect.quote(self.dialect, name)
        if kind is Kind.TEXT or (kind is None and not is_binary):
            exact = sql('{}::text COLLATE "C"', raw)
            if kind is Kind.TEXT and base not in ("text", "varchar"):
                fetched = sql("{}::text", raw)
        elif kind is Kind.BOOLEAN:
            exact = sql("{}::integer", raw)
        elif kind in (Kind.DECIMAL, Kind.FLOAT, Kind.FLOAT32):
            number = sql("{}::float8", raw) if kind is Kind.FLOAT32 else raw
            fetched = exact = sql("NULLIF({}, 'NaN')", number)
        elif kind is not None and kind.is_temporal:
            moment = sql("({} AT TIME ZONE 'UTC')", raw) if base == "timestamptz" else raw
            is_ordinary = sql("{0} >= '0001-01-01' AND {0} < '10000-01-01'", moment)
            fetched = exact = case([(is_ordinary, moment)])
            if kind is Kind.DATETIME:
                exact = sql("DATE_TRUNC('second', {})", fetched)
        key_type = Sql(f"{declared} COLLATE {collation}" if collation else declared)
        column = Column if is_utf8 else RecodedColumn
        forms, has_zone = (raw, fetched, exact), base == "timestamptz"
        return column(name, kind, declared, *forms, key_type, is_binary, has_zone=has_zone)
