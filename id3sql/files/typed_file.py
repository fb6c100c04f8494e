"""A file whose every row has been looked at, ready to be read as typed values."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise, starmap
from operator import lt
from pathlib import Path
from typing import Any

from id3sql.errors import Id3sqlError, UsageError, did_you_mean
from id3sql.files.columns import FileColumn
from id3sql.files.inference import choose_columns
from id3sql.files.keys import LONGEST_KEY, find_repeat
from id3sql.files.options import FileOptions
from id3sql.files.profile import ColumnProfile
from id3sql.files.sheet import Sheet
from id3sql.files.text import TextFile, shown
from id3sql.files.traits import Trait
from id3sql.sql.keys import likely_key, row_number_name
from id3sql.tree import Kind, Value

Encoder = Callable[[Value], Any]
"""Brings a value, or None, into the form in which it is wanted."""

_REMEMBERED_CELLS = 100_000


def name_of(path: Path) -> str:
    """A name for the file's table that needs no quotes: telco-churn.csv.gz gives telco_churn."""
    stem = Path(re.sub(r"\.gz$", "", path.name, flags=re.I)).stem
    return re.sub(r"\W+", "_", stem.lower()).strip("_") or "imported"


class TypedFile:
    def __init__(self, path: Path, options: FileOptions) -> None:
        self.sheet = sheet = Sheet(TextFile(path, options))
        for name in (*options.key, *options.types):
            if name not in sheet.names:
                hint = did_you_mean(name, sheet.names)
                raise UsageError(f"There is no column {name!r} in {path.name}. {hint}")
        self._memory = _REMEMBERED_CELLS // len(sheet.names)
        profiles = [ColumnProfile(name, sheet.file, self._memory) for name in sheet.names]
        for batch in sheet.batches():
            for profile, cells in zip(profiles, batch.columns, strict=True):
                profile.add(cells, batch.lines)
        self.rows = profiles[0].rows
        self.columns = self._own = choose_columns(sheet, profiles)
        self.key = tuple(options.key)
        if self.key and (fault := self._key_fault(self.key, profiles)):
            raise sheet.file.error(
                fault[0], f"{fault[1]}. Give another --key, or none to have the rows numbered."
            )
        self.is_numbered = False
        if not self.key:
            self._find_key(profiles)

    def batches(self, encoders: Sequence[Encoder]) -> Iterator[list[Sequence[Any]]]:
        """The values of `columns`, each through its encoder, a few thousand rows at a time."""
        own = dict(enumerate(encoders[self.is_numbered :]))
        done = 0
        for lines, columns in self._read(own):
            if self.is_numbered:
                columns.insert(0, list(map(encoders[0], range(done + 1, done + len(lines) + 1))))
            done += len(lines)
            yield columns

    def _read(self, encoders: dict[int, Encoder]) -> Iterator[tuple[Sequence[int], list[Any]]]:
        readers = {
            at: _ColumnReader(self._own[at], encode, self._memory)
            for at, encode in encoders.items()
        }
        for batch in self.sheet.batches():
            columns = []
            for at, reader in readers.items():
                try:
                    columns.append(reader.values_of(batch.columns[at]))
                except ValueError:
                    self.sheet.file.check_unchanged()
                    line = batch.lines[batch.columns[at].index(reader.last)]
                    raise self._misfit(line, reader.last, self._own[at]) from None
            yield batch.lines, columns

    def check_values(self) -> None:
        """Read the columns that an option, and not their cells, says how to read."""
        options = self.sheet.file.options
        families = {"numbers": options.decimal, "dates": options.date_order}
        told = [at for at, column in enumerate(self._own) if families.get(column.kind.family)]
        for _ in self._read(dict.fromkeys(told, bool)) if told else ():
            pass

    def _misfit(self, line: int, cell: str, column: FileColumn) -> Id3sqlError:
        option = f"--decimal {column.decimal}"
        if column.kind.is_temporal:
            option = f"--date-order {column.date_order}"
        return self.sheet.file.error(
            line,
            f"{shown(cell)} in column {column.name!r} does not fit {option}. Mend one of them.",
        )

    def _find_key(self, profiles: Sequence[ColumnProfile]) -> None:
        note = "added: the row's number"
        if name := likely_key(self.sheet.names, name_of(self.sheet.file.path)):
            if not (fault := self._key_fault([name], profiles)):
                self.key = (name,)
                return
            note += f", as on line {fault[0]} {fault[1]}"
        number = FileColumn(
            name=row_number_name(self.sheet.names), kind=Kind.INTEGER, notes=(note,)
        )
        self.columns, self.key, self.is_numbered = [number, *self._own], (number.name,), True

    def _key_fault(
        self, key: Sequence[str], profiles: Sequence[ColumnProfile]
    ) -> tuple[int, str] | None:
        """A line that shows that these columns are no key, and how."""
        places = [self.sheet.names.index(name) for name in key]
        for at in places:
            column, profile = self._own[at], profiles[at]
            if column.nulls:
                gaps = [each.first for each in profile.having(Trait.EMPTY, Trait.MARK)]
                line = next(gap.line for gap in gaps if gap.cell in column.missing)
                return line, f"{column.name!r} has no value"
            if column.longest > LONGEST_KEY:
                return (
                    profile.longest_line,
                    f"{column.name!r} is over {LONGEST_KEY} characters long",
                )
        if self._own[places[0]].kind is Kind.INTEGER and self._ascends(places[0]):
            return None
        keys = (
            entry
            for lines, columns in self._read(dict.fromkeys(places, str))
            for entry in zip(map("\0".join, zip(*columns, strict=True)), lines, strict=True)
        )
        if repeat := find_repeat(keys):
            value, first, second = repeat
            values = ", ".join(map(shown, value.split("\0")))
            return second, f"{', '.join(map(repr, key))} repeats {values} from line {first}"
        return None

    def _ascends(self, at: int) -> bool:
        """The usual and quick proof that integers do not repeat."""
        numbers = chain.from_iterable(columns[0] for _, columns in self._read({at: int}))
        return all(starmap(lt, pairwise(numbers)))


class _ColumnReader(dict[str, Any]):
    """Most columns repeat a few values, which are then read only once."""

    __slots__ = ("_column", "_encode", "_room", "last")

    def __init__(self, column: FileColumn, encode: Encoder, room: int) -> None:
        self._column, self._encode, self._room = column, encode, room
        self.last = ""

    def values_of(self, cells: Sequence[str]) -> list[Any]:
        if len(self) >= self._room and (values := self._column.read_plain(cells)):
            return list(map(self._encode, values))
        return list(map(self.__getitem__, cells))

    def __missing__(self, cell: str) -> Any:
        self.last = cell
        value = self._encode(self._column.read(cell))
        if len(self) < self._room and len(cell) <= 100:
            self[cell] = value
        return value
