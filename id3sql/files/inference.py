"""From each column's profile to its type. What the file leaves open is asked, never guessed."""

import shlex
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from id3sql.errors import Id3sqlError
from id3sql.files.columns import FileColumn
from id3sql.files.numbers import SYMBOLS
from id3sql.files.profile import FEW_VALUES, CellGroup, ColumnProfile, Example
from id3sql.files.sheet import Sheet
from id3sql.files.text import shown
from id3sql.files.traits import Trait
from id3sql.sql.keys import names_an_identifier
from id3sql.tree import Kind
from id3sql.tree.words import printable

# What R, pandas, Excel and databases write for NULL, in columns of text too.
_EXPORTED_NULLS = frozenset({"NA", "NULL", "null", "\\N", "NaN", "nan", "<NA>", "#N/A"})
_MAX_STRAY_VALUES = 3
_MAX_STRAY_SHARE = 0.05
_DECIMALS = {Trait.POINT: "point", Trait.COMMA: "comma"}
_ORDERS = {Trait.DMY: "dmy", Trait.MDY: "mdy"}


def choose_columns(sheet: Sheet, profiles: Sequence[ColumnProfile]) -> list[FileColumn]:
    choices = [_Choice(sheet, profile) for profile in profiles]
    typed = [each.profile for each in choices if each.family is not Trait.TEXT]
    return [each.column(typed) for each in choices]


