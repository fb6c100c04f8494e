"""Where the table is in a file: its delimiter, its header and its rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import islice
from operator import iadd, itemgetter

from id3sql.errors import Id3sqlError, UsageError
from id3sql.files.datetimes import moment_traits
from id3sql.files.numbers import number_traits
from id3sql.files.text import Chunk, Record, TextFile, shown
from id3sql.files.traits import all_trimmed, trimmed
from id3sql.sql.keys import row_number_name

_CHUNKS_PER_BATCH = 3  # few enough to stay in the processor's cache
_USUAL_DELIMITERS, _RARE_DELIMITERS = ",;\t|", " :^~\x01"
_SAMPLED_ROWS = 200
_SAMPLED_LETTERS = 5_000_000
_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|summe|gesamt|totale|totaal|合计|合計):?", re.I
)
_COMMENT = re.compile(r"(#|//|--)[#\s]*\S")
_OTHER_HEADER = "If the header is on another line, give --header-line N."


@dataclass(frozen=True, slots=True)
class CellBatch:
    lines: Sequence[int]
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
        rows = [row for _, row in sample[len(self.titles) :]]
        self._check_quotes(rows)
        if options.header_line is None:
            self._check_is_header(rows)
        names = self._names()
        if not names[0] and any(trimmed(row[0]) for row in rows):
            names[0] = row_number_name(names)  # the index, as pandas and R write it
        self._named = [at for at, name in enumerate(names) if name]
        self._unnamed = [at for at, name in enumerate(names) if not name]
        self.names = [name for name in names if name]

    def batches(self) -> Iterator[CellBatch]:
        """The data rows, column by column, in batches of a bounded size."""
        width, chunks = len(self._header), self._chunks()
        while True:
            lines: list[int] = []
            cells: list[str] = []
            for more_lines, rows in islice(chunks, _CHUNKS_PER_BATCH):
                lines += more_lines
                reduce(iadd, rows, cells)
            if not lines:
                return
            for at in self._unnamed:
                self._check_unnamed(at, lines, cells[at::width])
            yield CellBatch(lines, [cells[at::width] for at in self._named])

    def _chunks(self) -> Iterator[Chunk]:
        ending: list[Record] = []
        for lines, rows in self.file.chunks(self.delimiter):
            if not self._is_tidy(lines, rows):
                lines, rows = self._tidied(lines, rows)
            if rows:
                ending = [*ending, *zip(lines[-2:], rows[-2:], strict=True)][-2:]
                yield lines, rows
        self.file.check_unchanged()
        if not ending:
            raise Id3sqlError(f"{self.file.path.name} has a header but no rows. {_OTHER_HEADER}")
        line, last = ending[-1]
        if _is_total(last) and not _is_total(ending[0][1]) and line not in self._options.keep_lines:
            raise self.file.error(line, f"the last row looks like a total. {_skip_or_keep(line)}")

    def _is_tidy(self, lines: Sequence[int], rows: list[list[str]]) -> bool:
        """A quick look, which passes only rows that `_tidied` would leave alone."""
        if lines[0] <= self.header_line or set(map(len, rows)) != {len(self._header)}:
            return False
        first_cells = set(map(itemgetter(0), rows))
        return (
            self._header[0] not in first_cells
            and all(all_trimmed(first_cells))
            and not any(line in lines for line in self._options.skip_lines)
        )

    def _tidied(self, lines: Sequence[int], rows: list[list[str]]) -> Chunk:
        kept = {}
        for line, row in zip(lines, rows, strict=True):
            if line <= self.header_line or line in self._options.skip_lines or not _extent(row):
                continue
            if self.header_line and row == self._header and line not in self._options.keep_lines:
                raise self.file.error(line, f"the header comes again. {_skip_or_keep(line)}")
            kept[line] = self._fitted(line, row)
        return list(kept), list(kept.values())

    def _fitted(self, line: int, row: list[str]) -> list[str]:
        """A row may lack or add a trailing delimiter, but no value."""
        width = len(self._header)
        if len(row) == width:
            return row
        # A surplus that only some rows have may be a value with a delimiter in it.
        is_usual = len(row) == self._usual_length or self.delimiter == " "
        is_trailing = is_usual and _extent(row) <= width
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
        records = self.file.records(delimiter)
        filled = (each for each in records if each[0] >= first and _extent(each[1]))
        sample, letters = [], 0
        for record in islice(filled, _SAMPLED_ROWS):
            sample.append(record)
            if (letters := letters + sum(map(len, record[1]))) > _SAMPLED_LETTERS:
                break
        return sample

    def _declared_delimiter(self) -> str | None:
        """Excel's first line, such as `sep=;`."""
        for _, row in islice(self.file.records("\x1f"), 1):
            if declared := re.fullmatch(r"sep=(.)\1*\s*", "".join(row), re.I):
                return declared[1]
        return None

    def _best_delimiter(self) -> str:
        """The one that cuts the most rows into the same number of values."""
        agreement = {}
        for delimiter in _USUAL_DELIMITERS:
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
        for rare in _RARE_DELIMITERS * (not best):
            if (sample := self._sample(rare)) and all(_extent(row) > 1 for _, row in sample):
                mend = f"Give --delimiter {rare!r}, or --delimiter comma if it is one column."
                raise self.file.error(sample[0][0], f"{rare!r} may separate the values. {mend}")
        return "\t" if "\t" in best else next(iter(best), ",")

    def _check_quotes(self, rows: Sequence[list[str]]) -> None:
        if self._options.quote_mark is None and self._options.quotes:
            for column in zip(*rows[1:], strict=False):
                cells = [cell for cell in column if len(cell) > 1 and cell[0] == cell[-1] == "'"]
                if len(cells) * 2 > len(column):
                    mend = "Give --quote-mark single, or --quote-mark double to keep them."
                    raise self.file.error(
                        self.header_line + 1, f"{shown(cells[0])} is in single quotes. {mend}"
                    )

    def _check_is_header(self, rows: Sequence[list[str]]) -> None:
        """Names are no numbers or dates, and most do not come again in their columns."""
        header, line = self._header, self.header_line
        if _COMMENT.match(header[0]):
            mend = f"Name the header's line: --header-line {line + 1}, or {line} if this is it."
            raise self.file.error(line, f"{shown(header[0])} looks like a comment. {mend}")
        others = [row for row in rows if row != header and len(row) == len(header)]
        repeated = [
            cell
            for at, cell in enumerate(header)
            if cell and any(row[at] == cell for row in others)
        ]
        values = [cell for cell in all_trimmed(header) if _is_number_or_date(cell)]
        if values := values or repeated * (len(repeated) * 2 > len(header)):
            raise self.file.error(
                self.header_line,
                f"{shown(values[0])} looks like a value, not a column's name. If the file has no"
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
                problem = "this is not text. Check --encoding: UTF-16 may need utf-16-le."
                raise self.file.error(self.header_line, problem)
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


def _is_number_or_date(cell: str) -> bool:
    number = number_traits(cell)
    return bool((number and not number.unit) or moment_traits(cell))


def _is_total(row: Sequence[str]) -> bool:
    return _TOTAL.fullmatch(next(filter(None, map(trimmed, row)))) is not None


def _skip_or_keep(line: int) -> str:
    return f"Leave it out with --skip-lines {line}, or import it with --keep-lines {line}."
