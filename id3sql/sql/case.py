"""A tree of tests as one CASE, nested no deeper than its engine accepts."""

from collections.abc import Callable, Mapping

from id3sql.sql.compose import FALSE, Part, Sql, all_of, case
from id3sql.sql.conditions import matches, matches_none
from id3sql.sql.dialect import Dialect
from id3sql.sql.forks import Fork, Subtree, nesting_of
from id3sql.sql.schema import Column
from id3sql.tree import Condition, Feature, Key, NodeView, Tree

Arm = tuple[Sql, Part]


def tree_route(
    dialect: Dialect,
    columns: Mapping[str, Column],
    tree: Tree,
    result: Callable[[NodeView], Part] = lambda place: place.id,
    *,
    among: int = 1,
) -> Sql:
    """For each row, the result of the place at which it stops.

    `among` is the number of such routes that one expression will hold.
    """
    return route(dialect, columns, tree_steps(tree, result), among=among)


def tree_steps(tree: Tree, result: Callable[[NodeView], Part]) -> Subtree:
    def step(place: NodeView) -> Subtree:
        if not isinstance(place.node, Key):
            return result(place)
        branches = list(zip(place.node.relations, map(step, place.children), strict=True))
        return Fork(tree.features[place.node.column], branches, result(place))

    return step(tree.places[0])


def route(
    dialect: Dialect,
    columns: Mapping[str, Column],
    start: Subtree,
    *,
    among: int = 1,
    rendered: dict[int, Sql] | None = None,
) -> Sql:
    """`rendered` keeps each condition's SQL, by its id, for a caller who keeps the conditions."""
    if isinstance(start, Fork) and (compiled := dialect.compile_tree(columns, start, among)):
        return compiled
    writer = _CaseWriter(dialect, columns, {} if rendered is None else rendered)
    return case(*writer.flatten(start, dialect.max_case_nesting, frozenset()))


class _CaseWriter:
    """`room` is how deep a CASE may still nest; `present` names the columns known not NULL."""

    def __init__(
        self, dialect: Dialect, columns: Mapping[str, Column], rendered: dict[int, Sql]
    ) -> None:
        self._dialect = dialect
        self._columns = columns
        self._rendered = rendered

    def flatten(self, step: Subtree, room: int, present: frozenset[str]) -> tuple[list[Arm], Part]:
        """The arms and the ELSE of a CASE. The most nested branch carries on in the same one."""
        arms: list[Arm] = []
        while isinstance(step, Fork):
            feature, name = step.feature, step.feature.name
            column = self._columns[name]
            if name in present:
                column = self._dialect.known_present(column)
            carried = max(reversed(step.branches), key=lambda branch: nesting_of(branch[1]))
            for condition, child in step.branches:
                if condition is not carried[0]:
                    below = present if condition.null else present | {name}
                    arms += self._guarded(
                        self._test(column, feature, condition), child, room, below
                    )
            if step.otherwise is not None:
                # Ranges usually leave no gap, and a set is quickest to rule out by itself.
                rest = [
                    each for each, _ in ([carried] if feature.is_categorical else step.branches)
                ]
                unmatched = matches_none(self._dialect, column, feature, rest, name not in present)
                if unmatched != FALSE:
                    arms.append((unmatched, step.otherwise))
            step, present = carried[1], present if carried[0].null else present | {name}
        return arms, step

    def _guarded(self, guard: Sql, step: Subtree, room: int, present: frozenset[str]) -> list[Arm]:
        if not isinstance(step, Fork):
            return [(guard, step)]
        if step.nesting < room:
            return [(guard, case(*self.flatten(step, room - 1, present)))]
        # No room to nest: repeat the guard on each arm instead.
        arms, otherwise = self.flatten(step, room, present)
        return [*((all_of([guard, test]), result) for test, result in arms), (guard, otherwise)]

    def _test(self, column: Column, feature: Feature, condition: Condition) -> Sql:
        if id(condition) not in self._rendered:
            self._rendered[id(condition)] = matches(self._dialect, column, feature, condition)
        return self._rendered[id(condition)]
