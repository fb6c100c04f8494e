"""What an evaluation says about its probabilities: thresholds, their costs, and calibration."""

import shlex
from collections.abc import Sequence
from decimal import Decimal

from id3sql.evaluation.costs import round_thresholds
from id3sql.evaluation.metrics import Evaluation
from id3sql.evaluation.ranking import Threshold
from id3sql.evaluation.unseen import training_predictions
from id3sql.report.columns import aligned
from id3sql.tree import Tree
from id3sql.tree.words import percent, value_words

_TABLE_ROWS = 10


def spread_thresholds(evaluation: Evaluation, most: int, aim: float = 1) -> list[Threshold]:
    """Round ones, from the top. Of too many, the first to reach each further step of recall."""
    every = [*round_thresholds(evaluation.thresholds, aim)]
    if len(every) <= most:
        return every
    by_step = {int(each.recall * (most - 1)): each for each in reversed(every)}
    return [*reversed(by_step.values())]


def threshold_words(threshold: float) -> str:
    """Whole, so that it can be typed back."""
    return format(Decimal(repr(threshold)), "f")


def threshold_table(evaluation: Evaluation) -> tuple[Sequence[str], list[Sequence[str]]]:
    return ("threshold", "flagged", "of all rows", "precision", "recall"), [
        (
            threshold_words(each.threshold),
            f"{each.flagged:,}",
            *(percent(s, 1) for s in (each.flagged / evaluation.rows, each.precision, each.recall)),
        )
        for each in spread_thresholds(evaluation, _TABLE_ROWS)
    ]


def calibration_table(evaluation: Evaluation) -> tuple[Sequence[str], list[Sequence[str]]]:
    return ("probability", "rows", "predicted", "observed"), [
        (
            f"{each.low:.1f} to {each.high:.1f}",
            f"{each.rows:,}",
            percent(each.predicted, 1),
            percent(each.observed, 1),
        )
        for each in evaluation.calibration
    ]


def thresholds_text(evaluation: Evaluation) -> str:
    if not evaluation.thresholds:
        return ""
    label = value_words(evaluation.positive)
    return (
        f"Calibration of the probability of {label}:\n{aligned(*calibration_table(evaluation))}\n\n"
        f"Flagging rows as {label} from a probability up:\n{aligned(*threshold_table(evaluation))}"
    )


def cost_text(evaluation: Evaluation, model: str, positive: str | None) -> str:
    if (cost := evaluation.cost) is None:
        return ""
    threshold = threshold_words(cost.threshold)
    option = "" if positive is None else f" --positive {shlex.quote(positive)}"
    outcome = f"It flags {cost.flagged:,} rows and misses {cost.missed:,}"
    if not cost.flagged:
        outcome = "No alert is worth its cost, so it flags none"
    return (
        f"At {_amount(cost.miss)} a miss and {_amount(cost.alert)} an alert, the cheapest threshold"
        f" is {threshold}. {outcome}.\nThat costs {_amount(cost.total)}, against"
        f" {_amount(cost.total_now)} now and {_amount(cost.total_with_no_alerts)} with no alerts.\n"
        f"To use it: id3sql models threshold {shlex.quote(model)} {threshold}{option}"
    )


def flagged_text(before: Tree, after: Tree) -> str:
    """What a new threshold does to the training rows."""
    assert after.positive is not None
    counts = [training_predictions(each) for each in (before, after)]
    if not all(counts):
        return "`id3sql evaluate` tells how many rows it flags."
    was, now = (each[after.positive] for each in counts)
    words = f"It flags {now:,} of {after.rows:,} training rows, where {was:,} were flagged."
    return words if now else f"{words} No probability is that high, so it will raise no alert."


def _amount(number: float) -> str:
    return f"{number:,.12g}"
