"""How good a tree's answers are, from counts alone. Figures equal scikit-learn's."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from functools import cached_property
from statistics import fmean
from typing import Any, Generic, Self, TypeAlias, TypeVar

from id3sql.display import Displayed
from id3sql.errors import Id3sqlError
from id3sql.evaluation.costs import Cheapest
from id3sql.evaluation.ranking import CalibrationBin, Curve, Decile, Ranking, Threshold
from id3sql.sql.compose import Sql
from id3sql.tree import Tree
from id3sql.tree.values import Value, to_json

MAX_UNKNOWN_LABELS = 1000
_MAX_CURVES = 6


E = TypeVar("E", covariant=True)
Share: TypeAlias = tuple[Tree, Sequence[Sql]]
"""Some rows by their conditions, and the model that answers for them: its own, or a fold's."""


class Basis(StrEnum):
    """Which rows a figure comes from."""

    TRAINING = "training"
    HOLDOUT = "holdout"
    CROSS_VALIDATION = "cross-validation"
    MAY_INCLUDE_TRAINING = "may-include-training"
    OTHER_TABLE = "other-table"

    @property
    def words(self) -> str:
        """What follows "accuracy on"."""
        return {
            Basis.TRAINING: "training rows",
            Basis.HOLDOUT: "held-out rows",
            Basis.CROSS_VALIDATION: "cross-validation",
            Basis.MAY_INCLUDE_TRAINING: "rows that may include training rows",
            Basis.OTHER_TABLE: "another table's rows",
        }[self]

    @property
    def is_optimistic(self) -> bool:
        """Whether the tree may have learned from these very rows."""
        return self in (Basis.TRAINING, Basis.MAY_INCLUDE_TRAINING)


@dataclass(frozen=True, slots=True)
class ScoredGroup:
    """The rows that stopped at one node: its answer, and the rows by their true label."""

    predicted: Value
    probabilities: Mapping[Value, float]
    actual: Mapping[Value, int]


