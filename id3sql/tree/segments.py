"""Where a class is found: the leaves, ranked by the rows of it that they hold beyond its rate."""

import math
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, overload

from id3sql.arguments import checked
from id3sql.display import Displayed
from id3sql.errors import UsageError
from id3sql.tree.decision import class_index
from id3sql.tree.tree import Tree
from id3sql.tree.unions import unions
from id3sql.tree.values import Value, to_json
from id3sql.tree.words import rule_words

VALUES_PER_RULE = 20
_MAX_COMBINED = 30
_Z = 1.959963984540054  # for 95%


@dataclass(frozen=True, kw_only=True)
class Segment:
    rule: str
    node_id: int
    rows: int
    positives: int | None
    """None for an amount."""
    rate: float
    """The share of its rows that are positive, or their mean amount."""
    rate_low: float
    rate_high: float
    """With `rate_low`, its 95% interval: Wilson's, for a share."""
    lift: float | None
    """Its rate over the table's. None, as `share` is, for amounts whose mean is 0 or less."""
    share: float | None
    """Of all positives, or of the total amount."""
    excess: float
    """Its positives, less those that it would have at the table's rate."""


@dataclass(frozen=True, kw_only=True)
class CombinedSegment:
    """Segments with much the same rate, which one simpler rule covers."""

    rule: str
    node_ids: tuple[int, ...]
    rows: int
    positives: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Segments(Displayed, Sequence[Segment]):
    """The segments, best first, and the rows that they were measured on."""

    target: str
    positive: Value | None
    """None for an amount, as `positives` is."""
    is_held_out: bool
    is_boosted: bool
    """Whether the model has more trees than the readable one, whose leaves these are."""
    rows: int
    positives: int | None
    rate: float
    segments: tuple[Segment, ...]
    combined: tuple[CombinedSegment, ...]
    left_off: int
    """How many more lie above the table's rate."""

    def __len__(self) -> int:
        return len(self.segments)

    @overload
    def __getitem__(self, index: int) -> Segment: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Segment]: ...
    def __getitem__(self, index: int | slice) -> Segment | Sequence[Segment]:
        return self.segments[index]

    @property
    def measured_on(self) -> str:
        return "held-out rows" if self.is_held_out else "training rows"

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "positive": to_json(self.positive),
            "measured_on": self.measured_on,
            "rows": self.rows,
            "positives": self.positives,
            "rate": self.rate,
            "boosted": self.is_boosted,
            "segments": [asdict(each) for each in self.segments],
            "combined": [asdict(each) for each in self.combined],
        }


@checked
def segments(
    tree: Tree, *, positive: Value | None = None, top: int = 10, min_rows: int = 1
) -> Segments:
    """The leaves that hold more of a class, or of an amount, than the table's rate gives them.

    The figures are of the held-out rows if there are any, and else of the training rows.
    """
    for flag, number in (("--top", top), ("--min-rows", min_rows)):
        if number < 1:
            raise UsageError(f"{flag} must be 1 or more, not {number}.")
    if tree.regression is None:
        return _class_segments(tree, positive, top, min_rows)
    if positive is not None:
        raise UsageError(f"{tree.target!r} is an amount, so it has no --positive class.")
    return _amount_segments(tree, top, min_rows)


