"""Values, conditions and rules in the user's words."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from id3sql.tree.features import Feature
from id3sql.tree.nodes import Condition
from id3sql.tree.values import Value, to_json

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


def condition_words(column: str, condition: Condition, most_values: int | None = None) -> str:
    """Such as `30 <= age < 50` or `plan in (basic, plus) or NULL`."""
    name = printable(column)
    if condition.values is None:
        test = _range_words(name, condition)
        if test is None:
            return f"{name} is anything" if condition.null else f"{name} is not NULL"
    else:
        test = _set_words(name, condition.values, condition.other, most_values)
        if test is None:
            return f"{name} is NULL"
    return f"{test} or NULL" if condition.null else test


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


def rule_words(conditions: Mapping[str, Condition], most_values: int | None = None) -> str:
    """Conditions joined by "and"."""
    parts = [condition_words(column, test, most_values) for column, test in conditions.items()]
    if len(parts) > 1:
        parts = [
            f"({part})" if part.endswith((" or NULL", " or any rare value")) else part
            for part in parts
        ]
    return " and ".join(parts) or "all rows"


def _range_words(name: str, condition: Condition) -> str | None:
    low, high = condition.at_least, condition.below
    if low is None:
        return None if high is None else f"{name} < {value_words(high)}"
    if high is None:
        return f"{name} >= {value_words(low)}"
    return f"{value_words(low)} <= {name} < {value_words(high)}"


def _set_words(name: str, values: tuple[Value, ...], other: bool, most: int | None) -> str | None:
    if not values:
        return f"{name} is any rare value" if other else None
    shown = [value_words(value) for value in values[:most]]
    if len(shown) < len(values):
        shown.append(f"and {len(values) - len(shown)} more")
    test = f"{name} = {shown[0]}" if len(values) == 1 else f"{name} in ({', '.join(shown)})"
    return f"{test} or any rare value" if other else test


def shortened(text: str, most: int) -> str:
    """At most so many letters. Long text loses its middle, as its end often tells it apart."""
    if len(text) <= most:
        return text
    tail = most // 3
    return f"{text[: most - tail - 1]}…{text[-tail:]}"


def plain_spelling(text: str) -> str:
    """The same for texts that differ only in case, spaces or the form of their letters."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
