"""What a user needs to know before training, from a dry run, and after it."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from textwrap import indent
from typing import Any

from id3sql.display import Displayed
from id3sql.evaluation.amounts import RegressionEvaluation
from id3sql.evaluation.comparison import ranking_power
from id3sql.evaluation.evaluate import training_accuracy, training_evaluation
from id3sql.evaluation.metrics import Basis, Evaluation
from id3sql.evaluation.stored import fair_evaluations
from id3sql.report.amounts import r2_words, size_words
from id3sql.report.columns import aligned
from id3sql.report.evaluation import decimal
from id3sql.report.labels import boosting_note, counted, shape_label
from id3sql.report.segments import segments_text
from id3sql.report.text import tree_text
from id3sql.tree import Tree
from id3sql.tree.segments import segments
from id3sql.tree.values import to_json
from id3sql.tree.words import percent, printable, value_words

_TOP_LINES = 20
_TOP_SEGMENTS = 5
_MAX_COLUMNS = 10
_MAX_WEIGHTS = 8
_BAR_WIDTH = 24


@dataclass(frozen=True, kw_only=True, repr=False)
class TrainingPlan(Displayed):
    """What `train` would do with the same arguments."""

    rows: int
    target: str
    task: str
    class_count: int
    """0 for regression."""
    columns: Mapping[str, str]
    """How each candidate column would be split."""
    left_out: Mapping[str, str]
    counting_path: str
    reason: str
    connections: int
    server_memory: int
    """In bytes; 0 where the engine manages its own."""
    grants: tuple[str, ...]
    sample_rows: int
    """About how many rows would choose the splits."""
    scans: int
    """Of the whole table, this dry run's included, and any for each level aside."""
    scans_a_level: int
    is_estimate: bool
    """Whether `rows` comes from a sample."""


def plan_text(plan: TrainingPlan) -> str:
    uses = [*plan.columns.items(), *((c, f"left out: {why}") for c, why in plan.left_out.items())]
    memory = "the engine's own, for a query or a temporary table"
    if plan.server_memory:
        memory = f"up to {plan.server_memory / 2**20:,.0f} MB"
    rows, sampled = "about " * plan.is_estimate + counted(plan.rows, "row"), "all rows"
    more = ""
    if plan.sample_rows < plan.rows:
        more = "; several more if there is a class too rare to be in the sample"
        sampled = f"a sample of about {plan.sample_rows:,} rows; the counts are of all"
    task = (
        f"of {counted(plan.class_count, 'class', 'classes')}"
        if plan.class_count
        else "an amount, by regression"
    )
    return "\n".join(
        [
            f"Would train on {rows} to predict {printable(plan.target)}, {task}.\n",
            aligned(("column", "use"), [(printable(name), use) for name, use in uses]) + "\n",
            f"Splits from:    {sampled}",
            f"Table scans:    {plan.scans}{', and one for each level' * plan.scans_a_level}{more}",
            f"Counting path:  {plan.counting_path} ({plan.reason})",
            f"Connections:    {plan.connections}",
            f"Server memory:  {memory}",
            f"Grants:         {'; '.join(map(printable, plan.grants))}",
        ]
    )


def summary_text(tree: Tree) -> str:
    kind = "Regression tree" if tree.regression else "Tree"
    blocks = [
        f"{kind} for {printable(tree.target)}: {shape_label(tree)}",
        "" if tree.rare_class is None else segments_text(segments(tree, top=_TOP_SEGMENTS)),
        _top_text(replace(tree, boosting=None) if tree.boosting else tree),
        boosting_note(tree),
        decision_text(tree),
        _importance_text(tree),
        _fit_text(tree),
        "\n".join(f"Warning: {warning}" for warning in leakage_warnings(tree)),
        _sample_text(tree),
        left_out_text(tree),
        "\n".join(f"Note: {note}" for note in training_notes(tree)),
    ]
    return "\n\n".join(filter(None, blocks))


