"""How good a tree's answers are, from counts alone. Figures equal scikit-learn's."""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from functools import cached_property
from statistics import fmean
from typing import Any, Self

from id3sql.errors import Id3sqlError
from id3sql.evaluation.ranking import Curve, Decile, Ranking
from id3sql.tree.serialization import require, typed
from id3sql.tree.values import Kind, Value, coerce, to_json

MAX_UNKNOWN_LABELS = 1000
_MAX_CURVES = 6
_EPSILON = sys.float_info.epsilon  # log-loss clips probabilities here, as scikit-learn does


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
class Evaluation:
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
        if not sized:
            raise Id3sqlError(
                "There are no rows with a target to evaluate on. Check the table and any --where."
            )
        labels = _labels([group for group, _ in sized], classes)
        position = {label: at for at, label in enumerate(labels)}
        confusion = [[0] * len(labels) for _ in labels]
        losses = []
        for group, _ in sized:
            for label, count in group.actual.items():
                if count:
                    confusion[position[label]][position[group.predicted]] += count
                    probability = group.probabilities.get(label, 0.0)
                    losses.append(-count * math.log(min(max(probability, _EPSILON), 1 - _EPSILON)))

        def ranking(label: Value) -> Ranking:
            return Ranking(
                (group.probabilities.get(label, 0.0), group.actual.get(label, 0), size)
                for group, size in sized
            )

        aucs = tuple(
            ranking(label).auc() if any(row) else None
            for label, row in zip(labels, confusion, strict=True)
        )
        if len(classes) == 2:
            positive = classes[1] if positive is None else positive
            auc = aucs[position[positive]]
        else:
            defined = [each for each in aucs if each is not None]
            auc = fmean(defined) if defined else None
        commonest = sorted(classes, key=lambda label: -sum(confusion[position[label]]))
        drawn = sorted(commonest[:_MAX_CURVES]) if positive is None else [positive]
        return cls(
            basis=basis,
            labels=labels,
            confusion=tuple(map(tuple, confusion)),
            majority=majority,
            positive=positive,
            auc=auc,
            log_loss=math.fsum(losses) / sum(size for _, size in sized),
            class_aucs=aucs,
            roc={label: curve for label in drawn if (curve := ranking(label).roc())},
            deciles=() if positive is None else ranking(positive).deciles(),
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
            "positive": to_json(self.positive),
            "lift": self.lift,
            "per_class": [
                {**asdict(score), "label": to_json(score.label)} for score in self.per_class
            ],
            "labels": [to_json(label) for label in self.labels],
            "confusion": [list(row) for row in self.confusion],
            "deciles": [asdict(decile) for decile in self.deciles],
            "roc": [
                {"label": to_json(label), "points": [list(point) for point in curve]}
                for label, curve in self.roc.items()
            ],
            "notes": list(self.notes),
        }

    @classmethod
    def from_dict(cls, document: Any, kind: Kind | None = None) -> Self:
        """Read what `to_dict` gave. With the target's `kind`, labels get their type back."""
        try:
            evaluation = cls._read(document, kind)
            evaluation._check()
        except KeyError as error:
            problem = f"{error} is missing"
        except (OverflowError, TypeError, ValueError) as error:
            problem = str(error)
        else:
            return evaluation
        raise Id3sqlError(
            f"The model's stored evaluation is not valid: {problem}. Export the model again, or"
            " take 'evaluations' out of its file."
        )

    @classmethod
    def _read(cls, document: Any, kind: Kind | None) -> Self:
        require(isinstance(document, Mapping), "it must be an object")
        positive = document["positive"]
        return cls(
            basis=Basis(document["basis"]),
            labels=tuple(_label(each, kind) for each in _list(document["labels"])),
            confusion=tuple(tuple(map(_count, _list(row))) for row in _list(document["confusion"])),
            majority=_label(document["majority"], kind),
            positive=None if positive is None else _label(positive, kind),
            auc=_optional_share(document["auc"]),
            log_loss=_number(document["log_loss"], most=100),
            class_aucs=tuple(_optional_share(each["auc"]) for each in _list(document["per_class"])),
            roc={
                _label(each["label"], kind): tuple(
                    (_number(x), _number(y)) for x, y in each["points"]
                )
                for each in _list(document["roc"])
            },
            deciles=tuple(
                Decile(_number(each["rate"]), _number(each["lift"], 11), _number(each["captured"]))
                for each in _list(document["deciles"])
            ),
            rows_without_target=_count(document.get("rows_without_target", 0)),
            notes=tuple(typed(each, str, "a note") for each in _list(document.get("notes", []))),
        )

    def _check(self) -> None:
        sizes = {len(self.confusion), len(self.class_aucs), *map(len, self.confusion)}
        require(sizes == {len(set(self.labels))} == {len(self.labels)}, "it misfits its labels")
        require(self.rows, "it has no rows")
        require(self.majority in self.labels, "'majority' is not among the labels")
        require(self.positive in (None, *self.labels), "'positive' is not among the labels")
        require(len(self.deciles) in (0, 10), "there must be ten deciles or none")
        require(self.positive is not None or not self.deciles, "deciles need a 'positive'")
        require(self.roc.keys() <= set(self.labels), "a ROC curve is for none of the labels")


def _labels(groups: Sequence[ScoredGroup], classes: Sequence[Value]) -> tuple[Value, ...]:
    met = {label for group in groups for label, count in group.actual.items() if count}
    unknown = met.union(group.predicted for group in groups).difference(classes)
    if len(unknown) > MAX_UNKNOWN_LABELS:
        raise Id3sqlError(
            f"The target has {len(unknown):,} labels that the tree never saw, over the limit of"
            f" {MAX_UNKNOWN_LABELS:,}. Check that the column holds what it held in training."
        )
    # SQLite lets text and numbers into one column, and the two do not compare.
    return (*classes, *sorted(unknown, key=lambda label: (isinstance(label, str), label)))


def _label(raw: Any, kind: Kind | None) -> Value:
    usable = type(raw) in (str, int, float) and raw not in (math.inf, -math.inf)
    label = (raw if kind is None else coerce(raw, kind)) if usable and raw == raw else None
    require(label is not None, f"{raw!r:.40} is no label")
    str(label).encode()  # JSON can spell lone surrogates, which cannot be printed
    return label


def _count(raw: Any) -> int:
    if type(raw) is not int or not 0 <= raw < 2**63:
        raise ValueError(f"{raw!r:.40} is no count")
    return raw


def _number(raw: Any, most: float = 1) -> float:
    if type(raw) not in (int, float) or not 0 <= raw <= most:
        raise ValueError(f"{raw!r:.40} is no number from 0 to {most}")
    return float(raw)


def _optional_share(raw: Any) -> float | None:
    return None if raw is None else _number(raw)


def _list(raw: Any) -> list[Any]:
    return typed(raw, list, "a table or a curve")
