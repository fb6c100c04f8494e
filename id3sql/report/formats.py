"""A tree in any of the formats that need no database."""

import json
from collections.abc import Callable

from id3sql.errors import UsageError, did_you_mean
from id3sql.report.dot import tree_dot
from id3sql.report.svg import tree_svg
from id3sql.report.text import gains_text, rules_text, tree_text
from id3sql.tree import Tree
from id3sql.tree.document import to_document


def render(tree: Tree, format: str = "text", *, title: str | None = None) -> str:
    """As `text`, `rules`, `gains`, `json`, `dot`, `svg` or `html`. The title is the page's."""

    def page(tree: Tree) -> str:
        from id3sql.report.html import tree_html  # Jinja loads only for a page

        return tree_html(tree, title=title or tree.target)

    renderers: dict[str, Callable[[Tree], str]] = {
        "text": tree_text,
        "rules": rules_text,
        "gains": gains_text,
        "json": _json,
        "dot": tree_dot,
        "svg": tree_svg,
        "html": page,
    }
    if format not in renderers:
        raise UsageError(f"There is no format {format!r}. {did_you_mean(format, renderers)}")
    return renderers[format](tree)


def _json(tree: Tree) -> str:
    return json.dumps(to_document(tree), ensure_ascii=False, allow_nan=False)
