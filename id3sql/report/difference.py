"""The difference between two versions, as text."""

import json
from textwrap import indent

from id3sql.report.columns import aligned
from id3sql.report.labels import counted, percent
from id3sql.scoring.difference import Difference, RuleChange
from id3sql.table.source import source_title
from id3sql.tree.words import printable, value_words

_MOST_CHANGES = 12
_MOST_RULES_A_KIND = 10
_MARKS = {"relabelled": "~", "removed": "-", "added": "+"}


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
    if changes := difference.changes:
        table = [(value_words(a), value_words(b), f"{n:,}") for a, b, n in changes[:_MOST_CHANGES]]
        lines.append(indent(aligned(("from", "to", "rows"), table), "  "))
    if len(changes) > _MOST_CHANGES:
        lines.append(f"  and {len(changes) - _MOST_CHANGES:,} more; --json has them all")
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
    lines = [f"Rules: {difference.rules_unchanged:,} unchanged, {tally}"]
    for kind, rules in kinds.items():
        lines += [f"{_MARKS[kind]} {_rule(each)}" for each in rules[:_MOST_RULES_A_KIND]]
        if len(rules) > _MOST_RULES_A_KIND:
            more = len(rules) - _MOST_RULES_A_KIND
            lines.append(f"{_MARKS[kind]} and {more:,} more on fewer rows; --json has them all")
    return "\n".join(lines)


def _rule(change: RuleChange) -> str:
    labels = (value_words(each) for each in (change.old, change.new) if each is not None)
    return f"IF {change.rule} THEN {' → '.join(labels)}  [{counted(change.rows, 'row')}]"
