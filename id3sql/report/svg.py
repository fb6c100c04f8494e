"""A tree as an SVG picture. It has no ids or style sheet, so many can share one notebook."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape

from id3sql.report.labels import (
    boosting_note,
    counted,
    cut_label,
    edge_label,
    node_label,
    shape_label,
)
from id3sql.report.layout import Box, arrange, levels
from id3sql.report.legend import Legend, tint
from id3sql.report.lettering import packed, text_width, wrapped
from id3sql.tree import NodeView, Tree
from id3sql.tree.words import printable, shortened

_INK, _FAINT, _LINE = "#1c2430", "#556070", "#a3adba"
_SIZE, _TITLE_SIZE, _LEADING = 11, 13, 15
_BOLD = 1.16  # how much wider bold text is
_TEXT_WIDTH, _PADDING, _BAR = 170, 8, 8
_MARGIN, _GAP, _FORK = 20, 12, 30
_NOTEBOOK_ENDS = 10

_Shown = Mapping[int, Sequence[NodeView]]
"""The children to draw, by their parent's id."""


@dataclass(frozen=True, slots=True)
class _Card:
    """A node's text, broken into lines."""

    place: NodeView
    edge: list[str]
    title: list[str]
    details: list[str]
    cut: list[str]
    tooltip: str

    @property
    def width(self) -> float:
        title = (text_width(line, _TITLE_SIZE * _BOLD) for line in self.title)
        rest = (text_width(line, _SIZE) for line in self.details + self.cut)
        return max(64, *title, *rest) + 2 * _PADDING

    @property
    def height(self) -> float:
        return len(self.title + self.details + self.cut) * _LEADING + _BAR + 2 * _PADDING + 6


def tree_svg(tree: Tree, max_depth: int | None = None) -> str:
    """The whole tree, or its levels down to `max_depth`."""
    limit = tree.depth if max_depth is None else max_depth
    return _picture(tree, {each.id: each.children for each in tree.places if each.depth < limit})


def notebook_svg(tree: Tree) -> str:
    """The largest nodes, as many as stay readable in a notebook's cell."""
    root = tree.places[0]
    largest = sorted(root.children, key=lambda child: -child.rows)[:_NOTEBOOK_ENDS]
    shown = {root.id: sorted(largest, key=lambda child: child.id)}
    ends = len(largest)
    waiting = sorted((-child.rows, child.id) for child in largest)
    while waiting:
        place = tree.places[heapq.heappop(waiting)[1]]
        if place.children and ends + len(place.children) - 1 <= _NOTEBOOK_ENDS:
            shown[place.id] = place.children
            ends += len(place.children) - 1
            for child in place.children:
                heapq.heappush(waiting, (-child.rows, child.id))
            if len(shown) == _NOTEBOOK_ENDS:
                break
    return _picture(tree, shown, style="max-width:100%;height:auto;")


def _picture(tree: Tree, shown: _Shown, style: str = "") -> str:
    legend = Legend(tree)
    root = _box(tree, tree.places[0], shown)
    tree_width = arrange(root, _GAP)
    rows = list(levels(root))
    width = max(tree_width, 420)
    name = f"Tree for {printable(tree.target)}"
    about = shape_label(tree)
    if (drawn := sum(map(len, rows))) < len(tree.places):
        about += f". Showing {drawn:,} of {len(tree.places):,} nodes; the HTML page has them all."
    if note := boosting_note(tree):
        about = f"{about.removesuffix('.')}. {note}"
    parts, top = _heading(name, about, legend, width)
    parts.append(f'<g transform="translate({(width - tree_width) / 2:.1f})" text-anchor="middle">')
    forks: list[tuple[Box[_Card], float]] = []
    for row in rows:
        fork_end = top
        top += max(len(box.content.edge) for box in row) * _LEADING + (12 if forks else 0)
        for parent, bottom in forks:
            parts += (_edge(parent.x, bottom, child, fork_end, top) for child in parent.children)
        parts += (_node(box.content, box.x, top, legend) for box in row)
        forks = [(box, top + box.content.height) for box in row]
        top = max(bottom for _, bottom in forks) + _FORK
    width, height = round(width + 2 * _MARGIN), round(top - _FORK + 2 * _MARGIN)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="0 0 {width} {height}" role="img" aria-label="{escape(name)}"'
            f' font-family="Helvetica, Arial, sans-serif" font-size="{_SIZE}" fill="{_INK}"'
            f' style="{style}">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            f'<g transform="translate({_MARGIN} {_MARGIN})">',
            *parts,
            "</g></g></svg>",
        ]
    )


