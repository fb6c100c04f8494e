"""`models`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import id3sql
from id3sql.cli.common import (
    Common,
    Connections,
    Model,
    Positive,
    ServerMemory,
    command,
    given,
    group,
    json_text,
    note,
    progress_bar,
)
from id3sql.errors import UsageError

if TYPE_CHECKING:
    from id3sql.workflows.models import Promotion

commands = group("List, compare, promote, retrain, export and delete stored models.")
app = group()

Name = Annotated[str, Argument(metavar="MODEL", help="A model's name.")]
ComparedOn = Annotated[
    str | None,
    Option("--table", metavar="TABLE", help="The rows to compare on. Default: the training table."),
]
ComparedWhere = Annotated[
    str | None, Option(metavar="SQL", help="Compare only on the rows that meet this condition.")
]
Force = Annotated[bool, Option("--force", help="Promote without comparing.")]


@command(commands, "list")
def list_models(
    common: Common,
    model: Annotated[str | None, Argument(metavar="MODEL", help="List its versions.")] = None,
) -> None:
    """List all models, or the versions of one.

    Example: id3sql models list churn
    """
    from id3sql.report.models import models_text, versions_text

    found = id3sql.models.list(common.store(), model)
    common.print(
        lambda: {"models": [each.to_dict() for each in found]},
        lambda: models_text(found) if model is None else versions_text(found[0]),
    )


@command(commands)
def promote(
    common: Common,
    model: Annotated[
        str, Argument(metavar="MODEL", help="NAME@3, or NAME for its latest version.")
    ],
    source: ComparedOn = None,
    where: ComparedWhere = None,
    force: Force = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Compare, but change nothing.")] = False,
    connections: Connections = None,
    server_memory: ServerMemory = None,
) -> None:
    """Make a version live, unless it is clearly worse than the live one (exit code 3).

    Example: id3sql models promote churn@3
    """
    table = _compared_on(common, source, where)
    options = given(db=common.db, connections=connections, server_memory=server_memory)
    _report(
        common,
        lambda: id3sql.models.promote(
            common.store(), model, table, force=force, dry_run=dry_run, **options
        ),
    )


@command(commands)
def retrain(
    common: Common,
    model: Model,
    source: ComparedOn = None,
    where: ComparedWhere = None,
    force: Force = False,
    connections: Connections = None,
    server_memory: ServerMemory = None,
) -> None:
    """Train again with the stored settings, then promote as `promote` does.

    Example: id3sql models retrain churn
    """
    table = _compared_on(common, source, where)
    options = given(db=common.url, connections=connections, server_memory=server_memory)

    def work() -> "Promotion":
        with progress_bar(common) as progress:
            return id3sql.models.retrain(
                common.store(), model, table, force=force, progress=progress, **options
            )

    _report(common, work)


@command(commands)
def threshold(
    common: Common,
    model: Model,
    probability: Annotated[
        float, Argument(metavar="P", help="Predict the positive class from this probability up.")
    ],
    positive: Positive = None,
) -> None:
    """Store a version with another threshold as the next one, with no training.

    Example: id3sql models threshold churn 0.3
    """
    from id3sql.report.thresholds import flagged_text

    store = common.store()
    before = store.load(model)
    version = id3sql.models.threshold(store, model, probability, positive=positive)
    common.print(
        lambda: version.to_dict() | {"threshold": probability},
        lambda: (
            f"Saved as {version}, with a threshold of {probability}."
            f" {flagged_text(before, store.load(str(version)))}\n"
            f"It is not live until it is promoted: id3sql models promote {version.quoted}"
        ),
    )


@command(commands)
def rollback(common: Common, model: Name) -> None:
    """Return to the version that was live before. Repeat it to go further back.

    Example: id3sql models rollback churn
    """
    _report(common, lambda: id3sql.models.rollback(common.store(), model))


@command(commands)
def diff(
    common: Common,
    model: Annotated[
        str, Argument(metavar="MODEL", help="Alone, it is compared with the live version.")
    ],
    other: Annotated[str | None, Argument(metavar="NEWER", help="A second version.")] = None,
    source: ComparedOn = None,
    where: ComparedWhere = None,
    connections: Connections = None,
) -> None:
    """Show which rules differ between two versions, and how many rows change prediction.

    Example: id3sql models diff churn@1 churn@2
    """

    table = _compared_on(common, source, where)
    options = given(db=common.db, connections=connections)
    difference = id3sql.models.diff(common.store(), model, other, table, **options)
    common.show(difference)


@command(commands)
def export(
    common: Common,
    model: Model,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write to a file.")
    ] = None,
) -> None:
    """Print a version as JSON, for `models import`.

    Example: id3sql models export churn -o churn.json
    """
    if output is None:
        print(id3sql.render(common.store().load(model), "json"))
        return
    version = id3sql.models.export_file(common.store(), model, output)
    common.print(
        lambda: version.to_dict() | {"output": str(output)}, lambda: f"Wrote {version} to {output}"
    )


@command(commands, "import")
def import_model(
    common: Common,
    file: Annotated[Path, Argument(metavar="FILE", help="What `models export` wrote.")],
    name: Annotated[
        str | None, Option(metavar="MODEL", help="The model's name. Default: the file's.")
    ] = None,
) -> None:
    """Validate an exported model, and store it as a model's next version.

    Example: id3sql models import churn.json
    """
    version = id3sql.models.import_file(common.store(), file, name)
    waiting = f"which is not live. Promote it: id3sql models promote {version.quoted}"
    status = "which is live." if version.is_live else waiting
    common.print(version.to_dict, lambda: f"Saved as {version}, {status}")


@command(commands)
def delete(
    common: Common,
    model: Annotated[str, Argument(metavar="MODEL", help="NAME@3, or NAME with --all.")],
    all_versions: Annotated[
        bool, Option("--all", help="Delete every version, the live one too.")
    ] = False,
) -> None:
    """Delete a version that is not in use. Its number is never used again.

    Example: id3sql models delete churn@2
    """
    deleted = id3sql.models.delete(common.store(), model, all_versions=all_versions)
    common.print(
        lambda: {"model": deleted[0].model, "deleted": [each.number for each in deleted]},
        lambda: f"Deleted {', '.join(map(str, deleted))}.",
    )


def _compared_on(common: Common, source: str | None, where: str | None) -> "id3sql.Table | None":
    if source is None and where is not None:
        raise UsageError("--where needs --table beside it, to say whose rows it filters.")
    return None if source is None else common.table(source, where)


def _report(common: Common, work: Callable[[], "Promotion"]) -> None:
    """Print the figures whether or not the gate lets the version through."""
    try:
        promotion = work()
    except id3sql.models.PromotionRefusedError as error:
        if common.json:
            failure: dict[str, Any] = {"error": str(error), "exit_code": error.exit_code}
            print(json_text(error.promotion.to_dict() | failure))
        elif figures := error.promotion.figures:
            print(figures, flush=True)
        note(f"Error: {error}")
        raise Exit(error.exit_code) from None
    common.show(promotion)
