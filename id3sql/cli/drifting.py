"""`drift`."""

from typing import Annotated

from typer import Exit, Option

import id3sql
from id3sql.cli.common import Common, Connections, Model, Source, Where, command, given, group
from id3sql.errors import RefusedError

app = group()


@command(app)
def drift(
    common: Common,
    model: Model,
    source: Source,
    where: Where = None,
    check: Annotated[
        bool, Option("--check", help="Exit with code 3 if anything has moved far.")
    ] = False,
    connections: Connections = None,
) -> None:
    """Show how far a table's columns and predictions have moved from training.

    Example: id3sql drift churn customers
    """
    from id3sql.report.drift import drift_text
    from id3sql.scoring.shift import Level

    tree, table = common.store().load(model), common.table(source, where)
    result = id3sql.drift(tree, table, **given(connections=connections))
    common.print(result.to_dict, lambda: drift_text(result))
    if check and result.level is Level.FAR:
        raise Exit(RefusedError.exit_code)
