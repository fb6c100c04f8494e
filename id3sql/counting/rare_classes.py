"""What makes the sample class-aware: the rows of rare classes, and the values that mark them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property

from id3sql.counting.extent import SAMPLE_ROWS, prime_from
from id3sql.counting.sampling import (
    COMMON_IN_SAMPLE,
    ValueCounts,
    summed,
    value_groups,
    value_of,
    value_order,
)
from id3sql.counting.selection import InputColumn
from id3sql.sql.compose import Sql, any_of, one_of, sql
from id3sql.sql.conditions import coding, matches
from id3sql.table.reader import Reader
from id3sql.tree import Condition, Feature, Value
from id3sql.tree.decision import rare_among

_MAX_MARKS = 1000
_MIN_MARK_BITS = 3


def may_have_rare(sampled: Sequence[int]) -> bool:
    """Whether a sample's rows by class call for counting the classes in full."""
    return len(sampled) == 1 or min(sampled) < COMMON_IN_SAMPLE or any(rare_among(sampled))


def clustered_classes(by_class: Mapping[int, ValueCounts]) -> set[int]:
    """The classes whose rows in a sample share a value far more often than rows do at large."""
    every = summed(by_class.values())
    per_pair = _pairs(every) / max(every.total(), 1) ** 2
    return {
        index
        for index, counts in by_class.items()
        if _pairs(counts) > 2 * per_pair * counts.total() ** 2 + 10
    }


def _pairs(counts: ValueCounts) -> int:
    return sum(rows * (rows - 1) for rows in counts.values()) // 2


class Classes:
    """The target's classes, known by their indexes. Unless `is_counted`, none is called rare."""

    def __init__(
        self,
        reader: Reader,
        column: InputColumn,
        target: Feature,
        table_rows: int,
        *,
        is_counted: bool,
    ) -> None:
        self._reader = reader
        self._dialect = reader.source.dialect
        self._column = column.column
        self._target = target
        self.rows = target.counts[1:-1]
        self._table_rows = table_rows
        self._coding = coding(self._dialect, column.column, target)
        self.label = self._coding.expression
        """An integer for each row, which `index` reads."""
        self.is_rare = rare_among(self.rows) if is_counted else [False] * len(self.rows)
        self.rare = [index for index, is_rare in enumerate(self.is_rare) if is_rare]

    @cached_property
    def stored_rows(self) -> Sequence[int]:
        """Each class's rows whatever their weights, which is what they cost a sample."""
        if self._reader.source.weight is None:
            return self.rows
        self._reader.scans += 1
        groups = self._reader.sum_groups([self.label], [Sql("COUNT(*)")])
        found = {self.index(label): rows for (label,), [rows] in groups.items()}
        return [found.get(index, 0) for index in range(len(self.rows))]

    def index(self, label: int) -> int:
        """-1, or past the last, for a row whose class has changed since the classes were read."""
        return self._coding.codes[int(label)] - 1

    def holds(self, classes: Collection[int]) -> Sql:
        values = tuple((self._target.values or ())[index] for index in sorted(classes))
        return matches(self._dialect, self._column, self._target, Condition(values=values))

    def in_rare_sample(
        self, strides: Mapping[int, int], every_nth: Callable[[int], Sql], label: Sql | None = None
    ) -> Sql:
        """True for all rows of the rarest classes, and a share of those of the less rare."""
        by_stride = defaultdict(list)
        for index, stride in strides.items():
            by_stride[stride].append(index)
        tests = []
        for stride, classes in sorted(by_stride.items()):
            codes = [self._coding.codes.index(index + 1) for index in classes]
            test = self.holds(classes) if label is None else one_of(label, codes)
            tests.append(test if stride == 1 else sql("({} AND {})", test, every_nth(stride)))
        return any_of(tests)

    def marks(
        self, column: InputColumn, feature: Feature, classes: Collection[int]
    ) -> Counter[Value]:
        """The values that a Feature leaves out, though they mark one of these classes.

        Each comes with its rows.
        """
        reader, source = self._reader, self._reader.source
        unlisted = matches(self._dialect, column.column, feature, Condition(values=(), other=True))
        # Taken from each class in turn, so that a larger one cannot crowd a smaller one out.
        query = sql(
            "SELECT v, label, n FROM ({counted}) AS counted WHERE n > 1 AND v IS NOT NULL ORDER BY"
            " ROW_NUMBER() OVER (PARTITION BY label ORDER BY n DESC, {order}), n DESC, {order}"
            " LIMIT {most}",
            counted=value_groups(source, column, self.holds(classes), unlisted, label=self.label),
            order=value_order(source, column),
            most=_MAX_MARKS,
        )
        reader.scans += 1
        found = [
            (value_of(column, value), self.index(label), int(rows))
            for value, label, rows in reader.session.rows(query)
        ]
        if not found:
            return Counter()
        values = Condition(values=tuple(sorted({value for value, _, _ in found})))
        among = matches(self._dialect, column.column, feature, values)
        totals: Counter[Value] = Counter()
        reader.scans += 1
        for (value,), rows in reader.count_groups([column.column.exact], among).items():
            totals[value_of(column, value)] += rows
        evidence: dict[Value, float] = {}
        for value, index, rows in found:
            bits = self._evidence(index, rows, max(rows, totals[value]))
            evidence[value] = max(bits, evidence.get(value, bits))
        return Counter({value: totals[value] for value in _discoveries(evidence)})

    def _evidence(self, index: int, hits: int, rows: int) -> float:
        """How unlikely it is that so many of a value's rows have a class, less the bits that
        name the value."""
        share = self.rows[index] / sum(self.rows)
        if hits <= rows * share:
            return -math.inf
        bits = hits * math.log2(hits / rows / share)
        if misses := rows - hits:
            bits += misses * math.log2(misses / rows / (1 - share))
        return bits - math.log2(self._table_rows / rows)

    def strides(self, room: float = 2 * SAMPLE_ROWS) -> dict[int, int]:
        """For each rare class, of how many of its rows a sample takes one.

        They share the room evenly, and the smallest leave some of theirs to the others.
        """
        strides = {}
        for done, index in enumerate(sorted(self.rare, key=lambda at: self.stored_rows[at])):
            excess = self.stored_rows[index] * (len(self.rare) - done) / room
            strides[index] = 1 if excess <= 1 else prime_from(2 ** math.ceil(math.log2(excess)))
            room -= self.stored_rows[index] / strides[index]
        return strides


def _discoveries(evidence: Mapping[Value, float]) -> list[Value]:
    """As Benjamini and Hochberg choose: the more there are, the less evidence each needs."""
    ranked = sorted(evidence, key=lambda value: (-evidence[value], value))
    passing = (
        count
        for count, value in enumerate(ranked, 1)
        if evidence[value] + math.log2(count) >= _MIN_MARK_BITS
    )
    return ranked[: max(passing, default=0)]
