"""A tree of tests as lists to look up in, for an engine that cannot compile a large CASE."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from id3sql.sql.compose import Part, Sql
from id3sql.sql.conditions import coding
from id3sql.sql.dialect import Dialect
from id3sql.sql.forks import Fork, Subtree
from id3sql.sql.schema import Column
from id3sql.tree import Condition, Feature, Value


@dataclass(frozen=True, slots=True)
class LookupTables:
    """A tree as lists of numbers, so that the size of its code does not grow with it.

    A row starts at fork 1. At each fork it takes the last move whose start is at or below
    `fork * width + code`. A move leads to another fork or, if negative, to a result.
    All lists are numbered from 1.
    """

    codes: Sequence[Sql]
    width: int
    """Above every code."""
    tested: Sequence[int]
    """Which code each fork looks at."""
    starts: Sequence[int]
    moves: Sequence[int]
    results: Sequence[Part]
    depth: int


def lookup_tables(dialect: Dialect, columns: Mapping[str, Column], root: Fork) -> LookupTables:
    levels = [[root]]
    while below := [s for fork in levels[-1] for _, s in fork.branches if isinstance(s, Fork)]:
        levels.append(below)
    forks = [fork for level in levels for fork in level]
    numbers = {id(fork): number for number, fork in enumerate(forks, 1)}
    results: dict[Part, int] = {}

    def move_to(step: Subtree) -> int:
        if isinstance(step, Fork):
            return numbers[id(step)]
        return -results.setdefault(step, len(results) + 1)

    features = _as_tested(forks)
    codings = {name: coding(dialect, columns[name], each) for name, each in features.items()}
    width = max(each.width for each in features.values())
    starts, moves = [], []
    for number, fork in enumerate(forks, 1):
        feature = features[fork.feature.name]
        unmatched = fork.branches[0][1] if fork.otherwise is None else fork.otherwise
        by_code = [move_to(unmatched)] * feature.width
        for condition, step in fork.branches:
            move = move_to(step)
            for code in _codes(feature, condition):
                by_code[code] = move
        start = number * width
        for move, run in groupby(by_code[code] for code in codings[feature.name].codes):
            starts.append(start)
            moves.append(move)
            start += len(list(run))
    places = {name: place for place, name in enumerate(features, 1)}
    return LookupTables(
        codes=[each.expression for each in codings.values()],
        width=width,
        tested=[places[fork.feature.name] for fork in forks],
        starts=starts,
        moves=moves,
        results=list(results),
        depth=len(levels),
    )


def _as_tested(forks: Sequence[Fork]) -> dict[str, Feature]:
    """Each column with its listed values, or with just the edges that the forks use."""
    features = {fork.feature.name: fork.feature for fork in forks}
    bounds: dict[str, set[Value]] = {name: set() for name in features}
    for fork in forks:
        for condition, _ in fork.branches:
            bounds[fork.feature.name] |= {condition.at_least, condition.below} - {None}
    return {
        name: Feature(name, each.kind, each.values, tuple(sorted(bounds[name])))
        for name, each in features.items()
    }


def _codes(feature: Feature, condition: Condition) -> Iterable[int]:
    for first, last in feature.code_ranges(condition):
        yield from range(first, last + 1)