@dataclass(frozen=True, slots=True)
class ClassScore:
    """One class against the rest. Precision, recall and F1 are 0 where they have no rows."""

    label: Value
    precision: float
    recall: float
    f1: float
    support: int
    auc: float | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation(Displayed):
    """Predictions compared with true labels."""

    basis: Basis
    labels: tuple[Value, ...]
    """The tree's classes, then any labels that it never saw."""
    confusion: tuple[tuple[int, ...], ...]
    """Rows by true label, then by predicted label, both in the order of `labels`."""
    majority: Value
    positive: Value | None
    auc: float | None
    """With two classes, the positive one's; else the mean over the labels that have rows."""
    log_loss: float
    class_aucs: tuple[float | None, ...]
    roc: Mapping[Value, Curve]
    """The positive class's curve or, with none, those of the commonest classes."""
    deciles: tuple[Decile, ...]
    average_precision: float | None = None
    """The positive class's or, with none, the mean over the labels that have rows."""
    brier: float | None = None
    """With more than two classes, the sum over them. None if an earlier release stored this."""
    thresholds: tuple[Threshold, ...] = ()
    """For the positive class, one for each probability that the rows have, from the top."""
    cost: Cheapest | None = None
    rows_without_target: int = 0
    notes: tuple[str, ...] = ()
    """Causes of wrong answers that lie in the rows, each with its mend."""

    def __repr__(self) -> str:
        figures = f"accuracy {self.accuracy:.1%}, baseline {self.baseline:.1%}"
        return f"<Evaluation on {self.basis.words}: {self.rows:,} rows, {figures}>"

    @classmethod
    def of(
        cls,
        groups: Iterable[ScoredGroup],
        *,
        classes: Sequence[Value],
        positive: Value | None,
        majority: Value,
        basis: Basis,
        rows_without_target: int = 0,
    ) -> Self:
        """Evaluate groups, which may come from several trees. `majority` is the training one."""
        sized = [(group, size) for group in groups if (size := sum(group.actual.values()))]
        met = {label for group, _ in sized for label, count in group.actual.items() if count}
        labels = all_labels(met and met.union(group.predicted for group, _ in sized), classes)
        position = {label: at for at, label in enumerate(labels)}
        confusion = [[0] * len(labels) for _ in labels]
        for group, _ in sized:
            for label, count in group.actual.items():
                if count:
                    confusion[position[label]][position[group.predicted]] += count

        def ranking(label: Value) -> Ranking:
            return Ranking(
                (group.probabilities.get(label, 0.0), group.actual.get(label, 0), size)
                for group, size in sized
            )

        return cls.of_rankings(
            labels,
            confusion,
            ranking,
            classes=classes,
            positive=positive,
            majority=majority,
            basis=basis,
            rows_without_target=rows_without_target,
        )

    @classmethod
    def of_rankings(
        cls,
        labels: tuple[Value, ...],
        confusion: Sequence[Sequence[int]],
        ranking: Callable[[Value], Ranking],
        *,
        classes: Sequence[Value],
        positive: Value | None,
        majority: Value,
        basis: Basis,
        rows_without_target: int,
    ) -> Self:
        """`ranking` gives the rows in order of a label's probability."""
        position = {label: at for at, label in enumerate(labels)}
        # One at a time, as a thousand classes' rankings would fill the memory.
        figures = (
            (each.auc(), each.average_precision(), each.brier(), each.log_loss())
            for each in map(ranking, labels)
        )
        aucs, precisions, briers, losses = zip(*figures, strict=True)
        if len(classes) == 2:
            positive = classes[1] if positive is None else positive
            auc, brier = aucs[position[positive]], briers[position[positive]]
        else:
            auc, brier = _mean(aucs), math.fsum(briers)
        ranked = Ranking(()) if positive is None else ranking(positive)
        commonest = sorted(classes, key=lambda label: -sum(confusion[position[label]]))
        drawn = sorted(commonest[:_MAX_CURVES]) if positive is None else [positive]
        return cls(
            basis=basis,
            labels=labels,
            confusion=tuple(map(tuple, confusion)),
            majority=majority,
            positive=positive,
            auc=auc,
            log_loss=math.fsum(losses) / sum(map(sum, confusion)),
            class_aucs=aucs,
            roc={label: curve for label in drawn if (curve := ranking(label).roc())},
            deciles=ranked.deciles(),
            average_precision=_mean(precisions) if positive is None else ranked.average_precision(),
            brier=brier,
            thresholds=ranked.thresholds(),
            rows_without_target=rows_without_target,
        )

    @cached_property
    def rows(self) -> int:
        return sum(map(sum, self.confusion))

    @property
    def accuracy(self) -> float:
        return sum(row[at] for at, row in enumerate(self.confusion)) / self.rows

    @property
    def baseline(self) -> float:
        """The accuracy of always guessing `majority`."""
        return self.score(self.majority).support / self.rows

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the labels that have rows."""
        return fmean(score.recall for score in self.per_class if score.support)

    @property
    def lift(self) -> float | None:
        """How many times commoner the positive class is in the top 10% of rows than in all."""
        return self.deciles[0].lift if self.deciles else None

    @property
    def calibration(self) -> tuple[CalibrationBin, ...]:
        """The positive class's probabilities beside the rates that came of them."""
        return Ranking.of(self.thresholds).calibration()

    @property
    def flagged_and_missed(self) -> tuple[int, int]:
        """The rows that are predicted to be positive, and the positive ones that are not."""
        at = self.labels.index(self.positive)
        flagged = sum(row[at] for row in self.confusion)
        return flagged, sum(self.confusion[at]) - self.confusion[at][at]

    @cached_property
    def per_class(self) -> tuple[ClassScore, ...]:
        scores = []
        for at, predicted in enumerate(map(sum, zip(*self.confusion, strict=True))):
            right, support = self.confusion[at][at], sum(self.confusion[at])
            scores.append(
                ClassScore(
                    label=self.labels[at],
                    precision=right / (predicted or 1),
                    recall=right / (support or 1),
                    f1=2 * right / (predicted + support or 1),
                    support=support,
                    auc=self.class_aucs[at],
                )
            )
        return tuple(scores)

    def score(self, label: Value) -> ClassScore:
        return self.per_class[self.labels.index(label)]

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: what is undefined is null."""
        return {
            "basis": self.basis.value,
            "measured_on": self.basis.words,
            "rows": self.rows,
            "rows_without_target": self.rows_without_target,
            "accuracy": self.accuracy,
            "baseline": self.baseline,
            "majority": to_json(self.majority),
            "balanced_accuracy": self.balanced_accuracy,
            "auc": self.auc,
            "log_loss": self.log_loss,
            "average_precision": self.average_precision,
            "brier": self.brier,
            "positive": to_json(self.positive),
            "lift": self.lift,
            "per_class": [
                {**asdict(score), "label": to_json(score.label)} for score in self.per_class
            ],
            "labels": [to_json(label) for label in self.labels],
            "confusion": [list(row) for row in self.confusion],
            "deciles": [asdict(decile) for decile in self.deciles],
            "calibration": [asdict(each) for each in self.calibration],
            "thresholds": [asdict(each) for each in self.thresholds],
            "cost": self.cost and self.cost.to_dict(),
            "roc": [
                {"label": to_json(label), "points": [list(point) for point in curve]}
                for label, curve in self.roc.items()
            ],
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class Measured(Generic[E]):
    evaluation: E
    by_node: Mapping[str, Any] = field(default_factory=dict)
    """The rows at the readable tree's nodes, as the field of `Training` for held-out rows."""
    predicted: tuple[int, ...] = ()
    """As `Boosting.predicted`."""


def no_rows_error() -> Id3sqlError:
    return Id3sqlError(
        "There are no rows with a target to evaluate on. Check the table and any --where."
    )


def all_labels(met: Collection[Value], classes: Sequence[Value]) -> tuple[Value, ...]:
    """As `Evaluation.labels`."""
    if not met:
        raise no_rows_error()
    unknown = set(met).difference(classes)
    if len(unknown) > MAX_UNKNOWN_LABELS:
        raise Id3sqlError(
            f"The target has {len(unknown):,} labels that the tree never saw, over the limit of"
            f" {MAX_UNKNOWN_LABELS:,}. Check that the column holds what it held in training."
        )
    # SQLite lets text and numbers into one column, and the two do not compare.
    return (*classes, *sorted(unknown, key=lambda label: (isinstance(label, str), label)))


def _mean(figures: Iterable[float | None]) -> float | None:
    defined = [each for each in figures if each is not None]
    return fmean(defined) if defined else None
