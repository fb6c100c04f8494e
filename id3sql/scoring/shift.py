"""How far one distribution of rows lies from another, once chance is allowed for."""

import math
from collections.abc import Iterable, Sequence
from enum import StrEnum

from id3sql.tree import NULL_CODE, Feature

MOVED_PSI = 0.10
FAR_PSI = 0.25
"""The customary bars for the population stability index."""

_ONE_IN_TEN_THOUSAND = 3.72  # standard deviations
_LEAST_SHARE_OF_A_BAND = 0.10
_LEAST_SHARE_OF_A_CATEGORY = 0.02
_FEW_SINGLES = 0.005
_ROWS_OF_A_KNOWN_VALUE = 10


class Level(StrEnum):
    UNKNOWN = "unknown"
    STABLE = "stable"
    MOVED = "moved"
    FAR = "far"


def bands(feature: Feature) -> list[list[int]]:
    """A feature's codes in groups that are thick enough to compare. NULL stays apart."""
    counts, codes = feature.counts, range(1, feature.width)
    if not feature.is_categorical:
        return [*_joined(codes, counts, _LEAST_SHARE_OF_A_BAND * sum(counts[1:])), [NULL_CODE]]
    listed, rows = codes[:-1], sum(counts)
    # Where training met many values just once, fresh rows will bring about as many new ones.
    is_open = feature.is_pooled or sum(counts[c] == 1 for c in listed) > _FEW_SINGLES * rows
    rare = {code for code in listed if is_open and counts[code] < _ROWS_OF_A_KNOWN_VALUE}
    least = _LEAST_SHARE_OF_A_CATEGORY * rows
    known = [code for code in listed if code not in rare]
    return [
        *([code] for code in known if counts[code] >= least),
        *_joined([code for code in known if counts[code] < least], counts, least),
        [*rare, feature.last_code],
        [NULL_CODE],
    ]


def stability_index(before: Sequence[int], after: Sequence[int]) -> float:
    """The population stability index, less what two samples of one population would show."""
    pairs = _occupied(before, after)
    old, new = sum(before), sum(after)
    index = 0.0
    for was, now in pairs:
        # Half a row stands in for none, but never for a share above the other side's.
        p, q = was / old or min(0.5 / old, now / new), now / new or min(0.5 / new, was / old)
        index += (q - p) * math.log(q / p)
    return max(index - (len(pairs) - 1) * (1 / old + 1 / new), 0.0)


def is_beyond_chance(before: Sequence[int], after: Sequence[int]) -> bool:
    """A G-test, whose bar comes from Wilson and Hilferty's form of the chi-squared tail."""
    pairs = _occupied(before, after)
    if (freedom := len(pairs) - 1) < 1:
        return False
    apart = _log_likelihood(before) + _log_likelihood(after)
    statistic = 2 * (apart - _log_likelihood(map(sum, pairs)))
    spread = 2 / (9 * freedom)
    return statistic > freedom * (1 - spread + _ONE_IN_TEN_THOUSAND * math.sqrt(spread)) ** 3


def level_of(before: Sequence[int], after: Sequence[int]) -> Level:
    index = stability_index(before, after)
    if index < MOVED_PSI or not is_beyond_chance(before, after):
        return Level.STABLE
    return Level.MOVED if index < FAR_PSI else Level.FAR


def _joined(codes: Iterable[int], counts: Sequence[int], least: float) -> list[list[int]]:
    """Neighbours, in groups of at least so many rows but for the last."""
    groups: list[list[int]] = []
    filled = math.inf
    for code in codes:
        if filled >= least:
            groups.append([])
            filled = 0
        groups[-1].append(code)
        filled += counts[code]
    return groups


def _occupied(before: Sequence[int], after: Sequence[int]) -> list[tuple[int, int]]:
    return [pair for pair in zip(before, after, strict=True) if any(pair)]


def _log_likelihood(counts: Iterable[int]) -> float:
    filled = [count for count in counts if count]
    total = sum(filled)
    return math.fsum(count * math.log(count / total) for count in filled)
