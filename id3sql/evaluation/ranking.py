"""Rows in order of score: the ROC curve, its area and the deciles."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import TypeAlias

ROC_POINTS = 300
"""No ROC curve has more points."""
Curve: TypeAlias = tuple[tuple[float, float], ...]
"""(false positive rate, true positive rate) points."""


@dataclass(frozen=True, slots=True)
class Decile:
    """One tenth of the rows, in order of score."""

    rate: float
    """The share of its rows that are positive."""
    lift: float
    """`rate` over the rate among all rows."""
    captured: float
    """The share of all positive rows that lie in this tenth or a higher one."""


class Ranking:
    """Rows in order of score, from (score, positive rows, all rows) of each group."""

    def __init__(self, groups: Iterable[tuple[float, int, int]]) -> None:
        hits: defaultdict[float, int] = defaultdict(int)
        rows: defaultdict[float, int] = defaultdict(int)
        for score, positives, size in groups:
            rows[score] += size
            if positives:
                hits[score] += positives
        self._negatives = self._positives = 0
        # The negative and positive rows at or above each distinct score, from the top.
        self._steps = [(0, 0)]
        for score in sorted(rows, reverse=True):
            positives = hits.get(score, 0)
            self._positives += positives
            self._negatives += rows[score] - positives
            self._steps.append((self._negatives, self._positives))

    def auc(self) -> float | None:
        """The area under the whole ROC curve; None unless there are rows of both kinds."""
        if not (self._positives and self._negatives):
            return None
        doubled = sum((x1 - x0) * (y0 + y1) for (x0, y0), (x1, y1) in pairwise(self._steps))
        return doubled / (2 * self._positives * self._negatives)

    def roc(self) -> Curve:
        """The ROC curve, thinned evenly along its length."""
        if not (self._positives and self._negatives):
            return ()
        points = [(x / self._negatives, y / self._positives) for x, y in self._steps]
        if len(points) <= ROC_POINTS:
            return tuple(points)
        # Both ends of a stretch stay, so that a long straight run keeps its corners.
        stretches = ROC_POINTS // 2 - 1
        stretch = [int((x + y) / 2 * stretches) for x, y in points]
        return tuple(
            point
            for at, point in enumerate(points)
            if at in (0, len(points) - 1) or stretch[at - 1] != stretch[at + 1]
        )

    def deciles(self) -> tuple[Decile, ...]:
        """The ten tenths, best first. Rows with one score share out their positives evenly."""
        if not self._positives:
            return ()
        rows = self._positives + self._negatives
        found = [self._positives_in_top(Fraction(rows * tenth, 10)) for tenth in range(11)]
        return tuple(
            Decile(
                rate=float((after - before) * 10 / rows),
                lift=float((after - before) * 10 / self._positives),
                captured=float(after / self._positives),
            )
            for before, after in pairwise(found)
        )

    def _positives_in_top(self, rows: Fraction) -> Fraction:
        for (x0, y0), (x1, y1) in pairwise(self._steps):
            if x1 + y1 > rows:
                return y0 + (y1 - y0) * (rows - x0 - y0) / (x1 + y1 - x0 - y0)
        return Fraction(self._positives)
