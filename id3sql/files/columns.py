"""A column's type, and how its cells become values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal

from id3sql.files.datetimes import read_moment, read_plain_moment
from id3sql.files.numbers import read_number
from id3sql.files.traits import all_trimmed, trimmed
from id3sql.tree import Kind, Value

_PLAIN_READERS: dict[Kind, Callable[[str], Value]] = {
    Kind.TEXT: str,
    Kind.INTEGER: int,
    Kind.FLOAT: float,
    Kind.DATETIME: read_plain_moment,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class FileColumn:
    name: str
    kind: Kind
    nulls: int = 0
    longest: int = 0
    """At least the length of the longest value."""
    has_microseconds: bool = False
    infinity: str | None = None
    """A cell that says so."""
    notes: tuple[str, ...] = ()
    """What a user should know about how it was read."""
    missing: frozenset[str] = frozenset()
    """The cells that mean NULL."""
    decimal: str = "point"
    date_order: str = "ymd"
    keeps_spaces: bool = False

    def read(self, raw: str) -> Value | None:
        """Raises ValueError if the cell is no value of this column."""
        cell = raw if self.keeps_spaces else trimmed(raw)
        if cell in self.missing:
            return None
        if self.kind is Kind.TEXT:
            return cell
        if self.kind.is_temporal:
            moment = read_moment(cell, self.date_order)
            return moment.date() if self.kind is Kind.DATE else moment
        number = read_number(cell, self.decimal)
        return float(number) if self.kind is Kind.FLOAT else int(Decimal(number))

    def read_plain(self, cells: Iterable[str]) -> list[Value | None] | None:
        """Quickly, the same as `read` of each; None unless they are written as Python would."""
        read, missing = _PLAIN_READERS.get(self.kind), self.missing
        if read is None or (self.kind is Kind.FLOAT and self.decimal != "point"):
            return None
        try:
            cells = cells if self.keeps_spaces else all_trimmed(cells)
            return [None if cell in missing else read(cell) for cell in cells]
        except ValueError:
            return None
