"""`segments`, `evaluate` and `drift`."""

from typing import Annotated

from typer import Exit, Option

import id3sql
from id3sql.cli.common import (
    Common,
    Connections,
    Model,
    Positive,
    Source,
    Weight,
    Where,
    command,
    given,
    group,
    json_text,
    listed,
    numbers,
)
from id3sql.errors import RefusedError, check_choice

app = group()


@command(app)
def segments(
    common: Common,
    model: Model,
    positive: Positive = None,
    top: Annotated[int, Option(metavar="N", help="The most segments to list.")] = 10,
    min_rows: Annotated[int, Option(metavar="N", help="Leave smaller segments out.")] = 1,
    form: Annotated[str, Option("--format", metavar="FORMAT", help="text, csv or json.")] = "text",
) -> None:
    """Rank the tree's groups by the positives that they hold beyond the table's rate.

    Example: id3sql segments payments --positive failed --top 5
    """
    from id3sql.report.segments import segments_csv, segments_text

    check_choice("--format", form, ["text", "csv", "json"])
    found = id3sql.segments(
        common.store().load(model), positive=positive, top=top, min_rows=min_rows
    )
    if form == "json":
        print(json_text(found.to_dict()))
    else:
        common.print(
            found.to_dict, lambda: (segments_csv if form == "csv" else segments_text)(found)
        )


@command(app)
def evaluate(
    common: Common,
    model: Model,
    source: Source,
    where: Where = None,
    held_out: Annotated[
        bool, Option("--held-out", help="Only the rows that train --holdout set aside.")
    ] = False,
    threshold: Annotated[
        float | None, Option(metavar="P", help="Try this threshold in place of the model's.")
    ] = None,
    positive: Positive = None,
    cost: Annotated[
        list[str] | None,
        Option(metavar="miss=X,alert=Y", help="Find the threshold at which these cost least."),
    ] = None,
    weight: Weight = None,
    connections: Connections = None,
) -> None:
    """Compare a model's predictions with a table's true labels.

    Example: id3sql evaluate churn customers --where "joined >= '2026-01-01'"
    """
    from id3sql.report.evaluation import evaluation_text

    tree, table = common.store().load(model), common.table(source, where)
    costs = None if cost is None else numbers(listed(cost), "--cost", "miss=30,alert=1")
    options = given(
        threshold=threshold, positive=positive, cost=costs, weight=weight, connections=connections
    )
    result = id3sql.evaluate(tree, table, held_out=held_out, **options)
    common.print(result.to_dict, lambda: evaluation_text(result, model, positive))


@command(app)
def drift(
    common: Common,
    model: Model,
    source: Source,
    where: Where = None,
    check: Annotated[
        bool, Option("--check", help="Exit with code 3 if anything has moved far.")
    ] = False,
    weight: Weight = None,
    connections: Connections = None,
) -> None:
    """Show how far a table's columns and predictions have moved from training.

    Example: id3sql drift churn customers
    """
    from id3sql.evaluation.drift import Level

    tree, table = common.store().load(model), common.table(source, where)
    result = id3sql.drift(tree, table, **given(weight=weight, connections=connections))
    common.show(result)
    if check and result.level is Level.FAR:
        raise Exit(RefusedError.exit_code)
