"""Sums of amounts that are exact, and so the same on every engine and in any order of the rows.

An amount is summed as a whole number of its scale's units. An outlier would overflow that, so rows
are also grouped by the band that they lie in, and each band's unit is 10,000 times the last one's.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from id3sql.errors import Id3sqlError
from id3sql.sql.compose import Sql, case, join, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.layers import Layers
from id3sql.table.reader import Reader
from id3sql.tree.amounts import MAX_AMOUNT, MAX_UNITS, Moments, Scale

_WIDENING = 10_000
_BANDS_TO_TRY = (3, 12, 150)


@dataclass(slots=True)
class Sums:
    """Of the distances of some rows from a point."""

    whole: Moments = field(default_factory=Moments)
    clipped: Moments = field(default_factory=Moments)
    """With outliers taken to lie at the scale's reach."""
    absolute: int = 0

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.whole + other.whole, self.clipped + other.clipped, self.absolute + other.absolute
        )


def sum_distances(
    reader: Reader,
    name: str,
    scale: Scale,
    layers: Layers,
    group: Sql,
    distances: Sequence[Sql],
    *conditions: Sql,
) -> tuple[dict[int, list[Sums]], int]:
    """For each value of an integer, the sums of each distance; and the rows where one is NULL.

    It takes one scan, and another only for outliers of more than 10^8 times the scale's reach.
    """
    dialect, source = reader.source.dialect, reader.source
    weight = source.weight and layers.carry(source.weight)
    for count in _BANDS_TO_TRY:
        bands = _Bands(dialect, scale, count)
        key, aggregates = dialect.widened(group), []
        for distance in distances:
            key = sql("({}) * {} + {}", key, bands.radix, bands.digit(distance))
            units = bands.units(distance)
            aggregates.append(dialect.wide_sums(units, MAX_UNITS, weight))
            aggregates.append(dialect.wide_sums(sql("{0} * {0}", units), MAX_UNITS**2, weight))
        outputs = [
            dialect.count(weight),
            *(each for parts in aggregates for each in parts.values()),
        ]
        reader.scans += 1
        groups = reader.sum_groups([key], outputs, *conditions, layers=layers)
        without = groups.pop((None,), [0])[0]
        found: dict[int, list[Sums]] = defaultdict(lambda: [Sums() for _ in distances])
        for (packed,), (rows, *numbers) in groups.items():
            totals = [sum(unit * numbers.pop(0) for unit in parts) for parts in aggregates]
            value, rest = divmod(int(packed), bands.radix ** len(distances))
            for at in reversed(range(len(distances))):
                rest, digit = divmod(rest, bands.radix)
                found[value][at] += bands.sums(digit, rows, *totals[2 * at : 2 * at + 2])
        if not bands.has_more:
            return dict(found), without
    raise Id3sqlError(
        f"{name!r} has values that are infinite or beyond {MAX_AMOUNT:g}."
        " Leave them out with --where."
    )


class _Bands:
    """A row's digit is twice its band, plus 1 if its distance is negative."""

    def __init__(self, dialect: Dialect, scale: Scale, count: int) -> None:
        self._dialect = dialect
        self._scale = scale
        self._limits = [scale.reach]
        while len(self._limits) < count and self._limits[-1] < 10 * MAX_AMOUNT:
            self._limits.append(min(self._limits[-1] * _WIDENING, 10 * MAX_AMOUNT))
        self.radix = 2 * (len(self._limits) + 1)
        self.has_more = False
        """Whether `sums` has met rows beyond the last band."""

    def digit(self, distance: Sql) -> Sql:
        """NULL for NULL."""
        beyond = sql("{} IS NOT NULL", distance), self.radix - 2
        bands = [*zip(self._tests(distance), range(0, self.radix, 2), strict=False), beyond]
        return join([case(bands), case([(sql("{} < 0", distance), 1)], 0)], " + ")

    def units(self, distance: Sql) -> Sql:
        """Without its sign."""
        dialect, half = self._dialect, self._dialect.double(0.5)
        arms = []
        for band, test in enumerate(self._tests(distance)):
            per_unit = dialect.double(float(1 / self._scale.unit / _WIDENING**band))
            arms.append((test, dialect.floor(sql("ABS({}) * {} + {}", distance, per_unit, half))))
        return case(arms, 0)

    def sums(self, digit: int, rows: int, total: int, squares: int) -> Sums:
        band, sign = digit // 2, -1 if digit % 2 else 1
        self.has_more |= band == len(self._limits)
        unit, limit = _WIDENING**band, round(self._scale.reach / self._scale.unit)
        whole = Moments(rows, sign * total * unit, squares * unit**2)
        clipped = Moments(rows, sign * limit * rows, limit**2 * rows) if band else whole
        return Sums(whole, clipped, total * unit)

    def _tests(self, distance: Sql) -> list[Sql]:
        return [sql("ABS({}) <= {}", distance, self._dialect.double(each)) for each in self._limits]