def _amount_segments(tree: Tree, top: int, min_rows: int) -> Segments:
    leaves = {
        place.id: (place.rows, amounts.mean, amounts.spread)
        for place in tree.places
        if not place.children and (amounts := place.node.amounts)
    }
    figures = tree.training.held_out_amounts or leaves
    rows = sum(size for size, _, _ in figures.values())
    overall = math.fsum(size / rows * mean for size, mean, _ in figures.values())
    if len({mean for _, mean, _ in figures.values()}) == 1:
        overall = next(iter(figures.values()))[1]
    excesses = {
        at: size / rows * (mean - overall)
        for at, (size, mean, _) in figures.items()
        if at in leaves
    }
    above = sorted((n for n in excesses if excesses[n] > 0), key=lambda n: (-excesses[n], n))
    ranked = [each for each in above if figures[each][0] >= min_rows][:top]

    def segment(node_id: int) -> Segment:
        size, mean, spread = figures[node_id]
        # A few held-out rows say little of their own spread.
        reach = _Z * max(spread, leaves[node_id][2]) / math.sqrt(max(size - 1, 1))
        return Segment(
            rule=tree.rule(tree.places[node_id], VALUES_PER_RULE),
            node_id=node_id,
            rows=size,
            positives=None,
            rate=mean,
            rate_low=mean - reach,
            rate_high=mean + reach,
            lift=mean / overall if overall > 0 else None,
            share=mean / overall * size / rows if overall > 0 else None,
            excess=min(size * (mean - overall), sys.float_info.max),
        )

    return Segments(
        target=tree.target,
        positive=None,
        is_held_out=bool(tree.training.held_out_amounts),
        is_boosted=tree.boosting is not None,
        rows=rows,
        positives=None,
        rate=overall,
        segments=tuple(map(segment, ranked)),
        combined=(),
        left_off=len(above) - len(ranked),
    )


def _class_segments(tree: Tree, positive: Value | None, top: int, min_rows: int) -> Segments:
    at = _usual_class(tree)
    if positive is not None:
        at = class_index(positive, tree.target_feature, "--positive")
    leaves = {place.id: place.node.counts for place in tree.places if not place.children}
    is_held_out = any(map(any, tree.training.held_out_counts.values()))
    counts = tree.training.held_out_counts if is_held_out else leaves
    rows, positives = sum(map(sum, counts.values())), sum(each[at] for each in counts.values())
    # In whole numbers, so that ties are exact.
    excesses = {
        node_id: each[at] * rows - sum(each) * positives
        for node_id, each in counts.items()
        if node_id in leaves
    }
    above = sorted((n for n in excesses if excesses[n] > 0), key=lambda n: (-excesses[n], n))
    ranked = [each for each in above if sum(counts[each]) >= min_rows]

    def segment(node_id: int) -> Segment:
        size, hits = sum(counts[node_id]), counts[node_id][at]
        low, high = _wilson_interval(hits, size)
        return Segment(
            rule=tree.rule(tree.places[node_id], VALUES_PER_RULE),
            node_id=node_id,
            rows=size,
            positives=hits,
            rate=hits / size,
            rate_low=low,
            rate_high=high,
            lift=hits * rows / (size * positives),
            share=hits / positives,
            excess=excesses[node_id] / rows,
        )

    leading = [(each, sum(counts[each]), counts[each][at]) for each in ranked[:_MAX_COMBINED]]
    combined = (
        CombinedSegment(
            rule=rule_words(tree.features, each.conditions(tree), VALUES_PER_RULE),
            node_ids=each.node_ids,
            rows=each.rows,
            positives=each.positives,
        )
        for each in unions(tree, leading)
        if not set(ranked[:top]).isdisjoint(each.node_ids)
    )
    return Segments(
        combined=tuple(combined),
        target=tree.target,
        positive=tree.classes[at],
        is_held_out=is_held_out,
        is_boosted=tree.boosting is not None,
        rows=rows,
        positives=positives,
        rate=positives / rows,
        segments=tuple(map(segment, ranked[:top])),
        left_off=len(above) - len(ranked[:top]),
    )


def _usual_class(tree: Tree) -> int:
    counts = tree.root.counts
    smallest = counts.index(min(filter(None, counts)))
    return next(at for at in (tree.rare_class, tree.positive, smallest) if at is not None)


def _wilson_interval(hits: int, rows: int) -> tuple[float, float]:
    middle = hits + _Z**2 / 2
    reach = _Z * math.sqrt(hits * (rows - hits) / rows + _Z**2 / 4)
    high = (middle + reach) / (rows + _Z**2) if hits < rows else 1.0
    return (middle - reach) / (rows + _Z**2), high
