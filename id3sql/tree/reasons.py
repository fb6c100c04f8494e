"""Why a row got its score: the conditions on its path that raised its probability or amount."""

from collections.abc import Callable, Mapping

from id3sql.errors import UsageError
from id3sql.tree.features import Feature
from id3sql.tree.node_view import NodeView
from id3sql.tree.nodes import Condition
from id3sql.tree.words import condition_words

MAX_REASONS = 10
REASON_LETTERS = 80
_MOST_VALUES = 6


def reasons_at(
    features: Mapping[str, Feature], place: NodeView, height: Callable[[NodeView], float]
) -> tuple[str, ...]:
    """Strongest first. A column is credited with what each of its steps added to the height.

    They are published with scores, so their choice and order must never change.
    """
    steps, view = [], place
    while view.parent and view.step:
        steps.append((view.step[0], height(view) - height(view.parent)))
        view = view.parent
    raised: dict[str, float] = {}
    for name, rise in reversed(steps):
        raised[name] = raised.get(name, 0) + rise
    ranked = sorted(raised, key=lambda name: -round(raised[name], 12))
    names, conditions = [name for name in ranked if raised[name] > 1e-12], place.conditions
    return tuple(_short_words(features[name], conditions[name]) for name in names[:MAX_REASONS])


def _short_words(feature: Feature, condition: Condition) -> str:
    """As many values as fit. Then the middle goes, since a threshold stands at the end."""
    for most in range(_MOST_VALUES, 0, -1):
        if len(words := condition_words(feature, condition, most)) <= REASON_LETTERS:
            return words
    half = REASON_LETTERS // 2
    return f"{words[: half - 3]}...{words[-half:]}"


def check_reasons(count: int | None) -> None:
    if count is not None and not 0 <= count <= MAX_REASONS:
        raise UsageError(f"--reasons must be from 0 to {MAX_REASONS}, not {count}.")
