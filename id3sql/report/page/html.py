"""A tree as one self-contained web page."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from id3sql.evaluation.evaluate import stored_evaluations, training_evaluation
from id3sql.evaluation.metrics import Evaluation
from id3sql.report import evaluation as tables
from id3sql.report.labels import counted, percent, shape_label
from id3sql.report.legend import Legend
from id3sql.report.page.data import page_data
from id3sql.report.summary import leakage_warnings, training_notes
from id3sql.tree import Tree
from id3sql.tree.words import printable, value_words

_WIDEST_MATRIX = 40
_SCRIPTS = ("model.js", "codes.js", "outline.js", "rules.js", "form.js", "page.js")


def tree_html(tree: Tree, *, title: str, evaluation: Evaluation | None = None) -> str:
    """The page. Without `evaluation` it has the tree's stored one, else its training figures."""
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(
        counted=counted, percent=percent, printable=printable, words=value_words
    )
    legend = Legend(tree)
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    return environment.from_string(_asset("page.jinja")).render(
        title=title,
        tree=tree,
        shape=shape_label(tree),
        legend=legend.entries,
        warnings=leakage_warnings(tree),
        notes=training_notes(tree),
        importances=tree.importances,
        **_evaluation_context(evaluation or _own_evaluation(tree), legend),
        data=page_data(tree, legend),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _own_evaluation(tree: Tree) -> Evaluation:
    fair = (each for each in stored_evaluations(tree) if not each.basis.is_optimistic)
    return next(fair, None) or training_evaluation(tree)


def _evaluation_context(evaluation: Evaluation, legend: Legend) -> dict[str, Any]:
    labels = len(evaluation.labels)
    return {
        "evaluation": evaluation,
        "optimism": tables.OPTIMISM if evaluation.basis.is_optimistic else None,
        "figures": tables.headline_figures(evaluation),
        "classes": tables.class_table(evaluation),
        "lift": tables.lift_table(evaluation),
        "has_matrix": labels <= _WIDEST_MATRIX,
        "mistakes": tables.mistake_table(evaluation) if labels > tables.READABLE_MATRIX else None,
        "curves": [
            (
                value_words(label),
                legend.colour(label),
                tables.decimal(evaluation.score(label).auc),
                curve,
            )
            for label, curve in evaluation.roc.items()
        ],
    }


def _asset(name: str) -> str:
    return files("id3sql.report.page").joinpath(name).read_text(encoding="utf-8")
