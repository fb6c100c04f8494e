"""`train`."""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

import id3sql
from id3sql.cli.common import (
    Common,
    Connections,
    KeyColumns,
    ServerMemory,
    Source,
    Weight,
    Where,
    command,
    given,
    group,
    listed,
    numbers,
    pair,
    progress_bar,
)
from id3sql.errors import UsageError

app = group()


def _columns(description: str) -> Any:
    return Option(metavar="COL,...", help=description)


@command(app)
def train(
    common: Common,
    source: Source,
    target: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    name: Annotated[
        str | None, Option(metavar="MODEL", help="The model's name. Default: the table's.")
    ] = None,
    where: Where = None,
    key: KeyColumns = None,
    task: Annotated[
        str | None,
        Option(
            metavar="classification|regression", help="Default: regression for over 20 numbers."
        ),
    ] = None,
    weight: Weight = None,
    boost: Annotated[
        int | None, Option(metavar="N", help="Add up to N small trees that correct the tree.")
    ] = None,
    features: Annotated[list[str] | None, _columns("Use only these columns.")] = None,
    exclude: Annotated[list[str] | None, _columns("Leave these columns out.")] = None,
    categorical: Annotated[list[str] | None, _columns("Treat these numbers as labels.")] = None,
    bins: Annotated[
        list[str] | None,
        Option(metavar="COL=X,Y", help="Split this column only at these edges. Repeatable."),
    ] = None,
    classic: Annotated[
        bool, Option("--classic", help="Textbook ID3: a branch for each value, no pruning.")
    ] = False,
    criterion: Annotated[str, Option(metavar="NAME", help="gain, gain-ratio or gini.")] = "gain",
    max_depth: Annotated[int | None, Option(metavar="N", help="The most tests on a path.")] = None,
    max_leaves: Annotated[int | None, Option(metavar="N", help="The most leaves.")] = None,
    min_samples_leaf: Annotated[
        int | None,
        Option(metavar="N", help="The fewest rows in a leaf. Default: 1, or 5 for amounts."),
    ] = None,
    min_gain: Annotated[
        float | None, Option(metavar="X", help="The least gain, in bits a row, for a split.")
    ] = None,
    no_prune: Annotated[bool, Option("--no-prune", help="Grow until leaves are pure.")] = False,
    class_weight: Annotated[
        list[str] | None,
        Option(metavar="balanced|LABEL=W,...", help="Make rare classes count for more."),
    ] = None,
    positive: Annotated[
        str | None,
        Option(metavar="LABEL", help="The class of p_positive. Default: the later of two."),
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="Predict the positive class from this probability.")
    ] = None,
    on_unseen: Annotated[
        str, Option(metavar="majority|error", help="What a value with no branch gets.")
    ] = "majority",
    holdout: Annotated[
        float | None, Option(metavar="SHARE", help="Set this share of rows aside for testing.")
    ] = None,
    holdout_by: Annotated[
        str | None, Option(metavar="COL", help="Keep rows with the same value together.")
    ] = None,
    holdout_last: Annotated[
        str | None, Option(metavar="COL", help="Hold out the rows that come last by this column.")
    ] = None,
    cv: Annotated[int | None, Option(metavar="K", help="Also cross-validate in K folds.")] = None,
    sample: Annotated[
        str | None,
        Option(metavar="N|all", help="Choose the splits on about N rows. Counts are of all."),
    ] = None,
    connections: Connections = None,
    server_memory: ServerMemory = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print what training would use and take, then stop.")
    ] = False,
) -> None:
    """Grow a tree from a table, and store it as a model's next version.

    Example: id3sql train customers --target churned --holdout 0.2
    """

    table = common.table(source, where, key)
    options = given(
        task=task,
        weight=weight,
        boost=boost,
        features=listed(features),
        exclude=listed(exclude),
        categorical=listed(categorical),
        bins=_bins(bins or []),
        classic=classic,
        criterion=criterion,
        max_depth=max_depth,
        max_leaves=max_leaves,
        min_samples_leaf=min_samples_leaf,
        min_gain=min_gain,
        prune=not no_prune,
        class_weight=_class_weight(listed(class_weight)),
        positive=positive,
        threshold=threshold,
        on_unseen=on_unseen,
        holdout=holdout,
        holdout_by=holdout_by,
        holdout_last=holdout_last,
        cv=cv,
        sample=int(sample) if sample and sample.isdecimal() else sample,
        connections=connections,
        server_memory=server_memory,
    )
    if dry_run:
        plan = id3sql.plan_training(table, target, **options)
        common.print(lambda: asdict(plan), plan.__str__)
        return
    name = name or _default_name(source)
    store = common.store()
    store.prepare(name)
    with progress_bar(common) as progress:
        tree = id3sql.train(table, target, progress=progress, **options)
    version = store.save(name, tree)
    print_trained(common, tree, name, version, is_live=store.version(name).number == version)


def print_trained(
    common: Common, tree: "id3sql.Tree", name: str, version: int, *, is_live: bool
) -> None:
    from shlex import quote

    from id3sql.report.summary import summary_document, summary_text

    if is_live:
        status = f"Saved as {name}@{version}, which is live. See it: id3sql show {quote(name)}"
    else:
        new = quote(f"{name}@{version}")
        status = (
            f"Saved as {name}@{version}. It is not live until it is promoted.\n"
            f"  See it:      id3sql show {new}\n"
            f"  Promote it:  id3sql models promote {new}"
        )
    common.print(
        lambda: {"model": name, "version": version, "live": is_live, **summary_document(tree)},
        lambda: f"{summary_text(tree)}\n\n{status}",
    )


def _default_name(source: str) -> str:
    from id3sql.table.source import is_query

    if is_query(source):
        raise UsageError("A model trained on a SELECT needs a name. Give one with --name.")
    return source


def _bins(options: list[str]) -> dict[str, list[str]]:
    pairs = [pair(option, "--bins", "age=30,50") for option in options]
    return {column: edges.split(",") for column, edges in pairs}


def _class_weight(items: list[str]) -> str | dict[str, float] | None:
    if items in ([], ["balanced"]):
        return items[0] if items else None
    return numbers(items, "--class-weight", "balanced or yes=5,no=1")
