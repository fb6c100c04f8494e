"""The few counts by which a run is judged: the mix of predictions, and values new to a column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from id3sql.evaluation.look_alikes import is_look_alike
from id3sql.evaluation.unseen import far_ranges, is_unseen, training_predictions
from id3sql.sql.case import tree_route
from id3sql.sql.compose import FALSE, Sql, case, join, one_of, sql
from id3sql.sql.export import has_no_answer
from id3sql.sql.layers import Layers, named
from id3sql.sql.model import SumSql
from id3sql.table.reader import Reader
from id3sql.table.source import Source
from id3sql.tree import NodeView, Tree

SUMMARY_TABLE = Sql("id3sql_tally")
"""The work table in which a run keeps its one row of `SummaryQuery.sums`."""

_MAX_WATCHED_CLASSES = 50
_FLAGS_PER_COLUMN = 30


@dataclass(frozen=True, slots=True)
class RunSummary:
    """Plain numbers, so that one can be stored as a baseline."""

    rows: int
    predicted: Sequence[int]
    """Rows for each of the tree's `watched_classes`; empty if that is not known."""
    unseen: Mapping[str, int]
    """For each column, the rows with a value that it never had in training."""


def watched_classes(tree: Tree) -> list[int]:
    """The indexes of all classes or, where there are very many, of the commonest.

    To a run, a regression model's bands of amounts are its classes.
    """
    if tree.regression:
        return list(range(len(tree.groups)))
    commonest = sorted(range(len(tree.classes)), key=lambda at: -tree.root.counts[at])
    return sorted(commonest[:_MAX_WATCHED_CLASSES])


def training_summary(tree: Tree) -> RunSummary:
    """Its `unseen` is the most that `is_unseen` can find among the training rows.

    A run counts each row once, so weighted counts tell little of what it will find.
    """
    is_weighted = tree.settings.weight is not None
    predicted = [] if is_weighted else training_predictions(tree)
    unseen = {}
    for name, feature in tree.features.items():
        codes = [feature.last_code] if feature.is_pooled else far_ranges(tree, feature)
        if codes:
            rows = sum(feature.counts[code] for code in codes)
            unseen[name] = tree.rows if rows and is_weighted else rows
    return RunSummary(
        tree.rows, predicted and [predicted[at] for at in watched_classes(tree)], unseen
    )


class SummaryQuery:
    """The SQL that sums a tree's rows up into a RunSummary.

    Each row gets an `answer_id`, for its node and its class, and flags of its unseen values.
    """

    def __init__(self, source: Source, tree: Tree) -> None:
        self.tree = tree
        self.watched = watched_classes(tree)
        self._no_answer = len(tree.groups)
        dialect, columns = source.dialect, source.columns_for(tree)
        self.layers = Layers(dialect)
        self.sum = SumSql(self.layers, columns, tree, tree.boosting) if tree.boosting else None
        tests = {
            name: is_unseen(dialect, columns[name], tree, each)
            for name, each in tree.features.items()
        }
        self.flagged = [name for name, test in tests.items() if test != FALSE]
        self.spelled: list[int] = []
        """The indexes of the flagged columns whose unseen values may be misspelt known ones."""
        flags: dict[Sql, list[Sql]] = {}
        for at, name in enumerate(self.flagged):
            column, bit = self._flag(at)
            alike = is_look_alike(dialect, columns[name], tree.features[name])
            self.spelled += [at] * (alike != FALSE)
            bits = bit if alike == FALSE else case([(alike, 3 * bit)], bit)
            flags.setdefault(column, []).append(case([(tests[name], bits)], 0))
        self.row_columns = {
            Sql("answer_id"): self._answer_of(self.sum)
            if self.sum
            else tree_route(dialect, columns, tree, self.answer_id),
            **{column: self.layers.carry(join(bits, " + ")) for column, bits in flags.items()},
        }
        """What to work out for each row of the source, as outputs of the `layers`."""

    def answer_id(self, place: NodeView) -> int:
        is_error = has_no_answer(self.tree, place)
        label = self._no_answer if is_error else self.tree.group_of(place.label)
        return place.id * (self._no_answer + 1) + label

    @property
    def answer_class(self) -> Sql:
        """The index of the class that a row's `answer_id` stands for."""
        return sql("answer_id % {}", self._no_answer + 1)

    @property
    def sums(self) -> dict[Sql, Sql]:
        """The columns of `query`, each with the condition of the rows that it counts."""
        label = self.answer_class
        sums = {Sql("total"): Sql("1 = 1")}
        sums |= {predicted_name(at): sql("{} = {}", label, at) for at in self.watched}
        for at in range(len(self.flagged)):
            column, bit = self._flag(at)
            sums[unseen_name(at)] = sql("{} % {} >= {}", column, 2 * bit, bit)
        for at in self.spelled:
            column, bit = self._flag(at)
            sums[look_alike_name(at)] = sql("{} % {} >= {}", column, 4 * bit, 2 * bit)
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

    def read(self, sums: Sequence[Any]) -> RunSummary:
        total, *rest = map(int, sums)
        unseen = dict(zip(self.flagged, rest[len(self.watched) :], strict=False))
        return RunSummary(total, rest[: len(self.watched)], unseen)

    def _answer_of(self, model: SumSql) -> Sql:
        stuck = [each.id for each in self.tree.places if has_no_answer(self.tree, each)]
        label = case([(one_of(model.node, stuck), self._no_answer)] * bool(stuck), model.group)
        return sql("{} * {} + {}", model.node, self._no_answer + 1, label)

    @staticmethod
    def _flag(at: int) -> tuple[Sql, int]:
        """Its bit, after which comes that of a look-alike."""
        return sql("unseen{}", at // _FLAGS_PER_COLUMN), 4 ** (at % _FLAGS_PER_COLUMN)


def predicted_name(class_index: int) -> Sql:
    return sql("predicted_{}", class_index)


def unseen_name(at: int) -> Sql:
    return sql("unseen_{}", at)


def look_alike_name(at: int) -> Sql:
    return sql("look_alike_{}", at)


def measure(reader: Reader, tree: Tree) -> RunSummary:
    """The RunSummary that a run would have now, with nothing staged."""
    query = SummaryQuery(reader.source, tree)
    rows = sql(
        "({}) AS scored", query.layers.select(reader.source.select, named(query.row_columns))
    )
    return query.read(reader.session.rows(query.query(rows))[0])
