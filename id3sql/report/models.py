"""Models as text: their versions, how two differ, and the gate's verdict."""

import json
from collections.abc import Sequence
from textwrap import indent, shorten

from id3sql.evaluation.comparison import (
    MEASURE_NAMES,
    Verdict,
    rows_words,
)
from id3sql.evaluation.diff import Difference, RuleChange
from id3sql.report.amounts import size_words
from id3sql.report.columns import aligned
from id3sql.report.labels import counted
from id3sql.store import Model, Version
from id3sql.table.source import source_title
from id3sql.tree.words import percent, printable, value_words

_FACTS = ("target", "rows", "leaves", "depth", "saved (UTC)", "trained on")
_MAX_CHANGES = 12
_MAX_RULES_PER_KIND = 10
_MARKS = {"relabelled": "~", "removed": "-", "added": "+"}


def models_text(models: Sequence[Model]) -> str:
    """A line a model, with the facts of its live version."""
    if not models:
        return "There are no models yet. Train one with `id3sql train`."
    rows = [
        (each.name, each.live.number, each.latest.number, *_facts(each.live)) for each in models
    ]
    return aligned(("model", "live", "latest", *_FACTS), rows)


def versions_text(model: Model) -> str:
    rows = [(each, "live" if each.is_live else "", *_facts(each)) for each in model.versions]
    return aligned(("version", "", *_FACTS), rows)


def _facts(version: Version) -> tuple[object, ...]:
    source = version.source or "(imported, or a frame)"
    source += f" where {version.where}" if version.where else ""
    return (
        version.target,
        f"{version.rows:,}",
        f"{version.leaves:,}",
        version.depth,
        f"{version.created_at:%Y-%m-%d %H:%M}",
        shorten(source, 70, placeholder=" …"),
    )


def verdict_text(verdict: Verdict, live: str, candidate: str) -> str:
    """The figures of the two versions, which have these names."""
    if (comparison := verdict.comparison) is None:
        return verdict.note or ""
    figures = [
        (MEASURE_NAMES[name], f"{each.live:.3f}", f"{each.candidate:.3f}", f"{each.margin:.3f}")
        for name, each in comparison.measures.items()
    ]
    [(name, others)] = comparison.unjudged.items()
    shown = map(size_words, others) if name == "rmse" else (f"{each:.3f}" for each in others)
    table = [*figures, (f"{name.replace('rmse', 'RMSE')} (not judged)", *shown, "")]
    lines = [
        f"Compared on {rows_words(comparison)}:",
        aligned(("", live, candidate, "margin"), table),
    ]
    if verdict.note:
        lines.append(verdict.note)
    if comparison.is_adjusted:
        lines.append("The judged figures are lowered by what each version has memorised.")
    if not comparison.is_fair:
        lines.append(
            "Too few rows are known to be new to both. For a fair comparison, hold more out with"
            " --holdout, or name other rows with --table."
        )
    return "\n".join(lines)


def difference_text(difference: Difference) -> str:
    blocks = [
        f"From {difference.old} to {difference.new}",
        _answers(difference),
        _settings(difference),
        _rules(difference),
    ]
    return "\n\n".join(block for block in blocks if block)


def _answers(difference: Difference) -> str:
    rows, changed = difference.rows, difference.rows_changed
    if rows is None or changed is None:
        return f"Rows were not counted. {difference.note}"
    share = percent(changed / max(rows, 1), 1)
    title = source_title(difference.table or "")
    lines = [f"{changed:,} of {counted(rows, 'row')} in {title} change prediction ({share})."]
    if (amounts := difference.amounts) and changed:
        lines.append(
            f"A row's prediction moves by {size_words(amounts.mean_absolute)} on average, and their"
            f" mean by {size_words(amounts.mean)}."
        )
    if changes := difference.changes:
        table = [(value_words(a), value_words(b), f"{n:,}") for a, b, n in changes[:_MAX_CHANGES]]
        lines.append(indent(aligned(("from", "to", "rows"), table), "  "))
    if len(changes) > _MAX_CHANGES:
        lines.append(f"  and {len(changes) - _MAX_CHANGES:,} more; --json has them all")
    return "\n".join(lines)


def _settings(difference: Difference) -> str:
    lines = [
        f"{name}: " + " → ".join(json.dumps(each, ensure_ascii=False) for each in values)
        for name, values in difference.settings.items()
    ]
    if difference.columns_added:
        lines.append(f"Columns now used: {', '.join(difference.columns_added)}")
    if difference.columns_removed:
        lines.append(f"Columns no longer used: {', '.join(difference.columns_removed)}")
    return "\n".join(map(printable, lines))


def _rules(difference: Difference) -> str:
    kinds = {kind: [each for each in difference.rules if each.change == kind] for kind in _MARKS}
    tally = ", ".join(f"{len(rules):,} {kind}" for kind, rules in kinds.items())
    whose = " of the readable trees" * difference.is_boosted
    lines = [f"Rules{whose}: {difference.rules_unchanged:,} unchanged, {tally}"]
    for kind, rules in kinds.items():
        lines += [f"{_MARKS[kind]} {_rule(each)}" for each in rules[:_MAX_RULES_PER_KIND]]
        if len(rules) > _MAX_RULES_PER_KIND:
            more = len(rules) - _MAX_RULES_PER_KIND
            lines.append(f"{_MARKS[kind]} and {more:,} more on fewer rows; --json has them all")
    return "\n".join(lines)


def _rule(change: RuleChange) -> str:
    labels = (
        f"{each:.7g}" if isinstance(each, float) else value_words(each)
        for each in (change.old, change.new)
        if each is not None
    )
    return f"IF {change.rule} THEN {' → '.join(labels)}  [{counted(change.rows, 'row')}]"
