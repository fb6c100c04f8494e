"""What a tree itself records about how good it is."""

from id3sql.scoring.metrics import Basis, Evaluation, ScoredGroup
from id3sql.tree import Tree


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
    return Evaluation.of(
        groups,
        classes=tree.classes,
        positive=None if tree.positive is None else tree.classes[tree.positive],
        majority=tree.majority,
        basis=Basis.TRAINING,
        rows_without_target=tree.training.rows_without_target,
    )
