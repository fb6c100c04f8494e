"""What a user can say about a file that the file does not say itself."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from id3sql.errors import UsageError, check_choice, check_known
from id3sql.tree import Kind

KINDS = (Kind.TEXT, Kind.INTEGER, Kind.FLOAT, Kind.DATE, Kind.DATETIME)
DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    key: Sequence[str] = ()
    """The columns that identify a row."""
    types: Mapping[str, str] = field(default_factory=dict)
    """For a column's name: text, integer, float, date or datetime."""
    missing: Sequence[str] = ()
    """Values that mean NULL in every column."""
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    """The decimal mark: point or comma."""
    date_order: str | None = None
    """dmy, mdy or ymd."""
    header_line: int | None = None
    """The line that holds the columns' names, from 1; 0 if none does."""
    names: Sequence[str] = ()
    """A name for each column, in place of the header's."""
    skip_lines: Sequence[int] = ()
    """Lines below the header that are no data."""
    keep_lines: Sequence[int] = ()
    """Lines that are data, though they look like a total or a second header."""
    keep_spaces: bool = False
    quotes: bool = True
    """Whether quotes enclose values."""
    quote_mark: str | None = None
    """single or double."""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        check_known("option", options, [each.name for each in fields(cls)])
        for name, value in options.items():
            if isinstance(value, str) and name in ("key", "missing", "names", "types"):
                raise UsageError(f"{name} takes a collection, not one string.")
        return cls(**options)

    def __post_init__(self) -> None:
        for kind in self.types.values():
            check_choice("--type", kind, [each.value for each in KINDS])
        for option, value, choices in (
            ("--decimal", self.decimal, ["point", "comma"]),
            ("--date-order", self.date_order, ["dmy", "mdy", "ymd"]),
            ("--quote-mark", self.quote_mark, ["single", "double"]),
        ):
            if value is not None:
                check_choice(option, value, choices)
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise UsageError("--delimiter takes one character, such as ';', or tab or space.")
        if self.header_line is not None and self.header_line < 0:
            raise UsageError("--header-line counts from 1. Give 0 for a file with no header.")
        if len(set(self.key)) < len(self.key):
            raise UsageError("--key names a column twice.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise UsageError(
                f"There is no encoding {self.encoding!r}. Give one such as cp1252 or shift_jis."
            ) from None

    @property
    def separator(self) -> str | None:
        """The delimiter as a character."""
        return {**DELIMITERS, "\\t": "\t"}.get(self.delimiter or "", self.delimiter)
