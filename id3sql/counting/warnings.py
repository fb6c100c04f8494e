"""What a user should know about the columns that were counted."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta

from id3sql.counting.categories import MAX_VALUES
from id3sql.counting.selection import absolute_date_name
from id3sql.sql.compose import sql
from id3sql.table.reader import Reader
from id3sql.tree import NULL_CODE, DatePart, Feature, Kind, Tree, Value
from id3sql.tree.words import plain_spelling, value_words

_MAX_EXAMPLES = 3
_FEW_VALUES = 12  # as categories, they do no worse than with thresholds
_MIN_IDENTIFIERS = 10
_NEARLY_ALL = 0.9
_ONE_ROUND = timedelta(days=1.5 * 365)
_DAY = r"\d{4}-\d\d-\d\d"
_TEXT_KINDS = (  # each with whether a cast reads it; digits after a leading zero are a code
    (r"[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)?", Kind.FLOAT, True),
    (_DAY, Kind.DATE, True),
    (_DAY + r"([ T]\d\d:\d\d(:\d\d(\.\d+)?)?Z?)?", Kind.DATETIME, True),
    (r"(\d\d?[-/.]\d\d?[-/.]\d{4}|\d{4}[-/.]\d\d?[-/.]\d\d?)([ T].*)?", Kind.DATE, False),
    (r"-?[$€£¥]? ?-?(0|[1-9]\d*)([,. ]\d{3})*([.,]\d+)? ?[%$€£¥]?", Kind.FLOAT, False),
)
_PLAIN_FORMS = {Kind.FLOAT: "1234.5", Kind.DATE: "2026-01-31"}


def idle_columns(features: Sequence[Feature], *, is_sample: bool) -> dict[str, str]:
    """The columns that cannot split anything, each with the reason."""
    reasons = {}
    for feature in features:
        if feature.counts.count(0) == feature.width - 1 and not feature.part:
            if feature.counts[NULL_CODE]:
                reasons[feature.name] = "always NULL"
            elif feature.is_pooled:
                reasons[feature.name] = "nearly every value is different"
            else:
                reasons[feature.name] = "one value only" if feature.values else "one band only"
    return {name: why + " in the sample" * is_sample for name, why in reasons.items()}


def column_notes(reader: Reader, features: Sequence[Feature]) -> Iterator[str]:
    for feature in features:
        if feature.is_pooled and feature.values:
            yield (
                f"{feature.name!r} keeps {_kept_words(len(feature.values))};"
                f" the others, in {feature.counts[-1]:,} rows, count as one rare value."
                " If they matter, group the values in a view."
            )
        if feature.kind is Kind.TEXT and (alike := _look_alikes(feature)):
            yield f"{feature.name!r} has values that look alike but are kept apart: {alike}."
    yield from _unreadable_values(reader, features)


def text_notes(
    reader: Reader, features: Sequence[Feature], examples: Mapping[str, Sequence[bytes]]
) -> Iterator[str]:
    """For numbers and dates that are held as text. `examples` stand in where no values are kept."""
    for feature in features:
        values = [each.decode(errors="replace") for each in examples.get(feature.name, ())]
        if (
            feature.kind is not Kind.TEXT
            or len(values := values or [*(feature.values or ())]) <= _FEW_VALUES
        ):
            continue
        for pattern, kind, is_plain in _TEXT_KINDS:
            odd = [each for each in values if not re.fullmatch(pattern, each.strip())]
            if len(odd) < (1 - _NEARLY_ALL) * len(values):
                yield _cast_note(reader, feature.name, kind, odd, is_plain=is_plain)
                break


def _cast_note(reader: Reader, name: str, kind: Kind, odd: Sequence[str], *, is_plain: bool) -> str:
    """The `odd` values are no such thing, and a cast could turn them into 0."""
    source = reader.source
    text, first = source.columns[name].raw, ""
    if len(odd) > _MAX_EXAMPLES:
        first = f", once values such as {value_words(odd[0])} are NULL"
    else:
        for value in odd:
            text = sql("NULLIF({}, {})", text, source.dialect.text(value))
    if not is_plain:
        first = f", once they are written as {_PLAIN_FORMS[kind]}"
    mend = f"Give it in a view or a SELECT as {source.dialect.cast_text(text, kind)}{first}."
    if source.is_frame:
        mend = f"Convert it, as with pandas.to_{'datetime' if kind.is_temporal else 'numeric'}."
    return (
        f"{name!r} holds {kind.family} as text, so each is a category and no threshold is tried."
        f" {mend}" + " If they are codes, name it in --categorical." * (kind is Kind.FLOAT)
    )


def memorised_notes(tree: Tree) -> Iterator[str]:
    """Only --classic, --no-prune and tiny tables let a column of names or row numbers in."""
    for name, feature in tree.features.items():
        values = len(feature.values or ())
        if (
            values >= _MIN_IDENTIFIERS
            and values > _NEARLY_ALL * sum(feature.counts[1:-1])
            and not (feature.is_pooled or feature.part)
        ):
            yield (
                f"{name!r} has a different value in nearly every row, like an identifier, so the"
                f" tree only remembers those rows. Leave it out with --exclude {shlex.quote(name)}."
            )


def outlier_notes(tree: Tree) -> Iterator[str]:
    """Where a few amounts move the mean of the whole table."""
    amounts = tree.root.amounts
    if tree.regression and amounts and amounts.spread > tree.regression.scale.reach:
        scale = tree.regression.scale
        low, high = (scale.words(scale.centre + way * scale.reach) for way in (-1, 1))
        yield (
            f"{tree.target!r} has a few values far outside {low} to {high}. They sway the means,"
            " spreads and figures. If they are slips, leave them out with --where."
        )


def date_notes(tree: Tree, features: Sequence[Feature]) -> Iterator[str]:
    """For splits that may hold only for the days of training. `features` has unused ones too."""
    cuts: dict[str, Value] = {}
    for place in tree.places if any(each.kind.is_temporal for each in features) else ():
        if place.step and (cut := place.step[1].at_least) and isinstance(cut, date):
            cuts[place.step[0]] = max(cut, cuts.get(place.step[0], cut))
    for name, cut in cuts.items():
        has_parts = any(each.source == name for each in features)
        mend = shlex.quote(absolute_date_name(name) if has_parts else name)
        yield (
            f"{name!r} is split on an absolute date, and every future row falls on one side:"
            f" from {value_words(cut)} on. To leave that out, train with --exclude {mend}."
        )
    spans = {f.name: f.edges[-1] - f.edges[0] for f in features if f.kind.is_temporal and f.edges}
    for month in (each for each in tree.features.values() if each.part is DatePart.MONTH):
        if 0 in month.counts[1:-1] or spans.get(month.column, _ONE_ROUND) < _ONE_ROUND:
            yield (
                f"The rows have most months of {month.column!r} only once, so what they show may"
                f" not come again. To leave it out, give --exclude {shlex.quote(month.name)}."
            )


def _kept_words(values: int) -> str:
    if values == MAX_VALUES:
        return f"its {values:,} commonest values"
    return f"{values:,} of its values, for being common or for marking a class"


def _look_alikes(feature: Feature) -> str:
    groups = defaultdict(list)
    for value in feature.values or ():
        groups[plain_spelling(value)].append(value)
    alike = [group[:_MAX_EXAMPLES] for group in groups.values() if len(group) > 1]
    return "; ".join(", ".join(map(value_words, group)) for group in alike[:_MAX_EXAMPLES])


def _unreadable_values(reader: Reader, features: Sequence[Feature]) -> Iterator[str]:
    """Such as 'NA' among numbers, or a zero date."""
    doubtful = [
        (feature, column)
        for feature in features
        if feature.counts[NULL_CODE] and feature.kind is not Kind.TEXT
        if (column := reader.source.column_for(feature)).fetched != column.raw
    ]
    if not doubtful:
        return
    lost = [sql("COUNT({}) - COUNT({})", column.raw, column.fetched) for _, column in doubtful]
    reader.scans += 1
    found = reader.on_each(lambda each: each.session.rows(each.source.select(lost))[0])
    for (feature, _), rows in zip(doubtful, map(sum, zip(*found, strict=True)), strict=True):
        if rows:
            yield (
                f"{feature.name!r} holds something other than {feature.kind.family} in"
                f" {rows:,} of its rows, where it counts as NULL."
            )