def summary_document(tree: Tree) -> dict[str, Any]:
    """The summary as strict JSON."""
    training = tree.training
    return {
        "target": tree.target,
        "task": tree.task,
        "weight": tree.settings.weight,
        "boosted_trees": len(tree.boosting.trees) if tree.boosting else 0,
        "boosted_leaves": tree.boosting.leaves if tree.boosting else 0,
        "classes": [to_json(label) for label in tree.classes],
        "class_counts": list(tree.root.counts) if tree.classes else [],
        "class_weights": tree.decision.weights and list(tree.decision.weights),
        "positive": None if tree.positive is None else to_json(tree.classes[tree.positive]),
        "threshold": tree.decision.threshold,
        "rows": tree.rows,
        "rows_without_target": training.rows_without_target,
        "sample_rows": _sample_rows(tree),
        "scans": training.scans,
        "leaves": tree.leaves,
        "depth": tree.depth,
        "queries": training.queries,
        "seconds": training.seconds,
        "counting_path": training.counting_path,
        "importances": tree.importances,
        "majority": to_json(tree.majority),
        "baseline": None if tree.regression else _baseline(tree),
        "training_accuracy": None if tree.regression else training_accuracy(tree),
        "training_r2": ranking_power(training_evaluation(tree)) if tree.regression else None,
        "evaluations": [evaluation.to_dict() for evaluation in fair_evaluations(tree)],
        "held_out_from": training.held_out_from,
        "segments": segments(tree, top=_TOP_SEGMENTS).to_dict(),
        "giveaways": list(training.giveaways),
        "left_out": dict(training.left_out),
        "notes": list(training.notes),
    }


def leakage_warnings(tree: Tree) -> list[str]:
    return [
        f"{printable(column)} alone all but gives away {printable(tree.target)}. If it is only"
        f" known once the outcome is, train again with --exclude {shlex.quote(printable(column))}."
        for column in tree.training.giveaways
    ]


def training_notes(tree: Tree) -> list[str]:
    notes = [printable(note) for note in tree.training.notes]
    if tree.settings.weight is not None:
        notes.append(f"Every count of rows is a sum of {printable(tree.settings.weight)}.")
        if tree.settings.max_leaves is None:
            notes[-1] += (
                " If it says how much a row matters, and not how often it was seen, limit the tree"
                " with --max-leaves."
            )
    if missing := tree.training.rows_without_target:
        rows = counted(missing, "row")
        notes.insert(0, f"Training left out {rows} where {printable(tree.target)} is NULL.")
    if (rare := tree.rare_class) is not None and rare != tree.positive and len(tree.classes) == 2:
        label = printable(shlex.quote(str(to_json(tree.classes[rare]))))
        notes.append(
            f"{value_words(tree.classes[rare])} is rare, but p_positive, thresholds and reasons are"
            f" about {value_words(tree.classes[1 - rare])}. Train with --positive {label}."
        )
    return notes


def latest_rows_text(tree: Tree) -> str:
    if (name := tree.settings.holdout_last) is None or tree.training.held_out_from is None:
        return ""
    start = printable(str(tree.training.held_out_from)).removesuffix(" 00:00:00")
    return f"The held-out rows are the latest: {printable(name)} >= {start}."


def _sample_rows(tree: Tree) -> int:
    return min(tree.training.sample_rows or tree.rows, tree.rows)


def _sample_text(tree: Tree) -> str:
    scans = f", in {counted(tree.training.scans, 'scan')} of the table" * bool(tree.training.scans)
    if _sample_rows(tree) == tree.rows:
        return f"All rows chose the splits{scans}."
    return (
        f"A sample of {_sample_rows(tree):,} rows chose the splits, and all {tree.rows:,} were"
        f" counted{scans}. --sample all uses every row."
    )


def _baseline(tree: Tree) -> float:
    return max(tree.root.counts) / tree.rows


def _top_text(tree: Tree) -> str:
    """As many whole levels as fit; a root with too many branches shows its first ones."""
    depths = sorted(place.depth for place in tree.places)
    depth = max(1, depths[_TOP_LINES] - 1) if len(depths) > _TOP_LINES else None
    lines = tree_text(tree, depth, most_values=4).split("\n")
    if len(lines) > _TOP_LINES:
        lines[_TOP_LINES - 1 :] = [f"└─ … {len(lines) - _TOP_LINES + 1:,} more branches"]
    return "\n".join(lines)


