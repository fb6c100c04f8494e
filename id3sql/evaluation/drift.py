"""How far a table has moved from the rows that a tree was trained on, beyond chance."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from id3sql.display import Displayed
from id3sql.errors import Id3sqlError
from id3sql.evaluation.unseen import ODDS_SWING, is_unseen, training_predictions
from id3sql.sql.compose import Sql, case, sql
from id3sql.sql.conditions import coding
from id3sql.sql.layers import Layers
from id3sql.sql.model import model_sql
from id3sql.table.queries import commonest_values, count_each
from id3sql.table.reader import Reader
from id3sql.tree import NULL_CODE, Feature, Tree, Value
from id3sql.tree.values import to_json
from id3sql.tree.words import condition_words, shortened, value_words

MOVED_PSI = 0.10
FAR_PSI = 0.25
"""The customary bars for the population stability index."""

_ONE_IN_TEN_THOUSAND = 3.72  # standard deviations
_MIN_BAND_SHARE = 0.10
_MIN_CATEGORY_SHARE = 0.02
_FEW_SINGLES = 0.005
_ROWS_OF_A_KNOWN_VALUE = 10
_NAMED_VALUES = 10
_LETTERS_PER_VALUE = 200


class Level(StrEnum):
    UNKNOWN = "unknown"
    STABLE = "stable"
    MOVED = "moved"
    FAR = "far"


def bands(feature: Feature) -> list[list[int]]:
    """A feature's codes in groups that are thick enough to compare. NULL stays apart."""
    counts, codes = feature.counts, range(1, feature.width)
    if not feature.is_categorical:
        return [*_joined(codes, counts, _MIN_BAND_SHARE * sum(counts[1:])), [NULL_CODE]]
    listed, rows = codes[:-1], sum(counts)
    # Where training met many values just once, fresh rows will bring about as many new ones.
    is_open = feature.is_pooled or sum(counts[c] == 1 for c in listed) > _FEW_SINGLES * rows
    rare = {code for code in listed if is_open and counts[code] < _ROWS_OF_A_KNOWN_VALUE}
    least = _MIN_CATEGORY_SHARE * rows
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


@dataclass(frozen=True, slots=True)
class Change:
    """Some rows in words, and their share in training and now."""

    what: str
    before: float
    after: float


@dataclass(frozen=True, slots=True)
class Movement:
    """How far a column, or the predictions, have moved."""

    level: Level
    psi: float | None = None
    largest_change: Change | None = None
    unseen_rows: int = 0
    unseen_values: tuple[tuple[Value | None, int], ...] = ()
    """The commonest of the values that training never met, each with its rows."""
    is_pooled: bool = False
    """Whether training pooled its rare values, so that it may have met some of these."""

    def to_dict(self) -> dict[str, Any]:
        values = [{"value": to_json(value), "rows": rows} for value, rows in self.unseen_values]
        fields = asdict(self) | {"level": self.level.value, "unseen_values": values}
        return {name.removeprefix("is_"): value for name, value in fields.items()}


@dataclass(frozen=True, kw_only=True, repr=False)
class Drift(Displayed):
    rows: int
    training_rows: int
    columns: Mapping[str, Movement]
    """Each column that the tree uses, the furthest moved first."""
    predictions: Movement
    mix: Mapping[Value, tuple[int, int]]
    """The rows predicted to be of each class or band of amounts, in training and now."""
    note: str | None = None

    @property
    def level(self) -> Level:
        """The worst of the columns' and the predictions'."""
        levels = (each.level for each in (self.predictions, *self.columns.values()))
        return max(levels, key=list(Level).index)

    def to_dict(self) -> dict[str, Any]:
        mix = [
            {"label": to_json(label), "training_rows": before, "rows": after}
            for label, (before, after) in self.mix.items()
        ]
        return {
            "rows": self.rows,
            "training_rows": self.training_rows,
            "level": self.level.value,
            "note": self.note,
            "predictions": self.predictions.to_dict() | {"mix": mix},
            "columns": [{"column": name} | each.to_dict() for name, each in self.columns.items()],
        }


