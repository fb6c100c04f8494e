"""Where the table is in a file: its delimiter, its header and its rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from id3sql.errors import Id3sqlError, UsageError
from id3sql.files.moments import moment_traits
from id3sql.files.numbers import number_traits
from id3sql.files.options import DELIMITERS
from id3sql.files.text import Record, TextFile, shown
from id3sql.files.traits import trimmed

_SAMPLED_ROWS = 200
_CELLS_A_BATCH = 20_000
_LETTERS_A_BATCH = 500_000
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|合计|合計):?", re.I)
_OTHER_HEADER = "If the header is on another line, give --header-line N."


@dataclass(frozen=True, slots=True)
class Batch:
    lines: list[int]
    columns: list[list[str]]


class Sheet:
    def __init__(self, file: TextFile) -> None:
        self.file = file
        self._options = options = file.options
        self.delimiter = options.separator or self._declared_delimiter() or self._best_delimiter()
        sample = self._sample(self.delimiter)
        if not sample:
            where = f" from line {options.header_line} on" if options.header_line else ""
            raise Id3sqlError(f"{file.path.name} is empty{where}. Check how it was exported.")
        self.titles = sample[: _count_titles(sample)] if options.header_line is None else []
        line, self._header = sample[len(self.titles)]
        self.header_line = 0 if options.header_line == 0 else line
        if options.header_line is None:
            self._check_is_header()
        names = self._names()
        self._named = [at for at, name in enumerate(names) if name]
        self._unnamed = [at for at, name in enumerate(names) if not name]
        self.names = [name for name in names if name]

    def batches(self) -> Iterator[Batch]:
        """The data rows, column by column, in batches of a bounded size."""
        records, size, width = self._rows(), 8, len(self._header)
        while True:
            lines: list[int] = []
            cells: list[str] = []
            for line, row in islice(records, size):
                lines.append(line)
                cells += row
            if not lines:
                break
            letters = len("".join(cells)) + 1
            size = max(
                1, min(4 * size, _CELLS_A_BATCH // width, size * _LETTERS_A_BATCH // letters)
            )
            for at in self._unnamed:
                self._check_unnamed(at, lines, cells[at::width])
            yield Batch(lines, [cells[at::width] for at in self._named])
        self.file.check_unchanged()

    def _rows(self) -> Iterator[Record]:
        header, width = self._header if self.header_line else None, len(self._header)
        skipped, kept = set(self._options.skip_lines), set(self._options.keep_lines)
        last = before_last = None
        for record in self.file.records(self.delimiter):
            line, row = record
            if line <= self.header_line or line in skipped:
                continue
            if len(row) != width or not trimmed(row[0]):
                if not (extent := _extent(row)):
                    continue
                record = line, self._fitted(line, row, extent)
            if row == header and line not in kept:
                raise self.file.error(line, f"the header comes again. {_skip_or_keep(line)}")
            before_last, last = last, record
            yield record
        if last is None:
            raise Id3sqlError(f"{self.file.path.name} has a header but no rows. {_OTHER_HEADER}")
        if before_last and last[0] not in kept and _is_total(last[1]) > _is_total(before_last[1]):
            raise self.file.error(
                last[0], f"the last row looks like a total. {_skip_or_keep(last[0])}"
            )

    def _fitted(self, line: int, row: list[str], extent: int) -> list[str]:
        """A row may lack or add a trailing delimiter, but no value."""
        width = len(self._header)
        if len(row) == width:
            return row
        # A surplus that only some rows have may be a value with a delimiter in it.
        is_trailing = len(row) == self._usual_length and extent <= width
        if is_trailing if len(row) > width else len(row) > self._named[-1]:
            return (row + [""] * width)[:width]
        start = shown(self.delimiter.join(row))
        raise self.file.error(
            line,
            f"{start} has {len(row)} value{'s' * (len(row) != 1)}, but line"
            f" {self.header_line or 1} has {width}. Mend the row, putting quotes around any value"
            f" with {self.delimiter!r} in it, or leave it out with --skip-lines {line}."
            f" {_OTHER_HEADER}",
        )

    @cached_property
    def _usual_length(self) -> int:
        sample = self._sample(self.delimiter)
        lengths = {len(row) for line, row in sample if line > self.header_line}
        return min(lengths, default=0)

    def _sample(self, delimiter: str) -> list[Record]:
        first = self._options.header_line or 1
        records = self.file.records(delimiter, strict=False)
        filled = (each for each in records if each[0] >= first and _extent(each[1]))
        sample, letters = [], 0
        for record in islice(filled, _SAMPLED_ROWS):
            sample.append(record)
            if (letters := letters + sum(map(len, record[1]))) > _LETTERS_A_BATCH * 10:
                break
        return sample

    def _declared_delimiter(self) -> str | None:
        """Excel's first line, such as `sep=;`."""
        for _, row in islice(self.file.records("\x1f", strict=False), 1):
            if declared := re.fullmatch(r"sep=(.)\1*\s*", "".join(row), re.I):
                return declared[1]
        return None

    def _best_delimiter(self) -> str:
        """The one that cuts the most rows into the same number of values."""
        agreement = {}
        for delimiter in DELIMITERS.values():
            sample = self._sample(delimiter)
            lengths = Counter(len(row) for _, row in sample if len(row) > 1)
            if (rows := max(lengths.values(), default=0)) * 4 > len(sample):
                agreement[delimiter] = rows
        best = [each for each, rows in agreement.items() if rows == max(agreement.values())]
        if len(best) > 1 and "\t" not in best:
            raise self.file.error(
                self._sample(best[0])[0][0],
                f"both {best[0]!r} and {best[1]!r} could separate the values."
                f" Say which, as in --delimiter {best[1]!r}.",
            )
        return "\t" if "\t" in best else next(iter(best), ",")

    def _check_is_header(self) -> None:
        for cell in map(trimmed, self._header):
            number = number_traits(cell)
            if (number and not number.unit) or moment_traits(cell):
                raise self.file.error(
                    self.header_line,
                    f"{shown(cell)} looks like a value, not a column's name. If the file has no"
                    " header, give --header-line 0 and --names A,B,...; if this is the header,"
                    f" give --header-line {self.header_line}.",
                )

    def _names(self) -> list[str]:
        width, extent = len(self._header), _extent(self._header)
        names = list(self._options.names)
        if names and not extent <= len(names) <= width:
            raise UsageError(f"--names has {len(names)} names, but the file has {width} columns.")
        if not names:
            names = self._header if self.header_line else [f"column_{n + 1}" for n in range(width)]
        names = [" ".join(trimmed(name).split()) for name in names] + [""] * (width - len(names))
        places: dict[str, int] = {}
        for place, name in enumerate(names, 1):
            if "\0" in name:
                raise self.file.error(self.header_line, "this is not text. Check --encoding.")
            if name and (first := places.setdefault(name.casefold(), place)) != place:
                raise self.file.error(
                    self.header_line,
                    f"columns {first} and {place} are both named {shown(name)}. Rename one, or"
                    f" name them all with --names A,B,... {_OTHER_HEADER}",
                )
        return names

    def _check_unnamed(self, at: int, lines: Sequence[int], cells: Sequence[str]) -> None:
        """A column with no name is dropped, so it must hold nothing."""
        for line, cell in zip(lines, cells, strict=True):
            if cell and trimmed(cell):
                raise self.file.error(
                    self.header_line,
                    f"column {at + 1} has no name, but holds {shown(cell)} on line {line}. Name it"
                    f" there, or name all columns with --names A,B,... {_OTHER_HEADER}",
                )


def _extent(row: Sequence[str]) -> int:
    """The number of cells up to the last one that holds something."""
    return next((at for at in range(len(row), 0, -1) if trimmed(row[at - 1])), 0)


def _count_titles(sample: Sequence[Record]) -> int:
    """A title starts at the left and fills no more than half of the table's width."""
    usual = Counter(len(row) for _, row in sample if len(row) > 1).most_common(1)
    width = max((_extent(row) for _, row in sample if usual and len(row) == usual[0][0]), default=1)
    for at, (_, row) in enumerate(sample):
        extent = _extent(row)
        is_short = extent * 2 <= width and all(row[:extent])
        is_comment = row[0].startswith("# ") and extent < width
        if not (is_short or is_comment or row[0].lower() == "sep="):
            return at
    return 0


def _is_total(row: Sequence[str]) -> bool:
    return _TOTAL.fullmatch(next(filter(None, map(trimmed, row)))) is not None


def _skip_or_keep(line: int) -> str:
    return f"Leave it out with --skip-lines {line}, or import it with --keep-lines {line}."
