"""A table, view or SELECT as it stands now: its columns, its key and the filter on it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from sqlalchemy import inspect

from id3sql.engines.aggregator import WEIGHT
from id3sql.engines.backend import catalog_of
from id3sql.engines.session import Session
from id3sql.errors import DatabaseError, Id3sqlError, UsageError, did_you_mean
from id3sql.sql.compose import Part, Sql, all_of, join, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.schema import Column, Schema, TableName
from id3sql.tree import DatePart, Feature, Kind, Tree
from id3sql.tree.zones import check_zone

_QUERY = re.compile(r"\s*(\(|--|/\*|select\b.*\bfrom\b|with\b.*\bselect\b)", re.I | re.DOTALL)


def is_query(source: str) -> bool:
    """Whether this is a SELECT, and not the name of a table."""
    return _QUERY.match(source) is not None


def source_title(source: str) -> str:
    """What messages call a table or a SELECT."""
    return "the SELECT" if is_query(source) else repr(source)


@dataclass(frozen=True)
class Source:
    dialect: Dialect
    title: str
    """What messages call it."""
    relation: Sql
    columns: Mapping[str, Column]
    key: tuple[Column, ...]
    """In table order; empty if there is none."""
    primary_key: tuple[Column, ...]
    """In the order of its index."""
    filters: tuple[Sql, ...] = ()
    weight: Sql | None = None
    """How many rows each stands for, where that is not one."""
    is_frame: bool = False

    @property
    def count(self) -> Sql:
        """The aggregate that counts its rows."""
        return self.dialect.count(self.weight)

    @property
    def weight_column(self) -> dict[Sql, Sql]:
        """For rows that an Aggregator will count."""
        return {} if self.weight is None else {WEIGHT: self.weight}

    @property
    def where_to_cast(self) -> str:
        """For a message."""
        return "in the frame" if self.is_frame else "in a view or a SELECT"

    @property
    def is_keyed_by_one_index(self) -> bool:
        """Whether the key is the primary key, of one column."""
        return len(self.key) == 1 and self.key == self.primary_key

    def column(self, name: str) -> Column:
        if name not in self.columns:
            hint = did_you_mean(name, self.columns)
            raise Id3sqlError(f"There is no column {name!r} in {self.title}. {hint}")
        return self.columns[name]

    def usable_column(self, name: str) -> tuple[Column, Kind]:
        """A column that a tree can test, and its kind."""
        column = self.column(name)
        if column.kind is None:
            raise Id3sqlError(
                f"Column {name!r} has the type {column.type or 'BLOB'}, which a tree cannot use."
                f" Cast it to text, a number or a date {self.where_to_cast}."
            )
        return column, column.kind

    def model_column(self, name: str) -> Column:
        """By the name that a model has for it, which may come from another engine."""
        return self.column(name if name in self.columns else self.dialect.stored_name(name))

    def column_for(self, feature: Feature) -> Column:
        """The column that holds a model's feature, if it still holds such values."""
        column, kind = self.usable_column(self.model_column(feature.column).name)
        if feature.part:
            return self._date_part(column, feature.part, feature.name)
        if column.is_blank:
            return replace(column, kind=feature.kind, exact=column.raw)
        is_same_sort = kind.family == feature.kind.family
        if not is_same_sort or (
            kind.is_temporal and feature.is_categorical and kind != feature.kind
        ):
            raise Id3sqlError(
                f"Column {feature.name!r} was {feature.kind} in training, but is {kind} in"
                f" {self.title}. Cast it {self.where_to_cast}, or train again."
            )
        if feature.kind is Kind.FLOAT32 and kind is not Kind.FLOAT32:
            # Round to single precision, as Python will, by arithmetic that every engine has.
            scaled = sql("({} * {})", column.exact, self.dialect.double(2.0**29 + 1))
            single = sql("({0} - ({0} - {1}))", scaled, column.exact)
            return replace(column, kind=Kind.FLOAT32, exact=single)
        return column

    def columns_for(self, tree: Tree) -> dict[str, Column]:
        columns = self.columns_of(tree.features.values())
        for name in tree.columns:
            if not (column := self.model_column(name)).is_blank:
                check_zone(tree.training, name, has_zone=column.has_zone, in_frame=self.is_frame)
        return columns

    def columns_of(self, features: Iterable[Feature]) -> dict[str, Column]:
        return {each.name: self.column_for(each) for each in features}

    def _date_part(self, column: Column, part: DatePart, name: str) -> Column:
        if not column.is_blank and part not in DatePart.all_of(column.kind):
            raise Id3sqlError(
                f"The tree uses the {part} of {column.name!r}, which is {column.kind} in"
                f" {self.title}. Cast it to a date and time {self.where_to_cast}, or train again."
            )
        value = self.dialect.date_part(part, column.fetched)
        return Column(name, Kind.INTEGER, "", value, value, value, Sql(""))

    def filtered(self, *conditions: Sql) -> Self:
        return replace(self, filters=(*self.filters, *conditions))

    def select(self, outputs: Iterable[Part], *conditions: Sql) -> Sql:
        query = sql("SELECT {} FROM {}", join(outputs), self.relation)
        if filters := (*self.filters, *conditions):
            return sql("{} WHERE {}", query, all_of(filters))
        return query


