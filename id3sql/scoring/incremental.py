"""Runs that read only the rows whose updated column has moved on since the last run."""

from dataclasses import replace

from id3sql.engines.backend import catalog_of
from id3sql.engines.publisher import ABSENT
from id3sql.engines.steps import Statement, Steps
from id3sql.engines.work_tables import StageTable, WorkTables
from id3sql.errors import UsageError
from id3sql.scoring.headroom import Headroom
from id3sql.sql.compose import NULL, Part, Sql, case, join, sql
from id3sql.sql.schema import Column
from id3sql.store.watermarks import Watermark
from id3sql.table.reader import Reader
from id3sql.table.source import find_table, is_query, is_view
from id3sql.tree import Kind
from id3sql.tree.values import SECONDS_PER_DAY

LOOK_BACK = 600
"""Seconds, for a row that is stamped before a run reads the table and committed after."""
FULL_PASS_EVERY = SECONDS_PER_DAY

_HOUR = 3600
_MOST_REREAD = 10_000
_DRIFT_UNITS = 1_000_000
_SINCE, _DRIFT = 1, 2  # the rows of a run's notes


class Incremental:
    """Finds the changed rows, judges whether they are enough, and notes how far it got.

    No check judges those rows by themselves, since rows that change are seldom typical. Where they
    could bring the whole table near a refusal, the run makes a full pass, whose checks decide.
    """

    def __init__(self, reader: Reader, name: str, work: WorkTables, last: Watermark) -> None:
        self._dialect = reader.source.dialect
        self._source = replace(reader.source, filters=())
        self._column = _updated_column(reader, name)
        self._work = work
        self._last = last
        self._notes = work.name(Sql("id3sql_notes"))
        self._verdict = work.name(Sql("id3sql_partial"))  # a row, if the changed rows are enough
        self._now = self._dialect.seconds(self._dialect.now)
        self.is_enough = sql("EXISTS (SELECT 1 FROM {})", self._verdict)

    def may_try(self, scores: Sql) -> Sql:
        is_in_time = sql(
            "{} IS NOT NULL AND {} < {}", self._last.since, self._now, self._last.full_pass_at
        )
        return sql("{} AND EXISTS (SELECT 1 FROM {})", is_in_time, scores)

    @property
    def has_changed(self) -> Sql:
        """A row with no stamp may be new."""
        return sql("({0} >= {1} OR {0} IS NULL)", self._column.raw, self._value(self._last.since))

    def prepare(self) -> Steps:
        """Before the source is read, so that whatever changes meanwhile is read next time."""
        integer = self._dialect.types[Kind.INTEGER]
        columns = {Sql("n"): integer, Sql("noted"): integer}
        since = StageTable(self._notes, columns, [Sql("n")], False, self._next_since(), 1)
        verdict = dict.fromkeys(map(Sql, ("total", "drift")), integer)
        return [
            *self._work.of_query(since, NULL),
            *self._work.create(self._verdict, verdict, [Sql("total")]),
        ]

    def judge(self, summary: Sql, moves: Sql, headroom: Headroom, last_rows: Part) -> Steps:
        """Between full passes, changes may use half of the headroom that the last one left."""
        ways = (("old_class", "n"), ("new_class", "-n"))
        flows = case(((sql("{} = {}", Sql(side), ABSENT), Sql(n)) for side, n in ways), 0)
        judged = sql(
            "SELECT {rows} + SUM({flows}) AS total, MAX(total) AS changed, {last} + {used} AS drift"
            " FROM {summary} AS summary LEFT JOIN {moves} AS moves ON 1 = 1",
            rows=last_rows,
            flows=flows,
            last=self._last.drift,
            used=self._in_units(headroom.used_by_changes(last_rows), _DRIFT_UNITS),
            summary=summary,
            moves=moves,
        )
        is_enough = sql("drift < {} AND 2 * changed <= {}", _DRIFT_UNITS // 2, last_rows)
        insert = "INSERT INTO {} SELECT total, drift FROM ({}) AS judged WHERE {}"
        return [Statement(sql(insert, self._verdict, judged, is_enough))]

    def note_full_pass(self, summary: Sql, headroom: Headroom) -> Steps:
        used = self._in_units(headroom.used_by_table(), _DRIFT_UNITS // 2)
        return [
            Statement(
                sql("INSERT INTO {} SELECT {}, {} FROM {}", self._notes, _DRIFT, used, summary)
            )
        ]

    def rows(self, in_a_full_pass: Sql) -> Sql:
        """The rows that have a score after the run."""
        return sql("COALESCE((SELECT total FROM {}), {})", self._verdict, in_a_full_pass)

    def watermark(self) -> Watermark:
        """What this run leaves for the next."""
        next_pass = sql("{} + {}", self._now, FULL_PASS_EVERY)
        return Watermark(
            since=self._noted(_SINCE),
            full_pass_at=case([(self.is_enough, self._last.full_pass_at)], next_pass),
            drift=sql(
                "COALESCE((SELECT drift FROM {}), {}, 0)", self._verdict, self._noted(_DRIFT)
            ),
        )

    def _next_since(self) -> Sql:
        """It looks back from the latest stamp, so that the column's clock need not be the server's.

        It looks back over few rows, though, unless their stamps are recent by the server's clock
        too, or one bulk load would be read again and again.
        """
        column, dialect = self._column, self._dialect
        is_time = column.kind is not Kind.INTEGER
        stamp = column.exact
        if is_time:
            stamp = dialect.seconds(column.exact if column.has_zone else column.raw)
        is_sound = sql("{} IS NOT NULL", column.exact)
        if is_time:  # a stamp far ahead is a slip, and must not hide the true latest
            is_sound = sql(
                "{} <= {}", column.raw, self._value(sql("{} + {}", self._now, SECONDS_PER_DAY))
            )
        latest = sql(
            "{} ORDER BY {} DESC LIMIT {}",
            self._source.select([sql("{} AS stamp", stamp)], is_sound),
            column.raw,
            _MOST_REREAD + 1,
        )
        back = LOOK_BACK + SECONDS_PER_DAY * (column.kind is Kind.DATE)
        start, few = Sql("MAX(stamp)"), Sql("MIN(stamp) + 1")
        if is_time:
            # Times with no zone may be in UTC or by the session's clock.
            now = self._now if column.has_zone else _least(self._now, self._local(self._now))
            start, few = _least(start, now), _least(few, sql("{} - {}", now, back))
        start = sql("{} - {}", start, back)
        since = case([(sql("COUNT(*) > {} AND {} > {}", _MOST_REREAD, few, start), few)], start)
        return sql("SELECT {} FROM ({}) AS latest", join([_SINCE, since]), latest)

    def _noted(self, row: int) -> Sql:
        return sql("(SELECT noted FROM {} WHERE n = {})", self._notes, row)

    def _in_units(self, share: Sql, units: int) -> Sql:
        return self._dialect.widened(sql("ROUND({} * {})", share, units))

    def _value(self, number: Part) -> Part:
        if self._column.kind is Kind.INTEGER:
            return number
        return self._dialect.moment_at(self._local(number) if self._column.has_zone else number)

    def _local(self, seconds: Part) -> Sql:
        """The lowest that the session's clock shows from then on, as it may go back an hour."""
        dialect = self._dialect
        then, later = (
            dialect.seconds(dialect.local_time_at(sql("{} + {}", seconds, ahead)))
            for ahead in (0, _HOUR)
        )
        return _least(then, sql("{} - {}", later, _HOUR))


def index_warning(reader: Reader, source: str, name: str) -> str | None:
    """Nothing is known of the tables behind a view or a SELECT."""
    if is_query(source):
        return None
    table = find_table(reader.session, source)[0]
    leading = catalog_of(reader.session).indexed_columns(table)
    if leading is None or name in leading or is_view(reader.session, table):
        return None
    quote = reader.source.dialect.quote
    return (
        f"{name!r} has no index, so each run still scans {source!r}. Add one: CREATE INDEX"
        f" {quote(f'by_{name}'[:60])} ON {quote(*table)} ({quote(name)})"
    )


def _updated_column(reader: Reader, name: str) -> Column:
    column = reader.source.column(name)
    kind, dialect = column.kind, reader.source.dialect
    if not (kind and (kind.is_temporal or kind is Kind.INTEGER or dialect.holds_times_as(kind))):
        raise UsageError(
            "--updated-column needs timestamps, dates or rising whole numbers, but"
            f" {name!r} is {kind or column.type}. Name the column that is set whenever a row is"
            " written."
        )
    return column


def _least(first: Sql, second: Sql) -> Sql:
    """NULL if the first is."""
    return case([(sql("{} > {}", first, second), second)], first)