def decision_text(tree: Tree) -> str:
    """Why a leaf's answer may not be its commonest class."""
    decision, lines = tree.decision, []
    if decision.threshold is not None and tree.positive is not None:
        label = value_words(tree.classes[tree.positive])
        lines.append(
            f"Threshold: predicts {label} from a probability of {decision.threshold:g}."
            " So the answer need not be the likeliest class."
        )
    if decision.weights is not None:
        pairs = zip(tree.classes, decision.weights, strict=True)
        weights = [
            f"{value_words(label)}={round(weight, 3) or weight:g}" for label, weight in pairs
        ]
        if len(weights) > _MAX_WEIGHTS:
            weights[_MAX_WEIGHTS:] = [f"and {len(weights) - _MAX_WEIGHTS:,} more"]
        lines.append(
            f"Class weights: {', '.join(weights)}."
            " It predicts the class with the highest probability times weight."
        )
    return "\n".join(lines)


def _importance_text(tree: Tree) -> str:
    shares = list(tree.importances.items())
    if not shares:
        return ""
    rows = [(name, percent(share), "█" * round(share * _BAR_WIDTH)) for name, share in shares]
    if len(rows) > _MAX_COLUMNS + 1:
        rest = [share for _, share in shares[_MAX_COLUMNS:]]
        rows[_MAX_COLUMNS:] = [(f"{len(rest):,} others", percent(sum(rest)), "")]
    return "Column importance:\n" + indent(aligned((), rows), "  ")


def _fit_text(tree: Tree) -> str:
    rows = _amount_rows(tree) if tree.regression else _accuracy_rows(tree)
    text = aligned((), rows)
    if latest := latest_rows_text(tree):
        text += f"\n{latest}"
    if len(rows) == 1:
        text += "\nTraining rows flatter a tree. For a fair figure, add --holdout 0.2 or --cv 5."
    heading = ("R²" if tree.regression else "Accuracy") + " of the whole sum" * bool(tree.boosting)
    return f"{heading}:\n" + indent(text, "  ")


def _amount_rows(tree: Tree) -> list[tuple[str, str, str]]:
    rows = []
    for each in (training_evaluation(tree), *fair_evaluations(tree)):
        assert isinstance(each, RegressionEvaluation)
        errors = f"RMSE {size_words(each.rmse)}"
        errors += f", against {size_words(each.baseline_rmse)} by guessing the mean"
        if each.basis is not Basis.TRAINING:
            errors += f"; MAE {size_words(each.mae)}; {counted(each.rows, 'row')}"
        rows.append((f"on {each.basis.words}", r2_words(each.r2), errors))
    return rows


def _accuracy_rows(tree: Tree) -> list[tuple[str, str, str]]:
    guess = f"always guessing {value_words(tree.majority)}"
    rows = [
        (
            f"on {Basis.TRAINING.words}",
            percent(training_accuracy(tree), 1),
            f"baseline {percent(_baseline(tree), 1)}, {guess}",
        )
    ]
    for evaluation in fair_evaluations(tree):
        assert isinstance(evaluation, Evaluation)
        details = [f"baseline {percent(evaluation.baseline, 1)}"]
        if evaluation.auc is not None:
            details.append(f"AUC {decimal(evaluation.auc)}")
        if (
            evaluation.average_precision is not None
            and tree.rare_class is not None
            and tree.rare_class == tree.positive
        ):
            details.append(f"average precision {decimal(evaluation.average_precision)}")
        details.append(counted(evaluation.rows, "row"))
        accuracy = percent(evaluation.accuracy, 1)
        rows.append((f"on {evaluation.basis.words}", accuracy, ", ".join(details)))
    return rows


def left_out_text(tree: Tree) -> str:
    left_out = tree.training.left_out
    return "Columns left out:\n" + indent(aligned((), left_out.items()), "  ") if left_out else ""