class _Choice:
    def __init__(self, sheet: Sheet, profile: ColumnProfile) -> None:
        self.profile = profile
        self._sheet = sheet
        self._options = sheet.file.options
        asked = self._options.types.get(profile.name)
        self._asked = Kind(asked) if asked else None
        self._notes: list[str] = []
        self.family = self._family()

    def column(self, typed: Sequence[ColumnProfile]) -> FileColumn:
        """`typed` are the file's columns of numbers and dates, which show its habits."""
        profile = self.profile
        marks = self._marks_in_text(typed) if self.family is Trait.TEXT else set(profile.marks)
        keeps_spaces = self._options.keep_spaces and self.family is Trait.TEXT
        column = FileColumn(
            name=profile.name,
            kind=Kind.TEXT,
            nulls=_rows(profile.having(Trait.EMPTY, Trait.MARK if marks else Trait.EMPTY)),
            longest=profile.longest,
            missing=frozenset({"", *self._options.missing, *marks}),
            keeps_spaces=keeps_spaces,
        )
        if self.family is Trait.NUMBER:
            column = self._as_numbers(column, typed)
        elif self.family is Trait.MOMENT:
            column = self._as_moments(column, typed)
        else:
            self._notes += ["spaces around values dropped"] * (
                profile.is_padded and not keeps_spaces
            )
        self._notes += islice(self._lookalikes(column), 1)
        if marks:
            self._notes.append(f"{', '.join(sorted(marks))} read as NULL")
        return replace(column, notes=tuple(self._notes))

    # Numbers, dates or text

    def _family(self) -> Trait:
        profile = self.profile
        if self._asked is Kind.TEXT:
            return Trait.TEXT
        filled = profile.where(lambda traits: traits.all[0] not in (Trait.EMPTY, Trait.MARK))
        fitting = {Trait.NUMBER: self._numbers(filled), Trait.MOMENT: profile.having(Trait.MOMENT)}
        family = max(fitting, key=lambda each: _rows(fitting[each]))
        if self._asked is not None:
            family = Trait.MOMENT if self._asked.is_temporal else Trait.NUMBER
        elif not fitting[family]:
            return Trait.TEXT
        elif family is Trait.NUMBER and (code := self._code(fitting[family])):
            self._notes.append(f"text, to keep every digit of {code.cell[:30]}")
            return Trait.TEXT
        if not (strays := [group for group in filled if group not in fitting[family]]):
            return family
        first, what = strays[0].first, "number" if family is Trait.NUMBER else "date"
        if self._asked is None and not self._are_slips(strays, fitting[family]):
            if _rows(fitting[family]) > _rows(strays):
                self._notes.append(
                    f"text, as {shown(first.cell)} on line {first.line} is no {what}"
                )
            return Trait.TEXT
        raise self._error(
            first,
            f"is no {what} like the column's other values. If it means no value, give --missing"
            f" {_typed(first.cell[:60])}; if the line is no data, --skip-lines {first.line}; to"
            f" keep the column as it is written, {self._type_option('text')}.",
        )

    def _numbers(self, filled: Sequence[CellGroup]) -> list[CellGroup]:
        """The cells that are numbers in the column's one unit, if it has one."""

        def in_unit(*units: str) -> list[CellGroup]:
            return self.profile.where(lambda t: Trait.NUMBER in t.all and t.unit in units)

        units = [group.traits.unit for group in filled if group.traits.unit]
        unit = max(units, key=lambda each: _rows(in_unit(each)), default="")
        if unit and unit in SYMBOLS:
            return in_unit("", unit)
        # Few values such as 4G and 5G are names; many such as 50.9 mm are measures.
        is_measure = self._asked is not None or (
            _values(in_unit(unit)) > FEW_VALUES
            and not (unit.isalpha() and unit.isupper() and len(unit) == 1)  # seat 12A
            and not names_an_identifier(self.profile.name)
        )
        return max(in_unit(""), in_unit(unit if is_measure else ""), key=_rows)

    @staticmethod
    def _code(numbers: Sequence[CellGroup]) -> Example | None:
        return next((each.first for each in numbers if Trait.CODE in each.traits.all), None)

    def _are_slips(self, strays: Sequence[CellGroup], fitting: Sequence[CellGroup]) -> bool:
        """Whether these are faults among numbers or dates, unlike the last of 2, 3, 4, 5more."""
        stray_rows, rows = _rows(strays), _rows(fitting)
        if stray_rows >= rows or names_an_identifier(self.profile.name):
            return False
        if stray_rows == 1 or Trait.MOMENT in fitting[0].traits.all:
            return True
        are_rare = stray_rows <= _MAX_STRAY_SHARE * rows
        are_few = _values(strays) <= _MAX_STRAY_VALUES
        return _values(fitting) > FEW_VALUES and (are_rare or are_few)

    def _marks_in_text(self, typed: Sequence[ColumnProfile]) -> set[str]:
        """Among texts a mark is a value, unless it is how this file writes every NULL."""
        profile = self.profile
        if self._asked is not None or not profile.marks:
            return set()
        spelled = {mark for each in (*typed, profile) for mark in each.marks}
        mark = next(iter(profile.marks.values()))
        if (
            len(spelled) > 1
            or mark.cell not in _EXPORTED_NULLS
            or not any(each.marks for each in typed)
            or any(each.example(Trait.EMPTY) for each in (*typed, profile))
        ):
            self._notes.append(f"{', '.join(sorted(profile.marks))} kept as text")
            return set()
        texts = (value for group in profile.having(Trait.TEXT) for value in group.values)
        if mark.cell == "NA" and any(len(text) > 1 and text.isupper() for text in texts):
            raise self._error(
                mark,
                "could be a code like the others, or no value, as it is among this file's numbers."
                f" Give {self._type_option('text')} to keep it, or --missing NA.",
            )
        return spelled

    # How numbers and dates are written

    def _as_numbers(self, column: FileColumn, typed: Sequence[ColumnProfile]) -> FileColumn:
        profile, decimal = self.profile, self._decimal(typed)
        fraction = profile.example(
            Trait.FRACTION_BY_POINT if decimal == "point" else Trait.FRACTION_BY_COMMA,
            Trait.INFINITE,
        )
        if fraction and self._asked is Kind.INTEGER:
            either = f"{self._type_option('float')} or {self._type_option('text')}"
            raise self._error(fraction, f"is no 64-bit integer. Give {either}.")
        if fraction and self._asked is None and (long := profile.example(Trait.LONG)):
            raise self._error(
                long,
                f"has more digits than a float holds. Give {self._type_option('float')} to round"
                f" it, or {self._type_option('text')} to keep them all.",
            )
        if decimal == "comma" and profile.example(Trait.FRACTION_BY_COMMA):
            self._notes.append("decimal comma")
        grouped = Trait.COMMA_OR_THOUSANDS if decimal == "point" else Trait.POINT_OR_THOUSANDS
        if thousands := profile.example(grouped):
            self._notes.append(f"{thousands.cell} has a thousands separator")
        if units := profile.where(lambda traits: traits.unit):
            self._notes.append(f"{units[0].traits.unit} dropped")
        if code := profile.example(Trait.MAYBE_CODE):
            self._notes.append(
                f"{code.cell} read as a number; {self._type_option('text')} keeps it"
            )
        kind = self._asked or (Kind.FLOAT if fraction else Kind.INTEGER)
        infinite = profile.example(Trait.INFINITE)
        return replace(column, kind=kind, decimal=decimal, infinity=infinite and infinite.cell)

    def _decimal(self, typed: Sequence[ColumnProfile]) -> str:
        profile, has_commas = self.profile, self._sheet.delimiter == ","
        own = self._habit(_DECIMALS, self._options.decimal)
        others = _habits(_DECIMALS, typed)
        if own == "comma" and has_commas and "point" in others and not self._options.decimal:
            raise self._error(
                profile.having(Trait.COMMA)[0].first,
                "has a decimal comma, unlike other columns, so it may be a list. Give"
                f" {self._type_option('text')}, or write all numbers alike.",
            )
        unsure = profile.example(Trait.POINT_OR_THOUSANDS, Trait.COMMA_OR_THOUSANDS)
        if own or not unsure:
            return own or "point"
        if len(others) == 1:
            return others.pop()
        if has_commas and not others and not profile.example(Trait.COMMA_OR_THOUSANDS):
            return "point"
        raise self._error(
            unsure,
            "could have three decimals or a thousands separator. Name the file's decimal mark:"
            " --decimal point or --decimal comma.",
        )

    def _as_moments(self, column: FileColumn, typed: Sequence[ColumnProfile]) -> FileColumn:
        profile, given = self.profile, self._options.date_order
        order = self._habit(_ORDERS, given)
        if short := profile.example(Trait.SHORT_YEAR):
            if not given:
                raise self._error(
                    short,
                    "has a year of two digits. To read those as 1969 to 2068, give --date-order"
                    f" dmy, mdy or ymd; if it is no date, {self._type_option('text')}.",
                )
            self._notes.append("short years read as 1969 to 2068")
        if not order and (unsure := profile.example(Trait.DMY_OR_MDY)):
            if len(others := _habits(_ORDERS, typed)) != 1:
                raise self._error(
                    unsure,
                    "could have the day or the month first. Give --date-order dmy or"
                    " --date-order mdy.",
                )
            order = others.pop()
        if order and profile.example(Trait.DMY, Trait.MDY, Trait.DMY_OR_MDY):
            self._notes.append("day first" if order == "dmy" else "month first")
        if profile.example(Trait.ZONE):
            if not self._asked and (local := profile.example(Trait.NO_ZONE)):
                raise self._error(
                    local,
                    "names no time zone, unlike other values. To read it as UTC, give"
                    f" {self._type_option('datetime')}.",
                )
            self._notes.append("in UTC")
        return replace(
            column,
            kind=self._asked or (Kind.DATETIME if profile.example(Trait.TIME) else Kind.DATE),
            date_order=order or "dmy",
            has_microseconds=profile.example(Trait.MICROSECONDS) is not None,
        )

    def _habit(self, habits: dict[Trait, str], given: str | None) -> str | None:
        """Which of two ways of writing the column keeps to, if the user or a cell says."""
        found = {
            way: cell for trait, way in habits.items() if (cell := self.profile.example(trait))
        }
        if given is None and len(found) > 1:
            first, second = sorted(found.values())
            raise self._error(
                second,
                f"is written another way than {shown(first.cell)} on line {first.line}. Write them"
                f" alike, or give {self._type_option('text')}.",
            )
        return given or next(iter(found), None)

    def _lookalikes(self, column: FileColumn) -> Iterator[str]:
        """A label that is typed in two ways becomes two, and 1.1 and 1.10 become one."""
        read, fate = column.read, f"one value; {self._type_option('text')} keeps them apart"
        if column.kind is Kind.TEXT:
            read, fate = _plain_text, "two values"
        first: dict[object, str] = {}
        for cell in sorted(self.profile.cells(self.family)):
            with suppress(ValueError):  # it is reported with its line when the rows are read
                if (other := first.setdefault(read(cell), cell)) != cell:
                    yield f"{shown(other)} and {shown(cell)} are {fate}"

    def _type_option(self, kind: str) -> str:
        return f"--type {_typed(f'{self.profile.name}={kind}')}"

    def _error(self, example: Example, problem: str) -> Id3sqlError:
        subject = f"{shown(example.cell)} in column {self.profile.name!r}"
        return self._sheet.file.error(example.line, f"{subject} {problem}")


def _plain_text(raw: str) -> str:
    return unicodedata.normalize("NFKC", raw).casefold().rstrip(".")


def _habits(habits: dict[Trait, str], profiles: Sequence[ColumnProfile]) -> set[str]:
    return {way for trait, way in habits.items() if any(each.example(trait) for each in profiles)}


def _rows(groups: Sequence[CellGroup]) -> int:
    return sum(group.rows for group in groups)


def _values(groups: Sequence[CellGroup]) -> int:
    return sum(len(group.values) for group in groups)


def _typed(argument: str) -> str:
    return shlex.quote(printable(argument))
