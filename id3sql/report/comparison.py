"""The gate's verdict on a promotion, as text."""

from id3sql.report.columns import aligned
from id3sql.scoring.comparison import Comparison, Verdict, gives_one_answer

_NAMES = {"balanced_accuracy": "balanced accuracy", "auc": "AUC"}


def shortfall_words(comparison: Comparison) -> str:
    """Why a candidate is clearly worse."""
    gaps = " and ".join(
        f"{_NAMES[name]} {measure.candidate:.3f} against {measure.live:.3f}"
        for name, measure in comparison.measures.items()
        if measure.is_worse
    )
    adjusted = ", less what each has memorised" if comparison.is_adjusted else ""
    words = f"It is clearly worse on {_rows(comparison)}: {gaps}{adjusted}."
    if gives_one_answer(comparison.candidate) and not gives_one_answer(comparison.live):
        return f"{words} It gives every row the same label: check for late or missing labels."
    return words


def verdict_text(verdict: Verdict, live: str, candidate: str) -> str:
    """The figures of the two versions, which have these names."""
    if (comparison := verdict.comparison) is None:
        return verdict.note or ""
    figures = [
        (_NAMES[name], f"{each.live:.3f}", f"{each.candidate:.3f}", f"{each.margin:.3f}")
        for name, each in comparison.measures.items()
    ]
    accuracies = (f"{each.accuracy:.3f}" for each in (comparison.live, comparison.candidate))
    table = [*figures, ("accuracy (not judged)", *accuracies, "")]
    lines = [f"Compared on {_rows(comparison)}:", aligned(("", live, candidate, "margin"), table)]
    if comparison.is_adjusted:
        lines.append("The judged figures are lowered by what each version has memorised.")
    if not comparison.is_fair:
        lines.append("For a fair comparison, train with --holdout or name other rows with --table.")
    return "\n".join(lines)


def _rows(comparison: Comparison) -> str:
    return f"{comparison.rows:,} {comparison.rows_in_words}"
