"""A frame's rows in a private SQLite database, so that the one learner serves them too."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import URL, event

from id3sql.engines.database import Database
from id3sql.engines.loader import RowBatch
from id3sql.engines.sqlite.catalog import FLOAT32_TYPE, ZONED_TYPE
from id3sql.engines.sqlite.loader import insert_rows
from id3sql.errors import UsageError, did_you_mean
from id3sql.frames.columns import FrameColumn
from id3sql.sql.compose import Sql, join, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.keys import likely_key, row_number_name
from id3sql.tree import Kind
from id3sql.tree.values import coerce

TABLE_NAME = "frame"
_CELLS_PER_BATCH = 100_000
_MAX_COLUMNS = 1_999
# MySQL takes '2021/6/5 8:00' too.
_DAY, _HOUR = re.compile(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)"), re.compile(r" (\d:)")
_BY_TIME = Sql("id3sql_by_time")
"""A collation, by which a filter's '2024-01-31' equals that day's midnight, as on a server."""


class FrameDatabase(Database):
    """A file that only this user can read. It goes with the last Table on it."""

    def __init__(
        self, columns: Sequence[FrameColumn], key: Sequence[str], index: Sequence[str] = ()
    ) -> None:
        """With no `key`, it is the `index` or one like that of an imported file."""
        _check_names([each.name for each in columns])
        stored = {each.name: _StoredColumn.of(each) for each in columns}
        if not (key := _checked_key(stored, key) or _likely_key(stored, index)):
            key = [row_number_name(stored)]
            numbers = FrameColumn.of_array(key[0], np.arange(1, len(columns[0]) + 1))
            stored = {key[0]: _StoredColumn.of(numbers), **stored}
        self.categorical = tuple(
            each.name for each in columns if each.is_categorical and each.kind is not Kind.TEXT
        )
        folder = tempfile.mkdtemp(prefix="id3sql-frame-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        super().__init__(URL.create("sqlite", database=str(Path(folder, "frame.db"))))
        self.connector.holds_frame = True
        event.listen(self.engine, "connect", _add_collation)
        self.key = tuple(key)
        self.unusable = {name: each.type_name for name, each in stored.items() if not each.kind}
        self._load([*stored.values()], key)

    def _load(self, columns: Sequence["_StoredColumn"], key: Sequence[str]) -> None:
        dialect, table = self.connector.dialect, Sql(TABLE_NAME)
        definitions = (
            sql("{} {}", dialect.quote(each.column.name), each.type_in(dialect)) for each in columns
        )
        names = join(sql("{} COLLATE BINARY", dialect.quote(name)) for name in key)
        with self.session(create=True) as session:
            session.rows(Sql("PRAGMA journal_mode = OFF"))
            session.run(Sql("PRAGMA synchronous = OFF"))
            session.run(
                sql("CREATE TABLE {} ({}, PRIMARY KEY ({}))", table, join(definitions), names)
            )
            with session.transaction():
                insert_rows(session, table, _batches(columns))


@dataclass(frozen=True)
class _StoredColumn:
    column: FrameColumn
    kind: Kind | None
    type_name: str = ""
    """Of the values, where a tree cannot use them. They are then stored as NULL."""
    distinct: Any = None
    """An array of `FrameColumn.distinct`, as SQLite takes them."""

    @classmethod
    def of(cls, column: FrameColumn) -> "_StoredColumn":
        kind, distinct = column.kind, column.distinct
        if kind is None:
            return cls(column, None, type(next(filter(None, distinct or ()), None)).__name__)
        if kind is Kind.INTEGER and not _fits_64_bits(column):
            return cls(column, None, "uint64")
        if distinct is None:
            return cls(column, kind)
        if kind is Kind.TEXT:
            _check_text(column.name, distinct)
        else:
            spell = str if kind.is_temporal or kind is Kind.DECIMAL else lambda value: value
            distinct = [each if each is None else spell(coerce(each, kind)) for each in distinct]
        return cls(column, kind, distinct=np.array(distinct, object))

    def type_in(self, dialect: Dialect) -> Sql:
        if self.kind is None:
            return dialect.quote(f"{self.type_name} as blob")
        if self.kind.is_temporal:
            name = ZONED_TYPE if self.column.has_zone else dialect.types[self.kind]
            return sql("{} COLLATE {}", name, _BY_TIME)
        return FLOAT32_TYPE if self.kind is Kind.FLOAT32 else dialect.types[self.kind]

    def values(self, rows: slice) -> list[Any]:
        array, is_null = self.column.array[rows], self.column.is_null[rows]
        if self.kind is None:
            return [None] * len(array)
        if self.distinct is not None:
            array = self.distinct[array]
        elif self.kind.is_temporal:
            array = np.datetime_as_string(array, "auto" if self.kind is Kind.DATE else "us")
        values: list[Any] = (np.where(is_null, None, array) if is_null.any() else array).tolist()  # type: ignore[call-overload]
        return values


def _add_collation(connection: Any, _record: object) -> None:
    connection.create_collation(_BY_TIME, _compare_times)


def _compare_times(first: str, second: str) -> int:
    left, right = _spelled_out(first), _spelled_out(second)
    return (left > right) - (left < right)


@lru_cache(maxsize=1024)
def _spelled_out(text: str) -> str:
    """As `_StoredColumn.values` writes a time, if it is one."""
    try:
        moment = _read_time(text)
        in_utc = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (OverflowError, ValueError):
        return text
    return in_utc.isoformat(timespec="microseconds")


def _read_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)  # as every stored value is
    except ValueError:
        padded = _DAY.sub(lambda day: "{}-{:0>2}-{:0>2}".format(*day.groups()), text)
        return datetime.fromisoformat(_HOUR.sub(r" 0\1", padded))


def _batches(columns: Sequence[_StoredColumn]) -> Iterator[RowBatch]:
    size = max(_CELLS_PER_BATCH // len(columns), 1)
    for start in range(0, len(columns[0].column), size):
        yield [each.values(slice(start, start + size)) for each in columns]


def _fits_64_bits(column: FrameColumn) -> bool:
    if column.distinct is None:
        return bool(column.array.max(initial=0) < 2**63)
    return all(-(2**63) <= each < 2**63 for each in column.distinct if each is not None)


def _check_text(name: str, values: Sequence[str | None]) -> None:
    try:
        "".join(filter(None, values)).encode()
    except UnicodeError:
        raise UsageError(
            f"Column {name!r} has text that is not valid Unicode. Read its file with its encoding."
        ) from None


def _check_names(names: Sequence[str]) -> None:
    if not 0 < len(names) <= _MAX_COLUMNS:
        raise UsageError(f"A frame needs from 1 to {_MAX_COLUMNS:,} columns, not {len(names):,}.")
    first: dict[bytes, str] = {}
    for name in names:
        if "\0" in name:
            raise UsageError(f"The name of the column {name!r} holds a NUL. Rename it.")
        if (other := first.setdefault(name.encode().lower(), name)) != name:
            raise UsageError(f"SQL cannot tell {other!r} from {name!r}. Rename one column.")


def _checked_key(columns: dict[str, _StoredColumn], key: Sequence[str]) -> Sequence[str]:
    for name in key:
        if name not in columns:
            raise UsageError(
                f"There is no column {name!r} in the frame. {did_you_mean(name, columns)}"
            )
    if key and not _identifies([columns[name] for name in key]):
        raise UsageError(
            f"The key {', '.join(map(repr, key))} repeats or lacks a value in some rows."
            " Give another, or none to have the rows numbered."
        )
    return key


def _likely_key(columns: dict[str, _StoredColumn], index: Sequence[str]) -> Sequence[str]:
    named = likely_key([*columns], TABLE_NAME)
    keys = (index, [named] if named else [])
    return next((key for key in keys if key and _identifies([columns[n] for n in key])), ())


def _identifies(key: Sequence[_StoredColumn]) -> bool:
    if any(each.kind is None or each.column.is_null.any() for each in key):
        return False
    arrays = [each.column.array for each in key]
    order = np.lexsort(arrays)
    repeats = [each[order[1:]] == each[order[:-1]] for each in arrays]
    return not np.logical_and.reduce(repeats).any()
