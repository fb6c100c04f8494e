"""Reading the evaluations that a model holds, which may come from any file."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

from id3sql.errors import Id3sqlError
from id3sql.evaluation.amounts import RegressionEvaluation
from id3sql.evaluation.metrics import Basis, Evaluation
from id3sql.evaluation.ranking import Decile, Ranking, Threshold
from id3sql.tree import Kind, Tree, Value
from id3sql.tree.parsing import amount, require, typed
from id3sql.tree.values import coerce

T = TypeVar("T")
AnyEvaluation: TypeAlias = Evaluation | RegressionEvaluation


def stored_evaluations(tree: Tree) -> list[AnyEvaluation]:
    documents = tree.training.evaluations
    if tree.regression:
        return [_checked(_read_amounts, each) for each in documents]
    return [read_evaluation(each, tree.target_kind) for each in documents]


def fair_evaluations(tree: Tree) -> list[AnyEvaluation]:
    """Those of `holdout` and `cv`."""
    return [each for each in stored_evaluations(tree) if not each.basis.is_optimistic]


def read_evaluation(document: Any, kind: Kind | None = None) -> Evaluation:
    """Read what `to_dict` gave. With the target's `kind`, labels get their type back."""
    return _checked(lambda each: _check(_read(each, kind)), document)


def _checked(read: Callable[[Any], T], document: Any) -> T:
    try:
        return read(document)
    except KeyError as error:
        problem = f"{error} is missing"
    except (OverflowError, TypeError, ValueError) as error:
        problem = str(error)
    raise Id3sqlError(
        f"The model's stored evaluation is not valid: {problem}. Export the model again, or"
        " take 'evaluations' out of its file."
    )


def _read(document: Any, kind: Kind | None) -> Evaluation:
    require(isinstance(document, Mapping), "it must be an object")
    positive = document["positive"]
    return Evaluation(
        basis=Basis(document["basis"]),
        labels=tuple(_label(each, kind) for each in _list(document["labels"])),
        confusion=tuple(tuple(map(_count, _list(row))) for row in _list(document["confusion"])),
        majority=_label(document["majority"], kind),
        positive=None if positive is None else _label(positive, kind),
        auc=_optional_share(document["auc"]),
        log_loss=_number(document["log_loss"], most=100),
        class_aucs=tuple(_optional_share(each["auc"]) for each in _list(document["per_class"])),
        roc={
            _label(each["label"], kind): tuple((_number(x), _number(y)) for x, y in each["points"])
            for each in _list(document["roc"])
        },
        deciles=tuple(
            Decile(_number(each["rate"]), _number(each["lift"], 11), _number(each["captured"]))
            for each in _list(document["deciles"])
        ),
        average_precision=_optional_share(document.get("average_precision")),
        brier=None if document.get("brier") is None else _number(document["brier"], most=2.001),
        thresholds=tuple(map(_threshold, _list(document.get("thresholds", [])))),
        rows_without_target=_count(document.get("rows_without_target", 0)),
        notes=tuple(typed(each, str, "a note") for each in _list(document.get("notes", []))),
    )


def _check(read: Evaluation) -> Evaluation:
    sizes = {len(read.confusion), len(read.class_aucs), *map(len, read.confusion)}
    require(sizes == {len(set(read.labels))} == {len(read.labels)}, "it misfits its labels")
    require(read.rows, "it has no rows")
    require(read.majority in read.labels, "'majority' is not among the labels")
    require(read.positive in (None, *read.labels), "'positive' is not among the labels")
    require(len(read.deciles) in (0, 10), "there must be ten deciles or none")
    require(read.positive is not None or not read.deciles, "deciles need a 'positive'")
    require(read.roc.keys() <= set(read.labels), "a ROC curve is for none of the labels")
    steps = [*Ranking.of(read.thresholds).groups()]
    is_sound = len(steps) == len(read.thresholds) and all(0 <= h <= n > 0 for _, h, n in steps)
    require(is_sound, "its thresholds do not flag ever more rows")
    require(read.positive is not None or not steps, "thresholds need a 'positive'")
    return read


def _read_amounts(document: Any) -> RegressionEvaluation:
    require(_count(document["rows"]), "it has no rows")
    return RegressionEvaluation(
        basis=Basis(document["basis"]),
        rows=document["rows"],
        rmse=amount(document["rmse"], 0),
        mae=amount(document["mae"], 0),
        bias=amount(document["bias"]),
        mean=amount(document["mean"]),
        spread=amount(document["spread"], 0),
        guess=amount(document["baseline"]["guess"]),
        baseline_mae=amount(document["baseline"]["mae"], 0),
        rows_without_target=_count(document["rows_without_target"]),
    )


def _threshold(raw: Any) -> Threshold:
    shares = _number(raw["precision"]), _number(raw["recall"])
    return Threshold(
        _number(raw["threshold"]), _count(raw["flagged"]), _count(raw["hits"]), *shares
    )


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


def is_as_stored(tree: Tree, found: AnyEvaluation) -> bool:
    """Whether training measured the same, by figures that no threshold moves."""

    def figures(each: AnyEvaluation) -> tuple[object, ...]:
        return each.basis, each.rows, each.log_loss if isinstance(each, Evaluation) else each.rmse

    return figures(found) in map(figures, stored_evaluations(tree))
