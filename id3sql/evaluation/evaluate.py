"""Evaluating a tree: on a table, inside the database, or from the counts that it stores."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from id3sql.evaluation.amounts import RegressionEvaluation, measure_amounts, stored_amounts
from id3sql.evaluation.boosted import measure_sum
from id3sql.evaluation.look_alikes import look_alike_note, unknown_label_note
from id3sql.evaluation.metrics import Basis, Evaluation, Measured, ScoredGroup
from id3sql.evaluation.stored import AnyEvaluation, fair_evaluations, stored_evaluations
from id3sql.sql.compose import Sql, sql
from id3sql.table.holdout import (
    filter_holds,
    is_training_source,
    may_hide_training_rows,
    trained_on,
)
from id3sql.table.queries import LeafCounts, count_by_leaf
from id3sql.table.reader import Reader
from id3sql.table.table import Table
from id3sql.tree import Key, Tree

_STOPPED_WORTH_A_SCAN = 0.01
_CLEARLY = 1.01


def evaluate_rows(reader: Reader, tree: Tree, basis: Basis, *conditions: Sql) -> AnyEvaluation:
    """In one scan."""
    if tree.regression or tree.boosting:
        evaluation = measure(reader, tree, basis, *conditions).evaluation
        counts: LeafCounts = {}
    else:
        [counts] = count_by_leaf(reader, [tree], *conditions)
        evaluation = evaluate_counts(tree, basis, [(tree, counts)])
    # With conditions, it is the rest of the table that it was trained on.
    if conditions or isinstance(evaluation, RegressionEvaluation):
        return evaluation
    return replace(evaluation, notes=tuple(_spelling_notes(reader, tree, evaluation, counts)))


def measure(reader: Reader, tree: Tree, basis: Basis, *conditions: Sql) -> Measured[AnyEvaluation]:
    if tree.regression:
        return measure_amounts(reader, tree, basis, [(tree, conditions)])
    if tree.boosting:
        return measure_sum(reader, tree, basis, [(tree, conditions)])
    reader.scans += 1
    [counts] = count_by_leaf(reader, [tree], *conditions)
    evaluation = evaluate_counts(tree, basis, [(tree, counts)])
    return Measured(evaluation, {"held_out_counts": by_class(tree, counts)})


def measure_holdout(reader: Reader, tree: Tree, holdout: Sql) -> Measured[AnyEvaluation]:
    """With the rows by node, which a sum of trees on classes needs another scan for."""
    measured = measure(reader, tree, Basis.HOLDOUT, holdout)
    if measured.by_node:
        return measured
    readable = measure(reader, replace(tree, boosting=None), Basis.HOLDOUT, holdout)
    return replace(measured, by_node=readable.by_node)


def setback_notes(tree: Tree) -> Iterator[str]:
    """Where rows that the model never saw show that something simpler does better."""
    for each in fair_evaluations(tree):
        better = f"On {each.basis.words}"
        if isinstance(each, RegressionEvaluation) and each.rmse > _CLEARLY * each.baseline_rmse:
            yield f"{better}, guessing the mean does better. Try a higher --min-samples-leaf."
        elif tree.boosting and each.basis is Basis.HOLDOUT:
            name, alone = _held_out_loss(replace(tree, boosting=None))
            whole = each.rmse if isinstance(each, RegressionEvaluation) else each.log_loss
            if whole > _CLEARLY * alone:
                yield (
                    f"{better}, the readable tree does better alone: its {name} is {alone:.4g},"
                    f" against {whole:.4g}. Train without --boost."
                )


def _held_out_loss(tree: Tree) -> tuple[str, float]:
    """From the held-out rows that are stored for each node."""
    if amounts := tree.training.held_out_amounts:
        total = sum(rows for rows, _, _ in amounts.values())
        parts = (
            math.sqrt(rows / total) * math.hypot(spread, mean - tree.places[at].label)
            for at, (rows, mean, spread) in amounts.items()
        )
        return "RMSE", math.hypot(*parts)
    return "log-loss", evaluate_held_out_counts(tree).log_loss


def evaluate_held_out_counts(tree: Tree) -> Evaluation:
    stored = tree.training.held_out_counts.items()
    counts = {at: Counter(dict(zip(tree.classes, n, strict=False))) for at, n in stored}
    return evaluate_counts(tree, Basis.HOLDOUT, [(tree, counts)])


def cross_validate(
    reader: Reader, tree: Tree, folds: Sequence[Tree], fold: Sql, *conditions: Sql
) -> AnyEvaluation:
    """Each fold's rows are answered by the model that did not see them."""
    basis = Basis.CROSS_VALIDATION
    shares = [(each, [*conditions, sql("{} = {}", fold, at)]) for at, each in enumerate(folds)]
    if tree.regression:
        return measure_amounts(reader, tree, basis, shares).evaluation
    if any(each.boosting for each in folds):
        return measure_sum(reader, tree, basis, shares).evaluation
    reader.scans += 1
    counted = count_by_leaf(reader, folds, *conditions, chooser=fold)
    return evaluate_counts(tree, basis, zip(folds, counted, strict=True))


