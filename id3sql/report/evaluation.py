"""An evaluation, and drift, as plain text."""

from collections.abc import Sequence

from id3sql.evaluation.amounts import RegressionEvaluation
from id3sql.evaluation.drift import Drift, Level, Movement
from id3sql.evaluation.metrics import Basis, Evaluation
from id3sql.evaluation.stored import AnyEvaluation
from id3sql.report.amounts import amounts_text
from id3sql.report.columns import aligned
from id3sql.report.labels import counted
from id3sql.report.thresholds import cost_text, thresholds_text
from id3sql.tree.decision import rare_among
from id3sql.tree.words import percent, printable, value_words

OPTIMISM = "A tree does better on rows that it learned from than it will on new ones."
READABLE_MATRIX = 12
_MAX_CONFUSIONS = 15
_MAX_CLASSES = 50
_HEADLINES = {
    Level.FAR: "The table has moved far from training.",
    Level.MOVED: "The table has moved from training.",
}


def evaluation_text(
    evaluation: AnyEvaluation, model: str = "MODEL", positive: str | None = None
) -> str:
    """`model` and `positive` are for any command that it suggests."""
    heading = [f"Measured on {evaluation.basis.words}: {counted(evaluation.rows, 'row')}"]
    if evaluation.basis.is_optimistic:
        heading.append(OPTIMISM)
    if evaluation.basis is Basis.TRAINING:
        heading.append("For a fair figure, train with --holdout 0.2 or --cv 5.")
    if evaluation.rows_without_target:
        rows = counted(evaluation.rows_without_target, "row")
        heading.append(f"Left out: {rows} with a NULL target.")
    blocks = [
        "\n".join(heading),
        "\n".join(f"Note: {printable(note)}" for note in evaluation.notes),
    ]
    if isinstance(evaluation, RegressionEvaluation):
        return "\n\n".join(filter(None, [*blocks, amounts_text(evaluation)]))
    blocks += [
        aligned((), headline_figures(evaluation)),
        _classes_text(evaluation),
        _confusion_text(evaluation),
        _lift_text(evaluation),
        thresholds_text(evaluation),
        cost_text(evaluation, model, positive),
    ]
    return "\n\n".join(filter(None, blocks))


def headline_figures(evaluation: Evaluation) -> list[tuple[str, str, str]]:
    """The name, value and meaning of each. For a rare positive class, accuracy comes last."""
    positive = value_words(evaluation.positive)
    auc_meaning = "0.5 is chance, 1 is perfect"
    if evaluation.auc is None:
        auc_meaning = "needs rows of a class and rows outside it"
    majority = value_words(evaluation.majority)
    figures = [
        ("accuracy", percent(evaluation.accuracy, 1), f"on {evaluation.basis.words}"),
        ("baseline", percent(evaluation.baseline, 1), f"always guessing {majority}"),
        ("balanced accuracy", percent(evaluation.balanced_accuracy, 1), "mean recall of classes"),
        ("AUC", decimal(evaluation.auc), auc_meaning),
        ("log-loss", decimal(evaluation.log_loss), "lower is better"),
    ]
    if evaluation.brier is not None:
        figures.append(("Brier score", f"{evaluation.brier:#.3g}", "lower is better"))
    ranked = []
    if evaluation.average_precision is not None:
        meaning = "mean over the classes"
        if evaluation.positive is not None:
            rate = evaluation.score(evaluation.positive).support / evaluation.rows
            meaning = f"for {positive}; {rate:#.2g} is chance"
        ranked.append(("average precision", decimal(evaluation.average_precision), meaning))
    if evaluation.lift is not None:
        ranked.append(("lift", f"{evaluation.lift:.2f}x", f"for {positive}, in the top 10%"))
    supports = [each.support for each in evaluation.per_class]
    if (
        evaluation.positive is None
        or not rare_among(supports)[evaluation.labels.index(evaluation.positive)]
    ):
        return figures + ranked
    return ranked + figures[3:] + figures[:3]


def class_table(evaluation: Evaluation) -> tuple[Sequence[str], list[Sequence[str]]]:
    """A header, and one row per class."""
    return ("class", "precision", "recall", "F1", "AUC", "rows"), [
        (
            value_words(score.label),
            *map(decimal, (score.precision, score.recall, score.f1, score.auc)),
            f"{score.support:,}",
        )
        for score in evaluation.per_class
    ]


