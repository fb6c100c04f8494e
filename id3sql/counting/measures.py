"""What is summed beside the count of rows, for regression and for boosting."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from id3sql.learn.sum_criterion import LogLoss, SquaredError, SumCriterion
from id3sql.sql.compose import Sql, case, join, sql
from id3sql.sql.conditions import Coding
from id3sql.sql.dialect import Dialect
from id3sql.sql.layers import Layers, Select, named
from id3sql.sql.schema import Column
from id3sql.sql.scores import ScoreWords, class_odds
from id3sql.tree.amounts import STEPS, Scale

_TARGET = Sql("target")


class Measures(ABC):
    """A row's measures follow from its target and from its scores so far, if it has any."""

    def __init__(
        self, criterion: SumCriterion, target: Sql, words: ScoreWords | None, starts: Sequence[Sql]
    ) -> None:
        self.count = criterion.measures
        self.names = [sql("m{}", at) for at in range(1, self.count)]
        """Of all but the count of rows."""
        self.scores = [sql("score{}", at) for at in range(len(starts))]
        self.inputs = {_TARGET: target, **dict(zip(self.scores, starts, strict=True))}
        """The columns that are held beside the codes, each with its value on a source row."""
        self._words = words

    def select(self, dialect: Dialect, rows: Select, columns: Mapping[Sql, Sql]) -> Sql:
        """The columns, with the `inputs` among them, and then the measures."""
        layers = Layers(dialect)
        held = {name: layers.let(0, value) for name, value in columns.items()}
        scores = (
            self._words.read(dialect, [held[each] for each in self.scores]) if self._words else []
        )
        measures = self._measures(layers, held[_TARGET], scores)
        return layers.select(rows, named(held | dict(zip(self.names, measures, strict=True))))

    @abstractmethod
    def _measures(self, layers: Layers, target: Sql, scores: Sequence[Sql]) -> list[Sql]:
        """As the criterion describes them."""


class AmountMeasures(Measures):
    def __init__(
        self,
        criterion: SquaredError,
        target: Sql,
        words: ScoreWords | None = None,
        starts: Sequence[Sql] = (),
    ) -> None:
        """`target` is as `in_steps` gives it."""
        super().__init__(criterion, target, words, starts)
        self._criterion = criterion

    def _measures(self, layers: Layers, target: Sql, scores: Sequence[Sql]) -> list[Sql]:
        dialect, criterion = layers.dialect, self._criterion
        if scores:
            target = dialect.clamped(
                sql("{} - {}", target, scores[0]), Sql("0"), sql("{}", 2 * STEPS)
            )
        square = sql("({0} - {1}) * ({0} - {1})", target, STEPS)
        return [
            dialect.quotient(sql("({} + {})", value, unit // 2), unit) if unit > 1 else value
            for value, unit in ((target, criterion.unit), (square, criterion.square_unit))
        ]


class ClassMeasures(Measures):
    def __init__(
        self, criterion: LogLoss, target: Coding, words: ScoreWords, starts: Sequence[Sql]
    ) -> None:
        super().__init__(criterion, target.expression, words, starts)
        self._one = criterion.one
        self._stored = [target.codes.index(code) for code in range(1, len(target.codes) - 1)]

    def _measures(self, layers: Layers, target: Sql, scores: Sequence[Sql]) -> list[Sql]:
        dialect, one, odds = layers.dialect, self._one, class_odds(layers, scores)
        total = (
            layers.let(4, join(odds, " + ")) if len(odds) > 2 else sql("({})", join(odds, " + "))
        )
        gradients, hessians = [], []
        for stored, its_odds in [*zip(self._stored, odds, strict=True)][-len(scores) :]:
            share = dialect.quotient(sql("({} * {})", dialect.widened(its_odds), one), total)
            label = case([(sql("{} = {}", target, stored), 2 * one)], one)
            gradients.append(sql("{} - {}", label, share))
            hessians.append(dialect.quotient(sql("({0} * ({1} - {0}))", share, one), one))
        return gradients + hessians


def in_steps(dialect: Dialect, column: Column, scale: Scale) -> Sql:
    """An amount as a whole number from 0 to twice STEPS."""
    low, high = (dialect.double(scale.centre + way * scale.reach) for way in (-1, 1))
    within = dialect.clamped(dialect.as_double(column.exact), low, high)
    half = dialect.double(0.5)
    return dialect.floor(
        sql("({} - {}) * {} + {}", within, low, dialect.double(1 / scale.step), half)
    )
