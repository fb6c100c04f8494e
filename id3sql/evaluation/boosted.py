"""Evaluating a sum of trees on classes. Its rows are counted by their probabilities."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from id3sql.evaluation.metrics import Basis, Evaluation, Measured, Share, all_labels
from id3sql.evaluation.ranking import Ranking
from id3sql.sql.compose import Sql, case, sql
from id3sql.sql.conditions import coding, matches
from id3sql.sql.dialect import Dialect
from id3sql.sql.layers import Layers
from id3sql.sql.model import SumSql, model_sql
from id3sql.table.queries import NEW_LABEL, LeafCounts, count_all_labels, count_by_leaf, count_each
from id3sql.table.reader import Reader
from id3sql.tree import Condition, Tree, Value
from id3sql.tree.boosting import class_answer
from id3sql.tree.values import coerce

_MAX_EXACT = 200_000
"""Probabilities, of all rows and classes. With two classes, few differ however many the rows."""


class _Grid:
    """Probabilities as integers: exactly, or in about 3,000 steps that are finer near 0."""

    def __init__(self, *, is_exact: bool) -> None:
        self._small, self._fine, self._coarse = (0, 1, 2**52) if is_exact else (2**10, 2**17, 2**11)
        self._middle = 0 if is_exact else 0.5

    def step(self, dialect: Dialect, share: Sql) -> Sql:
        fine, coarse = (dialect.floor(sql("{} * {}", share, n)) for n in (self._fine, self._coarse))
        is_small = sql("{} < {}", fine, self._small)
        return case([(is_small, fine)] * bool(self._small), sql("{} + {}", coarse, self._small))

    def share(self, step: int) -> float:
        if step < self._small:
            return (step + self._middle) / self._fine
        return (step - self._small + self._middle) / self._coarse


class _Tally:
    def __init__(self, reader: Reader, tree: Tree) -> None:
        self._reader = reader
        self.by_answer: LeafCounts = defaultdict(Counter)
        self.by_share: dict[Value, Counter[tuple[float, bool]]] = defaultdict(Counter)
        """For each class, the rows by its probability and by whether they are of it."""
        rows = 0
        if len(tree.classes) > 2:
            limited = sql("{} LIMIT {}", reader.source.select([Sql("1 AS one")]), _MAX_EXACT)
            rows = reader.session.value(sql("SELECT COUNT(*) FROM ({}) AS few", limited))
        self._grid = _Grid(is_exact=rows * len(tree.classes) <= _MAX_EXACT)

    def add_tree(self, tree: Tree, conditions: Sequence[Sql]) -> None:
        """A fold may have had nothing to correct."""
        for node_id, labels in count_by_leaf(self._reader, [tree], *conditions)[0].items():
            place = tree.places[node_id]
            self._add(tree, tree.group_of(place.label), place.probabilities, labels)

    def add_lead(self, tree: Tree, conditions: Sequence[Sql]) -> None:
        """With two classes, one score tells all."""
        source = self._reader.source
        assert tree.boosting is not None
        model = SumSql(Layers(source.dialect), source.columns_for(tree), tree, tree.boosting)
        counts = count_all_labels(self._reader, tree.target_feature, model.first_score, *conditions)
        for lead, labels in counts.items():
            self._add(tree, *class_answer(tree.decision, (lead,)), labels)

    def _add(
        self, tree: Tree, answer: int, shares: Sequence[float], labels: Counter[Value]
    ) -> None:
        self.by_answer[answer] += labels
        for label, share in zip(tree.classes, shares, strict=True):
            self.by_share[label][share, True] += labels[label]
            self.by_share[label][share, False] += labels.total() - labels[label] - labels[None]

    def add_sum(self, tree: Tree, conditions: Sequence[Sql]) -> None:
        source, target = self._reader.source, tree.target_feature
        layers, column = Layers(source.dialect), source.column_for(target)
        model = model_sql(layers, source.columns_for(tree), tree)
        assert isinstance(model, SumSql)
        coded, width = coding(source.dialect, column, target), target.width
        label, labels = layers.carry(coded.expression), [None, *tree.classes, NEW_LABEL]
        keys = [sql("{} * {} + {}", model.group, width, label)]
        for at in range(len(tree.classes)):
            tests = (sql("{} = {}", label, coded.codes.index(code)) for code in (0, at + 1))
            step = self._grid.step(source.dialect, model.probability(at))
            keys.append(sql("({}) * 3 + {}", step, case(zip(tests, (2, 1), strict=True), 0)))
        answers, *shares = count_each(self._reader, keys, *conditions, layers=layers)
        for key, rows in answers.items():
            self.by_answer[key // width][labels[coded.codes[key % width]]] += rows
        for name, found in zip(tree.classes, shares, strict=True):
            for key, rows in found.items():
                if key % 3 < 2:
                    self.by_share[name][self._grid.share(key // 3), key % 3 == 1] += rows
        if [each.pop(NEW_LABEL) for each in self.by_answer.values() if NEW_LABEL in each]:
            is_new = matches(source.dialect, column, target, Condition(values=(), other=True))
            outputs = [model.group, layers.carry(column.exact)]
            groups = self._reader.count_groups(outputs, is_new, *conditions, layers=layers)
            for (answer, raw), rows in groups.items():
                self.by_answer[answer][coerce(raw, target.kind)] += rows


def measure_sum(
    reader: Reader, tree: Tree, basis: Basis, shares: Sequence[Share]
) -> Measured[Evaluation]:
    """In a scan for each share."""
    tally = _Tally(reader, tree)
    for answering, conditions in shares:
        reader.scans += 1
        add_sum = tally.add_lead if len(tree.classes) == 2 else tally.add_sum
        (add_sum if answering.boosting else tally.add_tree)(answering, conditions)
    unlabelled = sum(each.pop(None, 0) for each in tally.by_answer.values())
    answers = [tally.by_answer[at] for at in range(len(tree.classes))]
    actual = sum(answers, Counter())
    labels = all_labels(actual.keys(), tree.classes)
    answers += [Counter()] * (len(labels) - len(answers))

    def ranking(label: Value) -> Ranking:
        if label not in tree.classes:
            return Ranking([(0.0, actual[label], actual.total())])
        counts = tally.by_share[label].items()
        return Ranking((share, rows * is_hit, rows) for (share, is_hit), rows in counts if rows)

    evaluation = Evaluation.of_rankings(
        labels,
        [[answer[label] for answer in answers] for label in labels],
        ranking,
        classes=tree.classes,
        positive=None if tree.positive is None else tree.classes[tree.positive],
        majority=tree.majority,
        basis=basis,
        rows_without_target=unlabelled,
    )
    predicted = tuple(each.total() for each in answers[: len(tree.classes)])
    return Measured(evaluation, predicted=predicted)
