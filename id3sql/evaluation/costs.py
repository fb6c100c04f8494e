"""Choosing a threshold: round numbers that can be typed, and the one that costs least."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from decimal import ROUND_FLOOR, Context
from fractions import Fraction
from numbers import Real
from typing import Any, Self

from id3sql.errors import UsageError
from id3sql.evaluation.ranking import Threshold


def round_thresholds(thresholds: Sequence[Threshold], aim: float = 1) -> Iterator[Threshold]:
    """Each with a short number that flags the same rows, near `aim` if that does so too."""
    lower = [*(each.threshold for each in thresholds[1:]), 0.0]
    for each, below in zip(thresholds, lower, strict=False):
        most = aim if below < aim < each.threshold else each.threshold
        if (number := _shortest(below, most)) is not None:
            yield replace(each, threshold=number)


def _shortest(below: float, most: float) -> float | None:
    most = min(most, math.nextafter(1, 0))
    contexts = (Context(prec=digits, rounding=ROUND_FLOOR) for digits in range(1, 18))
    numbers = (float(each.create_decimal(repr(most))) for each in contexts)
    return next((each for each in numbers if each > below), None)


@dataclass(frozen=True, slots=True)
class Costs:
    miss: float
    """Of a positive row that is not flagged."""
    alert: float
    """Of a row that is flagged, rightly or not."""

    @classmethod
    def of(cls, given: Mapping[str, float]) -> Self:
        if not isinstance(given, Mapping) or set(given) != {"miss", "alert"}:
            raise UsageError("--cost needs a miss's cost and an alert's, as in miss=30,alert=1.")
        if not all(isinstance(each, Real) and 0 < each < 1e100 for each in given.values()):
            raise UsageError("Both costs in --cost must be numbers above 0.")
        return cls(float(given["miss"]), float(given["alert"]))

    def total(self, flagged: int, missed: int) -> Fraction:
        return Fraction(repr(self.alert)) * flagged + Fraction(repr(self.miss)) * missed


@dataclass(frozen=True, slots=True, kw_only=True)
class Cheapest:
    """The threshold with the lowest total cost on some rows. Ties go to the fewest alerts."""

    miss: float
    alert: float
    threshold: float
    flagged: int
    missed: int
    precision: float
    recall: float
    total: float
    total_now: float
    """With the labels that were evaluated."""
    total_with_no_alerts: float

    @classmethod
    def among(cls, thresholds: Sequence[Threshold], costs: Costs, now: tuple[int, int]) -> Self:
        """`now` has the rows that are flagged at present, and those that are missed."""
        positives = thresholds[-1].hits
        # Where probabilities are right, an alert pays from this one up, so it survives retraining.
        aim = costs.alert / costs.miss
        choices = round_thresholds([Threshold(1, 0, 0, 0, 0), *thresholds], aim)
        best = min(choices, key=lambda each: costs.total(each.flagged, positives - each.hits))
        return cls(
            miss=costs.miss,
            alert=costs.alert,
            threshold=best.threshold,
            flagged=best.flagged,
            missed=positives - best.hits,
            precision=best.precision,
            recall=best.recall,
            total=float(costs.total(best.flagged, positives - best.hits)),
            total_now=float(costs.total(*now)),
            total_with_no_alerts=float(costs.total(0, positives)),
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
