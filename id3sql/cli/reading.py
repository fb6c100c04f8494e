"""`show` and `predict`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import id3sql
from id3sql.cli.common import (
    Common,
    KeyColumns,
    Model,
    Where,
    command,
    group,
    json_text,
    listed,
    note,
)
from id3sql.errors import UsageError, check_choice, did_you_mean

app = group()


class Format(StrEnum):
    TEXT = "text"
    RULES = "rules"
    SUMMARY = "summary"
    GAINS = "gains"
    JSON = "json"
    SQL = "sql"
    DOT = "dot"
    SVG = "svg"
    HTML = "html"


_FORMAT_OF_SUFFIX = {f".{each}": each for each in Format} | {
    "": Format.TEXT,
    ".txt": Format.TEXT,
    ".gv": Format.DOT,
    ".htm": Format.HTML,
}


@command(app)
def show(
    common: Common,
    model: Model,
    name: Annotated[
        str | None,
        Option(
            "--format",
            metavar="FORMAT",
            help=f"One of {', '.join(Format)}. Default: as the file's name ends, or text.",
        ),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write to a file.")
    ] = None,
    max_depth: Annotated[
        int | None, Option(metavar="N", help="For text and svg: the most tests to show on a path.")
    ] = None,
    table: Annotated[
        str | None,
        Option(metavar="TABLE", help="For sql: the table to score. Default: the training table."),
    ] = None,
    where: Where = None,
    key: KeyColumns = None,
) -> None:
    """Print a model as a tree, rules, gains, JSON, SQL, a picture or a page.

    Example: id3sql show churn -o churn.html
    """
    if name is None:
        form = _format_of(output)
        if common.json and form is Format.TEXT and max_depth is None:
            form = Format.JSON
    else:
        check_choice("--format", name, [each.value for each in Format])
        form = Format(name)
    tree = common.store().load(model)
    if form is not Format.SQL:
        if table or where or key:
            raise UsageError("--table, --where and --key go only with --format sql.")
        shown = id3sql.render(tree, form, title=model, max_depth=max_depth)
    elif max_depth is not None:
        raise UsageError("--max-depth does not go with --format sql.")
    elif table is not None:
        shown = id3sql.to_sql(tree, common.table(table, where, key))
    elif (origin := tree.training.origin) is not None:
        shown = id3sql.to_sql(
            tree,
            id3sql.Table(common.url, origin.source, where=where, key=listed(key) or origin.key),
        )
    else:
        raise UsageError("This model has no training table. Name the table to score with --table.")
    if output is not None:
        output.write_text(shown + "\n", encoding="utf-8")
        common.print(lambda: {"format": form, "output": str(output)}, lambda: f"Wrote {output}")
    elif common.json and form is not Format.JSON:
        print(json_text({"format": form, "content": shown}))
    else:
        print(shown)


@command(app)
def predict(
    common: Common,
    model: Model,
    values: Annotated[
        list[str] | None,
        Argument(
            metavar="COL=VALUE",
            help="A value for each column that the tree uses. NULL is NULL; 'NULL' is the text.",
        ),
    ] = None,
) -> None:
    """Predict one row, and show the rule behind the answer.

    Example: id3sql predict churn plan=basic age=41
    """
    from id3sql.report.text import explanation_document, explanation_text
    from id3sql.report.typed_row import check_columns, row_notes

    tree = common.store().load(model)
    row = dict(_assignment(each, tree) for each in values or ())
    check_columns(tree, row)
    notes = row_notes(tree, row)
    for each in notes:
        note(f"Note: {each}")
    explanation = tree.explain(row)
    common.print(
        lambda: explanation_document(explanation) | {"notes": notes},
        lambda: explanation_text(explanation),
    )


def _format_of(output: Path | None) -> Format:
    suffix = "" if output is None else output.suffix.lower()
    if suffix not in _FORMAT_OF_SUFFIX:
        raise UsageError(
            f"No format goes with a {suffix} file. End its name in .svg, .html, .dot, .json, .sql"
            " or .txt, or give --format."
        )
    return _FORMAT_OF_SUFFIX[suffix]


def _assignment(text: str, tree: "id3sql.Tree") -> tuple[str, Any]:
    # A column's name may itself hold "=".
    known = [name for name in tree.columns if text.startswith(f"{name}=")]
    column = max(known, key=len) if known else text.partition("=")[0]
    if column == text:
        raise UsageError(f"Write {text!r} as COL=VALUE. {did_you_mean(text, tree.columns)}")
    value = text[len(column) + 1 :]
    return column, {"NULL": None, "'NULL'": "NULL"}.get(value, value)