def _box(tree: Tree, place: NodeView, shown: _Shown) -> Box[_Card]:
    label, children = node_label(tree, place), shown.get(place.id, ())
    cut = []
    if hidden := len(place.children) - len(children):
        more = counted(hidden, "more branch", "more branches")
        cut = [f"+ {more}" if children else f"+ {cut_label(place)}"]
    shares = [f"{shortened(share, 32)}, " for share in label.shares]
    mix = [line.removesuffix(", ").removesuffix(",") for line in packed(shares, _TEXT_WIDTH, _SIZE)]
    card = _Card(
        place=place,
        edge=wrapped(edge_label(tree, place, 6), _TEXT_WIDTH, _SIZE) if place.parent else [],
        title=wrapped(label.title, _TEXT_WIDTH * 1.3, _TITLE_SIZE * _BOLD),
        details=[label.size, *mix],
        cut=cut,
        tooltip=f"node {place.id}: {edge_label(tree, place, 100)}\n{label.title} {label.details}",
    )
    width = max([card.width, *(text_width(line, _SIZE) for line in card.edge)])
    return Box(card, width, [_box(tree, child, shown) for child in children])


def _heading(name: str, about: str, legend: Legend, width: float) -> tuple[list[str], float]:
    """The title and the legend, and the height that they take."""
    width = min(width, 900)
    title, subtitle = wrapped(name, width, 16 * _BOLD), wrapped(about, width, _SIZE)
    y = len(title) * 21
    parts = [
        *_lines(title, 0, 0, 'font-size="16" font-weight="bold"', leading=21),
        *_lines(subtitle, 0, y, f'fill="{_FAINT}"'),
    ]
    x, y = 0.0, y + len(subtitle) * _LEADING + 8
    for entry, colour in legend.entries:
        text = shortened(entry, 28)
        needed = 16 + text_width(text, _SIZE)
        if x and x + needed > width:
            x, y = 0, y + _LEADING + 3
        parts.append(_rect(x, y + 2, 11, 11, f'rx="2" fill="{colour}"'))
        parts += _lines([text], x + 16, y)
        x += needed + _GAP
    return parts, y + _LEADING + 14


def _edge(x: float, bottom: float, child: Box[_Card], fork_end: float, top: float) -> str:
    """A line from the parent that runs beside no text: its condition sits in a gap in it."""
    lines = child.content.edge
    text_top = top - 10 - len(lines) * _LEADING
    rail, turn = fork_end - _FORK / 2, max(-8, min(8, child.x - x))
    path = (
        f"M{x:.1f} {bottom}V{rail}H{child.x - turn:.1f}q{turn:.1f} 0 {turn:.1f} 8V{text_top - 2}"
        f"M{child.x:.1f} {top - 8}V{top}"
    )
    line = f'<path d="{path}" fill="none" stroke="{_LINE}" stroke-width="1.25"/>'
    return line + "".join(_lines(lines, child.x, text_top))


def _node(card: _Card, x: float, top: float, legend: Legend) -> str:
    place, width = card.place, card.width
    colour = legend.colour(place.label)
    fill, stroke = ("#fff", _LINE) if place.children else (tint(colour), colour)
    dashes = ' stroke-dasharray="4 3"' if card.cut else ""
    paint = f'rx="7" fill="{fill}" stroke="{stroke}"{dashes}'
    y = top + _PADDING
    parts = [
        f'<g data-node="{place.id}"><title>{escape(card.tooltip)}</title>',
        _rect(x - width / 2, top, width, card.height, paint),
        *_lines(card.title, x, y, f'font-size="{_TITLE_SIZE}" font-weight="bold"'),
    ]
    y += len(card.title) * _LEADING + 4
    left, span = x - width / 2 + _PADDING, width - 2 * _PADDING
    for part_colour, share in legend.bar(place):
        parts.append(_rect(left, y, span * share, _BAR, f'fill="{part_colour}"'))
        left += span * share
    y += _BAR + 4
    parts += _lines(card.details, x, y, f'fill="{_FAINT}"')
    parts += _lines(card.cut, x, y + len(card.details) * _LEADING, 'font-style="italic"')
    return "".join(parts) + "</g>"


def _rect(x: float, y: float, width: float, height: float, paint: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {paint}/>'


def _lines(
    lines: Sequence[str], x: float, top: float, paint: str = "", leading: int = _LEADING
) -> Iterator[str]:
    for number, line in enumerate(lines, start=1):
        spaces = ' xml:space="preserve"' if "  " in line else ""
        y = top + number * leading - 4
        yield f'<text x="{x:.1f}" y="{y:.1f}" {paint}{spaces}>{escape(line)}</text>'
