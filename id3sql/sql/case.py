"""A tree of tests as one CASE, nested no deeper than its engine accepts."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from id3sql.sql.compose import FALSE, Part, Sql, all_of, case
from id3sql.sql.conditions import matches, matches_none
from id3sql.sql.dialect import Dialect
from id3sql.sql.forks import Fork, Subtree, nesting_of
from id3sql.sql.schema import Column
from id3sql.tree import Condition, Feature, Key, Node, NodeView, Tree

Arm = tuple[Sql, Part]
Known = Mapping[str, Condition]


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
    return route(
        dialect,
        columns,
        node_steps(tree.root, tree.features, map(result, tree.places)),
        among=among,
    )


def node_steps(root: Node, features: Mapping[str, Feature], results: Iterable[Part]) -> Subtree:
    """`results` are in the order of the nodes' ids. A test that makes no difference is left out."""
    remaining = iter(results)

    def step(node: Node) -> Subtree:
        result = next(remaining)
        if not isinstance(node, Key):
            return result
        branches = [(relation, step(relation.child)) for relation in node.relations]
        if all(below == result for _, below in branches):
            return result
        return Fork(features[node.column], branches, result)

    return step(root)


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
    return case(*writer.flatten(start, dialect.max_case_nesting, {}))


class _CaseWriter:
    """`room` is how deep a CASE may still nest; `known` is what the path says of each column."""

    def __init__(
        self, dialect: Dialect, columns: Mapping[str, Column], rendered: dict[int, Sql]
    ) -> None:
        self._dialect = dialect
        self._columns = columns
        self._rendered = rendered

    def flatten(self, step: Subtree, room: int, known: Known) -> tuple[list[Arm], Part]:
        """The arms and the ELSE of a CASE. The most nested branch carries on in the same one."""
        arms: list[Arm] = []
        while isinstance(step, Fork):
            feature, name = step.feature, step.feature.name
            column, so_far = self._columns[name], known.get(name)
            may_be_null = so_far is None or so_far.null
            if not may_be_null:
                column = self._dialect.known_present(column)
            carried = max(reversed(step.branches), key=lambda branch: nesting_of(branch[1]))
            for condition, child in step.branches:
                if condition is not carried[0]:
                    below = _with(known, name, condition) if isinstance(child, Fork) else known
                    arms += self._guarded(
                        self._test(column, feature, condition), child, room, below
                    )
            conditions = [each for each, _ in step.branches]
            if step.otherwise is not None and not _covers(feature, conditions, so_far):
                # Ranges usually leave no gap, and a set is quickest to rule out by itself.
                rest = [carried[0]] if feature.is_categorical else conditions
                unmatched = matches_none(self._dialect, column, feature, rest, may_be_null)
                if unmatched != FALSE:
                    arms.append((unmatched, step.otherwise))
            step, known = carried[1], _with(known, name, carried[0])
        return arms, step

    def _guarded(self, guard: Sql, step: Subtree, room: int, known: Known) -> list[Arm]:
        if not isinstance(step, Fork):
            return [(guard, step)]
        if step.nesting < room:
            return [(guard, case(*self.flatten(step, room - 1, known)))]
        # No room to nest: repeat the guard on each arm instead.
        arms, otherwise = self.flatten(step, room, known)
        return [*((all_of([guard, test]), result) for test, result in arms), (guard, otherwise)]

    def _test(self, column: Column, feature: Feature, condition: Condition) -> Sql:
        if id(condition) not in self._rendered:
            self._rendered[id(condition)] = matches(self._dialect, column, feature, condition)
        return self._rendered[id(condition)]


def _with(known: Known, name: str, condition: Condition) -> Known:
    """The latest condition alone is enough, but for NULL, which an earlier one may rule out."""
    if condition.null and name in known and not known[name].null:
        condition = Condition(values=condition.values, other=condition.other)
    return {**known, name: condition}


def _covers(feature: Feature, conditions: Sequence[Condition], so_far: Condition | None) -> bool:
    """Whether the branches take every category that can get here."""
    if so_far is None or not feature.is_categorical:
        return False
    return (
        so_far.null <= any(each.null for each in conditions)
        and so_far.other <= any(each.other for each in conditions)
        and not set(so_far.values or ()).difference(*(each.values or () for each in conditions))
    )
