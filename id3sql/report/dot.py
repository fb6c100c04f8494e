"""A tree in Graphviz's DOT language."""

from html import escape

from id3sql.report.labels import boosting_note, edge_label, node_label, shape_label
from id3sql.report.legend import Legend, tint
from id3sql.report.lettering import wrapped
from id3sql.tree import NodeView, Tree
from id3sql.tree.words import printable, shortened

_BAR_WIDTH = 100


def tree_dot(tree: Tree) -> str:
    legend = Legend(tree)
    lines = [
        "digraph tree {",
        "  graph [fontname=Helvetica, labelloc=t, nodesep=0.4, ordering=out]",
        f"  label=<{_heading(tree, legend)}>",
        '  node [fontname=Helvetica, fontsize=11, shape=box, style="rounded,filled"]',
        '  edge [fontname=Helvetica, fontsize=11, color="#8a94a2", arrowsize=0.6]',
    ]
    for place in tree.places:
        colour = legend.colour(place.label)
        fill, line = ("#ffffff", "#8a94a2") if place.children else (tint(colour), colour)
        label = _node(tree, place, legend)
        lines.append(f'  {place.id} [color="{line}", fillcolor="{fill}", label=<{label}>]')
        if place.parent:
            condition = _text(edge_label(tree, place, 6))
            lines.append(f"  {place.parent.id} -> {place.id} [label=<{condition}>]")
    return "\n".join([*lines, "}"])


def _heading(tree: Tree, legend: Legend) -> str:
    entries = "".join(
        f'<td bgcolor="{colour}" width="16"></td><td>{_text(shortened(name, 28))}</td>'
        for name, colour in legend.entries
    )
    title = _text(f"Tree for {printable(tree.target)}")
    key = _table(f"<tr>{entries}</tr>", 'cellpadding="5"')
    return _stack(f"<b>{title}</b>", shape_label(tree), *filter(None, [boosting_note(tree)]), key)


def _node(tree: Tree, place: NodeView, legend: Legend) -> str:
    label = node_label(tree, place)
    widths = [(colour, max(1, round(share * _BAR_WIDTH))) for colour, share in legend.bar(place)]
    cells = "".join(
        f'<td bgcolor="{colour}" width="{width}" height="8"></td>' for colour, width in widths
    )
    # Graphviz would share spare width equally among the cells, which misdraws the shares.
    size = f'fixedsize="true" width="{sum(width for _, width in widths)}" height="8"'
    bar = _table(f"<tr>{cells}</tr>", f'cellpadding="0" {size}')
    mix = ", ".join(shortened(share, 32) for share in label.shares)
    return _stack(f"<b>{_text(label.title)}</b>", bar, label.size, _text(mix))


def _stack(*cells: str) -> str:
    return _table("".join(f"<tr><td>{cell}</td></tr>" for cell in cells), 'cellpadding="2"')


def _table(rows: str, attributes: str) -> str:
    return f'<table border="0" cellspacing="0" {attributes}>{rows}</table>'


def _text(text: str) -> str:
    """Graphviz reads backslash escapes such as \\N even inside its HTML-like labels."""
    lines = (escape(line, quote=False).replace("\\", "\\\\") for line in wrapped(text, 180, 11))
    return "<br/>".join(lines).replace("]", "&#93;")  # older versions fail on a lone bracket
