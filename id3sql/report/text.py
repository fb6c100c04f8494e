"""A tree as plain text: its outline, its rules, its gains and one row's path."""

from collections.abc import Iterator
from textwrap import indent
from typing import Any

from id3sql.report.amounts import size_words
from id3sql.report.columns import aligned
from id3sql.report.labels import boosting_note, counted, cut_label, edge_label, node_label
from id3sql.tree import Explanation, Key, NodeView, Tree
from id3sql.tree.importance import entropy
from id3sql.tree.values import to_json
from id3sql.tree.words import percent, printable, value_words

_MAX_PROBABILITIES = 8
_GAIN_NAMES = {"gain": "gain", "gain-ratio": "gain ratio", "gini": "Gini gain"}


def tree_text(tree: Tree, max_depth: int | None = None, *, most_values: int | None = None) -> str:
    """One line per node, down to `max_depth`, with up to `most_values` values in a condition."""

    def lines(place: NodeView, branch: str, margin: str) -> Iterator[str]:
        label = node_label(tree, place)
        words = edge_label(tree, place, most_values) if place.parent else printable(tree.target)
        is_cut = bool(place.children) and max_depth is not None and place.depth >= max_depth
        answer = "" if place.children else f" → {label.title}"
        cut = f" … {cut_label(place)}" if is_cut else ""
        yield f"{branch}{words}{answer}  [{label.details}]{cut}"
        for child in () if is_cut else place.children:
            fork, rail = ("└─ ", "   ") if child is place.children[-1] else ("├─ ", "│  ")
            yield from lines(child, margin + fork, margin + rail)

    return _with_note(tree, "\n".join(lines(tree.places[0], "", "")))


def rules_text(tree: Tree) -> str:
    """One line per leaf, in the tree's order."""
    lines = []
    for place in tree.places:
        if not place.children:
            label = node_label(tree, place)
            lines.append(
                f"IF {tree.rule(place)} THEN {printable(tree.target)} = {label.title}"
                f"  [node {place.id}, {label.details}]"
            )
    return _with_note(tree, "\n".join(lines))


def gains_text(tree: Tree) -> str:
    """Each node's entropy, and what each candidate column would gain there."""
    name = (
        "share of the root's variance" if tree.regression else _GAIN_NAMES[tree.settings.criterion]
    )
    header = ("column", name, "")
    blocks = []
    for place in tree.places:
        node, label = place.node, node_label(tree, place)
        chosen = node.column if isinstance(node, Key) else None
        outcome = f"leaf {label.title}" if chosen is None else f"split on {printable(chosen)}"
        bits = "" if tree.regression else f" entropy {entropy(node.counts):.3f} bits;"
        block = [
            f"node {place.id}: {tree.rule(place, most_values=6)}",
            f"  {label.details};{bits} {outcome}",
        ]
        if node.gains:
            ranked = sorted(node.gains.items(), key=lambda item: -round(item[1], 9))
            rows = [
                (column, f"{gain:z.3f}", "← chosen" if column == chosen else "")
                for column, gain in ranked
            ]
            block.append(indent(aligned(header, rows), "    "))
        blocks.append("\n".join(block))
    return _with_note(tree, "\n\n".join(blocks))


def _with_note(tree: Tree, text: str) -> str:
    return f"{text}\n\n{boosting_note(tree)}" if tree.boosting else text


def explanation_document(explanation: Explanation) -> dict[str, Any]:
    probabilities = explanation.probabilities
    return {
        "prediction": to_json(explanation.label),
        "confidence": probabilities.get(explanation.label),
        "probabilities": {str(to_json(label)): share for label, share in probabilities.items()},
        "node_id": explanation.node_id,
        "rule": explanation.rule,
        "rows": explanation.rows,
        "spread": explanation.spread,
        "boosted": explanation.is_boosted,
        "unmatched": explanation.unmatched,
        "reasons": list(explanation.reasons),
        "reasons_for": to_json(explanation.reasons_for),
    }


def explanation_text(explanation: Explanation) -> str:
    """The answer for one row, the rule behind it, and the likeliest classes."""
    probabilities = explanation.probabilities
    tests = explanation.conditions
    lines = [explanation.answer]
    if explanation.is_boosted:
        lines.append(
            "  That is from the sum of all trees. The rule and reasons are the readable one's."
        )
    lines += [f"  {'    and' if at else 'because'} {test}" for at, test in enumerate(tests)]
    rows = counted(explanation.rows, "training row")
    spread = (
        "" if explanation.spread is None else f", with a spread of {size_words(explanation.spread)}"
    )
    lines.append(f"  The rule covers {rows} (node {explanation.node_id}){spread}.")
    if explanation.unmatched is not None:
        lines.append(
            f"  The tree has no branch for this value of {printable(explanation.unmatched)},"
            " so the answer comes from all of those rows."
        )
    if explanation.reasons:
        label = value_words(explanation.reasons_for)
        lines += [
            "",
            f"What raised {'the probability of ' * bool(probabilities)}{label}, strongest first:",
        ]
        lines += [f"  {at}. {each}" for at, each in enumerate(explanation.reasons, 1)]
    if not probabilities:
        return "\n".join(lines)
    ranked = sorted(probabilities.items(), key=lambda item: -item[1])
    table = [(value_words(label), percent(share, 1)) for label, share in ranked]
    if len(ranked) > _MAX_PROBABILITIES + 1:
        rest = [share for _, share in ranked[_MAX_PROBABILITIES:]]
        table[_MAX_PROBABILITIES:] = [(f"{len(rest):,} others", percent(sum(rest), 1))]
    return "\n".join([*lines, "", aligned(("class", "probability"), table)])