def measure_drift(reader: Reader, tree: Tree) -> Drift:
    """In one scan, and one more for each column that has unseen values to name."""
    watches = [_Watch(reader, tree, feature) for feature in tree.features.values()]
    layers = Layers(reader.source.dialect)
    group = model_sql(layers, reader.source.columns_for(tree), tree).group
    expressions = [group, *(layers.carry(each.expression) for each in watches)]
    predicted, *counted = count_each(reader, expressions, layers=layers)
    if not predicted or not all(counted):
        raise Id3sqlError(f"There are no rows in {reader.source.title}. Check any --where.")
    columns = [
        (watch.feature.name, watch.movement(counts))
        for watch, counts in zip(watches, counted, strict=True)
    ]
    columns.sort(key=lambda each: (-list(Level).index(each[1].level), -(each[1].psi or 0)))
    before, after = training_predictions(tree), [predicted[at] for at in range(len(tree.groups))]
    return Drift(
        rows=predicted.total(),
        training_rows=tree.rows,
        columns=dict(columns),
        predictions=_movement_of_predictions(tree, before, after)
        if any(before)
        else Movement(Level.UNKNOWN),
        mix=dict(zip(tree.groups, zip(before, after, strict=False), strict=False)),
    )


class _Watch:
    """One column. Its expression gives twice a row's stored code, plus 1 if the value is unseen."""

    def __init__(self, reader: Reader, tree: Tree, feature: Feature) -> None:
        self.feature = feature
        self._reader = reader
        dialect, column = reader.source.dialect, reader.source.column_for(feature)
        self._coding = coding(dialect, column, feature)
        self._is_unseen = is_unseen(dialect, column, tree, feature)

    @property
    def expression(self) -> Sql:
        return sql("({}) * 2 + {}", self._coding.expression, case([(self._is_unseen, 1)], 0))

    def movement(self, counted: Counter[int]) -> Movement:
        feature = self.feature
        if not any(feature.counts):
            return Movement(Level.UNKNOWN)
        now = [0] * feature.width
        for packed, rows in counted.items():
            now[self._coding.codes[packed // 2]] += rows
        groups = bands(feature)
        before, after = _summed(feature.counts, groups), _summed(now, groups)
        # One category says more than a group of them.
        shown = [[code] for code in range(feature.width)] if feature.is_categorical else groups
        at, *shares = _largest_change(_summed(feature.counts, shown), _summed(now, shown))
        unseen_rows = sum(rows for packed, rows in counted.items() if packed % 2)
        return Movement(
            level=level_of(before, after),
            psi=stability_index(before, after),
            largest_change=None
            if shares[0] == shares[1]
            else Change(self._words(shown[at]), *shares),
            unseen_rows=unseen_rows,
            unseen_values=tuple(
                commonest_values(
                    self._reader, feature, self._is_unseen, _NAMED_VALUES, _LETTERS_PER_VALUE
                )
                if unseen_rows
                else ()
            ),
            is_pooled=feature.is_pooled,
        )

    def _words(self, codes: list[int]) -> str:
        condition = self.feature.condition(codes)
        words = condition_words(self.feature, condition)
        if condition.other and not self.feature.is_pooled:
            return words.removesuffix("any rare value") + "a new value"
        return shortened(words, _LETTERS_PER_VALUE)


def _movement_of_predictions(tree: Tree, before: list[int], after: list[int]) -> Movement:
    old, new = sum(before), sum(after)
    # The index hardly notices a rare class vanish, and that is often the class that matters.
    has_swung = any(
        max(was * new, now * old) > ODDS_SWING * min(was * new, now * old)
        and is_beyond_chance([was, old - was], [now, new - now])
        for was, now in zip(before, after, strict=True)
    )
    level = level_of(before, after)
    if has_swung and (len(tree.classes) == 2 or level is Level.STABLE):
        level = Level.FAR if len(tree.classes) == 2 else Level.MOVED
    at, *shares = _largest_change(before, after)
    if len(tree.classes) == 2 and tree.positive is not None:
        at, shares = tree.positive, [before[tree.positive] / old, after[tree.positive] / new]
    change = Change(f"predicted {value_words(tree.groups[at])}", *shares)
    return Movement(level, stability_index(before, after), change)


def _summed(counts: Sequence[int], groups: list[list[int]]) -> list[int]:
    return [sum(counts[code] for code in group) for group in groups]


def _largest_change(before: list[int], after: list[int]) -> tuple[int, float, float]:
    """Which group's share changed most, and that share before and after."""
    old, new = sum(before), sum(after)
    at = max(range(len(before)), key=lambda at: abs(after[at] * old - before[at] * new))
    return at, before[at] / old, after[at] / new
