"""What all the cells of one column look like, in bounded memory."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import NamedTuple

from id3sql.files.datetimes import PLAIN_MOMENTS, moment_traits
from id3sql.files.numbers import PLAIN_NUMBERS, number_traits
from id3sql.files.text import TextFile, shown
from id3sql.files.traits import Trait, Traits, trimmed
from id3sql.tree.values import MISSING_MARKS

MARKS = MISSING_MARKS | {
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv", "<na>", "nat", "n.a."),
    *(".", "..", "--", "\u2013", "\u2014", "0000-00-00", "0000-00-00 00:00:00"),
}
FEW_VALUES = 10

_EMPTY, _MARK, _TEXT = (Traits((each,)) for each in (Trait.EMPTY, Trait.MARK, Trait.TEXT))
_PLAIN = {**PLAIN_NUMBERS, **PLAIN_MOMENTS}
_MAX_GROUPS = 200
_PLAINLY_TEXT = 1_000


class Example(NamedTuple):
    line: int
    cell: str


@dataclass(slots=True)
class CellGroup:
    """The cells that have the same traits."""

    traits: Traits
    first: Example
    rows: int = 0
    values: set[str] = field(default_factory=set)
    """Up to one more than FEW_VALUES."""


class ColumnProfile:
    def __init__(self, name: str, file: TextFile, memory: int) -> None:
        """`memory` is the number of different cells whose traits are remembered."""
        self.name = name
        self.groups: dict[Traits, CellGroup] = {}
        self.marks: dict[str, Example] = {}
        self.longest = self.longest_line = 0
        self.is_padded = False
        self._file = file
        self._missing = {"", *file.options.missing}
        self._memory = memory
        self._known: dict[str, CellGroup] = {}
        self._is_text = False

    def add(self, cells: list[str], lines: Sequence[int]) -> None:
        known = self._known
        unusual = cells
        if known and len(known) >= self._memory:
            unusual = self._count_usual(cells)
            self._measure(max(cells, key=len), cells, lines)
        for cell, rows in Counter(unusual).items():
            group = known.get(cell) or self._meet(cell, cells, lines)
            group.rows += rows
        if texts := self.groups.get(_TEXT):
            self._is_text = texts.rows > max(_PLAINLY_TEXT, self.rows // 2)

    @property
    def rows(self) -> int:
        return sum(group.rows for group in self.groups.values())

    def where(self, test: Callable[[Traits], object]) -> list[CellGroup]:
        """In the order of their first lines."""
        return [group for traits, group in self.groups.items() if test(traits)]

    def having(self, *wanted: Trait) -> list[CellGroup]:
        return self.where(lambda traits: any(each in traits.all for each in wanted))

    def cells(self, trait: Trait) -> set[str]:
        """Those that it remembers."""
        return {trimmed(raw) for raw, group in self._known.items() if trait in group.traits.all}

    def example(self, *wanted: Trait) -> Example | None:
        return next((group.first for group in self.having(*wanted)), None)

    def _count_usual(self, cells: list[str]) -> list[str]:
        """In a column of many different values, count the plain ones quickly. Gives the rest."""
        group = max(self.groups.values(), key=lambda each: each.rows)
        is_usual = self._is_plain_text if self._is_text else _PLAIN.get(group.traits)
        if is_usual is None or any(each in cells for each in self._file.options.missing):
            return cells
        unusual = list(filterfalse(is_usual, cells))
        group.rows += len(cells) - len(unusual)
        return unusual

    @staticmethod
    def _is_plain_text(cell: str) -> bool:
        return cell.lower() not in MARKS and "\0" not in cell and cell == trimmed(cell)

    def _measure(self, raw: str, cells: list[str], lines: Sequence[int]) -> None:
        if len(raw) > self.longest:
            self.longest, self.longest_line = len(raw), lines[cells.index(raw)]

    def _meet(self, raw: str, cells: list[str], lines: Sequence[int]) -> CellGroup:
        cell = trimmed(raw)
        if cell != raw:
            self.is_padded = True
        self._measure(raw, cells, lines)
        if "\0" in cell:
            problem = f"{shown(cell)} holds a NUL, so it is not text. Check --encoding."
            raise self._file.error(lines[cells.index(raw)], problem)
        traits = self._traits(cell)
        if traits.unit and traits not in self.groups and len(self.groups) >= _MAX_GROUPS:
            traits = _TEXT
        if (group := self.groups.get(traits)) is None:
            group = self.groups[traits] = CellGroup(traits, Example(lines[cells.index(raw)], cell))
        if traits is _MARK and cell not in self.marks:
            self.marks[cell] = Example(lines[cells.index(raw)], cell)
        if len(group.values) <= FEW_VALUES:
            group.values.add(cell[:100])
        if len(self._known) < self._memory and len(raw) <= 100:
            self._known[raw] = group
        return group

    def _traits(self, cell: str) -> Traits:
        if cell in self._missing:
            return _EMPTY
        if cell.lower() in MARKS:
            return _MARK
        if self._is_text:
            return _TEXT
        return number_traits(cell) or moment_traits(cell) or _TEXT
