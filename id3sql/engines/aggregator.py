"""Queries that count rows by several keys in one scan, and the decoding of their results."""

import copy
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias

from id3sql.engines.session import Session
from id3sql.sql.compose import Sql, batched, bisect, case, join, sql
from id3sql.sql.layers import Select, named

if TYPE_CHECKING:
    from id3sql.learn.ragged import Integers

CountsForm = Literal["rows", "text", "list"]
"""How counts come back: as they are; with values `as_text`; or, for integers, as one row per key
that has their `listing` and its number of groups."""
Groups: TypeAlias = "tuple[Integers, Integers]"
"""Integer keys, and the rows with each. Where there are sums, each has the next key up."""

NODE = Sql("node")
"""A row's place among the nodes that are being counted, from 1."""
LABEL = Sql("label")
WEIGHT = Sql("weight")
KEYS_PER_STATEMENT = 100

_ROUTED = Sql("id3sql_node")


@dataclass(frozen=True, slots=True)
class SourceScan:
    """The rows that one level counts, straight from the source."""

    select: Select
    columns: Sequence[Sql]
    """All of the source's."""
    route: Sql
    """A row's NODE, or 0 if it is not wanted."""
    codes: Mapping[Sql, Sql]
    """The columns that keys and sums are made of, each with its expression."""
    coded: Callable[[Select, Mapping[Sql, Sql]], Sql]
    """Gives a SELECT of such columns, and of the measures that follow from them."""


