"""Evaluating a tree: on a table, inside the database, or from the counts that it stores."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from id3sql.evaluation.look_alikes import look_alike_note, unknown_label_note
from id3sql.evaluation.metrics import Basis, Evaluation, ScoredGroup
from id3sql.sql.compose import Sql, sql
from id3sql.table.holdout import is_training_source, may_hide_training_rows, trained_on
from id3sql.table.queries import LeafCounts, count_by_leaf
from id3sql.table.reader import Reader
from id3sql.table.table import Table
from id3sql.tree import Key, Tree

_STOPPED_WORTH_A_SCAN = 0.01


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
    counted = count_by_leaf(reader, trees, *conditions, chooser=chooser)
    for answering, counts in zip(trees, counted, strict=True):
        for node_id, actual in sorted(counts.items()):
            place = answering.places[node_id]
            without_target += actual.pop(None, 0)
            probabilities = dict(zip(tree.classes, place.probabilities, strict=True))
            groups.append(ScoredGroup(place.label, probabilities, actual))
    evaluation = _evaluation(tree, groups, basis, without_target)
    if conditions or folds:  # the rest of the table that it was trained on
        return evaluation
    return replace(evaluation, notes=tuple(_spelling_notes(reader, tree, evaluation, counted[0])))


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


def stored_evaluations(tree: Tree) -> list[Evaluation]:
    return [Evaluation.from_dict(each, tree.target_kind) for each in tree.training.evaluations]


def training_accuracy(tree: Tree) -> float:
    """The accuracy of `training_evaluation`, without the cost of ranking every class."""
    position = {label: at for at, label in enumerate(tree.classes)}
    leaves = (place for place in tree.places if not place.children)
    return sum(leaf.node.counts[position[leaf.label]] for leaf in leaves) / tree.rows


def training_evaluation(tree: Tree) -> Evaluation:
    """The tree on its own training rows, from the counts in its leaves."""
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
            stopped[node.column] += actual.total()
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
