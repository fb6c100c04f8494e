"""The part of a Dialect that counts rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

from id3sql.engines.compose import Sql, bisect, case, join, sql
from id3sql.engines.costs import Costs
from id3sql.engines.expressions import Expressions

if TYPE_CHECKING:
    from id3sql.engines.session import Session

CountsForm = Literal["rows", "text", "list"]
"""How counts come back: as they are; with values `as_text`; or, for integers on an engine with a
`listing`, as one row a key that has the list and its number of pairs."""


class Counting(Expressions):
    codes_into_work_table: ClassVar[bool] = True
    """Whether counting a coded copy of the rows beats counting the source."""
    uses_server_memory: ClassVar[bool] = False
    """Whether that copy is held in memory, under the budget."""
    scans_in_parallel: ClassVar[bool] = False
    """Whether one query already uses all cores, so that more connections gain nothing."""
    has_snapshots: ClassVar[bool] = True
    """Whether queries can be sure to see one state. If not, levels take `fingerprinted_counts`."""
    has_grouping_sets: ClassVar[bool] = False
    costs: ClassVar[Costs] = Costs()
    listing: ClassVar[Sql | None] = None
    """An aggregate that writes each k and n into one comma-separated text, which decodes faster."""
    lists_fractions: ClassVar[bool] = False
    """Whether that text is exact for any number, and not only for integers."""
    shared_rows_hint: ClassVar[Sql] = Sql("")
    """Tells the planner to compute `id3sql_rows` once for all the queries that read it."""
    grouping_memory: ClassVar[int] = 0
    """Bytes of the server-memory budget that a connection needs for GROUP BY."""
    work_table_grant: ClassVar[str | None] = None

    def grouped_counts(self, rows: Sql, keys: Sequence[Sql], form: CountsForm) -> Sql:
        """Count a SELECT's rows by each key in turn, in one scan.

        A result row has a key's index, one of its values and the rows that have that value.
        """
        if self.has_grouping_sets:
            return self._grouping_sets(rows, keys, form)
        shared = Sql("id3sql_rows")
        arms = [self.counts_by(shared, key, tag, form) for tag, key in enumerate(keys)]
        return sql("WITH {} AS ({}) {}", shared, rows, join(arms, " UNION ALL "))

    def paired_counts(self, rows: Sql, keys: Sequence[Sql], form: CountsForm) -> Sql:
        """`grouped_counts` of integers by pairing each row with every key: for a few rows only."""
        tags = range(len(keys))
        counts = sql(
            "SELECT tag, {} AS k, COUNT(*) AS n FROM ({}) AS wanted {} ({}) AS tags GROUP BY 1, 2",
            bisect(Sql("tag"), tags[1:], keys),
            rows,
            self.ordered_join,
            join((sql("SELECT {} AS tag", tag) for tag in tags), " UNION ALL "),
        )
        return self._in_form(counts, form)

    def counts_by(self, relation: Sql, key: Sql, tag: int, form: CountsForm) -> Sql:
        """One key's part of `grouped_counts`, from a table and any WHERE clause."""
        if form == "list" and self.listing is not None:
            outputs = sql("{}, COUNT(*)", self.listing)
        else:
            outputs = sql("{}, n", self.as_text(Sql("k")) if form == "text" else Sql("k"))
        return sql(
            "SELECT {}, {} FROM (SELECT {}{} AS k, COUNT(*) AS n FROM {} GROUP BY 1) AS counted",
            tag,
            outputs,
            self.shared_rows_hint if relation == "id3sql_rows" else Sql(""),
            key,
            relation,
        )

    def _grouping_sets(self, rows: Sql, keys: Sequence[Sql], form: CountsForm) -> Sql:
        names = [sql("k{}", at) for at in range(len(keys))]
        values = [self.as_text(name) if form == "text" else name for name in names]
        counts = sql(
            "SELECT {tag} AS tag, COALESCE({values}, NULL) AS k, COUNT(*) AS n"
            " FROM (SELECT {keys} FROM ({rows}) AS id3sql_rows) AS keyed"
            " GROUP BY GROUPING SETS ({names})",
            tag=case((sql("GROUPING({}) = 0", name), at) for at, name in enumerate(names)),
            values=join(values),
            keys=join(sql("{} AS {}", *each) for each in zip(keys, names, strict=True)),
            rows=rows,
            names=join(sql("({})", name) for name in names),
        )
        return self._in_form(counts, form)

    def _in_form(self, counts: Sql, form: CountsForm) -> Sql:
        """Rows of tag, k and n, as one row a tag if that is asked for."""
        if form != "list" or self.listing is None:
            return counts
        return sql("SELECT tag, {}, COUNT(*) FROM ({}) AS counted GROUP BY 1", self.listing, counts)

    def fingerprinted_counts(
        self, rows: Sql, wanted: Sql, keys: Sequence[Sql], content: Sql, form: CountsForm
    ) -> Sql:
        """`grouped_counts` of the wanted rows, and in the same scan one more key with one group.

        Its value is a checksum of the integer `content` over all the rows, in any order.
        """
        raise NotImplementedError

    def computed_once(self, rows: Sql) -> Sql:
        """A SELECT whose outputs the planner will not copy into each place that reads them."""
        return rows

    def allow_work_tables(self, session: Session) -> str | None:
        """Set up a connection that writes nothing else. Gives any reason why it may have none."""
        return None

    def prepare_counting(self, session: Session, query_memory: int) -> None:
        """Set up a connection that will count, with this many bytes for a query's own tables."""