def lift_table(evaluation: Evaluation) -> tuple[Sequence[str], list[Sequence[str]]]:
    """A header, and one row a decile."""
    positive = value_words(evaluation.positive)
    return ("decile", f"share {positive}", "lift", f"{positive} found so far"), [
        (str(at), percent(decile.rate, 1), f"{decile.lift:.2f}x", percent(decile.captured, 1))
        for at, decile in enumerate(evaluation.deciles, start=1)
    ]


def mistake_table(evaluation: Evaluation) -> tuple[Sequence[str], list[Sequence[str]]]:
    """A header, and the commonest mistakes: what stands in for a matrix too wide to read."""
    names = [value_words(label) for label in evaluation.labels]
    mistakes = sorted(
        (-count, actual, predicted)
        for actual, row in enumerate(evaluation.confusion)
        for predicted, count in enumerate(row)
        if count and actual != predicted
    )
    return ("actual", "predicted", "rows"), [
        (names[actual], names[predicted], f"{-count:,}")
        for count, actual, predicted in mistakes[:_MAX_CONFUSIONS]
    ]


def decimal(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"


def _classes_text(evaluation: Evaluation) -> str:
    header, rows = class_table(evaluation)
    if len(rows) <= _MAX_CLASSES:
        return aligned(header, rows)
    largest = sorted(range(len(rows)), key=lambda at: -evaluation.per_class[at].support)
    table = aligned(header, [rows[at] for at in largest[:_MAX_CLASSES]])
    return f"The {_MAX_CLASSES} largest of {len(rows):,} classes (--json has all):\n{table}"


def _confusion_text(evaluation: Evaluation) -> str:
    if len(evaluation.labels) > READABLE_MATRIX:
        header, rows = mistake_table(evaluation)
        title = "The commonest mistakes (--json has the whole confusion matrix):"
        return f"{title}\n{aligned(header, rows)}" if rows else ""
    names = [value_words(label) for label in evaluation.labels]
    matrix = [
        (name, *(f"{count:,}" for count in row))
        for name, row in zip(names, evaluation.confusion, strict=True)
    ]
    return "Confusion matrix:\n" + aligned(("actual \\ predicted", *names), matrix)


def _lift_text(evaluation: Evaluation) -> str:
    if not evaluation.deciles:
        return ""
    title = f"Rows in order of their probability of {value_words(evaluation.positive)}:"
    return f"{title}\n{aligned(*lift_table(evaluation))}"


def drift_text(drift: Drift) -> str:
    headline = _HEADLINES.get(drift.level, "The table shows no clear move from training.")
    movements = [("(predictions)", drift.predictions), *drift.columns.items()]
    header = ("", "drift", "PSI", "largest change", "training", "now")
    blocks = [
        f"{headline} It has {counted(drift.rows, 'row')}; training had {drift.training_rows:,}.",
        aligned(header, [_row(*each) for each in movements]),
        "\n".join(_unseen(*each) for each in drift.columns.items() if each[1].unseen_rows),
    ]
    if any(each.level is Level.UNKNOWN for each in drift.columns.values()):
        blocks.append("The imported model has no training counts for the columns marked unknown.")
    if drift.note:
        blocks.append(f"Note: {printable(drift.note)}")
    return "\n\n".join(block for block in blocks if block)


def _row(name: str, movement: Movement) -> tuple[str, ...]:
    psi = "-" if movement.psi is None else f"{movement.psi:.2f}"
    if (change := movement.largest_change) is None:
        return name, movement.level, psi, "", "", ""
    shares = percent(change.before, 1), percent(change.after, 1)
    return name, movement.level, psi, change.what, *shares


def _unseen(name: str, movement: Movement) -> str:
    named = [f"{value_words(value)} ({rows:,})" for value, rows in movement.unseen_values]
    if (rest := movement.unseen_rows - sum(rows for _, rows in movement.unseen_values)) > 0:
        named.append(f"others ({rest:,})")
    kind = "rare or unseen" if movement.is_pooled else "unseen"
    rows = counted(movement.unseen_rows, "row")
    return f"{printable(name)} has {kind} values in {rows}: {', '.join(named)}"
