"""From a node's class counts to its label and probabilities, and the options that steer that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from id3sql.errors import UsageError, did_you_mean
from id3sql.tree.features import Feature
from id3sql.tree.settings import Settings
from id3sql.tree.values import coerce, to_json

# Rows' worth of the parent's probabilities mixed into a node's: the first that keeps its label.
_SMOOTHING_STEPS = (5.0, 2.5, 1.0, 0.5, 0.1)
_RARE_SHARE = 0.05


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

    def smoothed(self, counts: Sequence[int], parent: Sequence[float] | None) -> tuple[float, ...]:
        """Class shares smoothed toward the parent's, as far as keeps the label of the counts.

        Models of format 1 get their probabilities from this when read, so it must never change.
        """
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


def decision_for(settings: Settings, target: Feature) -> Decision:
    """`target.values` are the classes, and `target.counts[1:-1]` their rows."""
    return Decision(_weights(settings, target), positive_for(settings, target), settings.threshold)


def positive_for(settings: Settings, target: Feature) -> int | None:
    if settings.positive is not None:
        return class_index(settings.positive, target, "--positive")
    if settings.threshold is None:
        return None
    if (classes := len(target.values or ())) != 2:
        raise UsageError(
            f"--threshold needs --positive to say which class it is for, because"
            f" {target.name!r} has {classes} {'class' if classes == 1 else 'classes'}, not two."
        )
    return 1


def _weights(settings: Settings, target: Feature) -> tuple[float, ...] | None:
    if isinstance(settings.class_weight, Mapping):
        given: dict[int, float] = {}
        for label, weight in settings.class_weight.items():
            index = class_index(label, target, "--class-weight")
            if given.setdefault(index, float(weight)) != weight:
                raise UsageError(f"--class-weight gives {label!r} two weights. Keep one.")
        return tuple(given.get(index, 1.0) for index in range(len(target.values or ())))
    if settings.class_weight == "balanced":
        counts = target.counts[1:-1]
        share = sum(counts) / max(sum(rows > 0 for rows in counts), 1)
        return tuple(share / rows if rows else 1.0 for rows in counts)
    return None


def class_index(label: object, target: Feature, option: str) -> int:
    classes = target.values or ()
    try:
        return classes.index(coerce(label, target.kind))
    except ValueError:
        hint = did_you_mean(str(label), [str(to_json(each)) for each in classes])
        raise UsageError(
            f"{option} names {label!r}, which is no class of {target.name!r}. {hint}"
        ) from None


def rare_among(class_rows: Sequence[int]) -> list[bool]:
    """Under 5% of the rows, and under a quarter of an even share, but with some."""
    share = min(_RARE_SHARE, 1 / (4 * max(sum(map(bool, class_rows)), 1)))
    least = share * sum(class_rows)
    return [0 < rows < least for rows in class_rows]
