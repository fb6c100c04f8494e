"""From a node's class counts to its label and probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

# Rows' worth of the parent's probabilities mixed into a node's: the first that keeps its label.
_SMOOTHING_STEPS = (5.0, 2.5, 1.0, 0.5, 0.1)


@dataclass(frozen=True, slots=True)
class Decision:
    """The rule that picks a class. Classes are given by their index in sorted order."""

    weights: tuple[float, ...] | None = None
    positive: int | None = None
    threshold: float | None = None
    """Predict `positive` from this probability up. It overrides the weights for that class."""

    def choose(self, amounts: Sequence[float], total: float | None = None) -> int:
        """The class for these counts or probabilities. Ties go to the first."""
        weighted = list(amounts)
        if self.weights is not None:
            # Rounded so that the exact ties of balanced weights survive floating point.
            whole = sum(amounts) or 1
            weighted = [
                round(amount * weight / whole, 12)
                for amount, weight in zip(amounts, self.weights, strict=True)
            ]
        if self.threshold is not None and self.positive is not None:
            if amounts[self.positive] / (total or sum(amounts) or 1) >= self.threshold:
                return self.positive
            weighted[self.positive] = -1
        return weighted.index(max(weighted))

    def probabilities(
        self, counts: Sequence[int], parent: Sequence[float] | None
    ) -> tuple[float, ...]:
        """Class shares smoothed toward the parent's. Weights never enter, to keep calibration."""
        rows = sum(counts)
        if parent is not None:
            chosen = self.choose(counts)
            for strength in _SMOOTHING_STEPS:
                smoothed = tuple(
                    (count + strength * share) / (rows + strength)
                    for count, share in zip(counts, parent, strict=True)
                )
                if self.choose(smoothed, total=1) == chosen:
                    return smoothed
        return tuple(count / rows for count in counts)
