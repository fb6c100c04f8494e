"""Comparing a tree's answers with the true labels, inside the database."""

from collections.abc import Sequence

from id3sql.engines.compose import Sql, sql
from id3sql.scoring.metrics import Basis, Evaluation, ScoredGroup
from id3sql.table.origin import is_training_source, may_hide_training_rows, trained_on
from id3sql.table.reader import Reader
from id3sql.table.stops import count_stops
from id3sql.table.table import Table
from id3sql.tree import Tree


def evaluate_rows(
    reader: Reader,
    tree: Tree,
    basis: Basis,
    *conditions: Sql,
    folds: tuple[Sql, Sequence[Tree]] | None = None,
) -> Evaluation:
    """In one scan. With `folds` (a row's fold, and a tree for each), those trees answer instead."""
    chooser, trees = folds or (None, [tree])
    groups, without_target = [], 0
    counted = count_stops(reader, trees, *conditions, chooser=chooser)
    for answering, stops in zip(trees, counted, strict=True):
        for node_id, actual in sorted(stops.items()):
            place = answering.places[node_id]
            without_target += actual.pop(None, 0)
            probabilities = dict(zip(tree.classes, place.probabilities, strict=True))
            groups.append(ScoredGroup(place.label, probabilities, actual))
    return Evaluation.of(
        groups,
        classes=tree.classes,
        positive=None if tree.positive is None else tree.classes[tree.positive],
        majority=tree.majority,
        basis=basis,
        rows_without_target=without_target,
    )


def basis_of(reader: Reader, table: Table, tree: Tree) -> Basis:
    """How the table's rows relate to those that the tree learned from."""
    origin = tree.training.origin
    if origin is None or may_hide_training_rows(reader.session, tree, table.source):
        return Basis.MAY_INCLUDE_TRAINING
    if not is_training_source(tree, table.source):
        return Basis.OTHER_TABLE
    if origin.where == table.where and tree.settings.holdout is None:
        return Basis.TRAINING
    overlap = sql("{} LIMIT 1", reader.source.select([1], trained_on(reader.source, tree)))
    return Basis.MAY_INCLUDE_TRAINING if reader.session.value(overlap) else Basis.HOLDOUT
