"""The few counts by which a run is judged: the mix of predictions, and values new to a column."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from id3sql.engines.compose import FALSE, Sql, any_of, case, join, sql
from id3sql.sql.conditions import matches
from id3sql.sql.export import has_no_answer
from id3sql.sql.routing import tree_route
from id3sql.table.reader import Reader
from id3sql.table.source import Source
from id3sql.tree import NULL_CODE, Condition, Feature, Place, Prediction, Tree

TALLY_TABLE = Sql("id3sql_tally")
"""The work table in which a run keeps its one row of `Tallying.sums`."""

_MOST_WATCHED_CLASSES = 50
_FLAGS_A_COLUMN = 60
_MOST_IN_AN_END_BIN = 0.15


@dataclass(frozen=True, slots=True)
class Tally:
    """Plain numbers, so that one can be stored as a baseline."""

    rows: int
    predicted: Sequence[int]
    """Rows for each of the tree's `watched_classes`."""
    unseen: Mapping[str, int]
    """For each column, the rows with a value that it never had in training."""


def watched_classes(tree: Tree) -> list[int]:
    """The indexes of all classes or, where there are very many, of the commonest."""
    commonest = sorted(range(len(tree.classes)), key=lambda at: -tree.root.counts[at])
    return sorted(commonest[:_MOST_WATCHED_CLASSES])


def training_predictions(tree: Tree) -> list[int]:
    """The training rows that are predicted to be of each class."""
    rows = dict.fromkeys(tree.classes, 0)
    for place in tree.places:
        if isinstance(place.node, Prediction):
            rows[place.label] += place.rows
    return list(rows.values())


def training_tally(tree: Tree) -> Tally:
    """Its `unseen` is the most that `unseen_conditions` can find among the training rows."""
    predicted = training_predictions(tree)
    unseen = {}
    for name, feature in tree.features.items():
        codes = [feature.last_code] if feature.is_pooled else _far_ranges(tree, feature)
        if codes:
            unseen[name] = sum(feature.counts[code] for code in codes)
    return Tally(tree.rows, [predicted[at] for at in watched_classes(tree)], unseen)


def unseen_conditions(tree: Tree, feature: Feature) -> list[Condition]:
    """What counts as a value that the column never had in training."""
    if not feature.counts:
        return []
    conditions = [] if feature.counts[NULL_CODE] else [Condition(values=(), null=True)]
    if feature.is_categorical:
        conditions.append(Condition(values=(), other=True))
    return [*conditions, *_far_ranges(tree, feature).values()]


def _far_ranges(tree: Tree, feature: Feature) -> dict[int, Condition]:
    """The values far beyond each end of a column's range, by the code of the bin at that end.

    Numbers creep on, so they may leave their range by half its width, and later dates are
    expected. Where an end's bin holds many rows, its edge does not tell where the range ends.
    """
    if len(feature.edges) < 2 or not feature.counts or feature.name in tree.settings.bins:
        return {}
    low, high = feature.edges[0], feature.edges[-1]
    ranges = {}
    with suppress(OverflowError):
        margin = -((low - high) // 2) if isinstance(low, int) else (high - low) / 2
        ranges[NULL_CODE + 1] = Condition(below=low - margin)
        if not feature.kind.is_temporal:
            ranges[feature.last_code] = Condition(at_least=high + margin)
    most = _MOST_IN_AN_END_BIN * sum(feature.counts)
    return {code: each for code, each in ranges.items() if feature.counts[code] <= most}


class Tallying:
    """The SQL that sums a tree's rows up into a Tally.

    Each row gets an `outcome`, which tells its node and its class, and flags of its unseen values.
    """

    def __init__(self, source: Source, tree: Tree) -> None:
        self.tree = tree
        self.watched = watched_classes(tree)
        self._class_of = {label: at for at, label in enumerate(tree.classes)}
        self._no_answer = len(tree.classes)
        dialect, columns = source.dialect, source.columns_for(tree)
        tests = {
            name: any_of(
                matches(dialect, columns[name], feature, condition)
                for condition in unseen_conditions(tree, feature)
            )
            for name, feature in tree.features.items()
        }
        self.flagged = [name for name, test in tests.items() if test != FALSE]
        flags: dict[Sql, list[Sql]] = {}
        for at, name in enumerate(self.flagged):
            column, bit = self._flag(at)
            flags.setdefault(column, []).append(case([(tests[name], bit)], 0))
        self.row_columns = {
            Sql("outcome"): tree_route(dialect, columns, tree, self.outcome),
            **{column: join(bits, " + ") for column, bits in flags.items()},
        }
        """What to work out for each row of the source."""

    def outcome(self, place: Place) -> int:
        is_error = has_no_answer(self.tree, place)
        label = self._no_answer if is_error else self._class_of[place.label]
        return place.id * (self._no_answer + 1) + label

    @property
    def outcome_class(self) -> Sql:
        """The index of the class that a row's `outcome` stands for."""
        return sql("outcome % {}", self._no_answer + 1)

    @property
    def sums(self) -> dict[Sql, Sql]:
        """The columns of `query`, each with the condition of the rows that it counts."""
        label = self.outcome_class
        sums = {Sql("total"): Sql("1 = 1")}
        sums |= {predicted_name(at): sql("{} = {}", label, at) for at in self.watched}
        for at in range(len(self.flagged)):
            column, bit = self._flag(at)
            sums[unseen_name(at)] = sql("{} % {} >= {}", column, 2 * bit, bit)
        return sums | {Sql("unanswered"): sql("{} = {}", label, self._no_answer)}

    def query(self, rows: Sql, *more: Sql) -> Sql:
        """One row of `sums`, and any more columns, from a table that has the `row_columns`."""
        sums = [
            sql("COALESCE(SUM({}), 0)", case([(test, Sql("n"))])) for test in self.sums.values()
        ]
        return sql(
            "SELECT {sums} FROM"
            " (SELECT {columns}, COUNT(*) AS n FROM {rows} GROUP BY {columns}) AS counted",
            sums=join([*sums, *more]),
            columns=join(self.row_columns),
            rows=rows,
        )

    def read(self, sums: Sequence[Any]) -> Tally:
        total, *rest = map(int, sums)
        unseen = dict(zip(self.flagged, rest[len(self.watched) :], strict=False))
        return Tally(total, rest[: len(self.watched)], unseen)

    @staticmethod
    def _flag(at: int) -> tuple[Sql, int]:
        return sql("unseen{}", at // _FLAGS_A_COLUMN), 1 << at % _FLAGS_A_COLUMN


def predicted_name(class_index: int) -> Sql:
    return sql("predicted_{}", class_index)


def unseen_name(at: int) -> Sql:
    return sql("unseen_{}", at)


def measure(reader: Reader, tree: Tree) -> Tally:
    """The Tally that a run would have now, with nothing staged."""
    tallying = Tallying(reader.source, tree)
    outputs = [sql("{} AS {}", value, name) for name, value in tallying.row_columns.items()]
    rows = sql("({}) AS scored", reader.source.select(outputs))
    return tallying.read(reader.session.rows(tallying.query(rows))[0])
