"""`demo` and `import`."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import id3sql
from id3sql.cli.common import Common, command, group, listed, progress_bar
from id3sql.cli.passwords import without_passwords
from id3sql.errors import UsageError

app = group()


@command(app)
def demo(common: Common) -> None:
    """Grow a tree on the penguins data, and score it in SQL.

    With no --db it uses the SQLite file id3sql-demo.db. Your own tables are left alone.

    Example: id3sql demo
    """
    from id3sql.report.demo import demo_text
    from id3sql.workflows.demo import EMBEDDED, run_demo

    result = run_demo(common.db or EMBEDDED, common.store_url)
    # What the next commands need; a URL that was given may hold a password.
    needs = [] if common.db else [f"--db {EMBEDDED}"]
    for option, url in (("db", common.db), ("store", common.store_url)):
        if url and url != os.environ.get(f"ID3SQL_{option.upper()}"):
            needs.append(f"--{option} {shlex.quote(without_passwords(url))}")
    common.print(result.to_dict, lambda: demo_text(result, _program(), needs))


@command(app, "import")
def import_file(
    common: Common,
    file: Annotated[Path, Argument(metavar="FILE", help="A CSV or TSV file, gzipped or not.")],
    table: Annotated[
        str | None, Option(metavar="NAME", help="The new table. Default: named after the file.")
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Replace the table, once the new one is whole.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Read the file and print its types, but write nothing.")
    ] = False,
    key: Annotated[
        list[str] | None,
        Option(metavar="COL,...", help="The key. Default: an id column, or the row's number."),
    ] = None,
    types: Annotated[
        list[str] | None,
        Option("--type", metavar="COL=TYPE", help="text, integer, float, date or datetime."),
    ] = None,
    missing: Annotated[
        list[str] | None, Option(metavar="VALUE", help="Read this value as NULL in every column.")
    ] = None,
    encoding: Annotated[
        str | None,
        Option(metavar="NAME", help="Such as cp1252. Default: UTF-8, or as a BOM says."),
    ] = None,
    delimiter: Annotated[
        str | None, Option(metavar="CHAR", help="Such as ';' or tab. Default: the one that fits.")
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar="point|comma", help="The decimal mark, which settles 1.234.")
    ] = None,
    date_order: Annotated[
        str | None, Option(metavar="dmy|mdy|ymd", help="The order that settles 01/02/2024.")
    ] = None,
    header_line: Annotated[
        int | None, Option(metavar="N", help="The line with the columns' names; 0 for none.")
    ] = None,
    names: Annotated[
        list[str] | None, Option(metavar="COL,...", help="Names in place of the header's.")
    ] = None,
    skip_lines: Annotated[
        list[str] | None, Option(metavar="N,...", help="Leave out these lines below the header.")
    ] = None,
    keep_lines: Annotated[
        list[str] | None,
        Option(metavar="N,...", help="Import these lines, which look like a total or a header."),
    ] = None,
    keep_spaces: Annotated[
        bool, Option("--keep-spaces", help="Keep the spaces around text values.")
    ] = False,
    quote_mark: Annotated[
        str | None, Option(metavar="single|double", help="The quotes around values.")
    ] = None,
    no_quotes: Annotated[
        bool, Option("--no-quotes", help="Read double quotes as plain text.")
    ] = False,
) -> None:
    """Load a CSV or TSV file into a new table, with types and a key.

    Example: id3sql import customers.csv --db sqlite:///shop.db
    """

    with progress_bar(common) as progress:
        result = id3sql.import_file(
            file,
            common.db or None if dry_run else common.url,
            table,
            replace=replace,
            dry_run=dry_run,
            progress=progress,
            key=listed(key),
            types=dict(map(_column_type, types or ())),
            missing=missing or (),
            encoding=encoding,
            delimiter=delimiter,
            decimal=decimal,
            date_order=date_order,
            header_line=header_line,
            names=listed(names),
            skip_lines=_line_numbers("--skip-lines", skip_lines),
            keep_lines=_line_numbers("--keep-lines", keep_lines),
            keep_spaces=keep_spaces,
            quote_mark=quote_mark,
            quotes=not no_quotes,
        )
    common.show(result)


def _program() -> str:
    """What starts id3sql in the user's shell, whose PATH may not have it."""
    started = Path(sys.argv[0])
    if started.name == "__main__.py":
        return shlex.join([sys.executable, "-m", "id3sql"])
    on_path = shutil.which("id3sql")
    is_on_path = on_path is not None and Path(on_path).resolve() == started.resolve()
    return "id3sql" if is_on_path else shlex.quote(sys.argv[0])


def _column_type(text: str) -> tuple[str, str]:
    column, _, kind = text.rpartition("=")
    if not column:
        raise UsageError(f"Write --type {text!r} as COL=TYPE, such as zip=text.")
    return column, kind.lower()


def _line_numbers(option: str, texts: list[str] | None) -> list[int]:
    try:
        return [int(each) for each in listed(texts)]
    except ValueError:
        raise UsageError(f"{option} takes line numbers, such as 2,345.") from None
