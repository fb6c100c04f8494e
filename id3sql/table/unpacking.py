"""From the groups that queries return to the counts that the grower takes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from id3sql.learn.counter import Counts, Integers, Layout
from id3sql.sql.coding import Coding
from id3sql.table.packing import Bundle, Digit

Groups = tuple[Integers, Integers]
"""Packed keys, and the rows with each."""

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


def joined(parts: Iterable[Groups]) -> Groups:
    """Each key once, in order, with the sum of its rows."""
    keys, rows = map(np.concatenate, zip((_NONE, _NONE), *parts, strict=True))
    if not len(keys):
        return keys, rows
    if keys.max() <= min(8 * len(keys) + 4096, 2**21):
        totals = np.bincount(keys, rows)  # exact, since no count nears 2^53
        present = np.flatnonzero(totals > 0)
        return present, totals[present].astype(np.int64)
    order = np.argsort(keys)
    keys, rows = keys[order], rows[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[starts], np.add.reduceat(rows, starts)


class Unpacking:
    def __init__(self, layout: Layout, target: Coding, codings: Sequence[Coding]) -> None:
        self.layout = layout
        self._cells = [
            np.asarray(each.codes, dtype=np.int64) + offset
            for each, offset in zip(codings, layout.offsets.tolist(), strict=True)
        ]
        self._target_codes = np.asarray(target.codes, dtype=np.int64)

    def target_counts(self, bundle: Bundle, groups: Groups) -> Integers:
        """The rows with each of the target's codes."""
        codes = self._target_codes[_digit(groups[0], bundle.label)]
        return np.bincount(codes, groups[1], len(self._target_codes)).astype(np.int64)

    def margins(self, bundle: Bundle, groups: Groups) -> list[Groups]:
        """Each feature's counts, under the layout's keys but with nodes numbered from 0."""
        layout, (keys, rows) = self.layout, groups
        classes = self._target_codes[_digit(keys, bundle.label)] - 1
        # Rows whose class arrived after the survey, or went, are left out.
        if not (known := (classes >= 0) & (classes < layout.classes)).all():
            keys, rows, classes = keys[known], rows[known], classes[known]
        first_cell = (_digit(keys, bundle.node) - 1) * layout.cells if bundle.node else 0
        margins = []
        for feature, digit in bundle.features.items():
            cells = first_cell + self._cells[feature][_digit(keys, digit)]
            margin = cells * layout.classes + classes, rows
            margins.append(joined([margin]) if len(bundle.features) > 1 else margin)
        return margins

    def counts(self, margins: Iterable[Groups], nodes: range) -> Counts:
        keys, rows = joined(margins)
        return Counts(keys + nodes.start * self.layout.cells * self.layout.classes, rows)


def _digit(keys: Integers, digit: Digit) -> Integers:
    return keys // digit.unit % digit.radix
