"""What a user should know about the columns that were counted."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from id3sql.sql.compose import sql
from id3sql.table.reader import Reader
from id3sql.tree import NULL_CODE, Feature, Kind
from id3sql.tree.words import value_words

_MAX_EXAMPLES = 3


def idle_columns(features: Sequence[Feature]) -> dict[str, str]:
    """The columns that cannot split anything, each with the reason."""
    reasons = {}
    for feature in features:
        if feature.counts.count(0) == feature.width - 1:
            if feature.counts[NULL_CODE]:
                reasons[feature.name] = "always NULL"
            elif feature.is_pooled:
                reasons[feature.name] = "nearly every value is different"
            else:
                reasons[feature.name] = "one value only" if feature.values else "one band only"
    return reasons


def column_notes(reader: Reader, features: Sequence[Feature]) -> Iterator[str]:
    for feature in features:
        if feature.is_pooled and feature.values:
            yield (
                f"{feature.name!r} keeps its {len(feature.values):,} commonest values;"
                f" the others, in {feature.counts[-1]:,} rows, count as one rare value."
            )
        if feature.kind is Kind.TEXT and (alike := _look_alikes(feature)):
            yield f"{feature.name!r} has values that look alike but are kept apart: {alike}."
    yield from _unreadable_values(reader, features)


def _look_alikes(feature: Feature) -> str:
    groups = defaultdict(list)
    for value in feature.values or ():
        groups[unicodedata.normalize("NFKC", value).strip().casefold()].append(value)
    alike = [group[:_MAX_EXAMPLES] for group in groups.values() if len(group) > 1]
    return "; ".join(", ".join(map(value_words, group)) for group in alike[:_MAX_EXAMPLES])


def _unreadable_values(reader: Reader, features: Sequence[Feature]) -> Iterator[str]:
    """Such as 'NA' among numbers, or a zero date."""
    doubtful = [
        (feature, column)
        for feature in features
        if feature.counts[NULL_CODE] and feature.kind is not Kind.TEXT
        if (column := reader.source.columns[feature.name]).fetched != column.raw
    ]
    if not doubtful:
        return
    lost = [sql("COUNT({}) - COUNT({})", column.raw, column.fetched) for _, column in doubtful]
    found = reader.on_each(lambda each: each.session.rows(each.source.select(lost))[0])
    for (feature, _), rows in zip(doubtful, map(sum, zip(*found, strict=True)), strict=True):
        if rows:
            yield (
                f"{feature.name!r} holds something other than {feature.kind.family} in"
                f" {rows:,} of its rows, where it counts as NULL."
            )
