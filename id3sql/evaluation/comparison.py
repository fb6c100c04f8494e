"""Whether a candidate is clearly worse than the live version, by measures that a guess loses."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any, Self

from id3sql.evaluation.amounts import RegressionEvaluation
from id3sql.evaluation.metrics import ClassScore, Evaluation
from id3sql.evaluation.stored import AnyEvaluation

TOLERANCE = 0.01
STANDARD_ERRORS = 2
"""A gap is clear when it passes the tolerance by this many standard errors."""
_FINE_ENOUGH = 0.06
"""A comparison that could miss a larger gap than this settles nothing."""
MEASURE_NAMES = {
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "r2": "R²",
    "mae_saved": "share of MAE saved",
}


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float = 0.0
    variance: float = 0.0


@dataclass(frozen=True, slots=True)
class Measure:
    """One figure of both versions, less what each owes to having seen the rows."""

    live: float
    candidate: float
    margin: float
    """The largest gap that is put down to chance."""

    @property
    def is_worse(self) -> bool:
        return self.live - self.candidate > self.margin

    @property
    def is_better(self) -> bool:
        return self.candidate - self.live > self.margin


@dataclass(frozen=True)
class AdjustedEvaluation:
    """How a version did, and how much of each figure is optimism from having seen the rows."""

    evaluation: AnyEvaluation
    optimism: Mapping[str, Estimate] = field(default_factory=dict)


@dataclass(frozen=True)
class Optimism:
    """A tree's figures on its training rows, and on rows that it never saw."""

    trained: AnyEvaluation
    tested: AnyEvaluation

    def adjust(self, evaluation: AnyEvaluation, share: float | None) -> AdjustedEvaluation:
        """For rows of which this share are training rows. None works it out from the figures."""
        if not (has_two_labels(self.trained) and has_two_labels(self.tested)):
            return AdjustedEvaluation(evaluation)
        trained = self.trained
        if isinstance(trained, RegressionEvaluation) and isinstance(
            self.tested, RegressionEvaluation
        ):
            trained = _with_mae(trained, self.tested)
        seen, found, optimism = estimates(trained), estimates(evaluation), {}
        for name, fresh in estimates(self.tested).items():
            lead, part = max(seen[name].value - fresh.value, 0), share
            if part is None:
                part = min(max((found[name].value - fresh.value) / lead, 0), 1) if lead else 0
            if part:
                optimism[name] = Estimate(part * lead, part**2 * fresh.variance)
        return AdjustedEvaluation(evaluation, optimism)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Two versions on the same rows."""

    rows_in_words: str
    is_fair: bool
    """Whether neither version can have learned from these rows."""
    live: AnyEvaluation = field(repr=False)
    candidate: AnyEvaluation = field(repr=False)
    measures: Mapping[str, Measure]
    is_adjusted: bool
    """Whether `measures` were lowered for what the versions memorised."""

    @classmethod
    def of(
        cls,
        live: AdjustedEvaluation,
        candidate: AdjustedEvaluation,
        rows_in_words: str,
        *,
        is_fair: bool,
    ) -> Self:
        before, after = estimates(live.evaluation), estimates(candidate.evaluation)
        measures = {}
        for name in before:
            owed = [each.optimism.get(name, Estimate()) for each in (live, candidate)]
            variance = _gap_variance(before[name], after[name]) + _gap_variance(*owed)
            measures[name] = Measure(
                live=before[name].value - owed[0].value,
                candidate=after[name].value - owed[1].value,
                margin=TOLERANCE + STANDARD_ERRORS * math.sqrt(variance),
            )
        return cls(
            rows_in_words=rows_in_words,
            is_fair=is_fair,
            live=live.evaluation,
            candidate=candidate.evaluation,
            measures=measures,
            is_adjusted=bool(live.optimism or candidate.optimism),
        )

    @property
    def rows(self) -> int:
        return self.candidate.rows

    @property
    def unjudged(self) -> dict[str, tuple[float, float]]:
        """The figure that users know best, of the live version and of the candidate."""
        name = "accuracy" if isinstance(self.live, Evaluation) else "rmse"
        return {name: (getattr(self.live, name), getattr(self.candidate, name))}

    @property
    def is_worse(self) -> bool:
        return any(each.is_worse for each in self.measures.values())

    @property
    def is_better(self) -> bool:
        return not self.is_worse and any(each.is_better for each in self.measures.values())

    @property
    def is_precise(self) -> bool:
        return all(each.margin <= _FINE_ENOUGH for each in self.measures.values())

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "measured_on": self.rows_in_words,
            "fair": self.is_fair,
            "adjusted": self.is_adjusted,
            **{name: {"live": a, "candidate": b} for name, (a, b) in self.unjudged.items()},
            **{name: asdict(measure) for name, measure in self.measures.items()},
        }


@dataclass(frozen=True, slots=True)
class Verdict:
    objection: str | None = None
    """Why the candidate must not go live."""
    comparison: Comparison | None = None
    note: str | None = None

    def to_dict(self) -> dict[str, Any]:
        comparison = self.comparison and self.comparison.to_dict()
        return {"objection": self.objection, "comparison": comparison, "note": self.note}


def estimates(evaluation: AnyEvaluation) -> dict[str, Estimate]:
    """Balanced accuracy and AUC, as means over the labels that have rows. There must be two.

    For amounts: R², and the share of a guess's MAE that is saved, which outliers sway less.
    """
    if isinstance(evaluation, RegressionEvaluation):
        return _amount_estimates(evaluation)
    scores = [score for score in evaluation.per_class if score.support]
    recalls = [_share_variance(score.recall, score.support) for score in scores]
    aucs = [_auc_variance(score, evaluation.rows) for score in scores]
    return {
        "balanced_accuracy": Estimate(evaluation.balanced_accuracy, fmean(recalls) / len(scores)),
        # A row is in its own label's AUC and in its rival's, so only half of them are independent.
        "auc": Estimate(fmean(score.auc or 0 for score in scores), 2 * fmean(aucs) / len(scores)),
    }


def has_two_labels(evaluation: AnyEvaluation, rows_each: int = 1) -> bool:
    """On rows of one label, guessing that label is perfect by any measure."""
    if isinstance(evaluation, RegressionEvaluation):
        return evaluation.spread > 0 and evaluation.rows >= 2 * rows_each
    return sum(score.support >= rows_each for score in evaluation.per_class) >= 2


def gives_one_answer(evaluation: AnyEvaluation) -> bool:
    return (
        isinstance(evaluation, Evaluation)
        and sum(map(any, zip(*evaluation.confusion, strict=True))) == 1
    )


def ranking_power(evaluation: AnyEvaluation) -> float:
    """0 or less for a guess."""
    return (evaluation.auc or 0) - 0.5 if isinstance(evaluation, Evaluation) else evaluation.r2


def _amount_estimates(evaluation: RegressionEvaluation) -> dict[str, Estimate]:
    rows, mae = evaluation.rows, evaluation.mae or 0
    # The heavier the errors' tails, the more their root mean square exceeds their mean.
    tails = min((evaluation.rmse / mae) ** 2, rows) if mae else 1
    kurtosis, left = min(1.5 * tails**2, rows), 1 - evaluation.r2
    mae_left = min(mae / (evaluation.baseline_mae or evaluation.spread), 1e75)
    return {
        "r2": Estimate(evaluation.r2, min(left, 1e75) ** 2 * (kurtosis - 1) / rows),
        "mae_saved": Estimate(1 - mae_left, mae_left**2 * max(tails - 1, 0) / rows),
    }


def _with_mae(trained: RegressionEvaluation, tested: RegressionEvaluation) -> RegressionEvaluation:
    """Stored sums give none, so the errors are taken to have the shape of those in the test."""
    if trained.mae is not None:
        return trained
    mae = (tested.mae or 0) * (trained.rmse / trained.spread) / (tested.rmse / tested.spread or 1)
    return replace(trained, mae=mae, baseline_mae=tested.baseline_mae)


def _gap_variance(first: Estimate, second: Estimate) -> float:
    """Two trees tend to err on the same rows. This takes their correlation to be one half."""
    return first.variance + second.variance - math.sqrt(first.variance * second.variance)


def _share_variance(share: float, rows: int) -> float:
    """With a row added on each side, so that a few rows that all agree are not certainty."""
    eased = (share * rows + 1) / (rows + 2)
    return eased * (1 - eased) / (rows + 2)


def _auc_variance(score: ClassScore, rows: int) -> float:
    """Hanley and McNeil's formula, eased in the same way."""
    inside, outside = score.support, rows - score.support
    fewer = min(inside, outside)
    area = ((score.auc or 0) * fewer + 1) / (fewer + 2)
    spread = (
        area * (1 - area)
        + (inside - 1) * (area / (2 - area) - area**2)
        + (outside - 1) * (2 * area**2 / (1 + area) - area**2)
    )
    return spread / (inside * outside)


def shortfall_words(comparison: Comparison) -> str:
    """Why a candidate is clearly worse."""
    gaps = " and ".join(
        f"{MEASURE_NAMES[name]} {measure.candidate:.3f} against {measure.live:.3f}"
        for name, measure in comparison.measures.items()
        if measure.is_worse
    )
    adjusted = ", less what each has memorised" if comparison.is_adjusted else ""
    words = f"It is clearly worse on {rows_words(comparison)}: {gaps}{adjusted}."
    if gives_one_answer(comparison.candidate) and not gives_one_answer(comparison.live):
        return f"{words} It gives every row the same label: check for late or missing labels."
    return words


def rows_words(comparison: Comparison) -> str:
    return f"{comparison.rows:,} {comparison.rows_in_words}"
