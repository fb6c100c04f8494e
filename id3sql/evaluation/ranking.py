"""Rows in order of score: the ROC curve, the deciles, the thresholds and the calibration."""

import math
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby, pairwise
from operator import mul
from typing import TypeAlias

ROC_POINTS = 300
"""No ROC curve has more points."""
_EPSILON = sys.float_info.epsilon  # log-loss clips probabilities here, as scikit-learn does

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


@dataclass(frozen=True, slots=True)
class Threshold:
    """What comes of flagging the rows whose probability is this or more."""

    threshold: float
    flagged: int
    hits: int
    """The flagged rows that are positive."""
    precision: float
    recall: float


@dataclass(frozen=True, slots=True)
class CalibrationBin:
    """The rows whose probability lies above `low`, up to `high`. The first bin has 0 too."""

    low: float
    high: float
    rows: int
    predicted: float
    """Their mean probability."""
    observed: float
    """The share of them that are positive."""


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
        self._scores = sorted(rows, reverse=True)
        for score in self._scores:
            positives = hits.get(score, 0)
            self._positives += positives
            self._negatives += rows[score] - positives
            self._steps.append((self._negatives, self._positives))

    @classmethod
    def of(cls, thresholds: Iterable[Threshold]) -> "Ranking":
        pairs = pairwise([Threshold(1, 0, 0, 0, 0), *thresholds])
        return cls((b.threshold, b.hits - a.hits, b.flagged - a.flagged) for a, b in pairs)

    def groups(self) -> Iterator[tuple[float, int, int]]:
        """As they were given, but one for each score, from the top."""
        for score, ((x0, y0), (x1, y1)) in zip(self._scores, pairwise(self._steps), strict=True):
            yield score, y1 - y0, x1 + y1 - x0 - y0

    def thresholds(self) -> tuple[Threshold, ...]:
        """One for each score, from the top."""
        return tuple(
            Threshold(score, x + y, y, y / (x + y), y / (self._positives or 1))
            for score, (x, y) in zip(self._scores, self._steps[1:], strict=True)
        )

    def average_precision(self) -> float | None:
        if not self._positives:
            return None
        steps = ((y1 - y0) * y1 / (x1 + y1) for (_, y0), (x1, y1) in pairwise(self._steps))
        return min(math.fsum(steps) / self._positives, 1.0)

    def brier(self) -> float:
        errors = (hits * (1 - p) ** 2 + (rows - hits) * p**2 for p, hits, rows in self.groups())
        return math.fsum(errors) / (self._positives + self._negatives)

    def log_loss(self) -> float:
        """Summed over the positive rows."""
        clipped = ((min(max(p, _EPSILON), 1 - _EPSILON), hits) for p, hits, _ in self.groups())
        return -math.fsum(hits * math.log(p) for p, hits in clipped if hits)

    def calibration(self) -> tuple[CalibrationBin, ...]:
        """Those of ten bins of equal width that have rows, from the lowest."""
        edges = [at * 0.1 for at in range(1, 10)]  # not at / 10: these are scikit-learn's floats
        bins = []
        for at, found in groupby(self.groups(), lambda group: bisect_left(edges, group[0])):
            scores, hits, sizes = zip(*found, strict=True)
            rows, total = sum(sizes), math.fsum(map(mul, scores, sizes))
            bins.append(
                CalibrationBin(at / 10, (at + 1) / 10, rows, total / rows, sum(hits) / rows)
            )
        return tuple(reversed(bins))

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
