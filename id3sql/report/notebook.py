"""Results in a notebook: a chart above the command's own text. It needs no script or widget."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from id3sql.evaluation.amounts import RegressionEvaluation
from id3sql.evaluation.drift import FAR_PSI, Drift
from id3sql.evaluation.metrics import Evaluation
from id3sql.report.amounts import size_words
from id3sql.report.segments import rate_name
from id3sql.report.summary import leakage_warnings, left_out_text, training_notes
from id3sql.report.svg import notebook_svg
from id3sql.tree import Tree
from id3sql.tree.segments import Segments
from id3sql.tree.words import percent, printable, value_words

_MAX_BARS = 20
_BLUE, _GREY = "#0072b2", "#999"


class _Bar(NamedTuple):
    name: str
    length: float
    words: str
    colour: str = _BLUE


def result_html(result: object) -> str:
    title, bars = _chart(result)
    least = FAR_PSI if isinstance(result, Drift) else 0  # or a slight drift would fill the chart
    return _as_it_is(_bars_html(title, bars[:_MAX_BARS], least) + _pre(str(result)))


def tree_html(tree: Tree) -> str:
    """With what the summary of `id3sql train` would have warned of."""
    lines = [f"Warning: {each}" for each in leakage_warnings(tree)]
    lines += [f"Note: {each}" for each in training_notes(tree)]
    notes = "".join(f"<p>{escape(each)}</p>" for each in lines)
    return _as_it_is(notebook_svg(tree) + notes + _pre(left_out_text(tree)))


def _chart(result: object) -> tuple[str, list[_Bar]]:
    """A grey bar is the one to compare the others with."""
    match result:
        case Evaluation(deciles=deciles) if deciles:
            bars = [_share(f"decile {at}", each.rate) for at, each in enumerate(deciles, 1)]
            return f"Share of {value_words(result.positive)}, by the model's order", bars
        case Evaluation():
            largest = sorted(result.per_class, key=lambda each: -each.support)
            return "Recall", [_share(value_words(each.label), each.recall) for each in largest]
        case RegressionEvaluation(rmse=rmse, baseline_rmse=guess):
            model = _Bar("the model", rmse, size_words(rmse))
            return "RMSE", [model, _Bar("guessing the mean", guess, size_words(guess), _GREY)]
        case Drift():
            moves = [("(predictions)", result.predictions), *result.columns.items()]
            known = ((printable(name), each.psi, each.level) for name, each in moves)
            bars = [
                _Bar(n, psi, f"{psi:.2f}, {level}") for n, psi, level in known if psi is not None
            ]
            return "Population stability index", bars
        case Segments() if result:
            words = size_words if result.positives is None else percent
            bars = [_Bar(each.rule, each.rate, words(each.rate)) for each in result]
            whole = _Bar("all rows", result.rate, words(result.rate), _GREY)
            return rate_name(result).capitalize(), [whole, *bars]
    return "", []


def _share(name: str, share: float) -> _Bar:
    return _Bar(name, share, percent(share, 1))


def _bars_html(title: str, bars: Sequence[_Bar], least_span: float) -> str:
    if not bars:
        return ""
    low, high = min(0, *(bar.length for bar in bars)), max(0, *(bar.length for bar in bars))
    span = max(high - low, least_span) or 1
    rows = "".join(
        f'<tr><td style="text-align:left">{escape(bar.name)}</td><td style="width:14em">'
        f'<div style="height:1em;background:{bar.colour};width:{abs(bar.length) / span:.1%};'
        f'margin-left:{(min(bar.length, 0) - low) / span:.1%}"></div></td>'
        f'<td style="text-align:left;white-space:nowrap">{escape(bar.words)}</td></tr>'
        for bar in bars
    )
    return f"<p><b>{escape(title)}</b></p><table>{rows}</table>"


def _pre(text: str) -> str:
    """Jupyter's own style would set it in a proportional font."""
    style = "font-family:monospace;white-space:pre;overflow-x:auto"
    return text and f'<pre style="{style}">{escape(text)}</pre>'


def _as_it_is(html: str) -> str:
    """Or MathJax would take the text between two dollar signs for a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
