"""`score`."""

from typing import Annotated

from typer import Option

import id3sql
from id3sql.cli.common import Common, KeyColumns, Model, Source, Where, command, group
from id3sql.cli.scheduling import Checks, Into, Reasons, UpdatedColumn, check_choices

app = group()


@command(app)
def score(
    common: Common,
    model: Model,
    source: Source,
    into: Into,
    key: KeyColumns = None,
    where: Where = None,
    force: Annotated[
        bool,
        Option(
            "--force", help="Publish though a check refuses, or another model or source owns it."
        ),
    ] = False,
    checks: Checks = None,
    updated_column: UpdatedColumn = None,
    reasons: Reasons = None,
) -> None:
    """Write a prediction for each row into a table, in one atomic step.

    Example: id3sql score churn customers --into churn_scores
    """

    table = common.table(source, where, key)
    run = id3sql.score(
        common.store(),
        model,
        table,
        into=into,
        force=force,
        check=check_choices(checks),
        updated_column=updated_column,
        reasons=reasons,
    )
    common.show(run)
