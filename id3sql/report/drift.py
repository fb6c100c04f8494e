"""Drift as text."""

from id3sql.report.columns import aligned
from id3sql.report.labels import counted, percent
from id3sql.scoring.drift import Drift, Movement
from id3sql.scoring.shift import Level
from id3sql.tree.words import printable, value_words

_HEADLINES = {
    Level.FAR: "The table has moved far from training.",
    Level.MOVED: "The table has moved from training.",
}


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
