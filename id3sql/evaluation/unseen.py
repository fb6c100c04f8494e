"""What training saw, and so what counts as new: for drift and for the checks of a run."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from decimal import ROUND_DOWN, Context

from id3sql.sql.compose import FALSE, Sql, any_of
from id3sql.sql.conditions import matches
from id3sql.sql.dialect import Dialect
from id3sql.sql.schema import Column
from id3sql.tree import NULL_CODE, Condition, Feature, Prediction, Tree
from id3sql.tree.values import to_json
from id3sql.tree.words import value_words

NEVER_PREDICTS = "The tree never predicts"
_EXAMPLES = 3
_MAX_END_BIN_SHARE = 0.15
ODDS_SWING = 2.5
"""A class has swung far when its odds have changed by this factor."""


def training_predictions(tree: Tree) -> list[int]:
    """The training rows whose prediction is in each of the `groups`. Empty if that is not known."""
    if tree.boosting:
        return list(tree.boosting.predicted)
    rows = [0] * len(tree.groups)
    for place in tree.places:
        if isinstance(place.node, Prediction):
            rows[tree.group_of(place.label)] += place.rows
    return rows


def is_unseen(dialect: Dialect, column: Column, tree: Tree, feature: Feature) -> Sql:
    """Whether a row has a value that the column never had in training."""
    if not feature.counts:
        return FALSE
    conditions = [] if feature.counts[NULL_CODE] else [Condition(values=(), null=True)]
    if feature.is_categorical:
        conditions.append(Condition(values=(), other=True))
    conditions += far_ranges(tree, feature).values()
    return any_of(matches(dialect, column, feature, each) for each in conditions)


def far_ranges(tree: Tree, feature: Feature) -> dict[int, Condition]:
    """The values far beyond each end of a column's range, by the code of the bin at that end.

    Numbers creep on, so they may leave their range by half its width, and later dates are
    expected. Where an end's bin holds many rows, its edge does not tell where the range ends.
    """
    is_fixed = feature.part or feature.name in tree.settings.bins
    if len(feature.edges) < 2 or not feature.counts or is_fixed:
        return {}
    low, high = feature.edges[0], feature.edges[-1]
    ranges = {}
    with suppress(OverflowError):
        margin = -((low - high) // 2) if isinstance(low, int) else (high - low) / 2
        ranges[NULL_CODE + 1] = Condition(below=low - margin)
        if not feature.kind.is_temporal:
            ranges[feature.last_code] = Condition(at_least=high + margin)
    most = _MAX_END_BIN_SHARE * sum(feature.counts)
    return {code: each for code, each in ranges.items() if feature.counts[code] <= most}


def unpredicted_notes(tree: Tree, *, blame_limits: bool) -> Iterator[str]:
    """For the classes that have training rows, yet are no leaf's answer."""
    predicted = zip(
        tree.root.counts, training_predictions(tree) if tree.classes else (), strict=False
    )
    missing = [at for at, (rows, answers) in enumerate(predicted) if rows and not answers]
    if not missing:
        return
    missing.sort(key=lambda at: -tree.root.counts[at])
    named = ", ".join(value_words(tree.classes[at]) for at in missing[:_EXAMPLES])
    if len(missing) > _EXAMPLES:
        named += f" and {len(missing) - _EXAMPLES:,} more classes"
    at, label = missing[0], to_json(tree.classes[missing[0]])
    highest = max(place.probabilities[at] for place in tree.places if not place.children)
    is_small = tree.root.counts[at] < max(tree.root.counts) / 2
    if blame_limits and tree.leaves < len(tree.classes):
        mend = "Loosen the limit that stopped growth."
    elif tree.leaves == 1:
        mend = "No split was kept: see any columns left out, or add some that bear on the target."
    elif len(missing) == 1 and tree.boosting:
        mend = (
            f"`evaluate --positive {shlex.quote(str(label))} --cost` finds a threshold that would."
        )
    elif len(missing) == 1 and highest > 1.05 * tree.places[0].probabilities[at]:
        cut = Context(prec=2, rounding=ROUND_DOWN).create_decimal(highest * 0.95)
        mend = (
            f"Its highest probability is {highest:.2g}, and `evaluate --cost` finds the best"
            " threshold. To flag its likeliest rows, train with"
            f" --positive {shlex.quote(str(label))} --threshold {cut:f}."
        )
    elif is_small and tree.settings.class_weight is None:
        mend = "To favour small classes, train with --class-weight balanced."
    else:
        mend = "Add columns that tell such rows from the others."
    yield f"{NEVER_PREDICTS} {named}. {mend}"
