"""The tree so far, as SQL that takes a row to its node.

No row's node is ever stored. Working it out again from the root costs about as much as looking a
stored one up would, saves writing every row at every level, and needs only SELECT.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from id3sql.engines.base import Dialect
from id3sql.engines.compose import Sql
from id3sql.engines.schema import Column
from id3sql.learn.counter import FINISHED, ROOT, Split
from id3sql.sql.routing import Fork, Step, route
from id3sql.tree import Condition, Feature

Test: TypeAlias = tuple[Feature, Sequence[Condition]]
"""What a split tests, and the condition of each of its branches."""


@dataclass(eq=False, slots=True)
class _Spot:
    node: int
    parent: "_Spot | None" = None
    test: Test | None = None
    children: Sequence["_Spot"] = ()


class Routes:
    def __init__(
        self, dialect: Dialect, columns: Mapping[str, Column], test_of: Callable[[Split], Test]
    ) -> None:
        self._dialect = dialect
        self._columns = columns
        self._test_of = test_of
        self.restart()

    def restart(self) -> None:
        self._root = _Spot(ROOT)
        self._open = {ROOT: self._root}

    def move(self, splits: Sequence[Split]) -> None:
        """As `Counter.move`."""
        children = []
        for split in splits:
            spot = self._open[split.node]
            spot.test = self._test_of(split)
            spot.children = [_Spot(branch.node, spot) for branch in split.branches]
            children += spot.children
        self._open = {child.node: child for child in children}

    def to(self, nodes: range) -> Sql:
        """A row's node if it is one of these. Other rows end at FINISHED as soon as can be."""
        on_the_way: set[_Spot] = set()
        for node in nodes:
            spot: _Spot | None = self._open[node]
            while spot is not None and spot not in on_the_way:
                on_the_way.add(spot)
                spot = spot.parent

        def step(spot: _Spot) -> Step:
            if spot not in on_the_way:
                return FINISHED
            if spot.test is None:
                return spot.node
            feature, conditions = spot.test
            return Fork(feature, list(zip(conditions, map(step, spot.children), strict=True)))

        return route(self._dialect, self._columns, step(self._root))
