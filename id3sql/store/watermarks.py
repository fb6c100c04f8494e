"""Where the last run on a scores table left off, so that the next can read only later changes."""

from collections.abc import Mapping
from typing import NamedTuple

from id3sql.sql.compose import Part, Sql, join, sql
from id3sql.sql.dialect import Dialect
from id3sql.store.runs import RunLog
from id3sql.store.tables import schedule_options

_STAMP = "watermark_of"


class Watermark(NamedTuple):
    """Each is an integer, as SQL. All are NULL where the next run must read every row."""

    since: Part
    """The lowest value of the updated column to read; a time is in seconds since 1970."""
    full_pass_at: Part
    """In seconds since 1970."""
    drift: Part
    """How far the table has moved toward a refusal since the last full pass, in millionths."""


class StoredWatermark:
    """The statements for one scores table, for Python and for events alike.

    It lies among the table's options, which every scoring account can already write. It holds
    only while the last good run is the one that left it, with the same job and version.
    """

    def __init__(self, dialect: Dialect, destination: str, job: str, version: Part) -> None:
        """`job` is a digest of all that says which rows are scored, and how."""
        self._dialect = dialect
        self._table = dialect.quote(schedule_options.name)
        self._destination = dialect.text(destination)
        self._last_run = sql("({})", RunLog(dialect, destination).last_good)
        self._job = [dialect.text(f"{job} "), sql("{}", version), dialect.text(" ")]

    def queries(self) -> list[Sql]:
        """One for each field, which gives it as text or else NULL."""
        dialect = self._dialect
        stamp = dialect.concat([*self._job, self._last_run])
        holds = sql("({}) = {}", self._content(_STAMP), stamp)
        return [
            sql("SELECT CASE WHEN {} THEN NULLIF(({}), '') END", holds, self._content(name))
            for name in Watermark._fields
        ]

    def saving(self, watermark: Watermark, run: Part) -> list[Sql]:
        """For the transaction that logs the run as good."""
        dialect = self._dialect
        contents: Mapping[str, Sql] = {
            _STAMP: dialect.concat([*self._job, sql("{}", run)]),
            **{
                name: sql("COALESCE({}, '')", dialect.concat([sql("{}", value), dialect.text("")]))
                for name, value in watermark._asdict().items()
            },
        }
        names = join(map(dialect.text, contents))
        delete = "DELETE FROM {} WHERE destination = {} AND name IN ({})"
        insert = "INSERT INTO {} (destination, name, content) VALUES ({}, {}, {})"
        return [
            sql(delete, self._table, self._destination, names),
            *(
                sql(insert, self._table, self._destination, dialect.text(name), content)
                for name, content in contents.items()
            ),
        ]

    def _content(self, name: str) -> Sql:
        query = "SELECT content FROM {} WHERE destination = {} AND name = {}"
        return sql(query, self._table, self._destination, self._dialect.text(name))
