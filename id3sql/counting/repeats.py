"""Whether the rows that test a tree repeat those that it learned from."""

import math
from collections.abc import Iterator, Sequence

from id3sql.counting.extent import SAMPLE_ROWS
from id3sql.sql.compose import TRUE, Sql, join, sql
from id3sql.sql.conditions import matches
from id3sql.table.reader import Reader
from id3sql.table.source import Source
from id3sql.tree import Feature, Kind

_MAX_COLUMNS = 16
_MAX_ROWS = 20 * SAMPLE_ROWS
_TEXT_BYTES = 200
_SHARE_WORTH_A_NOTE = 0.3
_SHARE_OF_ONE_CLASS = 0.9
_BEYOND_CHANCE = 16


def repeat_notes(
    reader: Reader, source: Source, label: Sql, features: Sequence[Feature], side: Sql
) -> Iterator[str]:
    """`label` is the target as an integer. `side` is a row's fold, or 1 if it is held out.

    Rows that repeat by chance will do so in use too. They differ from copies in that they fill
    much of what the columns allow, or in that their classes differ.
    """
    varied = sorted(
        (each for each in features if _repeats(each) and not each.part), key=_bits, reverse=True
    )
    varied = varied[:_MAX_COLUMNS]
    if not varied or (among := _slice(source, varied[0])) is None:
        return
    names = [sql("v{}", at) for at in range(len(varied))]
    outputs = [sql("{} AS {}", _value(source, f), n) for f, n in zip(varied, names, strict=True)]
    query = sql(
        "SELECT COUNT(*), SUM(tested), SUM(is_shared * tested), SUM(is_shared * is_pure * tested),"
        " {distinct} FROM (SELECT {names}, SUM(CASE WHEN side > 0 THEN 1 ELSE 0 END) AS tested,"
        " SIGN(MAX(side) - MIN(side)) AS is_shared, 1 - SIGN(MAX(label) - MIN(label)) AS is_pure"
        " FROM ({rows}) AS sided GROUP BY {names}) AS grouped",
        distinct=join(sql("COUNT(DISTINCT {})", name) for name in names),
        names=join(names),
        rows=source.select([*outputs, sql("{} AS side, {} AS label", side, label)], among),
    )
    reader.scans += 1
    groups, tested, repeated, pure, *distinct = (int(n or 0) for n in reader.session.rows(query)[0])
    possible = math.prod(
        max(min(values, 2 ** _bits(feature) if feature.is_categorical else values), 1)
        for feature, values in zip(varied, distinct, strict=True)
    )
    is_common = repeated and repeated >= _SHARE_WORTH_A_NOTE * tested
    if is_common and pure >= _SHARE_OF_ONE_CLASS * repeated and groups * _BEYOND_CHANCE < possible:
        yield (
            f"{repeated / tested:.0%} of the held-out rows repeat training rows, so their figures"
            " flatter the tree. Name what the copies share with --holdout-by, or drop them."
        )


def _value(source: Source, feature: Feature) -> Sql:
    exact = source.column_for(feature).exact
    return source.dialect.text_start(exact, _TEXT_BYTES) if feature.kind is Kind.TEXT else exact


def _repeats(feature: Feature) -> bool:
    """False for an identifier, in which even copies differ."""
    rows, values = sum(feature.counts), len(feature.values or ())
    return not feature.is_categorical or (feature.counts[-1] < rows / 2 and values < rows / 1.5)


def _bits(feature: Feature) -> float:
    """How unlikely two rows are to have the same code."""
    return -math.log2(sum(rows**2 for rows in feature.counts) / sum(feature.counts) ** 2)


def _slice(source: Source, feature: Feature) -> Sql | None:
    """Of a large table, the rows with one code, since copies have the same. None if too many."""
    if sum(feature.counts) <= 2 * SAMPLE_ROWS:
        return TRUE
    codes = [code for code in range(1, feature.last_code) if 0 < feature.counts[code] <= _MAX_ROWS]
    if not codes:
        return None
    code = sorted(codes, key=feature.counts.__getitem__)[len(codes) // 2]
    column = source.column_for(feature)
    return matches(source.dialect, column, feature, feature.condition([code]))
