"""The command line: parse, call the public API, print."""

import io
import json
import sys
from typing import Annotated

import typer

from id3sql import __version__
from id3sql.cli import (
    importing,
    judging,
    models,
    reading,
    scheduling,
    scoring,
    training,
    upgrading,
)
from id3sql.cli.common import group
from id3sql.cli.passwords import without_passwords
from id3sql.errors import Id3sqlError

app = group(
    "Grow a decision tree inside your database, store it there and score rows there.\n\n"
    "Try it: id3sql demo"
)
for commands in (importing, training, reading, judging, scoring, scheduling, models):
    app.add_typer(commands.app)
app.add_typer(scheduling.schedule, name="schedule")
app.add_typer(models.commands, name="models")
app.add_typer(upgrading.app, name="db")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"id3sql {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        sys.exit(app(prog_name="id3sql", args=sys.argv[1:], standalone_mode=False))
    except Id3sqlError as error:
        _fail(str(error), error.exit_code)
    except typer.TyperException as error:
        message = error.format_message()
        stop = "" if message.endswith((".", "?")) else "."
        _fail(f"{message}{stop} See --help.", error.exit_code)
    except OSError as error:
        _fail(f"{error.filename or 'The system says'}: {error.strerror or error}.", 1)


def _fail(message: str, exit_code: int) -> None:
    message = without_passwords(message)
    print(f"Error: {message}", file=sys.stderr)
    if "--json" in sys.argv:
        print(json.dumps({"error": message, "exit_code": exit_code}))
    sys.exit(exit_code)
