"""The tree so far, as SQL that takes a row to its node.

No row's node is ever stored. Working it out again from the root costs about as much as looking a
stored one up would, saves writing every row at every level, and needs only SELECT.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

from id3sql.counting.packing import Packing
from id3sql.learn.counts import FINISHED, ROOT, Branch, Split
from id3sql.learn.node import GrowingNode
from id3sql.sql.case import route
from id3sql.sql.compose import Sql, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.forks import Fork, Subtree
from id3sql.sql.schema import Column
from id3sql.tree import NULL_CODE, Condition, Feature, Kind

Test: TypeAlias = tuple[Feature, Sequence[Condition]]
"""What a split tests, and the condition of each of its branches."""


@dataclass(eq=False, slots=True)
class _GrownNode:
    parent: "_GrownNode | None" = None
    test: Test | None = None
    children: Sequence["_GrownNode"] = ()


class Frontier:
    def __init__(
        self, dialect: Dialect, columns: Mapping[str, Column], test_of: Callable[[Split], Test]
    ) -> None:
        self._dialect = dialect
        self._columns = columns
        self._test_of = test_of
        self._rendered: dict[int, Sql] = {}
        self.restart()

    def restart(self) -> None:
        self._root = _GrownNode()
        self._open = {ROOT: self._root}
        self._rendered.clear()

    def move(self, splits: Sequence[Split]) -> None:
        """As `CountSource.move`."""
        opened: dict[int, _GrownNode] = {}
        for split in splits:
            node = self._open[split.node]
            node.test = self._test_of(split)
            node.children = [_GrownNode(node) for _ in split.branches]
            opened.update(zip((each.node for each in split.branches), node.children, strict=True))
        opened.pop(FINISHED, None)
        self._open = opened
        self._forget_finished()

    def to(self, nodes: range) -> Sql:
        """A row's place among these nodes, from 1. Other rows get 0 as soon as can be."""
        return self._route({self._open[node]: place for place, node in enumerate(nodes, 1)})

    def still_open(self) -> Sql:
        """0 for the rows that have reached a leaf, else 1."""
        return self._route(dict.fromkeys(self._open.values(), 1))

    def through(self, root: GrowingNode, results: Mapping[GrowingNode, int], among: int) -> Sql:
        """The result of a row's leaf in a finished tree. `among` is as in `route`."""

        def step(node: GrowingNode) -> Subtree:
            if not node.children:
                return results[node]
            branches = tuple(Branch(each.codes, FINISHED, each.rows) for each in node.children)
            feature, conditions = self._test_of(Split(node.id, node.feature, branches))
            return Fork(feature, [*zip(conditions, map(step, node.children), strict=True)])

        return self._dialect.widened(route(self._dialect, self._columns, step(root), among=among))

    def _forget_finished(self) -> None:
        """No route enters a subtree with no open node again, and a large tree is mostly such."""
        on_the_way = _ancestors(self._open.values())
        pending = [
            child for node in on_the_way for child in node.children if child not in on_the_way
        ]
        for node in pending:
            pending += node.children
            for condition in node.test[1] if node.test else ():
                self._rendered.pop(id(condition), None)
            node.test, node.children = None, ()

    def _route(self, results: Mapping[_GrownNode, int]) -> Sql:
        on_the_way = _ancestors(results)

        def step(node: _GrownNode) -> Subtree:
            if node.test is None or node not in on_the_way:
                return results.get(node, 0)
            feature, conditions = node.test
            steps = [step(child) for child in node.children]
            if all(each is steps[0] for each in steps):
                return steps[0]
            return Fork(feature, list(zip(conditions, steps, strict=True)))

        return route(self._dialect, self._columns, step(self._root), rendered=self._rendered)


def _ancestors(nodes: Iterable[_GrownNode]) -> set[_GrownNode]:
    found: set[_GrownNode] = set()
    for end in nodes:
        node = end.parent
        while node is not None and node not in found:
            found.add(node)
            node = node.parent
    return found


def coded_frontier(dialect: Dialect, features: Sequence[Feature], packing: Packing) -> Frontier:
    """Routes rows by their stored codes, which it sees as columns of integers."""
    columns: dict[str, Column] = {}

    @cache
    def field(at: int, has_nulls: bool) -> Feature:
        code, unit = packing.stored(at)
        if has_nulls:  # a range can take NULL in only if its code is seen as NULL again
            code = sql("NULLIF({}, {})", code, NULL_CODE)
        columns[code] = Column(code, Kind.INTEGER, "", code, code, code, Sql(""))
        if features[at].is_categorical:
            return Feature(code, Kind.INTEGER, tuple(range(0, features[at].width * unit, unit)))
        edges = range(2 * unit, features[at].width * unit, unit)
        return Feature(code, Kind.INTEGER, edges=tuple(edges))

    @cache
    def stored(at: int) -> dict[int, int]:
        unit = packing.stored(at)[1]
        return {code: place * unit for place, code in enumerate(packing.codings[at].codes)}

    def test_of(split: Split) -> Test:
        at, sets = split.feature, [branch.codes for branch in split.branches]
        if features[at].is_categorical:
            values = (tuple(map(stored(at).__getitem__, codes)) for codes in sets)
            return field(at, False), [Condition(values=each) for each in values]
        bins = field(at, any(codes[0] == NULL_CODE for codes in sets))
        return bins, bins.conditions(sets)

    return Frontier(dialect, columns, test_of)
