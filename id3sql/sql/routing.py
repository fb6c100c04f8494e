"""A tree of tests as one CASE expression that any parser accepts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from id3sql.engines.base import Dialect
from id3sql.engines.compose import FALSE, Part, Sql, all_of, case
from id3sql.engines.schema import Column
from id3sql.sql.conditions import matches, matches_none
from id3sql.tree import Condition, Feature, Key, Place, Tree

Step: TypeAlias = "Fork | Part"
"""A further test, or the result for the rows that get here."""


@dataclass(frozen=True)
class Fork:
    feature: Feature
    branches: Sequence[tuple[Condition, Step]]
    otherwise: Part | None = None
    """The result for rows that match no branch; None if there can be none."""

    @cached_property
    def nesting(self) -> int:
        """How deep its CASE nests when the most nested branch carries on in the same CASE."""
        *lesser, deepest = sorted(_nesting(step) for _, step in self.branches)
        return max(deepest, 1 + max(lesser, default=0))


def tree_route(
    dialect: Dialect,
    columns: Mapping[str, Column],
    tree: Tree,
    result: Callable[[Place], Part] = lambda place: place.id,
) -> Sql:
    """For each row, the result of the place at which it stops."""

    def step(place: Place) -> Step:
        if not isinstance(place.node, Key):
            return result(place)
        branches = list(zip(place.node.relations, map(step, place.children), strict=True))
        return Fork(tree.features[place.node.column], branches, result(place))

    return route(dialect, columns, step(tree.places[0]))


def route(dialect: Dialect, columns: Mapping[str, Column], start: Step) -> Sql:
    def flatten(step: Step, room: int) -> tuple[list[tuple[Sql, Part]], Part]:
        """The arms and the ELSE of a CASE, which with those inside it nests `room` deep at most."""
        arms: list[tuple[Sql, Part]] = []
        while isinstance(step, Fork):
            feature, column = step.feature, columns[step.feature.name]
            carried = max(reversed(step.branches), key=lambda branch: _nesting(branch[1]))
            for branch in step.branches:
                if branch is not carried:
                    arms += guarded(matches(dialect, column, feature, branch[0]), branch[1], room)
            if step.otherwise is not None:
                # Ranges usually leave no gap, and a set is quickest to rule out by itself.
                rest = [carried] if feature.is_categorical else step.branches
                unmatched = matches_none(dialect, column, feature, (each for each, _ in rest))
                if unmatched != FALSE:
                    arms.append((unmatched, step.otherwise))
            step = carried[1]
        return arms, step

    def guarded(guard: Sql, step: Step, room: int) -> list[tuple[Sql, Part]]:
        if _nesting(step) < room:
            return [(guard, case(*flatten(step, room - 1)))]
        # No room to nest: repeat the guard on each arm instead.
        arms, otherwise = flatten(step, room)
        return [*((all_of([guard, test]), result) for test, result in arms), (guard, otherwise)]

    return case(*flatten(start, dialect.max_case_nesting))


def _nesting(step: Step) -> int:
    return step.nesting if isinstance(step, Fork) else 0
