"""Boosting on a database: rows are coded with their scores, which each tree then moves on."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import numpy as np

from id3sql.counting.counter import SqlCountSource
from id3sql.counting.growth_sample import GrowthSample
from id3sql.counting.measures import AmountMeasures, ClassMeasures, Measures, in_steps
from id3sql.counting.planner import CountingPlan, Planner
from id3sql.counting.profile import Profile
from id3sql.learn.boosting import boost
from id3sql.learn.losses import AmountLoss, ClassLoss, loss_of
from id3sql.learn.node import GrowingNode
from id3sql.sql.case import tree_route
from id3sql.sql.compose import Sql
from id3sql.sql.conditions import coding
from id3sql.sql.scores import ScoreWords
from id3sql.table.reader import Reader
from id3sql.table.source import Source
from id3sql.tree import Feature, Tree
from id3sql.tree.boosting import score_count

_MOST_ROWS = 400_000  # trees of 64 leaves learn little from more
_MOST_MEASURES = 8_000_000  # so that those of many classes fit in the server's memory


def boosting_sample(profile: Profile) -> GrowthSample:
    measures = 1 + 2 * score_count(profile.target.width - 2)
    return profile.growth_sample(most=min(_MOST_ROWS, _MOST_MEASURES // measures))


def boost_on(
    reader: Reader,
    profile: Profile,
    tree: Tree,
    features: Sequence[Feature],
    budget: int,
    on_tree: Callable[[int], None],
) -> Tree:
    """The tree with those that correct it. `features` are all that it could have used."""
    loss, sample = loss_of(tree), boosting_sample(profile)
    starts = np.array(loss.starts) + _sampling_shift(tree, sample)
    reach = loss.max_step * tree.settings.boost
    words = ScoreWords([(int(each.min()) - reach, int(each.max()) + reach) for each in starts.T])
    measures = _measures(reader.source, tree, loss, words, starts.tolist())
    with ExitStack() as resources:
        plan = Planner(reader, profile, features, sample, None, budget, measures).take(resources)
        source = _GradientSource(reader, sample, plan, words, tree.settings.boost)
        return boost(source, loss, tree, features, on_tree)


class _GradientSource(SqlCountSource):
    def __init__(
        self,
        reader: Reader,
        sample: GrowthSample,
        plan: CountingPlan,
        words: ScoreWords,
        trees: int,
    ) -> None:
        super().__init__(reader, sample, plan, is_reused=True)
        self._words = words
        self._trees = trees

    def add_scores(self, root: GrowingNode) -> None:
        steps = [
            self._plan.frontier.through(
                root,
                {leaf: self._words.step(leaf.scores, word) for leaf in root.walk()},
                self._trees,
            )
            for word in range(self._words.count)
        ]
        self._reader.on_each(lambda each: self._plan.strategies[each].add_scores(steps))


def _sampling_shift(tree: Tree, sample: GrowthSample) -> Sequence[int]:
    """A class that the sample takes more of is that much likelier in it. The trees are the same."""
    if not tree.classes:
        return [0]
    return ClassLoss.scores_of(-np.log2([sample.weights(len(tree.classes))]))[0]


def _measures(
    source: Source,
    tree: Tree,
    loss: AmountLoss | ClassLoss,
    words: ScoreWords,
    starts: Sequence[Sequence[int]],
) -> Measures:
    dialect, columns, target = source.dialect, source.columns_for(tree), tree.target_feature

    def route(word: int) -> Sql:
        return tree_route(dialect, columns, tree, lambda place: words.start(starts[place.id], word))

    routes, column = [*map(route, range(words.count))], source.column_for(target)
    if isinstance(loss, ClassLoss):
        return ClassMeasures(loss.criterion, coding(dialect, column, target), words, routes)
    return AmountMeasures(loss.criterion, in_steps(dialect, column, loss.scale), words, routes)
