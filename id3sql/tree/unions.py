"""Leaves that are pieces of one group, which a split made for another group has cut apart."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from id3sql.tree.features import NULL_CODE, Feature
from id3sql.tree.nodes import Condition
from id3sql.tree.tree import Tree

_CHANCE = 2.5**2  # squared standard errors


class Union(NamedTuple):
    node_ids: tuple[int, ...]
    codes: Mapping[str, frozenset[int]]
    """Those that its rule lets through, of each column that it tests."""
    rows: int
    positives: int

    def conditions(self, tree: Tree) -> dict[str, Condition]:
        return {name: tree.features[name].condition(codes) for name, codes in self.codes.items()}


def unions(tree: Tree, leaves: Sequence[tuple[int, int, int]]) -> list[Union]:
    """Of leaves, each an id with its rows and positives: those of one rate and a shorter rule."""
    groups = [Union((at,), dict(_codes(tree, at)), rows, hits) for at, rows, hits in leaves]
    tests = {each.node_ids[0]: len(each.codes) for each in groups}
    while True:
        pairs = combinations(range(len(groups)), 2)
        found = ((a, b, _united(tree, groups[a], groups[b])) for a, b in pairs)
        first, second, union = next((each for each in found if each[2]), (0, 0, None))
        if union is None:
            return [each for each in groups if len(each.codes) < tests[each.node_ids[0]]]
        groups[first] = union
        del groups[second]


def _codes(tree: Tree, node_id: int) -> Iterator[tuple[str, frozenset[int]]]:
    for name, condition in tree.places[node_id].conditions.items():
        ranges = tree.features[name].code_ranges(condition)
        yield name, frozenset(code for first, last in ranges for code in range(first, last + 1))


def _united(tree: Tree, first: Union, second: Union) -> Union | None:
    if first.codes.keys() != second.codes.keys():
        return None
    differing = [name for name in first.codes if first.codes[name] != second.codes[name]]
    rows, positives = first.rows + second.rows, first.positives + second.positives
    gap = first.positives * second.rows - second.positives * first.rows
    is_chance = gap**2 * rows <= _CHANCE * positives * (rows - positives) * first.rows * second.rows
    if len(differing) != 1 or not is_chance:
        return None
    [name] = differing
    feature, both = tree.features[name], first.codes[name] | second.codes[name]
    if not (feature.is_categorical or _is_one_range(both)):
        return None
    codes = {**first.codes, name: both}
    if _takes_all(feature, both):
        del codes[name]
    return Union(tuple(sorted(first.node_ids + second.node_ids)), codes, rows, positives)


def _is_one_range(codes: frozenset[int]) -> bool:
    bins = codes - {NULL_CODE}
    return not bins or max(bins) - min(bins) < len(bins)


def _takes_all(feature: Feature, codes: frozenset[int]) -> bool:
    return bool(feature.counts) and codes >= {at for at, n in enumerate(feature.counts) if n}
