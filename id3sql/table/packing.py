"""Packing a node, a few columns' codes and the class into one integer to group by, and back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from id3sql.engines.compose import Sql, sql
from id3sql.learn.counter import Counts, Integers, Layout
from id3sql.sql.coding import Coding

NODE = Sql("node")
LABEL = Sql("label")

Groups = tuple[Integers, Integers]
"""Packed keys, and the rows with each."""


def code_name(feature: int) -> Sql:
    return sql("c{}", feature)


@dataclass(frozen=True, slots=True)
class Bundle:
    """Features that one query counts jointly; their own counts are its margins."""

    features: tuple[int, ...]
    groups: int
    """The most groups that it can make at one node."""


class Packing:
    def __init__(self, layout: Layout, codings: Sequence[Coding], target: Coding) -> None:
        self.layout = layout
        self._widths = [len(each.codes) for each in codings]
        self._labels = len(target.codes)
        self._cells = [
            np.asarray(each.codes, dtype=np.int64) + offset
            for each, offset in zip(codings, layout.offsets.tolist(), strict=True)
        ]
        # Rows of a class that arrived after the survey fall outside the classes, and are dropped.
        self._classes = np.asarray(target.codes, dtype=np.int64) - 1
        self.codes_in_use = [
            feature.width - (2 if feature.values else 0) for feature in layout.features
        ]
        """An estimate of each feature's codes that have rows."""

    def bundles(self, most_groups: int) -> list[Bundle]:
        """As few bundles as can be, by first fit, of at most this many groups a node each."""
        bundles: list[Bundle] = []
        in_use = self.codes_in_use
        for feature in sorted(range(len(in_use)), key=lambda at: -in_use[at]):
            for at, bundle in enumerate(bundles):
                wider = Bundle((*bundle.features, feature), bundle.groups * in_use[feature])
                if wider.groups <= most_groups and self._span(wider) < _LARGEST_SPAN:
                    bundles[at] = wider
                    break
            else:
                bundles.append(Bundle((feature,), in_use[feature] * self.layout.classes))
        return bundles or [Bundle((), self.layout.classes)]

    def key(self, bundle: Bundle, nodes: range) -> Sql:
        """The integer to group by. The node is left out when there is only one."""
        key = NODE if len(nodes) > 1 else None
        parts = [(code_name(at), self._widths[at]) for at in bundle.features]
        for name, width in (*parts, (LABEL, self._labels)):
            key = name if key is None else sql("({} * {} + {})", key, width, name)
        assert key is not None
        return key

    def class_rows(self, groups: Groups) -> tuple[Integers, int]:
        """The rows of each class among one bundle's groups, and the rows of no known class."""
        keys, rows = groups
        by_code = np.bincount(self._classes[keys % self._labels] + 1, rows, self._labels)
        known = by_code[1:-1].astype(np.int64)
        return known, int(rows.sum() - known.sum())

    def unpack(self, counted: Iterable[tuple[Bundle, Groups]], nodes: range) -> Counts:
        """Sum out each bundle's margins, as counts under the layout's keys."""
        layout = self.layout
        keys, rows = [], []
        for bundle, (packed, amounts) in counted:
            rest, label = np.divmod(packed, self._labels)
            classes = self._classes[label]
            known = (classes >= 0) & (classes < layout.classes)
            if not known.all():
                rest, classes, amounts = rest[known], classes[known], amounts[known]
            cells = []
            for feature in reversed(bundle.features):
                rest, code = np.divmod(rest, self._widths[feature])
                cells.append(self._cells[feature][code])
            first_cell = (rest - nodes.start) * layout.cells if len(nodes) > 1 else 0
            for cell in cells:
                margin = (first_cell + cell) * layout.classes + classes, amounts
                if len(cells) > 1:
                    margin = _summed(*margin, len(nodes) * layout.cells * layout.classes)
                keys.append(margin[0])
                rows.append(margin[1])
        if not keys:
            return Counts(_NONE, _NONE)
        node_span = layout.cells * layout.classes
        merged, totals = _summed(np.concatenate(keys), np.concatenate(rows), len(nodes) * node_span)
        return Counts(merged + nodes.start * node_span, totals)

    def _span(self, bundle: Bundle) -> int:
        span = self._labels
        for feature in bundle.features:
            span *= self._widths[feature]
        return span


_LARGEST_SPAN = 2**38  # leaves 24 bits of a signed 64-bit key for the node
_NONE: Integers = np.zeros(0, dtype=np.int64)


def read_groups(result: Sequence[Any], keys: int) -> list[Groups] | None:
    """Each key's groups, from a result of `grouped_counts`. None if the server cut a list short."""
    if result and type(result[0][1]) is not int:
        groups: list[Groups] = [(_NONE, _NONE)] * keys
        for tag, listing, pairs in result:
            if pairs:
                numbers = np.fromstring(listing or "", dtype=np.int64, sep=",")
                if len(numbers) != 2 * pairs:
                    return None
                groups[tag] = numbers[::2], numbers[1::2]
        return groups
    table = np.array(list(map(tuple, result)), dtype=np.int64).reshape(-1, 3)
    parts = (table[table[:, 0] == tag] for tag in range(keys))
    return [(part[:, 1], part[:, 2]) for part in parts]


def joined(parts: Sequence[Groups]) -> Groups:
    """The groups of several sets of rows as one."""
    if len(parts) == 1:
        return parts[0]
    keys, rows = map(np.concatenate, zip(*parts, strict=True))
    return _summed(keys, rows, int(keys.max(initial=0)) + 1)


def _summed(keys: Integers, rows: Integers, span: int) -> Groups:
    """Each key once, in order, with the sum of its rows. Keys lie below `span`."""
    if span <= min(8 * len(keys) + 4096, 2**21):
        totals = np.bincount(keys, rows)  # exact, since no count nears 2^53
        present = np.flatnonzero(totals > 0)
        return present, totals[present].astype(np.int64)
    order = np.argsort(keys)
    keys, rows = keys[order], rows[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[starts], np.add.reduceat(rows, starts) if len(starts) else rows
