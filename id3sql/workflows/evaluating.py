"""Judging a tree on a table, and watching the table move away from training."""

from collections.abc import Mapping
from dataclasses import replace

from id3sql.arguments import checked
from id3sql.errors import UsageError
from id3sql.evaluation.costs import Cheapest, Costs
from id3sql.evaluation.drift import Drift, measure_drift
from id3sql.evaluation.evaluate import basis_of, evaluate_rows
from id3sql.evaluation.metrics import Basis, Evaluation
from id3sql.evaluation.stored import AnyEvaluation, is_as_stored
from id3sql.table import Table
from id3sql.table.holdout import held_out_by, is_training_source
from id3sql.table.queries import unmatched_error
from id3sql.table.reader import DEFAULT_CONNECTIONS
from id3sql.table.weights import weigh_as
from id3sql.tree import Tree, Value

_OTHER_ROWS = (
    "These are not the rows that training held out, and the model does not say which it saw."
    " The table has changed, or has another key."
)


@checked
def evaluate(
    tree: Tree,
    table: Table,
    *,
    where: str | None = None,
    held_out: bool = False,
    threshold: float | None = None,
    positive: Value | None = None,
    cost: Mapping[str, float] | None = None,
    weight: str | None = None,
    connections: int = DEFAULT_CONNECTIONS,
) -> AnyEvaluation:
    """Compare the tree's answers with the table's target column, in one scan.

    With `held_out`, only on the rows that training with `holdout` set aside. `threshold` and
    `positive` stand in for the tree's own. `cost`, as in `{"miss": 30, "alert": 1}`, finds the
    cheapest threshold. Rows count by `weight`, or else by the column that training weighed by.
    """
    costs = None if cost is None else Costs.of(cost)
    if threshold is not None or positive is not None or (costs and tree.regression):
        tree = tree.relabelled(
            tree.decision.threshold if threshold is None else threshold, positive
        )
    if costs and tree.positive is None:
        raise UsageError("--cost needs --positive to say which class an alert is for.")
    if held_out and tree.settings.holdout is None:
        raise UsageError("This model has no held-out rows. Train it with --holdout 0.2.")
    table = table.filter(where)
    if held_out and (origin := tree.training.origin) and is_training_source(tree, table.source):
        table = table.filter(origin.where)
    with table.open(connections) as reader:
        note = weigh_as(reader, tree, weight)
        if held_out:
            reader.narrow(held_out_by(reader.source, tree))
        if tree.settings.on_unseen == "error" and (error := unmatched_error(reader, tree)):
            raise error
        basis = Basis.HOLDOUT if held_out else basis_of(reader, table, tree)
        found = evaluate_rows(reader, tree, basis)
    if held_out and tree.training.origin is None and not is_as_stored(tree, found):
        found = replace(found, basis=Basis.MAY_INCLUDE_TRAINING, notes=(_OTHER_ROWS, *found.notes))
    if note:
        found = replace(found, notes=(note, *found.notes))
    if costs is None or not isinstance(found, Evaluation):
        return found
    return replace(found, cost=Cheapest.among(found.thresholds, costs, found.flagged_and_missed))


@checked
def drift(
    tree: Tree,
    table: Table,
    *,
    where: str | None = None,
    weight: str | None = None,
    connections: int = DEFAULT_CONNECTIONS,
) -> Drift:
    """How far each column that the tree uses, and its predictions, have moved. Needs no labels."""
    with table.filter(where).open(connections) as reader:
        note = weigh_as(reader, tree, weight)
        return replace(measure_drift(reader, tree), note=note)
