"""SQLAlchemy's tables, classes and statements as the name or SELECT that a Table holds.

It must be text, with any values written out, since the store and events keep it.
"""

import re
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Mapper, Query, lazyload
from sqlalchemy.orm.util import AliasedInsp
from sqlalchemy.sql.compiler import SQLCompiler

from id3sql.arguments import plain
from id3sql.engines.database import Database
from id3sql.errors import UsageError

_STRING = re.compile(r"'((?:[^']|'')*)'")


def source_and_key(database: Database, given: Any) -> tuple[str, Sequence[str]]:
    """The key is the one that SQLAlchemy knows of, where that still identifies a row."""
    source = given.statement if isinstance(given, Query) else sa.inspect(given, raiseerr=False)
    if isinstance(source, Mapper):
        key = [each.name for each in source.primary_key]
        return source_and_key(database, _rows_of(source))[0], key
    if isinstance(source, sa.TableClause):
        schema = _schemas(database).get(source.schema, source.schema)
        name = f"{schema}.{source.name}" if schema else str(source.name)
        return name, [each.name for each in source.primary_key]
    if isinstance(source, sa.FromClause | AliasedInsp):
        source = sa.select(given)
    if isinstance(source, sa.Select):
        # Loading a relationship by a join would repeat rows.
        return _as_text(database, source.options(lazyload("*"))), _key_of(source)
    if isinstance(source, sa.SelectBase | sa.TextClause):
        return _as_text(database, source), ()
    mend = " Use Table.from_frame(frame)." * (type(given).__name__ == "DataFrame")
    raise UsageError(
        "source must be a table's name, a SELECT, or SQLAlchemy's Table, ORM class, select() or"
        f" text(), not {type(given).__name__}.{mend}"
    )


def _rows_of(mapper: Mapper[Any]) -> Any:
    """A class that inherits has only some rows of a table, or the columns of several."""
    if mapper.inherits is None and isinstance(mapper.local_table, sa.TableClause):
        return mapper.local_table
    columns = (
        each.class_attribute.label(each.columns[0].name)
        for each in mapper.column_attrs
        if not isinstance(each.columns[0], sa.Label)  # what a column_property computes
    )
    return sa.select(*columns).select_from(mapper)


def _key_of(select: sa.Select[Any]) -> list[str]:
    """That of its one table, if it has all of the key's columns."""
    tables = select.options(lazyload("*")).get_final_froms()
    if len(tables) != 1 or not isinstance(tables[0], sa.Table):
        return []
    outputs = select.subquery()
    key = [outputs.corresponding_column(each) for each in tables[0].primary_key]
    names = [each.name for each in key if each is not None]
    return names if len(names) == len(key) else []


def _schemas(database: Database) -> dict[str | None, str | None]:
    return dict(database.engine.get_execution_options().get("schema_translate_map") or {})


def _as_text(database: Database, statement: sa.ClauseElement) -> str:
    # A new dialect, so that the text does not depend on whether the Engine has connected yet.
    dialect = type(database.engine.dialect)(paramstyle="named")  # type: ignore[call-arg]
    dialect.server_version_info = (99,)

    class Compiler(dialect.statement_compiler):  # type: ignore[name-defined, misc]
        def render_literal_bindparam(self, bindparam: Any, *args: Any, **options: Any) -> Any:
            if bindparam.required and bindparam.key not in getattr(self, "_collected_params", ()):
                raise UsageError(
                    f"The statement has no value for {bindparam.key!r}. Bind one with params() or"
                    " bindparams()."
                )
            return super().render_literal_bindparam(bindparam, *args, **options)

        def render_literal_value(self, value: Any, type_: Any) -> str:
            if isinstance(value, bytes):
                raise UsageError("The statement binds bytes. Write them in its text, as in X'ff'.")
            if type(own := plain(value)) is not type(value):
                value, type_ = own, type_.coerce_compared_value(None, own)
            # Not the engine's own, whose backslashes depend on the server's settings.
            literal = SQLCompiler.render_literal_value(self, value, type_)
            if string := _STRING.fullmatch(literal):
                return database.connector.dialect.text(string[1].replace("''", "'"))
            return literal

    schemas = _schemas(database)
    try:
        compiled = Compiler(
            dialect,
            statement,
            schema_translate_map=schemas or None,
            render_schema_translate=bool(schemas),
            compile_kwargs={"literal_binds": True},
        )
    except SQLAlchemyError as error:
        raise UsageError(
            f"The statement cannot be written as SQL: {error}. Bind text, a number or a date."
        ) from None
    return str(compiled)