def evaluate_counts(
    tree: Tree, basis: Basis, counted: Iterable[tuple[Tree, LeafCounts]]
) -> Evaluation:
    """Each set of counts comes with the tree that answers for it: this one, or a fold's."""
    groups, without_target = [], 0
    for answering, counts in counted:
        for node_id, labels in sorted(counts.items()):
            place, actual = answering.places[node_id], dict(labels)
            without_target += actual.pop(None, 0)
            probabilities = dict(zip(tree.classes, place.probabilities, strict=True))
            groups.append(ScoredGroup(place.label, probabilities, actual))
    return _evaluation(tree, groups, basis, without_target)


def by_class(tree: Tree, counts: LeafCounts) -> dict[int, tuple[int, ...]]:
    """As `Training.held_out_counts`."""
    table = {}
    for node_id, labels in sorted(counts.items()):
        known = [labels[each] for each in tree.classes]
        table[node_id] = (*known, labels.total() - labels[None] - sum(known))
    return table


def basis_of(reader: Reader, table: Table, tree: Tree) -> Basis:
    """How the table's rows relate to those that the tree learned from."""
    origin = tree.training.origin
    if origin is None or may_hide_training_rows(reader.session, tree, table.source):
        return Basis.MAY_INCLUDE_TRAINING
    if not is_training_source(tree, table.source):
        return Basis.OTHER_TABLE

    def overlaps(*, by_filter: bool) -> bool:
        rows = reader.source.select([1], trained_on(reader.source, tree, by_filter=by_filter))
        return bool(reader.session.value(sql("{} LIMIT 1", rows)))

    if not overlaps(by_filter=False):
        return Basis.HOLDOUT
    if origin.where == table.where and tree.settings.holdout is None:
        return Basis.TRAINING
    is_apart = origin.where is not None and not overlaps(by_filter=True)
    return Basis.HOLDOUT if is_apart and filter_holds(reader, tree) else Basis.MAY_INCLUDE_TRAINING


def training_accuracy(tree: Tree) -> float:
    """The accuracy of `training_evaluation`, without the cost of ranking every class."""
    if isinstance(stored := _stored_training(tree), Evaluation):
        return stored.accuracy
    position = {label: at for at, label in enumerate(tree.classes)}
    leaves = (place for place in tree.places if not place.children)
    return sum(leaf.node.counts[position[leaf.label]] for leaf in leaves) / tree.rows


def _stored_training(tree: Tree) -> AnyEvaluation | None:
    stored = stored_evaluations(tree) if tree.boosting else ()
    return next((each for each in stored if each.basis is Basis.TRAINING), None)


def training_evaluation(tree: Tree) -> AnyEvaluation:
    """The model on its own training rows. One tree has that in the counts of its leaves."""
    if stored := _stored_training(tree):
        return stored
    if tree.regression:
        return stored_amounts(tree)
    groups = (
        ScoredGroup(
            predicted=place.label,
            probabilities=dict(zip(tree.classes, place.probabilities, strict=True)),
            actual={
                label: count
                for label, count in zip(tree.classes, place.node.counts, strict=True)
                if count
            },
        )
        for place in tree.places
        if not place.children
    )
    return _evaluation(tree, groups, Basis.TRAINING, tree.training.rows_without_target)


def _spelling_notes(
    reader: Reader, tree: Tree, evaluation: Evaluation, counts: LeafCounts
) -> Iterator[str]:
    unknown = {each.label: each.support for each in evaluation.per_class[len(tree.classes) :]}
    if unknown:
        yield unknown_label_note(tree, unknown)
    stopped: Counter[str] = Counter()
    for node_id, actual in counts.items():
        if isinstance(node := tree.places[node_id].node, Key):
            stopped[node.column] += actual.total() - actual[None]
    for column in tree.features:
        if stopped[column] >= _STOPPED_WORTH_A_SCAN * evaluation.rows and (
            note := look_alike_note(reader, tree, column)
        ):
            yield note


def _evaluation(
    tree: Tree, groups: Iterable[ScoredGroup], basis: Basis, unlabelled: int
) -> Evaluation:
    return Evaluation.of(
        groups,
        classes=tree.classes,
        positive=None if tree.positive is None else tree.classes[tree.positive],
        majority=tree.majority,
        basis=basis,
        rows_without_target=unlabelled,
    )
