"""How a column's values map to small integer codes."""

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from id3sql.tree.date_parts import DatePart
from id3sql.tree.nodes import Condition
from id3sql.tree.values import Kind, Value

NULL_CODE = 0


@dataclass(frozen=True, slots=True)
class Feature:
    """A column as a tree sees it: either categories (`values`) or bins (`edges`).

    Code 0 is NULL. Categories, in sorted order, have the codes from 1, and the last code is any
    other value. A bin's code is 1 plus the number of edges at or below the value.
    """

    name: str
    kind: Kind
    values: tuple[Value, ...] | None = None
    edges: tuple[Value, ...] = ()
    counts: tuple[int, ...] = ()
    """Training rows with each code; empty where an imported model does not say."""
    part: DatePart | None = None
    source: str | None = None
    """The column that it is that part of."""

    @classmethod
    def of_part(cls, part: DatePart, column: str) -> "Feature":
        """Its values and edges are fixed, so that a row's code is just the part's number."""
        values = tuple(range(1, len(part.names) + 1)) or None
        edges = () if values else tuple(range(1, 24))
        return cls(f"{part}({column})", Kind.INTEGER, values, edges, part=part, source=column)

    @property
    def column(self) -> str:
        """The column that it reads."""
        return self.name if self.source is None else self.source

    @property
    def is_categorical(self) -> bool:
        return self.values is not None

    @property
    def width(self) -> int:
        """The number of codes."""
        return len(self.edges if self.values is None else self.values) + 2

    @property
    def last_code(self) -> int:
        """The code of the top bin, or of "any other value"."""
        return self.width - 1

    @property
    def is_pooled(self) -> bool:
        """Whether training met values beyond the listed ones."""
        return self.is_categorical and bool(self.counts) and self.counts[-1] > 0

    def code(self, value: Value | None) -> int:
        if value is None:
            return NULL_CODE
        if self.values is None:
            return 1 + bisect_right(self.edges, value)
        at = bisect_right(self.values, value)
        return at if at and self.values[at - 1] == value else self.last_code

    def code_ranges(self, condition: Condition) -> list[tuple[int, int]]:
        """The inverse of `condition`: the first and last code of each range that meets it."""
        if condition.values is None:
            low, high = condition.at_least, condition.below
            first = 1 if low is None else 1 + bisect_right(self.edges, low)
            ranges = [(first, self.last_code if high is None else bisect_right(self.edges, high))]
        else:
            codes = (bisect_right(self.values or (), value) for value in condition.values)
            ranges = [(code, code) for code in codes]
        ranges += [(self.last_code, self.last_code)] * condition.other
        return ranges + [(NULL_CODE, NULL_CODE)] * condition.null

    def condition(self, codes: Collection[int]) -> Condition:
        """The condition that these codes stand for. Bins span from the lowest to the highest."""
        null = NULL_CODE in codes
        present = sorted(code for code in codes if code != NULL_CODE)
        if self.values is not None:
            values = tuple(self.values[code - 1] for code in present if code != self.last_code)
            return Condition(values=values, null=null, other=self.last_code in codes)
        if not present:
            return Condition(values=(), null=null)
        low, high = present[0], present[-1]
        return Condition(
            at_least=self.edges[low - 2] if low > 1 else None,
            below=self.edges[high - 1] if high < self.last_code else None,
            null=null,
        )

    def conditions(self, sets: Sequence[Sequence[int]]) -> list[Condition]:
        """For each branch's codes. The outer ranges are left open."""
        if self.is_categorical:
            return [self.condition(codes) for codes in sets]
        lowest = min(code for codes in sets for code in codes[:2] if code != NULL_CODE)
        highest = max(codes[-1] for codes in sets)
        conditions = []
        for codes in sets:
            ends = {*codes[:2], codes[-1]}
            beyond = [far for near, far in ((lowest, 1), (highest, self.last_code)) if near in ends]
            conditions.append(self.condition([*ends, *beyond]))
        return conditions


def columns_read(features: Mapping[str, Feature]) -> list[str]:
    """Each once, in order."""
    return list(dict.fromkeys(each.column for each in features.values()))
