"""Judging a tree on a table, and watching the table move away from training."""

from id3sql.arguments import checked
from id3sql.errors import UsageError
from id3sql.evaluation.drift import Drift, measure_drift
from id3sql.evaluation.evaluate import basis_of, evaluate_rows
from id3sql.evaluation.metrics import Basis, Evaluation
from id3sql.table import Table
from id3sql.table.holdout import in_holdout
from id3sql.table.queries import unmatched_error
from id3sql.table.reader import DEFAULT_CONNECTIONS
from id3sql.tree import Tree


@checked
def evaluate(
    tree: Tree,
    table: Table,
    *,
    where: str | None = None,
    held_out: bool = False,
    connections: int = DEFAULT_CONNECTIONS,
) -> Evaluation:
    """Compare the tree's answers with the table's target column, in one scan.

    With `held_out`, only on the rows that training with `holdout` set aside.
    """
    if held_out and tree.settings.holdout is None:
        raise UsageError("This model has no held-out rows. Train it with --holdout 0.2.")
    table = table.filter(where)
    with table.open(connections) as reader:
        if held_out:
            origin = tree.training.origin
            reader.narrow(in_holdout(reader.source, tree.settings, origin.key if origin else ()))
        if tree.settings.on_unseen == "error" and (error := unmatched_error(reader, tree)):
            raise error
        basis = Basis.HOLDOUT if held_out else basis_of(reader, table, tree)
        return evaluate_rows(reader, tree, basis)


@checked
def drift(
    tree: Tree, table: Table, *, where: str | None = None, connections: int = DEFAULT_CONNECTIONS
) -> Drift:
    """How far each column that the tree uses, and its predictions, have moved. Needs no labels."""
    with table.filter(where).open(connections) as reader:
        return measure_drift(reader, tree)
