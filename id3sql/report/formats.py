"""A tree in any of the formats that need no database."""

import json
from collections.abc import Callable

from id3sql.arguments import checked
from id3sql.errors import UsageError, check_known
from id3sql.report.dot import tree_dot
from id3sql.report.summary import summary_text
from id3sql.report.svg import tree_svg
from id3sql.report.text import gains_text, rules_text, tree_text
from id3sql.tree import Tree
from id3sql.tree.serialization import to_document


@checked
def render(
    tree: Tree, format: str = "text", *, title: str | None = None, max_depth: int | None = None
) -> str:
    """As `text`, `summary`, `rules`, `gains`, `json`, `dot`, `svg` or `html`.

    The title is the page's. `max_depth` cuts `text` and `svg` off below that many tests.
    """

    def page(tree: Tree) -> str:
        from id3sql.report.page.html import tree_html

        return tree_html(tree, title=title or tree.target)

    renderers: dict[str, Callable[[Tree], str]] = {
        "text": lambda tree: tree_text(tree, max_depth),
        "summary": summary_text,
        "rules": rules_text,
        "gains": gains_text,
        "json": _json,
        "dot": tree_dot,
        "svg": lambda tree: tree_svg(tree, max_depth),
        "html": page,
    }
    check_known("format", [format], renderers)
    if max_depth is not None and format not in ("text", "svg"):
        raise UsageError("--max-depth goes only with the formats text and svg.")
    if max_depth is not None and max_depth < 0:
        raise UsageError(f"--max-depth must be 0 or more, not {max_depth}.")
    return renderers[format](tree)


def _json(tree: Tree) -> str:
    return json.dumps(to_document(tree), ensure_ascii=False, allow_nan=False)
