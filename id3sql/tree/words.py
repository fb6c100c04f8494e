"""Values, conditions and rules in the user's words."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from id3sql.tree.features import Feature
from id3sql.tree.nodes import Condition
from id3sql.tree.values import Kind, Value, to_json

_MAX_DECIMALS = 4
_STEPS = {Kind.INTEGER: 1, Kind.DATE: timedelta(days=1)}
_PLAIN_TEXT = re.compile(r"[^\s,()\"']+( [^\s,()\"']+)*")
_CONFUSABLE_WORDS = re.compile(r"\Anull\Z| (and|or) ", re.IGNORECASE)


def printable(text: str) -> str:
    """The text with control characters spelled out, so that it cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def value_words(value: Value | None) -> str:
    """A value as a rule shows it. Text is quoted only where it could be misread."""
    if value is None:
        return "NULL"
    if not isinstance(value, str):
        return str(to_json(value)).removesuffix(" 00:00:00")
    if value.isprintable() and _PLAIN_TEXT.fullmatch(value) and not _CONFUSABLE_WORDS.search(value):
        return value
    quote = "'" if '"' in value else '"'
    return quote + printable(value) + quote


def condition_words(feature: Feature, condition: Condition, most_values: int | None = None) -> str:
    """Such as `30 <= age < 50` or `plan in (basic, plus) or NULL`."""
    name = printable(feature.name)
    if condition.values == () and not condition.other:
        return f"{name} is NULL"
    if condition.values is None:
        test = _range_words(feature, condition)
    else:
        test = _set_words(feature, condition, most_values)
    if test is None:
        return f"{name} is anything" if condition.null else f"{name} is not NULL"
    return f"{test} or NULL" if condition.null else test


def category_words(feature: Feature, value: Value) -> str:
    return feature.part.names[value - 1] if feature.part else value_words(value)


def feature_words(feature: Feature) -> str:
    """How a column is split, such as `text, 3 values`."""
    if feature.values is None:
        return f"{feature.kind}, {len(feature.edges) + 1:,} bins"
    return f"{feature.kind}, {len(feature.values):,} value{'s' * (len(feature.values) != 1)}"


def merged(steps: Iterable[tuple[str, Condition]]) -> dict[str, Condition]:
    """One condition for each column on a path, in the order of first use."""
    conditions: dict[str, Condition] = {}
    for column, condition in steps:
        earlier = conditions.get(column)
        conditions[column] = condition if earlier is None else earlier.narrowed(condition)
    return conditions


def rule_words(
    features: Mapping[str, Feature],
    conditions: Mapping[str, Condition],
    most_values: int | None = None,
) -> str:
    """Conditions joined by "and"."""
    parts = [
        condition_words(features[name], test, most_values) for name, test in conditions.items()
    ]
    if len(parts) > 1:
        parts = [
            f"({part})" if part.endswith((" or NULL", " or any rare value")) else part
            for part in parts
        ]
    return " and ".join(parts) or "all rows"


def _range_words(feature: Feature, condition: Condition) -> str | None:
    """None for every value."""
    name, low, high = printable(feature.name), condition.at_least, condition.below
    if low is None:
        return None if high is None else f"{name} < {value_words(high)}"
    if high is None:
        return f"{name} >= {value_words(low)}"
    if feature.kind in _STEPS and high - low == _STEPS[feature.kind]:
        return f"{name} = {value_words(low)}"
    return f"{value_words(low)} <= {name} < {value_words(high)}"


def _set_words(feature: Feature, condition: Condition, most: int | None) -> str | None:
    """None for every value. "not in" leaves aside only values that training never met."""
    name, values, known = printable(feature.name), condition.values or (), feature.values or ()
    if not values:
        return f"{name} is any rare value"
    test = f"in ({_listed(feature, values, most)})"
    if len(values) == 1:
        test = f"= {category_words(feature, values[0])}"
    test += " or any rare value" * condition.other
    knows_all = bool(feature.counts) and not feature.is_pooled
    if len(values) > max(len(known) / 2, 1) and (condition.other or knows_all):
        taken = set(values)
        if not (rest := [each for each in known if each not in taken]):
            return None
        opposite = f"not in ({_listed(feature, rest, most)})"
        if len(opposite) < len(test) or len(values) > (most or len(values)):
            return f"{name} {opposite}"
    return f"{name} {test}"


def _listed(feature: Feature, values: Sequence[Value], most: int | None) -> str:
    shown = [category_words(feature, value) for value in values[:most]]
    if len(shown) < len(values):
        shown.append(f"and {len(values) - len(shown)} more")
    return ", ".join(shown)


def shortened(text: str, most: int) -> str:
    """At most so many letters. Long text loses its middle, as its end often tells it apart."""
    if len(text) <= most:
        return text
    tail = most // 3
    return f"{text[: most - tail - 1]}…{text[-tail:]}"


def plain_spelling(text: str) -> str:
    """The same for texts that differ only in case, spaces or the form of their letters."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def percent(share: float, digits: int = 0) -> str:
    """With two significant digits of the smaller side, so that a rare class does not vanish."""
    smaller = float(f"{min(share, 1 - share):.1e}")
    if smaller > 0:
        digits = max(digits, -1 - math.floor(math.log10(smaller)))
    if digits > _MAX_DECIMALS:
        step = 10**-_MAX_DECIMALS / 100
        if smaller < step:
            shown = step if share < 0.5 else 1 - step
            return f"{'<' if share < 0.5 else '>'}{shown:.{_MAX_DECIMALS}%}"
    return f"{share:.{min(digits, _MAX_DECIMALS)}%}"
