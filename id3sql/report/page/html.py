"""A tree as one self-contained web page."""

import base64
import hashlib
import re
from importlib.resources import files
from typing import Any

from id3sql.evaluation.amounts import RegressionEvaluation
from id3sql.evaluation.evaluate import training_evaluation
from id3sql.evaluation.metrics import Evaluation
from id3sql.evaluation.stored import AnyEvaluation, fair_evaluations
from id3sql.report import evaluation as tables
from id3sql.report.amounts import amount_figures
from id3sql.report.labels import boosting_note, counted, shape_label
from id3sql.report.legend import Legend
from id3sql.report.page.data import page_data
from id3sql.report.segments import combined_lines, rate_name, segment_table, segments_heading
from id3sql.report.summary import decision_text, latest_rows_text, leakage_warnings, training_notes
from id3sql.report.thresholds import calibration_table
from id3sql.tree import Tree
from id3sql.tree.segments import segments
from id3sql.tree.words import percent, printable, value_words

_WIDEST_MATRIX = 40
_REFERENCE = re.compile(r"\w[\w.-]*(@\w+)?")
_SCRIPTS = (
    "model.js",
    "codes.js",
    "boosting.js",
    "outline.js",
    "filters.js",
    "rules.js",
    "form.js",
    "slider.js",
    "page.js",
)


def tree_html(tree: Tree, *, title: str, evaluation: AnyEvaluation | None = None) -> str:
    """The page. Without `evaluation` it has the tree's stored one, else its training figures."""
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(
        counted=counted, percent=percent, printable=printable, words=value_words
    )
    legend, evaluation = Legend(tree), evaluation or _own_evaluation(tree)
    found = segments(tree)
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    return environment.from_string(_asset("page.jinja")).render(
        title=title,
        model=title if title != tree.target and _REFERENCE.fullmatch(title) else "MODEL",
        tree=tree,
        shape=shape_label(tree),
        legend=legend.entries,
        warnings=leakage_warnings(tree),
        notes=training_notes(tree),
        importances=tree.importances,
        decision=decision_text(tree),
        latest=latest_rows_text(tree),
        segments=found,
        segments_heading=segments_heading(found),
        combined=combined_lines(found),
        segment_table=segment_table(found),
        figures=_figures(tree, evaluation),
        boosting=boosting_note(tree),
        rate=rate_name(found),
        evaluation=evaluation,
        optimism=tables.OPTIMISM if evaluation.basis.is_optimistic else None,
        **(_class_tables(evaluation, legend) if isinstance(evaluation, Evaluation) else {}),
        data=page_data(tree, legend, evaluation),
        style="\n".join(map(_asset, ("page.css", "media.css"))),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _own_evaluation(tree: Tree) -> AnyEvaluation:
    return next(iter(fair_evaluations(tree)), None) or training_evaluation(tree)


def _figures(tree: Tree, evaluation: AnyEvaluation) -> list[tuple[str, str, str]]:
    """A rare class leads, also where it is not the positive one."""
    if isinstance(evaluation, RegressionEvaluation):
        return amount_figures(evaluation)
    figures = tables.headline_figures(evaluation)
    if tree.rare_class in (None, tree.positive):
        return figures
    score = evaluation.score(tree.classes[tree.rare_class or 0])
    label = value_words(score.label)
    return [
        ("AUC", tables.decimal(score.auc), f"for {label}; 0.5 is chance"),
        ("recall", percent(score.recall), f"of {label} is predicted"),
        ("precision", percent(score.precision), f"of those predicted are {label}"),
        *(each for each in figures if each[0] in ("accuracy", "baseline", "log-loss")),
    ]


def _class_tables(evaluation: Evaluation, legend: Legend) -> dict[str, Any]:
    labels, colours = len(evaluation.labels), legend.distinct_colours(evaluation.roc)
    return {
        "calibration": calibration_table(evaluation),
        "classes": tables.class_table(evaluation),
        "lift": tables.lift_table(evaluation),
        "has_matrix": labels <= _WIDEST_MATRIX,
        "mistakes": tables.mistake_table(evaluation) if labels > tables.READABLE_MATRIX else None,
        "curves": [
            (
                value_words(label),
                colour,
                tables.decimal(evaluation.score(label).auc),
                curve,
            )
            for (label, curve), colour in zip(evaluation.roc.items(), colours, strict=True)
        ],
    }


def _asset(name: str) -> str:
    return files("id3sql.report.page").joinpath(name).read_text(encoding="utf-8")
