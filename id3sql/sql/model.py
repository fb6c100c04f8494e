"""What a model says of each row, as SQL, whether it is one tree or a sum of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from id3sql.sql.case import node_steps, route, tree_route
from id3sql.sql.compose import NULL, Part, Sql, bisect, case, join, sql
from id3sql.sql.dialect import Dialect, Outputs
from id3sql.sql.layers import Layers
from id3sql.sql.schema import Column
from id3sql.sql.scores import ScoreWords, class_odds
from id3sql.tree import Kind, NodeView, Tree, Value
from id3sql.tree.amounts import Regression
from id3sql.tree.boosting import Boosting, odds_at

PREDICTION, CONFIDENCE, P_POSITIVE, NODE_ID = map(
    Sql, ("prediction", "confidence", "p_positive", "node_id")
)


def prediction_form(tree: Tree) -> tuple[Kind, Sequence[Value]]:
    """The kind of a model's predictions, and the labels that a column must have room for."""
    return (Kind.FLOAT, [0.0]) if tree.regression else (tree.target_kind, tree.classes)


def node_answers(dialect: Dialect, tree: Tree) -> Outputs:
    """The columns of a score, as the readable tree alone gives them."""
    if tree.regression:
        return {
            PREDICTION: lambda place: dialect.double(place.label),
            CONFIDENCE: lambda place: NULL,
            P_POSITIVE: lambda place: NULL,
            NODE_ID: lambda place: place.id,
        }
    labels = dialect.label_literals(tree.target_kind, tree.classes)

    def p_positive(place: NodeView) -> Sql:
        return NULL if tree.positive is None else dialect.double(place.probabilities[tree.positive])

    return {
        PREDICTION: lambda place: labels[tree.group_of(place.label)],
        CONFIDENCE: lambda place: dialect.double(place.confidence),
        P_POSITIVE: p_positive,
        NODE_ID: lambda place: place.id,
    }


def band_of(dialect: Dialect, regression: Regression, amount: Sql) -> Sql:
    edges = [*map(dialect.double, regression.edges)]
    return bisect(amount, edges, range(len(edges) + 1))


class ModelSql(ABC):
    """Its values are for the outputs of its `Layers`."""

    @property
    @abstractmethod
    def node(self) -> Sql:
        """The id of the node at which a row stops in the readable tree."""

    @property
    @abstractmethod
    def group(self) -> Sql:
        """The index of its prediction's class or band."""

    @property
    @abstractmethod
    def amount(self) -> Sql:
        """The prediction of a regression model."""


class TreeSql(ModelSql):
    def __init__(self, layers: Layers, columns: Mapping[str, Column], tree: Tree) -> None:
        self._layers = layers
        self._columns = columns
        self._tree = tree

    @property
    def node(self) -> Sql:
        return self._layers.carry(self._route(lambda place: place.id))

    @property
    def group(self) -> Sql:
        return self._layers.carry(self._route(lambda place: self._tree.group_of(place.label)))

    @property
    def amount(self) -> Sql:
        double = self._layers.dialect.double
        return self._layers.let(0, self._route(lambda place: double(place.label)))

    def _route(self, result: Callable[[NodeView], Part]) -> Sql:
        return tree_route(self._layers.dialect, self._columns, self._tree, result)


class SumSql(ModelSql):
    """Each step is that of `id3sql.tree.boosting`, so the answers are Python's to the last bit."""

    def __init__(
        self, layers: Layers, columns: Mapping[str, Column], tree: Tree, boosting: Boosting
    ) -> None:
        self._layers = layers
        self._dialect = layers.dialect
        self._columns = columns
        self._tree = tree
        packing = ScoreWords([*boosting.bounds, (0, len(tree.places) - 1)])
        words = [self._word(boosting, packing, at) for at in range(packing.count)]
        self.first_score = packing.read(self._dialect, words)[0]
        """On a row of the source, for a query that needs nothing else and so no layers."""
        *self._scores, self._node = packing.read(self._dialect, [layers.let(0, w) for w in words])

    @property
    def node(self) -> Sql:
        return self._node

    @cached_property
    def amount(self) -> Sql:
        assert self._tree.regression is not None
        scale, double = self._tree.regression.scale, self._dialect.double

        def excess(place: NodeView) -> Sql:
            return double(place.node.amounts.excess if place.node.amounts else 0.0)

        excesses = self._layers.let(0, tree_route(self._dialect, self._columns, self._tree, excess))
        parts = self._scores[0], double(scale.step), double(scale.centre), excesses
        return sql("({} * {} + {} + {})", *parts)

    @cached_property
    def group(self) -> Sql:
        tree, dialect = self._tree, self._dialect
        if tree.regression:
            return band_of(dialect, tree.regression, self.amount)
        decision, weighted = tree.decision, dict(enumerate(self.odds))
        for at, weight in enumerate(decision.weights or ()):
            weighted[at] = sql("({} * {})", dialect.double(float(weight)), weighted[at])
        first = []
        if decision.threshold is not None and decision.positive is not None:
            share, least = self.probability(decision.positive), dialect.double(decision.threshold)
            first.append((sql("{} >= {}", share, least), decision.positive))
            del weighted[decision.positive]
        arms = (sql("WHEN {1} THEN {0}", *each) for each in weighted.items())
        best = sql("CASE {} {} END", dialect.greatest([*weighted.values()]), join(arms, " "))
        return case(first, best)

    @cached_property
    def odds(self) -> list[Sql]:
        return class_odds(self._layers, self._scores)

    @cached_property
    def total(self) -> Sql:
        """Of the odds."""
        return sql("({})", join(self.odds, " + "))

    def probability(self, label: int) -> Sql:
        return self._share(self.odds[label])

    @property
    def numbers(self) -> dict[Sql, Sql]:
        """Those of a score's columns that neither its node nor its class gives."""
        tree = self._tree
        if tree.regression:
            return {PREDICTION: self.amount}
        arms = (sql("WHEN {} THEN {}", *each) for each in enumerate(self.odds))
        chosen = sql("CASE {} {} END", self.group, join(arms, " "))
        if tree.decision.weights is None and tree.decision.threshold is None:
            chosen = sql("{}", odds_at(0))
        positive = {} if tree.positive is None else {P_POSITIVE: self.probability(tree.positive)}
        return {CONFIDENCE: self._share(chosen), **positive}

    def label(self, group: Sql) -> Sql:
        """The class that has this index."""
        labels = self._dialect.label_literals(self._tree.target_kind, self._tree.classes)
        return bisect(group, range(1, len(labels)), labels)

    def _share(self, odds: Sql) -> Sql:
        return sql("({} / {})", self._dialect.as_double(odds), self.total)

    def _word(self, boosting: Boosting, packing: ScoreWords, word: int) -> Sql:
        tree, terms = self._tree, []
        for root, scores in zip((tree.root, *boosting.trees), boosting.scores, strict=True):
            if root is tree.root:
                results = [packing.start((*each, at), word) for at, each in enumerate(scores)]
            else:
                results = [packing.step(each, word) for each in scores]
            steps = node_steps(root, tree.features, results)
            terms.append(route(self._dialect, self._columns, steps, among=len(boosting.scores)))
        return sql("({})", join(map(self._dialect.widened, terms), " + "))


def model_sql(layers: Layers, columns: Mapping[str, Column], tree: Tree) -> ModelSql:
    if tree.boosting:
        return SumSql(layers, columns, tree, tree.boosting)
    return TreeSql(layers, columns, tree)