def describe(session: Session, source: str, filters: Sequence[str], key: Sequence[str]) -> Source:
    """Look the source up, and check the filters and the key that the user gave."""
    dialect = session.dialect
    if is_query(source):
        query = dialect.user_sql(source)
        try:
            schema = catalog_of(session).describe_query(query)
        except DatabaseError as error:
            raise error.reworded(f"The SELECT does not run: {error}") from None
        relation = sql("{} AS source", query)
    else:
        name, found = find_table(session, source)
        if found is None:
            raise _no_such_table(session, source)
        schema, relation = found, dialect.quote(*name)
    columns = {column.name: column for column in schema.columns}
    primary_key = tuple(columns[name] for name in schema.primary_key)
    described = Source(dialect, source_title(source), relation, columns, (), primary_key)
    key_names = {described.column(name).name for name in key or schema.primary_key}
    key_columns = tuple(each for each in schema.columns if each.name in key_names)
    described = replace(described, key=key_columns, is_frame=session.connector.holds_frame)
    return described.filtered(*(_checked_filter(session, described, each) for each in filters))


def find_table(session: Session, name: str) -> tuple[TableName, Schema | None]:
    """A name with dots is first taken whole, then as schema.table."""
    if not name.strip() or "\0" in name:
        raise UsageError("A table's name cannot be empty or hold a NUL.")
    parts = tuple(name.split("."))
    catalog = catalog_of(session)
    whole = catalog.describe_table((name,))
    if whole is not None or not 1 < len(parts) <= len(catalog.own_schema()) + 1 or not all(parts):
        return (name,), whole
    return parts, catalog.describe_table(parts)


def is_view(session: Session, name: TableName) -> bool:
    schema = name[-2] if len(name) > 1 else None
    try:
        views = session.call(lambda connection: inspect(connection).get_view_names(schema))
    except DatabaseError:  # its schema is in another database
        return False
    return name[-1].casefold() in map(str.casefold, views)


def _no_such_table(session: Session, name: str) -> Id3sqlError:
    schema, _, table = name.rpartition(".")
    try:
        known = catalog_of(session).table_names(tuple(schema.split(".")) if schema else ())
    except DatabaseError:
        known = catalog_of(session).table_names()
    hint = did_you_mean(table, (each for each in known if not each.startswith("id3sql_")))
    return Id3sqlError(f"There is no table {name!r} in {session.connector.address}. {hint}")


def _checked_filter(session: Session, source: Source, text: str) -> Sql:
    condition = session.dialect.user_sql(text)
    try:
        # Once more without our brackets, so that a filter which closes them early cannot parse.
        whole = sql("CASE WHEN {} THEN 1 END = 1", Sql(condition[1:-1]))
        session.rows(sql("{} LIMIT 0", source.select([1], condition, whole)))
    except DatabaseError as error:
        named = set(re.findall(r"\w+", str(error))) - set(source.columns)
        words = (word for word in re.findall(r"\w++(?!\s*\()", text) if word in named)
        hints = filter(None, (did_you_mean(word, source.columns, "") for word in words))
        hint = next(hints, "Write it as you would after WHERE, with text in single quotes.")
        raise error.reworded(f"The filter {text!r} does not run: {error} {hint}") from None
    return condition
