"""A column's type, and how its cells become values."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from id3sql.files.moments import read_moment
from id3sql.files.numbers import read_number
from id3sql.files.traits import trimmed
from id3sql.tree import Kind, Value


@dataclass(frozen=True, slots=True, kw_only=True)
class FileColumn:
    name: str
    kind: Kind
    nulls: int = 0
    longest: int = 0
    """At least the length of the longest value."""
    has_microseconds: bool = False
    notes: tuple[str, ...] = ()
    """What a user should know about how it was read."""
    missing: frozenset[str] = frozenset()
    """The cells that mean NULL."""
    decimal: str = "point"
    date_order: str = "ymd"
    keeps_spaces: bool = False

    def reader(self) -> Callable[[str], Value | None]:
        """Gives a cell's value, or raises ValueError."""
        missing, decimal, order = self.missing, self.decimal, self.date_order
        readers: dict[Kind, Callable[[str], Value]] = {
            Kind.TEXT: str,
            Kind.INTEGER: lambda cell: int(Decimal(read_number(cell, decimal))),
            Kind.FLOAT: lambda cell: float(read_number(cell, decimal)),
            Kind.DATE: lambda cell: read_moment(cell, order).date(),
            Kind.DATETIME: lambda cell: read_moment(cell, order),
        }
        read = readers[self.kind]
        if self.keeps_spaces:
            return lambda cell: None if cell in missing else cell
        return lambda raw: None if (cell := trimmed(raw)) in missing else read(cell)
