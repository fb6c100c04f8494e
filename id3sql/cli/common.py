"""What all commands share. Nothing heavy is imported until a command runs."""

from __future__ import annotations

import functools
import inspect
import json
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import id3sql
from id3sql.cli.passwords import without_passwords
from id3sql.cli.usage import Command, Group
from id3sql.errors import UsageError

if TYPE_CHECKING:
    from id3sql.counting.growth import Progress

Model = Annotated[
    str,
    typer.Argument(metavar="MODEL", help="A model's live version, or NAME@3 or NAME@latest."),
]
Source = Annotated[str, typer.Argument(metavar="TABLE", help="A table, a view or a SELECT.")]
Weight = Annotated[
    str | None, Option(metavar="COL", help="The column that says how many rows a row stands for.")
]
Where = Annotated[
    str | None, typer.Option(metavar="SQL", help="Read only the rows that meet this condition.")
]
KeyColumns = Annotated[
    list[str] | None,
    typer.Option(
        "--key", metavar="COL,...", help="The columns that identify a row, if not the primary key."
    ),
]
Positive = Annotated[
    str | None, Option(metavar="LABEL", help="The class to look for, if not the model's own.")
]
Connections = Annotated[
    int | None, typer.Option(metavar="N", help="The most connections to count on. Default: 2.")
]
ServerMemory = Annotated[
    int | None,
    typer.Option(metavar="MB", help="The most memory to take on a MySQL server. Default: 512."),
]


@dataclass(frozen=True)
class Common:
    """The options that every command takes."""

    db: Annotated[
        str | None,
        typer.Option(
            envvar="ID3SQL_DB",
            metavar="URL",
            help="Such as mysql://user:password@host/shop or sqlite:///shop.db.",
        ),
    ] = None
    store_url: Annotated[
        str | None,
        typer.Option(
            "--store",
            envvar="ID3SQL_STORE",
            metavar="URL",
            help="Where models are kept, if not in --db.",
        ),
    ] = None
    json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False
    show_sql: Annotated[
        bool, typer.Option("--show-sql", help="Print each statement on standard error.")
    ] = False

    @property
    def url(self) -> str:
        if not self.db:
            raise UsageError("Name the database with --db URL, or set ID3SQL_DB.")
        return self.db

    def store(self) -> id3sql.Store:
        return id3sql.Store(self.store_url or self.url)

    def table(
        self, source: str, where: str | None = None, key: Sequence[str] | None = None
    ) -> id3sql.Table:
        return id3sql.Table(self.url, source, where=where, key=listed(key))

    def show(self, result: Any) -> None:
        """Print a result that has its own text and JSON."""
        self.print(result.to_dict, result.__str__)

    def print(self, document: Callable[[], Any], text: Callable[[], str]) -> None:
        """Print a result in the form that was asked for."""
        print(json_text(document()) if self.json else text())


def group(description: str | None = None) -> typer.Typer:
    # Plain help, because loading Rich would double the time that --help takes.
    return typer.Typer(
        cls=Group,
        help=description,
        rich_markup_mode=None,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def command(app: typer.Typer, name: str | None = None) -> Callable[[Callable[..., None]], None]:
    """Register a function whose first parameter is a `Common`, and give it those options."""

    def register(function: Callable[..., None]) -> None:
        own = list(inspect.signature(function, eval_str=True).parameters.values())[1:]

        @functools.wraps(function)
        def run(**given: Any) -> None:
            common = Common(**{each.name: given.pop(each.name) for each in _COMMON_OPTIONS})
            if common.show_sql:
                _show_statements()
            # So that `kill` also stops the running query and cleans up.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            function(common, **given)

        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *_COMMON_OPTIONS)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        app.command(name, cls=Command)(run)

    return register


_COMMON_OPTIONS = list(inspect.signature(Common, eval_str=True).parameters.values())


def listed(options: Sequence[str] | None) -> list[str]:
    """The items of a repeatable option, separated by commas. Double quotes protect a comma."""
    import csv

    rows = csv.reader(options or (), skipinitialspace=True)
    return [item for row in rows for item in row if item]


def pair(text: str, flag: str, example: str) -> tuple[str, str]:
    """The two sides of NAME=VALUE."""
    name, equals, value = text.rpartition("=")
    if not equals:
        raise UsageError(f"{flag} cannot read {text!r}. Write it as in {example}.")
    return name, value


def numbers(options: Sequence[str], flag: str, example: str) -> dict[str, float]:
    """Of NAME=NUMBER items."""
    pairs = [pair(item, flag, example) for item in options]
    try:
        return {name: float(number) for name, number in pairs}
    except ValueError:
        raise UsageError(f"{flag} needs numbers, as in {example}.") from None


def given(**options: Any) -> dict[str, Any]:
    """The options that were given, so that the API's defaults hold for the rest."""
    return {name: value for name, value in options.items() if value is not None}


def json_text(document: Any) -> str:
    return json.dumps(document, ensure_ascii=False, allow_nan=False)


def note(message: str) -> None:
    """Something for the person, which is no part of the result."""
    print(without_passwords(message), file=sys.stderr)


@contextmanager
def progress_bar(common: Common) -> Iterator[Progress | None]:
    """A bar on standard error, if that is a terminal."""
    if common.show_sql or not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    columns = progress.TextColumn("{task.description}"), progress.BarColumn()
    terminal = console.Console(stderr=True)
    with progress.Progress(
        *columns, progress.TimeElapsedColumn(), console=terminal, transient=True
    ) as bar:
        task = bar.add_task("", total=None)

        def report(doing: str, share: float | None) -> None:
            bar.update(task, description=doing, total=None if share is None else 1.01)
            bar.update(task, completed=share or 0)

        yield report


def _show_statements() -> None:
    import logging

    log = logging.getLogger("id3sql.sql")
    log.setLevel(logging.DEBUG)
    log.addHandler(logging.StreamHandler())
