"""A plain table for the terminal."""

import re
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from id3sql.tree.words import printable

_FIGURE = re.compile(r"([-+<>]?\d[\d,]*(\.\d+)?[%x]?|-)?")


def aligned(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns two spaces apart, with figures to the right. An empty header prints no line.

    A cell is shown by `str`, and None as nothing.
    """
    body = [["" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    lines = [[printable(title) for title in header], *body] if header else body
    columns = []
    for cells in zip(*lines, strict=True):
        widths = [cell_len(cell) for cell in cells]
        widest = max(widths)
        is_figures = all(map(_FIGURE.fullmatch, cells[bool(header) :]))
        columns.append(
            [
                " " * (widest - width) + cell if is_figures else cell + " " * (widest - width)
                for cell, width in zip(cells, widths, strict=True)
            ]
        )
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