class Aggregator(ABC):
    """Counts on one connection."""

    codes_into_work_table: ClassVar[bool] = True
    """Whether counting a coded copy of the rows beats counting the source."""
    copies_samples: ClassVar[bool] = False
    """Whether a sample is instead coded into a real table, as finding it takes a scan."""
    uses_server_memory: ClassVar[bool] = False
    """Whether that copy is held in memory, under the budget."""
    scans_in_parallel: ClassVar[bool] = False
    """Whether one query already uses all cores, so that more connections gain nothing."""
    has_grouping_sets: ClassVar[bool] = False
    lists_fractions: ClassVar[bool] = False
    """Whether a `listing` is exact for any number, and not only for integers."""
    shared_rows_hint: ClassVar[Sql] = Sql("")
    """Tells the planner to compute `id3sql_rows` once for all the queries that read it."""
    grouping_memory: ClassVar[int] = 0
    """Bytes of the server-memory budget that a connection needs for GROUP BY."""
    work_table_grant: ClassVar[str | None] = None
    # Costs, which steer the queries and never change the counts
    groups_per_query: ClassVar[int] = 10_000
    """Columns are counted jointly while that makes no more groups than this."""
    rows_per_group: ClassVar[float] = 6
    """Nor may there be more groups than one for so many rows, which cost about the same."""
    rows_per_statement: ClassVar[int] = 0
    """A statement itself costs as much as a slower way of counting adds to so many rows."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.dialect = session.dialect
        self._summed: list[Sql] = []
        self._aggregates = {Sql("n"): Sql("COUNT(*)")}

    @property
    def shares_rows(self) -> bool:
        """Whether a WITH query is run once, and not again for each query that reads it."""
        return True

    def summing(self, is_weighted: bool, columns: Sequence[Sql] = ()) -> Self:
        """One like it, for rows that may have a WEIGHT, and that also sums these columns."""
        other, weights = copy.copy(self), [WEIGHT] * is_weighted
        other._summed = [*weights, *columns]
        other._aggregates = {Sql("n"): self.dialect.count(WEIGHT if is_weighted else None)}
        for at, column in enumerate(columns):
            other._aggregates[sql("n{}", at)] = self.dialect.exact_sum(
                join([column, *weights], " * ")
            )
        return other

    @abstractmethod
    def listing(self, numbers: Sequence[Sql]) -> Sql:
        """An aggregate that writes them all into one comma-separated text, which decodes faster."""

    def prepare(self, query_memory: int) -> None:  # noqa: B027
        """Set the connection up, with this many bytes for a query's own tables."""

    def release(self) -> None:  # noqa: B027
        """End whatever `prepare` began that would hinder the next plan."""

    def allow_work_tables(self) -> str | None:
        """Set up a connection that writes nothing else. Gives any reason why it may have none."""
        return None

    def create_work_table(self, name: Sql, columns: Mapping[Sql, Sql], memory: int) -> None:
        """The fastest kind, within so many bytes. It may be refused, or run full."""
        self.session.run(self.dialect.create_work_table(name, columns, ()))

    def table_bytes(self, words: int, rows: int) -> int:
        """The server's memory that a work table of so many 64-bit words per row takes."""
        return 0

    def count_source(self, scan: SourceScan, keys: Sequence[Sql]) -> list[Groups]:
        """Rows that are not wanted are dropped before they are coded."""
        routed = self._computed_once(
            scan.select([sql("{} AS {}", scan.route, _ROUTED), *scan.columns])
        )

        def wanted(outputs: Iterable[Sql]) -> Sql:
            return sql("SELECT {} FROM ({}) AS routed WHERE {} > 0", join(outputs), routed, _ROUTED)

        coded = scan.coded(wanted, self._codes(scan, _ROUTED))
        return self.fetch_all(partial(self.grouped_counts, self._computed_once(coded)), keys)

    def count_values(
        self, rows: Sql, keys: Sequence[Sql], *, are_numbers: bool, limit: int | None
    ) -> Iterator[tuple[int, Any, Iterable[tuple[Any, int]]]]:
        """Count a SELECT's rows by their LABEL and each key in turn, whose values have any type.

        It gives a key's index, a label, and values with their rows. Numbers may come as text, and
        NULL not at all.
        """
        # Or PostgreSQL would take a key that equals the label to be in every grouping set.
        rows = self._computed_once(rows)
        if are_numbers and self.lists_fractions:
            query = self.grouped_counts(rows, keys, "list", [LABEL])
            if (lists := self._fetch_lists(query, may_lack_null=True)) is not None:
                for (tag, label), text in lists.items():
                    parts = text.split(",")
                    yield tag, label, zip(parts[::2], map(int, parts[1::2]), strict=True)
                return
        query = self.grouped_counts(rows, keys, "text", [LABEL])
        groups = defaultdict(list)
        for tag, label, value, count in self.session.rows(
            sql("{} LIMIT {}", query, limit) if limit else query
        ):
            groups[tag, label].append((value, count))
        for (tag, label), counts in groups.items():
            yield tag, label, counts

    def fetch_all(
        self, query: Callable[[Sequence[Sql], CountsForm], Sql], keys: Sequence[Sql]
    ) -> list[Groups]:
        """From a query that counts by several integer keys, with as few statements as can be."""
        batches = batched(keys, KEYS_PER_STATEMENT)
        return [
            groups for some in batches for groups in self.fetch(partial(query, some), len(some))
        ]

    def fetch(self, query: Callable[[CountsForm], Sql], keys: int) -> list[Groups]:
        """Each key's groups, from one statement."""
        import numpy as np  # only training needs it, and every command loads this file

        width = len(self._aggregates)
        if (lists := self._fetch_lists(query("list"))) is not None:
            texts = (lists.get((tag,), "") for tag in range(keys))
            parts = [
                np.fromstring(text, dtype=np.int64, sep=",").reshape(-1, 1 + width)
                for text in texts
            ]
        else:
            rows = self.session.rows(query("rows"))
            table = np.array(list(map(tuple, rows)), dtype=np.int64).reshape(-1, 2 + width)
            parts = [table[table[:, 0] == tag, 1:] for tag in range(keys)]
        if width == 1:
            return [(part[:, 0], part[:, 1]) for part in parts]
        found = ((part, *part[:, 1:].nonzero()) for part in parts)
        return [(part[at, 0] + measure, part[at, 1 + measure]) for part, at, measure in found]

    def grouped_counts(
        self, rows: Sql, keys: Sequence[Sql], form: CountsForm, by: Sequence[Sql] = ()
    ) -> Sql:
        """Count a SELECT's rows by each key in turn, in one scan.

        A result row has a key's index, any columns `by`, one of its values, and their rows.
        """
        if self.has_grouping_sets:
            return self._grouping_sets(rows, keys, form, by)
        if not self.shares_rows and len(keys) > 1 and not by and form != "text":
            return self.paired_counts(self.dialect.computed_once(rows), keys, form)
        shared = Sql("id3sql_rows")
        arms = [self.counts_by(shared, key, tag, form, by) for tag, key in enumerate(keys)]
        return sql("WITH {} AS ({}) {}", shared, rows, join(arms, " UNION ALL "))

    def paired_counts(self, rows: Sql, keys: Sequence[Sql], form: CountsForm) -> Sql:
        """`grouped_counts` of integers by pairing each row with every key: dearer for each row."""
        tags = range(len(keys))
        counts = sql(
            "SELECT tag, {} AS k, {} FROM ({}) AS wanted {} ({}) AS tags GROUP BY 1, 2",
            bisect(Sql("tag"), tags[1:], keys),
            self._totals,
            rows,
            self.dialect.ordered_join,
            join((sql("SELECT {} AS tag", tag) for tag in tags), " UNION ALL "),
        )
        return self._in_form(counts, form)

    def counts_by(
        self, relation: Sql, key: Sql, tag: int, form: CountsForm, by: Sequence[Sql] = ()
    ) -> Sql:
        """One key's part of `grouped_counts`, from a table and any WHERE clause."""
        counts = sql(
            "SELECT {}{} AS k, {} FROM {} GROUP BY {}",
            self.shared_rows_hint if relation == "id3sql_rows" else Sql(""),
            key,
            join([*by, self._totals]),
            relation,
            join([1, *by]),
        )
        if form == "list":
            query = sql(
                "SELECT {}, COUNT(*) FROM ({}) AS counted", join([tag, *by, self._listed]), counts
            )
            return sql("{} GROUP BY {}", query, join(by)) if by else query
        value = self.dialect.as_text(Sql("k")) if form == "text" else Sql("k")
        return sql(
            "SELECT {} FROM ({}) AS counted", join([tag, *by, value, *self._aggregates]), counts
        )

    @property
    def _totals(self) -> Sql:
        return join(named(self._aggregates))

    @property
    def _listed(self) -> Sql:
        return self.listing([Sql("k"), *self._aggregates])

    def _grouping_sets(
        self, rows: Sql, keys: Sequence[Sql], form: CountsForm, by: Sequence[Sql]
    ) -> Sql:
        names = [sql("k{}", at) for at in range(len(keys))]
        values = [self.dialect.as_text(name) if form == "text" else name for name in names]
        tag = case((sql("GROUPING({}) = 0", name), at) for at, name in enumerate(names))
        counts = sql(
            "SELECT {tag}, COALESCE({values}, NULL) AS k, {totals}"
            " FROM (SELECT {keys} FROM ({rows}) AS id3sql_rows) AS keyed"
            " GROUP BY GROUPING SETS ({names})",
            tag=join([sql("{} AS tag", tag), *by]),
            values=join(values),
            totals=self._totals,
            keys=join(
                [
                    *by,
                    *self._summed,
                    *(sql("{} AS {}", *each) for each in zip(keys, names, strict=True)),
                ]
            ),
            rows=rows,
            names=join(sql("({})", join([*by, name])) for name in names),
        )
        return self._in_form(counts, form, by)

    def _in_form(self, counts: Sql, form: CountsForm, by: Sequence[Sql] = ()) -> Sql:
        """Rows of tag, k and n, as one row per tag if that is asked for."""
        if form != "list":
            return counts
        query = "SELECT {0}, {1}, COUNT(*) FROM ({2}) AS counted GROUP BY {0}"
        return sql(query, join([Sql("tag"), *by]), self._listed, counts)

    def _computed_once(self, rows: Sql) -> Sql:
        """`Dialect.computed_once`, on an engine where that pays for a level's rows."""
        return rows

    def _codes(self, scan: SourceScan, node: Sql) -> dict[Sql, Sql]:
        return {
            name: self.dialect.widened(code) for name, code in {NODE: node, **scan.codes}.items()
        }

    def _fetch_lists(
        self, query: Sql, *, may_lack_null: bool = False
    ) -> dict[tuple[Any, ...], str] | None:
        """The text of each tag and any label. None if the server cut one short."""
        lists = {}
        for *tag, listing, pairs in self.session.rows(query):
            text = listing.decode() if isinstance(listing, bytes) else listing or ""
            listed = (text.count(",") + 1) / (1 + len(self._aggregates)) if text else 0
            if listed not in (pairs, pairs - may_lack_null) or text.endswith(","):
                return None
            if text:
                lists[tuple(tag)] = text
        return lists
