"""What training saw, and so what counts as new: for drift and for the checks of a run."""

from contextlib import suppress

from id3sql.sql.compose import FALSE, Sql, any_of
from id3sql.sql.conditions import matches
from id3sql.sql.dialect import Dialect
from id3sql.sql.schema import Column
from id3sql.tree import NULL_CODE, Condition, Feature, Prediction, Tree

_MAX_END_BIN_SHARE = 0.15
ODDS_SWING = 2.5
"""A class has swung far when its odds have changed by this factor."""


def training_predictions(tree: Tree) -> list[int]:
    """The training rows that are predicted to be of each class."""
    rows = dict.fromkeys(tree.classes, 0)
    for place in tree.places:
        if isinstance(place.node, Prediction):
            rows[place.label] += place.rows
    return list(rows.values())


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
    if len(feature.edges) < 2 or not feature.counts or feature.name in tree.settings.bins:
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
