"""What `import` tells: how the file was read, and the types that it got."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from id3sql.display import Displayed
from id3sql.files import FileColumn
from id3sql.files.options import DELIMITERS
from id3sql.files.text import shown
from id3sql.report.columns import aligned
from id3sql.report.labels import counted
from id3sql.tree.words import printable


@dataclass(frozen=True, kw_only=True, repr=False)
class Import(Displayed):
    """What `import_file` did or, in a dry run, would do."""

    file: str
    table: str
    rows: int
    columns: tuple[FileColumn, ...]
    key: tuple[str, ...]
    replaced: bool
    dry_run: bool
    encoding: str
    delimiter: str
    header_line: int
    """0 if the file has no header."""
    titles: Mapping[int, str]
    """The lines above the header that were passed over."""

    def to_dict(self) -> dict[str, Any]:
        columns = [
            {"name": each.name, "type": each.kind, "nulls": each.nulls, "notes": list(each.notes)}
            for each in self.columns
        ]
        titles = [{"line": line, "text": text} for line, text in self.titles.items()]
        return vars(self) | {"columns": columns, "key": list(self.key), "titles": titles}


def import_text(result: Import) -> str:
    delimiter_names = {mark: f"{name}s" for name, mark in DELIMITERS.items()}
    delimiter = delimiter_names.get(result.delimiter, repr(result.delimiter))
    header = f"header on line {result.header_line}" if result.header_line else "no header"
    encoding = result.encoding.removesuffix("-sig").upper()
    reading = [f"Read {printable(result.file)}: {encoding}, separated by {delimiter}, {header}."]
    reading += [f"Passed over line {at}: {shown(text)}" for at, text in result.titles.items()]
    columns = [
        (
            column.name,
            column.kind,
            f"{column.nulls:,}",
            "; ".join(["key"] * (column.name in result.key) + list(column.notes)),
        )
        for column in result.columns
    ]
    table = printable(result.table)
    outcome = f"{counted(result.rows, 'row')} into {table}"
    outcome += ", replacing the old table." if result.replaced else "."
    if result.dry_run:
        outcome = f"Would import {outcome} Nothing was written."
    else:
        outcome = f"Imported {outcome}\nNext: id3sql train {shlex.quote(table)} --target COLUMN"
    header_row = ("column", "type", "NULLs", "notes" * any(each[3] for each in columns))
    return "\n\n".join(["\n".join(reading), aligned(header_row, columns), outcome])
