"""A tree of tests as one expression that its engine accepts."""

from collections.abc import Callable, Mapping

from id3sql.engines.base import Dialect
from id3sql.engines.compose import FALSE, Part, Sql, all_of, case
from id3sql.engines.schema import Column
from id3sql.sql.conditions import matches, matches_none
from id3sql.sql.forks import Fork, Step, nesting_of
from id3sql.sql.walking import as_walk
from id3sql.tree import Condition, Feature, Key, Place, Tree

__all__ = ["Fork", "Step", "fits_a_case", "route", "tree_route", "tree_steps"]


def tree_route(
    dialect: Dialect,
    columns: Mapping[str, Column],
    tree: Tree,
    result: Callable[[Place], Part] = lambda place: place.id,
    *,
    among: int = 1,
) -> Sql:
    """For each row, the result of the place at which it stops.

    `among` is the number of such routes that one expression will hold.
    """
    return route(dialect, columns, tree_steps(tree, result), among=among)


def tree_steps(tree: Tree, result: Callable[[Place], Part]) -> Step:
    def step(place: Place) -> Step:
        if not isinstance(place.node, Key):
            return result(place)
        branches = list(zip(place.node.relations, map(step, place.children), strict=True))
        return Fork(tree.features[place.node.column], branches, result(place))

    return step(tree.places[0])


def route(
    dialect: Dialect,
    columns: Mapping[str, Column],
    start: Step,
    *,
    among: int = 1,
    rendered: dict[int, Sql] | None = None,
) -> Sql:
    """`rendered` keeps each condition's SQL, by its id, for a caller who keeps the conditions."""
    if (
        isinstance(start, Fork)
        and dialect.max_case_branches
        and not fits_a_case(dialect, start.size * among)
    ):
        return dialect.walk(as_walk(dialect, columns, start))
    return _as_case(dialect, columns, start, {} if rendered is None else rendered)


def fits_a_case(dialect: Dialect, branches: int) -> bool:
    return dialect.max_case_branches is None or branches <= dialect.max_case_branches


def _as_case(
    dialect: Dialect, columns: Mapping[str, Column], start: Step, rendered: dict[int, Sql]
) -> Sql:
    def test(feature: Feature, condition: Condition) -> Sql:
        if id(condition) not in rendered:
            rendered[id(condition)] = matches(dialect, columns[feature.name], feature, condition)
        return rendered[id(condition)]

    def flatten(step: Step, room: int) -> tuple[list[tuple[Sql, Part]], Part]:
        """The arms and the ELSE of a CASE, which with those inside it nests `room` deep at most."""
        arms: list[tuple[Sql, Part]] = []
        while isinstance(step, Fork):
            feature, column = step.feature, columns[step.feature.name]
            carried = max(reversed(step.branches), key=lambda branch: nesting_of(branch[1]))
            for branch in step.branches:
                if branch is not carried:
                    arms += guarded(test(feature, branch[0]), branch[1], room)
            if step.otherwise is not None:
                # Ranges usually leave no gap, and a set is quickest to rule out by itself.
                rest = [carried] if feature.is_categorical else step.branches
                unmatched = matches_none(dialect, column, feature, (each for each, _ in rest))
                if unmatched != FALSE:
                    arms.append((unmatched, step.otherwise))
            step = carried[1]
        return arms, step

    def guarded(guard: Sql, step: Step, room: int) -> list[tuple[Sql, Part]]:
        if nesting_of(step) < room:
            return [(guard, case(*flatten(step, room - 1)))]
        # No room to nest: repeat the guard on each arm instead.
        arms, otherwise = flatten(step, room)
        return [*((all_of([guard, each]), result) for each, result in arms), (guard, otherwise)]

    return case(*flatten(start, dialect.max_case_nesting))
