"""Whether the rows that test a tree repeat those that it learned from."""

import math
from collections.abc import Iterator, Sequence

from id3sql.counting.sampling import SAMPLE_ROWS
from id3sql.engines.session import Session
from id3sql.sql.compose import TRUE, Sql, join, sql
from id3sql.sql.conditions import matches
from id3sql.table.source import Source
from id3sql.tree import Feature, Kind

_MAX_COLUMNS = 16
_MAX_ROWS = 20 * SAMPLE_ROWS
_TEXT_BYTES = 200
_SHARE_WORTH_A_NOTE = 0.3
_BITS_BEYOND_CHANCE = 5


def repeat_notes(
    session: Session, source: Source, features: Sequence[Feature], side: Sql
) -> Iterator[str]:
    """`side` is a row's fold, or 1 if it is held out and else 0.

    Rows of a few plain columns repeat by chance, and so will in use. They get no note.
    """
    varied = sorted((each for each in features if _repeats(each)), key=_bits, reverse=True)
    varied = varied[:_MAX_COLUMNS]
    chance = 2 ** (sum(map(_bits, varied)) - _BITS_BEYOND_CHANCE)
    if not varied or (among := _slice(source, varied[0])) is None:
        return
    values = [
        source.dialect.text_start(exact, _TEXT_BYTES) if each.kind is Kind.TEXT else exact
        for each in varied
        for exact in [source.columns[each.name].exact]
    ]
    names = [sql("v{}", at) for at in range(len(values))]
    outputs = [sql("{} AS {}", *each) for each in zip(values, names, strict=True)]
    query = sql(
        "SELECT COUNT(*), SUM(n), SUM(tested), SUM(CASE WHEN low < high THEN tested ELSE 0 END)"
        " FROM (SELECT COUNT(*) AS n, MIN(side) AS low, MAX(side) AS high,"
        " SUM(CASE WHEN side > 0 THEN 1 ELSE 0 END) AS tested FROM ({}) AS sided GROUP BY {})"
        " AS grouped",
        source.select([*outputs, sql("{} AS side", side)], among),
        join(names),
    )
    distinct, rows, tested, repeated = (int(each or 0) for each in session.rows(query)[0])
    table_rows = sum(varied[0].counts)
    if (
        tested
        and repeated >= _SHARE_WORTH_A_NOTE * tested
        and distinct / rows * table_rows < chance
    ):
        yield (
            f"{repeated / tested:.0%} of the held-out rows repeat training rows, so their figures"
            " flatter the tree. Name what the copies share with --holdout-by, or drop them."
        )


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
    column = source.columns[feature.name]
    return matches(source.dialect, column, feature, feature.condition([code]))
