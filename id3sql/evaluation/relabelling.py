"""A tree with another threshold, and its stored figures worked out again for that."""

from dataclasses import replace

from id3sql.evaluation.evaluate import evaluate_held_out_counts
from id3sql.evaluation.metrics import Basis, Evaluation, ScoredGroup
from id3sql.evaluation.ranking import Ranking
from id3sql.evaluation.stored import stored_evaluations
from id3sql.evaluation.unseen import NEVER_PREDICTS, unpredicted_notes
from id3sql.tree import Tree, Value

_FIGURES_LOST = (
    "Under this threshold, the stored figures are those of the readable tree alone."
    " `id3sql evaluate` gives those of the whole model."
)


def with_threshold(tree: Tree, threshold: float | None, positive: Value | None = None) -> Tree:
    """An evaluation that cannot be worked out again is dropped, since it would be wrong."""
    new = tree.relabelled(threshold, positive)
    redone = [
        _redone(each, new) for each in stored_evaluations(tree) if isinstance(each, Evaluation)
    ]
    trained = next((each for each in redone if each and each.basis is Basis.TRAINING), None)
    if new.boosting and trained:
        predicted = tuple(map(sum, zip(*trained.confusion, strict=True)))
        new = replace(new, boosting=replace(new.boosting, predicted=predicted))
    lost = [_FIGURES_LOST] if new.boosting and not trained else []
    new = new.with_training(
        evaluations=tuple(each.to_dict() for each in redone if each is not None),
        notes=tuple(each for each in tree.training.notes if not each.startswith(NEVER_PREDICTS)),
    )
    return new.with_training(
        notes=(
            *unpredicted_notes(new, blame_limits=False),
            *dict.fromkeys([*new.training.notes, *lost]),
        )
    )


def _redone(old: Evaluation, tree: Tree) -> Evaluation | None:
    held_out, classes = tree.training.held_out_counts, tree.classes
    if old.labels != classes:
        return None
    if old.basis is Basis.HOLDOUT and held_out and not tree.boosting:
        new = evaluate_held_out_counts(tree)
    elif len(classes) == 2 and old.thresholds and tree.positive is not None:
        [other] = set(classes) - {old.positive}
        groups = []
        for score, hits, rows in Ranking.of(old.thresholds).groups():
            shares = {old.positive: score, other: 1 - score}
            label = classes[tree.decision.choose([shares[each] for each in classes], total=1)]
            groups.append(ScoredGroup(label, shares, {old.positive: hits, other: rows - hits}))
        positive = classes[tree.positive]
        new = Evaluation.of(
            groups, classes=classes, positive=positive, majority=old.majority, basis=old.basis
        )
    else:
        return None
    return replace(new, rows_without_target=old.rows_without_target)
