"""A column's bin edges, from the class-aware sample of its values."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from id3sql.counting.rare_classes import Classes
from id3sql.counting.sampling import ValueCounts
from id3sql.counting.selection import InputColumn
from id3sql.learn.binning import choose_edges
from id3sql.learn.boundaries import ClassValues, find_boundaries
from id3sql.learn.ragged import Numbers
from id3sql.sql.compose import any_of, join, one_of, sql
from id3sql.table.reader import Reader
from id3sql.tree import Feature, Kind, Value
from id3sql.tree.values import SECONDS_PER_DAY, coerce, to_seconds


class OrderedSample:
    """One column's sampled values, in order."""

    def __init__(
        self, column: InputColumn, by_class: Mapping[int, ValueCounts], classes: Classes, step: int
    ) -> None:
        """A sampled row of a class that is not rare stands for `step` rows."""
        self.column = column
        self._is_rare = np.array(classes.is_rare)
        strides = classes.strides()
        self._weights = np.array([strides.get(at, step) for at in range(len(self._is_rare))])
        self._by_class = {
            at: counts for at, counts in by_class.items() if 0 <= at < len(self._is_rare)
        }
        self._arrange()

    @property
    def is_unique(self) -> bool:
        return len(self.numbers) == int(self._sample.rows.sum())

    def add(self, found: Iterable[tuple[int, Any]]) -> None:
        """Take in more values, each with its class."""
        for at, value in found:
            if 0 <= at < len(self._is_rare):
                self._by_class.setdefault(at, Counter())[value] += 1
        self._arrange()

    def open_gaps(self) -> list[tuple[Value, Value]]:
        """The sharp boundaries in which rows outside the sample may lie."""
        gaps, numbers = self._boundaries.gaps[self._boundaries.is_sharp], self.numbers
        lows, highs = numbers[gaps], numbers[gaps + 1]
        is_open = (lows > -np.inf) & (highs < np.inf)
        if numbers.dtype.kind != "f":
            is_open &= highs > lows + 1
        return [(self._value(gap), self._value(gap + 1)) for gap in gaps[is_open].tolist()]

    def feature(self) -> Feature:
        values, classes, rows = self._sample
        table_rows = np.bincount(values, rows * self._weights[classes]).astype(np.int64)
        edges: tuple[Value, ...] = ()
        if len(values):
            edges = choose_edges(self.numbers, table_rows, self.kind, self._boundaries.gaps)
        return Feature(self.column.name, self.kind, edges=edges)

    def _arrange(self) -> None:
        by_class = self._by_class
        self._raw = [value for counts in by_class.values() for value in counts]
        self.kind = self.column.kind
        if self.kind is Kind.INTEGER and float in map(type, self._raw):
            self.kind = Kind.FLOAT  # SQLite lets fractions into an INTEGER column
        self.numbers, self._firsts, values = np.unique(
            _as_numbers(self._raw, self.kind), return_index=True, return_inverse=True
        )
        classes = np.repeat([*by_class], [*map(len, by_class.values())]).astype(np.int64)
        rows = [rows for counts in by_class.values() for rows in counts.values()]
        # Two spellings can be one number.
        pairs, at = np.unique(values * len(self._is_rare) + classes, return_inverse=True)
        self._sample = ClassValues(
            *np.divmod(pairs, len(self._is_rare)), np.bincount(at, rows).astype(np.int64)
        )
        self._boundaries = find_boundaries(self._sample, self._is_rare)

    def _value(self, rank: int) -> Value:
        return coerce(self._raw[self._firsts[rank]], self.kind)


def close_gaps(reader: Reader, classes: Classes, samples: Sequence[OrderedSample]) -> None:
    """One scan for each class's lowest and highest value inside the sharp boundaries."""
    dialect = reader.source.dialect
    outputs, tests, arms = [sql("{} AS label", classes.label)], [], []
    asking: list[OrderedSample] = []
    for sample in samples:
        if not (gaps := sample.open_gaps()):
            continue
        at, column = len(asking), sample.column.column
        edges = sorted({end for gap in gaps for end in gap})
        code, codes = dialect.bin_code(column, edges), {e: c for c, e in enumerate(edges, 2)}
        wanted = [codes[low] for low, _ in gaps]
        asking.append(sample)
        tests.append(one_of(code, wanted))
        outputs.append(sql("{1} AS c{0}, {2} AS v{0}", at, code, column.exact))
        arms.append(
            sql(
                "SELECT {hint}{at}, label, {lowest}, {highest}, COUNT(*) FROM id3sql_rows"
                " WHERE {wanted} GROUP BY c{at}, label",
                hint=reader.aggregator.shared_rows_hint,
                at=at,
                lowest=dialect.as_text(sql("MIN(v{})", at)),
                highest=dialect.as_text(sql("MAX(v{})", at)),
                wanted=one_of(sql("c{}", at), wanted),
            )
        )
    if not asking:
        return
    reader.scans += 1
    # On one connection, as each would find extremes of its own.
    rows = reader.source.select(outputs, any_of(tests))
    query = sql("WITH id3sql_rows AS ({}) {}", rows, join(arms, " UNION ALL "))
    found: list[list[tuple[int, Any]]] = [[] for _ in asking]
    for at, label, lowest, highest, _ in reader.session.rows(query):
        found[at] += [(classes.index(label), value) for value in {lowest, highest}]
    for sample, values in zip(asking, found, strict=True):
        sample.add(values)


def _as_numbers(values: list[Any], kind: Kind) -> Numbers:
    """Values in the form that `choose_edges` takes."""
    if kind.is_temporal:
        unit = SECONDS_PER_DAY if kind is Kind.DATE else 1
        moments: list[Any] = [coerce(value, kind) for value in values]
        return np.array([to_seconds(each) // unit for each in moments], dtype=np.int64)
    if kind is Kind.INTEGER:
        whole = list(map(int, values))
        return np.array(whole, dtype=np.int64 if max(whole, default=0) < 2**63 else object)
    numbers = np.array(list(map(float, values)), dtype=np.float64)
    if kind is Kind.FLOAT32:
        return numbers.astype(np.float32).astype(str).astype(np.float64)
    return numbers + 0.0
